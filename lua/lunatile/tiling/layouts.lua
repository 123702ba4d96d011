---Small operations on layouts that the parts of a tiling share.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local lt = require("lunatile.core").algebra
local tables = require "lunatile.support.tables"

local M = {}

---A layout of offsets, from itself, its text or a shape.
---@param value any
---@param what string
---@return lunatile.Layout
function M.read(value, what)
  local is_shape = type(value) == "number" or type(value) == "table" and not args.class(value)
  local layout = is_shape and lt.layout(value) or check.layout_or_text(value, what)
  args.expect(layout:axes() == 0, value, what, "a layout with integer strides")
  return layout
end

---@param value any
---@param what string
---@return integer[]
function M.extents(value, what)
  args.expect(type(value) == "table" and #value > 0, value, what, "a list of sizes")
  return tables.map(check.list(value, what),
    function(size) return args.integer(size, what .. "'s size", 1) end)
end

M.modes = require("lunatile.algebra.dynamic_layout").modes

---@param modes lunatile.Layout[]
---@return lunatile.Layout
function M.join(modes)
  return lt.make_layout(table.unpack(modes))
end

---The leaves of more than one element. A step along one adds its `weight` to the 1-D index.
---@param layout lunatile.Layout
---@return {extent: integer, stride: integer, weight: integer}[]
function M.leaves(layout)
  local extents, strides = layout:leaves()
  local leaves, weight = {}, 1
  for i, extent in ipairs(extents) do
    if extent > 1 then
      leaves[#leaves + 1] = { extent = extent, stride = strides[i], weight = weight }
    end
    weight = weight * extent
  end
  return leaves
end

---A 1-D index at which a plain layout leaves 0..limit-1, if it ever does.
---@param layout lunatile.Layout
---@param limit integer
---@return integer?
function M.first_outside(layout, limit)
  local leaves = M.leaves(layout)
  for _, leaf in ipairs(leaves) do
    if leaf.stride < 0 then
      return leaf.weight
    end
  end
  local _, spare = layout:range()
  if spare < limit then
    return nil
  end
  -- From the slowest leaf down, take the fewest steps that let the faster ones reach the limit.
  local index = 0
  for i = #leaves, 1, -1 do
    local leaf = leaves[i]
    spare = spare - (leaf.extent - 1) * leaf.stride
    local steps = limit > spare and (limit - spare - 1) // leaf.stride + 1 or 0
    index, limit = index + steps * leaf.weight, limit - steps * leaf.stride
  end
  return index
end

---out(i) == factor * layout(i), as a flat layout.
---@param layout lunatile.Layout
---@param factor integer
---@return lunatile.Layout
function M.scaled(layout, factor)
  local extents, strides = layout:leaves()
  return lt.layout(extents, tables.map(strides, function(step) return lt.size { step, factor } end))
end

---The same function, continued along its last leaf to at least this size.
---@param layout lunatile.Layout
---@param size integer
---@return lunatile.Layout
function M.continued(layout, size)
  local extents, strides = layout:leaves()
  local inner = layout:size() // extents[#extents]
  extents[#extents] = math.max(extents[#extents], (size - 1) // inner + 1)
  return lt.layout(extents, strides)
end

---out(c) == outer(inner(c)) with inner's modes: a plain layout if there is one, else unevaluated.
---@param outer lunatile.Layout
---@param inner lunatile.Layout A tuple of modes.
---@return lunatile.Layout
function M.through(outer, inner)
  local direct = args.if_possible(lt.composition, outer, inner)
  return direct and direct:with_inner(M.tidy(direct:inner())) or lt.composed(outer, 0, inner)
end

---From the modes of `index`, which gives a 1-D index of `sizes`, to the index along one axis.
---@param index lunatile.Layout
---@param sizes integer[]
---@param axis integer
---@return lunatile.Layout
function M.along(index, sizes, axis)
  return M.through(lt.make_identity_layout(sizes):axis(axis), index)
end

---Coalesces each mode.
---@param layout lunatile.Layout
---@return lunatile.Layout
function M.tidy(layout)
  return M.join(tables.map(M.modes(layout), lt.coalesce))
end

---out(c) == tile(pattern(c)), which has to be a plain layout.
---@param tile lunatile.Layout
---@param pattern lunatile.Layout
---@return lunatile.Layout
function M.within(tile, pattern)
  return args.if_possible(lt.composition, tile, pattern)
    or args.fail("cannot partition by %s: its steps carry from one mode of the tile %s into the "
      .. "next, so it overlaps itself or splits a mode unevenly", pattern, tile:shape())
end

return M
