---What a tile looks like from each side of a copy: rows, each a run of memory. A mode that may
---be clipped is the last of its run.
local extents = require "lunatile.algebra.extent"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.algebra.vectors"

local M = {}

local VECTOR_BYTES, dividing = vectors.WIDEST_BYTES, vectors.dividing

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
---@field last_mode integer? Of the run.
---@field row_modes integer[] The modes that count rows.
---@field rows integer
---@field chunks integer Loads that cover any row.
---@field aligned integer Divides the address of every run, in elements.
---@field drifting boolean Whether only a launch knows where in a chunk each row starts, given where
---the first does.
---@field origin lunatile.Size The lowest offset in the first row.
---@field strides integer[] Each mode's stride in shared memory.
---@field shared_bytes integer

---ORs together the distances by which a tile's corner can move.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param box integer[]
---@param side "src"|"out"
---@return integer
local function corner_bits(pair, tile, box, side)
  local bits = 0
  for i, mode in ipairs(pair.modes) do
    if mode.varies then
      bits = bits | (tile[i] | box[i] | extents.divisor(mode.extent)) * mode.divisors[side]
    elseif box[i] < mode.longest then
      bits = bits | (tile[i] | mode.longest - box[i]) * mode.divisors[side]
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
    if tile[count] ~= modes[count].extent then
      break
    end
  end

  -- No spec promises more than a vector's alignment, but a tensor with that much usually has more.
  local sector, vector = M.SECTOR_BYTES // out.bytes, out.vector
  local bits = (out.align < VECTOR_BYTES and out.align // out.bytes or sector) | run
    | corner_bits(pair, tile, tile, "out")
  for i = count + 1, #modes do
    bits = bits | modes[i].divisors.out
  end
  local aligned = dividing(sector | bits, out.origin)
  local writes = {
    box = tile, modes = count, run = run, step = run, vector = math.min(vector, aligned),
    aligned_bytes = aligned * out.bytes,
  }
  if aligned == sector or run * out.bytes < LEAST_RAGGED_BYTES then
    return writes
  end

  local stride = run // tile[count]
  local halo = (sector - 2) // stride + 1
  if tile[count] + halo < modes[count].room and halo * HALO_RATIO <= tile[count] then
    writes.box = table.move(tile, 1, #tile, 1, {})
    writes.box[count] = tile[count] + halo
    writes.run, writes.halo_mode = run + halo * stride, count
    writes.vector, writes.grain = vector, sector
  elseif aligned < vector then
    writes.vector, writes.grain = vector, run >= sector * sector and sector or vector
  end
  return writes
end

---Lays the tile out in shared memory in the source's order. A run keeps its strides, small gaps and
---all. Rows are padded so that every stride equals the source's modulo a chunk, and so that no
---chunk holds parts of two rows. Rows that drift each have whole chunks of their own.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param box integer[]
---@return lunatile.CopyReads
function M.reads(pair, tile, box)
  local modes, src = pair.modes, pair.src
  local chunk = VECTOR_BYTES // src.bytes
  local run, rows, origin, row_modes, strides = 1, 1, src.origin, {}, {}
  local bits, last_mode = src.align // src.bytes | corner_bits(pair, tile, box, "src"), nil
  local is_open, drifting = true, false
  for _, i in ipairs(pair.by_source) do
    if box[i] > 1 then
      local mode = modes[i]
      local is_fixed = math.type(mode.src) ~= nil
      if is_open and is_fixed and mode.distance < run + chunk then
        origin = mode.src < 0 and origin + mode.src * (box[i] - 1) or origin
        strides[i], run = mode.src, run + mode.distance * (box[i] - 1)
        last_mode, is_open = i, not mode.varies
      else
        row_modes[#row_modes + 1], rows, bits = i, rows * box[i], bits | mode.divisors.src
        is_open, drifting = false, drifting or not is_fixed and mode.divisors.src % chunk ~= 0
      end
    end
  end

  local aligned = dividing(chunk | bits, origin)
  local slack = chunk - aligned
  local span = run + -run % aligned
  local chunks = (span + slack - 1) // chunk + 1
  for _, i in ipairs(row_modes) do
    local residue = not drifting and math.type(modes[i].src) and modes[i].src or 0
    strides[i] = span + slack + (residue - span - slack) % chunk
    span = span + strides[i] * (box[i] - 1)
  end
  -- A gather may read one word too far, and a swizzle moves chunks within 128 bytes.
  local bytes = (span + slack) * src.bytes + 4
  return {
    run = run, last_mode = last_mode, row_modes = row_modes, rows = rows, chunks = chunks,
    aligned = aligned, drifting = drifting, origin = origin, strides = strides,
    shared_bytes = bytes + -bytes % 128,
  }
end

---The modes along which a tile's corner moves, in the order in which consecutive blocks advance
---along them: the two sides take turns to give their nearest one.
---@param pair lunatile.CopyPair
---@param box integer[]
---@param first "out"|"src"
---@return integer[]
function M.block_order(pair, box, first)
  local order, taken, left = {}, {}, {}
  for i, mode in ipairs(pair.modes) do
    taken[i] = box[i] == mode.extent
    left[#left + 1] = not taken[i] and i or nil
  end
  local function nearest(modes)
    return tables.map(modes, function(i) return not taken[i] and i end)[1]
  end
  for turn = 1, #left do
    order[turn] = (turn % 2 == 1) == (first == "src") and nearest(pair.by_source) or nearest(left)
    taken[order[turn]] = true
  end
  return order
end

return M
