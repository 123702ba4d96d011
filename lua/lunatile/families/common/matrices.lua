---Facts about the (row, column, batch) layouts of a grouped contraction, and dense ones like them.
local lt = require "lunatile.algebra"

local M = {}

---@param a integer
---@param b integer
---@return integer
function M.ceil_div(a, b)
  return (a + b - 1) // b
end

---The matrix mode that holds the smallest stride. Ties go to mode 1.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer mode
---@return number stride Its magnitude; infinite if neither mode moves.
function M.fastest_mode(layout)
  local smallest = {}
  for mode = 0, 1 do
    smallest[mode] = math.huge
    local extents, strides = layout:inner():mode(mode):leaves()
    for i, stride in ipairs(strides) do
      if extents[i] > 1 and stride ~= 0 then
        smallest[mode] = math.min(smallest[mode], math.abs(stride))
      end
    end
  end
  local mode = smallest[0] < smallest[1] and 0 or 1
  return mode, smallest[mode]
end

---Matrices that are dense but for their pitch. Lines start on 16 bytes, and long ones on 128, which
---loads fastest.
---@param element string
---@param shape integer[] Rows, columns and batch.
---@param contiguous integer
---@return lunatile.Layout
---@return number bytes
function M.pitched(element, shape, contiguous)
  local bytes = lt.types[element].bytes
  local along, across = shape[contiguous + 1], shape[2 - contiguous]
  local unit = (along * bytes >= 1024 and 128 or 16) // bytes
  local pitch = M.ceil_div(along, unit) * unit
  local stride = { pitch, pitch, pitch * across }
  stride[contiguous + 1] = 1
  return lt.layout(shape, stride), (pitch + 0.0) * across * shape[3] * bytes
end

---Pitched matrices with their lines as long as the pitch, so that they end on whole vectors.
---@param dense lunatile.Layout
---@param contiguous integer
---@return lunatile.Layout
function M.padded(dense, contiguous)
  local extents, strides = dense:leaves()
  extents[contiguous + 1] = strides[2 - contiguous]
  return lt.layout(extents, strides)
end

return M
