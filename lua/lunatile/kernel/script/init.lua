---`lt.kernel`: a Lua function that is one block's program, as something to call and to plan.
local args = require "lunatile.support.args"
local captures = require "lunatile.support.captures"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local cpu = require "lunatile.kernel.script.cpu"
local descriptions = require "lunatile.kernel.description"
local given_to = require "lunatile.kernel.script.arguments"
local lazy = require "lunatile.support.lazy"
local link = require "lunatile.kernel.link"
local new_cache = require "lunatile.support.cache"
local tables = require "lunatile.support.tables"
local gpu = lazy "lunatile.kernel.gpu"
local passes = lazy "lunatile.kernel.ir.passes"
local trace = lazy "lunatile.kernel.trace"

local M = {}

local CACHED_PLANS = 128
local MOST = { threads = 1024, cluster = 8 }

---CUDA has its own `norm`, `exp` and many more, but nothing that starts like this.
local CUDA_PREFIX = "lua_"

---The items that src/bind/lua_kernel.c reads.
local PLANS, CAPTURES = 2, 3

---What serves every call with one key.
---@class lunatile.KernelChoice
---@field [1] lunatile.Plan
---@field [2] lunatile.Snapshot? Of the objects among its constants.
---@field objects any[] The key has their addresses, which must not be reused.

---@class lunatile.LuaKernel
---@field [1] integer|false How many arguments precede the options, unless that varies.
---@field [2] table<integer, lunatile.KernelChoice>|false The cache's newer generation.
---@field [3] lunatile.Snapshot|false Of what the body captures, as all cached plans have it.
---@field name string
---@field definition lunatile.Definition
---@field body function
---@field package options table
---@field package cache lunatile.Cache?
local LuaKernel = {}
core.classes.LuaKernel = LuaKernel

---@param program lunatile.Program
---@return boolean
local function has_no_blocks(program)
  for _, size in ipairs(program.grid) do
    if size == 0 then
      return true
    end
  end
  return false
end

---@param kernel lunatile.LuaKernel
---@param traced lunatile.KernelArguments
---@param on_cpu boolean
---@return lunatile.Program
local function program_of(kernel, traced, on_cpu)
  local program = passes.run(trace.run(kernel.body, traced,
    tables.merged(kernel.options, { name = CUDA_PREFIX .. kernel.name, cpu = on_cpu or nil })))
  program.instructions, program.programmatic =
    kernel.options.instructions, kernel.options.programmatic
  return program
end

---@param kernel lunatile.LuaKernel
---@param arguments lunatile.KernelArguments
---@param named any A device, if the script names one.
---@return lunatile.Description
local function describe(kernel, arguments, named)
  local traced, device = given_to.traced(kernel, arguments, named)
  local on_cpu = device:info().kind == "cpu"
  local program = program_of(kernel, traced, on_cpu)
  local description
  if has_no_blocks(program) then
    description = descriptions.sequence(device, cpu.slots(program), {}, {})
    description.notes.lines = { "the grid is empty, so nothing runs" }
  else
    description = (on_cpu and cpu or gpu).describe(program, device)
  end
  description.notes.text = "kernel " .. kernel.name
  function description.notes.trace_for_cpu() return program_of(kernel, traced, true) end
  return description
end

---@param kernel lunatile.LuaKernel
local function forget_if_changed(kernel)
  if kernel[CAPTURES] and not core.unchanged(kernel[CAPTURES]) then
    kernel[PLANS], kernel.cache, kernel[CAPTURES] = false, nil, false
  end
end

local check_plan = args.options("kernel:plan", { "device" })

---A plan whose slots are the function's tensor and number parameters. Of a number, only its kind
---counts: an integer or a float.
---@param ... any Tensors or specs, numbers and constants, and then `{device = dev}` if need be.
---@return lunatile.Plan
function LuaKernel:plan(...)
  local arguments, options = given_to.split(self, ...)
  given_to.objects(self, arguments)
  forget_if_changed(self)
  local description = describe(self, arguments, check_plan(options).device)
  self[CAPTURES] = self[CAPTURES] and captures.take({ self.body }, self.name)
  return link.offer(description)
end

core.guard(LuaKernel, "LuaKernel")

---Snapshots follow the trace, so what it changes itself, such as a memo, outdates no plan. No
---snapshot holds a tensor's contents, so a trace that read any is not kept.
---@param kernel lunatile.LuaKernel
---@param arguments lunatile.KernelArguments
---@return lunatile.Plan
local function plan_for(kernel, arguments)
  forget_if_changed(kernel)
  local key = core.arguments_key(table.unpack(arguments, 1, arguments.n))
  local choice = key and kernel.cache and kernel.cache:get(key)
  if not choice or choice[2] and not core.unchanged(choice[2]) then
    local objects, reads = given_to.objects(kernel, arguments), core.tensor_reads()
    local description = describe(kernel, arguments)
    local can_keep = key and reads == core.tensor_reads()
    kernel[CAPTURES] = captures.take({ kernel.body }, kernel.name)
    local of_objects = objects[1] and captures.take(objects, kernel.name)
    choice = { link.plan(description), of_objects, objects = objects }
    kernel.cache = kernel.cache or new_cache(CACHED_PLANS)
    if can_keep then
      kernel.cache:put(key, choice)
    end
  end
  kernel[PLANS] = kernel.cache.newer
  return choice[1]
end

local check_launch = args.options("a kernel's call", { "stream", "workspace" })

local metatable = {
  __name = "lunatile.LuaKernel",
  __index = LuaKernel,
  __tostring = function(kernel) return "kernel " .. given_to.heading(kernel) end,
  __call = core.recalling(function(kernel, ...)
    local arguments, options = given_to.split(kernel, ...)
    local given = tables.merged(given_to.launched(arguments), check_launch(options))
    if not given_to.are_empty(kernel, arguments) then
      plan_for(kernel, arguments)(given)
    end
  end),
}

---@param file string?
---@return string name That of the script, as far as an identifier can hold it.
local function default_name(file)
  return (file or ""):match "[^/]*$":sub(1, 32):match "^[A-Za-z][A-Za-z0-9_]*" or "unnamed"
end

local check_options = args.options("kernel",
  { "name", "parameters", "types", "threads", "cluster", "instructions", "programmatic" })

---@class lunatile.LuaKernelOptions
---@field name string? A C identifier.
---@field parameters string[]? Names for the arguments, if the function takes `...`.
---@field types table<string, string>? By name: for a number that is to be a value of that type.
---@field threads integer? In a block.
---@field cluster integer? How many blocks share each tile.
---@field programmatic boolean? From sm_90, it starts while the kernel before it is ending.
---@field instructions "sm_80"? Uses none of a later architecture for products and pipelines.

---A kernel whose blocks each do what `body` does. Nothing is traced until it is called or planned.
---@param body function
---@param options lunatile.LuaKernelOptions?
---@return lunatile.LuaKernel|function
function M.new(body, options)
  local definition = core.definition(body)
  args.expect(definition, body, "kernel: the first argument", "a function written in Lua")
  ---@cast definition -nil
  options = args.copy(check_options(options), 2)
  for _, name in ipairs(check.list(options.parameters, "kernel: parameters")) do
    check.identifier(name, "kernel: each of its parameters")
  end
  args.expect(options.types == nil or type(options.types) == "table", options.types,
    "kernel: types", "a table")
  for _, element in pairs(options.types or {}) do
    check.element_type(element, "kernel: each of its types")
  end
  for key, most in pairs(MOST) do
    if options[key] ~= nil then
      options[key] = args.integer(options[key], "kernel: " .. key, 1, most)
    end
  end
  args.expect(options.instructions == nil or options.instructions == "sm_80", options.instructions,
    "kernel: instructions", '"sm_80"')
  args.expect(options.programmatic == nil or type(options.programmatic) == "boolean",
    options.programmatic, "kernel: programmatic", "a boolean")
  return setmetatable({
    not definition.is_vararg and #definition, false, false,
    body = body, definition = definition, options = options,
    name = check.identifier(args.default(options.name, default_name(definition.file)),
      "kernel: name"),
  }, metatable)
end

return M
