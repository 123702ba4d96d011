-- How the result of a product leaves on sm_90a, beside the CPU.
local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"
local products = require "spec.language.products"
local support = require "spec.support"

local on_hopper, with_compiler = hopper.on_hopper(it, pending), support.with_compiler(it, pending)

local spec, cpu = products.spec, lt.device "cpu"

local function gemm(m, n) return lt.kernel(products.gemm({ m, n, 32 }, { stages = 2 })) end

-- Multiplies into a result that lies in a poisoned buffer, `shift` elements past an aligned place.
local function agrees(dev, kernel, k, type, layout, shift)
  local m, n = table.unpack(layout:shape())
  local a, b = spec("bf16", m, k), spec("bf16", n, k)
  local expected = cpu:tensor(type, lt.row_major { m, n })
  kernel(products.filled(cpu, a, 1), products.filled(cpu, b, 2), expected)
  local out, buffer = hopper.guarded(dev, type, layout, shift)
  local tensors = { products.filled(dev, a, 1), products.filled(dev, b, 2), out }
  local plan = kernel:plan(table.unpack(tensors))
  plan(tensors)
  assert.same(expected:to_table(), out:to_table())
  hopper.assert_guards_intact(out, buffer)
  return plan:source()
end

describe("a result of several parts", function()
  on_hopper("leaves during the next place's products", function(dev)
    products.says(agrees(dev, gemm(128, 256), 160, "bf16", lt.row_major { 300, 392 }),
      "Backlog<lnt::bf16, 2, 64>", "::store(")
  end)

  on_hopper("keeps only what registers hold, however few passes follow", function(dev)
    products.says(agrees(dev, gemm(64, 256), 32, "f32", lt.row_major { 330, 200 }),
      "Backlog<lnt::f32, 2, 32>", "part < 2")
  end)

  on_hopper("is whole where a place makes no pass", function(dev)
    local kernel = lt.kernel(function(a, b, out)
      local i = lt.block_coordinates { 6 }
      local sum = lt.registers("f32", { 64, 256 }, { fill = 1 })
      for k in lt.steps(i - 1, { stages = 2 }) do
        lt.einsum("mk,nk->mn", a:local_tile({ 64, 32 }, { i, k }),
          b:local_tile({ 256, 32 }, { 0, k }), { c = sum, out = sum })
      end
      lt.copy(out:local_tile({ 64, 256 }, { i, 0 }), sum)
    end)
    products.says(agrees(dev, kernel, 128, "f16", lt.row_major { 384, 256 }), "Backlog<")
  end)
end)

describe("a result that TMA cannot take", function()
  for _, type in ipairs { "i8", "bf16", "f32", "f64" } do
    on_hopper("leaves in aligned vectors, as " .. type, function(dev)
      products.says(agrees(dev, gemm(64, 256), 64, type, lt.layout({ 150, 259 }, { 261, 1 }), 1),
        "store_rows<16")
    end)
  end

  on_hopper("leaves out the padding of its tile", function(dev)
    products.says(agrees(dev, gemm(50, 20), 64, "bf16", lt.row_major { 120, 48 }),
      "store_rows<16, 24>")
  end)
end)

describe("a result that L2 cannot hold", function()
  with_compiler("is streamed", function(dev)
    local function source(rows)
      return products.plan(dev, gemm(64, 16), spec("bf16", rows, 64), spec("bf16", 16, 64),
        spec("bf16", rows, 16)):source()
    end
    assert.matches("corner%d+, true%)", source(1 << 21))
    assert.matches("corner%d+, false%)", source(1 << 20))
  end)
end)
