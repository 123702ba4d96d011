---The mma.sync engine of the portable kernel: which instruction, and how warps read its operands.
local lt = require "lunatile.algebra"
local rates = require "lunatile.families.common.rates"
local tiled_mma = require("lunatile.tiling.mma").new

---The values of `Read` in tensor_cores.cuh.
local ELEMENTS, MATRICES, TRANSPOSED_MATRICES, TRANSPOSED_BYTES = 0, 1, 2, 3

---By the mode that a stage keeps contiguous, and the bytes of an element.
local READS = {
  [0] = { TRANSPOSED_BYTES, TRANSPOSED_MATRICES }, [1] = { MATRICES, MATRICES, [4] = MATRICES },
}

local LOADS = { [MATRICES] = "SM75_U32x4_LDSM_N", [TRANSPOSED_MATRICES] = "SM75_U16x8_LDSM_T" }

local BLOCK = 16 -- Rows that a warp reads together.

---The instructions for f32 sums, fastest first, and the types that each takes without rounding.
local FLOATS = {
  { name = "f16", element = "f16", atom = "SM80_16x8x16_F32F16F16F32_TN",
    holds = { f16 = true, e4m3 = true, e5m2 = true, i8 = true, u8 = true } },
  { name = "bf16", element = "bf16", atom = "SM80_16x8x16_F32BF16BF16F32_TN",
    holds = { bf16 = true, e4m3 = true, e5m2 = true, i8 = true, u8 = true } },
  { name = "tf32", element = "f32", atom = "SM80_16x8x8_F32TF32TF32F32_TN",
    holds = { f16 = true, bf16 = true, e4m3 = true, e5m2 = true, i8 = true, u8 = true } },
}
local BYTES = { i8 = { letters = "S8", largest = 128 }, u8 = { letters = "U8", largest = 255 } }

---@param problem lunatile.Problem
---@return {name: string, a: string, b: string, sum: string, atom: string}?
---@return string? why
local function choose_instruction(problem)
  local a, b = problem.operands.a:type(), problem.operands.b:type()
  local scalar = problem.scalar_type
  if lt.types[a].kind == "complex" or lt.types[b].kind == "complex" then
    return nil, "it multiplies real types only"
  elseif BYTES[a] and BYTES[b] then
    local most = ((1 << 31) - 1) // (BYTES[a].largest * BYTES[b].largest)
    if problem.k > most then
      return nil, ("a sum of more than %d products of %s and %s may not fit i32"):format(most, a, b)
    end
    return { name = "i8", a = a, b = b, sum = "i32",
      atom = ("SM80_16x8x32_S32%s%sS32_TN"):format(BYTES[a].letters, BYTES[b].letters) }
  elseif scalar == "i64" then
    return nil, ("it multiplies integers of 8 bits only, not %s by %s"):format(a, b)
  elseif scalar == "f64" or scalar == "c128" then
    if not rates.of(problem.device).mma.f64 then
      return nil, ("%s has no fast tensor cores for f64"):format(problem.device)
    end
    return { name = "f64", a = "f64", b = "f64", sum = "f64",
      atom = rates.capability(problem.device) >= 90 and "SM90_16x8x4_F64F64F64F64_TN"
        or "SM80_8x8x4_F64F64F64F64_TN" }
  end
  for _, float in ipairs(FLOATS) do
    if float.holds[a] and float.holds[b] or problem.compute == float.name then
      return { name = float.name, a = float.element, b = float.element, sum = "f32",
        atom = float.atom }
    end
  end
  return nil, ('it would round %s by %s, which needs compute = "tf32", "bf16" or "f16"')
    :format(a, b)
end

---@type table<string, lunatile.Layout[]>
local known_blocks = {}

---What a warp does with one block in one step.
---@param engine lunatile.PortableEngine
---@param operand "a"|"b"
---@param read integer
---@return lunatile.Layout loads From (lane, vector, load) to row + BLOCK * k.
---@return lunatile.Layout held From (lane, index) to a row for which the lane holds sums.
local function block_of(engine, operand, read)
  local key = engine.instruction .. operand .. read
  if not known_blocks[key] then
    local mma = tiled_mma { atom = engine.instruction, tile = { BLOCK, BLOCK } }
    local copy = mma["tiled_copy_" .. operand:upper()](mma, LOADS[read], engine.elements[operand])
    local loads, order = copy:pattern_S(copy.tile):take(0, 3), lt.layout(BLOCK)
    if read == ELEMENTS then
      loads = loads:select_modes { 0, 2, 1 }
    elseif read == TRANSPOSED_BYTES then -- No atom does this: see tensor_cores.cuh.
      loads = lt.layout({ { 2, 4, 2, 2 }, BLOCK, 1 },
        { { BLOCK, 4 * BLOCK, 2 * BLOCK, 16 * BLOCK }, 1, 0 })
      order = lt.layout({ 8, 2 }, { 2, 1 })
    end
    local of_sum = lt.layout({ BLOCK, BLOCK }, operand == "a" and { 1, 0 } or { 0, 1 })
    local held = lt.composition(order, lt.composition(of_sum, mma:tiled_copy_C().tv))
    known_blocks[key] = { loads, lt.make_layout(held:mode(0), held:mode(1):filter()) }
  end
  return known_blocks[key][1], known_blocks[key][2]
end

---@param engine lunatile.PortableEngine
---@param operand "a"|"b"
---@param shape integer[]
---@param along integer
---@param warps integer[]
---@return lunatile.PortableReading
local function reading(engine, operand, shape, along, warps)
  local rows, depth = shape[1], shape[2]
  local read = READS[along][engine.bytes] or ELEMENTS
  local of_warps = lt.layout(warps, operand == "a" and { BLOCK, 0 } or { 0, BLOCK })
  local span = BLOCK * warps[operand == "a" and 1 or 2]
  local blocks, steps = lt.layout(rows // span, span), depth // engine.depth
  local loads, held = block_of(engine, operand, read)
  loads = lt.composition(lt.layout({ BLOCK, engine.depth }, { 1, rows }), loads)

  local tile = lt.make_ordered_layout(shape, { along, 1 - along })
  if read == TRANSPOSED_BYTES then -- The values of k that one matrix takes lie together.
    tile = lt.layout({ rows, { 2, 2, 4, depth // 16 } },
      { 1, { rows, 8 * rows, 2 * rows, 16 * rows } })
  end
  return {
    tile = tile,
    pattern = lt.make_layout(lt.make_layout(loads:mode(0), of_warps), loads:mode(1),
      lt.make_layout(loads:mode(2), blocks, lt.layout(steps, engine.depth * rows))),
    rows = lt.make_layout(lt.make_layout(held:mode(0), of_warps),
      lt.make_layout(held:mode(1), blocks)),
    members = { READ = read },
  }
end

---@param problem lunatile.Problem
---@return lunatile.PortableEngine?
---@return string? why
return function(problem)
  local chosen, why = choose_instruction(problem)
  if not chosen then
    return nil, why
  end
  local bytes = lt.types[chosen.a].bytes
  return {
    name = chosen.atom, instruction = chosen.atom,
    elements = { a = chosen.a, b = chosen.b }, bytes = bytes, sum = chosen.sum,
    depth = 32 // bytes, span = { BLOCK, BLOCK }, reading = reading,
    rate = rates.of(problem.device).mma[chosen.name],
  }
end
