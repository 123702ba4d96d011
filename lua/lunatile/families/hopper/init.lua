---The hopper_gemm family: contractions and convolutions by TMA and wgmma, on sm_90a.
local budgets = require "lunatile.families.hopper.budget"
local costs = require "lunatile.families.hopper.cost"
local gemm = require "lunatile.families.common.gemm"
local routes = require "lunatile.families.hopper.routes"
local schedules = require "lunatile.families.hopper.schedule"
local views = require "lunatile.families.hopper.views"

---Box coordinates and tile numbers are 32-bit, with room for a cluster's or a share's overhang.
local MOST_EXTENT = (1 << 31) - (1 << 20)

---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number? seconds
---@return string? why
local function cost(view, config)
  local route, budget, why = nil, nil, budgets.malformed(config)
  if not why then
    route, why = routes.of(views.oriented(view, config.swap), config.repack, config.split)
  end
  if route then
    budget, why = budgets.of(route, config)
  end
  if not (route and budget) then
    return nil, why
  end
  local schedule = schedules.of(route.view, config.tile, config.cluster, config.split)
  if schedule.tiles > MOST_EXTENT then
    return nil, ("it has %.0f tiles, and the limit is %d"):format(schedule.tiles, MOST_EXTENT)
  end
  return costs.seconds(route, budget, config, schedule)
end

return gemm {
  name = "hopper_gemm",
  options = {
    "tile", "stages", "cluster", "band", "swap", "split", "repack", "persistent", "prefetch",
    "stream",
  },
  handles = {
    padding = true, fused = true, functions = true, batch_invariant = true, extents = true,
  },
  arch = "sm_90a", most_extent = MOST_EXTENT,
  engine = require "lunatile.families.hopper.inputs",
  study = views.direct,
  configs = require "lunatile.families.hopper.configs",
  cost = cost,
  build = require "lunatile.families.hopper.build",
}
