---What the families that copy and fill share: they visit the output in memory order.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

local THREADS, PER_THREAD = 256, 4

---How the generic CUDA kernels divide the work.
M.constants = { THREADS = THREADS, PER_THREAD = PER_THREAD }

---A permutation of the layout's 1-D indices that takes its leaves by rising stride.
---@param layout lunatile.Layout|lunatile.Composed
---@param other lunatile.SizedLayout? If it is over extents and cannot follow, no index moves.
---@return lunatile.Layout
function M.memory_order(layout, other)
  local extents = layout:inner():leaves()
  local _, strides = over_extents.highest(layout):inner():leaves()
  local leaves, step = {}, 1
  for i, extent in ipairs(extents) do
    leaves[i] = { extent = extent, step = step, place = i, distance = math.abs(strides[i]) }
    step = step * extent
  end
  table.sort(leaves, function(a, b)
    return a.distance < b.distance or a.distance == b.distance and a.place < b.place
  end)
  local shape, stride = {}, {}
  for i, leaf in ipairs(leaves) do
    shape[i], stride[i] = leaf.extent, leaf.step
  end
  local order = algebra.coalesce(algebra.layout(shape, stride))
  return over_extents.is(other) and not over_extents.permuted(other:inner(), order)
    and algebra.layout(step) or order
end

---The function i -> layout(order(i)), with one mode.
---@param layout lunatile.Layout|lunatile.Composed
---@param order lunatile.Layout
---@return lunatile.Layout|lunatile.Composed
function M.reorder(layout, order)
  local inner = over_extents.permuted(layout:inner(), order)
  if inner then
    return layout:with_inner(algebra.make_layout(algebra.coalesce(inner)))
  end
  return algebra.composed(layout, 0, algebra.make_layout(order))
end

---The launch geometry of a generic CUDA kernel that writes `out`.
---@param out lunatile.Spec
---@return table
function M.geometry(out)
  return { grid = (out:layout():size() - 1) // (THREADS * PER_THREAD) + 1, block = THREADS }
end

---@param layout lunatile.Layout|lunatile.Composed
---@return boolean
local function has_neighbours(layout)
  local extents, strides = layout:inner():leaves()
  for i, stride in ipairs(strides) do
    if extents[i] > 1 and math.abs(stride) == 1 then
      return true
    end
  end
  return false
end

---Rough seconds for a generic CUDA kernel: a launch, then every operand at 1 TB/s. Narrow
---elements go no faster than those of 4 bytes, and scattered ones count twice, as the memory
---around them is read first.
---@param problem table
---@return number
function M.cuda_cost(problem)
  local out = (problem.highest or problem).operands.out
  local bytes = has_neighbours(out:layout()) and 0 or core.types[out:type()].bytes
  for _, operand in pairs(problem.operands) do
    bytes = bytes + core.types[operand:type()].bytes
  end
  return 3e-6 + out:layout():size() * 1e-12 * math.max(bytes, 8)
end

return M
