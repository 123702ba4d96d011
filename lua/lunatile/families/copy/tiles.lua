---Proposes tiles for a copy that are contiguous on both sides, over several modes if need be.
local dividing = require("lunatile.algebra.vectors").dividing
local rows = require "lunatile.families.copy.rows"

local M = {}

---A mode that is at most this much longer than the room for it is taken whole.
local STRETCH = 1.25

---A mode with this many tiles wastes little on the last, so its tile need not depend on its extent.
local MANY_TILES = 32

---The tile's extent along a mode: about `room`, in equal parts that keep runs aligned.
---@param pair lunatile.CopyPair
---@param mode lunatile.CopyMode
---@param room integer
---@return integer
local function split(pair, mode, room)
  local most, line = math.max(room, 1), 2 * rows.SECTOR_BYTES
  local quantum =
    line // dividing(line, mode.divisors.src * pair.src.bytes | mode.divisors.out * pair.out.bytes)
  while quantum > 1 and quantum * 2 > most do
    quantum = quantum // 2
  end
  most = most - most % quantum
  local parts = (mode.longest - 1) // most + 1
  if parts >= MANY_TILES or mode.varies then
    return most
  end
  local extent = (mode.longest - 1) // parts + 1
  return extent + -extent % quantum
end

---Takes whole modes, in order, and then part of one, until the tile has about `volume` elements.
---@param pair lunatile.CopyPair
---@param tile integer[]
---@param size integer The tile's size so far.
---@param volume integer
---@param order integer[]? By default the destination's.
---@return integer size
---@return boolean exhausted Whether every mode fitted.
local function grow(pair, tile, size, volume, order)
  for position = 1, #(order or tile) do
    local i = order and order[position] or position
    local mode, others = pair.modes[i], size // tile[i]
    -- Powers of two let the pieces of a dynamic plan share kernels.
    local whole = mode.varies and 1 << math.ceil(math.log(mode.longest, 2)) or mode.longest
    if whole > volume / others * STRETCH then
      tile[i] = math.max(tile[i], split(pair, mode, volume // others))
      return others * tile[i], false
    end
    tile[i], size = whole, others * whole
  end
  return size, true
end

---Takes the destination's leading modes up to a run of `run_bytes`, then the source's up to
---`tile_bytes` in all.
---@param pair lunatile.CopyPair
---@param tile_bytes integer
---@param run_bytes integer
---@return integer[]
function M.propose(pair, tile_bytes, run_bytes)
  local tile = {}
  for i = 1, #pair.modes do
    tile[i] = 1
  end
  local volume = tile_bytes // math.max(pair.pitch, pair.out.bytes)
  local run = grow(pair, tile, 1, math.min(run_bytes // pair.out.bytes, volume))
  local size, exhausted = grow(pair, tile, run, volume, pair.by_source)
  if exhausted then
    grow(pair, tile, size, volume)
  end
  return tile
end

return M
