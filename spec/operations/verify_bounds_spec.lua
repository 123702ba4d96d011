---What lt.verify must fail, and what it must not.
local lt = require "lunatile"
local summing = require "spec.operations.summing"
local tensors = require "spec.operations.tensors"

local cpu, rows = tensors.cpu, lt.row_major
local TEXT = "mk,nk->mn"

local function normal(type, m, k, seed) return cpu:tensor(type, rows { m, k }):randn(seed) end

local function positive(type, m, k, seed)
  local x = normal("f32", m, k, seed)
  return lt.einsum("mk,mk->mk", x, x, { type = type })
end

local function filled(type, m, k, value)
  return cpu:tensor(type, lt.layout(1)):fill(value or 1):view(lt.layout({ m, k }, { 0, 0 }))
end

local function first_columns(x, count)
  return x:view(lt.layout({ x:layout():shape()[1], count }, x:layout():stride()))
end

local function patch(out, side, row, column)
  return out:view(lt.layout({ side, side }, out:layout():stride()), out:layout()(row, column))
end

local function with(options, more)
  for key, value in pairs(options or {}) do
    more[key] = more[key] or value
  end
  return more
end

local function verify(a, b, out, options)
  local request = with(options, { TEXT, a, b, out = out })
  request.type = nil
  return lt.verify(request)
end

---Asserts that the product passes, and fails with its last `count` terms lost.
local function assert_misses_terms(a, b, count, options)
  local k = a:layout():shape()[2]
  local what = ("%s, K = %d, %d lost"):format(a:type(), k, count)
  local right = verify(a, b, lt.einsum(TEXT, a, b, options), options)
  assert.is_true(right.ok, what .. ": " .. right.message)
  local short = lt.einsum(TEXT, first_columns(a, k - count), first_columns(b, k - count), options)
  assert.is_false(verify(a, b, short, options).ok, what)
end

local ARITHMETICS = {
  { "bf16" }, { "f16" }, { "e4m3" }, { "e5m2" }, { "f32" }, { "f64" }, { "c64" }, { "c128" },
  { "f32", { compute = "tf32" } }, { "f32", { compute = "bf16" } }, { "f32", { compute = "f16" } },
  { "e4m3", { type = "bf16" } }, { "bf16", { type = "e4m3", alpha = 0.125 } },
  { "i8", { type = "f32", scale_a = tensors.of(cpu, "f32", { 0.5 }) } },
}

describe("lt.verify fails", function()
  it("a sum of any type that lost a tile of K, or one term", function()
    for _, case in ipairs(ARITHMETICS) do
      assert_misses_terms(normal(case[1], 8, 16384, 1), normal(case[1], 8, 16384, 2), 128, case[2])
      assert_misses_terms(normal(case[1], 8, 1024, 1), normal(case[1], 8, 1024, 2), 1, case[2])
    end
  end)

  it("a very long sum that lost 128 terms", function()
    for _, type in ipairs { "bf16", "e4m3", "f32" } do
      local both = normal(type, 4, 1 << 19, 1)
      local two = lt.layout({ 2, 1 << 19 }, { 1 << 19, 1 })
      assert_misses_terms(both:view(two), both:view(two, 1 << 20), 128)
    end
  end)

  it("a product with its own transpose, whose diagonal drifts more than the rest", function()
    local a = normal("bf16", 4, 1 << 18, 1)
    assert_misses_terms(a, a, 128, { type = "f32" })
  end)

  it("a sum of one sign that lost 128 terms", function()
    for type, k in pairs { e4m3 = 1 << 14, bf16 = 1 << 15, f32 = 1 << 18 } do
      assert_misses_terms(positive(type, 2, k, 1), positive(type, 2, k, 2), 128, { type = "f32" })
      assert_misses_terms(filled(type, 1, k), filled(type, 1, k), 128, { type = "f32" })
    end
  end)

  it("a lost or doubled tile under an epilogue", function()
    local a, b = normal("e4m3", 8, 16384, 1), normal("e4m3", 8, 16384, 2)
    local side = cpu:tensor("f32", lt.layout(8)):randn(3)
    for _, activation in ipairs { "relu", "gelu", "silu" } do
      assert_misses_terms(a, b, 128, { activation = activation, alpha = 0.01, bias = side,
        scale_a = side, c = normal("f32", 8, 8, 4), type = "bf16" })
    end
    local twice = lt.einsum(TEXT, first_columns(a, 32), first_columns(b, 32),
      { c = lt.einsum(TEXT, a, b) })
    assert.is_false(verify(a, b, twice).ok)
  end)

  it("a long dot product that is zero, or off by a few percent", function()
    for _, case in ipairs(ARITHMETICS) do
      local a, b = normal(case[1], 1, 65536, 1), normal(case[1], 1, 65536, 2)
      local out = lt.einsum(TEXT, a, b, case[2])
      assert.is_false(verify(a, b, lt.einsum("mn->mn", out, { alpha = 0.9 }), case[2]).ok, case[1])
      assert.is_false(verify(a, b, out:fill(0), case[2]).ok, case[1])
    end
    for type, case in pairs { f32 = { 1 << 25, 0.5 }, bf16 = { 1 << 24, 0.91 } } do
      local ones = filled(type, 1, case[1])
      assert.is_false(verify(ones, ones, filled(type, 1, 1, case[1] * case[2])).ok, type)
    end
  end)

  it("a whole that is too far off, although no one element is", function()
    local a, b = normal("e4m3", 16, 4096, 1), normal("e4m3", 16, 4096, 2)
    local out = lt.einsum(TEXT, a, b, { c = filled("f32", 16, 16, 0.17) })
    local verdict = verify(a, b, out)
    assert.is_false(verdict.ok)
    assert.matches("no one element is wrong", verdict.message)
    assert.is_true(verdict.share > 1)
  end)

  it("one infinity between the samples", function()
    for _, type in ipairs { "f32", "bf16", "f16", "e5m2", "f64", "c64" } do
      local a = normal(type, 100, 40, 1)
      local out = lt.einsum(TEXT, a, a, { type = type })
      out:set(71, 33, type == "c64" and { 0, -math.huge } or -math.huge)
      local verdict = verify(a, a, out, { samples = 0 })
      assert.matches("^out%(71, 33%) is .*%-inf", verdict.message)
      assert.same({ false, math.huge }, { verdict.ok, verdict.error })
    end
  end)

  it("a wrong infinity among those that overflow or an input explains", function()
    for _, alpha in ipairs { 4000, 40000 } do
      local a, b = normal("f16", 100, 40, 1), normal("f16", 100, 40, 2)
      local options = { alpha = alpha }
      a:set(5, 5, math.huge)
      local out = lt.einsum(TEXT, a, b, options)
      options.samples = 0
      assert.is_true(verify(a, b, out, options).ok)
      out:set(71, 33, out:get(71, 33) > 0 and -math.huge or math.huge)
      assert.matches("^out%(71, 33%)", verify(a, b, out, options).message)
    end
  end)

  it("one wild element anywhere in a large output", function()
    local a, b = normal("bf16", 1024, 512, 1), normal("bf16", 1024, 512, 2)
    local out = lt.einsum(TEXT, a, b)
    out:set(501, 333, -1e30)
    assert.matches("501, ?333", verify(a, b, out).message)
  end)

  it("a stale or zeroed tile anywhere in a large output", function()
    local a, b = normal("bf16", 1024, 256, 1), normal("bf16", 1024, 256, 2)
    local right = lt.einsum(TEXT, a, b)
    local verdict = verify(a, b, right)
    assert.is_true(verdict.ok and verdict.checked < 1024 * 1024 // 10)
    for seed, place in ipairs { { 100, 900 }, { 500, 36 }, { 777, 333 } } do
      local out = lt.copy(cpu:tensor("bf16", right:layout()), right)
      patch(out, 5, table.unpack(place)):fill(0)
      assert.is_false(verify(a, b, out, { seed = seed }).ok)
      lt.copy(patch(out, 7, table.unpack(place)), patch(right, 7, 0, 0))
      assert.is_false(verify(a, b, out, { seed = seed }).ok)
    end
  end)
end)

describe("lt.verify passes", function()
  local in_lanes, in_tensor_cores = summing.in_lanes, summing.in_tensor_cores
  local HARDWARE = {
    { "f32", { in_lanes(1), in_lanes(2), in_lanes(32) } },
    { "bf16", { in_tensor_cores(16, 25, 65536), in_tensor_cores(8, 24, 65536) } },
    { "e4m3", { in_tensor_cores(32, 13, 128) } },
    { "f32", { in_tensor_cores(4, 24, 65536) }, compute = "tf32", narrow = summing.to_tf32 },
    { "f32", { in_tensor_cores(16, 25, 65536) }, compute = "bf16", narrow = summing.to_bf16 },
  }

  for name, data in pairs(summing.DATA) do
    it(("sums of %s data as hardware rounds them"):format(name), function()
      for _, hardware in ipairs(HARDWARE) do
        for _, k in ipairs { 40, 10000 } do
          local a, b, terms = summing.operands(data, hardware[1], k, hardware.narrow)
          local eight_times = lt.layout({ 8, k }, { 0, 1 }) -- Equal errors are the whole's worst.
          for _, sum in ipairs(hardware[2]) do
            local verdict = verify(a:view(eight_times), b:view(eight_times),
              filled("f32", 8, 8, sum(terms)), { compute = hardware.compute })
            assert.is_true(verdict.ok, ("%s, K = %d: %s"):format(hardware[1], k, verdict.message))
          end
        end
      end
    end)
  end

  it("sums that underflow, or whose squares leave a double's range", function()
    local tiny = filled("f32", 1, 100, 1e-23)
    assert.is_true(verify(tiny, tiny, filled("f32", 1, 1, 0)).ok)
    for _, value in ipairs { 1e-120, 1e120 } do
      local a, right = filled("f64", 1, 1000, value), 1000 * value * value
      assert.is_true(verify(a, a, filled("f64", 1, 1, right)).ok)
      assert.is_false(verify(a, a, filled("f64", 1, 1, right * (1 + 1e-9))).ok)
    end
  end)

  it("either side of overflow, where the sum's error reaches both", function()
    for _, value in ipairs { 65519.996, 65520.004 } do
      local a, one = filled("f32", 1, 1, value), filled("f32", 1, 1)
      assert.is_true(verify(a, one, filled("f16", 1, 1, math.huge)).ok)
      assert.is_true(verify(a, one, filled("f16", 1, 1, 65504)).ok)
      assert.is_false(verify(a, one, filled("f16", 1, 1, -math.huge)).ok)
      assert.is_false(verify(a, one, filled("e5m2", 1, 1, math.huge)).ok)
    end
  end)
end)
