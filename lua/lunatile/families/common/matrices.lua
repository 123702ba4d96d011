---Facts about the (row, column, batch) layouts of a grouped contraction, and dense ones like them.
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"
local packing = require "lunatile.support.packing"
local tma = require "lunatile.tiling.tma"

local M = {}

---M, N, K and the batch of each launch.
---@param problem lunatile.Problem
---@return lunatile.Size, lunatile.Size, lunatile.Size, lunatile.Size
function M.sizes(problem)
  local m, n, batch = table.unpack(over_extents.sizes(problem.grouped.out))
  return m, n, problem.grouped.b:inner():mode(1):size(), batch
end

---The bytes of each operand's elements, at the highest extents.
---@param problem lunatile.Problem
---@return table<string, number>
function M.bytes(problem)
  local bytes = {}
  for name, spec in pairs((problem.highest or problem).operands) do
    bytes[name] = packing.bytes(spec:type(), spec:layout():size() + 0.0)
  end
  return bytes
end

---The matrix mode that holds the smallest stride. Ties go to mode 1.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer mode
---@return number stride Its magnitude; infinite if neither mode moves.
function M.fastest_mode(layout)
  local smallest = {}
  for mode = 0, 1 do
    smallest[mode] = math.huge
    local extents, strides = over_extents.highest(layout):inner():mode(mode):leaves()
    for i, stride in ipairs(strides) do
      if extents[i] > 1 and stride ~= 0 then
        smallest[mode] = math.min(smallest[mode], math.abs(stride))
      end
    end
  end
  local mode = smallest[0] < smallest[1] and 0 or 1
  return mode, smallest[mode]
end

---Matrices that are dense but for their pitch.
---@param element string
---@param shape integer[] Rows, columns and batch.
---@param contiguous integer
---@return lunatile.Layout
---@return number bytes
---@return lunatile.Layout padded With lines as long as the pitch, so they end on whole vectors.
function M.pitched(element, shape, contiguous)
  local bytes = lt.types[element].bytes
  local along, across = shape[contiguous + 1], shape[2 - contiguous]
  local pitch = tma.pitch(element, along)
  local stride, padded = { pitch, pitch, pitch * across }, { table.unpack(shape) }
  stride[contiguous + 1], padded[contiguous + 1] = 1, pitch
  return lt.layout(shape, stride),
    (extent.high(pitch) + 0.0) * extent.high(across) * extent.high(shape[3]) * bytes,
    lt.layout(padded, stride)
end

return M
