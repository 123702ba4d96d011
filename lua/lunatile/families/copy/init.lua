---Copies through shared memory, in tiles that are contiguous on both sides. See docs/copy.md.
---Its parts load when a copy is first planned.

---@param problem lunatile.Problem
---@return lunatile.CopyPair?
---@return string? why
local function pair_of(problem)
  return require("lunatile.families.copy.pair").of(problem)
end

---@type lunatile.Family
return {
  name = "tiled_copy",
  operation = "copy",
  options = { "tile", "threads", "order", "prefetch" },
  accepts = function(problem)
    if problem.device:info().kind == "cpu" then
      return false, "it needs a CUDA device"
    end
    local pair, why = pair_of(problem)
    return pair ~= nil, why
  end,
  configs = function(problem, fixed)
    local configs = require "lunatile.families.copy.configs"
    return configs.list(assert(pair_of(problem)), problem.device:info(), fixed)
  end,
  cost = function(problem, config)
    local configs = require "lunatile.families.copy.configs"
    return configs.cost(assert(pair_of(problem)), problem.device:info(), config)
  end,
  build = function(problem, config)
    return require "lunatile.families.copy.build" (problem, config)
  end,
}
