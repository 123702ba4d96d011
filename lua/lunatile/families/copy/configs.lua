---The configs of a tiled copy: those that it offers, and the check of a script's own.
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local cost = require "lunatile.families.copy.cost"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.families.copy.tiles"

local M = {}

---@class lunatile.CopyConfig
---@field tile integer[] An extent for each coalesced mode, in the destination's order.
---@field threads integer
---@field order "out"|"src" The side along which consecutive blocks advance.
---@field prefetch boolean Whether a load brings the 256 bytes around it into L2.

local LARGEST_TILE_BYTES, SMALLEST_TILE_BYTES = 64 << 10, 4 << 10

---The lengths of run to try in the destination.
local RUN_BYTES = { 128, 256, 512, 1024, 4096 }

---The seconds of each config that `list` found, which spares `cost` the same work.
---@type table<table, number>
local estimates = setmetatable({}, { __mode = "k" })

---@param pair lunatile.CopyPair
---@param config table Any of its values may be missing.
---@return string? why
local function fault_of(pair, config)
  local tile, threads, order = config.tile, config.threads, config.order
  local extents = tables.map(pair.modes, function(mode) return mode.room end)
  if tile ~= nil and not check.are_within(tile, extents) then
    return ("tile must list an integer from 1 up to each of the coalesced extents {%s}")
      :format(table.concat(extents, ", "))
  elseif threads ~= nil and not (check.is_within(threads, 1, 1024) and threads % 32 == 0) then
    return "threads must be a multiple of 32 up to 1024, got " .. core.describe(threads)
  elseif order ~= nil and order ~= "out" and order ~= "src" then
    return 'order must be "out" or "src", got ' .. core.describe(order)
  elseif config.prefetch ~= nil and type(config.prefetch) ~= "boolean" then
    return "prefetch must be true or false, got " .. core.describe(config.prefetch)
  end
  return nil
end

---The best tile of each of up to three sizes: the largest that gives every SM work, and half of
---that for as long as halving helps. If the script's values cannot run, they are returned as
---they are, for `cost` to say why.
---@param pair lunatile.CopyPair
---@param fixed table
---@return table[]
function M.list(pair, fixed)
  if fault_of(pair, fixed) then
    return { fixed }
  end
  local largest, device = LARGEST_TILE_BYTES, pair.device
  local bytes = (pair.size + 0.0) * math.max(pair.src.bytes, pair.out.bytes)
  while largest > SMALLEST_TILE_BYTES
    and (largest * 2 * device.sms > bytes or largest * 2 > device.shared_bytes_per_sm) do
    largest = largest // 2
  end

  local list, first_run, last_run = {}, 1, #RUN_BYTES
  for _, tile_bytes in ipairs { largest, largest // 2, largest // 4 } do
    local least, best, best_key, previous = math.huge, nil, nil, nil
    for run = first_run, last_run do
      local tile = fixed.tile or tiles.propose(pair, tile_bytes, RUN_BYTES[run])
      local key = table.concat(tile, " ")
      if key ~= previous then
        local seconds, config = cost.estimate(pair, tile, fixed.order)
        if seconds and seconds < least then
          least, best, best_key = seconds, config --[[@as table]], key
          -- A tile of half the size does best with the same run, or the next shorter.
          first_run, last_run = math.max(run - 1, 1), run
        end
      elseif key == best_key then
        last_run = run
      end
      previous = key
    end
    local larger = estimates[list[#list]] or math.huge
    if best and least ~= larger then
      best = tables.merged(best, fixed)
      list[#list + 1], estimates[best] = best, least
    end
    if least > larger then
      break
    end
  end
  list[1] = list[1] or fixed
  return list
end

---@param pair lunatile.CopyPair
---@param config table
---@return number? seconds
---@return string? why
function M.cost(pair, config)
  if estimates[config] then
    return estimates[config]
  end
  local why = fault_of(pair, config)
  if why or not config.tile then
    return nil, why or "no tile fits both shared memory and a grid"
  end
  local seconds, refusal = cost.estimate(pair, config.tile, config.order)
  return seconds, not seconds and refusal --[[@as string]] or nil
end

return M
