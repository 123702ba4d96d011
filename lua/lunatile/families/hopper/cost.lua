---The time that a Hopper GEMM config should take: its waves of tiles, or else its traffic to
---memory, and what it takes to start and to finish.
local RATES = require "lunatile.families.hopper.rates"
local lt = require "lunatile.algebra"
local step_cost = require "lunatile.families.hopper.step_cost"

local min, max, ceil = math.min, math.max, math.ceil

local M = {}

local CYCLE_SECONDS = 1 / 1.755e9
local LINE_BYTES = 128
local MOST_RESIDENT = 4
local RESERVED_BYTES = 1024 -- Of an SM's shared memory, for each block.
local STRIDED_ELEMENT = 2.5 -- Each is a request to L2 of its own.

---How long two things take that overlap, but not perfectly: a little more than the longer.
---@param a number
---@param b number
---@return number
local function overlapped(a, b)
  return (a ^ RATES.sharpness + b ^ RATES.sharpness) ^ (1 / RATES.sharpness)
end

---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number exposed Cycles for which a tile's result keeps the consumers from multiplying.
---@return number leaving Cycles that it takes to leave the SM.
---@return number held How many tiles the staging buffers hold.
local function epilogue_cycles(route, budget, config)
  local out, view, m, n = route.out, route.view, config.tile[1], config.tile[2]
  if budget.store == "scattered" then
    local cycles = RATES.epilogue + max(m * n * RATES.scattered_element,
      out.strided and min(m, view.m) * min(n, view.n) * STRIDED_ELEMENT or 0)
    return cycles, cycles, 0
  end
  local element_bytes = lt.types[out.type].bytes
  local bytes = m * n * element_bytes
  local leaving
  if budget.store == "tma" then
    local length = budget.boxes.out.shape[out.contiguous + 1]
    local along, across = config.tile[out.contiguous + 1], config.tile[2 - out.contiguous]
    leaving = max(bytes * RATES.stored_byte,
      along / length * (across * RATES.stored_line + RATES.stored_column))
      * (1 + (out.misaligned_to and RATES.stored_off_line or 0))
  else
    -- In realign.cuh, 96 threads share the 16-byte chunks of 8 lines, and take every eighth line.
    local length = out.contiguous == 1 and budget.staged_n or 64
    local rounds = ceil(length * element_bytes / 2 / 96)
    leaving = m * n / (64 * budget.staged_n) * RATES.realigned_block
      + m * n / (8 * length) * (rounds * RATES.realigned_chunk + RATES.realigned_end)
  end
  local held = budget.consumers * budget.buffers * budget.staged_bytes / bytes
  local staging = RATES.staged_element + (element_bytes == 2 and 0
    or RATES.plain_element + (1 - out.contiguous) * RATES.transposed_element)
  local felt = max(0, 1 - held) + (budget.store == "realigned" and RATES.interference or 0)
  return RATES.epilogue + m * n * staging + leaving * felt, leaving, held
end

---The share more that reading an operand takes when several clusters want each tile of it.
---@param readers integer
---@param merged number How many of their requests become one.
---@return number
local function rereading(readers, merged)
  return readers > 1 and RATES.reread + RATES.far_reread * (1 - merged / readers) or 0
end

---@param route lunatile.HopperRoute
---@param band integer
---@param schedule lunatile.HopperSchedule
---@param hindrance number The share more that every byte takes.
---@param prefetched number The share of a block's loads.
---@return number
local function reading_cycles(route, band, schedule, hindrance, prefetched)
  local traffic, a_merged, b_merged = route.traffic, 1, 1
  if schedule.cluster_size == 1 then
    a_merged, b_merged = step_cost.neighbours(band, schedule)
  end
  local bytes = traffic.a * (1 + rereading(schedule.columns, a_merged))
    + traffic.b * (1 + rereading(schedule.rows, b_merged))
  local off_line = (route.a.misaligned_to and traffic.a or 0)
    + (route.b.misaligned_to and traffic.b or 0)
  return RATES.read_byte
    * (bytes * (1 + hindrance) + off_line * prefetched * RATES.prefetched_off_line)
end

---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param held number How many tiles of the result an SM can stage.
---@return number
local function writing_cycles(route, budget, held)
  local out, box = route.out, budget.boxes.out
  local width = box and box.shape[out.contiguous + 1]
  local narrow = width and width * lt.types[out.type].bytes < LINE_BYTES
    and out.runs[out.contiguous + 1] % (2 * width) == 0
  return route.traffic.out * RATES.written_byte
    * (1 + (narrow and RATES.narrow or 0) + (held < 2 and RATES.unbuffered or 0)
      + (out.contiguous == 0 and RATES.short_lines or 0))
end

---What the way that the blocks fill the SMs costs, before any gain by prefetching.
---@param schedule lunatile.HopperSchedule
---@param partials number The partial sums of split-K, or 0.
---@return number launch Cycles.
---@return number hindrance The share more that reading takes.
local function filling_cost(schedule, partials)
  local waves, clustered = schedule.waves, schedule.cluster_size > 1
  -- Up to 1, as some SMs share their port while most have it to themselves.
  local uneven = waves > 0.5 and waves < 1 and 2 * (1 - waves) or 0
  local launch = RATES.launch + (clustered and RATES.cluster or 0) + uneven * RATES.uneven_launch
    + (waves < 1 and (1 - waves) * RATES.idle_launch or 0)
  if partials > 0 then
    launch = launch + RATES.split + (clustered and RATES.split_cluster or 0)
      + 4.0 * partials * RATES.partial_byte
  end
  return launch, uneven * RATES.uneven_read + (waves <= 0.5 and 2 * waves * RATES.half_read or 0)
end

---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param schedule lunatile.HopperSchedule
---@return number seconds
function M.seconds(route, budget, config, schedule)
  local steps, waves = schedule.steps, ceil(schedule.waves)
  local fitting = budget.consumer_registers > 0 and 1 or min(MOST_RESIDENT,
    (route.view.machine.shared_bytes + RESERVED_BYTES) // (budget.shared_bytes + RESERVED_BYTES))
  local resident = max(1, min(waves, fitting))
  -- The shares of the blocks that find room while a kernel like this one runs, and of a block's
  -- loads that are prefetched.
  local early = max(0, min(1, fitting / schedule.waves - 1))
  local prefetched = min(1, config.prefetch / steps) / ceil(schedule.waves / resident)
  local launch, hindrance =
    filling_cost(schedule, config.split > 1 and route.partial_sums or 0)
  if config.split == 1 and config.prefetch > 0 then
    launch = launch - prefetched * RATES.all_prefetched - early * RATES.early_launch
  end
  if early > 0 then
    hindrance = hindrance + 4 * prefetched * (1 - prefetched) * RATES.part_prefetched
  end

  local exposed, leaving, held = epilogue_cycles(route, budget, config)
  local full_step, last_step, loading = step_cost.cycles(route, budget, config, schedule, resident)
  local between, least = exposed / resident, max(leaving, RATES.tile / resident)
  local tiles = (waves - 1) * max(steps * full_step + between, least)
    + max(steps * last_step + between, least) - between
  local memory = reading_cycles(route, config.band, schedule, hindrance, prefetched)
    + writing_cycles(route, budget, held * resident)

  -- Nothing hides the first load, or the last result.
  local ends = RATES.first_load * loading + exposed + RATES.last_store * leaving * min(1, held)
  return (launch + ends + overlapped(tiles, memory)) * CYCLE_SECONDS + route.copying_s
end

---No config that completes this draft is estimated below this: it is `seconds` without the terms
---that need a budget, so it costs a fraction as much.
---@param route lunatile.HopperRoute One whose K is not split.
---@param draft {tile: integer[], cluster: integer[], split: integer, prefetch: number}
---@param schedule lunatile.HopperSchedule
---@return number seconds
function M.floor(route, draft, schedule)
  local tile, split, prefetch = draft.tile, draft.split, draft.prefetch
  local view, traffic = route.view, route.traffic
  local launch, hindrance =
    filling_cost(schedule, split > 1 and 1.0 * view.m * view.n * view.batch * split or 0)
  if split == 1 and prefetch > 0 then
    launch = launch - min(1, prefetch / schedule.steps) * RATES.all_prefetched - RATES.early_launch
  end
  local waves = ceil(schedule.waves)
  local tiles = waves * schedule.steps
    * step_cost.floor(route, tile, draft.cluster, schedule, waves)
  local read = traffic.a * (schedule.columns > 1 and 1 + RATES.reread or 1)
    + traffic.b * (schedule.rows > 1 and 1 + RATES.reread or 1)
  local memory = read * (1 + hindrance) * RATES.read_byte + traffic.out * RATES.written_byte
  local ends = RATES.epilogue + tile[1] * tile[2] * RATES.staged_element
  return (launch + ends + overlapped(tiles, memory)) * CYCLE_SECONDS + route.copying_s
end

return M
