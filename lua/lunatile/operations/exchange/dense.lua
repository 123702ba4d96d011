---A tensor as a plain array in host memory.
local devices = require "lunatile.tensor.device"
local lt = require "lunatile.algebra"
local operations = require "lunatile.operations"

local M = {}

---A new CPU vector of the tensor's elements, in the memory order of a compact layout.
---@param tensor lunatile.Tensor
---@param layout lunatile.Layout
---@return lunatile.Tensor
function M.elements(tensor, layout)
  local host <close> = devices.device "cpu":tensor(tensor:type(), layout, { zero = false })
  return operations.copy(host, tensor):view(lt.layout(layout:size()))
end

return M
