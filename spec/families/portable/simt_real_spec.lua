local cases = require "spec.families.portable.cases"

describe("simt_gemm in real types", function()
  cases.declare(cases.fma, it, pending)
end)
