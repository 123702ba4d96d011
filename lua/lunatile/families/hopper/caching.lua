---How a Hopper GEMM uses L2 unless its config says otherwise.
local ceil_div = require("lunatile.families.matrices").ceil_div
local lt = require "lunatile"
local tiles_of = require("lunatile.families.hopper.cost").tiles

local M = {}

local L2_BYTES = 50 << 20
local PREFETCHED_BYTES = 96 << 10 -- For each block: together, a quarter of L2.

---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number
local function waves_of(view, config)
  return tiles_of(view, config) * config.cluster[1] * config.cluster[2] / view.machine.sms
end

---What passes through L2 once, and would otherwise push out what is needed again: a result that
---dwarfs the inputs, or the large inputs of a small result.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return string[] names The caller's.
function M.streamed(view, config)
  local bytes, names = view.bytes, {}
  if bytes.out > L2_BYTES and bytes.out > 2 * (bytes.a + bytes.b) then
    return { "out" }
  end
  local once = { a = view.n <= config.tile[2], b = view.m <= config.tile[1] }
  local at_once = waves_of(view, config) <= 1 and bytes.a + bytes.b > 16 * bytes.out
  for _, name in ipairs { "a", "b" } do
    if (once[name] or at_once) and bytes[name] > L2_BYTES / 4 and bytes[name] > 8 * bytes.out
      and name ~= view.images then
      names[#names + 1] = view.slots[name]
    end
  end
  table.sort(names)
  return names
end

---The stages of K to prefetch. Only a short kernel gains by it.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return integer
function M.prefetched(view, config)
  local waves, m, n, k = waves_of(view, config), table.unpack(config.tile)
  if waves > 2 or #config.repack > 0 then
    return 0
  end
  local steps = ceil_div(ceil_div(view.k, k), config.split)
  local own_rows = view.n <= n and m or view.m <= m and n or m + n
  local fitting = PREFETCHED_BYTES // (own_rows * k * lt.types[view.operands.a:type()].bytes)
  -- With half the SMs idle, the blocks start long before the previous kernel ends.
  return math.min(steps, math.max(1, fitting), math.max(waves <= 0.5 and 12 or 4, steps // 6))
end

return M
