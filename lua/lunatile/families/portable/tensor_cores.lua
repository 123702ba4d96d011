---The mma.sync engine of the portable kernel: which instruction, and how warps read its operands.
local lt = require "lunatile.algebra"
local rates = require "lunatile.families.common.rates"

---The values of `Read` in tensor_cores.cuh.
local ELEMENTS, MATRICES, TRANSPOSED_MATRICES, TRANSPOSED_BYTES = 0, 1, 2, 3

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

---@param bytes integer
---@param along integer
---@return integer read
local function read_kind(bytes, along)
  if along == 1 then
    return bytes <= 4 and MATRICES or ELEMENTS
  end
  return bytes == 1 and TRANSPOSED_BYTES or bytes == 2 and TRANSPOSED_MATRICES or ELEMENTS
end

---The loads of one block in one step, as indices of a tile whose k has the stride `k`.
---@param read integer
---@param operand "a"|"b"
---@param k integer
---@param depth integer
---@return lunatile.Layout lanes
---@return lunatile.Layout vector
---@return lunatile.Layout loads
local function block_loads(read, operand, k, depth)
  ---a's words take the halves of the rows first, and b's the halves of k.
  local function halves(of_k)
    local of_rows = lt.layout(2, 8)
    return operand == "a" and lt.make_layout(of_rows, of_k) or lt.make_layout(of_k, of_rows)
  end
  local once = lt.layout(1, 0)
  if read == ELEMENTS then
    return lt.layout({ 4, 8 }, { k, 1 }), once, halves(lt.layout(depth // 4, 4 * k))
  elseif read == TRANSPOSED_BYTES then
    return lt.layout({ 2, 4, 2, 2 }, { k, 4 * k, 2 * k, 16 * k }), lt.layout(16), once
  end
  local matrices = halves(lt.layout(2, depth // 2 * k))
  if read == MATRICES then
    return lt.make_layout(lt.layout(8), matrices), lt.layout(depth // 2, k), once
  end
  return lt.make_layout(lt.layout(8, k), matrices), lt.layout(8), once
end

---@param engine lunatile.PortableEngine
---@param operand "a"|"b"
---@param shape integer[]
---@param along integer
---@param warps integer[]
---@return lunatile.PortableReading
local function reading(engine, operand, shape, along, warps)
  local rows, depth = shape[1], shape[2]
  local read = read_kind(lt.types[engine.elements[operand]].bytes, along)
  local of_warps = lt.layout(warps, operand == "a" and { BLOCK, 0 } or { 0, BLOCK })
  local span = BLOCK * warps[operand == "a" and 1 or 2]
  local blocks, steps = lt.layout(rows // span, span), depth // engine.depth
  local lanes, vector, loads = block_loads(read, operand, rows, engine.depth)

  -- From the accumulator's layout, keep the rows of a or those of b. Two instructions span b's.
  local order = read == TRANSPOSED_BYTES and lt.layout({ 8, 2 }, { 2, 1 }) or lt.layout(BLOCK)
  local held = lt.composition(order, operand == "a" and lt.layout "((4,8),2):((0,1),8)"
    or lt.layout "((4,8),(2,2)):((2,0),(1,8))")

  local tile = lt.make_ordered_layout(shape, { along, 1 - along })
  if read == TRANSPOSED_BYTES then -- The values of k that one matrix takes lie together.
    tile = lt.layout({ rows, { 2, 2, 4, depth // 16 } },
      { 1, { rows, 8 * rows, 2 * rows, 16 * rows } })
  end
  return {
    tile = tile,
    pattern = lt.make_layout(lt.make_layout(lanes, of_warps), vector,
      lt.make_layout(loads, blocks, lt.layout(steps, engine.depth * rows))),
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
