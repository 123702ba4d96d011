local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)
local on_hopper, sized = support.on_hopper(it, pending), support.sized
local at_full_size = support.on_hardware(it, pending, "its size")
local EINSUM = "mk,nk->mn"

---Each way to sum floats: the family, the inputs' type, the result's, and `compute`.
local WAYS = {
  { "generic_contraction", "f32", "f32" }, { "generic_contraction", "c64", "c64" },
  { "simt_gemm", "f32", "f32" }, { "simt_gemm", "c64", "c64" },
  { "mma_gemm", "bf16", "f32" }, { "mma_gemm", "f32", "f32", "tf32" }, { "mma_gemm", "f64", "f64" },
  { "hopper_gemm", "bf16", "bf16" }, { "hopper_gemm", "bf16", "f32" },
  { "hopper_gemm", "e4m3", "f32" }, { "hopper_gemm", "f32", "f32", "tf32" },
}

local function assert_all(wanted, tolerance, result)
  for i = 0, result:layout():size() - 1 do
    local got = result:get(i)
    assert.near(1, (type(got) == "table" and got[1] or got) / wanted, tolerance)
  end
end

describe("a long sum that is not split #long", function()
  at_full_size("counts 2^26 ones that take no memory", function(dev)
    local ones = dev:tensor("f32", lt.layout(1)):fill(1):view(lt.layout({ 32, 1 << 26 }, { 0, 0 }))
    assert_all(1 << 26, 0, lt.einsum(EINSUM, ones, ones))
  end)

  at_full_size("counts ones in a batch-invariant call", function(dev)
    for type, k in pairs { f32 = 1 << 25, bf16 = 1 << 24 } do
      local ones <close> = dev:tensor(type, lt.row_major { 2, k }):fill(1)
      assert_all(k, 0, lt.einsum(EINSUM, ones, ones, { batch_invariant = true }))
    end
  end)

  at_full_size("keeps the terms of a dot product and a reduction with no workspace", function(dev)
    local k = 1 << 28
    local tenths = dev:tensor("f32", lt.layout(1)):fill(0.1):view(lt.layout(k, 0))
    assert_all(k * tenths:get(0), 1e-4, lt.einsum("k->", tenths, { workspace_limit = 0 }))
    assert_all(k * tenths:get(0) ^ 2, 1e-4,
      lt.einsum("k,k->", tenths, tenths, { workspace_limit = 0 }))
  end)

  for _, way in ipairs(WAYS) do
    local family, input, output, compute = table.unpack(way)
    local name = ("on %s, from %s to %s"):format(family, input, output)
    local options = { family = family, type = output, compute = compute, batch_invariant = true }
    local on_family = family == "hopper_gemm" and on_hopper or on_gpu
    -- The shortest sum that is carried. An MMA's is longer.
    local long = (family == "mma_gemm" or family == "hopper_gemm") and 1 << 16 or 1 << 14

    on_family("loses no terms of one sign " .. name, function(dev)
      local k = sized(1 << 22, long) + 48
      local a <close> = dev:tensor(input, lt.row_major { 2, k }):fill(0.9375)
      -- bf16 has 8 bits, and the tensor cores keep about 13 over 128 products of 8-bit floats.
      local tolerance = (output == "bf16" or input == "e4m3") and 2 ^ -8 or 1e-4
      assert_all(k * 0.9375 ^ 2, tolerance, lt.einsum(EINSUM, a, a, options))
    end)

    on_family("gives a row the same right bits at every M " .. name, function(dev)
      local k, n, larger = sized(1 << 16, long) + 80, sized(136, 8), sized({ 70, 4100 }, { 18 })
      local pitch = sized(k, 128) -- Rows that overlap are fewer numbers to draw.
      local function rows(count) return lt.layout({ count, k }, { pitch, 1 }) end
      local function normal(count, seed)
        local flat <close> = dev:tensor(input, lt.layout(rows(count):cosize())):randn(seed)
        return flat:view(rows(count))
      end
      local a <close> = normal(larger[#larger], 1)
      local b <close> = normal(n, 2)
      local function product(m)
        local front = a:view(rows(m))
        return lt.einsum(EINSUM, front, b, options), front
      end
      local d, front = product(2)
      local verdict = lt.verify { EINSUM, front, b, out = d, compute = compute }
      assert(verdict.ok, verdict.message)
      for _, m in ipairs(larger) do
        assert(d:bytes() == product(m):view(d:layout()):bytes(), "the rows differ at M = " .. m)
      end
    end)

    with_compiler("compiles with no spill or warning " .. name, function(dev)
      local a = lt.spec(input, lt.row_major { 4096, 1 << 20 })
      local kernel = lt.plan { EINSUM, a, a, device = dev, family = family, type = output,
        compute = compute, batch_invariant = true }:info().kernels[1]
      assert.equal(0, kernel.spill_bytes)
      assert.is_true(kernel.stack_bytes > 0, "the totals belong in local memory")
      assert.is_nil(kernel.log:find "[Ww]arning" or kernel.log:find "Performance", kernel.log)
    end)
  end

  on_gpu("stays infinite once it is", function(dev)
    for _, type in ipairs { "f32", "bf16" } do
      local a <close> = dev:tensor(type, lt.row_major { 2, 1 << 18 }):fill(1)
      local b <close> = dev:tensor(type, lt.row_major { 2, 1 << 18 }):fill(1)
      a:set(1, 5, -math.huge)
      assert.same({ { 2 ^ 18, 2 ^ 18 }, { -math.huge, -math.huge } },
        lt.einsum(EINSUM, a, b, { batch_invariant = true }):to_table())
    end
  end)
end)
