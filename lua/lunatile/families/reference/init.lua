---The CPU's families, one for each operation: plain loops that define the right answer.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local elementwise = require "lunatile.families.common.elementwise"
local fallback = require "lunatile.families.common.fallback"

local function elementwise_cost(problem)
  return 1e-8 * (problem.highest or problem).operands.out:layout():size()
end

local contraction = fallback.family("cpu", {
  name = "reference_contraction",
  operation = "contraction",
  cost = function(problem)
    if problem.activation and problem.activation.cuda then
      return nil, "the activation is a CUDA expression, which the CPU cannot run"
    end
    problem = problem.highest or problem
    return 1e-9 * problem.m * problem.n * problem.batch * (problem.k + 16.0)
  end,
  build = function(problem)
    return core.reference_contraction(problem.device, fallback.slots(problem), problem)
  end,
})

local copy = fallback.family("cpu", {
  name = "reference_copy",
  operation = "copy",
  cost = elementwise_cost,
  build = function(problem)
    local src, out = fallback.tensor(problem, "src"), fallback.tensor(problem, "out")
    local order = elementwise.memory_order(out.layout, src.layout)
    return core.reference_copy(problem.device, { src, out },
      elementwise.reorder(out.layout, order), elementwise.reorder(src.layout, order))
  end,
})

local fill = fallback.family("cpu", {
  name = "reference_fill",
  operation = "fill",
  cost = elementwise_cost,
  build = function(problem)
    local slots, layout = fallback.slots(problem), problem.operands.out:layout()
    local order = elementwise.memory_order(layout)
    local reordered = elementwise.reorder(layout, order)
    if problem.pattern == "normal" then
      return core.reference_randn(problem.device, slots, reordered, algebra.make_layout(order))
    end
    return core.reference_fill(problem.device, slots, reordered)
  end,
})

return { contraction, copy, fill }
