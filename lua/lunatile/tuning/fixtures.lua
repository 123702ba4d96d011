---Tensors to time or check a plan on.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"

local M = {}

local INTEGER_POISON = 113

---Makes every element wrong until it is written.
---@param tensor lunatile.Tensor
---@return lunatile.Tensor
function M.poison(tensor)
  local kind = core.types[tensor:type()].kind
  return tensor:fill(kind == "integer" and INTEGER_POISON
    or kind == "complex" and { 0 / 0, 0 / 0 } or 0 / 0)
end

---@param device lunatile.Device
---@param slot lunatile.Slot
---@param seed integer? Of its random values. Without one it is poisoned.
---@return lunatile.Tensor
function M.tensor(device, slot, seed)
  -- Through a flat span, because an input may repeat elements and could not be written.
  local lowest, highest = slot.layout:range()
  local before = (math.max(-lowest, 0) + 15) // 16 * 16 -- Offset 0 stays aligned.
  local span <close> =
    device:tensor(slot.type, algebra.layout(before + highest + 1), { zero = false })
  return (seed and span:randn(seed) or M.poison(span)):view(slot.layout, before)
end

return M
