local cases = require "spec.plan.dynamic.cases"
local support = require "spec.support"

describe("a dynamic plan of generic_contraction", function()
  local on_gpu = support.on_gpu(it, pending)
  cases.declare(on_gpu, "f32", 1, 1, { family = "generic_contraction" })
  cases.declare(on_gpu, "f32", 3, 3, { family = "generic_contraction" })
  cases.declare(on_gpu, "f32", 5, 5, { family = "generic_contraction" })
end)

describe("a dynamic plan of generic_copy", function()
  support.with_compiler(it, pending)("runs in place", function(dev)
    local plan = cases.plan(dev, cases.cases[11], "f32", { family = "generic_copy" })
    assert.equal(0, plan:workspace_bytes(), plan:explain())
  end)
  cases.declare(support.on_gpu(it, pending), "f32", 11, 11, { family = "generic_copy" })
end)
