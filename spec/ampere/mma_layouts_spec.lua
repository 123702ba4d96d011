local cases = require "spec.ampere.cases"

describe("any layouts", function()
  cases.declare(cases.layouts("mma_gemm", "bf16"), it, pending)
end)
