---Runs an operation's reference on the host, for tensors that may be on any device.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local device = require("lunatile.tensor.device").device
local new_owner = require "lunatile.tensor.owner"
local operations = require "lunatile.plan.operation"

local M = {}

local INTEGER_POISON = 113

---Fills a tensor with what no right result is likely to be.
---@param tensor lunatile.Tensor
---@return lunatile.Tensor
function M.poison(tensor)
  local kind = core.types[tensor:type()].kind
  return tensor:fill(kind == "integer" and INTEGER_POISON
    or kind == "complex" and { 0 / 0, 0 / 0 } or 0 / 0)
end

---A copy in host memory, with the same layout and the same bytes in its gaps.
---@param source lunatile.Tensor
---@return lunatile.Tensor
function M.copy_to_host(source)
  local copy <close> = device("cpu"):tensor(source:type(), source:layout(), { zero = false })
  core.transfer(copy, source)
  return copy:view(copy:layout())
end

---The arguments of a launch by name, with each scalar that it leaves to its default.
---@param slots lunatile.Slot[]
---@param launch table
---@return table<string, any>
function M.arguments(slots, launch)
  local named = {}
  for position, slot in ipairs(slots) do
    named[slot.name] = launch[slot.name] or launch[position]
      or named[slot.needs] and slot.default_with or slot.default
    if not (named[slot.name] or slot.optional) then
      args.fail("%s is missing", slot.name)
    end
    args.expect(slot.access or core.types[slot.type].kind == "complex"
      or type(named[slot.name]) == "number", named[slot.name], slot.name, "a number")
  end
  return named
end

---Launches a reference that is a Lua function. It works on copies, so an output may be an input.
---@param problem lunatile.Problem
---@param slots lunatile.Slot[]
---@param launch table
function M.run(problem, slots, launch)
  local operation, given = operations.of(problem), M.arguments(slots, launch)
  local host <close> = new_owner()
  for name, value in pairs(given) do
    host[name] = args.class(value) == "Tensor" and M.copy_to_host(value) or value
  end
  operation.reference(host, problem)
  for _, name in ipairs(operation.outputs) do
    core.transfer(given[name], host[name])
  end
end

return M
