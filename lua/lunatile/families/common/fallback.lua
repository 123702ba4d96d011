---The form of a family that runs every problem of one operation on one kind of device, and has
---nothing to configure.
local args = require "lunatile.support.args"
local operations = require "lunatile.plan.operation"
local tables = require "lunatile.support.tables"

require "lunatile.plan.contraction" -- These declare the operations that the families serve.
require "lunatile.plan.elementwise"

local M = {}

---A problem's slots, in order and at any alignment.
---@param problem lunatile.Problem
---@return table[]
function M.slots(problem)
  local slots = operations.slots(operations.of(problem), problem, problem.operands, {})
  for _, slot in ipairs(slots) do
    slot.align, slot.default_with = nil, nil
    slot.optional = slot.optional or slot.name == "b" and problem.unary or nil
  end
  return slots
end

---@param runs_on "cpu"|"cuda"
---@param operation string
---@param cost function
---@param build function
---@return lunatile.Family family The one that the operation names as its reference there.
function M.family(runs_on, operation, cost, build)
  local declared = operations.by_name[operation]
  return {
    name = declared.reference[runs_on == "cpu" and "cpu" or "gpu"],
    operation = operation,
    options = {},
    handles = tables.set(args.sorted_keys(declared.features)),
    accepts = function(problem)
      if (problem.device:info().kind == "cpu") == (runs_on == "cpu") then
        return true
      end
      return false, runs_on == "cpu" and "it runs only on the CPU" or "it needs a CUDA device"
    end,
    configs = function() return { {} } end,
    cost = cost,
    build = build,
  }
end

return M
