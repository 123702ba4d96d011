---Tensors to time or check a plan on.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local poison = require("lunatile.operations.reference").poison

local M = {}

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
  return (seed and span:randn(seed) or poison(span)):view(slot.layout, before)
end

return M
