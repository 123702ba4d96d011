---The estimated time of a config of the portable kernel.
local ceil_div = require("lunatile.algebra.extent").ceil_div

local M = {}

local LAUNCH_SECONDS = 2.5e-6
local LATENCY_CYCLES = 1250 -- From asking for a tile to having it.
local SHARED_BYTES_PER_CYCLE = 128
local START_CYCLES = 1500 -- Finding a block's addresses, and its first tile.

---The cycles of an SM's load unit and of its four schedulers, and the bytes from L2, for one tile.
---@param reach lunatile.Reach
---@param gather lunatile.PortableGather
---@param warps integer
---@return number loading
---@return number issuing
local function gathering(reach, gather, warps)
  local requests = gather.counts[1] * gather.counts[2] * warps
  local lanes = math.min(gather.threads[reach.along + 1], 32)
  local lines = 32 / lanes * math.max(1, lanes * gather.vector * reach.bytes * reach.waste / 128)
  local instructions = (gather.async and 3 or 5 + gather.vector / 2) + 2 * #reach.bounds
  return requests * (math.min(lines, 32) + (gather.async and 0 or 2)), requests * instructions / 4
end

---The busiest SM's cycles, or the traffic to memory if that takes longer.
---@param setting lunatile.PortableSetting
---@param cycles number
---@return number seconds
local function with_memory(setting, cycles)
  local compute = cycles / setting.rates.clock_hz
  local memory = setting.traffic / setting.rates.memory_bytes_per_second
  return LAUNCH_SECONDS + math.max(compute, memory) + math.min(compute, memory) / 3
end

---No config is estimated below this: the multiply-adds, shared evenly among the SMs.
---@param setting lunatile.PortableSetting
---@return number seconds
function M.floor(setting)
  local problem = setting.problem
  local products = 1.0 * problem.m * problem.n * problem.k * problem.batch
  return with_memory(setting, START_CYCLES + products / (setting.engine.rate * setting.limits.sms))
end

---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@param budget lunatile.PortableBudget
---@param blocks number
---@return number seconds
function M.seconds(setting, config, budget, blocks)
  local problem, engine, rates = setting.problem, setting.engine, setting.rates
  local m, n, k = table.unpack(config.tile)
  local warps = budget.threads // 32
  local loading_a, issuing_a = gathering(setting.a, budget.a, warps)
  local loading_b, issuing_b = gathering(setting.b, budget.b, warps)
  local read_rows = m * config.warps[2] + n * config.warps[1]
  local reading = read_rows * k * engine.bytes / SHARED_BYTES_PER_CYCLE
  local issuing = issuing_a + issuing_b + 5 * warps
  if not engine.instruction then -- Each of a warp's loads takes two wavefronts, and an FMA's turn.
    local loads = (m / engine.span[1] * config.warps[2] + n / engine.span[2] * config.warps[1]) * k
    reading, issuing = 2 * loads, issuing + loads / 2
  end
  local from_l2 = k * (math.min(m, problem.m) * setting.a.bytes * setting.a.waste
    + math.min(n, problem.n) * setting.b.bytes * setting.b.waste) / rates.l2_bytes_per_cycle

  -- Units work at once, but never quite hide each other.
  local multiplying = m * n * k / engine.rate + (engine.instruction and 0 or issuing)
  local moving = math.max(loading_a + loading_b + reading, from_l2, issuing)
  local step = math.max(multiplying, moving) + math.min(multiplying, moving) / 6
  local out = setting.out
  local epilogue = m * n * (0.05 + 0.1 / math.min(out.vector, 4)) * math.max(1, out.waste / 2)
    + m * n * out.bytes / rates.l2_bytes_per_cycle

  local steps = ceil_div(ceil_div(problem.k, k), config.split)
  local on_sm = math.ceil(blocks / setting.limits.sms)
  local ahead = budget.a.async and budget.b.async and config.stages - 1 or 1
  local alone = START_CYCLES + steps * math.max(step, LATENCY_CYCLES / ahead) + epilogue
  return with_memory(setting, math.max(math.ceil(on_sm / budget.resident) * alone,
    START_CYCLES + on_sm * (steps * step + epilogue)))
end

return M
