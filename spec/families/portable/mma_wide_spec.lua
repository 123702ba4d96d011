local cases = require "spec.families.portable.cases"

describe("mma_gemm in 32 and 64 bits", function()
  cases.declare(cases.words, it, pending)
end)
