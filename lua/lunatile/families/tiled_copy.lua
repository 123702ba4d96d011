---Copies through shared memory, in tiles that are contiguous on both sides. See docs/copy.md.
---Its parts load when a copy is first planned.

---@class lunatile.CopyConfig
---@field tile integer[] An extent for each coalesced mode, in the destination's order.
---@field threads integer
---@field order string

local function pair_of(problem)
  return require("lunatile.families.copy.pair").of(problem)
end

---@type lunatile.Family
return {
  name = "tiled_copy",
  operation = "copy",
  options = { "tile", "threads", "order", "lanes", "load", "store" },
  accepts = function(problem)
    if problem.device:info().kind == "cpu" then
      return false, "it needs a CUDA device"
    end
    local pair, why = pair_of(problem)
    return pair ~= nil, why
  end,
  configs = function(problem, fixed)
    local tiles = require "lunatile.families.copy.tiles"
    local list = {}
    for _, run in ipairs { 128, 256, 512, 1024, 4096 } do
      local config = { tile = tiles.propose(pair_of(problem), 32768, run), threads = 256, order = "o" }
      for k, v in pairs(fixed) do config[k] = v end
      list[#list + 1] = config
    end
    return list
  end,
  cost = function(problem, config)
    return require("lunatile.families.copy.tiles").estimate(pair_of(problem), config.tile, problem.device:info())
  end,
  build = function(problem, config)
    return require "lunatile.families.copy.build" (problem, config)
  end,
}
