local every_m = require "spec.plan.dynamic.every_m"
local lt = require "lunatile"
local support = require "spec.support"

describe("one plan for every M up to 4096", function()
  support.with_compiler(it, pending)("runs in place, as static plans would", function(dev)
    local info = every_m.plan(dev):info()
    assert(#info.kernels <= 16 and #info.pieces > 8, #info.kernels)
    for _, piece in ipairs(info.pieces) do
      assert.is_false(piece.padded)
      local x = lt.spec("bf16", lt.row_major { piece.up_to.m, 4096 })
      local static = lt.candidates { "mk,nk->mn", x, lt.spec("bf16", every_m.square),
        device = dev }[1]
      assert.same(static.config, piece.config)
    end
  end)

  support.with_compiler(it, pending)("runs in place when rows are not on 128 bytes", function(dev)
    local x, w = lt.spec("bf16", lt.row_major { 4096, 4104 }), lt.row_major { 3520, 4104 }
    local plan = lt.plan { "mk,nk->mn", x, lt.spec("bf16", w), device = dev,
      dynamic = { m = { 1, 4096 } } }
    for _, piece in ipairs(plan:info().pieces) do
      assert.is_false(piece.padded)
    end
  end)

  support.on_hardware(it, pending, "its size")("is exact on small integers", function(dev)
    local function integers(seed)
      local t = dev:tensor("bf16", every_m.square)
      lt.copy(t, lt.einsum("mk->mk", t:randn(seed), { type = "i8" }))
      return t
    end
    every_m.check(dev, every_m.plan(dev), integers(1), integers(2))
  end)
end)
