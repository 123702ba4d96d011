---A block's own arrays, and all that writes to an array.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local index = require "lunatile.kernel.ir.index"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.kernel.trace.tile"
local views = require "lunatile.kernel.trace.views"

local M = {}

---@param layout lunatile.SizedLayout
---@return lunatile.Size[] shape The size of each mode. A scalar's layout, 1:0, has none.
function M.shape_of(layout)
  local inner = layout:inner()
  return inner:depth() == 0 and inner:size() == 1 and {} or dynamic_layout.sizes(inner)
end

---@param array lunatile.Storage
---@return lunatile.Tile
function M.whole(array)
  return tiles.new { type = array.type, shape = array.shape, array = array }
end

---@param value any
---@param what string
---@return lunatile.Tile
function M.destination(value, what)
  args.expect(tiles.is(value) or args.is_operand(value), value, what, "a tile")
  local tile = tiles.read(value, what)
  if not tile.array then
    args.fail("%s is a value that was computed, which never changes: only an argument, "
      .. "lt.registers, lt.shared or a view of one can be written", what)
  end
  return tile
end

---@param dst lunatile.Tile A view of an array.
---@param src any
---@param name string
---@param fields table? Of the store.
---@return lunatile.Tile dst
function M.store(dst, src, name, fields)
  src = type(src) == "boolean" and dst.type == "bool" and (src and 1 or 0) or src
  src = tiles.read(src, name)
  local shape = shapes.stored(dst.shape, src.shape, name)
  dst = tiles.stretched(dst, shape)
  if shapes.size(shape) == 0 then
    return dst
  end
  local store = fields or {}
  store.op, store.array, store.shape, store.bounds = "store", dst.array, shape, tiles.prepare(dst)
  store[1], store.at = tiles.value(src, dst.type, shape), dst.at or index.coordinates(shape)
  recorder.emit(store)
  if dst.array.param then
    dst.array.param.access = "write"
  end
  return dst
end

local check_copy = args.options("copy", { "by" })

---@param dst any
---@param src any
---@param options {by: lunatile.TiledCopy?}?
---@return lunatile.Tile dst
function M.copy(dst, src, options)
  local by = check_copy(options).by
  args.expect(by == nil or args.class(by) == "TiledCopy", by, "copy: by", "a tiled copy")
  M.store(M.destination(dst, "copy: the destination"), src, "copy", { by = by })
  return dst
end

local ATOMICS = { add = "add", max = "maximum", min = "minimum" }
local ATOMIC_TYPES = tables.set "i32 u32 i64 u64 f32 f64"

---@param type string
---@param kind string
---@param name string
function M.check_atomic(type, kind, name)
  if not ATOMIC_TYPES[type] and not (kind == "add" and type:find "^b?f16$") then
    args.fail("%s: there is none for %s, only for i32, u32, i64, u64, %sf32 and f64", name, type,
      kind == "add" and "f16, bf16, " or "")
  end
end

---@param dst lunatile.Tile
---@param src any
---@param kind string
---@param name string
---@return lunatile.Tile dst
local function atomic(dst, src, kind, name)
  if dst.array.space == "registers" then
    args.fail("%s: only an argument or lt.shared can be changed atomically, not registers", name)
  end
  M.check_atomic(dst.type, kind, name)
  return M.store(dst, src, name, { atomic = ATOMICS[kind] })
end

for kind in pairs(ATOMICS) do
  local name = "atomic_" .. kind
  M[name] = function(dst, src)
    atomic(M.destination(dst, name .. ": the destination"), src, kind, name)
  end
end

local check_scatter = args.options("scatter", { "outside", "atomic" })

---Checks a scatter's options.
---@param dst lunatile.Tile
---@param picks any
---@param src any
---@param options any
---@return {outside: "skip"?, atomic: string?} options
---@return boolean is_along Whether it writes where `gather_along` reads, and not `gather`.
function M.read_scatter(dst, picks, src, options)
  options = check_scatter(options)
  args.expect(options.outside == nil or options.outside == "skip", options.outside,
    "scatter: outside", '"skip"')
  args.expect(options.atomic == nil or ATOMICS[options.atomic], options.atomic, "scatter: atomic",
    '"add", "max" or "min"')
  local rank = #dst.shape
  return options, rank > 1 and tiles.is(picks) and #picks.shape == rank
    and not (tiles.is(src) and #src.shape > rank)
end

---@param dst any
---@param mode any
---@param picks any
---@param src any
---@param given any The options.
---@return lunatile.Tile dst
function M.scatter(dst, mode, picks, src, given)
  local options, is_along =
    M.read_scatter(M.destination(dst, "scatter: the destination"), picks, src, given)
  local view = (is_along and views.take_along or views.take)(dst, mode, picks,
    { outside = options.outside }, "scatter")
  if options.atomic then
    atomic(view, src, options.atomic, "scatter")
  else
    M.store(view, src, "scatter")
  end
  return dst
end

---@param space "registers"|"shared"
---@param ... any A name, if it has one, and then what `declare` takes.
---@return string name
---@return any ...
local function named(space, ...)
  local name, second = ...
  local has_name = type(name) == "string" and core.types[second]
  if select("#", ...) > (has_name and 4 or 3) then
    args.fail("%s takes a name if it is to have one, a type, a shape and options: no more", space)
  end
  if has_name then
    return check.identifier(name, space .. ": the name"), select(2, ...)
  end
  check.element_type(name, space .. ": the type")
  return space, ...
end

---@param array table
---@param fill any
---@return lunatile.Tile
local function declare(array, fill)
  recorder.emit { op = "declare", array = recorder.array(array) }
  local whole, what = M.whole(array), array.space .. ": fill"
  local may_be_absent = tiles.is(fill) and not fill.weak and not fill.index
  M.store(whole, may_be_absent and 0 or args.default(fill, 0), what, { fills = true })
  return may_be_absent and M.store(whole, fill, what) or whole
end

local check_registers = args.options("registers", { "fill", "layout" })

---@param ... any The type, the shape and options.
---@return lunatile.Tile
function M.registers(...)
  local name, type, shape, options = named("registers", ...)
  if args.is_layout(shape) then
    args.fail("registers: a thread-value layout does not give the tile's shape, so write "
      .. "lt.registers(type, shape, {layout = ...})")
  end
  shape, options = shapes.read(shape, "registers: the shape", 1), check_registers(options)
  shapes.check_tile(shape)
  local layout = options.layout ~= nil and check.layout_or_text(options.layout, "registers: layout")
  if layout then
    local held = layout:rank() == 2 and layout:axes() == 0 and layout:filter()
    if not (held and held:is_contiguous() and held:size() >= shapes.size(shape)) then
      args.fail("registers: the layout must map (thread, value) to each 1-D index of the shape %s, "
        .. "but it is %s", shapes.text(shape), layout)
    end
  end
  return declare({ name = name, space = "registers", type = type, shape = shape,
    layout = layout or nil, is_named = name ~= "registers" }, options.fill)
end

local check_shared = args.options("shared", { "fill" })

---@param ... any The type, a shape or a layout, and options.
---@return lunatile.Tile
function M.shared(...)
  local name, element, shape, options = named("shared", ...)
  local layout = (type(shape) == "string" or args.is_layout(shape))
    and check.layout_or_text(shape, "shared: the layout") or nil
  shape = shapes.read(layout and M.shape_of(layout) or shape, "shared: the shape", 1)
  shapes.check_tile(shape)
  if layout and (layout:axes() > 0 or layout:range() < 0 or not layout:is_injective()) then
    args.fail("shared: the layout must give each element an offset of its own, from 0 up, but it "
      .. "is %s", layout)
  end
  return declare({ name = name, space = "shared", type = element, shape = shape, layout = layout },
    check_shared(options).fill)
end

return M
