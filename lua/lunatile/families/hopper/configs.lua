---The Hopper GEMM's configs that are worth considering for a problem.
local budgets = require "lunatile.families.hopper.budget"
local ceil_div = require("lunatile.families.matrices").ceil_div
local inputs_of = require("lunatile.families.hopper.inputs").of
local routes = require "lunatile.families.hopper.routes"
local tiles_of = require("lunatile.families.hopper.cost").tiles

---Largest first: where estimates tie, the earlier tile moves less data.
local TILES = {
  { 128, 256 }, { 256, 128 }, { 256, 160 }, { 192, 192 }, { 128, 224 }, { 128, 208 }, { 128, 192 },
  { 192, 128 }, { 128, 160 }, { 128, 128 }, { 64, 256 }, { 256, 64 }, { 128, 112 }, { 128, 96 },
  { 128, 64 }, { 64, 128 }, { 64, 64 }, { 128, 32 }, { 64, 32 }, { 128, 16 }, { 64, 16 },
}
local SMALLEST_TILE = { 64, 16 }
local CLUSTERS = { { 1, 1 }, { 2, 1 }, { 1, 2 } }
local MOST_DEFAULT_STAGES = 12
local LEAST_SHARE = 4 -- Stages of K in a share.
local SHORT_K_BYTES = 2048 -- Up to this, staging a whole tile of the result beats a deeper ring.
local BAND_ROWS = 2048 -- Rows of the result that run together: a near-square patch for 132 SMs.

---128 bytes, the widest swizzle, unless all of K fits in less.
---@param problem lunatile.Problem
---@return integer
local function tile_depth(problem)
  local element_bytes, bytes = assert(inputs_of(problem)).bytes, 128
  while bytes > 32 and problem.k * element_bytes <= bytes // 2 do
    bytes = bytes // 2
  end
  return bytes // element_bytes
end

---Tiles that are not more than twice the size of the result.
---@param view lunatile.HopperView
---@return integer[][]
local function tiles_for(view)
  local list, depth = {}, tile_depth(view)
  for _, tile in ipairs(TILES) do
    if (tile[1] < 2 * view.m or tile[1] == SMALLEST_TILE[1])
      and (tile[2] < 2 * view.n or tile[2] <= 2 * SMALLEST_TILE[2]) then
      list[#list + 1] = { tile[1], tile[2], depth }
    end
  end
  return list
end

---Every list of operands to repack: those that need it, and any of those that may gain by it.
---@param problem lunatile.Problem
---@return string[][]
local function repackings(problem)
  local view, lists = routes.view(problem, false), { {} }
  for _, name in ipairs { "a", "b", "out" } do
    local operand = routes.operand(view, name, false)
    local needed = operand.obstacle and name ~= "out"
    local in_short_runs = (operand.runs[1] | operand.runs[2]) % 32 ~= 0 and not operand.windows
    for i = 1, (needed or operand.obstacle or in_short_runs) and #lists or 0 do
      local longer = { table.unpack(lists[i]) }
      longer[#longer + 1] = name
      lists[needed and i or #lists + 1] = longer
    end
  end
  return lists
end

---Numbers of shares that would fill idle SMs, with none left empty.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@param wide boolean
---@return integer[]
local function splits(view, config, wide)
  local list, k_tiles = { 1 }, ceil_div(view.k, config.tile[3])
  local blocks = tiles_of(view, config) * config.cluster[1] * config.cluster[2]
  local filling = math.floor(view.machine.sms / blocks)
  local wanted = { filling // 2, filling, (wide or filling < 2) and blocks < 2 * view.machine.sms
    and math.floor(2 * view.machine.sms / blocks) or nil }
  for _, count in ipairs(view.batch_invariant and {} or wanted) do
    count = math.min(count, k_tiles // LEAST_SHARE)
    count = count > 1 and ceil_div(k_tiles, ceil_div(k_tiles, count)) or 1
    list[#list + 1] = count > list[#list] and count or nil
  end
  return list
end

---The deepest ring that is of use and leaves room to stage the result well.
---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return integer
local function default_stages(problem, config)
  config.stages = 3
  local roomiest = budgets.of(problem, config)
  if not roomiest then
    return 2
  end
  local k_tiles = ceil_div(ceil_div(problem.k, config.tile[3]), config.split)
  local most_held = roomiest.staged_n * roomiest.buffers
  local wanted = math.min(most_held, 64)
  if roomiest.store == "realigned"
    or k_tiles * config.tile[3] * roomiest.route.inputs.bytes <= SHORT_K_BYTES then
    wanted = math.min(most_held, config.tile[2] * config.tile[1] // (64 * roomiest.consumers))
  end
  -- When K is a stage or two, blocks that share an SM hide more latency than a deep ring would.
  local fitting = roomiest.route.view.machine.shared_bytes // roomiest.stage_bytes
  for stages = math.min(MOST_DEFAULT_STAGES, 2 * k_tiles, fitting), 4, -1 do
    config.stages = stages
    local budget = budgets.of(problem, config)
    if budget and budget.staged_n * budget.buffers >= wanted then
      return stages
    end
  end
  return 3
end

---@param fixed any
---@param choices any[]
---@return any[]
local function either(fixed, choices)
  return fixed ~= nil and { fixed } or choices
end

---Completes a config in each way that its splits and stages allow.
---@param list lunatile.HopperConfig[]
---@param problem lunatile.Problem
---@param config table
---@param fixed table
---@param wide boolean
local function add_variants(list, problem, config, fixed, wide)
  local view = routes.view(problem, config.swap)
  config.band = fixed.band or math.max(1, BAND_ROWS // (config.tile[1] * config.cluster[1]))
  for _, split in ipairs(either(fixed.split, splits(view, config, wide))) do
    config.split = split
    local stages = fixed.stages or default_stages(problem, config)
    local shallower = wide and stages > 3 and math.max(3, stages // 2) or nil
    for _, depth in ipairs(either(fixed.stages, { stages, shallower })) do
      list[#list + 1] = {
        tile = config.tile, cluster = config.cluster, swap = config.swap, repack = config.repack,
        band = config.band, split = split, stages = depth,
        persistent = fixed.persistent ~= false, prefetch = fixed.prefetch or 0,
      }
    end
  end
end

---@param problem lunatile.Problem
---@param fixed table
---@param wide boolean? Whether to offer more, for tuning.
---@return lunatile.HopperConfig[]
return function(problem, fixed, wide)
  local sample = {
    tile = { 64, 64, 64 }, cluster = { 1, 1 }, stages = 2, band = 1, split = 1, swap = false,
    repack = {}, persistent = true, prefetch = 0,
  }
  for key, value in pairs(fixed) do
    sample[key] = value
  end
  if budgets.malformed(sample) then
    return { sample } -- Its cost says why.
  end

  -- A script's tile and cluster are for M and N as it wrote them, unless it asks for a swap.
  local may_swap = fixed.tile == nil and fixed.cluster == nil
  local list = {}
  for _, swap in ipairs(either(fixed.swap, { false, may_swap or nil })) do
    local view = routes.view(problem, swap)
    for _, repack in ipairs(either(fixed.repack, repackings(problem))) do
      for _, tile in ipairs(either(fixed.tile, tiles_for(view))) do
        for _, cluster in ipairs(either(fixed.cluster, CLUSTERS)) do
          local shares_a_tile = view.m > tile[1] * (cluster[1] - 1)
            and view.n > tile[2] * (cluster[2] - 1)
          if fixed.cluster or shares_a_tile then
            add_variants(list, problem,
              { tile = tile, cluster = cluster, swap = swap, repack = repack, split = 1 }, fixed,
              wide or false)
          end
        end
      end
    end
  end
  return list
end
