---The CPU's family for contractions: plain loops that define the right answer.
local core = require "lunatile.core"
local fallback = require "lunatile.families.common.fallback"

local function cost(problem)
  if problem.activation and problem.activation.cuda then
    return nil, "the activation is a CUDA expression, which the CPU cannot run"
  end
  problem = problem.highest or problem
  return 1e-9 * problem.m * problem.n * problem.batch * (problem.k + 16.0)
end

local function contract(problem)
  return core.reference_contraction(problem.device, fallback.slots(problem), problem,
    problem.trace_epilogue and problem.trace_epilogue(true))
end

return fallback.family("cpu", "contraction", cost, contract)
