local cases = require "spec.dynamic.cases"
local support = require "spec.support"

describe("a dynamic plan of generic_contraction", function()
  local on_gpu = support.on_gpu(it, pending)
  cases.declare(on_gpu, "f32", 1, 1, { family = "generic_contraction" })
  cases.declare(on_gpu, "f32", 3, 3, { family = "generic_contraction" })
  cases.declare(on_gpu, "f32", 5, 5, { family = "generic_contraction" })
end)
