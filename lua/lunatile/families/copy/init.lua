---Copies through shared memory, in tiles that are contiguous on both sides. See docs/copy.md.
local build = require "lunatile.families.copy.build"
local configs = require "lunatile.families.copy.configs"
local pair_of = require("lunatile.families.copy.pair").of

---@type lunatile.Family
return {
  name = "tiled_copy",
  operation = "copy",
  options = { "tile", "threads", "order", "prefetch" },
  handles = { extents = true },
  accepts = function(problem)
    if problem.device:info().kind == "cpu" then
      return false, "it needs a CUDA device"
    end
    local pair, why = pair_of(problem)
    return pair ~= nil, why
  end,
  configs = function(problem, fixed)
    return configs.list(assert(pair_of(problem)), problem.device:info(), fixed)
  end,
  cost = function(problem, config)
    return configs.cost(assert(pair_of(problem)), problem.device:info(), config)
  end,
  build = build,
}
