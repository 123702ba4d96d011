---Facts about the (row, column, batch) layouts of a grouped contraction, and dense ones like them.
local args = require "lunatile.support.args"
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---@generic T: lunatile.Size
---@param a T
---@param b integer
---@return T
function M.ceil_div(a, b)
  return (a + (b - 1)) // b
end

---Has a family decide as it would at the highest extents: `m`, `n`, `k` and `batch` become those
---integers, while the layouts stay over extents, and so rule out what is not right for all of them.
---@param family lunatile.Family
---@return lunatile.Family
function M.deciding_at_bounds(family)
  local bounded = setmetatable({}, { __mode = "k" })
  for _, name in ipairs { "accepts", "configs", "cost", "build" } do
    local method = family[name]
    family[name] = function(problem, ...)
      local highest = problem.highest
      if highest and not bounded[problem] then
        local copy = args.copy(problem, 1)
        copy.m, copy.n, copy.k, copy.batch = highest.m, highest.n, highest.k, highest.batch
        bounded[problem] = copy
      end
      return method(bounded[problem] or problem, ...)
    end
  end
  family.handles.extents = true
  return family
end

---M, N, K and the batch of each launch.
---@param problem lunatile.Problem
---@return lunatile.Size, lunatile.Size, lunatile.Size, lunatile.Size
function M.sizes(problem)
  if not problem.highest then
    return problem.m, problem.n, problem.k, problem.batch
  end
  local out = problem.grouped.out:inner()
  return out:mode(0):size(), out:mode(1):size(), problem.grouped.b:inner():mode(1):size(),
    out:mode(2):size()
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
  local unit = (extent.high(along) * bytes >= 1024 and 128 or 16) // bytes
  local pitch = extent.round_up(along, unit)
  local stride = { pitch, pitch, pitch * across }
  stride[contiguous + 1] = 1
  return lt.layout(shape, stride),
    (extent.high(pitch) + 0.0) * extent.high(across) * extent.high(shape[3]) * bytes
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
