local cases = require "spec.families.portable.cases"

describe("any layouts", function()
  cases.declare(cases.layouts("simt_gemm", "f32"), it, pending)
end)
