---The vectors in which a whole tensor can be moved. They follow from what divides its extents and
---strides, so the tensor may be of any size, even one that is known only at launch.
local args = require "lunatile.support.args"
local divisor = require("lunatile.algebra.extent").divisor

local M = {}

---The widest access, in bytes.
M.WIDEST_BYTES = 16

---The largest power of two that is known to divide both.
---@param power integer Such as a power of two, or several integers ORed together.
---@param size lunatile.Size
---@return integer
local function dividing(power, size)
  local bits = power | divisor(size)
  return bits & -bits
end
M.dividing = dividing

---The longest aligned runs of offsets that a layout's outer stages keep whole, up to `most`.
---@param layout any
---@param most integer
---@return integer
local function kept_by_stages(layout, most)
  if layout == layout:inner() then
    return most
  end
  local outer, offset, inner = layout:parts()
  if args.class(outer) ~= "Swizzle" then
    return 1
  end
  local bits, base = outer:parts()
  return kept_by_stages(inner, dividing(dividing(most, bits > 0 and 1 << base or 0), offset))
end

---The most elements along a mode that are contiguous and aligned wherever a multiple of them start.
---@param layout lunatile.SizedLayout
---@param mode integer
---@param most integer A power of two that divides the address of offset 0, in elements.
---@return integer vector
---@return integer ragged The same, if the mode's last vector may be cut short.
function M.along(layout, mode, most)
  local inner = layout:inner()
  local extents, strides = inner:mode(mode):coalesce():leaves()
  if strides[1] ~= 1 then
    return 1, 1
  end
  most = kept_by_stages(layout, most)
  for other = 0, inner:rank() - 1 do
    local steps = other == mode and strides or select(2, inner:mode(other):coalesce():leaves())
    for leaf = other == mode and 2 or 1, #steps do
      most = dividing(most, steps[leaf])
    end
  end
  local vector = dividing(most, extents[1])
  return vector, #extents == 1 and most or vector
end

return M
