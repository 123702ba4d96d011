-- Every law, on seeded random layouts, against brute force.
local laws = require "spec.algebra.laws"
local lt = require "lunatile"
local samples = require "spec.algebra.samples"

local check, definition, offsets = samples.check, samples.definition, samples.offsets

---Checks a law wherever the operation answers, and that it answers at least `share` of the time.
local function obeys(name, count, share, operands)
  it(name .. " meets its law or refuses", function()
    local tried, answered = 0, 0
    samples.each(count, function()
      local a, b = operands()
      local ok, result = pcall(lt[name], a, b)
      tried = tried + 1
      if ok then
        laws[name](result, a, b)
        answered = answered + 1
      else
        check(result:find(name .. "(", 1, true), "the error names the operation", result)
      end
    end)
    assert.is_true(answered >= share * tried, answered .. " of " .. tried)
  end)
end

local function signed()
  return samples.layout(3, true)
end

local function pair()
  return signed(), samples.layout(2, true)
end

---Whether some layout whose shape refines b's has the offsets a(b(i)).
local function composition_exists(a, b)
  local a_at, extents, strides = definition(a), b:leaves()
  for leaf, extent in ipairs(extents) do
    local along = {}
    for i = 1, extent do
      along[i] = a_at((i - 1) * strides[leaf])
    end
    if not samples.is_layout(along) then
      return false
    end
  end
  for i = 0, b:size() - 1 do
    local sum = 0
    for leaf, digit in ipairs(lt.idx2crd(i, extents)) do
      sum = sum + a_at(digit * strides[leaf])
    end
    if sum ~= a_at(b(i)) then
      return false
    end
  end
  return true
end

describe("on random layouts", function()
  it("evaluation follows the definition, past the size and below 0 too", function()
    samples.each(300, function()
      local a = samples.layout(4, true)
      local a_at = definition(a)
      for i = -20, a:size() + 20 do
        check(a(i) == a_at(i), "A(i)", a, i)
      end
      local index = math.random(0, a:size() - 1)
      local coordinate = lt.idx2crd(index, a:shape())
      check(a(coordinate) == a(index) and lt.crd2idx(coordinate, a:shape()) == index, "A(c)", a)
      assert.equal(a, lt.parse(tostring(a)))
    end)
  end)

  it("coalescing keeps every offset and leaves nothing to join", function()
    samples.each(500, function()
      local a = samples.layout(4, true)
      local merged = a:coalesce()
      assert.same((offsets(a)), (offsets(merged)))
      local extents, strides = merged:leaves()
      for i = 2, #extents do
        check(extents[i] > 1 and strides[i] ~= extents[i - 1] * strides[i - 1], "minimal", a)
      end
      assert.same(select(2, offsets(a)), (select(2, offsets(a:filter()))))
      local null = a:nullspace()
      check(null:size() * a:filter():size() == a:size(), "size of the nullspace", a)
      for _, index in ipairs((offsets(null))) do
        check(a(index) == 0, "A(R(i)) == 0", a)
      end
    end)
  end)

  it("composition answers exactly when a layout exists, and names a true witness", function()
    local answered, witnessed = 0, 0
    samples.each(6000, function()
      local a, b = signed(), signed()
      local ok, result = pcall(lt.composition, a, b)
      check(ok == composition_exists(a, b), "it answers if it can", a, b, result)
      if ok then
        laws.composition(result, a, b)
        answered = answered + 1
      else
        local index, offset = result:match "no layout exists.-index (%d+) [%a ]+ (%-?%d+)"
        check(index and a(b(tonumber(index))) == tonumber(offset), "the witness", a, b, result)
        witnessed = witnessed + 1
      end
    end)
    assert.is_true(answered > 2000 and witnessed > 1000)
  end)

  obeys("complement", 2000, 0.6, function()
    return signed(), samples.pick { math.random(200), { math.random(12), math.random(12) } }
  end)
  obeys("right_inverse", 1000, 1, signed)
  obeys("left_inverse", 2000, 0.5, signed)
  obeys("logical_divide", 3000, 0.4, pair)
  obeys("logical_product", 3000, 0.4, pair)
  obeys("max_common_layout", 2000, 1, pair)
  obeys("upcast", 1500, 0.3, function() return signed(), samples.pick { 1, 2, 3, 4, 8 } end)
  obeys("downcast", 1500, 0.15, function() return signed(), math.random(4) end)
  obeys("ceil_div", 1000, 0.7, function() return signed():shape(), math.random(20) end)

  it("max_common_vector is the largest for permutations", function()
    local function permutation()
      local shape = samples.pick { { 2, 3, 4 }, { 4, 6 }, { 6, 2, 2 }, { 2, 2, 2, 3 }, { 8, 3 } }
      local order = {}
      for i = 1, #shape do
        order[i] = math.random(3)
      end
      local layout = lt.make_ordered_layout(shape, order)
      laws.make_ordered_layout(layout, lt.shape(shape))
      return layout
    end
    samples.each(1000, function()
      local a, b = permutation(), permutation()
      local a_index, b_index, common = a:right_inverse(), b:right_inverse(), 0
      while common < 24 and a_index(common) == b_index(common) do
        common = common + 1
      end
      check(lt.max_common_vector(a, b) == common, "the largest count", a, b, common)
    end)
  end)

  it("the regrouped divides and products only rearrange the logical one", function()
    local function sorted_leaves(layout)
      local leaves, extents, strides = {}, layout:leaves()
      for i, extent in ipairs(extents) do
        leaves[#leaves + 1] = extent > 1 and extent .. ":" .. strides[i] or nil
      end
      table.sort(leaves)
      return leaves
    end
    samples.each(400, function()
      local a = lt.make_layout(samples.layout(2), samples.layout(1))
      local tiler = { samples.pick { 2, lt.all, samples.layout(1) }, samples.pick { 3, { 2 } } }
      for _, family in ipairs { "divide", "product" } do
        local ok, logical = pcall(lt["logical_" .. family], a, tiler)
        if ok then
          local zipped = lt["zipped_" .. family](a, tiler)
          assert.same(sorted_leaves(logical), sorted_leaves(zipped))
          assert.equal(zipped:flatten(), lt["tiled_" .. family](a, tiler):flatten())
          assert.equal(zipped:flatten(), lt["flat_" .. family](a, tiler):flatten())
        end
      end
    end)
  end)

  it("evenly_divides is true only of a partition", function()
    local trues = 0
    samples.each(3000, function()
      local shape, tile = signed():shape(), samples.layout(2, true)
      if lt.evenly_divides(shape, tile) then
        local all, _, distinct = offsets(lt.make_layout(tile, lt.complement(tile, shape)))
        check(distinct and #all == lt.size(shape) and math.max(table.unpack(all)) == #all - 1,
          "copies partition the shape", shape, tile)
        trues = trues + 1
      end
    end)
    assert.is_true(trues > 100)
  end)

  it("a slice plus its offset is the layout", function()
    samples.each(500, function()
      local a = lt.make_layout(signed(), samples.layout(1, true))
      a = samples.pick { a, samples.composed():with_inner(a) }
      local fixed = math.random(0, a:mode(1):size() - 1)
      local slice, offset = a:slice(lt.all, fixed), a:slice_offset(lt.all, fixed)
      for i = 0, slice:size() - 1 do
        check(offset + slice(i) == a(i, fixed), "offset + slice(i)", a, fixed, i)
      end
    end)
  end)

  it("a composed layout is its outer stage of its inner layout", function()
    samples.each(300, function()
      local c = samples.composed()
      local outer, offset, inner = c:parts()
      for i = 0, c:size() - 1 do
        check(c(i) == outer(offset + inner(i)), "outer(offset + inner(i))", c, i)
      end
      assert.equal(c, lt.parse(tostring(c)))
    end)
  end)

  it("range, cosize, injectivity and contiguity are exact", function()
    samples.each(3000, function()
      local a = math.random(2) == 1 and samples.layout(4, true) or samples.composed()
      local list, _, injective = offsets(a)
      local low, high = math.min(table.unpack(list)), math.max(table.unpack(list))
      local lowest, highest = a:range()
      check(lowest == low and highest == high and a:cosize() == high - low + 1, "range", a)
      check(a:is_injective() == injective, "injectivity", a)
      check(a:is_contiguous() == (injective and low == 0 and high == #list - 1), "contiguity", a)
    end)
  end)

  it("overlap is exact", function()
    local function any()
      return math.random(2) == 1 and signed() or samples.composed()
    end
    local counts = { [true] = 0, [false] = 0 }
    samples.each(4000, function()
      local a, b, shift = any(), any(), math.random(-30, 30)
      local _, set = offsets(a)
      local shared = false
      for _, offset in ipairs((offsets(b))) do
        shared = shared or set[shift + offset] == true
      end
      check(a:overlaps(b, shift) == shared, "overlap", a, b, shift)
      counts[shared] = counts[shared] + 1
    end)
    assert.is_true(counts[true] > 500 and counts[false] > 500)
  end)

  it("tiling a coordinate layout agrees with tiling each axis", function()
    samples.each(500, function()
      local coordinates = lt.make_identity_layout { math.random(8), { 2, math.random(4) } }
      local b = samples.layout(2)
      local ok, tiled = pcall(lt.composition, coordinates, b)
      for i = 0, ok and b:size() - 1 or -1 do
        for axis = 0, 1 do
          check(tiled:axis(axis)(i) == coordinates:axis(axis)(b(i)), "axis", coordinates, b, i)
        end
      end
    end)
  end)
end)

describe("with values near 2^63", function()
  local function huge_layout()
    local extents, strides = {}, {}
    for i = 1, math.random(3) do
      local function number()
        return samples.pick { 0, 1, 2, 3, 4, 6, 1 << math.random(20, 62), math.maxinteger,
          math.maxinteger // math.random(2, 5), (1 << math.random(30, 62)) + math.random(-1, 1) }
      end
      extents[i] = math.max(number(), math.random(0, 20) > 0 and 1 or 0)
      strides[i] = number() * samples.pick { 1, 1, 1, -1 }
    end
    local ok, layout = pcall(lt.layout, extents, strides)
    check(ok or layout:find "overflows 64 bits", "only overflow refuses a layout", layout)
    return ok and layout or huge_layout()
  end

  local function some_indices(layout)
    local last = layout:size() - 1
    return last < 0 and {} or { 0, last, last // 2, math.random(0, last), math.random(0, last) }
  end

  it("a layout that exists has offsets that did not wrap", function()
    samples.each(1000, function()
      local a = huge_layout()
      local lowest, highest = a:range()
      local extents, strides = a:leaves()
      local low, high = 0.0, 0.0
      for i, extent in ipairs(extents) do
        local reach = (extent - 1.0) * strides[i]
        low, high = low + math.min(reach, 0), high + math.max(reach, 0)
      end
      check(a:size() == 0 or math.abs(low - lowest) <= -low * 1e-9
        and math.abs(high - highest) <= high * 1e-9, "the range", a)
    end)
  end)

  it("each operation holds at sampled indices or refuses", function()
    local answered = 0
    local function attempt(name, ...)
      local ok, result = pcall(lt[name], ...)
      answered = answered + (ok and 1 or 0)
      return ok and result
    end
    samples.each(4000, function()
      local a, b = huge_layout(), huge_layout()
      local composed = attempt("composition", a, b)
      for _, i in ipairs(composed and some_indices(b) or {}) do
        check(composed(i) == a(b(i)), "composition", a, b, i)
      end
      local merged, right, left = a:coalesce(), a:right_inverse(), attempt("left_inverse", a)
      for _, i in ipairs(some_indices(a)) do
        check(merged(i) == a(i), "coalesce", a, i)
        check(not left or a(left(a(i))) == a(i), "left_inverse", a, i)
      end
      for _, i in ipairs(some_indices(right)) do
        check(a(right(i)) == i, "right_inverse", a, i)
      end
      local target = b:size()
      local rest = target > 0 and attempt("complement", a, target)
      if rest then
        local _, top = a:range()
        check(rest:size() >= target // a:filter():size(), "enough copies", a, target)
        check(rest(rest:size() - 1) >= target - 1 - top, "reach", a, target)
        local both = attempt("make_layout", a:filter(), rest)
        check(not both or both:is_injective(), "disjoint copies", a, target)
      end
      local divided, product = attempt("logical_divide", a, b), attempt("logical_product", a, b)
      for _, i in ipairs(divided and a:size() > 0 and some_indices(b) or {}) do
        check(divided(i, 0) == a(b(i)) and divided:size() >= a:size(), "divide", a, b, i)
      end
      check(not product or product:size() == a:size() * b:size(), "product", a, b)
      check(a:size() == 0 or a:overlaps(a) ~= false, "overlap", a)
      check(a:overlaps(b, 1) == b:overlaps(a, -1), "overlap is symmetric", a, b)
    end)
    assert.is_true(answered > 4000)
  end)
end)
