---Runs a kernel's Lua function on stand-ins for its arguments, and records it as a program.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local handles = require "lunatile.kernel.trace.handles"
local memory = require "lunatile.kernel.trace.memory"
local program = require "lunatile.kernel.ir.program"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local tiles = require "lunatile.kernel.trace.tile"
local traps = require "lunatile.kernel.trace.traps"
local vocabulary = require "lunatile.kernel.trace.vocabulary"

local check_call, words = vocabulary.check_call, vocabulary.words
local unwrap, wrap = handles.unwrap, handles.wrap

local M = {}

---What the vocabulary's function `name` does outside a trace.
---@param name string
---@param ... any
function M.refuse(name, ...) vocabulary.refuse(name, ...) end

---@param trace lunatile.Trace
---@return fun(name: string, file: string, line: integer, ...: any): any
local function listener_of(trace)
  return function(name, file, line, ...)
    if name == "fn" then -- On tiles it is its plain function.
      return core.trace(trace.listener, (...).body, select(2, ...))
    end
    local word, place = words[name] or args.fail("%s", traps.REFUSED[name]), trace.place
    recorder.trace, trace.file, trace.line =
      trace, place and place.file or file, place and place.line or line
    check_call(word, ...)
    return wrap(word.run(unwrap(...)))
  end
end

---@param value any A spec or a number.
---@param name string
---@param stated string? A number's type, if it is not to be weak.
---@return lunatile.ProgramParam param
---@return lunatile.Tile tile
local function parameter(value, name, stated)
  if type(value) == "number" then
    local param = { name = name, type = stated or math.type(value) == "integer" and "i64" or "f64" }
    local tile = tiles.of_value(
      recorder.emit { op = "number", type = param.type, shape = {}, param = param })
    tile.weak = not stated or nil
    return param, tile
  end
  local param = { name = name, type = value:type(), layout = value:layout(), align = value:align(),
    access = "read" }
  return param, memory.whole(recorder.array { name = name, space = "global", type = param.type,
    layout = param.layout, align = param.align, param = param,
    shape = shapes.read(memory.shape_of(param.layout), "the argument " .. name, 0) })
end

---@param kernel function
---@param options {name: string?, threads: integer?, cluster: integer?, cpu: boolean?}
---@return lunatile.Program program
---@return fun() finish
local function start(kernel, options)
  local definition = assert(core.definition(kernel))
  local result = { name = options.name or "kernel", file = definition.place, line = definition.line,
    params = {}, grid = {}, threads = options.threads, cluster = options.cluster, body = {},
    last_id = 0 }
  local trace = { program = result, kernel = kernel, file = result.file, line = result.line,
    names = {}, awaited = {}, cpu = options.cpu }
  local scope = { body = result.body, trace = trace, depth = 0 }
  recorder.trace, trace.scope, trace.listener = trace, scope, listener_of(trace)
  return result, function()
    recorder.close(scope)
    handles.check_uses(trace)
    recorder.trace = nil
  end
end

---Runs a function of the tracer's own in a new trace.
---@generic T
---@param record fun(): T
---@param on_cpu boolean
---@return lunatile.Program
---@return T
function M.within(record, on_cpu)
  local result, finish = start(record, { cpu = on_cpu })
  local value = record()
  finish()
  return result, value
end

---@param kernel function
---@param arguments table Specs, numbers and constants, with `n`.
---@param options table An lt.kernel's, and `cpu`.
---@return lunatile.Program
function M.run(kernel, arguments, options)
  local definition, result, finish = assert(core.definition(kernel)), start(kernel, options)
  local count, given = arguments.n or #arguments, {}
  local taken = { stream = true, workspace = true } -- Every launch has these options.
  for i = 1, count do
    given[i] = arguments[i]
    if args.class(given[i]) == "Tile" then
      args.fail "a kernel takes tensors, not tiles: within a kernel, call a plain Lua function"
    elseif type(given[i]) == "number" or args.is_operand(given[i]) then
      local name = (options.parameters or definition)[i]
      name = name and name ~= "?" and not taken[name] and name or "argument" .. i
      result.params[#result.params + 1], given[i] =
        parameter(given[i], name, (options.types or {})[name])
      taken[name] = true
    end
  end
  if handles.callback(kernel, table.unpack(given, 1, count)) ~= nil then
    program.fail(result, "a kernel returns nothing: write its results to arguments, with lt.copy")
  end
  finish()
  return result
end

return M
