-- wgmma, TMA and overlap on sm_90a, beside the CPU.
local core = require "lunatile.core"
local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"
local products = require "spec.language.products"
local support = require "spec.support"

local col_major, all = lt.col_major, lt.all
local on_hopper, with_compiler = hopper.on_hopper(it, pending), support.with_compiler(it, pending)

local spec = products.spec

-- The source must hold each of `pieces`; `explain` would wait for ptxas.
local function agrees(dev, f, likes, pieces, planned)
  products.says(products.agrees(dev, lt.kernel(f), likes, planned):source(), table.unpack(pieces))
end

local function add_product(sum, a, b) lt.einsum("mk,nk->mn", a, b, { c = sum, out = sum }) end

local function rows_of(x, step) return x:local_tile({ 16, 16 }, { step, 0 }) end

local function gemm(m, n, k, stages, type)
  return products.gemm({ m, n, k }, { stages = stages, sum = type })
end

local function explained(dev, f, ...) return products.plan(dev, lt.kernel(f), ...):explain() end

describe("a loop of products on sm_90a", function()
  on_hopper("keeps one running, over any extents, in persistent pairs of blocks", function(dev)
    local m, k = lt.extent("m", 1, 99999), lt.extent("k", 8, 800, { step = 8 })
    local rows = support.sized(64 * 998, 64 * 6) + 5
    agrees(dev, gemm(64, 16, 16, 2),
      { spec("bf16", rows, 40), spec("bf16", 8, 40), spec("bf16", rows, 8) },
      { "m64n16k16", "wgmma_wait<1>", "place += gridDim.x / 2", "tma_multicast", "is_real >= 1",
        "store_matrices<false>" },
      { spec("bf16", m, k), spec("bf16", 8, k), spec("bf16", m, 8) })
  end)

  on_hopper("pads rows, and takes each tensor transposed", function(dev)
    local function transposed(...) return lt.spec("f16", col_major { ... }) end
    agrees(dev, gemm(96, 32, 32, 1), { transposed(104, 72), transposed(40, 72),
      transposed(104, 40) }, { "p, 1, 1, 1, 1;", "init(2, 8)", "store_matrices<true>" })
  end)

  on_hopper("uses cp.async for the operand that TMA cannot take", function(dev)
    local unaligned = lt.spec("i8", lt.layout({ 64, 96 }, { 100, 1 }))
    agrees(dev, gemm(64, 16, 32, 2, "i32"), { unaligned, spec("i8", 16, 96), spec("i32", 64, 16) },
      { "s32.s8.s8", "cp_async<4>", "init(1, 4)" })
  end)

  on_hopper("multiplies bytes of unlike signs", function(dev)
    local is_new = require("lunatile.tiling.wgmma").can_mix_signs(dev)
    agrees(dev, gemm(64, 16, 32, 2, "i32"),
      { spec("u8", 64, 64), spec("i8", 16, 64), spec("i32", 64, 16) },
      { is_new and "s32.u8.s8" or "S32U8S8S32" })
  end)

  on_hopper("adds parts of a sum of 8-bit floats in f32", function(dev)
    agrees(dev, gemm(64, 8, 256, 2),
      { spec("e4m3", 64, 272), spec("e4m3", 8, 272), spec("f32", 64, 8) }, { "+ partial[r]" })
  end)

  on_hopper("reads views of a script's tiles in place, and follows a condition", function(dev)
    agrees(dev, function(a, b, wanted, out)
      local sum, tile = lt.registers("f32", { 64, 16 }), lt.shared("bf16", { 16, 64 })
      for k in lt.steps(4, { stages = 2 }) do
        lt.when(wanted:slice(k):greater(0), function()
          local rows = a:local_tile({ 64, 64 }, { 0, k })
          lt.copy(tile, b:local_tile({ 16, 64 }, { 0, k }))
          for j = 0, 1 do
            lt.einsum("mk,nk->mn", rows:local_tile({ 64, 32 }, { 0, j }),
              tile:local_tile({ 16, 32 }, { 0, j }), { c = sum, out = sum })
          end
        end)
      end
      lt.copy(out, sum)
    end, { spec("bf16", 64, 256), spec("bf16", 16, 256), { 1, 0, 1, 1 }, spec("f32", 64, 16) },
      { "(s_shared) + 64", "fence_shared_for_async" })
  end)

  on_hopper("fences before it releases a stage that threads read, and only then", function(dev)
    local function releases(f, ...)
      local source, found = products.plan(dev, lt.kernel(f), ...):source(), {}
      for arguments in source:gmatch "%.release<%d(.-)>" do
        found[arguments == "" and "plain" or "fenced"] = true
      end
      return found
    end
    for type, expected in pairs { bf16 = "plain", e4m3 = "plain", i32 = "fenced" } do
      assert.same({ [expected] = true },
        releases(gemm(64, 16, 32, 2, type == "i32" and "i64" or nil), spec(type, 64, 128),
          spec(type, 16, 128), spec(type == "i32" and "i64" or "f32", 64, 16)), type)
    end
    local function summed(x, out)
      local sum = lt.registers("f32", { 16, 16 })
      for k in lt.steps(8, { stages = 2 }) do
        lt.copy(sum, sum + rows_of(x, k))
      end
      lt.copy(out, sum)
    end
    agrees(dev, summed, { spec("f32", 128, 16), spec("f32", 16, 16) }, { "release<0, true>" })
  end)

  -- These loads conflict in their banks, so a refill that does not wait for them lands first.
  on_hopper("reads a whole stage before its refill, with many blocks on each SM", function(dev)
    local blocks = support.sized(500, 2)
    local layout = lt.layout({ { 8, 8 }, { 8, 2 } }, { { 1, 128 }, { 8, 64 } })
    agrees(dev, function(a, b, out)
      local i = lt.block_coordinates { blocks }
      local sum = lt.registers("i64", { 64, 16 }, { layout = layout })
      for k in lt.steps(8, { stages = 3 }) do
        lt.einsum("km,nk->mn", a:local_tile({ 32, 64 }, { k, i }),
          b:local_tile({ 16, 32 }, { 0, k }), { c = sum, out = sum })
      end
      lt.copy(out:local_tile({ 64, 16 }, { i, 0 }), sum)
    end, { spec("i32", 256, 64 * blocks), spec("i32", 16, 256), spec("i64", 64 * blocks, 16) },
      { "release<0, true>" })
  end)

  -- The emulator cannot see this go wrong, since it does not run ptxas's code.
  on_hopper("keeps an operand in registers while other operands come and go", function(dev)
    local function tile(x, k) return x:local_tile({ 64, 64 }, { k, 0 }) end
    local function chained(sum, a, b, k)
      local first = lt.einsum("mk,nk->mn", a, tile(b, k), { type = "f32" })
      add_product(sum, first:to "f16", tile(b, k + 1))
    end
    local uses = {
      function(sum, a, b, options)
        for k in lt.steps(3, options) do
          chained(sum, a, b, k)
        end
      end,
      function(sum, a, b, options)
        local kept = lt.registers("f16", { 64, 64 }, { fill = a })
        for k in lt.steps(3, options) do
          chained(sum, kept, b, k)
        end
      end,
      function(sum, a, b, options)
        for k in lt.steps(2, options) do
          local both = (a + tile(b, k)):to "f16"
          chained(sum, both, b, k)
          add_product(sum, both, tile(b, k + 2))
        end
      end,
    }
    for _, use in ipairs(uses) do
      for _, options in ipairs { { stages = 1 }, { stages = 2, overlap = true } } do
        agrees(dev, function(a, b, out)
          local sum = lt.registers("f32", { 64, 64 })
          use(sum, (a - 1):to "f16", b, options)
          lt.copy(out, sum)
        end, { spec("f32", 64, 64), spec("f16", 256, 64), spec("f32", 64, 64) }, { "lnt::renew(" })
      end
    end
  end)

  on_hopper("copies no operand that its pass has just computed", function(dev)
    local like = spec("bf16", 1, 1, 200, 64)
    local attention = require "examples.attention"
    assert.is_nil(products.plan(dev, attention, like, like, like, like, true):source():find "renew")
  end)

  on_hopper("keeps what it loaded before it wrote in place", function(dev)
    agrees(dev, function(x, b, out)
      local sum, tile = lt.registers("f32", { 64, 16 }), lt.shared("bf16", { 64, 16 })
      local old = x:to "bf16"
      lt.copy(out, old + 1)
      lt.copy(tile, old)
      for k in lt.steps(2, { stages = 2 }) do
        add_product(sum, tile, rows_of(b, k))
      end
      lt.copy(out, sum)
    end, { spec("bf16", 64, 16), spec("bf16", 32, 16), 1 }, { "lnt::Channel<2>", "bf16 *g_b" })
  end)

  on_hopper("waits before a value leaves its threads, and honours `by`", function(dev)
    local by = lt.tiled_mma { atom = "SM90_64x32x16_F32BF16BF16_RS<K,K>" }
    agrees(dev, function(a, b, out)
      local square = lt.einsum("mk,nk->mn", a, b, { by = by })
      lt.copy(out, square + square:permute { 1, 0 })
    end, { spec("bf16", 64, 16), spec("bf16", 64, 16), spec("f32", 64, 64) },
      { "m64n32k16", "lnt::joined" })
  end)

  with_compiler("is not serialised by sums that start as a narrower tile", function(dev)
    local plan = products.plan(dev, lt.kernel(function(a, b, out)
      local sum = lt.registers("f32", { 64, 16 })
      lt.copy(sum, out)
      for k in lt.steps(8, { stages = 2 }) do
        add_product(sum, a:local_tile({ 64, 64 }, { 0, k }), b:local_tile({ 16, 64 }, { 0, k }))
      end
      lt.copy(out, sum)
    end), spec("bf16", 64, 512), spec("bf16", 16, 512), spec("bf16", 64, 16))
    local log = plan:info().kernels[1].log
    assert(core.find_compiler(dev) < 12020 or not log:find "Performance Loss", log)
  end)
end)

describe("a loop with no product", function()
  on_hopper("reads its stages as shared tiles", function(dev)
    agrees(dev, function(x, out)
      local sum = lt.registers("f32", { 512 })
      for k in lt.steps(5, { stages = 3 }) do
        lt.copy(sum, sum + x:local_tile({ 512 }, { k }))
      end
      lt.copy(out, sum)
    end, { spec("f32", 2500), spec("f32", 512) }, { "lnt::Channel<3>" })
  end)
end)

describe("overlap", function()
  local function chained(count_of, after)
    return function(q, pages, table, counts, out)
      local i = lt.block_coordinates { 3 }
      local sum = lt.registers("f32", { 128, 16 })
      for t in lt.steps(count_of(i, counts), { stages = 2, overlap = true }) do
        local page = pages:local_tile({ 16, 16 }, { table:slice(i + t), 0 })
        local weights = lt.clamp(lt.einsum("qf,kf->qk", q, page), -2, 2)
        lt.einsum("qk,kf->qf", weights:to "bf16", page, { c = sum * 2, out = sum })
        if after then
          after(sum)
        end
      end
      lt.copy(out:slice(i, all, all), sum)
    end
  end
  local likes = { spec("bf16", 128, 16), spec("bf16", 80, 16), { 3, 1, 4, 0, 2, 2 }, { 5, 0, 1 },
    spec("f32", 3, 128, 16) }

  on_hopper("changes no result, with counts and tiles that are loaded", function(dev)
    agrees(dev, chained(function(i, counts) return counts:slice(i) end), likes,
      { "turns.take()", "stage<1>()" })
  end)

  on_hopper("carries its turns through places that are dealt in pairs", function(dev)
    agrees(dev, chained(function(i) return 2 * i - i * i // 4 end), likes,
      { "turns.take()", "last - pair" })
  end)

  on_hopper("lets no store in place pass the wait for a tile", function(dev)
    agrees(dev, function(q, v, out)
      local sum = lt.registers("f32", { 64, 16 })
      for k in lt.steps(4, { stages = 2, overlap = true }) do
        add_product(sum, (q + k):to "bf16", rows_of(v, k))
        lt.copy(rows_of(out, k), rows_of(q, 0))
      end
      lt.copy(out:local_tile({ 64, 16 }, { 1, 0 }), sum)
    end, { spec("bf16", 64, 16), spec("bf16", 128, 16), 2 }, { "lnt::Channel<2>" })
  end)

  on_hopper("lets no product pass the wait for cp.async", function(dev)
    agrees(dev, function(q, k, v, out)
      local sum = lt.registers("f32", { 64, 16 })
      for _ in lt.steps(2, { stages = 2 }) do
        for t in lt.steps(3, { overlap = true }) do
          lt.copy(out, sum)
          add_product(sum, lt.einsum("mk,nk->mn", q, rows_of(k, t)):to "bf16", rows_of(v, t))
        end
      end
    end, { spec("bf16", 64, 16), lt.spec("bf16", lt.layout({ 48, 16 }, { 18, 1 })),
      spec("bf16", 48, 16), spec("f32", 64, 16) }, { "cp_async<4>", "stage<1>()" })
  end)

  with_compiler("says why it does not apply", function(dev)
    local f = chained(function() return 3 end, function(sum) lt.copy(sum, sum + 1) end)
    assert.matches("does not overlap: it touches the sums of its last product after that",
      explained(dev, f, likes[1], likes[2], spec("i32", 6), spec("i32", 3), likes[5]), 1, true)
  end)

  with_compiler("fits attention of any length in the registers", function(dev)
    local x = spec("bf16", 2, 2, lt.extent("length", 1, 9999), 128)
    local attention = assert(loadfile "examples/attention.lua") "examples.attention"
    local plan = attention:plan(x, x, x, x, true, { device = dev })
    assert.matches("overlaps: ", plan:explain(), 1, true)
    local kernel = plan:info().kernels[1]
    assert.same({ 0, 0 }, { kernel.spill_bytes, kernel.stack_bytes })
    assert(core.find_compiler(dev) < 12020 or not kernel.log:find "Performance Loss", kernel.log)
  end)
end)
