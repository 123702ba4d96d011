---Integers as indices: how a tile becomes one, and what keeps a view within what it views.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local is_certain = require("lunatile.kernel.ir.bounds").is_certain
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local tiles = require "lunatile.kernel.trace.tile"

local constant, map = recorder.constant, recorder.map

local M = {}

local I32_LIMIT, MOST_CONSTANT = 1 << 31, 1 << 48

---@param value any
---@param what string
---@return lunatile.Tile
function M.read(value, what)
  value = type(value) == "number" and math.tointeger(value) or value
  args.expect(tiles.is(value) or math.type(value) == "integer" or extent.is(value)
    or args.is_operand(value), value, what, "an integer, or a tile of them")
  local tile = tiles.read(value, what)
  if core.types[tile.type].kind ~= "integer" then
    args.fail("%s must be of an integer type, not %s", what, tile.weak and "a float" or tile.type)
  end
  return tile
end

---An integer tile as an index over its coordinates.
---@param tile lunatile.Tile
---@param reach lunatile.Size? Values further from zero than this, and than 2^31, may be clamped.
---@return lunatile.Index
function M.of(tile, reach)
  if tile.number and not check.is_within(tile.number, -MOST_CONSTANT, MOST_CONSTANT) then
    args.fail("an index must be within 2^48 of zero, but is %d", tile.number)
  elseif tile.index or tile.number then
    return tile.index or tile.number --[[@as integer]]
  end
  local type, shape = tile.type, tile.shape
  local least, most = tiles.range(type)
  local value = tiles.value(tile, most < I32_LIMIT and "i32" or "i64")
  if core.types[type].bits == 64 then
    most = math.max(extent.high(reach or 0) + 1, I32_LIMIT)
    least = math.max(least, -most)
    value = map("clamp", "i64", shape, value, constant("i64", least), constant("i64", most))
  end
  return index.element(value, index.coordinates(shape), least, most)
end

---@param value any
---@param what string
---@param reach lunatile.Size?
---@return lunatile.Index
function M.scalar(value, what, reach)
  local tile = M.read(value, what)
  if tile.shape[1] then
    args.fail("%s must be a scalar, but has %d modes: slice one element out of it, or use gather",
      what, #tile.shape)
  end
  return M.of(tile, reach)
end

---Where a view that is being made may leave its tile.
---@class lunatile.Edges: lunatile.Guard
---@field name string Of the view.
---@field is_allowed boolean The script has said what lies outside, so nothing is checked.
---@field checks lunatile.IndexCheck[]
---@field overhangs boolean? A bound can fail where no check does.

---@param tile lunatile.Tile
---@param outside any The script's option.
---@param name string
---@return lunatile.Edges
function M.edges(tile, outside, name)
  local edges = { name = name, bounds = {}, checks = {}, is_allowed = outside ~= nil }
  if type(outside) == "boolean" and tile.type == "bool" then
    edges.outside = outside and 1 or 0
  elseif outside ~= nil and outside ~= "skip" then
    args.expect(type(outside) == "number", outside, name .. ": outside", 'a Lua number or "skip"')
    core.encode(tile.type, outside, name .. ": outside")
    edges.outside = outside
  end
  return edges
end

---The bounds, if any, that keep an index from 0 up to `size`.
---@param x lunatile.Index
---@param size lunatile.Size
---@return lunatile.Index[]
local function doubts(x, size)
  local bounds, grid = {}, recorder.trace.program.grid
  bounds[1] = not is_certain(x, grid) and x or nil
  if index.high(x) >= extent.low(size) then
    local below = index.size(size) - 1 - x
    bounds[#bounds + 1] = not is_certain(below, grid) and below or nil
  end
  return bounds
end

---Guards a coordinate.
---@param edges lunatile.Edges
---@param x lunatile.Index
---@param size lunatile.Size
---@param follows_check boolean? It is out of range only where an index of `M.check` is.
function M.bound(edges, x, size, follows_check)
  for _, bound in ipairs(doubts(x, size)) do
    table.insert(edges.bounds, bound)
    edges.overhangs = edges.overhangs or edges.is_allowed or not follows_check
  end
end

---Guards a term of a coordinate. One that was clamped is outside, whatever is added to it.
---@param edges lunatile.Edges
---@param x lunatile.Index
function M.unclamped(edges, x)
  if index.high(x) >= I32_LIMIT and index.find(x, function(atom) return atom.value end) then
    M.bound(edges, x - index.low(x) - 1, index.high(x) - index.low(x) - 1, true)
  end
end

---Has the view raise if an index is not from 0 up to `size`, unless the script allows that.
---@param edges lunatile.Edges
---@param x lunatile.Index
---@param size lunatile.Size
---@param shape lunatile.Size[] Of the tile that it is over.
---@param what string
---@return boolean is_in_doubt
function M.check(edges, x, size, shape, what)
  local bounds, trace = doubts(x, size), recorder.trace
  if not bounds[1] or edges.is_allowed then
    return bounds[1] ~= nil
  end
  shapes.check_tile(shape)
  local range = size == 0 and "there are none" or ("it must be from 0 to %s"):format(size - 1)
  if (index.high(x) < 0 or index.low(x) >= extent.high(size)) and not trace.scope.never_runs then
    args.fail("%s is out of range: it is %s, and %s", what,
      type(x) == "table" and ("from %d to %d"):format(x.low, x.high) or x, range)
  end
  local value = shape[1] and (index.atom(x) or {}).value
  local function condition()
    if not value then
      return tiles.holds(bounds, shape)
    end
    -- It is made from the tile itself, so that an absent index is not checked.
    local last = tiles.value(tiles.read(size - 1, what), value.type)
    return map("bit_and", "bool", shape,
      map("greater_equal", "bool", shape, value, constant(value.type, 0)),
      map("less_equal", "bool", shape, value, last))
  end
  table.insert(edges.checks, { condition = condition, bounds = bounds, file = trace.file,
    line = trace.line, message = ("%s is out of range: %s"):format(what, range) })
  return true
end

---Whether a view reads a value at its coordinates, which then have to stay within it.
---@param tile lunatile.Tile
---@return boolean
local function reads_a_value(tile)
  local function is_gathered(atom) return atom.value and atom[1] end
  local found = tile.value or index.find_in(tile.at or {}, is_gathered)
  for _, guard in ipairs(tile.guards or {}) do
    found = found or index.find_in(guard.bounds, is_gathered)
  end
  return found ~= nil
end

---A view that may leave the tile.
---@param tile lunatile.Tile
---@param shape lunatile.Size[]
---@param at lunatile.Index[]
---@param edges lunatile.Edges
---@return lunatile.Tile
function M.guarded(tile, shape, at, edges)
  local bounds, checks = edges.bounds, edges.checks
  if not bounds[1] and not checks[1] then
    return tiles.view(tile, shape, at)
  elseif not tile.array then
    if edges.overhangs and not edges.outside and not recorder.trace.scope.never_runs then
      args.fail("%s may overhang a tile that was computed: use local_tile, slice or gather with "
        .. "{outside = value}", edges.name)
    end
    tile = tile.value and tile or tiles.snapshot(tile)
  end
  local is_read = reads_a_value(tile)
  if is_read then
    at = { table.unpack(at) }
    for i, size in ipairs(tile.shape) do
      at[i] = index.maximum(index.minimum(at[i], index.size(size) - 1), 0)
    end
  end
  local view = tiles.view(tile, shape, at)
  if bounds[1] then
    view.guards = args.joined(view.guards or {},
      { { bounds = bounds, outside = edges.outside, follows_gather = is_read } })
  end
  view.checks = checks[1] and args.joined(view.checks or {}, checks) or view.checks
  return view
end

---The digits of a number.
---@param x lunatile.Index
---@param sizes lunatile.Size[] From the fastest. The last digit is not bounded.
---@return lunatile.Index[]
function M.digits(x, sizes)
  local digits = {}
  for i, size in ipairs(sizes) do
    local count = index.size(extent.low(size) > 0 and size or extent.maximum(size, 1))
    digits[i], x = i < #sizes and x % count or x, i < #sizes and x // count or 0
  end
  return digits
end

return M
