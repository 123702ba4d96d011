---The FMA engine of the portable kernel: which type it sums in, and how threads read its operands.
local lt = require "lunatile.algebra"
local rates = require "lunatile.families.common.rates"

---A warp is 4 lanes down a's rows by 8 across b's. Lanes that differ only in bit 0 read the same
---rows of a, and those that differ only in bit 1 the same of b, which halves the wavefronts.
local LANES = { a = lt.layout "(2,2,4,2):(0,1,0,2)", b = lt.layout "(2,2,4,2):(1,0,2,0)" }

local REAL = { f32 = "f32", f64 = "f64", c64 = "f32", c128 = "f64" }

---@param engine lunatile.PortableEngine
---@param operand "a"|"b"
---@param shape integer[]
---@param _ integer
---@param warps integer[]
---@return lunatile.PortableReading
local function reading(engine, operand, shape, _, warps)
  local rows, depth, index = shape[1], shape[2], operand == "a" and 1 or 2
  local vector, of_warp = 16 // engine.bytes, engine.span[index]
  local threads = lt.make_layout(lt.composition(lt.layout(8, vector), LANES[operand]),
    lt.layout(warps, operand == "a" and { of_warp, 0 } or { 0, of_warp }))
  local loads = lt.layout(rows // (of_warp * warps[index]), of_warp * warps[index])
  return {
    tile = lt.layout(shape, { 1, rows + vector }),
    pattern = lt.make_layout(threads, lt.layout(vector),
      lt.make_layout(loads, lt.layout(depth, rows))),
    rows = lt.make_layout(threads, lt.make_layout(lt.layout(vector), loads)),
    members = { CONJUGATE = engine.conjugate[operand] == true },
  }
end

---@param problem lunatile.Problem
---@return lunatile.PortableEngine?
---@return string? why
return function(problem)
  local part = REAL[problem.scalar_type]
  local a, b = lt.types[problem.operands.a:type()].kind, lt.types[problem.operands.b:type()].kind
  -- Quantised integers are scaled in f32, but their sum must be exact.
  if not part or part == "f32" and a == "integer" and b == "integer" then
    return nil, "it sums floats, not integers"
  end
  local complex = a == "complex" or b == "complex"
  local sum = complex and problem.scalar_type or part
  local bytes = lt.types[sum].bytes
  return {
    name = sum .. " FMA", conjugate = problem.conjugate or {},
    elements = { a = sum, b = sum }, bytes = bytes, sum = sum, depth = 1,
    span = { 4 * 16 // bytes, 8 * 16 // bytes },
    rate = rates.fma(problem.device, sum), reading = reading,
  }
end
