---The Hopper GEMM's configs that are worth considering for a problem.
local budgets = require "lunatile.families.hopper.budget"
local caching = require "lunatile.families.hopper.caching"
local ceil_div = require("lunatile.families.common.matrices").ceil_div
local costs = require "lunatile.families.hopper.cost"
local inputs_of = require("lunatile.families.hopper.inputs").of
local routes = require "lunatile.families.hopper.routes"
local schedule = require "lunatile.families.hopper.schedule"
local selection = require "lunatile.plan.selection"

---Largest first: where estimates tie, the earlier tile moves less data.
local TILES = {
  { 128, 256 }, { 256, 128 }, { 256, 160 }, { 192, 192 }, { 128, 224 }, { 128, 208 }, { 128, 192 },
  { 192, 128 }, { 128, 160 }, { 128, 128 }, { 64, 256 }, { 256, 64 }, { 128, 112 }, { 128, 96 },
  { 128, 64 }, { 64, 128 }, { 64, 112 }, { 64, 64 }, { 128, 32 }, { 64, 32 }, { 128, 16 },
  { 64, 16 },
}
local SMALLEST_TILE = { 64, 16 }
local DEEPER_ROWS = 192
local REFINED = 5 -- Configs whose neighbours are tried in tuning.
local CLUSTERS = { { 1, 1 }, { 2, 1 }, { 1, 2 } }
local MOST_DEFAULT_STAGES = 12
local LEAST_SHARE = 4 -- Stages of K in a share.
local SHORT_K_BYTES = 2048 -- Up to this, staging a whole tile of the result beats a deeper ring.
local FEW_WAVES = 4 -- Small blocks may then all run at once, with one tile each.
local REREAD_EXTENT = 256 -- Beyond this, loads take so long that aligning their lines may pay.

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
  local list, depth, inputs = {}, tile_depth(view), assert(inputs_of(view))
  for _, tile in ipairs(TILES) do
    if (tile[1] < 2 * view.m or tile[1] == SMALLEST_TILE[1])
      and (tile[2] < 2 * view.n or tile[2] <= 2 * SMALLEST_TILE[2]) then
      -- A small tile takes longer stages too, which spread the cost of a stage. Where stages are
      -- summed apart, their length decides the result's bits.
      local deeper = tile[1] + tile[2] <= DEEPER_ROWS and view.k >= 4 * depth
        and not (inputs.promoted and (inputs.bytes == 1 or view.batch_invariant))
      list[#list + 1] = { tile[1], tile[2], depth }
      list[#list + 1] = deeper and { tile[1], tile[2], 2 * depth } or nil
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
    -- A copy can keep a dynamic plan from running in place, which costs more than aligning gains.
    local is_off_line = name ~= "out" and not problem.is_bound and operand.misaligned_to
      and math.min(view.k, name == "a" and view.n or view.m) > REREAD_EXTENT
    for i = 1, (operand.obstacle or in_short_runs or is_off_line) and #lists or 0 do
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
---@return integer[]
local function splits(view, config)
  local list, k_tiles = { 1 }, ceil_div(view.k, config.tile[3])
  local blocks = schedule.tiles(view, config) * schedule.cluster_size(config)
  local filling = math.floor(view.machine.sms / blocks)
  local wanted = { filling // 2, filling, filling < 2 and blocks < 2 * view.machine.sms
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

---The deepest useful ring, and one that just holds all of K: that leaves room for other blocks, or
---for a large tile's result.
---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return integer[]
local function ring_depths(problem, config)
  local view, deep = routes.view(problem, config.swap), default_stages(problem, config)
  local steps, waves = schedule.steps(view, config), schedule.waves(view, config)
  local shallow = math.max(2, steps)
  local large = config.tile[1] * config.tile[2] >= TILES[1][1] * TILES[1][2]
  if shallow >= deep or waves > FEW_WAVES and steps > (large and 2 or 1) then
    return { deep }
  end
  return { shallow, waves > 1 and deep or nil }
end

---@param fixed any
---@param choices any[]
---@return any[]
local function either(fixed, choices)
  return fixed ~= nil and { fixed } or choices
end

---Completes a config with each split and depth of ring that is worth trying.
---@param list lunatile.HopperConfig[]
---@param problem lunatile.Problem
---@param config table
---@param fixed table
local function add_variants(list, problem, config, fixed)
  local view = routes.view(problem, config.swap)
  config.split, config.stream = 1, {}
  for _, split in ipairs(either(fixed.split, splits(view, config))) do
    config.split = split
    for _, depth in ipairs(fixed.stages and { fixed.stages } or ring_depths(problem, config)) do
      local variant = {
        tile = config.tile, cluster = config.cluster, swap = config.swap, repack = config.repack,
        band = fixed.band or caching.band(view, config), split = split, stages = depth,
        persistent = fixed.persistent ~= false,
      }
      variant.stream = fixed.stream or caching.streamed(view, variant)
      variant.prefetch = fixed.prefetch or caching.prefetched(view, variant)
      local budget = not fixed.tile and budgets.of(problem, variant)
      list[#list + 1] = not (budget and budget.may_spill) and variant or nil
    end
  end
end

---Adds, for each of the best few configs, the changes that the cost model cannot judge.
---@param list lunatile.HopperConfig[]
---@param problem lunatile.Problem
---@param fixed table
local function add_neighbours(list, problem, fixed)
  local ranked, seconds = {}, {}
  for _, config in ipairs(list) do
    local budget = budgets.of(problem, config)
    if budget then
      ranked[#ranked + 1], seconds[config] = config, costs.seconds(budget, config) + 1e-15 * #ranked
    end
  end
  table.sort(ranked, function(a, b) return seconds[a] < seconds[b] end)
  for _, config in ipairs(table.move(ranked, 1, math.min(#ranked, REFINED), 1, {})) do
    local view = routes.view(problem, config.swap)
    local rows, columns = schedule.grid(view, config)
    local other_band = config.band == 1 and caching.tall_band(config) or 1
    local larger = view.slots[view.bytes.a > view.bytes.b and "a" or "b"]
    local streamable = view.bytes.out > view.bytes.a + view.bytes.b and "out" or larger
    for _, change in ipairs {
      { "prefetch", config.prefetch > 0 and 0 or 4 }, { "prefetch", 3 * config.prefetch },
      { "stream", #config.stream > 0 and {} or { streamable } },
      { "persistent", schedule.waves(view, config) <= 1 },
      { "band", math.min(rows, columns) > 1 and other_band or config.band },
      { "stages", math.max(math.min(3, config.stages), config.stages // 2 - 1) },
    } do
      local key, value = change[1], change[2]
      local differs = selection.config_text(value) ~= selection.config_text(config[key])
      if differs and fixed[key] == nil then
        list[#list + 1] = selection.copy_config(config)
        list[#list][key] = value
      end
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
    repack = {}, persistent = true, prefetch = 0, stream = {},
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
              { tile = tile, cluster = cluster, swap = swap, repack = repack }, fixed)
          end
        end
      end
    end
  end
  if wide then
    add_neighbours(list, problem, fixed)
  end
  return list
end
