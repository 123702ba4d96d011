-- Cases of ldmatrix, stmatrix and bulk copies, and the means to make others.
local data = require "spec.ptx.matrix.data"
local lt = require "lunatile"

local M = { cases = {} }

-- Each block fills its shared memory, runs the statement for its cluster, and writes out what its
-- shared memory then holds. A statement has `at`, the eight numbers given for its cluster.
local SOURCE = [[
#include "lunatile/tma.cuh"
#define PTX(text) asm volatile("{.reg .b32 to, bar, from; .reg .b64 map, mem, hint;" \
  ".reg .b16 o<3>; mov.b32 from, %8; add.u32 to, %8, 4096; mov.b32 bar, %9; mov.b64 map, %10;" \
  "mov.b64 mem, %11; createpolicy.fractional.L2::evict_first.b64 hint; cvt.u16.u32 o0, %5;" \
  "cvt.u16.u32 o1, %6; cvt.u16.u32 o2, %7;" text "}" :: "r"(at[0]), "r"(at[1]), "r"(at[2]), \
  "r"(at[3]), "r"(at[4]), "r"(at[5]), "r"(at[6]), "r"(at[7]), "r"(base), "r"(full.address), \
  "l"(&map), "l"(__cvta_generic_to_global(memory + 1024 * job)) : "memory")

void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

extern "C" __global__ void copies(const __grid_constant__ lnt::TensorMap map, char *memory,
                                  const int *jobs, const uint4 *initial, uint4 *out) {
  __shared__ unsigned long long barrier;
  const lnt::Barrier full{lnt::shared_address(&barrier)};
  const unsigned base = lnt::aligned_shared_memory(), job = blockIdx.x / BLOCKS;
  const unsigned rank = blockIdx.x % BLOCKS;
  const int *at = jobs + 8 * job;
  uint4 *shared = static_cast<uint4 *>(__cvta_shared_to_generic(base));
  for (int i = threadIdx.x; i < 512; i += 32) shared[i] = initial[(i + 5 * rank) % 512];
  if (threadIdx.x == 0) {
    full.init(1);
    lnt::publish_barriers();
    full.arrive_expecting(RECEIVERS >> rank & 1 ? ARRIVING : 0);
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  sync_cluster();
  if (threadIdx.x == 0 && rank == BLOCKS / 2) {
    switch (job % STATEMENTS) {
#include "statements.inc"
    }
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  }
  full.wait(0);
  sync_cluster();
  for (int i = threadIdx.x; i < 256; i += 32) out[256 * blockIdx.x + i] = shared[256 + i];
}
]]

local NAMES = { u8 = "u8", s32 = "i32", s64 = "i64", u64 = "c64" }

--- `copy` has `statements` of PTX, which its clusters take in turn; `jobs`, the numbers for each
--- cluster; the `type` of its data; the bytes `arriving` at each of the `receivers` among its
--- `blocks`; and the `tensor`, `box` and `options` of its map.
function M.run(dev, copy)
  local type, blocks = copy.type or "s32", copy.blocks or 1
  local element = NAMES[type] or type
  local layout, box = lt.layout(copy.tensor or "16:1"), lt.layout(copy.box or "16:1")
  local options = copy.options or {}
  local count, jobs, statements = #(copy.jobs or copy.statements), {}, {}
  for i = 0, 8 * count - 1 do
    jobs[i + 1] = ("<i4"):pack(copy.jobs and copy.jobs[i // 8 + 1][i % 8 + 1] or 0)
  end
  for i, statement in ipairs(copy.statements) do
    statements[i] = ('case %d: PTX("%s"); break;'):format(i - 1, statement)
  end
  local kernel = dev:kernel { name = "copies", source = SOURCE,
    headers = { ["statements.inc"] = table.concat(statements, "\n") },
    constants = { BLOCKS = blocks, RECEIVERS = copy.receivers or 1, ARRIVING = copy.arriving or 0,
      STATEMENTS = #statements },
    params = { { name = "map", type = element, layout = layout,
      access = options.store and "write" or "read", tma = lt.tma(element, layout, box, options) },
      { name = "memory", type = "u8", access = "write" },
      { name = "jobs", type = "u8", access = "read" },
      { name = "initial", type = "u8", access = "read" },
      { name = "out", type = "u8", access = "write" } } }
  local mapped = dev:tensor(element, layout)
  mapped:set_bytes(data.bytes(type, "any", #mapped:bytes(), "mapped"))
  local memory = data.tensor(dev, data.bytes(type, "any", 1024 * count, "memory"))
  local out = dev:tensor("u8", lt.layout(4096 * blocks * count))
  kernel:launch({ grid = blocks * count, block = 32, cluster = blocks, smem = 9216 }, mapped,
    memory, data.tensor(dev, table.concat(jobs)),
    data.tensor(dev, data.bytes(type, "any", 8192)), out)
  return out:bytes() .. memory:bytes() .. mapped:bytes()
end

local function case(name, copy)
  M.cases[#M.cases + 1] = { name = name, run = function(dev) return M.run(dev, copy) end }
end

local ON_MBARRIER = ".mbarrier::complete_tx::bytes"

local function corner(rank)
  return ("[map, {%s}]"):format(("%0, %1, %2, %3, %4"):sub(1, 4 * rank - 2))
end

function M.load(rank, modifiers, rest, space)
  return ("cp.async.bulk.tensor.%dd.%s.global%s%s [to], %s, [bar]%s;"):format(rank,
    space or "shared::cluster", ON_MBARRIER, modifiers or "", corner(rank), rest or "")
end

function M.store(rank, operation, modifiers, rest)
  return ("cp%s.async.bulk.tensor.%dd.global.shared::cta%s.bulk_group%s %s, [from]%s;"):format(
    operation and ".reduce" or "", rank, operation and "." .. operation or "", modifiers or "",
    corner(rank), rest or "")
end

local load, store, STORE = M.load, M.store, { store = true }

case("a load of one dimension", { type = "u8", tensor = "201:1", box = "64:1", arriving = 64,
  statements = { load(1), load(1, ".tile.L2::cache_hint", ", hint", "shared::cta") },
  jobs = { { 0 }, { 160 }, { -16 }, { 208 }, { -64 } } })

for bits = 0, 3 do
  local width = 8 << bits
  local tiles = { type = "f16", tensor = "(99,21):(1,104)", arriving = 2 * width * 12,
    box = ("Sw<%d,3,3> o (%d,12):(1,%d)"):format(bits, width, width),
    statements = { load(2), "add.u32 to, to, 384;" .. load(2) },
    jobs = { { 0, 0 }, { 8, 3 }, { 96, 15 }, { -8, -5 }, { 16, 21 } } }
  case(("loads with a swizzle of %d bits"):format(bits), tiles)
  case(("stores with a swizzle of %d bits"):format(bits), { type = "f16", options = STORE,
    tensor = "(104,41):(1,112)", box = tiles.box,
    jobs = { { 8, 0 }, { 96, 13 }, { 0, 35 }, { 104, 0 } },
    statements = { store(2),
      "add.u32 from, from, 384;" .. store(2, nil, ".L2::cache_hint", ", hint") } })
end

for rank = 3, 5 do
  local function cut(...) return "(" .. table.concat({ ... }, ",", 1, rank) .. ")" end
  local shapes = { type = "f64", tensor = cut(6, 5, 3, 4, 3) .. ":" .. cut(1, 24, 8, 120, 480),
    box = cut(4, 3, 2, 2, 2) .. ":" .. cut(1, 4, 12, 24, 48) }
  case(("loads of %d dimensions"):format(rank), { type = shapes.type, tensor = shapes.tensor,
    box = shapes.box, arriving = 96 << rank - 2, statements = { load(rank) },
    jobs = { { 0, 1, 1, 2, 0 }, { 4, 3, 2, 3, 2 }, { -2, -1, -1, -1, -1 } } })
  case(("stores of %d dimensions"):format(rank), { type = shapes.type, tensor = shapes.tensor,
    box = shapes.box, options = STORE, statements = { store(rank) },
    jobs = { { 0, 1, 1, 2, 0 }, { 4, 3, 2, 3, 2 } } })

  local windows = { { padding = 1, span = 3, stride = 2 }, { padding = 0, span = 2, stride = 1 },
    { padding = 2, span = 3, stride = 3 } }
  local offsets = (", {%s}"):format(("o0, o1, o2"):sub(1, 4 * rank - 10))
  case(("im2col loads of %d dimensions"):format(rank), { type = "bf16",
    tensor = cut(20, 6, 4, 3, 2) .. ":" .. cut(1, 24, 144, 576, 1728),
    box = "Sw<1,3,3> o (16,40):(1,16)",
    options = { im2col = { table.unpack(windows, 1, rank - 2) } },
    arriving = 1280, blocks = 2, receivers = 2,
    statements = { load(rank, ".im2col", offsets),
      load(rank, ".im2col.multicast::cluster.L2::cache_hint", offsets .. ", 2, hint") },
    jobs = { { 0, -1, 0, rank == 5 and -2 or 0, 0, 0, 0, 0 }, { 16, 3, 1, 1, 0, 2, 1, 2 },
      { -8, 0, 2, 0, 1, 1, 0, 1 }, { 8, 4, 0, -1, -1, 5, 3, 0 } } })
end

case("a load that rounds to tf32", { type = "f32", tensor = "(64,16):(1,64)",
  options = { tf32 = true }, box = "(64,16):(1,64)", arriving = 4096, statements = { load(2) } })

case("a multicast load", { tensor = "(20,9):(1,20)", box = "(8,4):(1,8)", arriving = 128,
  blocks = 4, receivers = 11, statements = { load(2, ".multicast::cluster", ", 11") },
  jobs = { { 16, 2 } } })

-- A map's bytes are each device's own, so they are cleared afterwards.
local function each_word(format)
  local text = ""
  for offset = 0, 120, 8 do
    text = text .. format:gsub("@", offset)
  end
  return text
end

case("a load through a map in global memory", { tensor = "(20,9):(1,20)", box = "(8,4):(1,8)",
  arriving = 128, jobs = { { 4, 1 } }, statements = { table.concat {
    ".reg .b64 word; .reg .pred ended;",
    each_word "ld.b64 word, [map + @]; st.global.b64 [mem + @], word;",
    "fence.proxy.tensormap::generic.release.gpu; cvta.global.u64 word, mem;",
    "fence.proxy.tensormap::generic.acquire.gpu [word], 128;", (load(2):gsub("map", "word")),
    "WAIT: mbarrier.try_wait.parity.shared.b64 ended, [bar], 0; @!ended bra WAIT;",
    each_word "st.global.b64 [mem + @], 0;",
  } } })

local TO_FIRST = "mapa.shared::cluster.u32 to, to, 0; mapa.shared::cluster.u32 bar, bar, 0;"

case("a load into another block", { tensor = "(20,9):(1,20)", box = "(8,4):(1,8)", arriving = 128,
  blocks = 2, statements = { TO_FIRST .. load(2) }, jobs = { { 4, 7 } } })

for _, row in ipairs { { "s32", "add min max and or xor" }, { "s64", "min max" },
  { "u64", "add min max and or xor" }, { "f16", "add min max" }, { "bf16", "add min max" },
  { "f32", "add" }, { "f64", "add" } } do
  local statements, jobs = {}, {}
  for operation in row[2]:gmatch "%S+" do
    statements[#jobs + 1], jobs[#jobs + 1] = store(2, operation), { 8, 8 * #jobs }
  end
  case("reductions through a map of " .. row[1], { type = row[1], tensor = "(32,47):(1,32)",
    box = "(32,8):(1,32)", options = STORE, statements = statements, jobs = jobs })
end

local function bulk(spaces, modifiers, operands)
  return ("cp.async.bulk.%s%s %s;"):format(spaces, modifiers, operands)
end

case("bulk copies into a block", { arriving = 496, blocks = 2, receivers = 1, statements = {
  TO_FIRST .. bulk("shared::cluster.global", ON_MBARRIER, "[to + 16], [mem + 32], 496, [bar]"),
  bulk("shared::cluster.global", ON_MBARRIER .. ".multicast::cluster.L2::cache_hint",
    "[to], [mem], 496, [bar], 1, hint"),
  TO_FIRST .. bulk("shared::cluster.shared::cta", ON_MBARRIER, "[to], [from + 48], 496, [bar]"),
} })

case("bulk copies of one block, and prefetches", { arriving = 16, tensor = "(16,3,2):(1,16,48)",
  statements = { table.concat {
    bulk("prefetch.L2.global", "", "[mem], 64"),
    bulk("prefetch.tensor.3d.L2.global", ".L2::cache_hint", corner(3) .. ", hint"),
    bulk("shared::cta.global", ON_MBARRIER, "[to], [mem], 16, [bar]"),
    bulk("global.shared::cta", ".bulk_group", "[mem + 16], [from + 32], 480"),
    bulk("global.shared::cta", ".bulk_group.L2::cache_hint", "[mem + 512], [from], 0, hint"),
  } } })

local function reductions(format, operations)
  local statements = {}
  for operation in operations:gmatch "%S+" do
    statements[#statements + 1] = format:format(operation)
  end
  return statements
end

case("bulk reductions into a block", { arriving = 1024, blocks = 2, statements = reductions(
  TO_FIRST .. "cp.reduce.async.bulk.shared::cluster.shared::cta" .. ON_MBARRIER
    .. ".%s [to], [from], 1024, [bar];",
  "and.b32 or.b32 xor.b32 add.u32 add.s32 add.u64 min.u32 min.s32 max.u32 max.s32 inc.u32 "
    .. "dec.u32") })

for _, row in ipairs {
  { "s32", "and.b32 or.b32 xor.b32 add.u32 add.s32 min.u32 min.s32 max.u32 max.s32 inc.u32 "
    .. "dec.u32 and.b64 or.b64 xor.b64 add.u64 min.u64 min.s64 max.u64 max.s64" },
  { "f16", "add.noftz.f16 min.f16 max.f16" }, { "bf16", "add.noftz.bf16 min.bf16 max.bf16" },
  { "f32", "add.f32" }, { "f64", "add.f64" },
} do
  case("bulk reductions of " .. row[1], { type = row[1], statements = reductions(
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.%s [mem], [from], 1024;", row[2]) })
end

local MATRICES = [[
#define MOVE(i, shape, space, registers, where) if (blockIdx.x == i) { \
  asm volatile("ldmatrix.sync.aligned.m8n8" shape space ".b16 " registers ", [" where " + 16];" \
    : "+r"(x.x), "+r"(x.y), "+r"(x.z), "+r"(x.w) : "r"(address), "l"(row) : "memory"); \
  out[160 * i + lane] = x; \
  x = initial[64 + lane]; \
  asm volatile("stmatrix.sync.aligned.m8n8" shape space ".b16 [" where " + 1024], " registers ";" \
    :: "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(address), "l"(row) : "memory"); }

extern "C" __global__ void matrices(const uint4 *initial, uint4 *out) {
  __shared__ uint4 shared[128];
  const unsigned lane = threadIdx.x;
  for (int i = lane; i < 128; i += 32) shared[i] = initial[i];
  __syncwarp();
  const uint4 *row = shared + lane * 11 % 63;
  const unsigned address = __cvta_generic_to_shared(row);
  uint4 x = {};
  MOVE(0, ".x1", ".shared", "{%0}", "%4")
  MOVE(1, ".x2", ".shared::cta", "{%0, %1}", "%4")
  MOVE(2, ".x4", "", "{%0, %1, %2, %3}", "%5")
  MOVE(3, ".x1.trans", "", "{%0}", "%5")
  MOVE(4, ".x2.trans", ".shared", "{%0, %1}", "%4")
  MOVE(5, ".x4.trans", ".shared", "{%0, %1, %2, %3}", "%4")
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x.y));
  __syncwarp();
  out[160 * blockIdx.x + 32 + lane] = x;
  for (int i = lane; i < 64; i += 32) out[160 * blockIdx.x + 64 + i] = shared[64 + i];
}
]]

M.cases[#M.cases + 1] = { name = "ldmatrix, stmatrix and movmatrix", run = function(dev)
  local out = dev:tensor("u8", lt.layout(6 * 160 * 16))
  dev:kernel { name = "matrices", source = MATRICES, params = {
    { name = "initial", type = "u8", access = "read" },
    { name = "out", type = "u8", access = "write" } },
  }:launch({ grid = 6, block = 32 }, data.tensor(dev, data.bytes("u8", "random", 2048)), out)
  return out:bytes()
end }

return M
