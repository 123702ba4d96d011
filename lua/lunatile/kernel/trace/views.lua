---The views that pick elements: slices, tiles and gathers.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local indices = require "lunatile.kernel.trace.indices"
local reshapes = require "lunatile.kernel.trace.reshapes"
local shapes = require "lunatile.kernel.trace.shapes"
local spans = require "lunatile.kernel.trace.span"
local symbolic = require "lunatile.kernel.trace.symbolic"
local tiles = require "lunatile.kernel.trace.tile"

local ALL = core.algebra.all

local M = {}

---Adds a mode to a shape.
---@param shape lunatile.Size[]
---@param size lunatile.Size
---@return lunatile.Index coordinate
local function new_mode(shape, size)
  shape[#shape + 1] = size
  return index.coordinate(#shape - 1, size)
end

---A layout of one element may have no modes, and still be meant as a list of one.
---@param tile lunatile.Tile
---@return lunatile.Tile
local function with_a_mode(tile) return tile.shape[1] and tile or tiles.view(tile, { 1 }, {}) end

---@param span lunatile.Span
---@param size lunatile.Size
---@param is_padded boolean Whether the script has said what lies outside.
---@return lunatile.Index first
---@return lunatile.Size count
---@return integer step
---@return boolean may_overhang
local function read_span(span, size, is_padded)
  if not (tiles.is(span.first) or tiles.is(span.stop)) then
    local first, count, step = spans.read(span, size, is_padded)
    return index.size(first), count, step, is_padded
  end
  local step = spans.step(span)
  local from = indices.read(args.default(span.first, 0), "span: the first index")
  local length = symbolic.distance(from, indices.read(span.stop, "span: the stop"))
    or args.fail("span: a tile's size is fixed, so with a traced end, stop - first must be "
      .. "constant: keep `first` in a local and write first + n, or take a fixed span, and mask "
      .. "it with lt.where, or lt.scatter to store") --[[@as integer]]
  return indices.scalar(from, "span: the first index", size), spans.count(length, step), step, true
end

local check_slice = args.options("slice", { "outside" })

---@param tile lunatile.Tile
---@param ... any For the first modes: an integer, lt.all or a span. Then any options.
---@return lunatile.Tile
function M.slice(tile, ...)
  local entries, outside = table.pack(...), nil
  if shapes.is_plain(entries[entries.n]) then
    outside, entries.n = check_slice(entries[entries.n]).outside, entries.n - 1
  end
  tile = entries.n == 1 and with_a_mode(tile) or tile
  if entries.n > #tile.shape then
    args.fail("slice: %d entries are too many for the shape %s", entries.n, shapes.text(tile.shape))
  end
  local shape, at, edges = {}, {}, indices.edges(tile, outside, "slice")
  for i, size in ipairs(tile.shape) do
    local entry = entries[i]
    if i > entries.n or entry == ALL then
      at[i] = new_mode(shape, size)
    elseif spans.is(entry) then
      local first, count, step, may_overhang = read_span(entry, size, edges.is_allowed)
      at[i] = first + new_mode(shape, count) * step
      if may_overhang then
        indices.bound(edges, at[i], size)
      end
    else
      local what = ("slice: the index of mode %d"):format(i - 1)
      at[i] = indices.scalar(entry, what, size)
      if type(entry) == "number" and entry < 0 and entry >= -extent.high(size) then
        at[i] = at[i] + index.size(size)
      end
      if indices.check(edges, at[i], size, {}, what) then
        indices.bound(edges, at[i], size, true)
      end
    end
  end
  return indices.guarded(tile, shape, at, edges)
end

---@param value any
---@param count integer
---@param what string
---@return any[] list With an entry for at most each of `count` modes.
local function per_mode(value, count, what)
  local is_list = shapes.is_plain(value)
  local list = is_list and check.list(value, what) or { value }
  if #list > count then
    args.fail("%s has %d entries, but there are only %d modes", what, #list, count)
  end
  return list
end

local check_tiling = args.options("local_tile", { "outside", "offset", "halo" })

---The arguments of local_tile, with an entry for each mode that they speak of.
---@class lunatile.Tiling
---@field sizes lunatile.Size[]
---@field halos integer[]
---@field coordinate any[]
---@field offsets any[]
---@field outside any

---@param shape lunatile.Size[]
---@param tiler any
---@param coordinate any
---@param options any
---@return lunatile.Tiling
function M.read_tiling(shape, tiler, coordinate, options)
  options = check_tiling(options)
  if tiler == nil or coordinate == nil then
    args.fail "local_tile takes a tile and a coordinate, as in x:local_tile({64, 64}, {i, j})"
  end
  local rank, sizes, halos = #shape, {}, {}
  coordinate = per_mode(coordinate, rank, "local_tile: the coordinate")
  for i, size in ipairs(per_mode(tiler, rank, "local_tile: the tile")) do
    if size == ALL and args.default(coordinate[i], ALL) ~= ALL then
      args.fail("local_tile: lt.all in the tile means tiles of one element, so this would take "
        .. "just one along mode %d: write 1 for that, or its size, %s, for the whole mode", i - 1,
        shape[i])
    end
    sizes[i] = size == ALL and 1 or size
  end
  sizes = shapes.read(sizes, "local_tile: the tile", 1)
  local offsets = per_mode(options.offset, rank, "local_tile: offset")
  local given = per_mode(options.halo, #sizes, "local_tile: halo")
  for i = 1, #sizes do
    halos[i] = args.integer(args.default(given[shapes.is_plain(options.halo) and i or 1], 0),
      "local_tile: each halo", 0, shapes.MOST_ELEMENTS)
  end
  return { sizes = sizes, halos = halos, coordinate = coordinate, offsets = offsets,
    outside = options.outside }
end

---@param tile lunatile.Tile
---@param tiler any A size for each of the first modes. In the others it is one element.
---@param coordinate any Which tile, for each mode. With lt.all or nothing, they all are a mode.
---@param options {outside: any, offset: any[]?, halo: integer|integer[]?}?
---@return lunatile.Tile
function M.local_tile(tile, tiler, coordinate, options)
  tile = with_a_mode(tile)
  if type(tiler) == "number" and tile.shape[2] then
    tile = reshapes.merged(tile)
  end
  local tiling = M.read_tiling(tile.shape, tiler, coordinate, options)
  local sizes, offsets = tiling.sizes, tiling.offsets
  local shape, at, edges = {}, {}, indices.edges(tile, tiling.outside, "local_tile")
  for i, size in ipairs(sizes) do
    at[i] = new_mode(shape, size + 2 * tiling.halos[i]) - tiling.halos[i]
  end
  for i, size in ipairs(tile.shape) do
    local step, entry = sizes[i] or 1, args.default(tiling.coordinate[i], ALL)
    local count, is_in_doubt = extent.ceil_div(size, step), false
    local place
    local offset = offsets[i] == nil and 0 or indices.scalar(offsets[i], "local_tile: offset", size)
    if entry == ALL then
      place = new_mode(shape, count)
    else
      local what = ("local_tile: the coordinate of mode %d"):format(i - 1)
      place = indices.scalar(entry, what, count)
      is_in_doubt = indices.check(edges, place, count, {}, what)
    end
    local is_even = offset == 0 and (not sizes[i] or shape[i] == step)
      and (size == step or type(step) == "number" and extent.divisor(size) % step == 0)
    at[i] = (at[i] or 0) + place * index.size(step) + offset
    if is_in_doubt or not is_even then
      indices.bound(edges, at[i], size, is_even)
    end
    if is_in_doubt and offset ~= 0 then
      indices.unclamped(edges, place)
      indices.unclamped(edges, offset)
    end
  end
  return indices.guarded(tile, shape, at, edges)
end

---@param tile lunatile.Tile
---@param mode integer From 1.
---@param picks lunatile.Tile
---@param shape lunatile.Size[] The result's.
---@param at lunatile.Index[] In the tile, but for that mode.
---@param picks_at lunatile.Index[]
---@param edges lunatile.Edges
---@return lunatile.Tile
local function picked(tile, mode, picks, shape, at, picks_at, edges)
  local size = tile.shape[mode]
  local pick = indices.of(picks, size)
  local atom, used = index.atom(pick), tile.at or not (tile.array or tile.value)
    and (tile.holds or { tile.index })
  if atom and atom.value and used and index.uses(used) & index.bit(mode - 1) == 0 then
    -- Along a broadcast only a guard can tell of an absent index, so there must be one.
    pick = index.element(atom.value, atom, math.min(atom.low, -1), atom.high)
  end
  at[mode] = index.at({ pick }, picks_at)[1]
  if indices.check(edges, pick, size, picks.shape, edges.name .. ": an index") then
    indices.bound(edges, at[mode], size, true)
  end
  return indices.guarded(tile, shape, at, edges)
end

local check_gather = args.options("gather", { "outside" })

---The tile with the modes of `picks` in place of `mode`, as NumPy's `take`.
---@param tile lunatile.Tile
---@param mode any
---@param picks any
---@param options {outside: any}?
---@param name string
---@return lunatile.Tile
function M.take(tile, mode, picks, options, name)
  tile = with_a_mode(tile)
  mode, picks = shapes.mode(mode, #tile.shape, name), indices.read(picks, name .. ": the indices")
  local shape, at, picks_at = {}, {}, {}
  for i, size in ipairs(tile.shape) do
    for j, count in ipairs(i == mode and picks.shape or {}) do
      picks_at[j] = new_mode(shape, count)
    end
    at[i] = i ~= mode and new_mode(shape, size) or 0
  end
  return picked(tile, mode, picks, shape, at, picks_at,
    indices.edges(tile, check_gather(options).outside, name))
end

---Each element comes from its own place, but for `mode`, as in NumPy's `take_along_axis`.
---@param tile lunatile.Tile
---@param mode any
---@param picks any
---@param options {outside: any}?
---@param name string
---@return lunatile.Tile
function M.take_along(tile, mode, picks, options, name)
  mode, picks = shapes.mode(mode, #tile.shape, name), indices.read(picks, name .. ": the indices")
  if #picks.shape ~= #tile.shape then
    args.fail("%s: the indices must have as many modes as the tile, but their shapes are %s and %s",
      name, shapes.text(picks.shape), shapes.text(tile.shape))
  end
  local others = { table.unpack(tile.shape) }
  others[mode] = 1
  return picked(tile, mode, picks, shapes.broadcast(others, picks.shape, name),
    index.coordinates(others), index.coordinates(picks.shape),
    indices.edges(tile, check_gather(options).outside, name))
end

---Each element's place along a mode.
---@param tile lunatile.Tile
---@param mode any
---@return lunatile.Tile
function M.coordinates(tile, mode)
  mode = shapes.mode(mode, #tile.shape, "coordinates")
  return tiles.of_index(index.coordinate(mode - 1, tile.shape[mode]), tile.shape)
end

return M
