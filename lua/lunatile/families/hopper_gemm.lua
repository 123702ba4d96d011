---The hopper_gemm family: bf16 and f16 products on sm_90a's tensor cores, summed in f32.
local budget_of = require("lunatile.families.hopper.budget").of
local lt = require "lunatile"
local operands_of = require("lunatile.families.hopper.operands").of

---Box coordinates and tile numbers are 32-bit, with room for a cluster's overhang.
local MOST_EXTENT = (1 << 31) - (1 << 12)

---Widest first: where estimates tie, the earlier tile moves less data.
local TILES = {
  { 128, 256, 64 }, { 256, 128, 64 }, { 128, 192, 64 }, { 128, 128, 64 }, { 64, 256, 64 },
  { 128, 64, 64 }, { 64, 128, 64 }, { 64, 64, 64 }, { 64, 32, 64 }, { 128, 16, 64 },
}
local CLUSTERS = { { 1, 1 }, { 2, 1 } }
local MOST_DEFAULT_STAGES = 10
local BAND_ROWS = 2048 -- Rows of the result that run together: a near-square patch for 132 SMs.

---An H100's rates, for the estimate.
local CLOCK_HZ = 1.5e9
local MACS_PER_CYCLE = 2048 -- For each SM.
local L2_BYTES_PER_CYCLE = 50 -- Into each SM.
local MEMORY_BYTES_PER_SECOND = 2.9e12
local LAUNCH_SECONDS = 2.5e-6
local CLUSTER_SECONDS = 0.9e-6

---@param a integer
---@param b integer
---@return integer
local function ceil_div(a, b)
  return (a + b - 1) // b
end

---@param problem lunatile.Problem
---@return boolean
---@return string? why
local function accepts(problem)
  local arch = problem.device:info().arch
  local a, b = problem.operands.a:type(), problem.operands.b:type()
  if arch ~= "sm_90a" then
    return false, ("it needs sm_90a, not %s"):format(problem.device)
  elseif a ~= b or (a ~= "bf16" and a ~= "f16") then
    return false, ("it multiplies bf16 by bf16 or f16 by f16, not %s by %s"):format(a, b)
  elseif problem.scalar_type ~= "f32" then
    return false, "it sums in f32, so out and c must be floats of at most 32 bits"
  elseif problem.k == 0 then
    return false, "K is 0, so there is nothing to multiply"
  elseif math.max(problem.m, problem.n, problem.k, problem.batch) > MOST_EXTENT then
    return false, ("M, N, K and the batch must each be at most %d"):format(MOST_EXTENT)
  end
  return true
end

---The deepest ring that is of use and still lets the result be staged in long rows.
---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return integer
local function default_stages(problem, config)
  config.stages = 2
  local roomiest = budget_of(problem, config)
  if not roomiest then
    return 2
  end
  -- When K is a stage or two, blocks that share an SM hide more latency than a deep ring would.
  local useful = math.max(3, math.min(MOST_DEFAULT_STAGES, 2 * ceil_div(problem.k, config.tile[3])))
  local wanted = math.min(roomiest.staged_n, 64)
  for stages = useful, 3, -1 do
    config.stages = stages
    local budget = budget_of(problem, config)
    if budget and budget.staged_n >= wanted then
      return stages
    end
  end
  return 2
end

---@param problem lunatile.Problem
---@param fixed table
---@return lunatile.HopperConfig[]
local function configs(problem, fixed)
  local list = {}
  for _, tile in ipairs(fixed.tile ~= nil and { fixed.tile } or TILES) do
    for _, cluster in ipairs(fixed.cluster ~= nil and { fixed.cluster } or CLUSTERS) do
      local config = { tile = tile, cluster = cluster, band = fixed.band or 1 }
      config.stages = fixed.stages or default_stages(problem, config)
      if not fixed.band and budget_of(problem, config) then
        config.band = math.max(1, BAND_ROWS // (tile[1] * cluster[1]))
      end
      list[#list + 1] = config
    end
  end
  return list
end

---The busiest SM's waves of tiles, or the traffic to memory if that takes longer, plus repacking.
---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return number? seconds
---@return string? why
local function cost(problem, config)
  local budget, why = budget_of(problem, config)
  if not budget then
    return nil, why
  end
  local m, n, k = table.unpack(config.tile)
  local cluster_m, cluster_n = table.unpack(config.cluster)
  local clusters = (ceil_div(problem.m, m * cluster_m) + 0.0) * ceil_div(problem.n, n * cluster_n)
    * problem.batch
  if clusters > MOST_EXTENT then
    return nil, ("it has %.0f tiles, and the limit is %d"):format(clusters, MOST_EXTENT)
  end
  local waves = math.ceil(clusters / (problem.device:info().sms // (cluster_m * cluster_n)))

  -- Below 64 columns an MMA waits for its rows of a to leave shared memory.
  local multiply = m * math.max(n, 32 + n / 2) * k / MACS_PER_CYCLE
  local load = (m + n) * k * 2 / L2_BYTES_PER_CYCLE
  -- Moving data costs power, and so clock speed, even while it hides behind the MMAs. Multicast is
  -- given no credit: on an H100 it measures no faster.
  local step = math.max(multiply, load) + load / 6
  local epilogue = 300 + m * n / (budget.tma_store and 32 or 5)
  local compute = waves * (ceil_div(problem.k, k) * step + epilogue) / CLOCK_HZ

  local traffic, repacking = 0, 0
  for name, operand in pairs(operands_of(problem)) do
    local bytes = (operand.layout:size() + 0.0) * lt.types[problem.operands[name]:type()].bytes
    traffic = traffic + (name == "c" and 0 or bytes)
    if operand.obstacle and (name == "a" or name == "b") then
      repacking = repacking + LAUNCH_SECONDS + 4 * bytes / MEMORY_BYTES_PER_SECOND
    end
  end
  local memory = traffic / MEMORY_BYTES_PER_SECOND
  return LAUNCH_SECONDS + (cluster_m * cluster_n > 1 and CLUSTER_SECONDS or 0) + repacking
    + math.max(compute, memory) + math.min(compute, memory) / 8
end

---@type lunatile.Family
return {
  name = "hopper_gemm",
  operation = "contraction",
  options = { "tile", "stages", "cluster", "band" },
  accepts = accepts,
  configs = configs,
  cost = cost,
  build = require "lunatile.families.hopper.build",
}
