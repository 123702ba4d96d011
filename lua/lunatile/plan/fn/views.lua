---The views of a whole tensor, real or traced. Each takes its layout and the script's arguments,
---and gives another layout and its offset.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local recasts = require "lunatile.kernel.trace.recast"
local reshapes = require "lunatile.kernel.trace.reshapes"
local shape_of = require("lunatile.kernel.trace.memory").shape_of
local shapes = require "lunatile.kernel.trace.shapes"
local spans = require "lunatile.kernel.trace.span"
local tables = require "lunatile.support.tables"
local through = require "lunatile.algebra.through"
local tile_views = require "lunatile.kernel.trace.views"

local algebra, ALL = core.algebra, core.algebra.all

local M = {}

---A mode of a view: its size, and how far each step moves along which mode of the tensor, if any.
---@alias lunatile.Pick {size: lunatile.Size, mode: integer?, step: lunatile.Size?}

---What a view that was given `outside` reaches.
---@class lunatile.Picks
---@field [integer] lunatile.Pick
---@field firsts table<integer, lunatile.Size>? Where it starts along each mode of the tensor.
---@field outside any

---@param shape lunatile.Size[]
---@param stride lunatile.Size[]
---@return lunatile.SizedLayout
function M.layout(shape, stride)
  return algebra.layout(shape[1] and shape or 1, stride[1] and stride or 0)
end

---@param layout lunatile.SizedLayout
---@param picks lunatile.Picks They stay within it.
---@return lunatile.SizedLayout
---@return lunatile.Size offset
function M.picked(layout, picks)
  local is_flat = through.is_plain(layout) and layout:depth() <= 1
  local _, units = (is_flat and layout or algebra.col_major(shape_of(layout))):leaves()
  local shape, stride, offset, is_empty = {}, {}, 0, false
  for i, pick in ipairs(picks) do
    shape[i], is_empty = pick.size, is_empty or pick.size == 0
    stride[i] = pick.mode and pick.size ~= 1 and (pick.step or 1) * (units[pick.mode] or 0) or 0
  end
  for mode, first in pairs(not is_empty and picks.firsts or {}) do
    offset = offset + first * (units[mode] or 0)
  end
  if is_flat or is_empty then
    return M.layout(shape, stride), offset
  end
  return through.any(layout, M.layout(shape, stride), offset)
end

---The places along each mode that a view reaches, if they are not all within the shape.
---@param shape lunatile.Size[]
---@param picks lunatile.Picks
---@return table<integer, lunatile.Size[]> ranges The least and the most, by mode.
function M.overhang(shape, picks)
  local ranges = {}
  for mode, first in pairs(picks.firsts or {}) do
    local least, most = first, first
    for _, pick in ipairs(picks) do
      if pick.size == 0 then
        return {}
      end
      local reach = pick.mode == mode and (pick.size - 1) * (pick.step or 1) or 0
      least, most = least + extent.minimum(reach, 0), most + extent.maximum(reach, 0)
    end
    ranges[mode] = (extent.low(least) < 0 or extent.low((shape[mode] or 1) - 1 - most) < 0)
      and { least, most } or nil
  end
  return ranges
end

---@param value any
---@param what string
---@return lunatile.Size
local function read_place(value, what)
  if args.class(value) == "Tile" or args.class(value) == "Tensor" then
    args.fail("%s is known only at launch, so no layout has it: use gather or lt.scatter, or make "
      .. "it a constant, as an integer in a table is", what)
  end
  return extent.is(value) and value or args.integer(value, what)
end

---@param place lunatile.Size
---@param count lunatile.Size
---@param what string
local function check_range(place, count, what)
  if extent.low(place) < 0 or extent.low(count - 1 - place) < 0 then
    args.fail("%s is out of range: it is %s, and %s", what, place,
      count == 0 and "there are none" or ("it must be from 0 to %s"):format(count - 1))
  end
end

local check_slice = args.options("slice", { "outside" })

---These take a shape in place of a layout, and give picks.
---@type table<string, fun(shape: lunatile.Size[], ...: any): lunatile.Picks>
M.picks = {}

function M.picks.slice(shape, ...)
  local entries, picks = table.pack(...), { firsts = {} }
  if shapes.is_plain(entries[entries.n]) then
    picks.outside, entries.n = check_slice(entries[entries.n]).outside, entries.n - 1
  end
  shape = entries.n == 1 and not shape[1] and { 1 } or shape
  if entries.n > #shape then
    args.fail("slice: %d entries are too many for the shape %s", entries.n, shapes.text(shape))
  end
  for mode, size in ipairs(shape) do
    local entry = entries[mode]
    if mode > entries.n or entry == ALL then
      picks[#picks + 1] = { size = size, mode = mode }
    elseif spans.is(entry) then
      read_place(args.default(entry.first, 0), "span: each end")
      read_place(args.default(entry.stop, 0), "span: each end")
      local first, count, step = spans.read(entry, size, picks.outside ~= nil)
      picks[#picks + 1], picks.firsts[mode] = { size = count, mode = mode, step = step }, first
    else
      local what = ("slice: the index of mode %d"):format(mode - 1)
      local place = read_place(entry, what)
      picks.firsts[mode] = math.type(place) and place < 0 and place >= -extent.high(size)
        and place + size or place
      if picks.outside == nil then
        check_range(picks.firsts[mode], size, what)
      end
    end
  end
  return picks
end

function M.picks.local_tile(shape, tiler, coordinate, options)
  shape = shape[1] and shape or { 1 }
  local tiling = tile_views.read_tiling(shape, tiler, coordinate, options)
  local picks, rests = { firsts = {}, outside = tiling.outside }, {}
  for mode, size in ipairs(shape) do
    local step, halo, entry = tiling.sizes[mode] or 1, tiling.halos[mode] or 0,
      args.default(tiling.coordinate[mode], ALL)
    local first = read_place(args.default(tiling.offsets[mode], 0), "local_tile: offset") - halo
    local length, count = step + 2 * halo, extent.ceil_div(size, step)
    if entry == ALL then
      rests[#rests + 1] = { size = count, mode = mode, step = step }
    else
      local what = ("local_tile: the coordinate of mode %d"):format(mode - 1)
      first = first + read_place(entry, what) * step
      if picks.outside == nil then
        check_range(read_place(entry, what), count, what)
      end
    end
    if picks.outside == nil and tiling.sizes[mode] and (entry ~= ALL or count == 1) then
      local stop = extent.minimum(first + length, size)
      first = extent.maximum(first, 0)
      length = extent.maximum(stop - first, 0)
    end
    picks[mode], picks.firsts[mode] = tiling.sizes[mode] and { size = length, mode = mode }, first
  end
  table.move(rests, 1, #rests, #picks + 1, picks)
  if picks.outside == nil and next(M.overhang(shape, picks)) then
    args.fail("local_tile: tiles of %s overhang the shape %s, and only a single tile is clipped",
      shapes.text(tiling.sizes), shapes.text(shape))
  end
  return picks
end

function M.picks.permute(shape, ...)
  return tables.map(shapes.order(shape, ...),
    function(mode) return { size = shape[mode], mode = mode } end)
end

---@param shape lunatile.Size[]
---@param wider lunatile.Size[] One that it broadcasts to.
---@return lunatile.Picks
function M.stretched(shape, wider)
  local picks, skipped = {}, #wider - #shape
  for i, size in ipairs(wider) do
    picks[i] = { size = size, mode = shape[i - skipped] == size and i - skipped or nil }
  end
  return picks
end

function M.picks.broadcast(shape, ...) return M.stretched(shape, shapes.stretched(shape, ...)) end

---The views that no picks describe.
---@type table<string, fun(layout: lunatile.SizedLayout, ...: any): lunatile.SizedLayout, integer>
M.others = {}

function M.others.reshape(layout, ...)
  local old, reversed = shape_of(layout), {}
  local new = shapes.reshaped(old, ...)
  local rows = algebra.row_major(new[1] and new or 1)
  if shapes.size(new) == 0 then
    return rows, 0
  end
  for i, size in ipairs(old) do
    reversed[#old + 1 - i] = { size = size, mode = i }
  end
  local backwards, first = M.picked(layout, reversed)
  local view, offset = through.any(backwards, rows, 0)
  return view, first + offset
end

for name in ("composition logical_divide zipped_divide tiled_divide flat_divide"):gmatch "%S+" do
  M.others[name] = function(layout, tiler)
    local shape = shape_of(layout)
    local entries, by_mode = reshapes.read_tiler(tiler, #shape, name)
    local places = algebra.col_major(by_mode and shape or layout:size())
    local view = algebra[name](places, by_mode and entries or entries[1])
    local overhangs = name ~= "composition" and extent.high(view:size() - layout:size()) > 0
    for i, entry in ipairs(entries) do
      local least, most = (entry == ALL and algebra.layout(1) or entry):range()
      overhangs = overhangs or least < 0
        or extent.low(by_mode and shape[i] or layout:size()) <= most
    end
    if overhangs then
      args.fail("%s: this tiler overhangs the shape %s, as only a tile in a kernel may", name,
        shapes.text(shape))
    end
    return through.any(layout, view, 0)
  end
end

---A number as local_tile's tile counts along all the modes, as a layout's index does.
---@param layout lunatile.SizedLayout
---@param name string
---@param tiler any
---@return lunatile.SizedLayout
function M.prepared(layout, name, tiler)
  return name == "local_tile" and type(tiler) == "number" and layout:rank() > 1
    and layout:with_inner(algebra.make_layout(layout:inner())) or layout
end

---As in NumPy, a last mode of one element is the one that grows.
---@param layout lunatile.SizedLayout
---@param old string
---@param align integer
---@param type any
---@return lunatile.SizedLayout
function M.recast(layout, old, align, type)
  local sizes, strides = layout:inner():leaves()
  if through.is_plain(layout) and layout:depth() <= 1 and sizes[#sizes] == 1
    and core.types[type] and core.types[type].bits < core.types[old].bits then
    strides[#sizes] = 1
    layout = algebra.layout(sizes, strides)
  end
  return recasts.layout({ name = "the tensor", type = old, layout = layout, align = align }, type)
end

---An address is a whole byte, and fixed. What is left of an offset goes into the layout.
---@param type string
---@param layout lunatile.SizedLayout
---@param offset lunatile.Size
---@return lunatile.SizedLayout
---@return integer offset
function M.addressed(type, layout, offset)
  local rest = extent.is(offset) and offset or core.types[type].bits < 8 and offset % 2 or 0
  return rest == 0 and layout or algebra.composed(algebra.swizzle(0, 0, 0), rest, layout),
    offset - rest
end

return M
