---Whether a Hopper GEMM config fits the hardware, and how it shares out threads, registers and
---shared memory.
local lt = require "lunatile"
local operands_of = require("lunatile.families.hopper.operands").of

local M = {}

local ALIGN = 1024 -- Swizzled tiles start on this, and dynamic shared memory need not.
local BARRIER_BYTES = 8
local SCATTERED_COLUMNS = 32 -- One for each lane.
local LEAST_STAGED_BYTES = 64 * 32 -- 64 rows of the narrowest swizzle.
local OTHER_REGISTERS = 40 -- What a consumer thread needs besides its accumulators.

---For each number of consumer warpgroups: the registers a thread has at launch, then what
---setmaxnreg can give the producer and the consumers out of the same total.
local REGISTERS = {
  { launch = 255 },
  { launch = 168, producer = 40, consumer = 232 },
  { launch = 128, producer = 32, consumer = 160 },
}

---@class lunatile.HopperConfig
---@field tile integer[] M, N and K.
---@field stages integer
---@field cluster integer[] Blocks along M and along N.
---@field band integer Rows of clusters that run together.

---@class lunatile.HopperBudget
---@field consumers integer
---@field threads integer
---@field producer_registers integer 0 when registers stay as launched.
---@field consumer_registers integer
---@field stage_bytes integer
---@field tma_store boolean Otherwise the result is written an element at a time.
---@field staged_n integer Result columns that pass through shared memory at once.
---@field staged_bytes integer For each consumer.
---@field shared_bytes integer

---@param value any
---@param count integer
---@param most integer
---@return boolean
local function is_integers(value, count, most)
  if type(value) ~= "table" then
    return false
  end
  local seen = 0
  for key, item in pairs(value) do
    seen = seen + 1
    if math.type(key) ~= "integer" or key < 1 or key > count or math.type(item) ~= "integer"
      or item < 1 or item > most then
      return false
    end
  end
  return seen == count
end

---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return string? why
local function misshapen(problem, config)
  if not is_integers(config.tile, 3, 256) then
    return "tile must be {M, N, K}, three integers from 1 to 256"
  elseif not is_integers(config.cluster, 2, 8) or config.cluster[1] * config.cluster[2] > 8 then
    return "cluster must be {M, N}, two integers with a product from 1 to 8"
  elseif not is_integers({ config.stages }, 1, 1024) or config.stages < 2 then
    return "stages must be an integer from 2 to 1024"
  elseif not is_integers({ config.band }, 1, math.maxinteger) then
    return "band must be a positive integer"
  end
  local m, n, k = table.unpack(config.tile)
  if m % 64 ~= 0 or n % 8 ~= 0 or k % 16 ~= 0 then
    return ("tile %dx%dx%d is not a multiple of wgmma's 64x8x16"):format(m, n, k)
  end
  local operands = operands_of(problem)
  if operands.b.contiguous == 0 and n % 16 ~= 0 then
    return ("b is contiguous along N, so the tile's N must be a multiple of 16, not %d"):format(n)
  end
  for _, shared in ipairs { { "a", m, config.cluster[2] }, { "b", n, config.cluster[1] } } do
    local name, rows, sharers = table.unpack(shared)
    local split = operands[name].contiguous == 0 and k or rows
    if split % (8 * sharers) ~= 0 then
      return ("%d blocks cannot share the tile of %s: its %d lines do not split into groups of 8")
        :format(sharers, name, split)
    end
  end
  return nil
end

---The widest part of the result tile that fits in `room` bytes for each consumer.
---It is a whole number of the widest strips that divide the tile, so that TMA stores long rows.
---@param n integer
---@param element_bytes integer
---@param room integer
---@return integer
local function staged_columns(n, element_bytes, room)
  local strip = 128 // element_bytes
  while n % strip ~= 0 or 64 * strip * element_bytes > room do
    strip = strip // 2
  end
  local columns = n
  while n % columns ~= 0 or 64 * columns * element_bytes > room do
    columns = columns - strip
  end
  return columns
end

---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return lunatile.HopperBudget?
---@return string? why Why the config cannot run.
function M.of(problem, config)
  local why = misshapen(problem, config)
  if why then
    return nil, why
  end
  local m, n, k = table.unpack(config.tile)
  local consumers = m % 128 == 0 and 2 or m // 64
  local stage_bytes = ((m + n) * k * 2 + ALIGN - 1) // ALIGN * ALIGN
  local ring_bytes = ALIGN + config.stages * (stage_bytes + 2 * BARRIER_BYTES)
    + consumers * BARRIER_BYTES
  local limit = problem.device:info().shared_bytes
  local least_bytes = ring_bytes + consumers * LEAST_STAGED_BYTES
  if least_bytes > limit then
    return nil, ("tile %dx%dx%d with %d stages needs %d bytes of shared memory, but a block has %d")
      :format(m, n, k, config.stages, least_bytes, limit)
  end

  local registers, accumulators = REGISTERS[consumers], m * n // (128 * consumers)
  local most = (registers.consumer or registers.launch) - OTHER_REGISTERS
  if accumulators > most then
    return nil, ("tile %dx%d needs %d accumulator registers a thread, but there is room for %d")
      :format(m, n, accumulators, most)
  end
  local rebalance = registers.consumer and accumulators + 2 * OTHER_REGISTERS > registers.launch

  local out_bytes = lt.types[problem.operands.out:type()].bytes
  local room = (limit - ring_bytes) // consumers
  local tma_store = not operands_of(problem).out.obstacle and n * out_bytes % 32 == 0
  if not tma_store then
    out_bytes = 4
  end
  local staged_n = staged_columns(tma_store and n or math.min(n & -n, SCATTERED_COLUMNS), out_bytes,
    room)
  local staged_bytes = 64 * staged_n * out_bytes
  return {
    consumers = consumers,
    -- setmaxnreg takes whole warpgroups; without it the producer is one warp.
    threads = 128 * consumers + (rebalance and 128 or 32),
    producer_registers = rebalance and registers.producer or 0,
    consumer_registers = rebalance and registers.consumer or 0,
    stage_bytes = stage_bytes,
    tma_store = tma_store,
    staged_n = staged_n,
    staged_bytes = staged_bytes,
    shared_bytes = ring_bytes + consumers * staged_bytes,
  }
end

return M
