---Small launches that between them need every barrier, wait and fence of kernels/ and examples/.
local gemm_sm80 = require "examples.gemm_sm80"
local attention = require "examples.attention"
local gemm = require "examples.gemm"
local lt = require "lunatile"
local multicast = require "bench.barriers.multicast"
local rmsnorm = require "examples.rmsnorm"
local transpose = require "examples.transpose"
local two_products = require "spec.kernel.two_products"

---`prepare` makes the tensors, and gives what plans and launches.
---@type {name: string, arch: string, prepare: fun(dev: lunatile.Device): fun()}[]
local workloads = {}

local function add(name, arch, prepare)
  workloads[#workloads + 1] = { name = name, arch = arch, prepare = prepare }
end

---No two tensors are alike, since equal values written twice are no race.
local seed = 0
local function random(dev, type, layout)
  seed = seed + 1
  return dev:tensor(type, layout):randn(seed)
end

---A product of `sizes` M, N and K, launched behind a kernel that writes some of its first input.
---`input` and `output` are types, and `a`, `c` and `out` are layouts.
local function product(name, arch, case)
  add(name, arch, function(dev)
    local m, n, k = table.unpack(case.sizes)
    local input, output = case.input or "bf16", case.output or "bf16"
    local a = random(dev, input, case.a or lt.row_major { m, k })
    local b = random(dev, input, lt.row_major { n, k })
    local out = dev:tensor(output, case.out or lt.row_major { m, n })
    local c = case.c and random(dev, output, case.c) or nil
    return function()
      local plan = lt.plan {
        "mk,nk->mn", a, b, out = out, c = c, activation = case.activation,
        family = case.family, config = case.config,
      }
      a:view(lt.layout(1)):randn(0)
      plan { a, b, out = out, c = c, beta = c and 1 }
    end
  end)
end

---Unless the case says otherwise, each block takes three tiles, and each tile laps the ring.
local function hopper(name, case)
  case.family, case.sizes = "hopper_gemm", case.sizes or { 384, 64, 96 }
  case.config = case.config or {}
  for key, value in pairs { tile = { 64, 64, 32 }, cluster = { 1, 1 }, stages = 2, split = 1,
    repack = {} } do
    case.config[key] = case.config[key] or value
  end
  product("hopper_gemm, " .. name, "sm_90a", case)
end

local ROWS, COLUMNS = lt.row_major { 384, 64 }, lt.col_major { 384, 64 }
local ODD_ROWS = lt.layout({ 384, 64 }, { 65, 1 })
local FP8 = { 64, 64, 128 }

hopper("TMA store", {})
hopper("clusters of four", {
  sizes = { 384, 256, 96 }, config = { cluster = { 2, 2 }, prefetch = 2 },
})
hopper("two consumers", { sizes = { 768, 64, 96 }, config = { tile = { 128, 64, 32 } } })
hopper("multicast", { sizes = { 768, 64, 96 }, config = { cluster = { 2, 1 } } })
hopper("addend by TMA", { c = ROWS, output = "f32" })
hopper("addend by TMA, fused", { c = ROWS, output = "f32", activation = "relu" })
hopper("addend by threads", { c = COLUMNS, output = "f32" })
hopper("addend by threads, fused", { c = COLUMNS, output = "f32", activation = "relu" })
hopper("realigned", { out = ODD_ROWS, output = "f32" })
hopper("realigned, with an addend", { out = ODD_ROWS, c = ODD_ROWS, output = "f32" })
hopper("realigned, by stmatrix", { out = ODD_ROWS, c = ODD_ROWS })
hopper("realigned, exact", { input = "i8", output = "i32", out = ODD_ROWS, c = ODD_ROWS })
hopper("scattered", { out = lt.layout({ 384, 64 }, { 128, 2 }) })
hopper("exact", { input = "i8", output = "i32", c = ROWS })
hopper("promoted", { input = "e4m3", sizes = { 256, 64, 384 }, config = { tile = FP8 } })
hopper("promoted, multicast", {
  input = "e4m3", sizes = { 128, 256, 384 }, config = { tile = FP8, cluster = { 1, 2 } },
})
for _, input in ipairs { "bf16", "e4m3" } do -- Past 2^16 terms, the sums are carried into totals.
  for blocks = 1, 2 do
    hopper(("long %s sums, clusters of %d"):format(input, blocks), {
      input = input, sizes = { 1, 1, (1 << 16) + 384 },
      config = { tile = { 64, 16, 128 }, cluster = { blocks, 1 } },
    })
  end
end
hopper("split K", { sizes = { 64, 64, 192 }, config = { split = 2 } })

for _, family in ipairs { "hopper_gemm", "mma_gemm" } do
  add(family .. ", convolution", "sm_90a", function(dev)
    local x = random(dev, "bf16", lt.row_major { 1, 8, 8, 64 })
    local w = random(dev, "bf16", lt.row_major { 32, 3, 3, 64 })
    local out = dev:tensor("bf16", lt.row_major { 1, 8, 8, 32 })
    return function()
      lt.plan { "conv", x, w, out = out, padding = 1, family = family } { x, w, out = out }
    end
  end)
end

for family, type in pairs { mma_gemm = "bf16", simt_gemm = "f32" } do
  local depth = type == "bf16" and 160 or 64
  for way, a in pairs {
    ["cp.async"] = lt.row_major { 64, depth },
    ["ragged cp.async"] = lt.layout({ 61, depth }, { 1, 64 }),
    ["through registers"] = lt.layout({ 64, depth }, { 2 * depth + 1, 2 }),
  } do
    product(("%s, %s"):format(family, way), "sm_80", {
      family = family, input = type, output = type, a = a, config = { split = 1 },
      sizes = { a:shape()[1], 64, depth },
    })
  end
end

for method, sizes in pairs { tiles = { 32, 32, 48 }, lanes = { 2, 2, 64 } } do
  product("generic_contraction, " .. method, "sm_80",
    { family = "generic_contraction", input = "f32", output = "f32", sizes = sizes })
end

add("tiled_copy", "sm_80", function(dev)
  local src = random(dev, "f32", lt.row_major { 128, 128 })
  local out = dev:tensor("f32", lt.col_major { 128, 128 })
  return function() lt.plan { "copy", src, out = out, family = "tiled_copy" } { src, out = out } end
end)

add("examples/gemm_sm80.cu", "sm_80", function(dev)
  local inputs = lt.row_major { 128, 320 }
  local a, b = random(dev, "bf16", inputs), random(dev, "bf16", inputs)
  local d = dev:tensor("bf16", lt.row_major { 128, 128 })
  local tiling, params = gemm_sm80.tiling_of(128, 128, 320)
  return function() gemm_sm80.compile(dev, tiling, params):plan() { a, b, d } end
end)

add("reduce.cuh, twice", "sm_80", function(dev)
  local layout = lt.layout(64)
  local x = random(dev, "f32", layout)
  return function()
    dev:kernel {
      name = "sum_twice",
      params = { { name = "x", type = "f32", layout = layout, access = "write" } },
      source = [[
        #include "lunatile/reduce.cuh"
        extern "C" __global__ void sum_twice(float *x) {
          x[threadIdx.x] = lnt::block_sum<64>(lnt::block_sum<64>(x[threadIdx.x]));
        }]],
    }:launch({ grid = 1, block = 64 }, x)
  end
end)

add("pipeline.cuh", "sm_90a", function(dev)
  local x = random(dev, "bf16", lt.row_major { 256, 64 })
  return function() two_products(x, dev:tensor("bf16", lt.row_major { 64, 64 })) end
end)

---A Lua kernel, whose barriers are derived, on row-major tensors of these shapes. It is launched
---behind a kernel that writes some of the first.
local function traced(name, arch, kernel, type, shapes)
  add(name, arch, function(dev)
    local tensors = {}
    for i, shape in ipairs(shapes) do
      tensors[i] = random(dev, shape.type or type, lt.row_major { table.unpack(shape) })
    end
    return function()
      local plan = kernel:plan(table.unpack(tensors))
      tensors[1]:view(lt.layout(1)):randn(0)
      plan(tensors)
    end
  end)
end

traced("examples/transpose.lua", "sm_80", transpose, "f32", { { 64, 64 }, { 64, 64 } })
for _, width in ipairs { 4096, 65536 } do -- In a block, and in a cluster.
  traced("examples/rmsnorm.lua, " .. width, "sm_90a", rmsnorm, "bf16",
    { { 1, width }, { width }, { 1, width } })
end
for _, arch in ipairs { "sm_80", "sm_90a" } do
  traced("examples/gemm.lua, " .. arch, arch, gemm, "bf16",
    { { 384, 384 }, { 256, 384 }, { 384, 256 } })
end
traced("examples/gemm.lua, odd rows", "sm_90a", gemm, "bf16",
  { { 128, 64 }, { 255, 64 }, { 128, 255, type = "f32" } })
local HEAD = { 1, 3, 384, 128 } -- A block has enough places to refill each stage of its queries.
traced("examples/attention.lua", "sm_90a", attention, "bf16", { HEAD, HEAD, HEAD, HEAD })
traced("a fused kernel", "sm_90a", lt.fn(function(x, out) lt.copy(out, x + 1) end), "f32",
  { { 1024 }, { 1024 } })
traced("a ring that threads read", "sm_90a", lt.kernel(function(x, out)
  local sum = lt.registers("f32", out:shape())
  for k in lt.steps(4, { stages = 2 }) do
    lt.copy(sum, sum + x:local_tile(out:shape(), { k, 0 }))
  end
  lt.copy(out, sum)
end), "f32", { { 128, 32 }, { 32, 32 } })
traced("pairs of blocks that share loads", "sm_90a", multicast, "f32",
  { { 68 * 64, 24 }, { 16, 24 }, { 68 * 64, 16 } })
traced("a cluster that reads what it wrote", "sm_90a", lt.kernel(function(x, between, out)
  lt.copy(between, x)
  lt.copy(out, between:slice(lt.span(nil, nil, -1)))
end, { cluster = 2 }), "f32", { { 4096 }, { 4096 }, { 4096 } })

table.sort(workloads, function(a, b) return a.name < b.name end)
return workloads
