---Fills any layout with a constant or with normal deviates on a CUDA device.
local algebra = require "lunatile.algebra"
local elementwise = require "lunatile.families.common.elementwise"
local fallback = require "lunatile.families.common.fallback"

local function build(problem)
  local out = problem.operands.out
  local order = elementwise.memory_order(out:layout())
  local name, params = "generic_fill", fallback.slots(problem)
  params[3] =
    { name = "out_layout", type = "layout", layout = elementwise.reorder(out:layout(), order) }
  if problem.pattern == "normal" then
    name = "generic_randn"
    params[4] = { name = "order", type = "layout", layout = algebra.make_layout(order) }
  end
  local kernel = problem.device:kernel {
    name = name,
    file = ("lunatile:%s.cu"):format(name),
    types = { Target = out:type() },
    constants = elementwise.constants,
    params = params,
  }
  return kernel:plan(elementwise.geometry(out))
end

return fallback.family("cuda", {
  name = "generic_fill",
  operation = "fill",
  cost = elementwise.cuda_cost,
  build = build,
})
