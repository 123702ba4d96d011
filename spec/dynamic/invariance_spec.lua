local every_m = require "spec.dynamic.every_m"
local support = require "spec.support"

describe("a batch-invariant plan", function()
  support.on_gpu(it, pending)("gives a row the same bits at every M", function(dev)
    local function normal(seed) return dev:tensor("bf16", every_m.square):randn(seed) end
    every_m.check(dev, every_m.plan(dev, true), normal(1), normal(2))
  end)
end)
