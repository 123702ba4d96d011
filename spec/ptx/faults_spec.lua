local cases = require "spec.ptx.cases"
local lt = require "lunatile"
local support = require "spec.support"

local refuses, with_compiler = support.refuses, support.with_compiler(it, pending)
local function case(name, description) cases.declare(with_compiler, name, description) end

describe("accesses", function()
  case("keeps each pointer to its own tensor", {
    body = "\nout[t] = in[t + 960];",
    out = function(i) return i + 961 end,
    { "960", "961", "out of bounds", "thread 63 of block 0 reads in(1024) at k.cu:2",
      "just past the end" },
    { "out[t]", "out[t - 1]", "out of bounds", "thread 0 of block 0 writes", "4 bytes before" },
    { "in[t + 960]", "*(int *)(long long)in[t]", "misaligned", "address 0x1" },
    { "in[t + 960]", "*(int *)(4ll * in[t])", "out of bounds", "in no tensor that was passed" },
    { "out[t]", "((int *)in)[t]", "read-only", "writes in(0)", "in may only be read" },
    { "in[t + 960]", "((const int4 *)(in + in[0]))[t].x + ((const int4 *)(in + in[0]))[t].w",
      "misaligned", "4 bytes past a multiple of the 16" },
  })

  with_compiler("sees an overrun that lands in another tensor, or in a gap", function()
    local dev = lt.device "emulator"
    local kernel = dev:kernel {
      name = "copy",
      params = { { name = "a", type = "f32", access = "read" }, { name = "at", type = "i32" },
        { name = "b", type = "f32", access = "write" } },
      source = 'extern "C" __global__ void copy(const float *a, int at, float *b) { *b = a[at]; }',
    }
    local whole = dev:tensor("f32", lt.layout(64)):fill(3)
    local a, b = whole:view(lt.layout({ 4, 3 }, { 8, 1 })), whole:view(lt.layout(8), 32)
    local function read(at) kernel:launch({ grid = 1, block = 1 }, a, at, b) end
    read(26)
    refuses(function() read(33) end, "out of bounds", "reads a(4, 1)", "past the end of a")
    refuses(function() read(11) end, "out of bounds", "a(1, 3)", "in a gap")
    refuses(function() read(15) end, "out of bounds", "a(2, -1)", "in a gap")
  end)

  with_compiler("lets an aligned vector overhang in a read alone", function()
    local dev = lt.device "emulator"
    local kernel = dev:kernel {
      name = "copy",
      params = { { name = "a", type = "f32", access = "read" }, { name = "at", type = "i32" },
        { name = "b", type = "f32", access = "write" } },
      source = [[extern "C" __global__ void copy(const float *a, int at, float *b) {
        *(float4 *)b = ((const float4 *)a)[at]; }]],
    }
    local a, b = dev:tensor("f32", lt.layout(6)):fill(3), dev:tensor("f32", lt.layout(4))
    local one = { grid = 1, block = 1 }
    kernel:launch(one, a, 1, b)
    assert.equal(3, b:get(1))
    assert.is_true(b:get(2) ~= b:get(2), "what is not there is NaN")
    refuses(function() kernel:launch(one, a, 2, b) end, "out of bounds", "reads a(8)")
    refuses(function() kernel:launch(one, a, 0, b:view(lt.layout(3))) end, "writes b(3)")
  end)

  case("keeps each pointer to its own shared array", {
    geometry = { grid = 1, block = 64, smem = 256 },
    body = [[
      __shared__ int first[64], second[64];
      extern __shared__ int rest[];
      first[t] = second[t] = rest[t] = in[t];
      __syncthreads();
      out[t] = first[t + 0] + second[63 - t] + rest[t * 1];]],
    out = function(i) return 66 + i end,
    { "t + 0", "t + 1", "out of bounds", "thread 63 of block 0 reads byte 256 of shared first" },
    { "out[t] =", "__shared__ int E[4]; E[t] = 1; out[t] = E[0] +", "out of bounds",
      "shared E at" },
    { "63 - t", "62 - t", "out of bounds", "byte -4 of shared second" },
    { "t * 1", "t * 2", "out of bounds", "byte 256 of dynamic shared memory", "smem" },
    { "first[t] = second", "first[t % 63] = 0; second", "uninitialised",
      "thread 63 of block 0 reads byte 252 of shared first at @out[t]@" },
  })

  case("bounds local memory and a module's variables", {
    before = "__device__ int table[4] = {5, 6, 7, 8}; __constant__ int fixed[2] = {1, 2};",
    body = [[
      int own[8];
      for (int i = 0; i < 8; i++) own[i] = in[i];
      out[t] = own[in[t] % 8] + table[t % 4] + fixed[t % 2];]],
    out = function(i) return (i + 1) % 8 + 1 + 5 + i % 4 + 1 + i % 2 end,
    { "in[t] % 8", "in[t]", "out of bounds", "local memory" },
    { "t % 4", "t % 5", "out of bounds", "byte 16 of table" },
    { "t % 2", "t % 3", "out of bounds", "byte 8 of fixed" },
  })
end)

describe("threads", function()
  case("lets threads that have exited miss a barrier, and no others", {
    body = [[
      if (t >= 40) return;
      if (t < 99) __syncthreads();
      out[t] = __shfl_xor_sync(t < 32 ? ~0u : 255u, t, 1);]],
    count = 40,
    out = function(i) return i ~ 1 end,
    { "t < 99", "t < 16", "deadlock", "threads 0 to 15 of block 0 wait at @__syncthreads@ for the "
      .. "rest of the warp", "threads 16 to 31 of block 0 wait at @__shfl@" },
    { "255u", "254u", "illegal instruction", "thread 32", "leaves out its own" },
  })

  case("brings lanes back together after a branch and a loop", {
    body = [[
      int sum = 0;
      for (int i = 0; i < in[t]; i++) {
        if (in[i] == 50) break;
        if (in[i + t] % 3 == 0) out[100 + t] = i; else sum += in[i];
      }
      out[200 + t] = sum;
      out[t] = __popc(__activemask());]],
    out = function() return 32 end,
  })

  case("names the line of an assertion, a trap and an overflowing stack", {
    before = [[__device__ __noinline__ int depth(const int *in, int n) {
      return n == 0 ? 0 : in[depth(in, n - 1)];
    }]],
    body = [[
      assert(in[t] < 99);
      if (in[t] == 100) __trap();
      out[t] = depth(in, t);]],
    out = function(i) return i end,
    { "< 99", "< 9", "assertion", "thread 8 of block 0 at @assert@", "in[t] < 9" },
    { "== 100", "== 3", "trap", "thread 2 of block 0 at @__trap@" },
    { "100) __trap()", "3) __brkpt()", "trap", "thread 2 of block 0 at @__brkpt@" },
    { "depth(in, t)", "depth(in, t - 1)", "out of bounds", "overflows its stack" },
  })

  with_compiler("shows threads and blocks by their coordinates, and an inlined call", function()
    cases.faults("\n\nout[0] = get(in, 600 * threadIdx.y * blockIdx.y);",
      { grid = { 1, 2 }, block = { 2, 3 } }, "out of bounds",
      { "thread (0, 2) of block (0, 1) reads in(1200) at k.cu:1 (called from k.cu:3)" },
      "__device__ int get(const int *in, int i) { return in[i] * 0 + (in[i] > 0); }")
  end)

  with_compiler("says that warps have overspent their registers", function()
    cases.faults([[
      if (t < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
      else asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      __syncthreads();]], { grid = 1, block = 384 }, "deadlock", { "@232@ for registers" })
  end)
end)

describe("loading", function()
  with_compiler("refuses by name what it lacks, even if that would not run", function()
    refuses(function() cases.run '\nif (t > 99) asm volatile("pmevent 1;");' end,
      "k.cu:2: pmevent is an instruction that the emulator lacks")
    refuses(function() cases.run "out[t] = *(int *)malloc(4);" end, "malloc is a function")
    refuses(function() cases.run 'asm("mov.u32 %0, %pm0;" : "=r"(out[t]));' end, "%pm0 is a")
  end)

  with_compiler("ignores what only another kernel has", function()
    local other = 'extern "C" __global__ void other() { asm volatile("pmevent 1;"); }'
    assert.equal(7, cases.run("out[t] = 7;", nil, other)[1])
  end)
end)
