local lt = require "lunatile"
local support = require "spec.support"

local m, n = lt.extent("m", 1, 40), lt.extent("n", 8, 64, { step = 8 })

local function at(value, extents)
  return type(value) == "table" and value:at(extents) or value
end

local function each_launch()
  local list = {}
  for _, rows in ipairs { 1, 2, 7, 8, 33, 40 } do
    for _, columns in ipairs { 8, 24, 64 } do
      list[#list + 1] = { m = rows, n = columns }
    end
  end
  return ipairs(list)
end

describe("an expression over extents", function()
  local function positive(x) return lt.maximum(x, 1) end
  local operations = {
    function(a, b) return a + b end, function(a, b) return a - b end,
    function(a, b) return a * b end, lt.minimum, lt.maximum,
    function(a, b) return a // positive(b) end, function(a, b) return a % positive(b) end,
    function(a, b) return lt.ceil_div(positive(a), positive(b)) end,
    function(a, b) return lt.round_up(positive(a), positive(b)) end,
  }
  local function random(depth)
    local choice = math.random(depth == 0 and 3 or 3 + 2 * #operations)
    if choice <= 3 then
      local constant = math.random(-4, 16)
      return function(e) return ({ e.m, e.n, constant })[choice] end
    end
    local a, b, operation = random(depth - 1), random(depth - 1), operations[choice // 2 - 1]
    return function(e) return operation(a(e), b(e)) end
  end

  it("has the value that integers give, within its bounds and a multiple of its divisor", function()
    math.randomseed(1)
    local sizes = require "lunatile.algebra.extent"
    for _ = 1, 600 do
      local formula = random(3)
      local size = formula { m = m, n = n }
      for _, extents in each_launch() do
        local value, text = formula(extents), tostring(size)
        assert.equal(value, at(size, extents), text)
        assert(sizes.low(size) <= value and value <= lt.highest(size), text)
        assert(value == 0 or value % sizes.divisor(size) == 0, text)
        local read = load("local m, n, min, max = ...; return " .. text)
        assert.equal(value, read(extents.m, extents.n, math.min, math.max), text)
      end
    end
  end)

  it("equals any other that is the same polynomial, and is an integer if it is constant", function()
    assert.equal((m + 1) * (n - 1), n * m - m + n - 1)
    assert.equal(m, 6 * m * n // (2 * n) // 3)
    assert.same({ 0, 0, 1 }, { m - m, n % 8, lt.ceil_div(m, 64) })
    assert.equal(n, lt.round_up(n, 4))
    assert.not_equal(0, m % 8)
  end)

  it("compares only where every launch agrees", function()
    assert.same({ true, true, false, true }, { m >= 1, m < 2 * m, n < 8, m < math.huge })
    support.refuses(function() return m > 1 end, "whether 1 < m is known only at launch")
    support.refuses(function() return math.min(m, n) end, "lt.minimum")
  end)

  it("has tight bounds for a remainder, and for a short range of terms that cancel", function()
    local long = lt.extent("long", 1, 1 << 40)
    assert.same({ 8, 20, 420 },
      { lt.highest(long % 8 + 1), lt.highest(m - m // 2), lt.highest(m * (41 - m)) })
    assert.same({ true, true }, { m <= lt.round_up(m, 8), lt.minimum(m, 20) <= m })
    assert.equal(1, lt.layout(m - m // 2):at({ m = 1 }):size())
  end)

  it("has tight bounds for a product of differences, as an unpadded convolution's", function()
    local images, side = lt.extent("images", 1, 32), lt.extent("side", 3, 5000)
    local pixels = images * (side - 2) * (side - 2)
    assert.same({ 1, 32 * 4998 * 4998 }, { pixels.low, lt.highest(pixels) })
    local cpu = lt.device "cpu"
    local x, w = cpu:tensor("f32", lt.row_major { 2, 5, 5, 1 }):randn(1),
      cpu:tensor("f32", lt.row_major { 1, 3, 3, 1 }):randn(2)
    local out = cpu:tensor("f32", lt.row_major { 2, 3, 3, 1 })
    local plan = lt.plan { "conv", lt.spec("f32", lt.row_major { images, side, side, 1 }), w }
    plan { x, w, out = out }
    assert.equal(lt.conv(x, w):bytes(), out:bytes())
  end)

  it("refuses what has no meaning", function()
    for text, action in pairs {
      ["a C identifier"] = function() return lt.extent("a b", 1, 2) end,
      ["lowest extent must be an integer of at least 1"] = function() lt.extent("k", 0, 2) end,
      ["highest extent must be an integer of at least 3"] = function() lt.extent("k", 3, 2) end,
      ["multiples of the step, 8"] = function() lt.extent("k", 1, 64, { step = 8 }) end,
      ["an integer or an extent, got 0.5"] = function() return m * 0.5 end,
      ["m / 2 is no integer"] = function() return m / 2 end,
      ["at least 1, not by m-1"] = function() return n // (m - 1) end,
      ["overflows"] = function() return m * (1 << 60) end,
      ["at: m must be an integer from 1 to 40"] = function() return (m + 1):at { m = 41 } end,
      ["at: n must be a multiple of 8, got 9"] = function() return (n // 8):at { n = 9 } end,
      ["the bounds of m-1 start at 0"] = function() return lt.layout(m - 1) end,
    } do
      support.refuses(action, text)
    end
  end)
end)

describe("a layout over extents", function()
  local function shapes(e)
    return {
      lt.row_major { e.m, 24, e.n }, lt.layout { { 4, e.m }, e.n, 6 },
      lt.layout({ e.m, 6, e.n }, { -3, 0, 200 * e.m }),
      lt.composed(lt.swizzle(2, 1, 3), 16, lt.layout { e.n, 4, e.m }),
    }
  end

  local function same_function(expected, got, what)
    assert.equal(expected:size(), got:size(), what)
    for index = 0, expected:size() - 1, 1 + expected:size() // 97 do
      assert.equal(expected(index), got(index), what)
    end
  end

  for name, operation in pairs {
    mode = function(a) return a:mode(1) end,
    select_modes = function(a) return a:select_modes { 2, 0 } end,
    group = function(a) return a:group(0, 2):flatten():take(1, 3) end,
    append = function(a) return a:append(lt.layout(3, 5)):prepend(a:inner():mode(0)) end,
    make_layout = function(a) return lt.make_layout(lt.layout(2, 7), a:inner()) end,
    coalesce = function(a) return lt.coalesce(a) end,
    ["coalesce by mode"] = function(a) return a:coalesce { 1, 1, 1 } end,
  } do
    it(name .. " does what it does at each extent", function()
      for i, layout in ipairs(shapes { m = m, n = n }) do
        for _, extents in each_launch() do
          local fixed = shapes(extents)[i]
          local expected, got = operation(fixed), at(operation(layout), extents)
          same_function(expected, got, tostring(layout))
          assert(name == "coalesce" or expected:rank() == got:rank())
          assert.equal(fixed:size(), at(layout:size(), extents))
          assert(i == 4 or select(2, fixed:range()) == at(select(2, layout:range()), extents))
        end
      end
    end)
  end

  it("merges modes only where they are contiguous at every launch", function()
    assert.equal(lt.layout(8 * m * n), lt.layout { m, 8, n }:coalesce())
    assert.equal("(m,8):(1,40)", tostring(lt.layout({ m, 8 }, { 1, 40 }):coalesce()))
  end)

  for _, name in ipairs { "logical_divide", "zipped_divide", "tiled_divide", "flat_divide" } do
    it(name .. " takes a fixed tile", function()
      for _, tile in ipairs { { 8, 4 }, { 2 }, 8 } do
        local divided = lt[name](lt.layout { { 4, m }, n, 6 }, tile)
        for _, rows in ipairs { 6, 40 } do
          local expected = lt[name](lt.layout { { 4, rows }, 24, 6 }, tile)
          same_function(expected, divided:at { m = rows, n = 24 }, tostring(divided))
          assert.equal(expected:rank(), divided:rank())
        end
      end
    end)
  end

  it("lets the last tile overhang", function()
    assert.equal("((16,8),((m+15)//16,n//8)):((n,1),(16*n,8))",
      tostring(lt.zipped_divide(lt.row_major { m, n }, { 16, 8 })))
    assert.same({ lt.ceil_div(m, 16), n // 8, 3 }, lt.ceil_div({ m, n, 3 }, { 16, 8 }))
  end)

  it("joins layouts that are given as text, or composed", function()
    local rows, swizzled = lt.layout(m, 8), lt.composed(lt.swizzle(1, 0, 2), 0, lt.layout(8))
    assert.equal("(m,4):(8,2)", tostring(lt.make_layout(rows, "4:2")))
    assert.equal("(4,m):(2,8)", tostring(lt.append("4:2", rows)))
    assert.equal(swizzled:append(lt.layout(5, 8)), swizzled:append(rows):at { m = 5 })
    assert.equal(rows, lt.layout(rows))
    support.refuses(function() lt.flatten { m, { 2, n } } end, "argument 1 must be a layout")
    support.refuses(function() rows:select_modes { m } end, "argument 2 must be fixed")
  end)

  it("has the cosize of each launch, whatever the signs of its strides", function()
    local backwards = lt.layout({ m, 3 }, { -1, n })
    for _, extents in each_launch() do
      assert.equal(backwards:at(extents):cosize(), backwards:cosize():at(extents))
    end
  end)

  it("refuses the stages that it cannot follow", function()
    local rows, swizzled = lt.layout(m, 8), lt.composed(lt.swizzle(1, 0, 2), 0, lt.layout(8))
    support.refuses(function() rows:append(swizzled) end, "argument 2 must be fixed, or a plain")
    support.refuses(function() lt.composed(rows, 0, "4:1") end, "the outer stage must be fixed")
    support.refuses(function() swizzled:with_inner(rows):range() end, "the layout must be plain")
  end)

  it("refuses the arguments that an ordinary one does", function()
    local x = lt.extent("x", 1, 9)
    local layout = lt.row_major { x, x % 4 + 1 }
    for _, case in ipairs {
      { function() return layout:size(0) end, "size takes at most 0 arguments" },
      { function() return layout.size() end, "call a method with a colon" },
      { function() return x:at({ x = 1 }, 2) end, "at takes at most 1 argument" },
      { function() return lt.row_major { x, nil, 3 } end, "no holes" },
      { function() return lt.size { x, n = 3 } end, "no named entries" },
      { function() return lt.ceil_div({ x, nil, 3 }, { 2 }) end, "no holes" },
      { function() return lt.zipped_divide(layout, { nil, 2 }) end, "no holes" },
      { function() return layout:mode(2) end, tostring(layout) .. " has no mode 2" },
    } do
      support.refuses(table.unpack(case))
    end
  end)

  it("is refused by name by the rest of the algebra, and by tensors", function()
    local layout = lt.row_major { m, 8 }
    support.refuses(function() lt.complement(layout) end, "complement does not take extents")
    support.refuses(function() lt.composition(lt.layout(8), m) end, "composition does not take")
    support.refuses(function() layout:right_inverse() end, "right_inverse does not take extents")
    support.refuses(function() layout(0) end, "eval does not take extents")
    support.refuses(function() lt.logical_divide(lt.layout(64), m) end, "each entry of the tile")
    support.refuses(function() lt.logical_divide(layout, 16) end, "does not divide (m,8):(8,1)")
    support.refuses(function() lt.device "cpu":tensor("f32", layout) end, "DynamicLayout")
  end)
end)
