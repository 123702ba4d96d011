---Copies for the specs to plan and run, and the comparison with the CPU.
local lt = require "lunatile"
local tensors = require "spec.operations.tensors"

local M = {}

---@class spec.CopyCase
---@field type string
---@field out_type string?
---@field src lunatile.Layout|lunatile.Composed
---@field out lunatile.Layout|lunatile.Composed
---@field src_shift integer? Elements between an aligned address and the source's offset 0.
---@field out_shift integer?
---@field config table?

---A row-major source and destination, where axis i of the destination is axis order[i].
---@param type string
---@param shape integer[]
---@param order integer[]
---@return spec.CopyCase
function M.permutation(type, shape, order)
  local source, modes, permuted = lt.row_major(shape), {}, {}
  for i, axis in ipairs(order) do
    modes[i], permuted[i] = source:mode(axis), shape[axis + 1]
  end
  return { type = type, src = lt.make_layout(table.unpack(modes)), out = lt.row_major(permuted) }
end

---A compact layout in a random order, in which some modes are padded, strided or reversed.
local function random_layout(shape, may_broadcast)
  local order, stride, step = {}, {}, math.random(12) == 1 and math.random(2, 9) or 1
  for i = 1, #shape do
    table.insert(order, math.random(i), i)
  end
  for _, i in ipairs(order) do
    if may_broadcast and math.random(10) == 1 then
      stride[i] = 0
    else
      stride[i] = math.random(7) == 1 and -step or step
      step = step * shape[i] + (math.random(5) == 1 and math.random(20) or 0)
    end
  end
  return lt.layout(shape, stride)
end

local SIZES = { "u8", "bf16", "f32", "f64", "c128", "e4m3", "f16" }

---A copy of several tiles, the same for each seed.
---@param seed integer
---@param size_of (fun(mode: integer, extent: integer): lunatile.Size)? To replace its extents.
---@return spec.CopyCase
function M.random(seed, size_of)
  math.randomseed(seed)
  local rank, shape = math.random(5), {}
  local typical = math.floor(150000 ^ (1 / rank))
  for i = 1, rank do
    local extent =
      math.random(6) == 1 and math.random(4) or math.random(typical // 2, typical * 3 // 2)
    shape[i] = seed % 2 == 0 and extent > 4 and extent + -extent % 8 or extent
    shape[i] = size_of and size_of(i, shape[i]) or shape[i]
  end
  local case = {
    type = SIZES[math.random(#SIZES)],
    src = random_layout(shape, true), out = random_layout(shape, false),
    src_shift = math.random(4) == 1 and math.random(17) or 0,
    out_shift = math.random(4) == 1 and math.random(17) or 0,
  }
  if seed % 5 == 0 and case.type ~= "c128" then
    case.out_type = tensors.TYPES[math.random(#tensors.TYPES)]
  end
  return case
end

---@param case spec.CopyCase
---@return string
function M.text(case)
  return ("%s %s + %d to %s %s + %d"):format(case.type, case.src, case.src_shift or 0,
    case.out_type or case.type, case.out, case.out_shift or 0)
end

---The request for a case's tiled plan, without tensors.
---@param dev lunatile.Device
---@param case spec.CopyCase
---@return lunatile.Request
function M.request(dev, case)
  local function spec(type, layout, shift)
    local bits = (shift or 0) * lt.types[type].bytes | 16
    return lt.spec(type, layout, { align = bits & -bits })
  end
  return {
    "copy", spec(case.type, case.src, case.src_shift),
    out = spec(case.out_type or case.type, case.out, case.out_shift),
    device = dev, family = "tiled_copy", config = case.config,
  }
end

local MARGIN = 256

---Arbitrary bits, so floats include NaNs, infinities and subnormals. The period is a prime.
local NOISE = (function()
  local words, state = {}, 1
  for i = 1, 8192 do
    state = state * 6364136223846793005 + 1442695040888963407
    words[i] = string.pack("<I4", state >> 32)
  end
  return table.concat(words):sub(1, 32749)
end)()

---A buffer that repeats `pattern`, and a view in the middle of it.
local function embed(dev, type, layout, shift, pattern)
  local lowest, highest = layout:range()
  local origin = MARGIN + -lowest + lowest % MARGIN + (shift or 0)
  local whole = dev:tensor(type, lt.layout(origin + highest + 1 + MARGIN))
  local bytes = whole:layout():size() * lt.types[type].bytes
  whole:set_bytes(pattern:rep(bytes // #pattern + 1):sub(1, bytes))
  return whole, whole:view(layout, origin)
end

---Asserts that a tiled copy leaves the same bytes as the CPU's, in and around the destination.
---@param dev lunatile.Device
---@param case spec.CopyCase
---@param plan lunatile.Plan? By default one for just this case.
function M.check(dev, case, plan)
  local out_type = case.out_type or case.type
  local function run(device, options)
    local _, src = embed(device, case.type, case.src, case.src_shift, NOISE)
    local whole, out = embed(device, out_type, case.out, case.out_shift, "\xa5")
    if plan and options then
      plan { src = src, out = out }
    else
      lt.copy(out, src, options)
    end
    return whole:bytes()
  end
  local got = run(dev, { family = "tiled_copy", config = case.config })
  tensors.assert_same_bytes(run(tensors.cpu), got, out_type, M.text(case))
end

local function with(case, fields)
  for key, value in pairs(fields) do
    case[key] = value
  end
  return case
end

local function between(type, src, out, fields)
  return with({ type = type, src = lt.parse(src), out = lt.parse(out) }, fields or {})
end

local TILES = lt.parse "((64,5),(64,3)):((64,4096),(1,20480))"
local SWIZZLED = lt.composition(lt.swizzle(3, 3, 3), TILES)

---One of each kind of copy, by name.
---@type table<string, spec.CopyCase>
M.named = {
  ["an aligned transpose"] = M.permutation("f32", { 320, 264 }, { 1, 0 }),
  ["an aligned transpose of bytes"] = M.permutation("u8", { 1024, 800 }, { 1, 0 }),
  ["an odd transpose"] = M.permutation("bf16", { 1301, 397 }, { 1, 0 }),
  ["an odd transpose of bytes"] = M.permutation("u8", { 2311, 331 }, { 1, 0 }),
  ["a narrow transpose"] = M.permutation("f32", { 20000, 3 }, { 1, 0 }),
  ["planes into pixels"] = M.permutation("u8", { 5, 3, 96, 112 }, { 0, 2, 3, 1 }),
  ["a permutation that keeps the last mode"] =
    M.permutation("bf16", { 2, 75, 12, 64 }, { 0, 2, 1, 3 }),
  ["a pixel shuffle"] = M.permutation("f32", { 3, 2, 2, 40, 64 }, { 0, 3, 1, 4, 2 }),
  ["many short modes"] = M.permutation("f32", { 5, 7, 6, 3, 4, 9, 6 }, { 6, 3, 0, 5, 1, 4, 2 }),
  ["a source off by one element"] = between("u8", "100003:1", "100003:1", { src_shift = 1 }),
  ["a destination off by one element"] = between("bf16", "100003:1", "100003:1", { out_shift = 1 }),
  ["a transpose with both sides off by one element"] =
    with(M.permutation("f32", { 512, 256 }, { 1, 0 }), { src_shift = 1, out_shift = 1 }),
  ["odd rows into a padded pitch"] = between("bf16", "(99,1021):(1021,1)", "(99,1021):(1024,1)"),
  ["a padded pitch into odd rows"] = between("bf16", "(99,1021):(1024,1)", "(99,1021):(1021,1)"),
  ["every other element"] = between("f16", "(300,200):(400,2)", "(300,200):(200,1)"),
  ["into every third element"] = between("f32", "(300,200):(1,300)", "(300,200):(600,3)"),
  ["a broadcast row"] = between("f32", "(300,200):(0,1)", "(300,200):(200,1)"),
  ["a broadcast column"] = between("u8", "(300,208):(1,0)", "(300,208):(208,1)"),
  ["a broadcast element"] = between("f64", "(300,200):(0,0)", "(300,200):(200,1)"),
  ["a reversed source"] = between("bf16", "(300,200):(200,-1)", "(300,200):(200,1)"),
  ["a reversed destination"] = between("f32", "(300,200):(1,300)", "(300,200):(-200,-1)"),
  ["overlapping patches"] = between("bf16", "(5,5,60,60):(1,64,1,64)", "(5,5,60,60):(1,5,25,1500)"),
  ["rows into blocks"] = between("f32", "(256,192):(192,1)", "((16,16),(8,24)):((8,3072),(1,128))"),
  ["into swizzled tiles"] = { type = "bf16", src = lt.layout { 320, 192 }, out = SWIZZLED },
  ["out of swizzled tiles"] = { type = "bf16", src = SWIZZLED, out = lt.row_major { 320, 192 } },
  ["into tiles with a swizzle finer than a vector"] = {
    type = "bf16", src = lt.layout { 320, 192 }, out = lt.composed(lt.swizzle(4, 1, 5), 0, TILES),
  },
  ["a source with an offset of its own"] = {
    type = "f32", src = lt.composed(lt.swizzle(0, 0, 0), 3, TILES), out = lt.layout { 320, 192 },
    src_shift = 2,
  },
  ["two bytes of each wide row"] = between("u8", "(50000,2):(22,1)", "(50000,2):(2,1)"),
  ["one element"] = between("c128", "(1,1):(7,9)", "(1,1):(0,3)"),
  ["a narrowing transpose"] =
    with(M.permutation("f32", { 411, 260 }, { 1, 0 }), { out_type = "bf16" }),
  ["a widening transpose"] =
    with(M.permutation("e5m2", { 256, 320 }, { 1, 0 }), { out_type = "f64" }),
  ["a saturating conversion"] = between("f16", "70001:1", "70001:1", { out_type = "i8" }),
  ["a conversion to fp8"] = between("bf16", "65536:1", "65536:1", { out_type = "e4m3" }),
}

return M
