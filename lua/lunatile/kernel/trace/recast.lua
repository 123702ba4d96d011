---The same bits as elements of another type. The lower offset takes the lower bits.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.trace.memory"
local packing = require "lunatile.support.packing"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.kernel.trace.tile"

local constant, convert, map, types = recorder.constant, recorder.convert, recorder.map, core.types

local M = {}

local NO_BOOL = "recast: most bytes are no bool, so use not_equal(0)"

---A leaf of size 1 and stride 1 is what widening leaves of a row, so it is the one to narrow.
---@param layout lunatile.SizedLayout
---@param old integer Bits.
---@param new integer
---@return lunatile.SizedLayout
local function recast_layout(layout, old, new)
  local sizes, strides = layout:inner():leaves()
  local unit
  for i, stride in ipairs(new < old and layout:inner() == layout and strides or {}) do
    unit = stride == 1 and sizes[i] == 1 and i or unit
  end
  if old == new or not (unit or dynamic_layout.is(layout)) then
    return old == new and layout or layout:recast(old, new)
  end
  for i, stride in ipairs(strides) do
    local list = (i == unit or not unit and stride == 1) and sizes or strides
    if list[i] * old % new ~= 0 or layout:inner() ~= layout then
      args.fail("recast: %s does not hold whole elements of %d bits at every launch", layout, new)
    end
    list[i] = list[i] * old // new
  end
  return dynamic_layout.with_leaves(layout:shape(), sizes, strides)
end

---The layout of the same memory in another type.
---@param array {name: string, type: string, layout: lunatile.SizedLayout, align: integer?}
---@param type string
---@return lunatile.SizedLayout
function M.layout(array, type)
  if check.element_type(type, "recast: the type") == "bool" and array.type ~= "bool" then
    args.fail(NO_BOOL)
  end
  local old, new = types[array.type].bits, types[type].bits
  if array.align and array.align < packing.bytes(type, 1) then
    args.fail("recast: %s is aligned to %d bytes, which is too few for %s", array.name, array.align,
      type)
  end
  local layout = recast_layout(array.layout, old, new)
  if layout:size() * new ~= array.layout:size() * old then
    args.fail("recast: the layout %s of %s has no contiguous runs of whole elements of %s",
      array.layout, array.name, type)
  end
  return layout
end

---An array of another type, over the same memory.
---@param array lunatile.Storage
---@param type string
---@return lunatile.Storage
local function alias_of(array, type)
  local layout = M.layout(array, type)
  return recorder.array(tables.merged(array, { type = type, layout = layout,
    shape = memory.shape_of(layout), of = not array.param and (array.of or array) or nil }))
end

---Where the elements of a view are neighbours in memory, and so can be cut or joined.
---@param tile lunatile.Tile
---@param alias lunatile.Storage
---@return integer? axis The mode of its array, from 1.
---@return integer? mode Its own.
local function contiguous_mode(tile, alias)
  local axis, mode
  for i, size in ipairs(tile.array.shape) do
    local _, strides = tile.array.layout:inner():mode(i - 1):leaves()
    axis = size ~= alias.shape[i] and strides[1] == 1
      and size * types[tile.type].bits == alias.shape[i] * types[alias.type].bits and i or axis
  end
  for i, size in ipairs(axis and tile.shape or {}) do
    local others = { table.unpack(tile.at) }
    others[axis] = others[axis] - index.coordinate(i - 1, size)
    if index.uses(others) & index.bit(i - 1) == 0 and (not mode or tile.shape[mode] == 1) then
      mode = i
    end
  end
  return axis, mode
end

---Whether each run of `count` elements along a mode starts a wider element, and is guarded as one.
---@param tile lunatile.Tile
---@param axis integer
---@param mode integer
---@param count integer
---@return boolean
local function joins(tile, axis, mode, count)
  local place = index.coordinate(mode - 1, tile.shape[mode])
  local function is_whole(x) return index.divisor(x) % count == 0 end
  local fits = tile.shape[mode] % count == 0 and is_whole(tile.at[axis] - place)
  for _, guard in ipairs(tile.guards or {}) do
    for _, bound in ipairs(guard.bounds) do
      fits = fits and (index.uses { bound } & index.bit(mode - 1) == 0 or is_whole(bound - place)
        or is_whole(bound + place + 1))
    end
  end
  return fits
end

---A view of memory becomes a view of another array over that memory.
---@param tile lunatile.Tile
---@param type string
---@return lunatile.Tile
local function recast_memory(tile, type)
  local alias, old, new = alias_of(tile.array, type), types[tile.type].bits, types[type].bits
  if not tile.at then
    return memory.whole(alias)
  end
  for _, guard in ipairs(tile.guards or {}) do
    args.expect(not guard.outside or guard.outside == 0, guard.outside,
      "recast: the `outside` of a view", "0")
  end
  local view = tiles.view(tile, tile.shape, index.coordinates(tile.shape))
  if old ~= new then
    local count, axis, mode = math.max(old // new, new // old), contiguous_mode(tile, alias)
    if not (axis and mode and (new < old or joins(tile, axis, mode, count))) then
      args.fail("recast: no mode of this view is a run of whole elements of %s in memory", type)
    end
    ---@cast axis -nil
    ---@cast mode -nil
    local shape, at = { table.unpack(tile.shape) }, index.coordinates(tile.shape)
    shape[mode] = shape[mode] * old // new
    local place = index.coordinate(mode - 1, shape[mode])
    at[mode] = new < old and place // count or place * count
    view = tiles.view(tile, shape, at)
    view.at[axis] = new < old and view.at[axis] * count + place % count or view.at[axis] // count
  end
  view.array, view.type = alias, type
  return view
end

---@param value lunatile.Instruction
---@param type string
---@return lunatile.Instruction
local function bitcast(value, type)
  return value.type == type and value or map("bitcast", type, value.shape, value)
end

---Any other tile is read, and then cut or joined along its last mode.
---@param tile lunatile.Tile
---@param type string
---@return lunatile.Tile
local function recast_value(tile, type)
  local old, new, value = types[tile.type].bits, types[type].bits, tiles.value(tile, tile.type)
  if old == new then
    return tiles.of_value(bitcast(value, type))
  end
  local rank, word = #tile.shape, math.max(old, new) > 32 and "u64" or "u32"
  if math.max(old, new) > 64 or rank == 0 or tile.shape[rank] * old % new ~= 0 then
    args.fail("recast: the last mode of a computed %s tile of shape %s cannot be read as %s",
      tile.type, shapes.text(tile.shape), type)
  end
  local shape = { table.unpack(tile.shape) }
  shape[rank] = shape[rank] * old // new
  local words = tiles.of_value(convert(bitcast(value, "u" .. old), word))
  local place = index.coordinate(rank - 1, shape[rank])
  local function word_at(last)
    local at = index.coordinates(shape)
    at[rank] = last
    return tiles.value(tiles.view(words, shape, at), word)
  end
  if new < old then
    local shifts = tiles.value(tiles.of_index(place % (old // new) * new, shape), word)
    value = map("shift_right", word, shape, word_at(place // (old // new)), shifts)
    value = map("bit_and", word, shape, value, constant(word, (1 << new) - 1))
  else
    value = word_at(place * (new // old))
    for i = 1, new // old - 1 do
      value = map("bit_or", word, shape, value,
        map("shift_left", word, shape, word_at(place * (new // old) + i), constant(word, i * old)))
    end
  end
  return tiles.of_value(bitcast(convert(value, "u" .. new), type))
end

---@param tile lunatile.Tile
---@param type any
---@return lunatile.Tile
function M.recast(tile, type)
  if check.element_type(type, "recast: the type") == "bool" and tile.type ~= "bool" then
    args.fail(NO_BOOL)
  end
  -- In shared memory a 4-bit element has a byte to itself, so that threads can write it plainly.
  local array, has_halves = tile.array, math.min(types[tile.type].bits, types[type].bits) < 8
  local in_memory = array and (array.param or array.space == "shared" and array.layout
    and not has_halves)
  return in_memory and type == tile.type and tile
    or (in_memory and recast_memory or recast_value)(tile, type)
end

return M
