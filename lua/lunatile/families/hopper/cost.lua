---The time that a Hopper GEMM config should take: its waves of tiles, each limited by the MMAs or
---by the loads, or else the traffic to memory.
local RATES = require "lunatile.families.hopper.rates"
local ceil_div = require("lunatile.families.matrices").ceil_div
local lt = require "lunatile"

local M = {}

local CYCLE_SECONDS = 1 / 1.755e9
local MMA_BYTES_PER_CYCLE = 4096 -- Multiply-adds in an SM, times the bytes of an element.
local LINE_BYTES = 128
local STRIDED_ELEMENT = 2.5 -- Each is a request to L2 of its own.
local COPY_SECONDS, COPY_BYTES_PER_SECOND = 2e-6, 2.85e12

---How many tiles the clusters take, counting each share of K.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number
function M.tiles(view, config)
  return (ceil_div(view.m, config.tile[1] * config.cluster[1]) + 0.0)
    * ceil_div(view.n, config.tile[2] * config.cluster[2]) * view.batch * config.split
end

---How long things take that overlap, but not perfectly: a little more than the longest.
---@param sharpness number
---@param ... number
---@return number
local function overlapped(sharpness, ...)
  local sum = 0
  for _, time in ipairs { ... } do
    sum = sum + time ^ sharpness
  end
  return sum ^ (1 / sharpness)
end

---What a block's loads of one stage ask of its TMA and of L2.
---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param blocks number How many run at once.
---@return number asking Cycles of the block's TMA.
---@return number lines From L2.
---@return number crowding Cycles that L2 takes over the lines that are most in demand.
local function loads(budget, config, blocks)
  local route, view = budget.route, budget.route.view
  local row_lines = config.tile[3] * route.inputs.bytes / LINE_BYTES
  local asking, lines, crowding = 0, 0, 0
  for side, name in ipairs { "a", "b" } do
    local operand, extent, other = route[name], view.m, view.n
    if side == 2 then
      extent, other = other, extent
    end
    local rows, sharers = config.tile[side], config.cluster[3 - side]
    local cover = rows * config.cluster[side]
    local tiles = ceil_div(extent, cover) * config.cluster[side]
    -- When there are few tiles, the one that overhangs sets the pace.
    local missing = (tiles * rows - extent) / (tiles > blocks and tiles or 1)
    missing = math.min(missing, rows)
    local align = operand.line_align or LINE_BYTES
    local weight = 1
      + (align < 32 and RATES.off_sector or align < LINE_BYTES and RATES.off_line or 0)
    local present = RATES.line * weight + (operand.windows and RATES.window_line or 0)
    asking = asking + budget.boxes[name].count * RATES.box + row_lines / sharers
      * math.max(rows * present, (rows - missing) * present + missing * RATES.missing_line)

    lines = lines + extent / tiles * row_lines * weight / sharers
    local readers = math.min(blocks, ceil_div(other, config.tile[3 - side])) / sharers
    crowding = math.max(crowding, readers * row_lines * weight * RATES.crowded_line)
  end
  return asking, lines, crowding
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param resident integer Blocks on an SM.
---@param sms number How many are at work.
---@return number cycles That an SM spends on one stage.
local function step_cycles(budget, config, resident, sms)
  local inputs, m, n, k = budget.route.inputs, table.unpack(config.tile)
  local k_bytes = k * inputs.bytes
  -- Below 64 columns an MMA waits for its rows of a to leave shared memory.
  local multiply = m * math.max(n, 32 + n / 2) * k_bytes / MMA_BYTES_PER_CYCLE
  if inputs.promoted then
    multiply = multiply * (budget.consumers * resident == 1 and 2 or 1 + RATES.promotion)
  end
  local asking, lines, crowding = loads(budget, config, sms * resident)
  -- Two SMs share a port, which tells once over half are at work, or a cluster pairs them.
  if 2 * sms > budget.route.view.machine.sms or config.cluster[1] * config.cluster[2] > 1 then
    asking = asking * (1 + RATES.shared_port)
  end
  local arriving = (m + n) * k_bytes / LINE_BYTES * RATES.arriving_line
  if config.cluster[1] * config.cluster[2] > 1 then
    multiply = multiply * (1 + RATES.lockstep)
  end
  local waiting = (RATES.latency + multiply) / ((config.stages - 1) * resident)
  return RATES.power * lines + overlapped(RATES.step_sharpness, multiply, asking, arriving,
    crowding, lines * sms * RATES.l2_line, RATES.step / resident, waiting)
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number exposed Cycles for which a tile's result keeps the consumers from multiplying.
---@return number leaving Cycles that it takes to leave the SM.
---@return number held The share of a tile that the staging buffers hold.
local function epilogue_cycles(budget, config)
  local out, view, m, n = budget.route.out, budget.route.view, table.unpack(config.tile)
  if budget.store == "scattered" then
    local cycles = RATES.epilogue + math.max(m * n * RATES.scattered_element,
      out.strided and math.min(m, view.m) * math.min(n, view.n) * STRIDED_ELEMENT or 0)
    return cycles, cycles, 0
  end
  local bytes = m * n * lt.types[out.type].bytes
  local leaving
  if budget.store == "tma" then
    local length = budget.boxes.out.shape[out.contiguous + 1]
    local along, across = config.tile[out.contiguous + 1], config.tile[2 - out.contiguous]
    leaving = math.max(bytes * RATES.stored_byte,
      along / length * (across * RATES.stored_line + RATES.stored_column))
  else
    -- In realign.cuh, 96 threads share the 16-byte chunks of 8 lines, and take every eighth line.
    local length = out.contiguous == 1 and budget.staged_n or 64
    local rounds = math.ceil(length * lt.types[out.type].bytes / 2 / 96)
    leaving = m * n / (64 * budget.staged_n) * RATES.realigned_block
      + m * n / (8 * length) * (rounds * RATES.realigned_chunk + RATES.realigned_end)
  end
  local held = budget.consumers * budget.buffers * budget.staged_bytes / bytes
  local staging = m * n * (RATES.staged_element + (1 - out.contiguous) * RATES.transposed_element)
  local felt = math.max(0, 1 - held) + (budget.store == "realigned" and RATES.interference or 0)
  return RATES.epilogue + staging + leaving * felt, leaving, held
end

---@param route lunatile.HopperRoute
---@return table traffic Bytes `read`, `written` and of `partial` sums, and the copies' `seconds`.
local function traffic_of(route)
  local view, traffic = route.view, { read = 0, written = 0, seconds = 0 }
  for _, name in ipairs { "a", "b", "out" } do
    local operand, bytes = route[name], view.bytes[name]
    if operand.packing then
      traffic.seconds = traffic.seconds + COPY_SECONDS
        + (bytes + operand.packing.bytes) / COPY_BYTES_PER_SECOND
    end
    local way = name == "out" and "written" or "read"
    traffic[way] = traffic[way] + (operand.packing and operand.packing.bytes or bytes)
  end
  traffic.partial = route.shares > 1 and 4.0 * route.out.memory:size() or 0
  return traffic
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number seconds
function M.seconds(budget, config)
  local route = budget.route
  local view, cluster = route.view, config.cluster[1] * config.cluster[2]
  local machine = view.machine
  local even_waves = M.tiles(view, config) / (machine.sms // cluster)
  local waves = math.ceil(even_waves)
  local resident = budget.consumer_registers > 0 and 1
    or math.max(1, math.min(waves, 4, machine.shared_bytes // budget.shared_bytes))

  local steps = ceil_div(ceil_div(view.k, config.tile[3]), config.split)
  local exposed, leaving, held = epilogue_cycles(budget, config)
  ---@param share number Of the SMs that are at work.
  ---@return number
  local function wave_cycles(share)
    local main = steps * step_cycles(budget, config, resident, machine.sms * share)
    return math.max(main + exposed / resident, leaving, RATES.tile / resident)
  end
  local last = even_waves - (waves - 1)
  local compute = (waves > 1 and (waves - 1) * wave_cycles(1) or 0) + leaving * math.min(1, held)
    + wave_cycles(last) * (1 - RATES.idle_refund * (1 - last) * math.min(1, even_waves / 4))

  local traffic = route.traffic or traffic_of(route)
  route.traffic = traffic
  local out, box = route.out, budget.boxes.out
  local width = box and box.shape[out.contiguous + 1]
  local narrow = width and width * lt.types[out.type].bytes < LINE_BYTES
    and out.runs[out.contiguous + 1] % (2 * width) == 0
  local memory = traffic.read * RATES.read_byte + traffic.written * RATES.written_byte
    * (1 + (held * resident < 2 and RATES.unbuffered or 0) + (narrow and RATES.narrow or 0))
  local cycles = RATES.launch - (even_waves <= 0.5 and RATES.early_launch or 0)
    + (cluster > 1 and RATES.cluster or 0) + overlapped(RATES.sharpness, compute, memory)
    + (route.shares > 1 and RATES.split + traffic.partial * RATES.partial_byte or 0)
  return cycles * CYCLE_SECONDS + traffic.seconds
end

return M
