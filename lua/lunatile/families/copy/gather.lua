---How threads collect the destination's vectors from shared memory, and the swizzle that keeps them
---out of each other's banks.
local args = require "lunatile.support.args"
local lt = require "lunatile.algebra"
local SECTOR_BYTES = require("lunatile.families.copy.rows").SECTOR_BYTES
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.algebra.vectors"

local M = {}

local WARP, WORD_BYTES = 32, 4

---@class lunatile.CopyGather
---@field run_modes integer[]
---@field row_modes integer[] The modes that count the destination's rows.
---@field row lunatile.Layout From such a row to shared memory.
---@field run lunatile.Layout From a position in the row to shared memory.
---@field origin integer Keeps their sum from being negative.
---@field vectors integer Stores in a row.
---@field item_row lunatile.Layout From a store's number to its row.
---@field item_position lunatile.Layout From a store's number to its position.
---@field separable boolean Whether run(p + i) == run(p) + run(i) within every vector.
---@field common integer Elements that one read of shared memory collects.
---@field sliding boolean Whether a vector is contiguous in shared memory, but not aligned to words.
---@field swizzle lunatile.Swizzle On bytes.

---The layout of some modes, or 1:0 of none.
---@param modes integer[]
---@param extents lunatile.Size[]
---@param strides table<integer, lunatile.Size> 0 where there is none.
---@return lunatile.Layout
function M.layout_of(modes, extents, strides)
  local shape, stride = { 1 }, { 0 }
  for position, i in ipairs(modes) do
    shape[position], stride[position] = extents[i], strides[i] or 0
  end
  return lt.layout(shape, stride)
end

---The swizzle of whole chunks under which the first warp's first read has the fewest conflicts.
---@param gather lunatile.CopyGather
---@param bytes integer Of an element.
---@param shared_bytes integer
---@param items lunatile.Layout From a store's number to position + row * the length of a run.
---@return lunatile.Swizzle
local function choose_swizzle(gather, bytes, shared_bytes, items)
  local common, tile = gather.common, lt.layout(shared_bytes // bytes)
  local warp = lt.composed(lt.make_layout(lt.layout(common), items), 0,
    lt.row_major { math.min(WARP, items:size()), common })
  -- The last mode takes a position past the end of the last row back to the first.
  local staged = lt.make_layout(gather.run, gather.row, lt.layout(WARP, 0))
  local chunk = vectors.WIDEST_BYTES // bytes
  local swizzle = lt.find_swizzle {
    tile = tile, type = bytes, vector = { write = chunk, read = common }, report = false,
    write = lt.layout({ 1, chunk }, { 0, 1 }),
    read = lt.composed(tile, gather.origin, lt.composed(staged, 0, warp)),
  }
  return ((lt.composed(swizzle, 0, tile):downcast(bytes) --[[@as any]]):parts())
end

---@param pair lunatile.CopyPair
---@param writes lunatile.CopyWrites
---@param reads lunatile.CopyReads
---@return lunatile.CopyGather
function M.of(pair, writes, reads)
  local box, bytes = writes.box, pair.src.bytes
  local run_modes, row_modes, strides, origin = {}, {}, {}, 0
  for i = 1, #box do
    strides[i] = reads.strides[i] or 0
    origin = origin - math.min(strides[i], 0) * (box[i] - 1)
    if box[i] > 1 then
      table.insert(i <= writes.modes and run_modes or row_modes, i)
    end
  end
  -- Rows that fill sectors may be stored in any order. In the source's, neighbours share words.
  if writes.run * pair.out.bytes >= SECTOR_BYTES then
    row_modes = tables.sorted_by(row_modes, function(i) return math.abs(strides[i]) end)
  end
  local run = M.layout_of(run_modes, box, strides)
  local gather = {
    run_modes = run_modes, row_modes = row_modes,
    row = M.layout_of(row_modes, box, strides),
    run = reads.drifting and run or lt.coalesce(run), -- Each mode has its own drift.
    origin = origin,
    vectors = (writes.run - writes.run % (writes.grain or 1)) // writes.vector,
  }
  gather.separable = gather.run:rank() == 1
    or not writes.grain and args.try(lt.logical_divide, gather.run, writes.vector)
  gather.common = (writes.grain or not gather.separable) and 1
    or vectors.along(lt.make_layout(run, gather.row), 0,
      vectors.dividing(math.min(writes.vector, reads.aligned), origin))
  gather.sliding = gather.common * bytes < WORD_BYTES and writes.vector * bytes > WORD_BYTES
    and lt.coalesce(run) == lt.layout(writes.run, 1)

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

  -- Each ragged row's body starts a little later than the one before.
  local pitch = together > 1 and pair.modes[row_modes[1]].divisors.out or 0
  local next_row = writes.run + -pitch % (writes.grain or 1)
  gather.swizzle = choose_swizzle(gather, bytes, reads.shared_bytes,
    lt.layout(shape, { writes.vector, next_row, lanes * writes.vector, together * writes.run }))
  return gather
end

return M
