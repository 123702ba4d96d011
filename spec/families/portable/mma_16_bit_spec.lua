local cases = require "spec.families.portable.cases"

describe("mma_gemm in 16 bits", function()
  cases.declare(cases.halves, it, pending)
end)
