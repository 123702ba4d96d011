---Turns what a script asks for into a problem for the families, and the slots of its plan.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local epilogue = require "lunatile.plan.epilogue"
local over_extents = require "lunatile.algebra.dynamic_layout"
local operands = require "lunatile.tensor.operands"
local operations = require "lunatile.plan.operation"
local selection = require "lunatile.plan.selection"
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"

require "lunatile.plan.elementwise" -- copy and fill

local M = {}

---Each option of its operation is a field too.
---@class lunatile.Problem: lunatile.ContractionProblem
---@field operation string
---@field device lunatile.Device
---@field operands table<string, lunatile.Spec> By the operation's names.
---@field pattern "constant"|"normal" Fills only.
---@field explicit boolean? The request names a family or a config.
---@field workspace_limit integer?
---@field batch_invariant boolean?
---@field highest lunatile.Problem? If it is over extents: the same at their upper bounds.
---@field adapt (fun(family: lunatile.Family): lunatile.Family)? For those that know no extents.
---@field source_slot string? What a copy's launch calls `src`, if something else.

local PLAIN = tables.set { "number", "string", "boolean" }

---The device that the request names, which its tensors must be on, or else theirs.
---@param request table
---@return lunatile.Device
function M.device_of(request)
  return operands.device_of(request.device, request, function(key)
    return "plan: " .. (type(key) == "string" and key or ("operand %d"):format(key - 1))
  end)
end

---The operation that a request's first item is or names. Any other text is an einsum.
---@param request lunatile.Request
---@param caller string? For messages; by default "plan".
---@return lunatile.Operation
function M.operation_of(request, caller)
  caller = caller or "plan"
  args.expect(type(request) == "table", request, caller .. ": the argument", "a table")
  local subject = request[1]
  if args.class(subject) == "Operation" then
    return operations.by_name[subject.name] -- It may have been declared again.
  end
  args.expect(type(subject) == "string" or contraction.is_problem(subject), subject,
    caller .. ": the first item", "an einsum string, a problem, or an operation or its name")
  return operations.by_word[subject] or contraction.operation
end

---The first item of a call's request.
---@param name string The function that was called.
---@param subject any
---@param inputs integer
---@return any
function M.subject(name, subject, inputs)
  local named = name == "einsum" and operations.by_word[subject]
  -- These are indices, not an operation's name.
  return named and (named ~= contraction.operation or inputs == 1) and subject .. " " or subject
end

---Whether a request is an einsum of more than two operands.
---@param request lunatile.Request
---@return boolean
function M.is_chain(request)
  return M.operation_of(request) == contraction.operation and request[4] ~= nil
end

---@param request lunatile.Request
---@return any[] tensors Those of a contraction's `epilogue`.
local function sides_of(request)
  return request.epilogue ~= nil and M.operation_of(request) == contraction.operation
    and epilogue.tensors(request) or {}
end

---The same request, with each tensor or spec replaced.
---@param request lunatile.Request
---@param replace fun(operand: lunatile.Operand, slot: string): any
---@return lunatile.Request
function M.map(request, replace)
  local inputs, mapped = M.operation_of(request).inputs, args.copy(request, 1)
  for _, key in ipairs(args.sorted_keys(request)) do
    if args.is_operand(request[key]) then
      mapped[key] = replace(request[key],
        math.type(key) and (inputs[key - 1] or ("operand" .. key - 1)) or key)
    end
  end
  for i, side in ipairs(sides_of(request)) do
    mapped.epilogue = args.copy(mapped.epilogue, 2)
    mapped.epilogue.tensors[i] = args.is_operand(side) and replace(side, "side" .. i) or side
  end
  return mapped
end

---The extents that a request's specs have, in the order of their names.
---@param request lunatile.Request
---@return lunatile.Extent[]
function M.extents(request)
  local found = {}
  for _, values in ipairs { request, sides_of(request) } do
    for _, value in pairs(values) do
      if args.class(value) == "Spec" then
        over_extents.variables(value:layout(), found)
      end
    end
  end
  return tables.map(args.sorted_keys(found), function(name) return found[name] end)
end

---The same request, with a change to each layout that is over extents.
---@param request lunatile.Request
---@param change fun(layout: lunatile.SizedLayout): lunatile.SizedLayout
---@return lunatile.Request
function M.resize(request, change)
  return M.map(request, function(operand)
    return args.class(operand) == "Spec" and over_extents.is(operand:layout())
      and specs.like(operand, change(operand:layout())) or operand
  end)
end

---Options key the cache of plans and the records by their text, so they must be data.
---@param value any
---@param what string
---@return any copy
local function option_of(value, what)
  if type(value) == "table" and not getmetatable(value) then
    local copy = selection.copy_config(value)
    for _, item in pairs(value) do
      option_of(item, what)
    end
    return copy
  end
  args.expect(value == nil or PLAIN[type(value)] and value == value
    or args.if_possible(core.algebra.parse, tostring(value)) == value, value, what,
    "a number, a string, a boolean, a layout or a plain table of them")
  return selection.copy_config(value)
end

---@param operation lunatile.Operation
---@param request table
---@return lunatile.Problem
---@return table<string, lunatile.Spec>
local function read_declared(operation, request)
  local text = type(request[1]) == "string" and request[1] or operation.name
  local problem = { operation = operation.name, text = text, operands = {} }
  local function read_tensors(names, required)
    for _, name in ipairs(names) do
      local value = request[operation.tensor_keys[name]]
      if required or value ~= nil then
        problem.operands[name] = operands.spec_of(value, text .. ": " .. name)
      end
    end
  end
  read_tensors(operation.inputs, true)
  read_tensors(operation.outputs, not operation.infer)
  read_tensors(operation.optional, false)
  for _, name in ipairs(operation.options) do
    local default = operation.defaults[name]
    local value = args.default(request[name], default)
    args.expect(default == nil or type(value) == type(default), value, text .. ": " .. name,
      "a " .. type(default))
    problem[name] = option_of(value, text .. ": " .. name)
  end
  problem.device = M.device_of(request)
  if operation.check then
    operation.check(problem)
  end
  local inferred = operation.infer and { operation.infer(problem) } or {}
  for i, name in ipairs(operation.infer and operation.outputs or {}) do
    local own = operands.spec_of(inferred[i], ("%s: what infer gives for %s"):format(text, name))
    local given = problem.operands[name] or own
    if not operations.same_extents(given:layout(), own:layout()) then
      args.fail("%s: %s must have the extents of %s, but has %s", text, name, own:layout(),
        given:layout())
    end
    problem.operands[name] = given
  end
  return problem, problem.operands
end

---@param request lunatile.Request
---@return lunatile.Problem
---@return lunatile.Slot[] slots
function M.read(request)
  local operation = M.operation_of(request)
  args.expect(request.select == nil or request.select == "model", request.select, "plan: select",
    '"model"')
  if M.is_chain(request) then
    args.fail("%s has more than two operands, so it is a chain of problems rather than one",
      core.describe(request[1]))
  end
  local keys = args.joined({ 1, "device" }, operation.keys, operations.CHOICE)
  for position in ipairs(operation.inputs) do
    keys[#keys + 1] = position + 1
  end
  args.options("plan", keys)(request)
  local problem, given
  if operation.read then
    problem, given = operation.read(request, operands.spec_of)
    problem.device = M.device_of(request)
  else
    problem, given = read_declared(operation, request)
  end
  problem.explicit = request.family ~= nil or request.config ~= nil
  if request.workspace_limit ~= nil then
    problem.workspace_limit = args.integer(request.workspace_limit, "workspace_limit", 0)
  end
  local highest = problem.highest
  if highest then
    highest.device, highest.explicit, highest.workspace_limit, highest.batch_invariant =
      problem.device, problem.explicit, problem.workspace_limit, problem.batch_invariant
  elseif M.extents(request)[1] then
    problem.highest = M.read(M.resize(request, over_extents.highest))
  end
  local slots = operations.slots(operation, problem, given, request)
  for name in pairs(operation.scalars) do
    if request[name] ~= nil and not tables.by_name(slots)[name] then
      args.fail("%s takes no %s", problem.text, name)
    end
  end
  return problem, slots
end

return M
