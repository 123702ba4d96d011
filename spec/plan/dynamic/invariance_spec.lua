local every_m = require "spec.plan.dynamic.every_m"
local families = require "spec.tuning.families"
local lt = require "lunatile"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local support = require "spec.support"

describe("a batch-invariant plan", function()
  local at_full_size = support.on_hardware(it, pending, "its size")

  at_full_size("gives a row the same bits at every M", function(dev)
    local function normal(seed) return dev:tensor("bf16", every_m.square):randn(seed) end
    every_m.check(dev, every_m.plan(dev, true), normal(1), normal(2))
  end)
end)

describe("batch-invariant static plans", function()
  local function family_at(m, n, k, family)
    local problem = requests.read { "mk,nk->mn", lt.spec("bf16", lt.col_major { m, k }),
      lt.spec("bf16", lt.row_major { n, k }), device = lt.device { arch = "sm_90a" },
      batch_invariant = true, family = family }
    return selection.choose(problem, family)[1].family
  end

  it("take one family at every M, even where another is estimated faster", function()
    for _, m in ipairs { 1, 2, 7, 16, 129, 4096 } do
      assert.equal("hopper_gemm", family_at(m, 64, 64))
      assert.equal("hopper_gemm", family_at(m, 37, 1001))
    end
  end)

  it("are refused at a size which that family declines, unless another is named", function()
    assert.equal("hopper_gemm", family_at(4096, 8192, 1001))
    assert.error_matches(function() family_at(2, 8192, 1001) end, "workspace.*name another")
    assert.equal("mma_gemm", family_at(2, 8192, 1001, "mma_gemm"))
  end)

  it("refuse a family that makes no such promise", function()
    families.register("varying", 131, { { label = "only", guess = 0 } })
    assert.equal("reference_contraction",
      lt.plan(families.request(131, { batch_invariant = true })):info().family)
    for key, value in pairs { family = "varying", config = { label = "only" } } do
      assert.error_matches(function()
        lt.plan(families.request(131, { batch_invariant = true, [key] = value }))
      end, "`handles` lacks batch_invariant")
    end
  end)

  it("give lt.matmul and lt.einsum the same first row at every M", function()
    local dev, options = lt.device(), { batch_invariant = true }
    local x = dev:tensor("bf16", lt.row_major { 130, 1024 }):randn(1)
    local w = dev:tensor("bf16", lt.row_major { 1024, 64 }):randn(2)
    local first = lt.matmul(x, w, options):bytes():sub(1, 128)
    for _, m in ipairs { 1, 17 } do
      local front = x:view(lt.row_major { m, 1024 })
      assert.equal(first, lt.matmul(front, w, options):bytes():sub(1, 128))
      assert.equal(first, lt.einsum("mk,kn->mn", front, w, options):bytes():sub(1, 128))
    end
  end)
end)
