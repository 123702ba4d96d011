---Runs a function on stand-ins for its tensors, and records what it does as a graph.
local args = require "lunatile.support.args"
local calls = require "lunatile.plan.fn.calls"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local effects = require "lunatile.plan.fn.effects"
local elementwise = require "lunatile.plan.elementwise"
local extent = require "lunatile.algebra.extent"
local graph = require "lunatile.plan.fn.graph"
local handles = require "lunatile.kernel.trace.handles"
local operations = require "lunatile.plan.operation"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local signatures = require "lunatile.plan.fn.signature"
local tiles = require "lunatile.kernel.trace.tile"
local traps = require "lunatile.kernel.trace.traps"
local values = require "lunatile.plan.fn.values"
local vocabulary = require "lunatile.kernel.trace.vocabulary"

local M = {}

---The list of the arguments or of the results is one more table.
local MOST_DEPTH = signatures.MOST_DEPTH + 1

---What each word of the vocabulary does in a function. They take values in place of handles.
---@type table<string, function>
local WORDS = {}

---@param value any
---@return boolean
local function is_value(value) return tiles.is(value) or args.class(value) == "Tensor" end

for operation in pairs(core.operations) do
  WORDS[operation] = vocabulary.words[operation] and function(...)
    local result = values.apply(operation, ...)
    result.if_unused = result.type == "bool" and handles.UNUSED or nil
    return result
  end
end

for event, operation in pairs(vocabulary.OPERATORS) do
  WORDS[event] = function(a, b) return values.apply(operation, a, b) end
end

for name in ([[sum mean max min argmax argmin cumsum allclose concat scatter]]):gmatch "%S+" do
  WORDS[name] = values[name]
end

for name in ([[slice local_tile reshape permute broadcast composition logical_divide zipped_divide
  tiled_divide flat_divide recast coordinates gather gather_along to view]]):gmatch "%S+" do
  WORDS[name] = function(x, ...)
    if not is_value(x) and core.algebra[name] then
      return core.algebra[name](x, ...)
    end
    return values[name](graph.read(x, name), ...)
  end
end

for _, name in ipairs { "minimum", "maximum", "ceil_div", "round_up" } do
  local of_values = WORDS[name]
  WORDS[name] = function(a, b)
    if not is_value(a) and not is_value(b) then
      return vocabulary.words[name].run(a, b)
    elseif of_values then
      return of_values(a, b)
    end
    local apply = values.apply
    local count = apply("add", apply("floor_divide", a, b),
      apply("minimum", apply("remainder", a, b), 1))
    return name == "ceil_div" and count or apply("multiply", count, b)
  end
end

function WORDS.shape(x)
  return is_value(x) and { table.unpack(graph.read(x, "shape").shape) } or core.algebra.shape(x)
end

function WORDS.type(x) return x.type end

function WORDS.layout(x) return values.tensor(x).layout end

function WORDS.device()
  graph.claim_device(graph.current().device or devices.device(), "")
  return graph.current().device
end

WORDS.spec = calls.spec

local check_copy = args.options("copy", { "family", "config" })

function WORDS.copy(dst, src, options)
  if next(check_copy(options)) then
    return calls.run(elementwise.copy, "copy", elementwise.copy,
      { out = dst, family = options.family, config = options.config }, src)
  end
  return values.copy(dst, src)
end

function WORDS.fill(x, value)
  local tensor = graph.read(x, "fill")
  if not tiles.is(value) then
    core.encode(tensor.type, value, "fill: the value")
  end
  return values.copy(tensor, value)
end

function WORDS.set(x, ...)
  local place = table.pack(...)
  local tensor = graph.read(x, "set")
  if place.n == 2 and shapes.is_plain(place[1]) then
    return WORDS.set(x, table.unpack(args.joined(place[1], { place[2] })))
  elseif place.n ~= 2 and place.n ~= #tensor.shape + 1
    and (place.n > 2 or tensor.layout:size() ~= 1) then
    args.fail("set: the shape %s takes a coordinate for each mode, or one for all, but got %d",
      shapes.text(tensor.shape), place.n - 1)
  end
  tensor = place.n == 2 and #tensor.shape > 1 and values.composition(tensor, tensor.layout:size())
    or tensor
  WORDS.fill(values.slice(tensor, table.unpack(place, 1, place.n - 1)), place[place.n])
end

function WORDS.randn(x, seed)
  return calls.run(elementwise.fill, "randn", "randn", { out = x, seed = args.default(seed, 0) })
end

function WORDS.tensor(device, type, layout, options)
  graph.claim_device(device, "a new tensor")
  core.check_tensor(type, dynamic_layout.is(layout) and dynamic_layout.highest(layout) or layout)
  local is_zeroed = args.options("a tensor's options", { "zero" })(options).zero ~= false
  local value = graph.new(type, layout)
  local least, most = dynamic_layout.highest(layout):range()
  if least ~= 0 or most + 1 ~= extent.high(layout:size()) then -- Its gaps are zeros too.
    value = graph.view(graph.new(type, core.algebra.layout(most - least + 1)), layout, -least)
  end
  if is_zeroed then
    values.copy(graph.view(value, value.array.storage.layout, -value.offset), 0)
  end
  return value
end

function WORDS.einsum(text, ...)
  local count, options = contraction.split_operands(text, ...)
  return calls.run(contraction.operation, "einsum", text, options, table.unpack({ ... }, 1, count))
end

for _, name in ipairs { "matmul", "conv" } do
  WORDS[name] = function(a, b, options)
    return calls.run(contraction.operation, name, name, options, a, b)
  end
end

function WORDS.operation(operation, ...)
  local own, count, options = operations.split_call(operation, ...)
  return calls.run(own, own.name, own, options, table.unpack({ ... }, 1, count))
end

WORDS.kernel = calls.kernel

-- A traced tensor has no memory of its own to free.
handles.of_tensors.free, handles.metatable.__close = function() end, function() end

for name in ("device view fill randn set spec"):gmatch "%S+" do
  handles.of_tensors[name] = core.traced_in_functions(":" .. name,
    function() args.fail "a traced tensor lasts only while its function is traced" end)
end

-- A tensor that is made from the host's data is a constant, of which each call gets a copy.
for _, name in ipairs { "from_table", "load_npy" } do
  WORDS[name] = function(device, ...)
    local value = graph.read(device[name](device, ...), name)
    return graph.converted(value, value.type)
  end
end

for name in ("get bytes set_bytes to_table save_npy"):gmatch "%S+" do
  WORDS[name] = function(tensor, ...)
    if name == "set_bytes" or graph.current().has_written then
      args.fail("%s acts on the host while the function is traced, which is before its writes",
        name)
    end
    return tensor[name](tensor, ...)
  end
end

for event, message in pairs(traps.REFUSED) do
  WORDS[event] = function() args.fail("%s", message) end
end

---@param given any
---@param change fun(value: lunatile.Value): lunatile.Value
---@param depth integer
---@return any copy With what that gives for each tensor, in plain tables too.
local function with_tensors(given, change, depth)
  if signatures.is_plain(given) then
    local copy = depth > 0 and {} or args.fail "a function's arguments or results nest too deep"
    for _, key in ipairs(args.sorted_keys(given)) do
      copy[key] = with_tensors(given[key], change, depth - 1)
    end
    return copy
  end
  local tile = handles.tile_of(given)
  local value = (tile and not tile.weak or args.class(given) == "Tensor")
    and graph.read(handles.unwrap(given), "a function's result")
  local other = value and change(value)
  return other and other ~= value and handles.wrap(other) or given
end

---As when it is called by itself, a result is a new tensor, unless it is an argument that it wrote.
---@param own lunatile.Dataflow
---@param body function
---@param ... any
---@return any ...
local function call_inside(own, body, ...)
  local writes, start, seen = {}, #own.transcript, {}
  with_tensors({ ... }, function(value)
    writes[value] = value.array.writes
    return value
  end, MOST_DEPTH)
  local results = table.pack(core.trace_function(own.listener, body, ...))
  results = with_tensors(results, function(value)
    local array = value.array
    if writes[value] and writes[value] ~= array.writes
      or not array.param and array.born > start and not seen[array] then
      seen[array] = true
      return value
    end
    local copy = graph.widened(value, value.type, value.shape, graph.order({ value }, value.shape))
    copy.serial = "copy of " .. tostring(value.serial)
    return copy
  end, MOST_DEPTH)
  return table.unpack(results, 1, results.n)
end

---@param own lunatile.Dataflow
---@return fun(name: string, file: string, line: integer, ...: any): any
local function listener_of(own)
  return function(key, file, line, ...)
    local name, place = key:match "^:?(.*)", own.place
    recorder.trace, own.file, own.line =
      own, place and place.file or file, place and place.line or line
    effects.note(own.transcript, key, ...)
    if name == "fn" then
      table.insert(own.called, (...).body)
      return call_inside(own, (...).body, select(2, ...))
    elseif name == "plan" then
      return calls.plan((...), select(2, ...), handles.unwrap)
    elseif not WORDS[name] then
      args.fail("%s works only inside a function that lt.kernel is tracing", name)
    elseif vocabulary.words[key] then
      vocabulary.check_call(vocabulary.words[key], ...)
    end
    local results = table.pack(WORDS[name](handles.unwrap(...)))
    recorder.trace = own
    for i = 1, results.n do
      if tiles.is(results[i]) then
        results[i].serial = results[i].serial or ("%d.%d"):format(#own.transcript, i)
      end
    end
    return handles.wrap(table.unpack(results, 1, results.n))
  end
end

---Starts a trace, in which the arguments can then be made.
---@param device lunatile.Device?
---@param place {file: string, line: integer} The function's.
---@param is_pinned boolean? Whether every statement is said to be there.
---@return lunatile.Dataflow
function M.start(device, place, is_pinned)
  local own = { statements = {}, device = device, captured = {}, called = {}, known = {},
    transcript = {}, awaited = {}, file = place.file, line = place.line,
    place = is_pinned and place or nil }
  own.scope, own.listener, recorder.trace = { trace = own }, listener_of(own), own
  return own
end

---@param own lunatile.Dataflow
---@param body function
---@param ... any With handles.
---@return table results With `n`.
function M.call(own, body, ...)
  local results = table.pack(core.trace_function(own.listener, body, ...))
  recorder.trace = own
  effects.note(own.transcript, table.unpack(results, 1, results.n))
  return results
end

---@param own lunatile.Dataflow
function M.finish(own)
  handles.check_uses(own)
  own.scope.is_closed, own.device = true, own.device or devices.device()
end

return M
