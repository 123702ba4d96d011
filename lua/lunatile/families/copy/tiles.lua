---Proposes tiles for a copy that are contiguous on both sides, over several modes if need be.
local rows = require "lunatile.families.copy.rows"
local VECTOR_BYTES = require("lunatile.families.copy.pair").VECTOR_BYTES

local M = {}

---The lengths of run to try in the destination.
local RUN_BYTES = { 128, 256, 512, 1024, 4096 }

---A mode that is at most this much longer than the room for it is taken whole.
local STRETCH = 1.25

---A mode with this many tiles wastes little on the last, so its tile need not depend on its extent.
local MANY_TILES = 32

---The tile's extent along a mode: about `room`, in equal parts that keep runs aligned.
---@param pair lunatile.CopyPair
---@param mode lunatile.CopyMode
---@param room number
---@return integer
local function split(pair, mode, room)
  if mode.extent <= room * STRETCH then
    return mode.extent
  end
  local most = math.max(math.floor(room), 1)
  local step_bytes = mode.src * pair.src.bytes | mode.out * pair.out.bytes | 2 * rows.SECTOR_BYTES
  local quantum = 2 * rows.SECTOR_BYTES // (step_bytes & -step_bytes)
  while quantum > 1 and quantum * 2 > most do
    quantum = quantum // 2
  end
  most = most - most % quantum
  local parts = (mode.extent - 1) // most + 1
  if parts >= MANY_TILES then
    return most
  end
  local extent = (mode.extent - 1) // parts + 1
  return extent + -extent % quantum
end

---Takes the destination's leading modes up to a run of `run_bytes`, then the source's up to
---`tile_bytes` in all.
---@param pair lunatile.CopyPair
---@param tile_bytes integer
---@param run_bytes integer
---@return integer[]
local function grown(pair, tile_bytes, run_bytes)
  local modes, tile, by_out, size = pair.modes, {}, {}, 1
  for i = 1, #modes do
    tile[i], by_out[i] = 1, i
  end
  ---@param order integer[]
  ---@param volume integer
  ---@return boolean exhausted Whether every mode fitted.
  local function grow(order, volume)
    for _, i in ipairs(order) do
      local others = size // tile[i]
      tile[i] = math.max(tile[i], split(pair, modes[i], volume / others))
      size = others * tile[i]
      if tile[i] < modes[i].extent then
        return false
      end
    end
    return true
  end

  -- The gaps between the elements of a strided source take room too.
  local nearest = modes[pair.by_source[1]]
  local pitch = math.min(math.abs(nearest and nearest.src or 1) * pair.src.bytes, VECTOR_BYTES)
  local volume = tile_bytes // math.max(pitch, pair.out.bytes)
  grow(by_out, math.min(run_bytes // pair.out.bytes, volume))
  if grow(pair.by_source, volume) then
    grow(by_out, volume)
  end
  return tile
end

---The distinct proposals of one size.
---@param pair lunatile.CopyPair
---@param tile_bytes integer
---@return integer[][]
function M.propose(pair, tile_bytes)
  local list = {}
  for _, run_bytes in ipairs(RUN_BYTES) do
    local tile, last = grown(pair, tile_bytes, run_bytes), list[#list]
    for i, extent in ipairs(tile) do
      if not last or last[i] ~= extent then
        list[#list + 1] = tile
        break
      end
    end
  end
  return list
end

return M
