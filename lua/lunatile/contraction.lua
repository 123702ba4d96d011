---Turns einsum text and its operands into the problem that families plan.
local core = require "lunatile.core"
local spec = require("lunatile.device").spec

local M = {}

---@alias lunatile.Operand lunatile.Tensor|lunatile.Spec

---@class lunatile.Contraction: lunatile.Grouping
---@field operation "contraction"
---@field text string
---@field operands table<"a"|"b"|"out"|"c", lunatile.Spec> With the caller's layouts.
---@field device lunatile.Device? Set by whoever plans it.

local function describe(operand)
  return operand and { type = operand:type(), layout = operand:layout() }
end

---@param text string
---@param a lunatile.Operand
---@param b lunatile.Operand
---@param out lunatile.Operand? By default row-major, and aligned as a new tensor is.
---@param c lunatile.Operand? By default like out.
---@param type string? The type of that default out; by default the promoted type.
---@return lunatile.Contraction
function M.new(text, a, b, out, c, type)
  if out and type ~= nil and type ~= out:type() then
    core.raise(("einsum: type is %s, but out is %s"):format(core.describe(type), out:type()))
  end
  local problem, out_type, out_layout = core.contraction(text, describe(a), describe(b),
    describe(out) or type ~= nil and { type = type } or nil, describe(c))
  ---@cast problem lunatile.Contraction
  local result = out and out:spec() or spec(out_type, out_layout, { align = 256 })
  problem.operation = "contraction"
  problem.text = text
  problem.operands = { a = a:spec(), b = b:spec(), out = result, c = c and c:spec() or result }
  return problem
end

return M
