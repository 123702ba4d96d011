-- A family of your own: once it is registered, lt.plan and lt.einsum choose it for large f32
-- updates of low rank, where a pipeline only gets in the way, and keep to the built-in families for
-- everything else.
local lt = require "lunatile"

local TILE, DEPTH = 64, 8
local mma = lt.tiled_mma { atom = "UniversalFMA", type = "f32", atoms = lt.row_major { 8, 32 } }
local fetch = lt.tiled_copy {
  atom = "SM80_CP_ASYNC_CACHEALWAYS_4B", type = "f32", threads = lt.row_major { 32, 8 },
}
local padded = lt.layout({ TILE, DEPTH }, { 1, TILE + 4 })

local function tile_counts(problem)
  return lt.ceil_div({ problem.m, problem.n }, { TILE, TILE })
end

-- problem.grouped has every operand as a matrix, whatever the einsum's indices were.
local function tiling_of(problem)
  local block_m, block_n = lt.block_coordinates(tile_counts(problem))
  local function tiles(name, tile, coordinate)
    return lt.global(name, "f32", problem.grouped[name]:take(0, 2), { align = 4 })
      :local_tile(tile, coordinate)
  end
  local sA, sB = lt.shared("sA", "f32", padded), lt.shared("sB", "f32", padded)
  return {
    GlobalA = fetch:partition_S(tiles("a", { TILE, DEPTH }, { block_m, lt.all })),
    GlobalB = fetch:partition_S(tiles("b", { TILE, DEPTH }, { block_n, lt.all })),
    FillA = fetch:partition_D(sA), ReadA = mma:partition_A(sA),
    FillB = fetch:partition_D(sB), ReadB = mma:partition_B(sB),
    Sums = mma:partition_fragment_C { TILE, TILE },
    GlobalC = mma:partition_C(tiles("c", { TILE, TILE }, { block_m, block_n }), "read"),
    GlobalOut = mma:partition_C(tiles("out", { TILE, TILE }, { block_m, block_n })),
  }
end

lt.register {
  name = "my_sgemm",
  operation = "contraction",
  accepts = function(problem)
    for _, operand in pairs(problem.operands) do
      if operand:type() ~= "f32" then
        return false, "it takes only f32"
      end
    end
    return problem.device:info().kind ~= "cpu" and problem.batch == 1 and problem.k > 0
      and math.min(problem.m, problem.n) >= 1024, "it takes one large product on a GPU"
  end,
  configs = function() return { {} } end,
  cost = function(problem) -- On an H100, an SM takes 0.5 us over a tile of K, and memory 2.8 TB/s.
    local tiles = lt.size(tile_counts(problem)) * lt.ceil_div(problem.k, DEPTH)
    local multiplying = 0.5e-6 * lt.ceil_div(tiles, problem.device:info().sms)
    return 2.5e-6 + math.max(multiplying, 4 * problem.m * problem.n / 2.8e12)
  end,
  build = function(problem)
    local tiling = tiling_of(problem)
    local report = lt.check(tiling, { device = problem.device })
    assert(report.ok, tostring(report))
    local kernel = problem.device:kernel {
      name = "my_sgemm", file = "family.cu", partitions = tiling,
      params = {
        { name = "a" }, { name = "b" }, { name = "out" },
        { name = "c", optional = true, same_as = "out" },
        { name = "alpha", type = "f32" }, { name = "beta", type = "f32" },
        { name = "GlobalA", type = "partition" }, { name = "GlobalB", type = "partition" },
        { name = "GlobalOut", type = "partition" }, { name = "GlobalC", type = "partition" },
      },
    }
    return { { kernel:plan() }, notes = { tostring(mma), tostring(fetch), tostring(report) } }
  end,
}

local on_gpu = lt.device():info().kind == "cuda"
local dev = on_gpu and lt.device() or lt.device { arch = "sm_90a" }

for i, sizes in ipairs { { 4096, 4096, 8 }, { 3000, 2001, 5 }, { 2048, 2048, 512 } } do
  local m, n, k = table.unpack(sizes)
  local a <close> = dev:tensor("f32", lt.row_major { m, k })
  local b <close> = dev:tensor("f32", lt.row_major { n, k })
  local c <close> = dev:tensor("f32", lt.row_major { m, n })
  local d <close> = dev:tensor("f32", lt.row_major { m, n })
  local plan = lt.plan { "mk,nk->mn", a, b, out = d }
  if i == 1 then
    print(plan:explain() .. "\n")
  end
  local info = plan:info()
  print(("%d x %d x %d goes to %s, %s, with %d bytes of spills"):format(m, n, k, info.family,
    info.kernels[1].cached and "already compiled" or "compiled now", info.kernels[1].spill_bytes))

  if on_gpu then
    plan { a:randn(1), b:randn(2), out = d, c = c:randn(3), alpha = 2, beta = 0.5 }
    local verdict = lt.verify { "mk,nk->mn", a, b, out = d, c = c, alpha = 2, beta = 0.5 }
    assert(verdict.ok, verdict.message)
    local built_in = lt.plan { "mk,nk->mn", a, b, out = d, family = "simt_gemm" }
    print(("  matches the reference; %.1f us, where simt_gemm takes %.1f us"):format(
      plan:time().median_s * 1e6, built_in:time().median_s * 1e6))
  end
end
if not on_gpu then
  print(("not launched: the device is %s"):format(lt.device()))
end
