---The operations that plan for themselves: einsum, matmul, conv, copy, fill, randn and a script's.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local captures = require "lunatile.support.captures"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local elementwise = require "lunatile.plan.elementwise"
local lazy = require "lunatile.support.lazy"
local link = require "lunatile.kernel.link"
local operations = require "lunatile.plan.operation"
local plans = require "lunatile.plan"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local tables = require "lunatile.support.tables"
local values = lazy "lunatile.operations.values"

local M = {}

local call_key, recall = core.call_key, core.recall

local CONTRACTION = contraction.operation
local AT_LAUNCH = CONTRACTION.at_launch
local UNINITIALISED = { zero = false }

---The cache has room for this many plans for each device that it has served, up to a limit.
local CACHED_PLANS, MOST_CACHED_PLANS = 128, 2048
local served = setmetatable({}, { __mode = "k" })

---Checks a call, and gives the request for its plan.
---@param operation lunatile.Operation
---@param name string The function that was called.
---@param subject any
---@param options any
---@param ... any The inputs.
---@return table request
local function read_call(operation, name, subject, options, ...)
  options = args.options(name, tables.map(args.joined(operation.keys, operations.CHOICE),
    function(key) return (key ~= "epilogue" or operation ~= CONTRACTION) and key end))(options)
  local request, count = { subject, ... }, select("#", ...)
  for i = 1, count do
    args.tensor(request[i + 1],
      name .. ": " .. (operation ~= CONTRACTION and operation.inputs[i] or contraction.ordinal(i)))
  end
  for _, key in ipairs(args.sorted_keys(options)) do
    request[key] = options[key]
    if operation.tensor_keys[key] then
      args.tensor(options[key], name .. ": " .. key)
    elseif operation.scalars[key] then -- Each launch gives its own.
      request[key] = contraction.is_zero(options[key]) and 0 or 1
    end
  end
  if count == 0 then
    args.tensor(request[operation.outputs[1]], name .. ": " .. operation.outputs[1])
  end
  request[1] = requests.subject(name, subject, count)
  return request
end

---What serves every call with one key.
---@class lunatile.Choice
---@field [1] lunatile.Plan|fun(given: table) It launches the call, as core.recall may too.
---@field [2] lunatile.Device
---@field slots table<string, table> By name.
---@field subject any The key may have its address, which must not be reused.

---The plan of a request or, on the CPU, a reference in Lua if no family can run it.
---@param operation lunatile.Operation
---@param request table
---@return lunatile.Plan|fun(given: table) launch
---@return lunatile.Slot[]
local function plan_or_reference(operation, request)
  if type(operation.reference) == "function" then
    local problem, slots = requests.read(request)
    if problem.device:info().kind == "cpu" and not problem.explicit
      and selection.candidates(problem)[1].refusal then
      local check_launch = core.sequence(problem.device, slots, {}, {}) -- It has no steps.
      return function(given)
        check_launch(given)
        references.run(problem, slots, given)
      end, slots
    end
  end
  local description = plans.describe(request)
  return link.plan(description), description.slots
end

---For each activation that is a function: a snapshot of what it captures, and for the key of each
---call, that of its plan.
---@type table<function, {snapshot: lunatile.Snapshot, [integer]: integer}>
local traces = setmetatable({}, { __mode = "k" })

---A function counts by its trace, so one that is made anew for each call finds its plan too.
---@param key integer Of the call, with the function's address.
---@param name string
---@param subject any
---@param options table
---@param ... any The inputs.
---@return integer? key
local function traced_key(key, name, subject, options, ...)
  local activation = options.activation
  local known = traces[activation]
  known = known and core.unchanged(known.snapshot) and known or {}
  if known[key] then
    return known[key]
  end
  local request, reads = read_call(CONTRACTION, name, subject, options, ...), core.tensor_reads()
  local parts = requests.is_chain(request) and plans.describe(request).notes.parts
  local problem = parts and parts[#parts].notes.problem or requests.read(request)
  local text = problem.trace_epilogue(problem.device:info().kind == "cpu").cuda
  local traced =
    call_key(AT_LAUNCH, subject, tables.merged(options, { activation = { text } }), ...)
  known[key] = reads == core.tensor_reads() and traced or nil
  known.snapshot, traces[activation] = captures.take({ activation }, "the activation"), known
  return traced
end

---What was chosen for an earlier call like this one. Only a new call needs to be checked.
---@param operation lunatile.Operation
---@param name string
---@param subject any
---@param options any
---@param ... any The inputs.
---@return lunatile.Choice
local function choice_for(operation, name, subject, options, ...)
  local key = call_key(operation.at_launch, subject, options, ...)
  if key and operation == CONTRACTION and options and type(options.activation) == "function" then
    key = traced_key(key, name, subject, options, ...)
  end
  local choice = key and selection.plans:get(key)
  if not choice then
    local request = read_call(operation, name, subject, options, ...)
    local device = (request[2] or request[operation.outputs[1]]):device()
    local launch, slots = plan_or_reference(operation, request)
    choice = { launch, device, slots = tables.by_name(slots), subject = subject }
    if not served[device] then
      served[device], selection.plans.generation =
        true, math.min(selection.plans.generation + CACHED_PLANS, MOST_CACHED_PLANS)
    end
    if key then
      selection.plans:put(key, choice)
    end
  end
  return choice
end

---@param operation lunatile.Operation
---@param name string
---@param subject any
---@param options any
---@param ... any The inputs.
---@return lunatile.Tensor ... The outputs.
local function run(operation, name, subject, options, ...)
  local choice, given, outputs = choice_for(operation, name, subject, options, ...), { ... }, {}
  if options then
    for key, value in pairs(options) do
      given[key] = operation.at_launch[key] and value
    end
  end
  for i, output in ipairs(operation.outputs) do
    local slot = choice.slots[output]
    given[output] = given[output] or choice[2]:tensor(slot.type, slot.layout, UNINITIALISED)
    outputs[i] = given[output]
  end
  choice[1](given)
  return table.unpack(outputs)
end

---out = activation(alpha * scales * sum(a * b...) + beta * c + bias), summed over the
---indices that the text leaves out of the result.
---@param text string|table In NumPy's notation, or a problem from `lt.problem`.
---@param ... lunatile.Tensor|lunatile.ContractionOptions The operands, and then any options.
---@return lunatile.Tensor out
function M.einsum(text, ...)
  local count, options = contraction.split_operands(text, ...)
  if count == 2 then
    local a, b = ...
    return recall(selection.plans.newer, AT_LAUNCH, text, options, a, b)
      or run(CONTRACTION, "einsum", text, options, a, b)
  end
  return run(CONTRACTION, "einsum", text, options, table.unpack({ ... }, 1, count))
end

---The matrix product, by NumPy's rules: leading modes are a batch and broadcast, and a vector is a
---row on the left or a column on the right.
---@param a lunatile.Tensor
---@param b lunatile.Tensor
---@param options lunatile.ContractionOptions?
---@return lunatile.Tensor out
function M.matmul(a, b, options)
  return recall(selection.plans.newer, AT_LAUNCH, "matmul", options, a, b)
    or run(CONTRACTION, "matmul", "matmul", options, a, b)
end

---A forward convolution in one to three dimensions, without flipping the filter.
---@param x lunatile.Tensor (N, input..., C)
---@param w lunatile.Tensor (K, window..., C)
---@param options lunatile.ContractionOptions?
---@return lunatile.Tensor out (N, output..., K)
function M.conv(x, w, options)
  return recall(selection.plans.newer, AT_LAUNCH, "conv", options, x, w)
    or run(CONTRACTION, "conv", "conv", options, x, w)
end

---`operation(inputs..., options)` runs it, and returns its outputs.
---@param operation lunatile.Operation
---@param ... any
---@return lunatile.Tensor ...
local function call(operation, ...)
  local own, count, options = operations.split_call(operation, ...)
  return run(own, own.name, own, options, table.unpack({ ... }, 1, count))
end
operations.metatable.__call = core.traced_in_functions("operation", call)

local BUILT_IN = tables.set "contraction copy fill fusion"

---Registers an operation for families to implement, in place of a script's own of that name.
---@param declaration table
---@return lunatile.Operation
function M.operation(declaration)
  if type(declaration) == "table" and BUILT_IN[declaration.name] then
    args.fail("operation: %s is built in, and cannot be replaced", declaration.name)
  end
  selection.next_generation()
  return operations.declare(declaration)
end

---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_within(dst, src, options)
  run(elementwise.copy, "copy", elementwise.copy,
    { out = dst, family = options.family, config = options.config }, src)
end

---How many elements lie from a layout's lowest offset to its highest.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer
local function span(layout)
  local lowest, highest = layout:range()
  return highest - lowest + 1
end

---Only whole spans cross between devices. A source with large gaps is packed first, so that time
---and memory follow its size, and a destination with any gap is written by a copy on its own side.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_across(dst, src, options)
  local from, to = src:layout(), dst:layout()
  elementwise.check_same_coordinates(from, to)
  if from:size() == 0 then
    return
  end
  local solid = span(to) == to:size() and to:is_injective()
  local compact = solid and to or algebra.layout(from:shape())
  local packed <close> = span(from) // 2 > from:size()
    and src:device():tensor(src:type(), compact, { zero = false }) or nil
  if packed then
    copy_within(packed, src, {})
    src, from = packed, packed:layout()
  end
  if solid and from == to and src:type() == dst:type() and next(options) == nil then
    core.transfer(dst, src)
  else
    local arrived <close> = dst:device():tensor(src:type(), from, { zero = false })
    core.transfer(arrived, src)
    copy_within(dst, arrived, options)
  end
end

local check_copy = args.options("copy", { "family", "config" })

local broadcast_copy, convert, compact_like = values.copy, values.convert, values.compact_like

---dst(c) = src(c) for every coordinate, broadcasting, converting and crossing devices as needed.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor|lunatile.Scalar
---@param options {family: string?, config: table?}?
---@return lunatile.Tensor dst
function M.copy(dst, src, options)
  args.tensor(dst, "copy: the destination")
  options = check_copy(options)
  if type(src) ~= "userdata" and not args.class(src) and src ~= nil and not next(options) then
    broadcast_copy(dst, src)
    return dst
  end
  args.tensor(src, "copy: the source")
  ---@cast src lunatile.Tensor
  local to, from, wide, narrow = dst:device(), src:device(), dst:layout(), src:layout()
  local within = to == from or to:info().kind == "cpu" and from:info().kind == "cpu"
  if not next(options) and (wide:size() ~= narrow:size()
      or wide:size() == 0 and wide:rank() == narrow:rank()
      or wide:rank() ~= narrow:rank() and wide:depth() > 0 and narrow:depth() > 0) then
    local arrived <close> = M.to(src, to)
    broadcast_copy(dst, arrived)
  else
    (within and copy_within or copy_across)(dst, src, options)
  end
  return dst
end

---Rounds to a type, or moves to a device. The result has the tensor's order of strides.
---@param tensor lunatile.Tensor
---@param target string|lunatile.Device
---@return lunatile.Tensor
function M.to(tensor, target)
  local is_name = type(target) == "string" and (target:find "^c[pu]" or target:find "^emulator")
  local device = is_name and devices.device(target --[[@as string]]) or target
  ---@cast device lunatile.Device
  if args.class(device) ~= "Device" then
    return convert(tensor, target)
  elseif device == tensor:device() then
    return tensor:view(tensor:layout())
  end
  local moved = device:tensor(tensor:type(), compact_like(tensor), UNINITIALISED)
  return tensor:layout():size() == 0 and moved or M.copy(moved, tensor)
end

---Sets every element to `value`: a number, a boolean, or `{real, imaginary}`.
---@param tensor lunatile.Tensor
---@param value number|boolean|number[]
---@return lunatile.Tensor tensor
function M.fill(tensor, value)
  args.tensor(tensor, "fill: the receiver")
  choice_for(elementwise.fill, "fill", "fill", { out = tensor })[1] { out = tensor, value = value }
  return tensor
end

---Fills with standard normal values. They depend on the seed and the coordinate alone, so they are
---the same on every device and for every stride.
---@param tensor lunatile.Tensor
---@param seed integer? Default 0.
---@return lunatile.Tensor tensor
function M.randn(tensor, seed)
  args.tensor(tensor, "randn: the receiver")
  seed = args.integer(args.default(seed, 0), "randn: the seed")
  choice_for(elementwise.fill, "randn", "randn", { out = tensor })[1] { out = tensor, seed = seed }
  return tensor
end

return M
