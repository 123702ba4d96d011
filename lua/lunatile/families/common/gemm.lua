---The form of the families that multiply in tiles. They decide as they would at the highest
---extents: `m`, `n`, `k` and `batch` become those integers, while the layouts stay over extents,
---and so rule out what is not right for all of them.
local args = require "lunatile.support.args"
local generic = require "lunatile.families.generic.contraction"

---As a family, but `configs`, `cost` and `build` take what `study` found, in place of the problem.
---@class lunatile.GemmFamily
---@field name string
---@field options string[]
---@field handles table<string, boolean>
---@field arch string? The only architecture that it runs on.
---@field most_extent integer Of M, N, K and the batch.
---@field engine fun(problem: lunatile.Problem): table?, string? What multiplies, or why not.
---@field study fun(problem: lunatile.Problem, engine: any): table What all the configs share.
---@field configs function
---@field cost function
---@field build function

---@param problem lunatile.Problem
---@return lunatile.Problem
local function at_bounds(problem)
  local copy, highest = args.copy(problem, 1), problem.highest or problem
  copy.m, copy.n, copy.k, copy.batch = highest.m, highest.n, highest.k, highest.batch
  return copy
end

---A script that names a family for all its sizes is not refused those with nothing to multiply.
---The generic kernel runs their epilogue.
---@param problem lunatile.Problem
---@return boolean
local function is_termless(problem)
  return problem.explicit == true and (problem.m == 0 or problem.n == 0 or problem.k == 0
    or problem.batch == 0)
end

local TERMLESS = {
  configs = function(_, fixed) return { fixed } end,
  cost = generic.cost,
  build = function(problem)
    return { { generic.build(problem, {}) }, notes = { "K is 0, so only the epilogue runs" } }
  end,
}

---@param gemm lunatile.GemmFamily
---@return lunatile.Family
return function(gemm)
  ---@type table<string, any>
  local family = {
    name = gemm.name, operation = "contraction", options = gemm.options, handles = gemm.handles,
  }
  function family.accepts(problem)
    local own, device = at_bounds(problem), problem.device:info()
    if gemm.arch and device.arch ~= gemm.arch then
      return false, ("it needs %s, not %s"):format(gemm.arch, own.device)
    elseif device.kind == "cpu" then
      return false, "it needs a CUDA device"
    elseif own.k == 0 and not own.explicit then
      return false, "K is 0, so there is nothing to multiply"
    elseif math.max(own.m, own.n, own.k, own.batch) > gemm.most_extent then
      return false, ("M, N, K and the batch must each be at most %d"):format(gemm.most_extent)
    end
    local engine, why = gemm.engine(own)
    return engine ~= nil, why
  end
  local studies = setmetatable({}, { __mode = "k" })
  for name, termless in pairs(TERMLESS) do
    family[name] = function(problem, ...)
      if is_termless(problem) then
        return termless(problem, ...)
      elseif not studies[problem] then
        local own = at_bounds(problem)
        studies[problem] = gemm.study(own, assert(gemm.engine(own)))
      end
      return gemm[name](studies[problem], ...)
    end
  end
  return family
end
