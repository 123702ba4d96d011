---`lt.fn`: a Lua function of whole tensors, as something to call and to plan.
local args = require "lunatile.support.args"
local bind = require("lunatile.plan.bind").bind
local captures = require "lunatile.support.captures"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local effects = require "lunatile.plan.fn.effects"
local given_to = require "lunatile.kernel.script.arguments"
local link = require "lunatile.kernel.link"
local new_cache = require "lunatile.support.cache"
local selection = require "lunatile.plan.selection"
local signatures = require "lunatile.plan.fn.signature"
local steps = require "lunatile.plan.fn.steps"
local tables = require "lunatile.support.tables"
local trace = require "lunatile.plan.fn.trace"

local M = {}

local CACHED_PLANS = 128

---The items that src/bind/lua_function.c reads.
local CONSTANTS, PLANS, CAPTURES = 1, 2, 3

---@class lunatile.Fn
---@field [1] integer The position from which its arguments are constants.
---@field [2] table<integer, lunatile.FunctionChoice>|false The cache's newer generation.
---@field [3] lunatile.Snapshot|false Of what the body captures, as all cached plans have it.
---@field name string
---@field body function
---@field definition lunatile.Definition
---@field package options table
---@field package history lunatile.History
---@field package has_state boolean? Each call changes what the next does, so each is traced.
---@field package cache lunatile.Cache?
local Fn = {}
core.classes.Fn = Fn

---Those that have plans. A new family or record outdates them all.
local planned = setmetatable({}, { __mode = "k" })

---@param fn lunatile.Fn
local function forget(fn)
  fn[PLANS], fn[CAPTURES], fn.cache, planned[fn] = false, false, nil, nil
end

table.insert(selection.dependants, function()
  for fn in pairs(planned) do
    forget(fn)
  end
end)

---@class lunatile.TracedFn
---@field description lunatile.Description
---@field signature lunatile.Signature
---@field captured table<string, lunatile.Tensor>
---@field results integer[]|function
---@field called any[]

---Runs the function.
---@param fn lunatile.Fn
---@param arguments lunatile.KernelArguments
---@param options table
---@return lunatile.Dataflow
---@return lunatile.Signature
---@return integer[]|function results
local function record(fn, arguments, options)
  local definition, signature, given = fn.definition, signatures.new(options.history ~= nil), {}
  local device = options.device ~= nil
    and (args.class(options.device) == "Device" and options.device
      or devices.device(options.device))
  local graph = trace.start(device or nil, definition.in_library and { file = fn.name, line = 1 }
    or { file = definition.place, line = definition.line }, definition.in_library)
  local taken = { stream = true, workspace = true, extents = true }
  for i = 1, arguments.n do
    local name = definition[i]
    name = name and name ~= "?" and not taken[name] and name or "argument" .. i
    given[i], taken[name] = arguments[i], true
    if i < fn[CONSTANTS] then
      given[i] = signature:argument(given[i], name, { i })
    else
      signature:constant(given[i])
    end
  end
  local results = signature:results(trace.call(graph, fn.body, table.unpack(given, 1, arguments.n)),
    taken.out and (taken.result and "results" or "result") or "out")
  trace.finish(graph)
  return graph, signature, results
end

---@param fn lunatile.Fn
---@param arguments lunatile.KernelArguments
---@param options table
---@return lunatile.TracedFn
local function describe(fn, arguments, options)
  local before = not fn.definition.in_library and captures.take({ fn.body }, fn.name)
  local graph, signature, results = record(fn, arguments, options)
  fn.has_state = fn.has_state or before and not effects.repeats(fn, before, graph.transcript,
    function() return record(fn, arguments, options).transcript end)
  local captured = signature:finish(graph)
  local description = steps.describe(graph, signature.slots, signature.storages, options)
  description.notes.text, description.notes.constants = "function " .. fn.name, signature.constants
  return { description = description, signature = signature, captured = captured, results = results,
    called = graph.called }
end

---@param traced lunatile.TracedFn
---@param make fun(description: lunatile.Description): lunatile.Plan
---@return lunatile.Plan
local function plan_of(traced, make)
  return next(traced.captured) and bind(link.plan(traced.description), traced.captured)
    or make(traced.description)
end

---@param fn lunatile.Fn
local function forget_if_changed(fn)
  if fn[CAPTURES] and not core.unchanged(fn[CAPTURES]) then
    forget(fn)
  end
end

local check_plan = args.options("fn:plan", { "device", "family", "config", "select", "steps" })

---@param fn lunatile.Fn
---@param ... any
---@return lunatile.TracedFn
local function describe_call(fn, ...)
  local arguments, options = given_to.split(fn, ...)
  forget_if_changed(fn)
  local traced = describe(fn, arguments, tables.merged(fn.options, check_plan(options)))
  fn[CAPTURES] = fn[CAPTURES] and captures.take({ fn.body }, fn.name)
  return traced
end

---A plan for exactly these sizes. Its slots are the tensors and numbers among the arguments, and
---then `out`.
---@param ... any Tensors or specs, numbers and constants, and then any options.
---@return lunatile.Plan
function Fn:plan(...) return plan_of(describe_call(self, ...), link.offer) end

---A request for each fused kernel of that plan, as lt.candidates and lt.tune take it.
---@param ... any As for `plan`.
---@return lunatile.Request[]
function Fn:requests(...) return describe_call(self, ...).description.notes.fused end

core.guard(Fn, "Fn")

---Snapshots follow the trace, as a kernel's do.
---@param fn lunatile.Fn
---@param key integer?
---@param ... any
---@return lunatile.FunctionChoice
local function choice_for(fn, key, ...)
  forget_if_changed(fn)
  local choice = key and fn.cache and fn.cache:get(key)
  if not choice or choice[2] and not core.unchanged(choice[2]) then
    local arguments, reads = table.pack(...), core.tensor_reads()
    if not fn.definition.is_vararg and arguments.n > #fn.definition then
      args.fail("%s takes %s, but got %d", fn, args.counted(#fn.definition, "argument"),
        arguments.n)
    end
    local traced = describe(fn, arguments, tables.merged(fn.options, { history = fn.history }))
    local can_keep, signature =
      key and reads == core.tensor_reads() and not fn.has_state, traced.signature
    local objects = args.joined(signature.objects, traced.called)
    fn[CAPTURES] = not fn.definition.in_library and captures.take({ fn.body }, fn.name)
    choice = { plan_of(traced, link.plan),
      objects[1] ~= nil and captures.take(objects, fn.name), signature.sources,
      traced.description.device, traced.results, objects = objects }
    fn.cache, planned[fn] = fn.cache or new_cache(CACHED_PLANS), true
    if can_keep then
      fn.cache:put(key, choice)
    end
  end
  fn[PLANS] = fn.cache.newer
  return choice
end

local metatable = {
  __name = "lunatile.Fn",
  __index = Fn,
  __tostring = function(fn) return "function " .. given_to.heading(fn) end,
  __call = core.calling(choice_for),
}

local check_options = args.fields("fn",
  { name = "string?", family = "string?", config = "table?", select = "string?", steps = "table?" })

---@class lunatile.FnOptions
---@field name string? For messages and `explain`.
---@field family string? Of each fused kernel, as are the next two.
---@field config table?
---@field select "model"?
---@field steps table<integer, {family: string?, config: table?}>? The same for single steps.

---A function of whole tensors that runs as one plan. Nothing is traced until it is called or
---planned.
---@param body function
---@param options lunatile.FnOptions?
---@return lunatile.Fn|function
function M.new(body, options)
  local definition = core.definition(body)
  args.expect(definition, body, "fn: the first argument", "a function written in Lua")
  ---@cast definition -nil
  options = args.copy(check_options(options), 6)
  return setmetatable({ math.maxinteger, false, false, body = body, definition = definition,
    name = options.name or ("at %s:%d"):format(definition.place, definition.line),
    options = options, history = {} }, metatable)
end

---One that takes its arguments from a position on as constants, whatever they hold.
---@param body function
---@param name string
---@param position integer?
---@return lunatile.Fn|function
function M.with_constants(body, name, position)
  local fn = M.new(body, { name = name })
  fn[CONSTANTS] = position or math.maxinteger
  return fn
end

return M
