-- What the emulator says of wrong uses of the tensor cores and of bulk copies.
local agreement = require "spec.ptx.agreement"
local copies = require "spec.ptx.matrix.copies"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local load, store = copies.load, copies.store
local IN = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"

local function tiled(statement, at, more)
  local copy = { tensor = "(20,9):(1,20)", box = "(8,4):(1,8)", statements = { statement },
    jobs = { at } }
  if statement:find "bulk_group" then
    copy.options = { store = true }
  else
    copy.arriving = 128
  end
  for key, value in pairs(more or {}) do
    copy[key] = value
  end
  return copy
end

local function windows(statement, at)
  local window = { padding = 1, span = 3, stride = 1 }
  return tiled(statement, at, { tensor = "(8,5,5,2):(1,8,40,200)",
    options = { im2col = { window, window } } })
end

local IM2COL = load(4, ".im2col", ", {o0, o1}")

local COPIES = {
  { "illegal instruction", "not a multiple of 16 bytes", tiled(load(2), { 2, 0 }) },
  { "illegal instruction", "may not be negative", tiled(store(2), { 0, -1 }) },
  { "illegal instruction", "gives 3 coordinates, but its tensor map has 2", tiled(load(3), {}) },
  { "illegal instruction", "gives 1 coordinates, but its tensor map has 2", tiled(load(1), {}) },
  { "illegal instruction", "not a tensor map", tiled("mov.b64 map, mem;" .. load(2), {}) },
  { "illegal instruction", "needs a tiled tensor map", windows(load(4), {}) },
  { "illegal instruction", "needs an im2col tensor map",
    tiled(IM2COL, {}, { tensor = "(8,5,5,2):(1,8,40,200)" }) },
  { "illegal instruction", "windows start from -1 to 3", windows(IM2COL, { 0, -2 }) },
  { "illegal instruction", "windows start from -1 to 3", windows(IM2COL, { 0, 0, 4 }) },
  { "illegal instruction", "offsets must be below 256", windows(IM2COL, { 0, 0, 0, 0, 0, 256 }) },
  { "illegal instruction", "no such reduction", tiled(store(2, "min"), {}, { type = "f32" }) },
  { "illegal instruction", "no such reduction", tiled(store(2, "inc"), {}) },
  { "illegal instruction", "no such reduction", tiled(store(2, "add"), {}, { type = "s64" }) },
  { "illegal instruction", "no such reduction", tiled(store(2, "xor"), {}, { type = "s64" }) },
  { "illegal instruction", "mask 0x5, but its cluster has 2 blocks",
    tiled(load(2, ".multicast::cluster", ", 5"), {}, { blocks = 2 }) },
  { "misaligned", "128", tiled("add.u32 to, to, 64;" .. load(2), {}) },
  { "misaligned", "64", tiled("add.u64 map, map, 16;" .. load(2), {}) },
  { "misaligned", "16", tiled(IN .. " [to], [mem + 8], 128, [bar];", {}) },
  { "misaligned", "16", tiled(IN .. " [to + 8], [mem], 128, [bar];", {}) },
  { "misaligned", "copies 24 bytes",
    tiled("cp.async.bulk.global.shared::cta.bulk_group [mem], [from], %0;", { 24 }) },
  { "illegal instruction", "its mbarrier is in that of rank 1",
    tiled("mapa.shared::cluster.u32 to, to, 0;" .. load(2), {}, { blocks = 2 }) },
  { "illegal instruction", "a tensor map in shared memory",
    tiled("cvt.u64.u32 map, from; cvta.shared.u64 map, map;" .. load(2), {}) },
  { "out of bounds", "memory", tiled(IN .. " [to], [mem + 960], 128, [bar];", {}) },
  { "out of bounds", "shared", tiled("add.u32 to, to, 65536;" .. load(2), {}) },
}

describe("a wrong bulk copy", function()
  for position, row in ipairs(COPIES) do
    local kind, cause, copy = table.unpack(row)
    with_compiler(("is reported (%d): %s, %s"):format(position, kind, cause), function()
      support.refuses(function() copies.run(agreement.emulator(), copy) end, kind .. ":", cause)
    end)
  end
end)

local PRODUCT = "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
  .. "{%0, %1, %2, %3}, %4, %4, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned; "
  .. "wgmma.wait_group.sync.aligned 0;"

-- `operand` may use `tile`, the shared address of 2048 bytes of zeros.
local function run(threads, text, operand)
  return agreement.launch(agreement.emulator(), {
    geometry = { grid = 1, block = threads }, input = ("\0"):rep(8), outputs = 128, source = ([[
    extern "C" __global__ void run(const unsigned long long *in, unsigned long long *out) {
      __shared__ uint4 zeros[128];
      for (int i = threadIdx.x; i < 128; i += blockDim.x) zeros[i] = {};
      asm volatile("fence.proxy.async;" ::: "memory");
      __syncthreads();
      const unsigned long long tile = __cvta_generic_to_shared(zeros);
      unsigned x[4] = {};
      asm volatile("%s" : "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]) : "l"(%s) : "memory");
      out[threadIdx.x] = x[0];
    }]]):format(text, operand) })
end

local LDMATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%4];"

local WMMA_LOAD = "wmma.load.a.sync.aligned.row.m16n16k16.bf16 {%0, %1, %2, %3}, [%4], "
local WMMA_STORE = "wmma.store.d.sync.aligned.row.m16n16k16.shared.f16 [%4], {%0, %1, %2, %3};"

describe("a wrong use of the tensor cores", function()
  for _, row in ipairs {
    { "descriptors that differ", { 128, PRODUCT, "tile / 16 + threadIdx.x / 96" },
      "illegal instruction:", "a's descriptor, but thread 96" },
    { "a descriptor that leaves shared memory", { 128, PRODUCT, "tile / 16 + (64ull << 32)" },
      "out of bounds:" },
    { "a misaligned row", { 32, LDMATRIX, "tile + 8 * (threadIdx.x == 7)" }, "misaligned:" },
    { "a row in global memory", { 32, (LDMATRIX:gsub("%.shared", "")), "out" },
      "out of bounds:", "not in shared memory" },
    { "half a warp", { 16, LDMATRIX, "tile" }, "illegal instruction:", "lane 16 takes no part" },
    { "a misaligned matrix", { 32, WMMA_STORE, "tile + 8" }, "misaligned:", "multiple of the 16" },
    { "a misaligned stride", { 32, WMMA_LOAD .. "20;", "out" }, "misaligned:",
      "a stride of 20 elements, which is not a multiple of 8" },
    { "a matrix that leaves its tensor", { 32, WMMA_LOAD .. "40;", "out" }, "out of bounds:" },
    { "a matrix for each lane", { 32, WMMA_STORE, "tile + 32 * threadIdx.x" },
      "illegal instruction:", "another address than lane 0" },
    { "a matrix that another warp writes", { 64, WMMA_LOAD .. "16;", "out" }, "race:" },
  } do
    with_compiler("is reported: " .. row[1], function()
      support.refuses(function() run(table.unpack(row[2])) end, table.unpack(row, 3))
    end)
  end

  with_compiler("is not seen in the addresses that ldmatrix ignores", function()
    assert.equal(("\0"):rep(1024), (run(32, LDMATRIX, "threadIdx.x < 8 ? tile : 1")))
  end)
end)
