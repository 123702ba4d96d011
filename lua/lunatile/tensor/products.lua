---What products of tensors and products of tiles have in common.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---The activations that have names. The last is gelu's tanh form, as 1 + tanh(u) = 2 sigmoid(2u).
---@type table<any, function>
M.ACTIVATIONS = {
  relu = function(x) return x:relu() end,
  gelu = function(x) return x:gelu() end,
  silu = function(x) return x:silu() end,
  gelu_tanh = function(x)
    return x * (x * (1.5957691216057308 + 0.07135481627260025 * (x * x))):sigmoid()
  end,
}

---Those of them that make fractions even of integers.
M.MAKES_FRACTIONS = { gelu = true, gelu_tanh = true, silu = true }

---@param given any
---@param what string
function M.check_activation(given, what)
  args.expect(given == nil or M.ACTIVATIONS[given] or type(given) == "function"
    or type(given) == "string" and given:find "%f[%w_]x%f[^%w_]", given, what,
    '"relu", "gelu", "gelu_tanh", "silu", a function or a CUDA expression in x')
end

---The einsum that a matmul is.
---@param rank_a integer
---@param rank_b integer
---@return string
function M.matmul_text(rank_a, rank_b)
  local rows, columns = rank_a > 1, rank_b > 1
  local batch = math.max(rank_a, rank_b) > 2 and "..." or ""
  return ("%s,%s->%s%s%s"):format(rows and batch .. "mk" or "k", columns and batch .. "kn" or "k",
    batch, rows and "m" or "", columns and "n" or "")
end

---@param type string
---@return boolean
local function is_integer(type) return core.types[type].kind == "integer" end

---The type of a sum of products, by the rules of a pair. Two integers or 8-bit floats widen to hold
---their sum, which is needless beside a wider float. Promotion that starts from such a float, if
---there is one, does not depend on the operands' order.
---@param types string[] Of the operands.
---@return string
function M.result_type(types)
  local first = 1
  for i, type in ipairs(types) do
    local widens = is_integer(types[first]) or core.types[types[first]].bits <= 8
    first = widens and not is_integer(type) and i or first
  end
  local result = types[first]
  for i, type in ipairs(types) do -- One operand counts as two.
    result = (i ~= first or #types == 1) and core.promote(result, type) or result
  end
  return result
end

return M
