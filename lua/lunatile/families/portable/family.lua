---The form of mma_gemm and simt_gemm: one kernel, kernels/portable_gemm.cu, around either engine.
local budget_of = require("lunatile.families.portable.budget").of
local build = require "lunatile.families.portable.build"
local ceil_div = require("lunatile.algebra.extent").ceil_div
local costs = require "lunatile.families.portable.cost"
local gemm = require "lunatile.families.common.gemm"
local matrices = require "lunatile.families.common.matrices"
local rates = require "lunatile.families.common.rates"
local reach_of = require("lunatile.families.portable.reach").of
local split_k = require "lunatile.families.common.split_k"
local tables = require "lunatile.support.tables"
local workspace = require "lunatile.plan.workspace"

---Indices and block numbers are 32-bit, with room for the tiles that overhang.
local MOST_EXTENT = (1 << 31) - (1 << 16)
local LEAST_SHARE_TILES = 4

---What multiplies the tiles in shared memory.
---@class lunatile.PortableEngine
---@field name string
---@field instruction string? The name of its atom, if it uses tensor cores.
---@field conjugate {a: boolean?, b: boolean?}?
---@field elements {a: string, b: string} The types in a stage.
---@field bytes integer Their size.
---@field sum string
---@field depth integer The values of k in one step.
---@field span integer[] The fewest rows of a and of b that a warp takes.
---@field rate number Multiply-adds on each SM in a cycle.
---@field reading fun(self, operand: "a"|"b", shape: integer[], along: integer, warps: integer[]):
---  lunatile.PortableReading

---@class lunatile.PortableReading
---@field tile lunatile.Layout From (row, k) to the stage, before any swizzle.
---@field pattern lunatile.Layout From (thread, vector, load) to the tile's 1-D index.
---@field rows lunatile.Layout From (thread, index) to a row for which the thread holds sums.
---@field members table What else the engine's header needs.

---What a problem asks of the kernel, whatever the config.
---@class lunatile.PortableSetting
---@field problem lunatile.Problem
---@field engine lunatile.PortableEngine
---@field a lunatile.Reach It is found when it is first read, as are the next two.
---@field b lunatile.Reach
---@field out lunatile.Reach
---@field traffic number The bytes of those three.
---@field rates lunatile.Rates
---@field limits lunatile.DeviceInfo

---@param problem lunatile.Problem
---@param engine lunatile.PortableEngine
---@return lunatile.PortableSetting
local function study(problem, engine)
  local bytes = matrices.bytes(problem)
  local function find_reach(setting, name)
    setting[name] = reach_of(problem.operands[name], problem.grouped[name],
      { bounds = (problem.padding or {})[name] })
    return setting[name]
  end
  return setmetatable({
    problem = problem, engine = engine, traffic = bytes.a + bytes.b + bytes.out,
    rates = rates.of(problem.device), limits = problem.device:info(),
  }, { __index = find_reach })
end

---@param problem lunatile.Problem
---@param config lunatile.PortableConfig
---@return number
local function tile_count(problem, config)
  return (ceil_div(problem.m, config.tile[1]) + 0.0) * ceil_div(problem.n, config.tile[2])
    * problem.batch
end

---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@return number? seconds
---@return string? why
local function cost(setting, config)
  local problem, budget, why = setting.problem, budget_of(setting, config)
  if not budget then
    return nil, why
  end
  local blocks, reducing = tile_count(problem, config) * config.split, 0.0
  if blocks > MOST_EXTENT then
    return nil, ("it has %.0f blocks, and the limit is %d"):format(blocks, MOST_EXTENT)
  elseif config.split > 1 then
    local k_tiles = ceil_div(problem.k, config.tile[3])
    if problem.batch_invariant then
      return nil, "split-K would make the sums depend on the size of the problem"
    elseif config.split > k_tiles then
      return nil, ("K has fewer than %d tiles to split"):format(config.split)
    elseif ceil_div(k_tiles, config.split) * config.split * config.tile[3] > MOST_EXTENT then
      return nil, ("the slices of split-K together may span at most %d"):format(MOST_EXTENT)
    elseif (problem.m + 0.0) * problem.n * problem.batch * config.split > split_k.MOST_SUMS then
      return nil, ("split-K may have at most %d partial sums"):format(split_k.MOST_SUMS)
    end
    local _, bytes = split_k.layout(problem, setting.engine.sum, config.split)
    if workspace.rounded(bytes) > workspace.limit(problem) then
      return nil, ("split-K in %d slices needs %.0f bytes of workspace, and the limit is %.0f")
        :format(config.split, workspace.rounded(bytes), workspace.limit(problem))
    end
    reducing = split_k.cost(bytes)
  end
  return costs.seconds(setting, config, budget, blocks) + reducing
end

---As many slices of K as fill the GPU once and fit the workspace, with none of them empty.
---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@param resident integer
---@return integer
local function useful_split(setting, config, resident)
  local problem = setting.problem
  local k_tiles = ceil_div(problem.k, config.tile[3])
  local shares = math.min(setting.limits.sms * resident // tile_count(problem, config),
    k_tiles // LEAST_SHARE_TILES)
  if shares < 2 or tile_count(problem, config) == 0 then
    return 1
  end
  local _, bytes = split_k.layout(problem, setting.engine.sum, 1)
  shares = math.floor(math.min(shares, (workspace.limit(problem) - workspace.ALIGN) / bytes))
  return shares < 2 and 1 or ceil_div(k_tiles, ceil_div(k_tiles, shares))
end

---@param setting lunatile.PortableSetting
---@param shapes table[]
---@param fixed table
---@return lunatile.PortableConfig[]
local function configs(setting, shapes, fixed)
  local list, seen = {}, {}
  for _, shape in ipairs(shapes) do
    local config = {
      tile = fixed.tile or { shape[1], shape[2], shape[3] // setting.engine.bytes },
      warps = fixed.warps or shape.warps, stages = fixed.stages or shape.stages,
      split = fixed.split or 1,
    }
    local key = ("%s %s %s"):format(fixed.tile or table.concat(config.tile, " "),
      fixed.warps or table.concat(config.warps, " "), config.stages)
    if not seen[key] then
      seen[key], list[#list + 1] = true, config
      local budget = not (fixed.split or setting.problem.batch_invariant)
        and budget_of(setting, config)
      local split = budget and useful_split(setting, config, budget.resident) or 1
      list[#list + 1] = split > 1 and tables.merged(config, { split = split }) or nil
    end
  end
  return list
end

---@param name string
---@param engine_of fun(problem: lunatile.Problem): lunatile.PortableEngine?, string?
---@param shapes table<string, table[]> By the type of the sums: the tiles to try, each M, N and the
---bytes of K, with its `warps` and `stages`.
---@return lunatile.Family
return function(name, engine_of, shapes)
  return gemm {
    name = name,
    options = { "tile", "warps", "stages", "split" },
    handles = {
      padding = true, conjugate = true, fused = true, functions = true, batch_invariant = true,
      extents = true,
    },
    most_extent = MOST_EXTENT, engine = engine_of, study = study, cost = cost, build = build,
    configs = function(setting, fixed, _, rival_s)
      return rival_s and costs.floor(setting) > rival_s and {}
        or configs(setting, shapes[setting.engine.sum], fixed)
    end,
  }
end
