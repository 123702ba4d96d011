---How far two right results may be from each other.
local core = require "lunatile.core"

local M = {}

---Each float type's gap between 1 and the next value, and its smallest positive value.
local PRECISION = {
  f64 = { 0x1p-52, 0x1p-1074 }, c128 = { 0x1p-52, 0x1p-1074 }, f32 = { 0x1p-23, 0x1p-149 },
  c64 = { 0x1p-23, 0x1p-149 }, tf32 = { 0x1p-10, 0x1p-136 }, f16 = { 0x1p-10, 0x1p-24 },
  bf16 = { 0x1p-7, 0x1p-133 }, e4m3 = { 0x1p-3, 0x1p-9 }, e5m2 = { 0x1p-2, 0x1p-16 },
}

---Tensor cores add products of 8-bit floats with about 14 bits.
local FP8_SUM_ERROR = 0x1p-7

---How many times a random scale, or a product of two, may enlarge a sum's error.
local LARGEST_SCALE = 16

---Takes an output's type and the root mean square of its values. Nil means equal bits.
---@alias lunatile.ToleranceRule fun(type: string, typical: number): lunatile.Tolerance?

---Results may differ by one rounding, and by the errors of sums made in different orders. Those
---follow the size of the terms, which are standard normal, and not that of a result that cancels.
---@param problem lunatile.Problem
---@param alpha number The modulus of the factor on the sum.
---@return lunatile.ToleranceRule
function M.of_problem(problem, alpha)
  local summed_in = problem.operation == "contraction" and PRECISION[problem.scalar_type]
  if not summed_in then
    return function() return nil end
  end
  local operands = problem.operands
  local of_sum = summed_in[1] * (32 + problem.k / 4)
    + (problem.compute and 16 * PRECISION[problem.compute][1] or 0)
  if PRECISION[operands.a:type()] and core.types[operands.a:type()].bytes == 1 then
    of_sum = of_sum + FP8_SUM_ERROR
  end
  local scaled = (operands.scale_a or operands.scale_b) and LARGEST_SCALE or 1
  return function(type, typical)
    local rounding = PRECISION[type] or { 0, 1 }
    return {
      relative = rounding[1] + of_sum,
      absolute = rounding[2] + of_sum * math.max(typical, scaled * alpha * math.sqrt(problem.k)),
    }
  end
end

---@param share number? Of the expected value plus a typical one. By default it follows the type.
---@return lunatile.ToleranceRule
function M.of_kernel(share)
  return function(type, typical)
    local precision = PRECISION[type]
    local bound = share or precision and math.max(2 * precision[1], math.sqrt(precision[1]) / 16)
    return bound and { relative = bound, absolute = bound * typical }
  end
end

return M
