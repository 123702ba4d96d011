-- The copies that align a pipelined product's operands.
local lt = require "lunatile"
local products = require "spec.language.products"
local support = require "spec.support"

local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)

local spec = products.spec
local gemm = lt.kernel(products.gemm({ 64, 64, 32 }, { stages = 2 }))

describe("an operand with rows that are not aligned", function()
  on_gpu("is copied first, whichever mode is contiguous", function(dev)
    local plan = products.agrees(dev, gemm, { spec("bf16", 70, 701),
      lt.spec("bf16", lt.col_major { 67, 701 }), spec("f32", 70, 67) })
    products.says(plan:explain(), "a is first copied to the workspace as (70,701):(704,1)",
      "b is first copied to the workspace as (67,701):(1,72)")
  end)

  with_compiler("is read in place if a copy would not pay, or might be huge", function(dev)
    local function workspace(m, k)
      return products.plan(dev, gemm, spec("bf16", m, k), spec("bf16", 64, k), spec("f32", m, 64))
        :workspace_bytes()
    end
    assert.equal(0, workspace(64, 33))
    assert.equal(64 * 1024 * 2, workspace(1 << 16, 1023)) -- Each row of a is read once.
    assert.equal(64 * 1024 * 2, workspace(lt.extent("m", 1, 64), 1023))
  end)
end)
