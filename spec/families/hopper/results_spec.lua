local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"

local on_hopper = hopper.on_hopper(it, pending)

describe("hopper_gemm's ways of writing a result", function()
  hopper.declare(it, pending, "results")

  on_hopper("keeps every stage of a composed result when it swaps", function(dev)
    local a = dev:tensor("bf16", lt.row_major { 64, 64 }):randn(1)
    local b = dev:tensor("bf16", lt.row_major { 16, 64 }):randn(2)
    local once = lt.composed(lt.swizzle(1, 0, 6), 0, lt.row_major { 64, 16 })
    local out = dev:tensor("f32", lt.composed(lt.swizzle(1, 2, 3), 0, once))
    lt.einsum("mk,nk->mn", a, b, { out = out, family = "hopper_gemm", config = { swap = true } })
    hopper.assert_right { "mk,nk->mn", a, b, out = out }
  end)
end)
