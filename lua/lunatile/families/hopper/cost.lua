---The time that a Hopper GEMM config should take, from an H100's rates.
local ceil_div = require("lunatile.families.matrices").ceil_div
local lt = require "lunatile"
local split_k = require "lunatile.families.split_k"

local M = {}

local CLOCK_HZ = 1.5e9
local MMA_BYTES_PER_CYCLE = 4096 -- Multiply-adds in an SM, times the bytes of an element.
local L2_BYTES_PER_CYCLE = 50 -- Into each SM.
local LOAD_CYCLES = 1200 -- From asking for a stage to having it.
local BOX_CYCLES = 40 -- For the producer to issue one.
local MEMORY_BYTES_PER_SECOND = 2.9e12
local IDLE_REFUND = 0.6
local LAUNCH_SECONDS = 2.5e-6
local CLUSTER_SECONDS = 0.9e-6

---Result elements that an SM gets rid of in a cycle.
local STAGED_BYTES_PER_CYCLE = 64
local REALIGNED_BYTES_PER_CYCLE = 16
local SCATTERED_PER_CYCLE = 5
local STRIDED_PER_CYCLE = 0.4

---How many tiles the clusters take, counting each share of K.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number
function M.tiles(view, config)
  return (ceil_div(view.m, config.tile[1] * config.cluster[1]) + 0.0)
    * ceil_div(view.n, config.tile[2] * config.cluster[2]) * view.batch * config.split
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@param resident integer Blocks on an SM.
---@return number cycles For one stage.
local function step_cycles(budget, config, resident)
  local route, m, n, k = budget.route, table.unpack(config.tile)
  local k_bytes = k * route.inputs.bytes
  -- Below 64 columns an MMA waits for its rows of a to leave shared memory.
  local multiply = m * math.max(n, 32 + n / 2) * k_bytes / MMA_BYTES_PER_CYCLE
  if route.inputs.promoted then
    multiply = multiply * (budget.consumers == 1 and resident == 1 and 2 or 1.15)
  end
  local a_rows, b_rows = math.min(m, route.view.m), math.min(n, route.view.n)
  local load = (a_rows + b_rows) * k_bytes / L2_BYTES_PER_CYCLE
  local from_l2 = (a_rows / config.cluster[2] + b_rows / config.cluster[1]) * k_bytes
    / L2_BYTES_PER_CYCLE
  local issue = (budget.boxes.a.count + budget.boxes.b.count) * BOX_CYCLES / resident
  local latency = LOAD_CYCLES / ((config.stages - 1) * resident)
  -- Moving data costs power, and so clock speed, even while it hides behind the MMAs.
  return math.max(multiply, from_l2, issue, latency) + load / 6
end

---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number exposed Cycles for which a tile's result keeps the consumers from multiplying.
---@return number total Cycles until it has left the SM.
local function epilogue_cycles(budget, config)
  local out, view, m, n = budget.route.out, budget.route.view, table.unpack(config.tile)
  if budget.store == "scattered" then
    local cycles = 300 + math.max(m * n / SCATTERED_PER_CYCLE,
      out.strided and math.min(m, view.m) * math.min(n, view.n) / STRIDED_PER_CYCLE or 0)
    return cycles, cycles
  end
  local bytes = m * n * lt.types[out.type].bytes
  local total = bytes / (budget.store == "tma" and STAGED_BYTES_PER_CYCLE
    or REALIGNED_BYTES_PER_CYCLE)
  local held = budget.consumers * budget.buffers * budget.staged_bytes
  return 300 + m * n / 64 + total * math.max(0, 1 - held / bytes), total
end

---@param route lunatile.HopperRoute
---@return number traffic The bytes that the kernel reads from memory and writes to it.
---@return number seconds For the steps around it.
local function memory_use(route)
  local view, traffic, seconds = route.view, 0, 0
  for _, name in ipairs { "a", "b", "out" } do
    local operand, spec = route[name], view.operands[name]
    local size = operand.windows and spec:layout():size() or view.grouped[name]:size()
    local given = (size + 0.0) * lt.types[spec:type()].bytes
    if operand.packing then
      seconds = seconds + LAUNCH_SECONDS + (given + operand.packing.bytes) / MEMORY_BYTES_PER_SECOND
    end
    traffic = traffic + (operand.packing and operand.packing.bytes or given)
  end
  if route.shares > 1 then
    seconds = seconds + split_k.cost(4.0 * route.out.memory:size())
  end
  return traffic, seconds
end

---The busiest SM's tiles, or the traffic to memory if that takes longer, plus the other steps.
---@param budget lunatile.HopperBudget
---@param config lunatile.HopperConfig
---@return number seconds
function M.seconds(budget, config)
  local route = budget.route
  local view, cluster = route.view, config.cluster[1] * config.cluster[2]
  local even_waves = M.tiles(view, config) / (view.machine.sms // cluster)
  local waves = math.ceil(even_waves)
  local resident = budget.consumer_registers > 0 and 1
    or math.max(1, math.min(waves, 4, view.machine.shared_bytes // budget.shared_bytes))

  local main = ceil_div(ceil_div(view.k, config.tile[3]), config.split)
    * step_cycles(budget, config, resident)
  local exposed, total = epilogue_cycles(budget, config)
  -- At the power limit, SMs that idle in the last wave leave the others a faster clock.
  local busy_waves = waves - IDLE_REFUND * (waves - even_waves) * math.min(1, even_waves / 4)
  local compute = (busy_waves * math.max(main + exposed / resident, total) + total - exposed / 2)
    / CLOCK_HZ

  route.memory_use = route.memory_use or { memory_use(route) }
  local memory = route.memory_use[1] / MEMORY_BYTES_PER_SECOND
  return LAUNCH_SECONDS + (cluster > 1 and CLUSTER_SECONDS or 0) + route.memory_use[2]
    + math.max(compute, memory) + math.min(compute, memory) / 8
end

return M
