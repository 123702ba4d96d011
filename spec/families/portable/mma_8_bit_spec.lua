local cases = require "spec.families.portable.cases"

describe("mma_gemm in 8 bits", function()
  cases.declare(cases.bytes, it, pending)
end)
