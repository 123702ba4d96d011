local cases = require "spec.families.portable.cases"

describe("any layouts", function()
  cases.declare(cases.layouts("mma_gemm", "bf16"), it, pending)
end)
