---The form of a family that runs every problem of one operation on one kind of device, and has
---nothing to configure.
local args = require "lunatile.support.args"
local operations = require "lunatile.plan.operation"

require "lunatile.plan.contraction" -- These declare the operations that the families serve.
require "lunatile.plan.elementwise"

local M = {}

---@param problem lunatile.Problem
---@param slot lunatile.Slot
---@return lunatile.Slot
local function loosened(problem, slot)
  slot.align, slot.default_with = nil, nil
  slot.optional = slot.optional or slot.name == "b" and problem.unary or nil
  return slot
end

---The slot that takes one of a problem's tensors, at any alignment.
---@param problem lunatile.Problem
---@param name string
---@return table
function M.tensor(problem, name)
  return loosened(problem,
    operations.tensor_slot(operations.of(problem), name, problem.operands[name]))
end

---All of a problem's slots, in order.
---@param problem lunatile.Problem
---@param omitted string[]? Tensors to leave out.
---@return table[]
function M.slots(problem, omitted)
  local specs = args.copy(problem.operands, 1)
  for _, name in ipairs(omitted or {}) do
    specs[name] = nil
  end
  local slots = operations.slots(operations.of(problem), problem, specs, {})
  for _, slot in ipairs(slots) do
    loosened(problem, slot)
  end
  return slots
end

---@param runs_on "cpu"|"cuda"
---@param family {name: string, operation: string, cost: function, build: function}
---@return table
function M.family(runs_on, family)
  local handles = {}
  for name in pairs(operations.of(family).features) do
    handles[name] = true
  end
  return {
    name = family.name,
    operation = family.operation,
    options = {},
    handles = handles,
    accepts = function(problem)
      if (problem.device:info().kind == "cpu") == (runs_on == "cpu") then
        return true
      end
      return false, runs_on == "cpu" and "it runs only on the CPU" or "it needs a CUDA device"
    end,
    configs = function() return { {} } end,
    cost = family.cost,
    build = family.build,
  }
end

return M
