---Restates layouts over extents, so that one kernel serves all whose leaves are arranged alike.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local tables = require "lunatile.support.tables"

local M = {}

local MOST_EXTENTS, MOST_REACH = 8, 2.0 ^ 56

---The ranges of a layout's sizes have this many bits together, unless their values need more.
local SIZE_BITS, STRIDE_BITS = 32, 8

---Indices then take 32 bits, in which a GPU divides several times as fast.
M.MOST_ELEMENTS = (1 << 31) - (1 << 16)

---@alias lunatile.NewExtent fun(value: integer, bits: integer, step: integer?): lunatile.Extent

---A stride that goes on where another leaf ends takes no extent. One that is written is stated by
---how far it clears the leaves below, which keeps the layout injective at all values.
---@param layout lunatile.Layout
---@param sizes lunatile.Size[] Stand for those of its leaves.
---@param is_written boolean
---@param new lunatile.NewExtent
---@param step integer Of the gaps that are multiples of it.
---@return lunatile.SizedLayout? restated Nil if written leaves interleave, or it would overflow.
local function restated(layout, sizes, is_written, new, step)
  local shape, strides = layout:leaves()
  local known, span, most = { [0] = 0, 1 }, 1, 0.0
  local reach = 1 ---@type any
  for _, leaf in ipairs(tables.order(tables.map(strides, math.abs))) do
    local stride = shape[leaf] == 1 and 1 or math.abs(strides[leaf])
    if is_written and stride < span then
      return nil
    end
    local unit = (stride - span) % step == 0 and step or 1
    local own = known[stride] or not is_written and new(stride, STRIDE_BITS)
      or reach - unit + new(stride - span + unit, STRIDE_BITS, unit)
    most = most + 1.0 * dynamic_layout.highest(own) * dynamic_layout.highest(sizes[leaf])
    if most > MOST_REACH then
      return nil
    end
    known[stride * shape[leaf]] = known[stride * shape[leaf]] or own * sizes[leaf]
    span, reach = span + stride * (shape[leaf] - 1), is_written and reach + own * (sizes[leaf] - 1)
    strides[leaf] = strides[leaf] < 0 and -own or own
  end
  return algebra.make_layout(algebra.layout(sizes, strides))
end

---Whether it is plain, or one swizzle of a plain one: any other stage is made for certain sizes.
---@param layout any
---@return boolean
local function is_simple(layout)
  if layout == layout:inner() then
    return true
  end
  local outer, _, under = layout:parts()
  return args.class(outer) == "Swizzle" and under == under:inner()
end

---@param layouts lunatile.SizedLayout[] Of one mode and one size. The first is written.
---@param step integer How many of its elements share a byte. Whether they do is compiled in.
---@return lunatile.SizedLayout[]? layouts Nil if only a kernel of their own will do.
---@return table<string, integer>? values Of their extents.
---@return string? key Equal only if the layouts and the ranges are.
function M.layouts(layouts, step)
  local values, count, shared, list, words = {}, 0, {}, {}, {}
  local function new(value, bits, unit)
    count, unit = count + 1, unit and value % unit == 0 and unit or 1
    values["n" .. count] = value
    bits = math.max(bits, math.floor(math.log(value, 2)) + 1)
    words[#words + 1] = bits .. "/" .. unit
    return dynamic_layout.extent("n" .. count, unit, (1 << bits) - unit, { step = unit })
  end
  for i, layout in ipairs(layouts) do
    if dynamic_layout.is(layout) or not is_simple(layout) or layout:size() > M.MOST_ELEMENTS then
      return nil
    end
    local shape = layout:inner():leaves()
    local key, sizes = table.concat(shape, " "), {}
    for leaf, size in ipairs(shared[key] and {} or shape) do
      sizes[leaf] = new(size, math.min(SIZE_BITS // #shape, 31), leaf == 1 and step or 1)
    end
    shared[key] = shared[key] or sizes
    local inner = count <= MOST_EXTENTS and restated(layout:inner(), shared[key], i == 1, new, step)
    if not inner or count > MOST_EXTENTS then
      return nil
    end
    list[i] = layout:with_inner(inner)
    words[#words + 1] = tostring(list[i])
  end
  return list, values, table.concat(words, " ")
end

return M
