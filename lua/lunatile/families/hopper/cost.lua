---The time that a Hopper GEMM config should take: its waves of tiles, or else its traffic to
---memory, and what it takes to start and to finish.
local RATES = require "lunatile.families.hopper.rates"
local lt = require "lunatile.algebra"
local schedule = require "lunatile.families.hopper.schedule"
local step_cost = require "lunatile.families.hopper.step_cost"

local M = {}

local CYCLE_SECONDS = 1 / 1.755e9
local LINE_BYTES = 128
local MOST_RESIDENT = 4
local RESERVED_BYTES = 1024 -- Of an SM's shared memory, for each block.
local STRIDED_ELEMENT = 2.5 -- Each is a request to L2 of its own.
local COPY_SECONDS, COPY_BYTES_PER_SECOND = 2e-6, 2.85e12

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number exposed Cycles for which a tile's result keeps the consumers from multiplying.
---@return number leaving Cycles that it takes to leave the SM.
---@return number held How many tiles the staging buffers hold.
local function epilogue_cycles(budget, config)
  local out, view, m, n = budget.route.out, budget.route.view, table.unpack(config.tile)
  if budget.store == "scattered" then
    local cycles = RATES.epilogue + math.max(m * n * RATES.scattered_element,
      out.strided and math.min(m, view.m) * math.min(n, view.n) * STRIDED_ELEMENT or 0)
    return cycles, cycles, 0
  end
  local element_bytes = lt.types[out.type].bytes
  local bytes = m * n * element_bytes
  local leaving
  if budget.store == "tma" then
    local length = budget.boxes.out.shape[out.contiguous + 1]
    local along, across = config.tile[out.contiguous + 1], config.tile[2 - out.contiguous]
    leaving = math.max(bytes * RATES.stored_byte,
      along / length * (across * RATES.stored_line + RATES.stored_column))
      * (1 + (out.misaligned_to and RATES.stored_off_line or 0))
  else
    -- In realign.cuh, 96 threads share the 16-byte chunks of 8 lines, and take every eighth line.
    local length = out.contiguous == 1 and budget.staged_n or 64
    local rounds = math.ceil(length * element_bytes / 2 / 96)
    leaving = m * n / (64 * budget.staged_n) * RATES.realigned_block
      + m * n / (8 * length) * (rounds * RATES.realigned_chunk + RATES.realigned_end)
  end
  local held = budget.consumers * budget.buffers * budget.staged_bytes / bytes
  local staging = RATES.staged_element + (element_bytes == 2 and 0
    or RATES.plain_element + (1 - out.contiguous) * RATES.transposed_element)
  local felt = math.max(0, 1 - held) + (budget.store == "realigned" and RATES.interference or 0)
  return RATES.epilogue + m * n * staging + leaving * felt, leaving, held
end

---@class lunatile.HopperTraffic
---@field a number Bytes that the kernel reads.
---@field b number
---@field out number Bytes of the result.
---@field partial number Bytes of partial sums.
---@field copying number Seconds.

---@param route lunatile.HopperRoute
---@return lunatile.HopperTraffic
local function traffic_of(route)
  local traffic = { copying = 0, partial = route.shares > 1 and 4.0 * route.out.memory:size() or 0 }
  for _, name in ipairs { "a", "b", "out" } do
    local packing, bytes = route[name].packing, route.view.bytes[name]
    if packing then
      traffic.copying = traffic.copying + COPY_SECONDS
        + (bytes + packing.bytes) / COPY_BYTES_PER_SECOND
    end
    traffic[name] = packing and packing.bytes or bytes
  end
  return traffic
end

---How a config's blocks fill the SMs.
---@class lunatile.HopperFill
---@field waves number Tiles for each SM.
---@field resident integer Blocks on an SM.
---@field early number The share of the blocks that find room while a kernel like this one runs.
---@field uneven number Up to 1, as some SMs share their port while most have it to themselves.
---@field prefetched number The share of a block's loads.

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return lunatile.HopperFill
local function fill_of(budget, config)
  local view = budget.route.view
  local waves = schedule.waves(view, config)
  local fitting = budget.consumer_registers > 0 and 1 or math.min(MOST_RESIDENT,
    (view.machine.shared_bytes + RESERVED_BYTES) // (budget.shared_bytes + RESERVED_BYTES))
  local resident = math.max(1, math.min(math.ceil(waves), fitting))
  return {
    waves = waves, resident = resident, early = math.max(0, math.min(1, fitting / waves - 1)),
    uneven = waves > 0.5 and math.max(0, 2 * (1 - waves)) or 0,
    prefetched = math.min(1, config.prefetch / schedule.steps(view, config))
      / math.ceil(waves / resident),
  }
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param fill lunatile.HopperFill
---@return number
local function reading_cycles(budget, config, fill)
  local route = budget.route
  local hindrance = fill.uneven * RATES.uneven_read
    + (fill.waves <= 0.5 and 2 * fill.waves * RATES.half_read or 0)
    + (fill.early > 0 and 4 * fill.prefetched * (1 - fill.prefetched) * RATES.part_prefetched or 0)
  local rows, columns = schedule.grid(route.view, config)
  local merged = schedule.cluster_size(config) == 1
    and schedule.neighbours(route.view, config) or { a = 1, b = 1 }
  local bytes = 0
  for name, readers in pairs { a = columns, b = rows } do
    local again = (readers > 1 and RATES.reread or 0)
      + RATES.far_reread * (1 - merged[name] / readers)
    bytes = bytes + route.traffic[name] * ((1 + again) * (1 + hindrance)
      + (route[name].misaligned_to and fill.prefetched * RATES.prefetched_off_line or 0))
  end
  return bytes * RATES.read_byte
end

---@param budget lunatile.HopperBudget
---@param held number How many tiles of the result an SM can stage.
---@return number
local function writing_cycles(budget, held)
  local out, box = budget.route.out, budget.boxes.out
  local width = box and box.shape[out.contiguous + 1]
  local narrow = width and width * lt.types[out.type].bytes < LINE_BYTES
    and out.runs[out.contiguous + 1] % (2 * width) == 0
  return budget.route.traffic.out * RATES.written_byte
    * (1 + (narrow and RATES.narrow or 0) + (held < 2 and RATES.unbuffered or 0)
      + (out.contiguous == 0 and RATES.short_lines or 0))
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param fill lunatile.HopperFill
---@return number
local function launch_cycles(budget, config, fill)
  local clustered = schedule.cluster_size(config) > 1
  local cycles = RATES.launch + (clustered and RATES.cluster or 0)
    + fill.uneven * RATES.uneven_launch + math.max(0, 1 - fill.waves) * RATES.idle_launch
  if config.split > 1 then
    return cycles + RATES.split + (clustered and RATES.split_cluster or 0)
      + budget.route.traffic.partial * RATES.partial_byte
  end
  return cycles - fill.prefetched * RATES.all_prefetched
    - (config.prefetch > 0 and fill.early * RATES.early_launch or 0)
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number seconds
function M.seconds(budget, config)
  local route = budget.route
  route.traffic = route.traffic or traffic_of(route)
  local fill, steps = fill_of(budget, config), schedule.steps(route.view, config)
  local waves, resident = math.ceil(fill.waves), fill.resident
  local exposed, leaving, held = epilogue_cycles(budget, config)
  ---@param share number Of the SMs that are at work.
  ---@return number cycles
  ---@return number loading For one stage.
  local function wave_cycles(share)
    local step, loading = step_cost.cycles(budget, config, waves, resident, share)
    return math.max(steps * step + exposed / resident, leaving, RATES.tile / resident), loading
  end
  local last_wave, loading = wave_cycles(fill.waves - (waves - 1))
  local tiles = (waves > 1 and (waves - 1) * wave_cycles(1) or 0) + last_wave - exposed / resident

  -- Nothing hides the first load, or the last result.
  local ends = RATES.first_load * loading + exposed + RATES.last_store * leaving * math.min(1, held)
  local memory = reading_cycles(budget, config, fill) + writing_cycles(budget, held * resident)
  local cycles = launch_cycles(budget, config, fill) + ends
    + step_cost.overlapped(RATES.sharpness, tiles, memory)
  return cycles * CYCLE_SECONDS + route.traffic.copying
end

return M
