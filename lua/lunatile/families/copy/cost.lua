---Estimates the speed of a tile, and chooses what follows from it: threads, order and prefetch.
---The constants are from timings on an H100. They need only rank the tiles of one copy.
local rows = require "lunatile.families.copy.rows"
local VECTOR_BYTES = require("lunatile.algebra.vectors").WIDEST_BYTES

local M = {}

local BYTES_PER_SECOND, BLOCK_BYTES_PER_SECOND, LAUNCH_SECONDS = 3e12, 40e9, 4e-6
local MOST_TILE_ELEMENTS = 1 << 24

---Prefetching fetches 256 bytes at a time, which is waste at each end of a dense stretch.
local LEAST_PREFETCHED_BYTES = 2048

---How many tiles there are along each side's first split mode. That many blocks lie between two
---neighbours on the other side, if this side comes first in the order of blocks.
---@param pair lunatile.CopyPair
---@param counts integer[]
---@return integer out_count Both are 1 if the sides share that mode.
---@return integer src_count
local function first_counts(pair, counts)
  local out_mode = 1
  while counts[out_mode] == 1 do
    out_mode = out_mode + 1
  end
  for _, i in ipairs(pair.by_source) do
    if i == out_mode then
      break
    elseif counts[i] > 1 then
      return counts[out_mode], counts[i]
    end
  end
  return 1, 1
end

---The time of a tile's index arithmetic, as a share of the time of a plain copy.
---@param pair lunatile.CopyPair
---@param writes lunatile.CopyWrites
---@param reads lunatile.CopyReads
---@param split number The share of rows that have ragged ends.
---@return number
local function arithmetic(pair, writes, reads, split)
  local first, row_modes = writes.box[1], #reads.row_modes
  for i = writes.modes + 1, #writes.box do
    row_modes = row_modes + (writes.box[i] > 1 and 1 or 0)
  end
  local per_element = 0.3 + 0.65 * row_modes / writes.vector
  if writes.modes > 1 and (writes.grain or first % writes.vector ~= 0) then
    per_element = per_element + 0.5 * (first >= writes.vector and 1 or writes.modes - 1)
  end
  return (per_element + 12 * (writes.grain or 0) * split / writes.step)
    / math.max(pair.src.bytes, pair.out.bytes)
end

---Four vectors for each thread, unless more threads would only leave room for fewer blocks.
---@param tile_bytes number
---@param shared_bytes integer
---@param device table
---@return integer
local function threads_for(tile_bytes, shared_bytes, device)
  local blocks = device.shared_bytes_per_sm // (shared_bytes + 1024)
  local most, threads = blocks * 512 >= device.threads_per_sm and 512 or 1024, 128
  while threads < most and threads * 4.5 * VECTOR_BYTES < tile_bytes do
    threads = threads * 2
  end
  return threads
end

---The best config with a given tile.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param order ("out"|"src")? Only this order.
---@return number? seconds
---@return lunatile.CopyConfig|string config Or why the tile cannot run.
function M.estimate(pair, tile, order)
  local volume, device = 1.0, pair.device
  for i = 1, #tile do
    volume = volume * tile[i]
  end
  if volume > MOST_TILE_ELEMENTS then
    return nil, ("the tile has %.0f elements, over the limit of %d")
      :format(volume, MOST_TILE_ELEMENTS)
  end
  local writes = rows.writes(pair, tile)
  local reads = rows.reads(pair, tile, writes.box)
  local counts, blocks = {}, 1
  for i, mode in ipairs(pair.modes) do
    counts[i] = (math.max(mode.longest - writes.box[i], 0) + tile[i] - 1) // tile[i] + 1
    blocks = blocks * counts[i]
  end
  if reads.shared_bytes > device.shared_bytes then
    return nil, ("the tile needs %d bytes of shared memory, but a block has %d")
      :format(reads.shared_bytes, device.shared_bytes)
  elseif blocks >= 1 << 31 then
    return nil, ("%d tiles are more than a grid holds"):format(blocks)
  end

  -- Each term is a share of the time of a plain copy. A run costs most at its ends, and more still
  -- if it ends inside a sector or a line whose other part is moved much earlier or later.
  local tile_bytes = volume * math.max(pair.src.bytes, pair.out.bytes)
  local read = reads.run * pair.src.bytes
  local written = math.max(writes.step * pair.out.bytes, rows.SECTOR_BYTES)
  local loaded = reads.rows * reads.chunks * VECTOR_BYTES / tile_bytes
  local odd_reads = (reads.aligned * pair.src.bytes < VECTOR_BYTES or read % 64 ~= 0) and 1 or 0
  local odd_writes = writes.aligned_bytes < rows.SECTOR_BYTES and 1 or 0
  local split = writes.halo_mode and 1 / counts[writes.halo_mode] or odd_writes
  local fixed = 1.03 + 0.3 * (blocks / pair.size * volume - 1) + 0.15 * math.max(loaded - 1, 0)
    + (3 + (written % 64 ~= 0 and 8 or 0) + 50 * split) / written
    + 0.012 * tile_bytes / 65536 + 60 / tile_bytes
  local computing = arithmetic(pair, writes, reads, split) * (tile_bytes > 48000 and 1.2 or 1)
  local out_count, src_count = first_counts(pair, counts)

  local least, config = math.huge, {
    tile = tile, threads = threads_for(tile_bytes, reads.shared_bytes, device),
  }
  for turn = order == "src" and 2 or 1, order == "out" and 1 or 2 do
    -- How much of L2 is replaced between a tile and its neighbour on each side.
    local src_wait = math.min((turn == 1 and out_count or 1) * 2 * tile_bytes / device.l2_bytes, 1)
    local out_wait = math.min((turn == 2 and src_count or 1) * 2 * tile_bytes / device.l2_bytes, 1)
    local prefetch = src_wait <= 0.26 and pair.dense >= LEAST_PREFETCHED_BYTES // pair.src.bytes
    local reading = math.min(700 / read, 12) * (prefetch and 0.6 or 1) + 2
      + src_wait * (12 + 25 * odd_reads)
    local moving = fixed + math.min(loaded, 1) * reading / math.max(read, VECTOR_BYTES)
      + out_wait * (40 + 50 * odd_writes) / written + 0.04 * out_wait
    local share = (moving ^ 4 + computing ^ 4) ^ 0.25
    if share < least then
      least, config.order, config.prefetch = share, turn == 1 and "out" or "src", prefetch
    end
  end
  return LAUNCH_SECONDS + tile_bytes / BLOCK_BYTES_PER_SECOND
    + least * pair.size * (pair.src.bytes + pair.out.bytes) / BYTES_PER_SECOND, config
end

return M
