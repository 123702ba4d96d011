---Cuts the ranges of a plan's extents into cells, each of which may get a kernel of its own. A
---launch takes the first that holds it, so a cell also serves those below it that get no piece.
local extent = require "lunatile.algebra.extent"
local tables = require "lunatile.support.tables"

local M = {}

M.MOST_CELLS = 36

---@alias lunatile.Ranges table<string, lunatile.Extent> A part of each extent's range, by name.

---@class lunatile.Cell
---@field ranges lunatile.Ranges The start of each range.
---@field aligned lunatile.Ranges? Those of its launches whose strides are multiples of 16 bytes.

---Powers of two, and between them multiples of 128, since a tile more can cost a whole wave more.
---@param range lunatile.Extent
---@param per_octave integer
---@return integer[]
local function ladder_of(range, per_octave)
  local ladder = {}
  for power = 2, math.floor(math.log(range.high, 2)) do
    local octave = 1 << power
    for cut = octave, 2 * octave - 1, math.max(octave // per_octave, 128) do
      local bound = cut - cut % range.step
      local is_new = bound >= range.low and bound < range.high and bound ~= ladder[#ladder]
      ladder[#ladder + 1] = is_new and bound or nil
    end
  end
  ladder[#ladder + 1] = range.high
  return ladder
end

---The finest cut of a range into at most `most` parts.
---@param range lunatile.Extent
---@param most integer
---@return lunatile.Extent[]
local function parts_of(range, most)
  local ladder
  for _, per_octave in ipairs { 4, 2, 1 } do
    ladder = ladder and #ladder <= most and ladder or ladder_of(range, per_octave)
  end
  local parts, count = {}, range.is_part and 1 or math.min(#ladder, most)
  for i = 1, count do
    local high = ladder[#ladder * i // count]
    parts[i] = extent.variable(range.name, range.low, high, range.step, true)
  end
  return parts
end

---@param ranges lunatile.Ranges
---@param steps table<string, integer>
---@return lunatile.Ranges?
local function aligned_part(ranges, steps)
  local aligned, differs = {}, false
  for name, range in pairs(ranges) do
    local step = range.step * (steps[name] or 1) // extent.gcd(range.step, steps[name] or 1)
    local low, high = extent.round_up(range.low, step), range.high - range.high % step
    if low > high then
      return nil
    end
    aligned[name] = extent.variable(name, low, high, step, true)
    differs = differs or step ~= range.step and range.low < range.high
  end
  return differs and aligned or nil
end

---@param extents lunatile.Extent[]
---@param most integer
---@param steps table<string, integer> For an extent that decides an alignment, what it takes.
---@return lunatile.Cell[] cells Each comes after all those with lower bounds.
function M.of(extents, most, steps)
  local boxes = { {} }
  for i, range in ipairs(extents) do
    local count = math.floor((most / #boxes) ^ (1 / (#extents - i + 1)) + 1e-9)
    boxes = tables.crossed(boxes, { range.name }, parts_of(range, math.max(1, count)))
  end
  return tables.map(boxes, function(ranges)
    return { ranges = ranges, aligned = not extents[1].is_part and aligned_part(ranges, steps) }
  end)
end

return M
