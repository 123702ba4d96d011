---The families that copy and fill anything. Those of the CPU and of GPUs differ only in name and
---cost, and the tracer is loaded only when one of them builds.
local algebra = require "lunatile.algebra"
local fallback = require "lunatile.families.common.fallback"
local lazy = require "lunatile.support.lazy"
local kernels = lazy "lunatile.families.elementwise.build"

---@param problem lunatile.Problem
---@return number
local function cpu_cost(problem)
  return 1e-8 * (problem.highest or problem).operands.out:layout():size()
end

---Rough seconds: a launch, then every operand at 1 TB/s. Narrow elements go no faster than those of
---4 bytes, and scattered ones count twice, as the memory around them is read first.
---@param problem lunatile.Problem
---@return number
local function gpu_cost(problem)
  local out = (problem.highest or problem).operands.out
  local bytes, extents, strides = algebra.types[out:type()].bytes, out:layout():inner():leaves()
  for i, stride in ipairs(strides) do
    bytes = extents[i] > 1 and math.abs(stride) == 1 and 0 or bytes
  end
  for _, operand in pairs(problem.operands) do
    bytes = bytes + algebra.types[operand:type()].bytes
  end
  return 3e-6 + out:layout():size() * 1e-12 * math.max(bytes, 8)
end

return {
  fallback.family("cpu", "copy", cpu_cost, kernels.build),
  fallback.family("cpu", "fill", cpu_cost, kernels.build),
  fallback.family("cuda", "copy", gpu_cost, kernels.build),
  fallback.family("cuda", "fill", gpu_cost, kernels.build),
}
