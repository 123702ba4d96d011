---Contractions with nothing to multiply: K is 0, or the result is empty. A script that names a GEMM
---family for all its sizes should not be refused these, so the generic kernel runs the epilogue.
local generic = require "lunatile.families.generic.contraction"

local M = {}

---@param problem lunatile.Problem
---@return boolean
local function applies(problem)
  return problem.explicit == true
    and math.min(problem.m, problem.n, problem.k, problem.batch) == 0
end

---Extends a GEMM family to them, in place, on the devices and types that it accepts.
---@param family lunatile.Family
---@return lunatile.Family
function M.admit(family)
  local accepts = family.accepts
  local instead = {
    accepts = function(problem) return accepts(setmetatable({ k = 1 }, { __index = problem })) end,
    configs = function(_, fixed) return { fixed } end,
    cost = generic.cost,
    build = function(problem)
      return { { generic.build(problem) }, notes = { "K is 0, so only the epilogue runs" } }
    end,
  }
  for name, own in pairs(instead) do
    local usual = family[name]
    family[name] = function(problem, ...)
      return (applies(problem) and own or usual)(problem, ...)
    end
  end
  return family
end

return M
