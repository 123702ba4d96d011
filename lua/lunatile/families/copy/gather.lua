---How threads collect the destination's vectors from shared memory, and the swizzle that keeps them
---out of each other's banks.
local lt = require "lunatile.algebra"
local VECTOR_BYTES = require("lunatile.families.copy.pair").VECTOR_BYTES
local SECTOR_BYTES = require("lunatile.families.copy.rows").SECTOR_BYTES

local M = {}

local WARP, BANKS, WORD_BYTES = 32, 32, 4

---@class lunatile.CopyGather
---@field row_modes integer[] The modes that count the destination's rows.
---@field row lunatile.Layout From such a row to shared memory.
---@field run lunatile.Layout From a position in the row to shared memory.
---@field origin integer Keeps their sum from being negative.
---@field vectors integer Stores in a row.
---@field item_row lunatile.Layout From a store's number to its row.
---@field item_position lunatile.Layout From a store's number to its position.
---@field items lunatile.Layout Both at once: position + row * the length of a run.
---@field separable boolean Whether run(p + i) == run(p) + run(i) within every vector.
---@field common integer Elements that one read of shared memory collects.
---@field sliding boolean Whether a vector is contiguous in shared memory, but not aligned to words.
---@field swizzle lunatile.Swizzle On bytes.

---The layout of some modes, or 1:0 of none.
---@param modes integer[]
---@param extents integer[]
---@param stride_of fun(mode: integer): integer
---@return lunatile.Layout
function M.layout_of(modes, extents, stride_of)
  local shape, stride = { 1 }, { 0 }
  for position, i in ipairs(modes) do
    shape[position], stride[position] = extents[i], stride_of(i)
  end
  return lt.layout(shape, stride)
end

---@param run lunatile.Layout Coalesced.
---@param vector integer
---@return boolean
local function is_separable(run, vector)
  for _, extent in ipairs((run:leaves())) do
    if extent % vector == 0 then
      return true
    elseif vector % extent ~= 0 then
      return false
    end
    vector = vector // extent
  end
  return true
end

---The longest aligned vector that is contiguous in both the tile and the destination.
---@param gather lunatile.CopyGather
---@param most integer A power of two.
---@return integer
local function common_vector(gather, most)
  local extents, strides = gather.run:leaves()
  if not gather.separable or strides[1] ~= 1 then
    return 1
  end
  local bits = most | extents[1] | gather.origin
  for i = 2, #strides do
    bits = bits | strides[i]
  end
  for _, stride in ipairs((select(2, gather.row:leaves()))) do
    bits = bits | stride
  end
  return bits & -bits
end

---The swizzle of 16-byte chunks under which the first warp's first read takes the fewest passes.
---lt.find_swizzle searches more widely, but would take a third of the time that planning does.
---@param gather lunatile.CopyGather
---@param bytes integer Of an element.
---@param slide fun(lane: integer): integer How far a ragged row moves that lane's read.
---@return lunatile.Swizzle
local function choose_swizzle(gather, bytes, slide)
  local lanes = math.min(WARP, WARP * WORD_BYTES // (gather.common * bytes), gather.item_row:size())
  local addresses, staged = {}, lt.composed(lt.make_layout(gather.run, gather.row), 0, gather.items)
  for lane = 0, lanes - 1 do
    addresses[lane + 1] = (gather.origin + staged(lane) + slide(lane)) * bytes
  end
  local best, fewest = 0, math.huge
  for _, shift in ipairs { 0, 3, 4, 5, 6, 7, 8, 9 } do
    local seen, load, passes = {}, {}, 0
    for _, address in ipairs(addresses) do
      local word = (address ~ (shift > 0 and address >> shift & 0x70 or 0)) // WORD_BYTES
      if not seen[word] then
        local count = (load[word % BANKS] or 0) + 1
        seen[word], load[word % BANKS], passes = true, count, count > passes and count or passes
        if passes == fewest then
          break
        end
      end
    end
    if passes < fewest then
      best, fewest = shift, passes
    end
    if fewest <= (gather.common * bytes < WORD_BYTES and 1 or 2) then -- Fewer would gain nothing.
      break
    end
  end
  return best == 0 and lt.swizzle(0, 4, 3) or lt.swizzle(3, 4, best)
end

---@param pair lunatile.CopyPair
---@param writes lunatile.CopyWrites
---@param reads lunatile.CopyReads
---@return lunatile.CopyGather
function M.of(pair, writes, reads)
  local box, bytes = writes.box, pair.src.bytes
  local run_modes, row_modes, strides, origin = {}, {}, {}, 0
  for i, mode in ipairs(pair.modes) do
    strides[i] = (reads.strides[i] or 0) * (mode.src < 0 and -1 or 1)
    origin = origin - math.min(strides[i], 0) * (box[i] - 1)
    if box[i] > 1 then
      table.insert(i <= writes.modes and run_modes or row_modes, i)
    end
  end
  -- Rows that fill sectors may be stored in any order. In the source's, neighbours share words.
  if writes.run * pair.out.bytes >= SECTOR_BYTES then
    table.sort(row_modes, function(i, j)
      local a, b = math.abs(strides[i]), math.abs(strides[j])
      return a < b or a == b and i < j
    end)
  end
  local function stride_of(i) return strides[i] end
  local gather = {
    row_modes = row_modes,
    row = M.layout_of(row_modes, box, stride_of),
    run = lt.coalesce(M.layout_of(run_modes, box, stride_of)),
    origin = origin,
    vectors = (writes.run - writes.run % (writes.grain or 1)) // writes.vector,
  }
  gather.separable = gather.run:rank() == 1
    or not writes.grain and is_separable(gather.run, writes.vector)
  gather.common = writes.grain and 1
    or common_vector(gather, math.min(writes.vector, reads.aligned, VECTOR_BYTES // bytes))
  gather.sliding = gather.common * bytes < WORD_BYTES and writes.vector * bytes > WORD_BYTES
    and gather.run == lt.layout(writes.run, 1)

  -- A warp takes part of each of several rows, if its lanes would otherwise meet in a few banks.
  -- Ragged rows of narrow elements take the most reads, and no swizzle spreads them well.
  local together = writes.grain and bytes < WORD_BYTES and 4 or 2
  local rows, lanes = gather.row:size(), WARP // together
  if gather.vectors % lanes ~= 0 or rows % together ~= 0 or gather.common > 1 or gather.sliding then
    lanes, together = gather.vectors, 1
  end
  local shape = { lanes, together, gather.vectors // lanes, rows // together }
  gather.item_row = lt.coalesce(lt.layout(shape, { 0, 1, 0, together }))
  gather.item_position =
    lt.coalesce(lt.layout(shape, { writes.vector, 0, lanes * writes.vector, 0 }))
  gather.items = lt.layout(shape,
    { writes.vector, writes.run, lanes * writes.vector, together * writes.run })
  local pitch = together > 1 and pair.modes[row_modes[1]].out or 0
  gather.swizzle = choose_swizzle(gather, bytes, function(lane)
    return -(lane // lanes * pitch) % (writes.grain or 1) * strides[1]
  end)
  return gather
end

return M
