---The Hopper GEMM's configs that are worth considering for a problem.
local args = require "lunatile.support.args"
local budgets = require "lunatile.families.hopper.budget"
local caching = require "lunatile.families.hopper.caching"
local ceil_div = require("lunatile.algebra.extent").ceil_div
local costs = require "lunatile.families.hopper.cost"
local routes = require "lunatile.families.hopper.routes"
local schedules = require "lunatile.families.hopper.schedule"
local selection = require "lunatile.plan.selection"
local tables = require "lunatile.support.tables"
local views = require "lunatile.families.hopper.views"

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
local FREE_CLUSTER = { 2, 2 } -- It shares as much as any of those.
local MOST_DEFAULT_STAGES = 12
local LEAST_SHARE = 4 -- Stages of K in a share.
local SHORT_K_BYTES = 2048 -- Up to this, staging a whole tile of the result beats a deeper ring.
local FEW_WAVES = 4 -- Small blocks may then all run at once, with one tile each.
local REREAD_EXTENT = 256 -- Beyond this, loads take so long that aligning their lines may pay.

---Tiles that are not more than twice the size of the result. Their K is 128 bytes, the widest
---swizzle, unless all of K fits in less.
---@param view lunatile.HopperView
---@return integer[][]
local function tiles_for(view)
  local list, inputs, depth = {}, view.inputs, 128 // view.inputs.bytes
  while depth * inputs.bytes > 32 and view.k <= depth // 2 do
    depth = depth // 2
  end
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
---@param view lunatile.HopperView
---@return string[][]
local function repackings(view)
  local lists = { {} }
  for _, name in ipairs { "a", "b", "out" } do
    local operand = routes.operand(view, name, false)
    local needed = operand.obstacle and name ~= "out"
    local in_short_runs = (operand.runs[1] | operand.runs[2]) % 32 ~= 0 and not operand.windows
    local is_off_line = name ~= "out" and operand.misaligned_to
      and math.min(view.k, name == "a" and view.n or view.m) > REREAD_EXTENT
    for i = 1, (operand.obstacle or in_short_runs or is_off_line) and #lists or 0 do
      lists[needed and i or #lists + 1] = args.joined(lists[i], { name })
    end
  end
  return lists
end

---Numbers of shares that would fill idle SMs, with none left empty.
---@param view lunatile.HopperView
---@param unsplit lunatile.HopperSchedule
---@return integer[]
local function splits(view, unsplit)
  local list, k_tiles, blocks = { 1 }, unsplit.steps, unsplit.tiles * unsplit.cluster_size
  local filling = math.floor(view.machine.sms / blocks)
  if view.batch_invariant or filling == 0 then
    return list
  end
  for _, count in ipairs {
    filling // 2, filling > 1 and filling or math.floor(2 * view.machine.sms / blocks),
  } do
    count = math.min(count, k_tiles // LEAST_SHARE)
    count = count > 1 and ceil_div(k_tiles, ceil_div(k_tiles, count)) or 1
    list[#list + 1] = count > list[#list] and count or nil
  end
  return list
end

---The deepest ring that is of use and leaves room to stage the result well.
---@param route lunatile.HopperRoute?
---@param config lunatile.HopperConfig
---@param k_tiles integer
---@return integer
local function default_stages(route, config, k_tiles)
  config.stages = 3
  local roomiest = route and budgets.of(route, config)
  if not (route and roomiest) then
    return 2
  end
  local most_held = roomiest.staged_n * roomiest.buffers
  local wanted = math.min(most_held, 64)
  if roomiest.store == "realigned"
    or k_tiles * config.tile[3] * route.inputs.bytes <= SHORT_K_BYTES then
    wanted = math.min(most_held, config.tile[2] * config.tile[1] // (64 * roomiest.consumers))
  end
  -- When K is a stage or two, blocks that share an SM hide more latency than a deep ring would.
  local fitting = route.view.machine.shared_bytes // roomiest.stage_bytes
  for stages = math.min(MOST_DEFAULT_STAGES, 2 * k_tiles, fitting), 4, -1 do
    config.stages = stages
    local budget = budgets.of(route, config)
    if budget and budget.staged_n * budget.buffers >= wanted then
      return stages
    end
  end
  return 3
end

---The deepest useful ring, and one that just holds all of K: that leaves room for other blocks, or
---for a large tile's result.
---@param route lunatile.HopperRoute?
---@param config lunatile.HopperConfig
---@param schedule lunatile.HopperSchedule
---@return integer[]
local function ring_depths(route, config, schedule)
  local steps, waves = schedule.steps, schedule.waves
  local deep, shallow = default_stages(route, config, steps), math.max(2, steps)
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

---The configs that share a swap, a repacking and a tile.
---@class lunatile.HopperGroup
---@field view lunatile.HopperView
---@field swap boolean
---@field repack string[]
---@field tile integer[]
---@field route lunatile.HopperRoute? Where K is not split.

---@alias lunatile.HopperVisit fun(config: lunatile.HopperConfig, seconds: number?)

---Completes a draft with each depth of ring that is worth trying.
---@param view lunatile.HopperView
---@param draft lunatile.HopperConfig It has a tile, cluster, swap, repack, split and prefetch.
---@param schedule lunatile.HopperSchedule
---@param fixed table
---@param visit lunatile.HopperVisit
local function visit_depths(view, draft, schedule, fixed, visit)
  local route = routes.of(view, draft.repack, draft.split)
  local depths = fixed.stages and { fixed.stages } or ring_depths(route, draft, schedule)
  for _, stages in ipairs(depths) do
    local config = {
      tile = draft.tile, cluster = draft.cluster, swap = draft.swap, repack = draft.repack,
      split = draft.split, prefetch = draft.prefetch, stages = stages,
      band = fixed.band or caching.band(view, draft, schedule),
      stream = fixed.stream or caching.streamed(view, schedule),
      persistent = fixed.persistent ~= false,
    }
    local budget = route and budgets.of(route, config)
    if fixed.tile or not (budget and budget.may_spill) then
      visit(config, route and budget and costs.seconds(route, budget, config, schedule))
    end
  end
end

---Visits a group's configs: each cluster and split that is worth trying.
---@param group lunatile.HopperGroup
---@param fixed table
---@param visit lunatile.HopperVisit
---@param most_s number? Those that cannot be as fast as this may be left out.
local function visit_variants(group, fixed, visit, most_s)
  local view, tile = group.view, group.tile
  local draft = { tile = tile, swap = group.swap, repack = group.repack }
  for _, cluster in ipairs(either(fixed.cluster, CLUSTERS)) do
    local shares_a_tile = view.m > tile[1] * (cluster[1] - 1)
      and view.n > tile[2] * (cluster[2] - 1)
    if fixed.cluster or shares_a_tile then
      local unsplit = schedules.of(view, tile, cluster, 1)
      for _, split in ipairs(either(fixed.split, splits(view, unsplit))) do
        local schedule = split == 1 and unsplit or schedules.of(view, tile, cluster, split)
        draft.cluster, draft.split = cluster, split
        draft.prefetch = fixed.prefetch or caching.prefetched(view, draft, schedule)
        if not most_s or costs.floor(group.route, draft, schedule) <= most_s then
          visit_depths(view, draft, schedule, fixed, visit)
        end
      end
    end
  end
end

---No config of a group is estimated below this. It has the gains of every cluster and the costs of
---none. Where its tiles would leave SMs idle, the best that a split can do is to share them evenly.
---@param group lunatile.HopperGroup
---@return number seconds
local function floor_of(group)
  local ideal = schedules.of(group.view, group.tile, CLUSTERS[1], 1)
  ideal.rows, ideal.columns = ceil_div(ideal.rows, 2), ceil_div(ideal.columns, 2)
  if ideal.waves < 1 then
    ideal.waves, ideal.steps = 1, ideal.waves * ideal.steps
  end
  return costs.floor(group.route, { tile = group.tile, cluster = FREE_CLUSTER, split = 1,
    prefetch = ideal.waves > caching.MOST_PREFETCHED_WAVES and 0 or ideal.steps }, ideal)
end

---The first of the configs with the lowest estimate, unless that is above `most_s`. The most
---promising groups are priced first, and then most of the others need not be.
---@param groups lunatile.HopperGroup[]
---@param most_s number
---@return lunatile.HopperConfig?
local function cheapest(groups, most_s)
  local floors, best, best_place = {}, nil, math.huge
  for place, group in ipairs(groups) do
    floors[place] = group.route and floor_of(group) or math.huge
  end
  for _, place in ipairs(tables.order(floors)) do
    if floors[place] >= most_s then
      break
    end
    visit_variants(groups[place], {}, function(config, seconds)
      if seconds and (seconds < most_s or seconds == most_s and place < best_place) then
        best, best_place, most_s = config, place, seconds
      end
    end, most_s)
  end
  return best
end

---Adds, for each of the best few configs, the changes that the cost model cannot judge.
---@param list lunatile.HopperConfig[]
---@param direct lunatile.HopperView
---@param fixed table
---@param seconds table<lunatile.HopperConfig, number> Of those that can run.
local function add_neighbours(list, direct, fixed, seconds)
  local ranked = tables.sorted_by(list, function(config) return seconds[config] or math.huge end)
  for place, config in ipairs(ranked) do
    if place > REFINED or not seconds[config] then
      break
    end
    local view = views.oriented(direct, config.swap)
    local schedule = schedules.of(view, config.tile, config.cluster, config.split)
    local other_band = config.band == 1 and caching.tall_band(config) or 1
    local larger = view.slots[view.bytes.a > view.bytes.b and "a" or "b"]
    local streamable = view.bytes.out > view.bytes.a + view.bytes.b and "out" or larger
    for _, change in ipairs {
      { "prefetch", config.prefetch > 0 and 0 or 4 }, { "prefetch", 3 * config.prefetch },
      { "stream", #config.stream > 0 and {} or { streamable } },
      { "persistent", schedule.waves <= 1 },
      { "band", math.min(schedule.rows, schedule.columns) > 1 and other_band or config.band },
      { "stages", math.max(math.min(3, config.stages), config.stages // 2 - 1) },
    } do
      local key, value = change[1], change[2]
      local differs = selection.config_text(value) ~= selection.config_text(config[key])
      list[#list + 1] = differs and fixed[key] == nil and tables.merged(config, { [key] = value })
        or nil
    end
  end
end

---@param direct lunatile.HopperView
---@param fixed table
---@param wide boolean? Whether to offer more, for tuning.
---@param rival_s number? Given when only the cheapest is wanted, and only if it can match this.
---@return lunatile.HopperConfig[]
return function(direct, fixed, wide, rival_s)
  local sample = tables.merged({
    tile = { 64, 64, 64 }, cluster = { 1, 1 }, stages = 2, band = 1, split = 1, swap = false,
    repack = {}, persistent = true, prefetch = 0, stream = {},
  }, fixed)
  if budgets.malformed(sample) then
    return { sample } -- Its cost says why.
  end

  -- A script's tile and cluster are for M and N as it wrote them, unless it asks for a swap.
  local may_swap = fixed.tile == nil and fixed.cluster == nil
  local groups, repacks = {}, either(fixed.repack, repackings(direct))
  for _, swap in ipairs(either(fixed.swap, { false, may_swap or nil })) do
    local view = views.oriented(direct, swap)
    local tiles = either(fixed.tile, tiles_for(view))
    for _, repack in ipairs(repacks) do
      local route = routes.of(view, repack, 1)
      for _, tile in ipairs(tiles) do
        groups[#groups + 1] =
          { view = view, swap = swap, repack = repack, tile = tile, route = route }
      end
    end
  end
  if rival_s and next(fixed) == nil then
    return { cheapest(groups, rival_s) }
  end

  local list, estimates = {}, {}
  for _, group in ipairs(groups) do
    visit_variants(group, fixed, function(config, seconds)
      list[#list + 1], estimates[config] = config, seconds
    end)
  end
  if wide then
    add_neighbours(list, direct, fixed, estimates)
  end
  return list
end
