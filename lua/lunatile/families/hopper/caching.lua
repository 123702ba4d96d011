---How a Hopper GEMM uses L2 unless its config says otherwise.
local lt = require "lunatile.algebra"

local M = {}

local L2_BYTES = 50 << 20
local BAND_ROWS = 2048 -- Rows of the result that run together: a near-square patch for 132 SMs.
local PREFETCHED_BYTES = 96 << 10 -- For each block: together, a quarter of L2.
local LEAST_PREFETCHED_ROW_BYTES = 256
local SMALL_INPUT_BYTES = 10e6 -- Memory delivers this much in the time that a short kernel takes.
local FEW_STEPS, MOST_PREFETCHED_STEPS = 8, 32

M.MOST_PREFETCHED_WAVES = 2

---@param config lunatile.HopperConfig
---@return integer
function M.tall_band(config)
  return math.max(1, BAND_ROWS // (config.tile[1] * config.cluster[1]))
end

---Blocks that are numbered in a row run side by side, and their requests for one line are merged.
---Down a band they have b in common. A band of 1 makes that a, but keeps all of b in use at once.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@param schedule lunatile.HopperSchedule
---@return integer
function M.band(view, config, schedule)
  local a_rows, b_rows = config.tile[1] / config.cluster[2], config.tile[2] / config.cluster[1]
  local is_heavier = a_rows > b_rows or a_rows == b_rows and view.bytes.a >= view.bytes.b
  if is_heavier and (view.n <= BAND_ROWS or schedule.waves <= 1) then
    return 1
  end
  return M.tall_band(config)
end

---What passes through L2 once, and would otherwise push out what is needed again: a result that
---dwarfs the inputs, or the large inputs of a small result.
---@param view lunatile.HopperView
---@param schedule lunatile.HopperSchedule
---@return string[] names The caller's.
function M.streamed(view, schedule)
  local bytes, names = view.bytes, {}
  if bytes.out > L2_BYTES and bytes.out > 2 * (bytes.a + bytes.b) then
    return { "out" }
  end
  local at_once = schedule.waves <= 1 and math.min(bytes.a, bytes.b) > 64 * bytes.out
  for name, readers in pairs { a = schedule.columns, b = schedule.rows } do
    if (readers == 1 or at_once) and bytes[name] > L2_BYTES / 2 and bytes[name] > 8 * bytes.out
      and name ~= view.images then
      names[#names + 1] = view.slots[name]
    end
  end
  table.sort(names)
  return names
end

---The stages of K to prefetch. Only a short kernel gains by it. Asking for more than arrives
---before the kernel starts holds up the loads that matter.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@param schedule lunatile.HopperSchedule
---@return integer
function M.prefetched(view, config, schedule)
  local waves, steps, m, n, k = schedule.waves, schedule.steps, table.unpack(config.tile)
  if waves > M.MOST_PREFETCHED_WAVES or #config.repack > 0 then
    return 0
  end
  -- With half the SMs idle, the blocks start long before the previous kernel ends.
  if config.split == 1 and view.bytes.a + view.bytes.b <= SMALL_INPUT_BYTES
    and (waves <= 0.5 or steps <= FEW_STEPS) then
    return math.min(steps, MOST_PREFETCHED_STEPS)
  end
  local row_bytes = k * lt.types[view.operands.a:type()].bytes
  local own_rows = view.n <= n and m or view.m <= m and n or m + n
  local wanted = math.max(LEAST_PREFETCHED_ROW_BYTES // row_bytes, steps // 16)
  return math.max(1, math.min(steps, wanted, PREFETCHED_BYTES // (own_rows * row_bytes)))
end

return M
