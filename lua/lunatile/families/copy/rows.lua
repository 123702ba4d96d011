---What a tile looks like from each side of a copy: rows, each a run of memory.
local VECTOR_BYTES = require("lunatile.families.copy.pair").VECTOR_BYTES

local M = {}

---Memory is written in sectors, and one that arrives in two parts costs several times more.
M.SECTOR_BYTES = 32

---Shorter runs are stored in vectors that their alignment allows, however narrow.
local LEAST_RAGGED_BYTES = 64

---A tile is at least this many times as long as its halo.
local HALO_RATIO = 4

---@class lunatile.CopyWrites
---@field box integer[] The tile's extents, halo included.
---@field modes integer How many leading modes make up a run.
---@field run integer Elements in a run.
---@field step integer The same without the halo.
---@field halo_mode integer? Where neighbouring tiles overlap.
---@field vector integer Elements in one store.
---@field grain integer? For ragged rows: whole vectors start and end at multiples of this.
---@field aligned_bytes integer Divides the address of both ends of every run.

---@class lunatile.CopyReads
---@field run integer Elements from a run's first to its last, gaps included.
---@field row_modes integer[] The modes that count rows.
---@field rows integer
---@field chunks integer Loads that cover any row.
---@field aligned integer Divides the address of every run, in elements.
---@field origin integer The lowest offset in the first tile.
---@field strides integer[] Each mode's distance in shared memory.
---@field shared_bytes integer

---The largest power of two that divides every integer that was ORed into `bits`.
---@param bits integer
---@return integer
local function common_power(bits)
  return bits & -bits
end

---ORs together the distances by which a tile's corner can move.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param box integer[]
---@param side "src"|"out"
---@return integer
local function corner_bits(pair, tile, box, side)
  local bits = 0
  for i, mode in ipairs(pair.modes) do
    if box[i] < mode.extent then
      bits = bits | tile[i] * mode[side] | (mode.extent - box[i]) * mode[side]
    end
  end
  return bits
end

---@param pair lunatile.CopyPair
---@param tile integer[]
---@return lunatile.CopyWrites
function M.writes(pair, tile)
  local modes, out = pair.modes, pair.out
  local count, run = 0, 1
  while modes[count + 1] and modes[count + 1].out == run and tile[count + 1] > 1 do
    count = count + 1
    run = run * tile[count]
    if tile[count] < modes[count].extent then
      break
    end
  end

  -- No spec promises more than a vector's alignment, but a tensor with that much usually has more.
  local sector, vector = M.SECTOR_BYTES // out.bytes, out.vector
  local bits = (out.align < VECTOR_BYTES and out.align // out.bytes or sector) | out.origin | run
    | corner_bits(pair, tile, tile, "out")
  for i = count + 1, #modes do
    bits = bits | modes[i].out
  end
  local aligned = common_power(bits)
  local writes = {
    box = tile, modes = count, run = run, step = run, vector = math.min(vector, aligned),
    aligned_bytes = aligned * out.bytes,
  }
  if aligned == sector or run * out.bytes < LEAST_RAGGED_BYTES then
    return writes
  end

  local last = modes[count]
  local halo = (sector - 2) // last.out + 1
  if tile[count] + halo < last.extent and halo * HALO_RATIO <= tile[count] then
    writes.box = table.move(tile, 1, #tile, 1, {})
    writes.box[count] = tile[count] + halo
    writes.run, writes.halo_mode = run + halo * last.out, count
    writes.vector, writes.grain = vector, sector
  elseif aligned < vector then
    writes.vector, writes.grain = vector, run >= sector * sector and sector or vector
  end
  return writes
end

---Lays the tile out in shared memory in the source's order. A run keeps its strides, small gaps and
---all. Rows are padded so that every stride equals the source's modulo a chunk, and so that no
---chunk holds parts of two rows.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param box integer[]
---@return lunatile.CopyReads
function M.reads(pair, tile, box)
  local modes, src = pair.modes, pair.src
  local chunk = VECTOR_BYTES // src.bytes
  local run, rows, origin, row_modes, strides = 1, 1, src.origin, {}, {}
  local bits = src.align // src.bytes | chunk | corner_bits(pair, tile, box, "src")
  for _, i in ipairs(pair.by_source) do
    if box[i] > 1 then
      local distance = math.abs(modes[i].src)
      origin = origin + math.min(modes[i].src, 0) * (box[i] - 1)
      if rows == 1 and distance < run + chunk then
        strides[i], run = distance, run + distance * (box[i] - 1)
      else
        row_modes[#row_modes + 1], rows, bits = i, rows * box[i], bits | distance
      end
    end
  end

  local aligned = common_power(bits | origin)
  local slack = chunk - aligned
  local span = run + -run % aligned
  local chunks = (span + slack - 1) // chunk + 1
  for _, i in ipairs(row_modes) do
    strides[i] = span + slack + (math.abs(modes[i].src) - span - slack) % chunk
    span = span + strides[i] * (box[i] - 1)
  end
  -- A gather may read one word too far, and a swizzle moves chunks within 128 bytes.
  local bytes = (span + slack) * src.bytes + 4
  return {
    run = run, row_modes = row_modes, rows = rows, chunks = chunks, aligned = aligned,
    origin = origin, strides = strides, shared_bytes = bytes + -bytes % 128,
  }
end

---How many tiles cover each mode, and all of them.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param box integer[]
---@return integer[] counts
---@return integer blocks
function M.counts(pair, tile, box)
  local counts, blocks = {}, 1
  for i, mode in ipairs(pair.modes) do
    counts[i] = (mode.extent - box[i] + tile[i] - 1) // tile[i] + 1
    blocks = blocks * counts[i]
  end
  return counts, blocks
end

---The modes that have several tiles, in the order in which consecutive blocks advance along them:
---the two sides take turns to give their nearest one.
---@param pair lunatile.CopyPair
---@param counts integer[]
---@param first "out"|"src"
---@return integer[]
function M.block_order(pair, counts, first)
  local order, taken, by_source = {}, {}, pair.by_source
  local next_out, next_src, source_turn = 1, 1, first == "src"
  while true do
    while taken[next_out] or counts[next_out] == 1 do
      next_out = next_out + 1
    end
    while taken[by_source[next_src]] or counts[by_source[next_src]] == 1 do
      next_src = next_src + 1
    end
    if next_out > #counts then
      return order
    end
    local mode = source_turn and by_source[next_src] or next_out
    order[#order + 1], taken[mode], source_turn = mode, true, not source_turn
  end
end

return M
