---What a formula is tuned on. Its values are positive, so that roots and logarithms are finite, and
---its indices are in range.
local core = require "lunatile.core"
local formulas = require "lunatile.plan.fusion.formula"
local functions = require "lunatile.plan.fn"
local lt = require("lunatile.kernel.trace.vocabulary").language
local tables = require "lunatile.support.tables"

local M = {}

---How many places each operand that is read as an index may pick from.
---@param parts lunatile.FormulaParts
---@return table<lunatile.FusedOperand, integer>
local function index_limits(parts)
  local limits = {}
  for _, term in ipairs(parts.terms) do
    local index = term.operand and term[term.op == "store" and 2 or 1]
    for _, operand in ipairs(index and formulas.parts { stores = { index } }.operands or {}) do
      local inner = term.operand.layout:inner()
      -- What is computed from it may be anywhere, unless it is 0.
      local limit = index and index.op == "load" and inner:mode(inner:rank() - 1):size() or 1
      limits[operand] = math.min(limits[operand] or limit, limit)
    end
  end
  return limits
end

local drawn = functions.with_constants(function(normal, count, type)
  return (count and lt.floor(lt.abs(normal) * 1e6):to "i64" % count or lt.abs(normal)):to(type)
end, "tune", 3)

---@param problem lunatile.FusionProblem
---@param experiment lunatile.Experiment The one for any problem.
---@return lunatile.Experiment
function M.experiment(problem, experiment)
  local parts, device = problem.parts, problem.device
  local limits = index_limits(parts)
  experiment.arguments, experiment.outputs = tables.merged(experiment.arguments), {}
  for _, term in ipairs(problem.formula.stores) do
    local is_read = parts.loaded[term.operand] or term[2]
    experiment.outputs[term.operand.name] = is_read and "updated" or "written"
  end
  for seed, operand in ipairs(parts.operands) do
    if parts.loaded[operand] and core.types[operand.type].kind ~= "complex" then
      local least, most = operand.layout:range()
      local first = (math.max(-least, 0) + 31) // 32 * 32
      local normal <close> = device:tensor("f32", core.algebra.layout(first + most + 1))
      local values <close> = drawn(normal:randn(seed), limits[operand] or false, operand.type)
      experiment.arguments[operand.name] = values:view(operand.layout, first)
    end
  end
  return experiment
end

return M
