---What a script holds in place of a tile. Each use passes through here, which is where a value that
---has outlived its loop is caught, and a comparison is seen to be used.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local program = require "lunatile.kernel.ir.program"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local spans = require "lunatile.kernel.trace.span"
local tiles = require "lunatile.kernel.trace.tile"

local M = {}

local TILE = {} -- The key under which a handle has its tile.

---A handle's methods and metamethods, which the vocabulary fills in.
M.methods = {} ---@type table<string, function>
local HANDLE = { __name = "lunatile.Tile" } ---@type table<string, any>
M.metatable, core.classes.Tile = HANDLE, M.methods

---What a kernel says for the methods that tensors have, here or in other libraries.
local INSTEAD = { get = "x:slice(i, j)", set = "lt.copy(x:slice(i, j), value)",
  fill = "lt.copy(x, value)", size = "x:shape()", transpose = "x:permute(1, 0)",
  view = "x:reshape(shape) or x:composition(layout)", to_table = "lt.print(x)" }

---In lt.fn a handle stands for a whole tensor, which has a layout, and these methods too.
M.of_tensors = {} ---@type table<string, function>

---@param handle table
---@return string
local function noun(handle) return handle[TILE].layout and "traced tensor" or "tile" end

function HANDLE.__index(handle, key)
  return M.methods[key] or handle[TILE].layout and M.of_tensors[key]
    or args.fail(type(key) == "string" and "a %s has no method %s%s"
      or "a %s cannot be indexed with %s: x:slice(i, j) is an element", noun(handle),
      core.describe(key), INSTEAD[key] and ": use " .. INSTEAD[key] or "")
end

function HANDLE.__call() args.fail "a tile cannot be called: x:slice(i, j) is an element" end

function HANDLE.__concat()
  args.fail "a tile has no text until the kernel runs: lt.print(label, x) prints it then"
end

function HANDLE.__newindex() args.fail "a tile is written with lt.copy, not by assignment" end

function HANDLE.__len() args.fail "a tile has no length: use x:shape()" end

function HANDLE.__pairs() args.fail "a tile is no Lua table: x:slice(i, j) is an element" end

function HANDLE.__tostring(handle)
  return ("%s %s %s"):format(noun(handle), handle[TILE].type, shapes.text(handle[TILE].shape))
end

---@param value any
---@return lunatile.Tile? tile If it is a handle. This does not count as a use.
function M.tile_of(value) return getmetatable(value) == HANDLE and value[TILE] or nil end

---@param scope lunatile.TraceScope
local function refuse(scope)
  local owner = scope.owner
  if not owner or scope.trace ~= recorder.trace then
    args.fail "this tile belongs to another trace: it lasts only while its function is traced"
  elseif owner.op == "when" then
    args.fail("a value that was made inside the lt.when at %s:%d is used outside it: write it to "
      .. "lt.registers that are declared before, or use lt.where", owner.file, owner.line)
  end
  ---@cast owner -nil
  args.fail("a value outlives its pass of the device loop at %s:%d: keep what is carried in "
    .. "lt.registers that are declared before the loop, and change them with lt.copy", owner.file,
    owner.line)
end

---The value with tiles in place of handles, in lists and options too.
---@param value any
---@param depth integer How many tables it looks into.
---@return any
local function unwrap(value, depth)
  if type(value) ~= "table" then
    return value
  end
  local metatable = getmetatable(value)
  if metatable == HANDLE then
    local tile = value[TILE]
    if tile.scope.is_closed or tile.scope.trace ~= recorder.trace then
      refuse(tile.scope)
    end
    tile.is_used = true
    return tile
  elseif depth == 0 or metatable and not spans.is(value) then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = unwrap(item, depth - 1)
  end
  return setmetatable(copy, metatable)
end

---@param ... any
---@return any first
---@return any ...
function M.unwrap(...)
  local count, a, b = select("#", ...), ...
  if count == 1 then
    return unwrap(a, 2)
  elseif count == 2 then
    return unwrap(a, 2), unwrap(b, 2)
  end
  local values = { ... }
  for i = 1, count do
    values[i] = unwrap(values[i], 2)
  end
  return table.unpack(values, 1, count)
end

---Has the trace fail at the line that made a tile, unless something uses it.
---@param tile lunatile.Tile One that has a handle.
---@param complaint string
function M.await(tile, complaint)
  table.insert(tile.scope.trace.awaited,
    { file = tile.file, line = tile.line, tile = tile, complaint = complaint })
end

---Lua takes any tile for true, so a comparison that nothing uses was probably given to an `if`.
M.UNUSED = "this comparison is never used: to Lua's `if`, `while`, `and`, `or` and `not` a "
  .. "traced value is always true, so use lt.when, lt.where, `&`, `|` or `~`"

---@param value any
---@return any
local function wrap(value)
  if not tiles.is(value) then
    return value
  elseif not value.handle then
    local trace = recorder.trace
    value.handle = setmetatable({ [TILE] = value }, HANDLE)
    value.scope, value.file, value.line = trace.scope, trace.file, trace.line
    local complaint = value.if_unused or value.type == "bool" and not value.array and M.UNUSED
    if complaint then
      M.await(value, complaint)
    end
  end
  return value.handle
end

---@param ... any
---@return any ...
function M.wrap(...)
  if select("#", ...) == 1 then
    return wrap(...)
  end
  local values = table.pack(...)
  for i = 1, values.n do
    values[i] = wrap(values[i])
  end
  return table.unpack(values, 1, values.n)
end

---Calls a function of the tracer as if it were one of the vocabulary.
M.call = core.traced("call", function() args.fail "a device loop lasts only while it is traced" end)

---Runs a function of the script's, from the tracer.
---@param action function
---@param ... any
---@return any result Its first.
function M.callback(action, ...)
  local trace = recorder.trace
  local file, line = trace.file, trace.line
  local result = core.trace(trace.listener, action, M.wrap(...))
  recorder.trace, trace.file, trace.line = trace, file, line
  return unwrap(result, 0)
end

---Raises at the first result that had to be used, and was not.
---@param trace lunatile.Trace
function M.check_uses(trace)
  for _, result in ipairs(trace.awaited) do
    if not result.tile.is_used then
      program.fail(result, "%s", result.complaint)
    end
  end
end

return M
