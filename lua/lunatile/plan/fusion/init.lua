---The operation "fusion", whose problem is a formula. lt.fn asks for one for each fused kernel.
local accuracy = require "lunatile.plan.accuracy"
local args = require "lunatile.support.args"
local formulas = require "lunatile.plan.fusion.formula"
local operations = require "lunatile.plan.operation"
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.FusionProblem: lunatile.Problem
---@field formula lunatile.Formula
---@field parts lunatile.FormulaParts
---@field history lunatile.History? What its function was planned for, if kernels are to be shared.
---@field text string

---@param request table
---@return lunatile.FusionProblem
---@return table<string, lunatile.Spec>
local function read(request)
  local formula = request.formula
  args.expect(type(formula) == "table" and formula.stores, formula, "fusion: formula",
    "one that a function's `requests` gave")
  local problem = { operation = "fusion", formula = formula, parts = formulas.parts(formula),
    text = formulas.text(formula), history = request.history, operands = {} }
  for _, operand in ipairs(problem.parts.operands) do
    problem.operands[operand.name] =
      specs.new(operand.type, operand.layout, { align = operand.align })
  end
  return problem, {}
end

M.operation = operations.declare {
  name = "fusion",
  options = { "formula", "history" },
  read = read,
  key = { structure = { "text" } },
  flops = function(problem)
    local flops = 0.0
    for _, term in ipairs(problem.parts.products) do
      local own = term.product.problem.highest or term.product.problem
      flops = flops + operations.of(own).flops(own)
    end
    return flops
  end,
  reference = { cpu = "fused_tiles", gpu = "fused_tiles" },
  tolerance = function() return accuracy.of_share() end,
}

---@param problem lunatile.FusionProblem
---@return lunatile.Slot[]
function M.operation.more_slots(problem)
  local parts = problem.parts
  return args.joined(tables.map(parts.operands, function(operand)
    return { name = operand.name, type = operand.type, layout = operand.layout,
      align = operand.align, access = parts.written[operand] and "write" or "read",
      same_as = operand.same_as }
  end), tables.map(parts.numbers, function(number)
    return { name = number.name, type = number.type }
  end))
end

return M
