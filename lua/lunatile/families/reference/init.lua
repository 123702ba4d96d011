---The CPU's families, one for each operation: plain loops that define the right answer.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local elementwise = require "lunatile.families.common.elementwise"
local fallback = require "lunatile.families.common.fallback"

local function elementwise_cost(problem)
  return 1e-8 * (problem.highest or problem).operands.out:layout():size()
end

local function contraction_cost(problem)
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

local function copy(problem)
  local src, out = problem.operands.src:layout(), problem.operands.out:layout()
  local order = elementwise.memory_order(out, src)
  return core.reference_copy(problem.device, fallback.slots(problem),
    elementwise.reorder(out, order), elementwise.reorder(src, order))
end

local function fill(problem)
  local slots, layout = fallback.slots(problem), problem.operands.out:layout()
  local order = elementwise.memory_order(layout)
  local reordered = elementwise.reorder(layout, order)
  if problem.pattern == "normal" then
    return core.reference_randn(problem.device, slots, reordered, algebra.make_layout(order))
  end
  return core.reference_fill(problem.device, slots, reordered)
end

return {
  fallback.family("cpu", "contraction", contraction_cost, contract),
  fallback.family("cpu", "copy", elementwise_cost, copy),
  fallback.family("cpu", "fill", elementwise_cost, fill),
}
