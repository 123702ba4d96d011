---What a traced function calls that has a plan of its own: products, operations, kernels and plans.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local given_to = require "lunatile.kernel.script.arguments"
local graph = require "lunatile.plan.fn.graph"
local link = require "lunatile.kernel.link"
local operations = require "lunatile.plan.operation"
local plans = require "lunatile.plan"
local recorder = require "lunatile.kernel.trace.recorder"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local serial = require "lunatile.support.serial"
local shape_of = require("lunatile.kernel.trace.memory").shape_of
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.kernel.trace.tile"
local values = require "lunatile.plan.fn.values"
local views = require "lunatile.plan.fn.views"

local M = {}

---Where a step finds a part of a storage.
---@param use {storage: lunatile.Memory, type: string, layout: lunatile.SizedLayout, offset: any}
---@return lunatile.SizedLayout
---@return integer offset In bytes.
---@return integer align
function M.located(use)
  local layout, offset = views.addressed(use.type, use.layout, use.offset)
  local bytes = offset * core.types[use.type].bits // 8
  local start = bytes | use.storage.align
  return layout, bytes, start & -start
end

---@param given any
---@return boolean
local function is_tensor(given)
  return tiles.is(given) and not given.weak or args.class(given) == "Tensor"
end

---@param value lunatile.Value
---@return lunatile.Spec
function M.spec(value)
  local layout, _, align = M.located(graph.whole(values.tensor(value)))
  return specs.new(value.type, layout, { align = align })
end

---What a scalar slot is given: a constant, or the name of the function's own slot.
---@param given any
---@param what string
---@return any
local function scalar(given, what)
  if not tiles.is(given) then
    return type(given) == "boolean" and (given and 1 or 0) or given
  elseif not (given.term and (given.term.number or given.number)) then
    args.fail("%s must be a Lua number, or one of the function's arguments as it is", what)
  end
  return given.number or { given.term.number.name, offset = 0 }
end

---@param statement table A call or a product.
---@param slots lunatile.Slot[]
---@param given table<string, any> By the names of those.
---@param who string
---@return table statement With its operands, targets and scalars.
local function with_arguments(statement, slots, given, who)
  statement.targets, statement.scalars = {}, {}
  local written = {}
  for _, slot in ipairs(slots) do
    local what = ("%s: %s"):format(who, slot.name)
    if slot.access and given[slot.name] ~= nil then
      args.expect(is_tensor(given[slot.name]), given[slot.name], what, "a tensor")
      local value = graph.read(given[slot.name], what)
      written[#written + 1] = slot.access == "write" and value or nil
      table.insert(slot.access == "write" and statement.targets or statement,
        tables.merged(graph.whole(value), { name = slot.name }))
    elseif not slot.access then
      statement.scalars[slot.name] = scalar(given[slot.name], what)
    end
  end
  for _, value in ipairs(written) do
    graph.mutate(value)
  end
  return statement
end

---Planning may trace a kernel or an activation, after which the function's own trace goes on.
---@param action function
---@param ... any
---@return any ...
local function aside(action, ...)
  local own = recorder.trace
  local results = table.pack(action(...))
  recorder.trace = own
  return table.unpack(results, 1, results.n)
end

---@param value any
---@return string
local function address(value)
  return args.class(value) and tostring(value) or ("%p"):format(value)
end

---A request, with what planning has found of it so far. Equal requests share one.
---@class lunatile.Planned
---@field request table
---@field key string
---@field describe fun(): lunatile.Description
---@field candidate fun(): lunatile.Candidate
---@field problem lunatile.Problem Of a contraction of a pair, as is the rest.
---@field slots lunatile.Slot[]
---@field shape lunatile.Size[]
---@field names string[] Of the slots that its operands go to.
---@field scalars table<string, any>

---@param request table
---@param scalars table What the call gives for those.
---@return lunatile.Planned
local function planned(request, scalars)
  local known, own = graph.current().known, {}
  for key, value in pairs(tables.merged(request, scalars)) do
    local object = tiles.is(value) and value.term or value
    own[key] = key ~= "device"
      and ((args.class(value) or type(value) == "function") and address(object) or value) or nil
  end
  -- What a function captures may change before its next use, or before the trace ends.
  own.call = type(request.activation) == "function" and #graph.current().transcript or nil
  local key = serial.text(own, address)
  if not known[key] then
    local description, candidate
    known[key] = { request = request, key = key }
    known[key].describe = function()
      description = description or aside(link.deferring, plans.describe, request)
      return description
    end
    known[key].candidate = function()
      local problem = known[key].problem
      candidate = candidate
        or selection.shortlist(problem.highest or problem, request.family, request.config)[1]
      return candidate
    end
  end
  return known[key]
end

---Calls an operation, as `operations/init.lua` does on real tensors.
---@param operation lunatile.Operation
---@param name string
---@param subject any
---@param options any
---@param ... any The inputs.
---@return lunatile.Value ...
function M.run(operation, name, subject, options, ...)
  options = args.options(name, args.joined(operation.keys, operations.CHOICE))(options)
  local request, given, scalars = { requests.subject(name, subject, select("#", ...)) }, {}, {}
  local function add(key, slot, value)
    args.expect(is_tensor(value), value, ("%s: %s"):format(name, slot), "a tensor")
    given[slot] = graph.read(value, name)
    request[key] = M.spec(given[slot])
  end
  for i = 1, select("#", ...) do
    add(i + 1, operation.inputs[i] or ("operand" .. i), (select(i, ...)))
  end
  for _, key in ipairs(args.sorted_keys(options)) do
    request[key] = options[key]
    if operation.tensor_keys[key] then
      add(key, key, options[key])
    elseif operation.scalars[key] then
      request[key], scalars[key] = contraction.is_zero(options[key]) and 0 or 1, options[key]
    end
  end
  table.insert(graph.current().called, options.activation)
  request.device = graph.current().device

  local product, slots = planned(request, scalars), nil
  if operation == contraction.operation and not requests.is_chain(request) then
    if not product.problem then
      product.problem, product.slots = aside(requests.read, request)
    end
    slots = product.slots
  end
  slots, given = slots or product.describe().slots, tables.merged(given, scalars)
  local out = tables.by_name(slots).out
  if product.problem and product.problem.operation == "contraction" and not given.out
    and not tiles.is(scalars.alpha) and not tiles.is(scalars.beta)
    and type(request[1]) == "string" and type(request.activation) ~= "function" then
    local shape = shape_of(out.layout)
    local statement = with_arguments({ op = "product", product = product,
      order = graph.order({}, shape) }, slots, given, name)
    product.shape, product.scalars = shape, statement.scalars
    product.names = tables.map(statement, function(use) return use.name end)
    local result = graph.define(statement, out.type, shape, statement.order)
    result.array.storage.layout = out.layout
    return result
  end
  local results = tables.map(operation.outputs, function(output)
    local slot = tables.by_name(slots)[output]
    given[output] = given[output] or graph.new(slot.type, slot.layout)
    return given[output]
  end)
  graph.add(with_arguments({ op = "call", description = product.describe() }, slots, given, name))
  return table.unpack(results)
end

---@param kernel lunatile.LuaKernel
---@param ... any
function M.kernel(kernel, ...)
  local arguments, options = given_to.split(kernel, ...)
  args.expect(options == nil or not next(options), options,
    kernel.name .. ": in a traced function, the options", "nil")
  local planning, launched, has_elements = { n = arguments.n }, {}, nil
  for i = 1, arguments.n do
    local given = arguments[i]
    if is_tensor(given) then
      launched[#launched + 1] = graph.read(given, kernel.name)
      planning[i] = M.spec(launched[#launched])
      has_elements = has_elements or planning[i]:layout():size() ~= 0
    elseif tiles.is(given) or type(given) == "number" then
      launched[#launched + 1] = given
      planning[i] = not tiles.is(given) and given or given.type == "i64" and 1 or 1.0
    else
      planning[i] = given
      table.insert(graph.current().called, given)
    end
  end
  table.insert(graph.current().called, kernel.body)
  if has_elements ~= false then
    planning[planning.n + 1] = { device = graph.current().device }
    local description = descriptions.of(aside(link.deferring, kernel.plan, kernel,
      table.unpack(planning, 1, planning.n + 1))) --[[@as lunatile.Description]]
    local given = {}
    for i, slot in ipairs(description.slots) do
      given[slot.name] = launched[i]
    end
    graph.add(with_arguments({ op = "call", description = description }, description.slots, given,
      kernel.name))
  end
end

---A launch's table, by the names of the slots.
---@param slots lunatile.Slot[]
---@param constants table<string, any>
---@param launch any
---@param unwrap fun(value: any): any
---@return table<string, any>
local function by_slot(slots, constants, launch, unwrap)
  args.expect(type(launch) == "table" and not args.class(launch), launch, "a plan's argument",
    "one table, as in plan{a, b, out = d}")
  local named, firsts, given = tables.by_name(slots), {}, {}
  for _, slot in ipairs(slots) do
    local first = slot.name:match "^[^.]*"
    firsts[#firsts + 1] = firsts[#firsts] ~= first and first or nil
  end
  local function visit(name, value, is_nested)
    local is_list = type(value) == "table" and not args.class(value)
    if is_list and not (named[name] and not named[name].access) then
      for key, item in pairs(value) do
        visit(named[name] and key == 1 and name or ("%s.%s"):format(name, key), item, true)
      end
    elseif named[name] then
      args.expect(given[name] == nil, value, name, "given once")
      given[name] = unwrap(value)
    elseif not is_nested or args.class(value) or math.type(value) == "float"
      or args.default(constants[name], value) ~= value then
      args.fail("in a traced function a launch takes only its slots, and %s is none of them", name)
    end
  end
  for key, value in pairs(launch) do
    visit(firsts[key] or tostring(key), value, false)
  end
  return given
end

---@param plan lunatile.Plan
---@param launch any
---@param unwrap fun(value: any): any
function M.plan(plan, launch, unwrap)
  local description = descriptions.of(plan) --[[@as lunatile.Description]]
  local given, extents =
    by_slot(description.slots, description.notes.constants or {}, launch, unwrap), {}
  graph.claim_device(plan:device(), "the plan")
  local tensors = tables.map(description.slots, function(slot)
    if slot.access and given[slot.name] == nil and not slot.optional then
      args.fail("tensor %s is missing", slot.name)
    end
    return slot.access and is_tensor(given[slot.name]) and slot
  end)
  for _, slot in ipairs(tensors) do
    local sizes = dynamic_layout.sizes(graph.read(given[slot.name], slot.name).layout)
    for i, size in ipairs(slot.layout and dynamic_layout.sizes(slot.layout) or {}) do
      local name = extent.is(size) and (size --[[@as any]]).name
      if name then
        extents[name] = extents[name] or sizes[i]
      end
    end
  end
  for _, slot in ipairs(tensors) do
    local spec = M.spec(graph.read(given[slot.name], slot.name))
    local wanted = slot.layout and dynamic_layout.substitute(slot.layout,
      function(size) return extents[size.name] or size end)
    local ones = wanted and tables.map(dynamic_layout.sizes(wanted), function() return 1 end)
    if spec:type() ~= slot.type then
      args.fail("%s has type %s, but the plan is for %s", slot.name, spec:type(), slot.type)
    elseif wanted and not (operations.same_extents(wanted, spec:layout()) and (wanted:size() == 0
        or wanted:coalesce(ones) == spec:layout():coalesce(ones))) then
      args.fail("%s has layout %s, but the plan is for %s", slot.name, spec:layout(), wanted)
    end
  end
  for name, size in pairs(extents) do
    extents[name] = math.type(size) and size or size.name
      or args.fail("the plan's extent %s would be %s, but can only be a plain extent", name, size)
  end
  graph.add(with_arguments({ op = "call", description = description, extents = extents,
    is_seen = description.holds_written },
    description.slots, given, "the plan"))
end

return M
