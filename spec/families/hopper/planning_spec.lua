local assert_compiled_cleanly = require("spec.families.hopper.support").assert_compiled_cleanly
local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)

local function request(m, n, k, more)
  local result = {
    "mk,nk->mn", lt.spec("bf16", lt.row_major { m, k }), lt.spec("bf16", lt.row_major { n, k }),
    device = lt.device { arch = "sm_90a" },
  }
  for key, value in pairs(more or {}) do
    result[key] = value
  end
  return result
end

describe("hopper_gemm compiles with no spill, stack frame or performance warning", function()
  with_compiler("in every tile that the cost model may pick, realigned or not #long", function()
    for _, n in ipairs { 4096, 4097 } do
      local config = { cluster = { 1, 1 }, split = 1, repack = {}, swap = false }
      for _, candidate in ipairs(lt.candidates(request(4096, n, 4096, { config = config }))) do
        if candidate.estimate_s and candidate.config.tile[3] == 64 then
          assert_compiled_cleanly(lt.plan(request(4096, n, 4096, { config = candidate.config })))
        end
      end
    end
  end)
end)

describe("planning for Hopper", function()
  with_compiler("picks a tile that leaves registers for a long epilogue", function()
    local bias = lt.spec("bf16", lt.layout(14336))
    for _, more in ipairs {
      { bias = bias, activation = "gelu" },
      { out = lt.spec("f32", lt.col_major { 4096, 14336 }), config = { swap = false } },
    } do
      assert_compiled_cleanly(lt.plan(request(4096, 14336, 4096, more)))
    end
  end)

  it("picks wide tiles for large problems, and fills the SMs on small ones", function()
    local large = lt.candidates(request(8192, 8192, 8192))[1]
    assert.equal("hopper_gemm", large.family)
    assert.is_true(large.config.tile[1] * large.config.tile[2] >= 128 * 256)
    assert.equal(4, large.config.stages)
    local tile = lt.candidates(request(1024, 1024, 1024))[1].config.tile
    assert.is_true(1024 * 1024 // (tile[1] * tile[2]) >= 128)
  end)

  it("swaps and streams the weights for a few rows, and splits a deep K", function()
    local skinny = lt.candidates(request(3, 11008, 5120))[1].config
    assert.is_true(skinny.swap)
    assert.same({ "b" }, skinny.stream)
    assert.is_true(lt.candidates(request(192, 320, 40960))[1].config.split > 1)
  end)

  it("lets two blocks share, rather than stream, weights that both of them read", function()
    local fixed = { tile = { 64, 32, 128 }, swap = true, split = 1 }
    for _, candidate in ipairs(lt.candidates(request(60, 4224, 12288, { config = fixed }))) do
      local config = candidate.estimate_s and candidate.config
      if config then
        assert.same(config.cluster[2] == 2 and { "b" } or {}, config.stream)
        assert.is_true(config.cluster[2] == 2 or config.band == 1)
      end
    end
  end)

  it("aligns the lines of an operand that is read many times, and only then", function()
    local function may_repack(m, n, k)
      for _, candidate in ipairs(lt.candidates(request(m, n, k, { family = "hopper_gemm" }))) do
        if candidate.estimate_s and #candidate.config.repack > 0 then
          return true
        end
      end
      return false
    end
    assert.is_true(may_repack(640, 3520, 8408))
    assert.is_false(may_repack(640, 3520, 8448))
    assert.is_false(may_repack(128, 256, 8408))
  end)

  it("prefetches all of a small problem, and only the start of a large one", function()
    local fixed = { tile = { 64, 16, 128 }, cluster = { 1, 1 }, swap = true, split = 1 }
    assert.equal(12, lt.candidates(request(8, 2048, 1536, { config = fixed }))[1].config.prefetch)
    assert.equal(3, lt.candidates(request(8, 8192, 6144, { config = fixed }))[1].config.prefetch)
  end)

  it("finds the cheapest of all candidates without pricing them all", function()
    local selection = require "lunatile.plan.selection"
    math.randomseed(15)
    local function size() return math.floor(2 ^ (14 * math.random())) << math.random(0, 1) * 3 end
    for _ = 1, 200 do
      local asked = request(size() - 1, size(), size())
      local problem = require("lunatile.plan.request").read(asked)
      assert.same(lt.candidates(asked)[1], selection.shortlist(problem)[1])
    end
  end)

  with_compiler("explains the runners-up, and the families that are far behind", function()
    local text = lt.plan(request(4096, 4096, 4096)):explain()
    assert.equal(3, select(2, text:gsub("passed +hopper_gemm", "")))
    assert.matches("passed +mma_gemm", text)
  end)

  it("repacks nothing when the workspace is capped at zero", function()
    local asked = request(1000, 1000, 1001, { family = "hopper_gemm", workspace_limit = 0 })
    support.refuses(function() lt.plan(asked) end, "bytes of workspace, and may have 0")
  end)

  with_compiler("honours the script's config and fills in the rest", function()
    local config = { tile = { 64, 128.0, 64 }, stages = 5 }
    local info = lt.plan(request(512, 512, 512, { config = config })):info()
    assert.equal("hopper_gemm", info.family)
    assert.same({ 64, 128, 64 }, info.config.tile)
    assert.equal(5, info.config.stages)
    assert.equal(2, #info.config.cluster)
    assert.equal(0, info.workspace_bytes)
  end)

  with_compiler("compiles the same source for a new size", function()
    local config = { tile = { 64, 64, 64 }, stages = 3, cluster = { 1, 1 }, split = 1 }
    assert.equal(lt.plan(request(512, 512, 512, { config = config })):source(),
      lt.plan(request(1000, 72, 4104, { config = config })):source())
  end)

  with_compiler("repacks only what TMA cannot read, and says why", function()
    local odd = request(100, 64, 77, { family = "hopper_gemm" })
    odd[3] = lt.spec("bf16", lt.layout({ 64, 77 }, { 80, 1 }))
    local plan = lt.plan(odd)
    assert.matches("a is repacked as (100,77,1):(80,1,8000)", plan:explain(), 1, true)
    assert.matches("154 bytes", plan:explain(), 1, true)
    assert.is_nil(plan:explain():find "b is repacked")
    assert.is_true(plan:workspace_bytes() >= 99 * 160 + 154 and plan:workspace_bytes() < 17000)
  end)

  for _, refusal in ipairs {
    { { tile = { 128, 256, 64 }, stages = 5 }, "bytes of shared memory, but a block has 232448" },
    { { tile = { 256, 256, 256 } }, "shared memory" },
    { { tile = { 256, 256, 64 } }, "256 accumulator registers" },
    { { tile = { 100, 256, 64 } }, "not a multiple of wgmma's 64x8x16" },
    { { tile = { 128, 256 } }, "tile must be {M, N, K}" },
    { { tile = { 128, 256, 64, 1 } }, "tile must be {M, N, K}" },
    { { tile = "128x256x64" }, "tile must be {M, N, K}" },
    { { tile = { 64, 8, 64 }, cluster = { 2, 1 } }, "2 blocks cannot share the tile of b" },
    { { cluster = { 4, 4 } }, "cluster must be {M, N}" },
    { { cluster = 2 }, "cluster must be {M, N}" },
    { { stages = 1 }, "stages must be an integer from 2" },
    { { stages = 2.5 }, "stages must be an integer from 2" },
    { { band = 0 }, "band must be a positive integer" },
    { { split = 0 }, "split must be an integer from 1" },
    { { split = 64 }, "bytes of workspace, and may have" },
    { { swap = 1 }, "swap and persistent must each be true or false" },
    { { repack = "a" }, "repack and stream must each be a list" },
    { { repack = { "a", "a" } }, "repack and stream must each be a list" },
    { { stage = 4 }, 'unknown config key "stage" (known: tile, stages, cluster, band, swap' },
  } do
    it("refuses a config: " .. refusal[2], function()
      local asked = request(4096, 4096, 4096, { family = "hopper_gemm", config = refusal[1] })
      support.refuses(function() lt.plan(asked) end, refusal[2])
    end)
  end

  it("declines other types and devices", function()
    local wide = request(64, 64, 64)
    wide[2] = lt.spec("f32", lt.row_major { 64, 64 })
    wide.family = "hopper_gemm"
    support.refuses(function() lt.plan(wide) end, "cannot multiply f32 by bf16")
    local ampere = request(64, 64, 64, { device = lt.device { arch = "sm_80" } })
    ampere.family = "hopper_gemm"
    support.refuses(function() lt.plan(ampere) end, "it needs sm_90a")
  end)
end)
