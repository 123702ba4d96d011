---Finds what is wrong with one partition. A position is a 1-D index of (thread, values..., block).
local byte_swizzle = require "lunatile.algebra.byte_swizzle"
local core = require "lunatile.core"
local layouts = require "lunatile.tiling.layouts"
local lt = require "lunatile.algebra"
local tables = require "lunatile.support.tables"
local M = {}

local WARP, SECTOR_BYTES = 32, 32
local MOST_SEARCHED = 1 << 16

---@class lunatile.Fault
---@field kind "bounds"|"overlap"|"unwritten"|"vector"|"shared"|"geometry"|"banks"|"coalescing"
---@field message string
---@field partition string?
---@field thread integer?
---@field value integer? A 1-D index of all the modes that the thread sees.
---@field block integer?
---@field element integer[]? Its coordinate in the array.

---@param partition lunatile.Partition
---@param position integer
---@return string who
---@return integer thread
---@return integer value
---@return integer block
local function locate(partition, position)
  local thread, value, block =
    table.unpack(lt.idx2crd(position, { partition.threads, lt.size(partition.sizes), 1 }))
  local where = partition.array.block:size() > 1 and ("block %d, "):format(block) or ""
  return ("%sthread %d, value %d"):format(where, thread, value), thread, value, block
end

---@param partition lunatile.Partition
---@param kind string An overlap is of the elements held, and any other of those addressed.
---@param position integer
---@param complaint string
---@return lunatile.Fault
local function fault_at(partition, kind, position, complaint)
  local who, thread, value, block = locate(partition, position)
  local index = kind == "overlap" and partition.owners or partition.index
  local element = partition.array:element(index(position))
  return { kind = kind, thread = thread, value = value, block = block, element = element,
    message = ("%s %ss %s(%s), %s"):format(who, partition.access, partition.array.name,
      table.concat(element, ","), complaint) }
end

---@param index lunatile.Layout
---@return {extent: integer, stride: integer, weight: integer}[]
local function leaves_by_stride(index)
  return tables.sorted_by(layouts.leaves(index), function(leaf) return leaf.stride end)
end

---The position at which leaves that do not overlap, in order of stride, give this index.
---@param leaves {extent: integer, stride: integer, weight: integer}[]
---@param index integer
---@return integer
local function position_of(leaves, index)
  local position = 0
  for i = #leaves, 1, -1 do
    local leaf = leaves[i]
    local steps = leaf.stride > 0 and math.min(index // leaf.stride, leaf.extent - 1) or 0
    position, index = position + steps * leaf.weight, index - steps * leaf.stride
  end
  return position
end

---Tiles that overhang are guarded, so only a pattern given by hand can leave its array.
---@param partition lunatile.Partition
---@return lunatile.Fault?
function M.bounds(partition)
  local array = partition.array
  local position = layouts.first_outside(partition.index, array.padded:size())
  return position and fault_at(partition, "bounds", position,
    ("outside the shape %s"):format(lt.product_each(array.layout)))
end

---Distinct elements may still share memory, if the array's own layout overlaps.
---@param partition lunatile.Partition
---@return lunatile.Fault?
local function shared_offset(partition)
  local array, seen = partition.array, {}
  local injective = array.layout:is_injective()
  if injective then
    return nil
  end
  for position = 0, math.min(partition.owners:size(), MOST_SEARCHED) - 1 do
    local index = partition.owners(position)
    local offset = not array:outside(index) and array.padded(index)
    if seen[offset] then
      return fault_at(partition, "overlap", position,
        ("whose offset %d is also written by %s"):format(offset, locate(partition, seen[offset])))
    elseif offset then
      seen[offset] = position
    end
  end
  return { kind = "overlap", message = ("the layout %s of %s %s itself"):format(array.layout,
    array.name, injective == nil and "may overlap" or "overlaps") }
end

---In order of stride, each leaf must begin where those before it end: sooner is an overlap, and
---later a gap. What lies outside the array is neither.
---@param partition lunatile.Partition
---@param blocks integer In the grid.
---@return lunatile.Fault?
function M.written_once(partition, blocks)
  local array, taken, reach = partition.array, {}, 1
  if partition.access ~= "write" then
    return nil
  elseif array.memory == "global" and array.block:size() < blocks then
    return fault_at(partition, "overlap", 0, ("in every one of %d blocks"):format(blocks))
  end
  local sizes, leaves = lt.product_each(array.padded), leaves_by_stride(partition.owners)
  leaves[#leaves + 1] = { stride = array.padded:size(), extent = 1 }
  for _, leaf in ipairs(leaves) do
    while reach < leaf.stride do
      local axis = array:outside(reach)
      if not axis then
        local element = array:element(reach)
        return { kind = "unwritten", element = element,
          message = ("no thread writes %s(%s)"):format(array.name, table.concat(element, ",")) }
      end
      reach = math.max(lt.size { table.unpack(sizes, 1, axis + 1) }, reach + 1)
    end
    if leaf.stride == reach then
      taken[#taken + 1], reach = leaf, reach * leaf.extent
    elseif not array:outside(leaf.stride) then
      return fault_at(partition, "overlap", leaf.weight,
        "as does " .. locate(partition, position_of(taken, leaf.stride)))
    end
  end
  return shared_offset(partition)
end

---@param partition lunatile.Partition
---@param position integer Of any value of the vector.
---@return lunatile.Fault?
local function broken_vector(partition, position)
  local vector, threads, array = partition.vector, partition.threads, partition.array
  local first = position - position // threads % vector * threads
  local start = partition.layout(first)
  if start % vector ~= 0 then
    return fault_at(partition, "vector", first,
      ("whose offset %d is not aligned for a vector of %d"):format(start, vector))
  end
  for step = 1, vector - 1 do
    local at = first + step * threads
    if partition.layout(at) ~= start + step then
      return fault_at(partition, "vector", at, ("whose offset is %d, but its vector of %d needs %d")
        :format(partition.layout(at), vector, start + step))
    elseif array:outside(partition.index(at)) and not array:outside(partition.index(first)) then
      return fault_at(partition, "vector", at,
        ("outside the array, in a vector of %d that starts inside it"):format(vector))
    end
  end
end

---@param partition lunatile.Partition
---@return lunatile.Fault?
function M.vector(partition)
  local vector, array = partition.vector, partition.array
  local bytes = core.types[array.type].bytes
  if partition:widest_vector() >= vector then
    return nil
  elseif vector * bytes > array.align then
    return fault_at(partition, "vector", 0,
      ("which is aligned to %d bytes, in a vector of %d"):format(array.align, vector * bytes))
  elseif partition.sizes[1] % vector ~= 0 then
    return fault_at(partition, "vector", 0,
      ("the first of %d values, which vectors of %d do not divide"):format(partition.sizes[1],
        vector))
  end
  -- The likely places come first: a step along each leaf, and the array's ends.
  local suspects, sizes = { 0 }, lt.product_each(array.padded)
  for _, leaf in ipairs(layouts.leaves(partition.layout:inner())) do
    suspects[#suspects + 1] = leaf.weight
  end
  for _, axis in ipairs(array.overhang) do
    suspects[#suspects + 1] = position_of(leaves_by_stride(partition.index),
      lt.product_each(array.layout)[axis + 1] * lt.size { 1, table.unpack(sizes, 1, axis) })
  end
  for i = 1, #suspects + math.min(partition.index:size(), MOST_SEARCHED) do
    local fault = broken_vector(partition, suspects[i] or i - #suspects - 1)
    if fault then
      return fault
    end
  end
  if partition.index:size() > MOST_SEARCHED then
    return fault_at(partition, "vector", 0,
      ("but vectors of %d cannot be shown to stay whole in %s"):format(vector, partition.layout))
  end
end

---@param partition lunatile.Partition
---@return lunatile.BankReport
---@return lunatile.Fault?
function M.banks(partition)
  local report = lt.banks(partition)
  local conflict = report.conflicts[1]
  return report, conflict and fault_at(partition, "banks",
    conflict.threads[1] + partition.threads * report.value,
    byte_swizzle.advised(("in bank %d, where threads %s collide"):format(conflict.bank,
      table.concat(conflict.threads, ", ")), report.advice))
end

---@param partition lunatile.Partition
---@param first integer The position of a warp's first thread.
---@return lunatile.Fault? fault If the warp touches more sectors than its bytes need.
local function scattered_request(partition, first)
  local bytes, used, seen, total = core.types[partition.array.type].bytes, {}, {}, 0
  local last = first + math.min(WARP, partition.threads - first % partition.threads) - 1
  local function sector(position) return partition.layout(position) * bytes // SECTOR_BYTES end
  local sectors, width = 0, partition.vector * bytes
  for position = first, last do
    local offset, at = partition.layout(position), sector(position)
    if not seen[offset] then
      sectors = sectors + (used[at] and 0 or 1)
      seen[offset], used[at], total = true, (used[at] or 0) + width, total + width
    end
  end
  if (sectors - 1) * SECTOR_BYTES < total then
    return nil
  end
  for position = first, last do
    if used[sector(position)] < SECTOR_BYTES then
      return fault_at(partition, "coalescing", position,
        ("in a sector of which its warp uses %d bytes of %d"):format(used[sector(position)],
          SECTOR_BYTES))
    end
  end
end

---@param partition lunatile.Partition
---@return lunatile.SectorReport
---@return lunatile.Fault?
function M.sectors(partition)
  local report, threads = lt.sectors(partition), partition.threads
  if report.sectors == report.ideal then
    return report, nil
  end
  for value = 0, partition.held:size() // threads - 1, partition.vector do
    for thread = 0, threads - 1, WARP do
      local fault = scattered_request(partition, thread + threads * value)
      if fault then
        return report, fault
      end
    end
  end
  return report, nil
end

return M
