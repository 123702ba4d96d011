local cases = require "spec.families.portable.cases"

describe("simt_gemm in complex types", function()
  cases.declare(cases.complex, it, pending)
end)
