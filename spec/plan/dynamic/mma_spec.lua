local cases = require "spec.plan.dynamic.cases"
local support = require "spec.support"

describe("a dynamic plan of mma_gemm", function()
  local on_gpu = support.on_gpu(it, pending)
  cases.declare(on_gpu, "f16", 1, 1, { family = "mma_gemm" })
  cases.declare(on_gpu, "f16", 3, 3, { family = "mma_gemm" })
end)
