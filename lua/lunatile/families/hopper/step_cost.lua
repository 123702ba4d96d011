---The cycles that an SM spends on one stage of a Hopper GEMM: its MMAs, or else its loads. Things
---that overlap, but not perfectly, take a little more than the longest: a norm of their times.
local RATES = require "lunatile.families.hopper.rates"

local min, max = math.min, math.max

local M = {}

local MMA_BYTES_PER_CYCLE = 4096 -- Multiply-adds in an SM, times the bytes of an element.
local LINE_BYTES = 128
local SHARPNESS = RATES.step_sharpness

---So many in a row run near enough to one another for their requests for one line to be merged.
local NEAR_BLOCKS, NEAR_CLUSTERS = 8, 2

---How many clusters that run side by side have the same tile of each operand. They are numbered
---down a band first.
---@param band integer
---@param schedule lunatile.HopperSchedule
---@return number of_a
---@return number of_b
function M.neighbours(band, schedule)
  local group = schedule.cluster_size > 1 and NEAR_CLUSTERS or NEAR_BLOCKS
  local height = min(band, schedule.rows)
  return min(schedule.columns, max(1, group / height)), min(height, group)
end

---What loading one operand's tile asks of the hardware, for each line in a row of it.
---@param operand lunatile.HopperOperand
---@param extent integer Its rows.
---@param rows integer Of one tile.
---@param tiles integer
---@param sharers integer Blocks that share the loading of one.
---@param turns number How many tiles a block takes.
---@return number asking Cycles of a block's TMA, if no other SM were at work.
---@return number served Lines that L2 serves.
---@return number crowding Cycles that L2 takes for each block that reads the tile at once.
local function loads_of(operand, extent, rows, tiles, sharers, turns)
  local align, overhang = operand.misaligned_to, tiles * rows - extent
  local weight = 1 + (align and (align < 32 and RATES.off_sector or RATES.off_line) or 0)
  local present = (RATES.line * weight + (operand.windows and RATES.window_line or 0)
    + (operand.contiguous == 0 and RATES.transposed_line or 0)) / sharers
  local filling = RATES.missing_line * (sharers > 1 and RATES.multicast_missing or 1)
  -- TMA fills the missing rows with zeros. The tile that overhangs sets the pace, unless its block
  -- has others to make up on.
  local missing = overhang > rows and rows + (overhang - rows) * RATES.empty_tile or overhang
  missing = filling <= present and 0 or tiles > 1 and missing / min(tiles, turns)
    or missing * (1 + RATES.all_overhang + (sharers > 1 and RATES.shared_overhang or 0))
  return rows * present + missing * (filling - present),
    extent / tiles * (sharers > 1 and RATES.multicast_line or 1),
    weight * RATES.crowded_line * (sharers > 1 and RATES.multicast_reader or 1)
end

---The part of a stage that needs no budget.
---@param route lunatile.HopperRoute
---@param tile integer[]
---@param cluster integer[]
---@param schedule lunatile.HopperSchedule
---@return number row_lines Lines in a row of the stage.
---@return number multiplying
---@return number slowing In a long kernel, which runs at the power limit.
local function plain_cycles(route, tile, cluster, schedule)
  local m, n, row_bytes = tile[1], tile[2], tile[3] * route.inputs.bytes
  -- With few columns, an MMA waits for its rows of a to leave shared memory.
  local columns = n < 2 * RATES.narrow_mma and RATES.narrow_mma + n / 2 or n
  local multiplying = m * columns * row_bytes / MMA_BYTES_PER_CYCLE
    * (1 + (schedule.cluster_size > 1 and RATES.lockstep or 0)
      + (m == 64 and RATES.lone_consumer or 0))
  -- Each MMA of 64 rows reads its own and all of b's.
  local slowing = schedule.waves > 2 and m / 64 * (64 + n) * RATES.read_power
    + (route.view.m / schedule.rows + route.view.n / schedule.columns) / (cluster[1] * cluster[2])
    * RATES.loaded_power or 0
  return row_bytes / LINE_BYTES, multiplying, slowing * row_bytes / LINE_BYTES
end

---No budget makes a tile's stages take fewer cycles than this, on average over the waves. It has
---the deepest ring that fits, whole and aligned lines, and an L2 that is never in the way.
---@param route lunatile.HopperRoute
---@param tile integer[]
---@param cluster integer[]
---@param schedule lunatile.HopperSchedule
---@param waves integer Those of the schedule, rounded up.
---@return number
function M.floor(route, tile, cluster, schedule, waves)
  local row_lines, multiplying, slowing = plain_cycles(route, tile, cluster, schedule)
  local lines = (tile[1] + tile[2]) * row_lines
  local stages = route.view.machine.shared_bytes // (lines * LINE_BYTES)
  local waiting = schedule.steps * waves > stages
    and (RATES.latency + multiplying) / (stages - 1) or 0
  local asking = 2 * RATES.box
    + (tile[1] / cluster[2] + tile[2] / cluster[1]) * row_lines * RATES.line
  local sharing_ports = schedule.waves > waves - 0.5 and waves or waves - 1
  local contention = 1
    + (schedule.waves * RATES.busy_fabric + sharing_ports * RATES.shared_port) / waves
  return (multiplying ^ SHARPNESS + waiting ^ SHARPNESS + (asking * contention) ^ SHARPNESS
    + (lines * RATES.arriving_line) ^ SHARPNESS) ^ (1 / SHARPNESS) + slowing
end

---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param schedule lunatile.HopperSchedule
---@param resident integer Blocks on an SM.
---@return number full For a stage of a wave in which all SMs are at work,
---@return number last and of the last wave.
---@return number loading Cycles of the latter's loads alone.
function M.cycles(route, budget, config, schedule, resident)
  local view, tile, cluster = route.view, config.tile, config.cluster
  local waves = math.ceil(schedule.waves)
  local row_lines, multiplying, slowing = plain_cycles(route, tile, cluster, schedule)
  if route.inputs.promoted then
    multiplying = multiplying * (budget.consumers * resident == 1 and 2 or 1 + RATES.promotion)
  end
  local waiting = schedule.steps * waves > config.stages * resident
    and (RATES.latency + multiplying) / ((config.stages - 1) * resident) or 0
  local working = multiplying ^ SHARPNESS + (RATES.step / resident) ^ SHARPNESS
    + waiting ^ SHARPNESS

  local a_asking, a_served, a_crowding =
    loads_of(route.a, view.m, tile[1], schedule.rows * cluster[1], cluster[2], waves / resident)
  local b_asking, b_served, b_crowding =
    loads_of(route.b, view.n, tile[2], schedule.columns * cluster[2], cluster[1], waves / resident)
  local asking = (budget.boxes.a.count + budget.boxes.b.count) * RATES.box
    + row_lines * (a_asking + b_asking)
  local a_neighbours, b_neighbours = M.neighbours(config.band, schedule)
  local common = schedule.cluster_size > 1 and RATES.common_cluster_line or RATES.common_line
  local serving = row_lines * RATES.l2_line * (a_served * (a_neighbours >= 2 and common or 1)
    + b_served * (b_neighbours >= 2 and common or 1))
  local arriving = (tile[1] + tile[2]) * row_lines * RATES.arriving_line

  local full, last, loading
  for wave = waves > 1 and 1 or 2, 2 do
    local share = wave == 1 and 1 or schedule.waves - (waves - 1) -- Of the SMs that are at work.
    local sms = view.machine.sms * share
    local crowding = row_lines * max(min(sms * resident, (view.n - 1) // tile[2] + 1) * a_crowding,
      min(sms * resident, (view.m - 1) // tile[1] + 1) * b_crowding)
    -- Two SMs share a port, which tells once over half are at work.
    local contention = 1 + share * RATES.busy_fabric + (share > 0.5 and RATES.shared_port or 0)
    loading = (asking * contention) ^ SHARPNESS + crowding ^ SHARPNESS + arriving ^ SHARPNESS
      + (serving * sms) ^ SHARPNESS
    full, last = last, (working + loading) ^ (1 / SHARPNESS) + slowing
  end
  return full or 0, last, loading ^ (1 / SHARPNESS)
end

return M
