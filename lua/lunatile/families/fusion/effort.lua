---How much arithmetic a formula has, for estimates beside tensor cores.
local M = {}

---A GPU's instructions for one f32 element, where that is not 1. Slow ones count several times.
local INSTRUCTIONS = {
  constant = 0, number = 0, product = 0, store = 2, argmax = 6, argmin = 6,
  exp = 5, exp2 = 4, rsqrt = 6, divide = 10, sqrt = 10, gelu = 10, sigmoid = 12, silu = 12,
  erf = 25, tanh = 20, log = 25, log2 = 25, sin = 30, cos = 30, pow = 60,
}

local LANES_PER_SM = 128

---@param terms lunatile.Term[]
---@return number cycles That an SM takes for each element.
function M.cycles(terms)
  local count = 0
  for _, term in ipairs(terms) do
    count = count + (INSTRUCTIONS[term.operation or term.op] or 1)
  end
  return count / LANES_PER_SM
end

return M
