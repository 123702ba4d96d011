---The views that give a tile's elements other coordinates.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local indices = require "lunatile.kernel.trace.indices"
local shapes = require "lunatile.kernel.trace.shapes"
local tiles = require "lunatile.kernel.trace.tile"

local algebra = core.algebra

local M = {}

---@param tile lunatile.Tile
---@param ... any The shape, in which one size may be -1.
---@return lunatile.Tile
function M.reshape(tile, ...)
  local old, new = tile.shape, shapes.reshaped(tile.shape, ...)
  -- From the last mode, each run of old modes is matched to the new ones of the same size.
  local at, i, j = {}, #old, #new
  while i > 0 do
    local last, run, size, covered, place = i, { old[i] }, old[i], 1, 0
    i = i - 1
    while size ~= covered and (i > 0 or j > 0) do
      if j > 0 and (i == 0 or extent.high(covered) < extent.high(size)) then
        place = place + index.coordinate(j - 1, new[j]) * index.size(covered)
        covered, j = covered * new[j], j - 1
      else
        run[#run + 1], size, i = old[i], size * old[i], i - 1
      end
    end
    for k, digit in ipairs(indices.digits(place, run)) do
      at[last + 1 - k] = digit
    end
  end
  return tiles.view(tile, new, at)
end

---@param tile lunatile.Tile
---@param ... any For each mode of the result, which of the tile's it is.
---@return lunatile.Tile
function M.permute(tile, ...)
  local shape, at = {}, {}
  for i, mode in ipairs(shapes.order(tile.shape, ...)) do
    shape[i], at[mode] = tile.shape[mode], index.coordinate(i - 1, tile.shape[mode])
  end
  return tiles.view(tile, shape, at)
end

---@param tile lunatile.Tile
---@param ... any The shape.
---@return lunatile.Tile
function M.broadcast(tile, ...) return tiles.stretched(tile, shapes.stretched(tile.shape, ...)) end

---The tile with one mode, which counts as a layout's 1-D index does: the first mode is fastest.
---@param tile lunatile.Tile
---@return lunatile.Tile
function M.merged(tile)
  local size = shapes.size(tile.shape)
  return tiles.view(tile, { size }, indices.digits(index.coordinate(0, size), tile.shape))
end

---A mode of a view, or a part of one: a layout, whose value is added to the place along `axis`.
---@alias lunatile.ViewPart {axis: integer, layout: lunatile.SizedLayout}

---@param tile lunatile.Tile
---@param modes lunatile.ViewPart[][] The parts of each, from the fastest.
---@param name string
---@return lunatile.Tile
local function assembled(tile, modes, name)
  local shape, at, edges = {}, {}, indices.edges(tile, nil, name)
  for i, parts in ipairs(modes) do
    local sizes = {}
    for j, part in ipairs(parts) do
      sizes[j] = part.layout:size()
    end
    shape[i] = shapes.size(sizes)
    for j, digit in ipairs(indices.digits(index.coordinate(i - 1, shape[i]), sizes)) do
      at[parts[j].axis] = (at[parts[j].axis] or 0) + index.apply(parts[j].layout, digit)
    end
  end
  for i, size in ipairs(tile.shape) do
    at[i] = at[i] or 0
    indices.bound(edges, at[i], size)
  end
  return indices.guarded(tile, shape, at, edges)
end

---@param tiler any
---@param rank integer
---@param name string
---@return any[] entries Layouts, or lt.all.
---@return boolean by_mode If not, there is one entry, for all modes merged.
function M.read_tiler(tiler, rank, name)
  local by_mode = shapes.is_plain(tiler)
  local given = by_mode and check.list(tiler, name .. ": the tiler") or { tiler or false }
  local entries = {}
  for i, entry in ipairs(given) do
    entries[i] = entry == algebra.all and entry
      or type(entry) == "number" and algebra.layout(args.integer(entry, name .. ": a size", 1), 1)
      or check.layout_or_text(entry, name .. ": the tiler, or each entry of it,")
    args.expect(entry == algebra.all or entries[i]:axes() == 0, entry, name .. ": the tiler",
      "a layout with integer strides")
  end
  if by_mode and #entries > rank then
    args.fail("%s: the tiler has more modes than the shape, which has %d", name, rank)
  end
  return entries, by_mode
end

---@param part lunatile.ViewPart
---@return lunatile.ViewPart[][] modes One for each of its own.
local function opened(part)
  local modes = {}
  for i = 1, part.layout:rank() do
    modes[i] = { { axis = part.axis, layout = part.layout:mode(i - 1) } }
  end
  return modes
end

---The result at c is the tile at tiler(c).
---@param tile lunatile.Tile
---@param tiler lunatile.Tiler
---@return lunatile.Tile
function M.composition(tile, tiler)
  local entries, by_mode = M.read_tiler(tiler, #tile.shape, "composition")
  local source, modes = by_mode and tile or M.merged(tile), {}
  for i, entry in ipairs(entries) do
    modes[i] = { { axis = i,
      layout = entry == algebra.all and algebra.layout(source.shape[i], 1) or entry } }
  end
  if by_mode then
    return assembled(source, modes, "composition")
  end
  local layout = modes[1][1].layout -- A swizzle is not the sum of its modes.
  local shape, edges = dynamic_layout.sizes(layout:inner()), indices.edges(tile, nil, "composition")
  local at = { index.apply(layout, index.coordinates(shape)) }
  indices.bound(edges, at[1], source.shape[1])
  return indices.guarded(source, shape, at, edges)
end

---@param name string
---@param tile lunatile.Tile
---@param tiler lunatile.Tiler
---@return lunatile.Tile
local function divide(name, tile, tiler)
  local entries, by_mode = M.read_tiler(tiler, #tile.shape, name)
  local source, fronts, rests, pairs_of = by_mode and tile or M.merged(tile), {}, {}, {}
  for i, size in ipairs(source.shape) do
    local front = entries[i] == algebra.all and algebra.layout(1, 1) or entries[i]
    local rest = algebra.layout(size, 1)
    if front and front == algebra.layout(front:size(), 1) then
      rest = algebra.layout(extent.ceil_div(size, front:size()), front:size())
    elseif front then
      rest = algebra.complement(front, size)
    end
    fronts[i], rests[i] = front and { axis = i, layout = front }, { axis = i, layout = rest }
    pairs_of[i] = front and { fronts[i], rests[i] } or { rests[i] }
  end
  local function each(parts)
    local modes = {}
    for i, part in ipairs(parts) do
      modes[i] = { part }
    end
    return by_mode and modes or opened(parts[1])
  end
  return assembled(source, name == "logical_divide" and by_mode and pairs_of
    or name == "tiled_divide" and args.joined({ fronts }, each(rests))
    or name == "flat_divide" and args.joined(each(fronts), each(rests)) or { fronts, rests }, name)
end

for _, name in ipairs { "logical_divide", "zipped_divide", "tiled_divide", "flat_divide" } do
  M[name] = function(tile, tiler) return divide(name, tile, tiler) end
end

return M
