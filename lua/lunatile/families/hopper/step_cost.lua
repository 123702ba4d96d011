---The cycles that an SM spends on one stage of a Hopper GEMM: its MMAs, or else its loads.
local RATES = require "lunatile.families.hopper.rates"
local ceil_div = require("lunatile.families.common.matrices").ceil_div
local schedule = require "lunatile.families.hopper.schedule"

local M = {}

local MMA_BYTES_PER_CYCLE = 4096 -- Multiply-adds in an SM, times the bytes of an element.
local LINE_BYTES = 128

---What a block's loads of one stage ask of the hardware.
---@class lunatile.HopperLoads
---@field asking number Cycles of its TMA, if no other SM were at work.
---@field lines number That L2 serves, counting less for those that a neighbour asks for too.
---@field moved number Lines that it asks for.
---@field crowding number Cycles that L2 takes over the lines that are most in demand.

---How long things take that overlap, but not perfectly: a little more than the longest.
---@param sharpness number
---@param ... number
---@return number
function M.overlapped(sharpness, ...)
  local sum = 0
  for _, time in ipairs { ... } do
    sum = sum + time ^ sharpness
  end
  return sum ^ (1 / sharpness)
end

---What a line of an operand costs, beside one that starts on 128 bytes.
---@param operand lunatile.HopperOperand
---@return number
local function line_weight(operand)
  local align = operand.misaligned_to
  return 1 + (align and (align < 32 and RATES.off_sector or RATES.off_line) or 0)
end

---The rows that TMA fills with zeros, weighted by how much they hold the kernel up. The tile that
---overhangs sets the pace, unless its block has others to make up on.
---@param overhang integer Rows by which the tiles exceed the operand.
---@param rows integer Of one tile.
---@param tiles integer
---@param sharers integer Blocks that share the loading of one.
---@param turns number How many tiles a block takes.
---@return number
local function missing_rows(overhang, rows, tiles, sharers, turns)
  local missing = math.min(overhang, rows) + math.max(0, overhang - rows) * RATES.empty_tile
  if tiles == 1 then
    return missing * (1 + RATES.all_overhang + (sharers > 1 and RATES.shared_overhang or 0))
  end
  return missing / math.min(tiles, turns)
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param blocks number How many run at once.
---@param turns number How many tiles each takes.
---@return lunatile.HopperLoads
local function loads_of(budget, config, blocks, turns)
  local route, view = budget.route, budget.route.view
  local row_lines = config.tile[3] * route.inputs.bytes / LINE_BYTES
  local cluster_rows, cluster_columns = schedule.grid(view, config)
  local neighbours = schedule.neighbours(view, config)
  local common = schedule.cluster_size(config) > 1 and RATES.common_cluster_line
    or RATES.common_line
  local loads = { asking = 0, lines = 0, moved = 0, crowding = 0 }
  for side, name in ipairs { "a", "b" } do
    local operand, extent, other = route[name], view.m, view.n
    if side == 2 then
      extent, other = other, extent
    end
    local rows, sharers = config.tile[side], config.cluster[3 - side]
    local tiles = (side == 1 and cluster_rows or cluster_columns) * config.cluster[side]
    local weight = line_weight(operand)

    local missing = missing_rows(tiles * rows - extent, rows, tiles, sharers, turns)
    local filling = RATES.missing_line * (sharers > 1 and RATES.multicast_missing or 1)
    local present = (RATES.line * weight + (operand.windows and RATES.window_line or 0)
      + (operand.contiguous == 0 and RATES.transposed_line or 0)) / sharers
    loads.asking = loads.asking + budget.boxes[name].count * RATES.box
      + row_lines * (rows * present + missing * math.max(0, filling - present))

    local lines = extent / tiles * row_lines
    loads.moved = loads.moved + lines / sharers
    loads.lines = loads.lines + lines * (sharers > 1 and RATES.multicast_line or 1)
      * (neighbours[name] >= 2 and common or 1)
    local readers = math.min(blocks, ceil_div(other, config.tile[3 - side]))
      * (sharers > 1 and RATES.multicast_reader or 1)
    loads.crowding = math.max(loads.crowding, readers * row_lines * weight * RATES.crowded_line)
  end
  return loads
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param resident integer Blocks on an SM.
---@return number
local function multiplying_cycles(budget, config, resident)
  local inputs, m, n, k = budget.route.inputs, table.unpack(config.tile)
  -- With few columns, an MMA waits for its rows of a to leave shared memory.
  local cycles = m * math.max(n, RATES.narrow_mma + n / 2) * k * inputs.bytes / MMA_BYTES_PER_CYCLE
  if inputs.promoted then
    cycles = cycles * (budget.consumers * resident == 1 and 2 or 1 + RATES.promotion)
  end
  return cycles * (1 + (schedule.cluster_size(config) > 1 and RATES.lockstep or 0)
    + (budget.consumers == 1 and RATES.lone_consumer or 0))
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param waves integer
---@param resident integer Blocks on an SM.
---@param share number Of the SMs that are at work.
---@return number cycles
---@return number loading Cycles of the loads alone.
function M.cycles(budget, config, waves, resident, share)
  local route, m, n, k = budget.route, table.unpack(config.tile)
  local sms = route.view.machine.sms * share
  local loads = loads_of(budget, config, sms * resident, waves / resident)
  -- Two SMs share a port, which tells once over half are at work.
  local contention = 1 + share * RATES.busy_fabric + (share > 0.5 and RATES.shared_port or 0)
  local row_lines = k * route.inputs.bytes / LINE_BYTES
  local loading = M.overlapped(RATES.step_sharpness, loads.asking * contention, loads.crowding,
    (m + n) * row_lines * RATES.arriving_line, loads.lines * sms * RATES.l2_line)

  local multiplying = multiplying_cycles(budget, config, resident)
  local ring_turns = schedule.steps(route.view, config) * waves > config.stages * resident
  local waiting = ring_turns and (RATES.latency + multiplying) / ((config.stages - 1) * resident)
    or 0
  -- A long kernel runs at the power limit. Each MMA of 64 rows reads its own and all of b's.
  local slowing = waves > 2
    and loads.moved * RATES.loaded_power + m / 64 * (64 + n) * row_lines * RATES.read_power or 0
  return M.overlapped(RATES.step_sharpness, multiplying, loading, RATES.step / resident, waiting)
    + slowing, loading
end

return M
