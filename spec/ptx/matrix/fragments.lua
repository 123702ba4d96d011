-- Cases of wmma. Each block loads a, b and c, multiplies them and stores d. It also writes out
-- every register of the four fragments.
local data = require "spec.ptx.matrix.data"
local lt = require "lunatile"

local BYTES = 3072 -- Room for any matrix, with its padding.
local JOB_BYTES = BYTES + 4 * 8 * 32 * 8

local SOURCE = [=[
typedef unsigned long long u64;
extern "C" __global__ void fragments(const uint4 *in, u64 *out) {
  __shared__ __align__(32) uint4 tiles[4 * BYTES / 16];
  in += blockIdx.x * 3 * BYTES / 16;
  out += blockIdx.x * JOB_BYTES / 8;
#pragma unroll 1
  for (int i = threadIdx.x; i < 4 * BYTES / 16; i += 32)
    tiles[i] = i < 3 * BYTES / 16 ? in[i] : uint4{};
  __syncwarp();
  const u64 shared = __cvta_generic_to_shared(tiles);
  unsigned r[32] = {};
  double x[32] = {};
  switch (blockIdx.x) {
#include "forms.inc"
  }
  __syncwarp();
#pragma unroll 1
  for (int i = threadIdx.x; i < BYTES / 8; i += 32) out[i] |= ((u64 *)tiles)[3 * BYTES / 8 + i];
#pragma unroll
  for (int i = 0; i < 32; i++)
    out[BYTES / 8 + 32 * i + threadIdx.x] = r[i] | __double_as_longlong(x[i]);
}
]=]

-- A state space, and the addresses in it of the inputs and of d.
local PLACES = {
  { ".global", "(u64)in", "(u64)out" }, { ".shared", "shared", "shared + 3 * BYTES" },
  { "", "(u64)in", "(u64)out" }, { "", "(u64)tiles", "(u64)tiles + 3 * BYTES" },
  { ".shared::cta", "shared", "shared + 3 * BYTES" },
}

local jobs, code = {}, {}

-- `orders` are those of a, b, c and d. Places and strides take turns.
local function add(shape, types, orders, kinds, suffix)
  local m, n, k = shape:match "m(%d+)n(%d+)k(%d+)"
  local d, input, c = types:match "(%w+) (%w+) (%w+)"
  local bound = d == "f64" and '"%sd"(x[%d])' or '"%sr"(r[%d])'
  local order, lists, used, lines, bytes = {}, {}, {}, {}, {}
  for i, matrix in ipairs { { "a", input, m, k }, { "b", input, k, n }, { "c", c, m, n },
    { "d", d, m, n } } do
    local name, type, rows, columns = table.unpack(matrix)
    local count = i < 3 and type == "f16" and 8 or rows * columns * math.min(data.bits(type), 32)
      // 1024
    local list = {}
    for j = 1, count do
      list[j], used[#used + 1] = "%" .. #used, bound:format("+", 8 * (i - 1) + j - 1)
    end
    lists[i] = "{" .. table.concat(list, ", ") .. "}"
    order[i] = orders:sub(i, i) == "r" and "row" or "col"
    local padding = (#jobs + i) % 3 * 128 // data.bits(type)
    local stride = padding == 0 and "" or ", " .. (order[i] == "row" and columns or rows) + padding
    local spelled = ("%s.sync.aligned.%s.%s%s.%s")
      :format(name, order[i], shape, PLACES[#jobs % #PLACES + 1][1], type)
    if i < 4 then
      lines[i] = ("wmma.load.%s %s, [IN + %d]%s;")
        :format(spelled, lists[i], (i - 1) * BYTES, stride)
      bytes[i] = { type, kinds[i] }
    else
      lines[5] = ("wmma.store.%s [OUT], %s%s;"):format(spelled, lists[i], stride)
    end
  end
  local spelling = ("wmma.mma.sync.aligned.%s.%s.%s.%s.%s%s%s"):format(order[1], order[2], shape, d,
    input == "f16" and "" or (input .. "."):rep(2), c, suffix or "")
  lines[4] = ("%s %s, %s, %s, %s;"):format(spelling, lists[4], lists[1], lists[2], lists[3])
  local text = table.concat(lines, " "):gsub("%u+", { IN = "%" .. #used, OUT = "%" .. #used + 1 })
  code[#code + 1] = ('case %d: asm volatile("%s" : %s : "l"(%s), "l"(%s) : "memory"); break;')
    :format(#jobs, text, table.concat(used, ", "), table.unpack(PLACES[#jobs % #PLACES + 1], 2))
  jobs[#jobs + 1] = { name = spelling, inputs = bytes }
end

-- Every sum of floats is exact in f32.
local FLOATS, INTEGERS = { "fine", "coarse", "coarse" }, { "random", "random", "huge" }
local DOUBLES = { "random", "random", "random" }

for _, shape in ipairs { "m16n16k16", "m32n8k16", "m8n32k16" } do
  add(shape, "f32 f16 f32", "rcrc", FLOATS)
  add(shape, "f16 f16 f16", "crcr", FLOATS)
  add(shape, "f32 f16 f16", "rrrr", FLOATS)
  add(shape, "f16 f16 f32", "cccc", FLOATS)
  add(shape, "f32 bf16 f32", "rcrc", FLOATS)
  add(shape, "f32 bf16 f32", "crcr", FLOATS)
  add(shape, "s32 s8 s32", "rcrc", INTEGERS, ".satfinite")
  add(shape, "s32 s8 s32", "ccrr", INTEGERS)
  add(shape, "s32 u8 s32", "crcr", INTEGERS, ".satfinite")
end
for orders, rounding in ("rcrc .rn crcr .rz rrcc .rm ccrr .rp"):gmatch "(%S+) (%S+)" do
  add("m16n16k8", "f32 tf32 f32", orders, FLOATS)
  add("m8n8k4", "f64 f64 f64", orders, DOUBLES, rounding)
end

local function run(dev)
  local kernel = dev:kernel { name = "fragments", source = SOURCE,
    headers = { ["forms.inc"] = table.concat(code, "\n") },
    constants = { BYTES = BYTES, JOB_BYTES = JOB_BYTES },
    params = { { name = "in", type = "u8", access = "read" },
      { name = "out", type = "u8", access = "write" } } }
  local pools, inputs, results = {}, {}, {}
  for _, job in ipairs(jobs) do
    for i, input in ipairs(job.inputs) do
      local key = table.concat(input) .. i
      pools[key] = pools[key] or data.bytes(input[1], input[2], BYTES, i)
      inputs[#inputs + 1] = pools[key]
    end
  end
  local out = dev:tensor("u8", lt.layout(#jobs * JOB_BYTES))
  kernel:launch({ grid = #jobs, block = 32 }, data.tensor(dev, table.concat(inputs)), out)
  local bytes = out:bytes()
  for position, job in ipairs(jobs) do
    results[position] = { name = job.name,
      bytes = bytes:sub((position - 1) * JOB_BYTES + 1, position * JOB_BYTES),
      describe = function(index)
        local held = index - BYTES // 8
        return job.name .. (held < 0 and ": stored word " .. index
          or (": lane %d of %c[%d]"):format(held % 32, ("a"):byte() + held // 256, held // 32 % 8))
      end }
  end
  return results
end

-- As a user writes it: a product by tiles, with padded rows and a fragment that is indexed.
local WITH_HEADER = [[
#include <mma.h>
using namespace nvcuda::wmma;
extern "C" __global__ void tiles(const half *a, const half *b, float *d) {
  __shared__ __align__(32) half staged[32][40];
  for (int i = threadIdx.x; i < 1024; i += 128) staged[i / 32][i % 32] = a[i];
  __syncthreads();
  const int row = threadIdx.x / 64 * 16, column = threadIdx.x / 32 % 2 * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 1.0f);
  for (int k = 0; k < 32; k += 16) {
    load_matrix_sync(left, &staged[row][k], 40);
    load_matrix_sync(right, b + 32 * column + k, 32);
    mma_sync(sums, left, right, sums);
  }
  for (int i = 0; i < sums.num_elements; i++) sums.x[i] *= i + 1;
  store_matrix_sync(d + 32 * row + column, sums, 32, mem_row_major);
}
]]

local function run_with_header(dev)
  local kernel = dev:kernel { name = "tiles", source = WITH_HEADER,
    params = { { name = "a", type = "u8", access = "read" },
      { name = "b", type = "u8", access = "read" },
      { name = "d", type = "f32", access = "write" } } }
  local d = dev:tensor("f32", lt.layout(1024))
  kernel:launch({ grid = 1, block = 128 }, data.tensor(dev, data.bytes("f16", "fine", 2048)),
    data.tensor(dev, data.bytes("f16", "coarse", 2048)), d)
  return { { name = "nvcuda::wmma", bytes = d:bytes(), word = "f" } }
end

return { cases = { { name = "every shape and type", run = run },
  { name = "a kernel that uses mma.h", run = run_with_header } } }
