---Predicates: which elements of a tiling lie inside the shape, and which overhang it.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local lt = core.algebra

local M = {}

---An element is inside if `least <= layout(c) < limit` for every check. Axes that no element can
---leave have no check, so a tiling without overhang has none at all.
---@class lunatile.Predicate
---@field coordinates lunatile.Layout
---@field checks {axis: integer, layout: lunatile.Layout, least: integer?, limit: integer?}[]
---@overload fun(...: lunatile.Tuple): boolean
local Predicate = {}

local metatable = { __name = "lunatile.Predicate", __index = Predicate }

---@param self lunatile.Predicate
---@param ... lunatile.Tuple
---@return boolean
function metatable.__call(self, ...)
  self.coordinates(...) -- Refuses a coordinate that does not fit, even if there is no check.
  for _, bound in ipairs(self.checks) do
    local value = bound.layout(...)
    if value < (bound.least or value) or (bound.limit and value >= bound.limit) then
      return false
    end
  end
  return true
end

---@param self lunatile.Predicate
---@return string
function metatable.__tostring(self)
  local terms = {}
  for i, bound in ipairs(self.checks) do
    terms[i] = (bound.least and bound.least .. " <= " or "") .. tostring(bound.layout)
      .. (bound.limit and " < " .. bound.limit or "")
  end
  return #terms > 0 and table.concat(terms, " and ") or "true"
end

---CUDA C++ that defines the predicate as the device function `name`, with the overloads of
---`lt.lower`.
---@param name string
---@return string
function Predicate:lower(name)
  lt.lower(lt.layout(1), name) -- Refuses a bad name.
  local pieces, terms = {}, {}
  for i, bound in ipairs(self.checks) do
    local axis = ("lnt_%s_axis%d"):format(name, bound.axis)
    pieces[i] = lt.lower(bound.layout, axis)
    terms[#terms + 1] = bound.least and ("%s(i...) >= %d"):format(axis, bound.least)
    terms[#terms + 1] = bound.limit and ("%s(i...) < %d"):format(axis, bound.limit)
  end
  pieces[#pieces + 1] = ([[
template <class... lnt_Index>
__device__ constexpr inline bool %s(lnt_Index...%s) {
  return %s;
}
]]):format(name, #terms > 0 and " i" or "", #terms > 0 and table.concat(terms, " && ") or "true")
  return table.concat(pieces)
end

---Lists the size and the origin along each axis. Where the values nest, the shape must do so too.
---@param axes {size: integer, start: any}[]
---@param value table Any of the layout's values.
---@param shape lunatile.Layout
---@param origin any
local function add_axes(axes, value, shape, origin)
  args.expect(type(origin) == "table" and #origin <= shape:rank(), origin, "predicate: the origin",
    ("a list with at most an entry for each mode of %s"):format(shape:shape()))
  for mode = 1, shape:rank() do
    local entry, part = value[mode], shape:mode(mode - 1)
    if type(entry) ~= "table" then
      axes[#axes + 1] = { size = part:size(), start = origin[mode] or 0 }
    elseif #entry == part:rank() then
      add_axes(axes, entry, part, origin[mode] or {})
    else
      args.fail("predicate: the entry %s of a coordinate does not nest like the shape's %s", entry,
        part:shape())
    end
  end
end

---Which elements of a coordinate layout lie inside a shape.
---@param coordinates lunatile.Layout|string
---@param shape lunatile.Shape
---@param origin integer[]? Added to every coordinate, as `local_tile` returns it.
---@return lunatile.Predicate
function M.new(coordinates, shape, origin)
  local layout = check.layout_or_text(coordinates, "predicate: the coordinates")
  local axes = {}
  add_axes(axes, layout:axes() > 0 and layout(0) or {}, lt.col_major(shape), origin or {})
  for axis = #axes, layout:axes() - 1 do
    local lowest, highest = layout:axis(axis):range()
    if lowest < 0 or highest > 0 then
      args.fail("predicate: %s has %d axes, but the shape %s has rank %d", layout, layout:axes(),
        lt.shape(shape), lt.rank(shape))
    end
  end
  local checks = {}
  for i, axis in ipairs(axes) do
    local size = axis.size
    local start = args.integer(axis.start, "predicate: an entry of the origin",
      size - math.maxinteger, math.maxinteger)
    local along = layout:axis(i - 1)
    local lowest, highest = along:range()
    local least = lowest < -start and -start or nil
    local limit = highest >= size - start and size - start or nil
    if layout:size() > 0 and (least or limit) then
      checks[#checks + 1] = { axis = i - 1, layout = along, least = least, limit = limit }
    end
  end
  return setmetatable({ coordinates = layout, checks = checks }, metatable)
end

core.guard(Predicate --[[@as table]], "Predicate")

return M
