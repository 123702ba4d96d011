---How much workspace a family may ask for.
local packing = require "lunatile.support.packing"

local M = {}

---Each scratch tensor is rounded up to this.
M.ALIGN = 256

---@param bytes number
---@return number
function M.rounded(bytes)
  return math.ceil(bytes / M.ALIGN) * (M.ALIGN + 0.0)
end

---Padding and rounding can outweigh tiny operands. A script that names its family is granted this
---much more, rather than refused.
local EXPLICIT_SLACK = 1 << 16

---The size of the operands and the result, or the script's cap if that is lower. Unless the script
---named its family, an operand that repeats its elements counts only the memory that it spans.
---@param problem lunatile.Problem
---@return number bytes
function M.limit(problem)
  local total = problem.explicit and EXPLICIT_SLACK + 0.0 or 0.0
  for _, name in ipairs { "a", "b", "out" } do
    local spec = (problem.highest or problem).operands[name]
    total = total + (problem.explicit and packing.bytes(spec:type(), spec:layout():size() + 0.0)
      or packing.distinct_bytes(spec:type(), spec:layout()))
  end
  return math.min(total, problem.workspace_limit or total)
end

return M
