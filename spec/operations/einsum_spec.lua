local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices = support.on_devices(it, pending)
local L, rows = lt.layout, lt.row_major

---lt.einsum on the family that accepts everything.
local function einsum(text, a, b, options)
  options = options or {}
  options.family = a:device():info().kind == "cpu" and "reference_contraction"
    or "generic_contraction"
  return lt.einsum(text, a, b, options)
end

---The definition of an explicit einsum of real operands: one loop for each letter.
local function by_definition(text, a, b)
  local terms = { text:match "^(%a*),(%a*)%->(%a*)$" }
  local extents, letters, values = {}, {}, {}
  for operand, tensor in ipairs { a, b } do
    for mode, letter in terms[operand]:gmatch "()(.)" do
      letters[#letters + 1] = not extents[letter] and letter or nil
      extents[letter] = tensor:layout():inner():mode(mode - 1):size()
    end
  end
  local function position(term)
    local index = 0
    for i = #term, 1, -1 do
      index = index * extents[term:sub(i, i)] + values[term:sub(i, i)]
    end
    return index + 1
  end
  local x, y, out = tensors.list(a), tensors.list(b), {}
  local function loop(depth)
    if depth > #letters then
      local at = position(terms[3])
      out[at] = (out[at] or 0) + x[position(terms[1])] * y[position(terms[2])]
      return
    end
    for value = 0, extents[letters[depth]] - 1 do
      values[letters[depth]] = value
      loop(depth + 1)
    end
  end
  loop(1)
  return out
end

describe("lt.einsum", function()
  local swizzled = lt.composition(lt.swizzle(3, 3, 3), rows { 8, 64 })
  for _, case in ipairs {
    { "ragged tiles", "mk,nk->mn", rows { 67, 35 }, rows { 66, 35 }, L "(67,66):(70,1)" },
    { "the other majors", "km,kn->mn", rows { 19, 65 }, rows { 19, 33 }, L "(65,33):(1,66)" },
    { "batches and negative strides", "bmk,kbn->nbm", L "(3,5,7):(-40,1,-5)", L { 7, 3, 4 },
      L "(4,3,5):(-2,100,10)" },
    { "a broadcast operand", "bmk,bnk->bmn", L "(3,5,7):(0,7,1)", L "(3,4,7):(4,1,0)",
      rows { 3, 5, 4 } },
    { "several indices in each group", "apxcq,qdbxp->xbadc", L { 2, 3, 2, 3, 2 },
      L { 2, 2, 3, 2, 3 }, rows { 2, 3, 2, 2, 3 } },
    { "modes split differently", "mk,nk->mn", L "((2,3),(3,2)):((1,12),(2,40))",
      L "(4,(2,3)):(1,(12,4))", L "((3,2),(2,2)):((8,1),(2,30))" },
    { "swizzles", "mk,kn->mn", swizzled, L { 64, 64 }, swizzled },
    { "indices summed from one operand", "ia,jb->ji", rows { 3, 4 }, rows { 5, 2 }, rows { 5, 3 } },
    { "a diagonal", "iij,jk->ik", rows { 4, 4, 3 }, rows { 3, 5 }, rows { 4, 5 } },
    { "a diagonal of modes split differently", "ii,i->i", L "((2,3),(3,2)):((3,1),(12,6))", L(6),
      L(6) },
    { "a trace times a scalar", "ii,->", rows { 5, 5 }, L "1:0", L "1:0" },
    { "an elementwise product", "i,i->i", L(2051), L(2051, -1), L(2051, 2) },
    { "a product with a row", "ij,j->ij", rows { 3, 300 }, L(300), L "(3,300):(301,1)" },
    { "a product with a column", "bij,bi->bij", rows { 2, 3, 2049 }, L { 2, 3 },
      rows { 2, 3, 2049 } },
    { "a thin outer product", "bi,bj->bij", rows { 2, 3 }, rows { 2, 257 }, rows { 2, 3, 257 } },
    { "an outer product", "i,j->ij", L(3), L(70), rows { 3, 70 } },
  } do
    on_devices("handles " .. case[1] .. ", and writes nothing else", function(dev)
      local a = tensors.make(dev, "f32", case[3], tensors.pattern(1))
      local b = tensors.make(dev, "f32", case[4], tensors.pattern(2))
      local out, assert_guards = tensors.guarded(dev, "f32", case[5])
      einsum(case[2], a, b, { out = out })
      assert.same(by_definition(case[2], a, b), tensors.list(out))
      assert_guards()
    end)
  end

  on_devices("mixes types", function(dev)
    for _, types in ipairs {
      { "bf16", "f16" }, { "e4m3", "e5m2" }, { "i8", "f64" }, { "i8", "i8" },
    } do
      local a = tensors.make(dev, types[1], rows { 5, 40 }, tensors.pattern(3))
      local b = tensors.make(dev, types[2], rows { 6, 40 }, tensors.pattern(4))
      assert.same(by_definition("mk,nk->mn", a, b), tensors.list(einsum("mk,nk->mn", a, b)))
    end
  end)

  local function operands(dev)
    return tensors.of(dev, "f32", { 1, 3, 2, 4 }, rows { 2, 2 }),
      tensors.of(dev, "f32", { 5, 7, 6, 8 }, rows { 2, 2 })
  end

  on_devices("scales, and adds a c of its own type and layout or out itself", function(dev)
    local a, b = operands(dev)
    local bias = tensors.of(dev, "bf16", { 100, 200 }):view(L "(2,2):(0,1)")
    local out = einsum("mk,kn->mn", a, b, { c = bias, alpha = 2, beta = 0.5 })
    assert.same({ 88, 136, 144, 200 }, tensors.list(out))
    einsum("mk,kn->mn", a, b, { out = out, c = out, alpha = -2 })
    assert.same({ 50, 50, 100, 100 }, tensors.list(out))
  end)

  on_devices("does not read c or out when beta is 0", function(dev)
    local a, b = operands(dev)
    local function nans()
      return tensors.make(dev, "f32", rows { 2, 2 }, function() return 0 / 0 end)
    end
    assert.same({ 19, 43, 22, 50 },
      tensors.list(einsum("mk,kn->mn", a, b, { out = nans(), c = nans(), beta = 0 })))
  end)

  on_devices("gives beta * c when K is 0, and nothing when M is", function(dev)
    local c, out = operands(dev)
    local empty = dev:tensor("f32", rows { 2, 0 })
    einsum("mk,nk->mn", empty, empty, { out = out, c = c, beta = 3 })
    assert.same({ 3, 9, 6, 12 }, tensors.list(out))
    assert.same({ 0, 0, 0, 0 }, tensors.list(einsum("mk,nk->mn", empty, empty, { out = out })))
    assert.same({ 0, 2 }, einsum("km,kn->mn", empty, c):layout():shape())
  end)

  on_devices("keeps every bit of f32 and f64", function(dev)
    for type, x in pairs { f32 = 1 + 2 ^ -23, f64 = 1 + 2 ^ -52 } do
      assert.equal(x - 1,
        einsum("k,k->", tensors.of(dev, type, { x, 1 }), tensors.of(dev, type, { 1, -1 })):get(0))
    end
  end)

  on_devices("multiplies complex numbers", function(dev)
    for _, type in ipairs { "c64", "c128" } do
      local a = tensors.of(dev, type, { { 1, 2 }, { 3, -1 } })
      local b = tensors.of(dev, "c64", { { 2, 1 }, { 0, 4 } })
      local c = tensors.of(dev, type, { { 1, 1 } })
      -- The sum is 4 + 17i.
      assert.same({ -18, 9 },
        einsum("k,k->", a, b, { c = c, alpha = { 0, 1 }, beta = { 2, 3 } }):get(0))
    end
  end)

  on_devices("sums integers exactly, and saturates only the result", function(dev)
    local most, least = math.maxinteger, math.mininteger
    local function dot(x, y, options)
      return einsum("k,k->", tensors.of(dev, "i64", x), tensors.of(dev, "i64", y), options):get(0)
    end
    assert.equal((1 << 62) + 1, dot({ 1 << 31, 1 }, { 1 << 31, 1 }))
    assert.equal(most, dot({ most, most, 1 }, { most, 1 - most, 0 }))
    -- The running sum passes 2^127 and comes back.
    assert.equal(-7, dot({ most, most, most, most, most, most, 7 },
      { most, most, most, -most, -most, -most, -1 }))
    -- These sums are 2^128 and -2^128, which wrap to 0.
    local four = { least, least, least, least }
    assert.same({ most, least, 0 },
      { dot(four, four), dot(four, four, { alpha = -1 }), dot(four, four, { alpha = 0 }) })
    assert.equal(5, dot({ most, 5 }, { most, 1 },
      { c = tensors.of(dev, "i64", { most }), beta = -most }))
    assert.equal(-128, dot({ 100, 100 }, { -1, -1 }, { type = "i8" }))
  end)

  local at_full_size = support.on_hardware(it, pending, "its size")
  at_full_size("covers more tiles than it has blocks", function(dev)
    local layout = L((1 << 20) + 3)
    local a = tensors.cpu:tensor("f32", layout):randn(1)
    local on_gpu = tensors.move(a, dev)
    local out = dev:tensor("f32", layout)
    -- A batch-invariant plan gives each element a tile.
    lt.plan { "i,i->i", on_gpu, on_gpu, out = out, family = "generic_contraction",
      batch_invariant = true } { on_gpu, on_gpu, out = out }
    tensors.assert_same_bytes(einsum("i,i->i", a, a):bytes(), out:bytes(), "f32", "squares")
  end)

  support.on_gpu(it, pending)("keeps a scaled sum of integers exact when K is split", function(dev)
    -- The halves are 66064384 and -66064257, and f32 does not hold the second.
    local a = dev:tensor("i8", rows { 64, 8192 }):fill(127)
    local signs = dev:tensor("i8", rows { 64, 8192 }):fill(127)
    signs:view(L "(64,4096):(8192,1)", 4096):fill(-127)
    signs:view(L "64:8192", 8191):fill(-126)
    for _, family in ipairs { "mma_gemm", dev:info().arch == "sm_90a" and "hopper_gemm" or nil } do
      local out = lt.einsum("mk,nk->mn", a, signs,
        { scale_a = tensors.of(dev, "f32", { 1 }), family = family, config = { split = 2 } })
      assert.same({ 127, 127 }, { out:get(0, 0), out:get(63, 63) }, family)
    end
  end)

  it("sums floats in double on the CPU", function()
    local a = tensors.of(tensors.cpu, "f32", { 2 ^ 40, 1, -2 ^ 40 })
    assert.equal(1, einsum("k,k->", a, tensors.of(tensors.cpu, "f32", { 1, 1, 1 })):get(0))
  end)
end)
