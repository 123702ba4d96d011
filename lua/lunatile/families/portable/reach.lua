---How the portable kernel reaches a tensor in global memory: along which mode, and how many
---elements at a time.
local args = require "lunatile.support.args"
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"
local vectors = require "lunatile.algebra.vectors"

local M = {}

local SECTOR_BYTES = 32
local MOST_NARROW_OFFSET = 1 << 29 -- Three of these add up within 32 bits.

---@class lunatile.Reach
---@field type string
---@field bytes integer Of an element.
---@field layout lunatile.Layout|lunatile.Composed (row, column, batch), from `origin`.
---@field origin integer
---@field along integer The matrix mode whose first step is the shorter: 0 or 1.
---@field run integer Its indices fall in groups of this many, each with consecutive offsets.
---@field whole boolean Whether that mode is one run.
---@field vector integer The most elements that one aligned access can move along it.
---@field ragged_vector integer The same, if the last access of the mode may be cut short.
---@field waste number Bytes fetched from L2 for each byte that is wanted.
---@field bounds table[] The items of its padding.
---@field wide boolean Whether offsets along a row, or positions, need 64 bits.

---A stage that only adds its offset becomes the tensor's origin.
---@param layout lunatile.Layout|lunatile.Composed
---@return lunatile.Layout|lunatile.Composed
---@return integer origin
local function without_origin(layout)
  if layout ~= layout:inner() then
    local outer, offset, inner = (layout --[[@as any]]):parts()
    local class = args.class(outer)
    if class == "Swizzle" and outer:parts() == 0
      or class == "Layout" and outer:coalesce():stride() == 1 then
      local plain, origin = without_origin(inner)
      return plain, origin + offset
    end
  end
  return layout, 0
end

---@param layout lunatile.Layout|lunatile.Composed
---@param mode integer
---@return integer[] extents
---@return integer[] strides
local function leaves(layout, mode)
  return layout:inner():mode(mode):coalesce():leaves()
end

---@param layout lunatile.Layout|lunatile.Composed
---@param mode integer
---@return number
local function first_step(layout, mode)
  local _, strides = leaves(over_extents.highest(layout), mode)
  return strides[1] == 0 and math.huge or math.abs(strides[1])
end

---@param layout lunatile.Layout|lunatile.Composed
---@param modes integer[]
---@return boolean
local function reaches_far(layout, modes)
  for _, mode in ipairs(modes) do
    local lowest, highest = layout:inner():mode(mode):range()
    if extent.low(lowest) < -MOST_NARROW_OFFSET or extent.high(highest) > MOST_NARROW_OFFSET then
      return true
    end
  end
  return false
end

---@param reach lunatile.Reach
---@param align integer
local function find_vectors(reach, align)
  local extents, strides = leaves(reach.layout, reach.along)
  reach.run = strides[1] == 1 and extent.divisor(extents[1]) or 1
  reach.whole = strides[1] == 1 and #extents == 1
  local most = math.max(math.min(align, vectors.WIDEST_BYTES) // reach.bytes, 1)
  for _, bound in ipairs(reach.bounds) do -- A vector lies wholly on one side of each bound.
    local constant, steps = leaves(bound.position, reach.along)
    most = steps[1] ~= 0 and 1 or #constant > 1 and vectors.dividing(most, constant[1]) or most
  end
  reach.vector, reach.ragged_vector =
    vectors.along(reach.layout, reach.along, vectors.dividing(most, reach.origin))

  local step = math.min(first_step(reach.layout, reach.along), SECTOR_BYTES) * reach.bytes
  local used = math.max(reach.bytes, extent.high(extents[1]) * reach.bytes * reach.bytes / step)
  reach.waste = math.max(math.min(step, SECTOR_BYTES) / reach.bytes, SECTOR_BYTES / used)
end

---@param spec lunatile.Spec
---@param grouped lunatile.Layout|lunatile.Composed
---@param options {bounds: table[]?, along: integer?}?
---@return lunatile.Reach
function M.of(spec, grouped, options)
  options = options or {}
  local layout, origin = without_origin(grouped)
  local reach = {
    type = spec:type(), bytes = lt.types[spec:type()].bytes, layout = layout, origin = origin,
    along = options.along or first_step(layout, 0) < first_step(layout, 1) and 0 or 1,
    bounds = options.bounds or {}, wide = reaches_far(layout, { 1 }),
  }
  for _, bound in ipairs(reach.bounds) do
    reach.wide = reach.wide or reaches_far(bound.position, { 0, 1, 2 })
      or math.max(math.abs(bound.low), math.abs(extent.high(bound.high))) > MOST_NARROW_OFFSET
  end
  find_vectors(reach, spec:align())
  return reach
end

return M
