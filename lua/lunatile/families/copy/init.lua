---Copies through shared memory, in tiles that are contiguous on both sides. See docs/copy.md.
local build = require "lunatile.families.copy.build"
local configs = require "lunatile.families.copy.configs"
local pair_of = require "lunatile.families.copy.pair"

---@type table<lunatile.Problem, lunatile.CopyPair>
local known = setmetatable({}, { __mode = "k" })

local function pair(problem) return known[problem] or assert(pair_of(problem)) end

---@type lunatile.Family
return {
  name = "tiled_copy",
  operation = "copy",
  options = { "tile", "threads", "order", "prefetch" },
  handles = { extents = true },
  accepts = function(problem)
    local found, why = pair_of(problem)
    known[problem] = found
    return found ~= nil, why
  end,
  configs = function(problem, fixed) return configs.list(pair(problem), fixed) end,
  cost = function(problem, config) return configs.cost(pair(problem), config) end,
  build = function(problem, config) return build(problem, pair(problem), config) end,
}
