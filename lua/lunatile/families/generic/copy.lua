---Copies between any two layouts and types on a CUDA device.
local elementwise = require "lunatile.families.common.elementwise"
local fallback = require "lunatile.families.common.fallback"

local function build(problem)
  local src, out = problem.operands.src, problem.operands.out
  local order = elementwise.memory_order(out:layout(), src:layout())
  local kernel = problem.device:kernel {
    name = "generic_copy",
    file = "lunatile:generic_copy.cu",
    types = { Source = src:type(), Target = out:type() },
    constants = elementwise.constants,
    params = {
      fallback.tensor(problem, "src"),
      fallback.tensor(problem, "out"),
      { name = "src_layout", type = "layout", layout = elementwise.reorder(src:layout(), order) },
      { name = "out_layout", type = "layout", layout = elementwise.reorder(out:layout(), order) },
    },
  }
  return kernel:plan(elementwise.geometry(out))
end

return fallback.family("cuda", {
  name = "generic_copy",
  operation = "copy",
  cost = elementwise.cuda_cost,
  build = build,
})
