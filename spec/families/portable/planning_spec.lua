local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local row = lt.row_major

local function request(arch, types, m, n, k, more)
  local a, b, out = types:match "(%S+) (%S+) (%S+)"
  local asked = {
    "mk,nk->mn", lt.spec(a, row { m, k }), lt.spec(b, row { n, k }),
    out = lt.spec(out, row { m, n }), device = lt.device { arch = arch },
  }
  for key, value in pairs(more or {}) do
    asked[key] = value
  end
  return asked
end

local function best(...)
  return lt.candidates(request(...))[1]
end

describe("the choice of a portable family", function()
  for _, case in ipairs {
    { "sm_80", "bf16 bf16 bf16", "mma_gemm" }, { "sm_86", "f16 f16 f32", "mma_gemm" },
    { "sm_89", "e4m3 e5m2 bf16", "mma_gemm" }, { "sm_120", "u8 i8 i32", "mma_gemm" },
    { "sm_90a", "f64 f64 f64", "mma_gemm" },
    { "sm_90a", "bf16 bf16 bf16", "hopper_gemm" }, { "sm_90a", "f32 f32 f32", "simt_gemm" },
    { "sm_80", "f64 f64 f64", "mma_gemm" }, { "sm_86", "f64 f64 f64", "simt_gemm" },
    { "sm_80", "c64 c64 c64", "simt_gemm" }, { "sm_90a", "c128 f64 c128", "simt_gemm" },
    { "sm_80", "i32 i32 i64", "generic_contraction" },
  } do
    it(("gives %s on %s to %s"):format(case[2], case[1], case[3]), function()
      assert.equal(case[3], best(case[1], case[2], 2048, 2048, 2048).family)
    end)
  end

  it("rounds f32 only if the script permits it", function()
    assert.equal("simt_gemm", best("sm_80", "f32 f32 f32", 512, 512, 512).family)
    assert.equal("mma_gemm",
      best("sm_80", "f32 f32 f32", 512, 512, 512, { compute = "tf32" }).family)
    assert.matches('needs compute = "tf32"',
      best("sm_80", "f32 f32 f32", 512, 512, 512, { family = "mma_gemm" }).refusal)
  end)

  it("declines a K at which a sum of bytes could pass i32", function()
    local limits = { ["i8 i8 i32"] = 131071, ["u8 i8 i32"] = 65793, ["u8 u8 i64"] = 33025 }
    for types, most in pairs(limits) do
      assert.is_nil(best("sm_80", types, 64, 64, most, { family = "mma_gemm" }).refusal)
      assert.matches("may not fit i32",
        best("sm_80", types, 64, 64, most + 1, { family = "mma_gemm" }).refusal)
    end
  end)

  it("splits a long K, unless workspace is capped or the sums must not depend on M", function()
    local function split(more)
      return best("sm_80", "f16 f16 f16", 128, 128, 65536, more).config.split
    end
    assert.is_true(split { family = "mma_gemm" } > 16)
    assert.equal(1, split { family = "mma_gemm", workspace_limit = 0 })
    assert.equal(1, split { family = "mma_gemm", batch_invariant = true })
  end)

  it("refuses shares of K whose starts would pass 32 bits", function()
    local config = { tile = { 32, 32, 32 }, warps = { 2, 2 }, split = 60000000 }
    assert.matches("may span at most",
      best("sm_80", "f16 f16 f16", 1, 1, 2000000000, { family = "mma_gemm", config = config })
        .refusal)
  end)

  for cause, config in pairs {
    ["three powers of two"] = { tile = { 96, 64, 32 } },
    ["warps must be"] = { warps = { 4, 4 } },
    ["stages must be"] = { stages = 1 },
    ["split must be"] = { split = 0.5 },
    ["each warp needs at least 16 by 16"] = { tile = { 16, 16, 32 }, warps = { 2, 2 } },
    ["K must be from 32"] = { tile = { 64, 64, 16 }, warps = { 2, 2 } },
    ["bytes of shared memory"] = { tile = { 128, 256, 64 }, warps = { 2, 4 }, stages = 3 },
    ["registers"] = { tile = { 256, 256, 32 }, warps = { 2, 4 }, stages = 2 },
    ["fewer than 99 tiles"] = { tile = { 64, 64, 32 }, warps = { 2, 2 }, split = 99 },
    ["bytes of workspace"] = { tile = { 64, 64, 32 }, warps = { 2, 2 }, split = 8 },
  } do
    it("refuses a config: " .. cause, function()
      local asked = request("sm_86", "f16 f16 f16", 512, 512, 512,
        { family = "mma_gemm", config = config })
      support.refuses(function() lt.plan(asked) end, cause)
    end)
  end
end)

describe("a portable plan", function()
  local config = { tile = { 32, 32, 32 }, warps = { 2, 2 }, stages = 3, split = 1 }
  local function plan(m, n, k)
    return lt.plan(request("sm_80", "f16 f16 f16", m, n, k,
      { family = "mma_gemm", config = config }))
  end

  with_compiler("serves a new size with the same kernel", function()
    assert.equal(plan(512, 256, 128):source(), plan(72, 5000, 4104):source())
  end)

  with_compiler("gathers as widely as the rows are aligned, with no workspace", function()
    for k, how in pairs {
      [64] = "16 bytes at a time, by cp.async", [66] = "4 bytes at a time, by cp.async",
      [65] = "2 bytes at a time, through registers",
    } do
      assert.matches("a is gathered along K, " .. how, plan(64, 64, k):explain(), 1, true)
      assert.equal(0, plan(64, 64, k):workspace_bytes())
    end
  end)

  with_compiler("takes a convolution whose sizes multiply past 64 bits", function(dev)
    local image = lt.spec("bf16", row { 128, 28, 28, 128 })
    local conv = lt.plan { "conv", image, lt.spec("bf16", row { 128, 3, 3, 128 }), padding = 1,
      device = dev, family = "mma_gemm", config = config }
    assert.matches("a is gathered along K, 16 bytes at a time", conv:explain(), 1, true)
  end)
end)
