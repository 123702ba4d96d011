local cases = require "spec.plan.dynamic.cases"
local support = require "spec.support"

describe("a dynamic plan on the GPU", function()
  local on_gpu = support.on_gpu(it, pending)
  cases.declare(on_gpu, "bf16", 3, 4)
end)
