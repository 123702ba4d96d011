---The hopper_gemm family: contractions and convolutions by TMA and wgmma, on sm_90a.
local budgets = require "lunatile.families.hopper.budget"
local costs = require "lunatile.families.hopper.cost"
local inputs_of = require("lunatile.families.hopper.inputs").of
local lt = require "lunatile.algebra"
local routes = require "lunatile.families.hopper.routes"
local schedules = require "lunatile.families.hopper.schedule"
local termless = require "lunatile.families.common.termless"

---Box coordinates and tile numbers are 32-bit, with room for a cluster's or a share's overhang.
local MOST_EXTENT = (1 << 31) - (1 << 20)

---@param problem lunatile.Problem
---@return boolean
---@return string? why
local function accepts(problem)
  if problem.device:info().arch ~= "sm_90a" then
    return false, ("it needs sm_90a, not %s"):format(problem.device)
  elseif problem.padding and not problem.conv then
    return false, "TMA pads only the images of a convolution"
  elseif problem.conv and type(lt.size(problem.conv.window)) ~= "number" then
    return false, "a tensor map's window is fixed, and this one varies"
  elseif problem.k == 0 then
    return false, "K is 0, so there is nothing to multiply"
  elseif math.max(problem.m, problem.n, problem.k, problem.batch) > MOST_EXTENT then
    return false, ("M, N, K and the batch must each be at most %d"):format(MOST_EXTENT)
  end
  local inputs, why = inputs_of(problem)
  return inputs ~= nil, why
end

---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return number? seconds
---@return string? why
local function cost(problem, config)
  local route, budget, why = nil, nil, budgets.malformed(config)
  if not why then
    route, why = routes.of(routes.view(problem, config.swap), config.repack, config.split)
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

---@type lunatile.Family
return termless.admit {
  name = "hopper_gemm",
  operation = "contraction",
  options = {
    "tile", "stages", "cluster", "band", "swap", "split", "repack", "persistent", "prefetch",
    "stream",
  },
  handles = { padding = true, fused = true, batch_invariant = true },
  accepts = accepts,
  configs = require "lunatile.families.hopper.configs",
  cost = cost,
  build = require "lunatile.families.hopper.build",
}
