---Sorts what a Lua kernel is given into tensors, numbers, constants and options.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local operands = require "lunatile.tensor.operands"

local M = {}

---@class lunatile.KernelArguments
---@field n integer
---@field [integer] any

---A function that takes any number of arguments has options only if they cannot be a constant.
local ONLY_IN_OPTIONS = { stream = true, workspace = true, device = true }

---@param value any
---@return boolean
local function is_options(value)
  for key in pairs(type(value) == "table" and not args.class(value) and value or {}) do
    if ONLY_IN_OPTIONS[key] then
      return true
    end
  end
  return false
end

---@param kernel lunatile.LuaKernel
---@param position integer
---@return string
local function name_of(kernel, position)
  local name = kernel.definition[position]
  return ("%s: argument %d%s"):format(kernel.name, position,
    name and name ~= "?" and (" (%s)"):format(name) or "")
end

---@param owner {name: string, definition: lunatile.Definition} A kernel or a function.
---@return string heading Such as "scale(x, ...)".
function M.heading(owner)
  local names = args.joined(owner.definition, { owner.definition.is_vararg and "..." or nil })
  return ("%s(%s)"):format(owner.name, table.concat(names, ", "))
end

---The options are what follows an argument for each of the function's parameters.
---@param kernel {name: string, definition: lunatile.Definition}
---@param ... any
---@return lunatile.KernelArguments
---@return table? options
function M.split(kernel, ...)
  local arguments, wanted = table.pack(...), #kernel.definition
  local count, takes_more = arguments.n, kernel.definition.is_vararg
  local last = arguments[count]
  if count <= wanted or takes_more and not is_options(last) then
    return arguments, nil
  elseif not takes_more
    and (count > wanted + 1 or last ~= nil and (type(last) ~= "table" or args.class(last))) then
    args.fail("%s takes %d argument%s (%s) and then a table of options, but got %d, the last of "
      .. "them %s", kernel.name, wanted, wanted == 1 and "" or "s",
      table.concat(kernel.definition, ", "), count, core.describe(last))
  end
  arguments.n, arguments[count] = count - 1, nil
  return arguments, last
end

---Whether an argument has a slot in the plan. The others are constants.
---@param value any
---@return boolean
local function has_slot(value)
  return type(value) == "number" or args.is_operand(value)
end

---The arguments as a plan's launch takes them.
---@param arguments lunatile.KernelArguments
---@return table
function M.launched(arguments)
  local given = {}
  for i = 1, arguments.n do
    given[#given + 1] = has_slot(arguments[i]) and arguments[i] or nil
  end
  return given
end

---Checks the constants, and finds the objects among them, which a call's key tells apart only by
---their addresses.
---@param kernel lunatile.LuaKernel
---@param arguments lunatile.KernelArguments
---@return any[]
function M.objects(kernel, arguments)
  local objects, seen = {}, {}
  for i = 1, arguments.n do
    local waiting = { not has_slot(arguments[i]) and arguments[i] or nil }
    while #waiting > 0 do
      local value = table.remove(waiting)
      local class, kind = args.class(value), type(value)
      if class == "Tensor" then
        args.fail("%s is a constant, so it cannot hold a tensor; give each tensor as an argument "
          .. "of its own", name_of(kernel, i))
      elseif class == "Stream" or class == "Device" and is_options(arguments[i]) then
        args.fail("%s is a constant, so it cannot hold a %s; options follow all %d arguments, of "
          .. "which some may be nil", name_of(kernel, i), class:lower(), #kernel.definition)
      elseif kind == "table" and not core.metatable(value) then
        for key, item in next, not seen[value] and value or {} do
          waiting[#waiting + 1] = key
          waiting[#waiting + 1] = item
        end
        seen[value] = true
      elseif kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
        objects[#objects + 1] = value
      end
    end
  end
  return objects
end

---The arguments as a trace takes them, and the device that they are for.
---@param kernel lunatile.LuaKernel
---@param arguments lunatile.KernelArguments
---@param device any If the script names one.
---@return lunatile.KernelArguments
---@return lunatile.Device
function M.traced(kernel, arguments, device)
  local traced = { n = arguments.n }
  for i = 1, arguments.n do
    local value = arguments[i]
    traced[i] = args.is_operand(value) and operands.spec_of(value, name_of(kernel, i)) or value
  end
  return traced, operands.device_of(device, arguments, function(i) return name_of(kernel, i) end)
end

---Whether a call has tensors, and no element in any. Its tiles might then have none either, which
---a trace would refuse. Raises unless a launch could take the tensors.
---@param kernel lunatile.LuaKernel
---@param arguments lunatile.KernelArguments
---@return boolean
function M.are_empty(kernel, arguments)
  local has_tensors, has_elements = false, false
  for i = 1, arguments.n do
    if args.is_operand(arguments[i]) then
      args.tensor(arguments[i], name_of(kernel, i))
      has_tensors, has_elements = true, has_elements or arguments[i]:layout():size() > 0
    end
  end
  return has_tensors and not has_elements
end

return M
