local cases = require "spec.ptx.cases"
local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local function case(name, description) cases.declare(with_compiler, name, description) end

describe("races in a block", function()
  case("orders shared memory by __syncthreads", {
    body = [[
      __shared__ int tile[64];
      tile[t] = in[t];
      __syncthreads(); /* filled */
      int v = tile[63 - t];
      __syncthreads(); /* read */
      tile[t] = 2 * v;
      __syncthreads();
      out[t] = tile[63 - t];]],
    out = function(i) return 2 * (i + 1) end,
    { "__syncthreads(); /* filled */", "", "race", "thread 32 of block 0 writes byte 128 of shared "
      .. "tile at @tile[t] = in@, and thread 31 of block 0 reads it at @int v@: no barrier" },
    { "__syncthreads(); /* read */", "", "race", "@tile[t] = 2@", "@int v@" },
    { "__syncthreads(); /* filled */", "__syncwarp();", "race", "@tile[t] = in@", "@int v@" },
  })

  case("finds a race that leaves the same values", {
    body = [[
      __shared__ int tile[64];
      int sum = 0;
      for (int i = 0; i < in[1]; i++) {
        tile[t] = in[0];
        __syncthreads();
        sum += tile[63 - t];
        __syncthreads(); /* read */
      }
      out[t] = sum;]],
    out = function() return 2 end,
    { "__syncthreads(); /* read */", "", "race", "@tile[t] =@", "@sum +=@" },
  })

  case("does not take a warp's lanes to be in step", {
    body = [[
      __shared__ int tile[64];
      tile[t] = in[t];
      if (t % 2) __syncwarp(3u << t % 32 / 2 * 2); else { out[99] = 1; __syncwarp(3u << t % 32); }
      out[t] = tile[t ^ 1];]],
    out = function(i) return (i ~ 1) + 1 end,
    { "tile[t ^ 1]", "tile[t ^ 2]", "race", "thread 0 of block 0 reads", "thread 2 of block 0" },
  })

  case("takes a shuffle to pass on a wait, and not a write", {
    body = [[
      __shared__ unsigned long long word;
      __shared__ int tile[32];
      const lnt::Barrier full{SHARED(&word)};
      if (t == 0) full.init(32);
      __syncthreads();
      if (t >= 32) { tile[t - 32] = in[t]; full.arrive(); return; }
      if (t == 0) full.wait(0);
      const int next = __shfl_down_sync(~0u, t, 1); /* shuffled */
      out[t] = tile[next];]],
    count = 31,
    out = function(i) return i + 34 end,
    { "__shfl_down_sync(~0u, t, 1)", "t", "race", "@tile[t - 32]@", "@out[t]@" },
    { "/* shuffled */", "tile[t] = 0; __any_sync(~0u, t);", "race", "@__any_sync@", "@out[t]@" },
  })

  case("lets threads write equal values, and not different ones", {
    body = [[
      __shared__ int flag;
      flag = in[4];
      out[100] = in[6];
      asm volatile("" ::: "memory");
      out[t] = flag + out[100];]],
    out = function() return 12 end,
    { "in[4]", "in[t]", "race", "thread 1 of block 0 writes byte 0 of shared flag", "thread 0" },
    { "out[t] = flag", "out[t] = t == 32 ? atomicAdd(&flag, 0) : 0", "race", "updates" },
    { "in[6]", "in[t / 32]", "race", "thread 32 of block 0 writes out(100) at @out[100] =@" },
  })

  case("tells neighbouring bytes apart", {
    body = [[
      __shared__ __align__(16) unsigned char bytes[64];
      if (t < 4) ((uint4 *)bytes)[t] = {};
      __syncthreads();
      bytes[t] += t;
      __syncthreads(); /* added */
      out[t] = ((unsigned *)bytes)[t / 4] >> t % 4 * 8 & 255;]],
    out = function(i) return i end,
    { "__syncthreads(); /* added */", "", "race", "@bytes[t] +=@", "@out[t]@" },
  })

  case("remembers every reader", {
    geometry = { grid = 1, block = 1024 },
    body = [[
      __shared__ int values[2];
      if (t < 2) values[t] = 5 * t;
      __syncthreads();
      int sum = 0;
      for (int i = 0; i < in[39]; i++) {
        sum += values[t >= 32 || (t == 7 && in[i] == 1)];
        __syncwarp();
      }
      __syncthreads(); /* read */
      if (t == 1023) values[1] = 6;
      out[t] = sum;]],
    out = function(i) return i == 7 and 5 or i < 32 and 0 or 200 end,
    { "__syncthreads(); /* read */", "if (t >= 32) lnt::NamedBarrier<992>{1}.sync();", "race",
      "thread 7 of block 0 reads it" },
  })

  case("orders by named barriers, in one direction", {
    body = [[
      __shared__ int tile[32];
      if (t < 32) {
        tile[t] = in[t];
        lnt::NamedBarrier<64>{3}.arrive();
        out[t] = t + 1; /* after */
      } else {
        lnt::NamedBarrier<64>{3}.sync();
        out[t] = tile[t - 32] + 32;
      }]],
    out = function(i) return i + 1 end,
    { "/* after */", "tile[t] = 0;", "race", "@tile[t] = 0@", "@+ 32@" },
    { "{3}.arrive", "{4}.arrive", "deadlock",
      "threads 32 to 63 of block 0 wait at @.sync@ for barrier 3, which 1 of 2 warps have reached",
    },
  })

  case("lets a warp arrive at a named barrier again only after it has opened", {
    body = [[
      const lnt::NamedBarrier<64> ready{1}, taken{2};
      for (int i = 0; i < in[2]; i++) {
        if (t / 32 == in[0] - 1) {
          ready.arrive();
          taken.sync();
        } else {
          ready.sync();
          taken.arrive();
        }
        out[t]++;
      }]],
    out = function() return 3 end,
    { "taken.sync();", "", "race", "@ready.arrive@", "comes to barrier 1 again" },
    { "taken.sync();", "while (!atomicAdd(out + 99 + i, 0)) {} } else if (ready.sync(), true) {"
      .. "atomicAdd(out + 99 + i, 1);", "race", "@ready.arrive@", "comes to barrier 1 again" },
  })

  case("lets atomics meet each other, but not a plain access", {
    body = [[
      __shared__ int total;
      if (t == 0) total = 0;
      __syncthreads(); /* zeroed */
      atomicAdd(&total, in[t]);
      __syncthreads(); /* added */
      out[t] = total;]],
    out = function() return 64 * 65 // 2 end,
    { "__syncthreads(); /* zeroed */", "", "race", "@total = 0@", "@atomicAdd@" },
    { "__syncthreads(); /* added */", "", "race", "@out[t]@", "@atomicAdd@" },
    { "atomicAdd(&total, in[t]);", "if (t < 32) atomicAdd(&total, 0); else total = 0;", "race",
      "thread 32 of block 0 writes" },
    { "if (t == 0) total = 0;", "", "uninitialised", "shared total at @atomicAdd@" },
  })

  case("orders by an mbarrier's phases", {
    body = [[
      __shared__ unsigned long long word;
      __shared__ int tile[32];
      const lnt::Barrier full{SHARED(&word)};
      if (t == 40) full.init(32);
      __syncthreads();
      if (t >= 32) {
        tile[t - 32] = in[t];
        full.arrive();
      } else {
        full.wait(0);
        out[t] = tile[t];
      }]],
    count = 32,
    out = function(i) return i + 33 end,
    { "full.wait(0);", "", "race", "@tile[t - 32]@", "@out[t]@" },
    { "__syncthreads();", "", "race", "@init(32)@", "@full.wait@" },
    { "init(32)", "init(31)", "race", "thread 63 of block 0 at @full.arrive@", "count is too low" },
    { "init(32)", "init(33)", "deadlock", "threads 0 to 31 of block 0 wait at @full.wait@ for the "
      .. "mbarrier at byte 0 of shared word, whose phase 0 lacks 1 of 33 arrivals" },
    { "full.arrive();", "full.arrive(); if (t == 63) word = 0;", "race", "shared word" },
    { "if (t == 40) full.init(32);", "", "uninitialised", "shared word" },
  })

  case("runs a ring that cp.async fills", {
    body = [[
      __shared__ unsigned long long words[2];
      __shared__ int tile[32];
      const lnt::Barrier full{SHARED(words)}, empty = full[1];
      if (t == 0) full.init(32), empty.init(32);
      __syncthreads();
      for (int lap = 0; lap < in[4]; lap++)
        if (t >= 32) {
          empty.wait(lap % 2 ^ 1);
          lnt::cp_async<4>(tile + t - 32, in + lap);
          asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(full.address));
        } else {
          full.wait(lap % 2);
          out[t] += tile[31 - t];
          empty.arrive();
        }]],
    count = 32,
    out = function() return 15 end,
    { "empty.wait(lap % 2 ^ 1);", "", "race", "a cp.async by thread 32" },
  })

  case("holds cp.async until its group is waited for", {
    body = [[
      __shared__ int tile[2][64];
      lnt::cp_async<4>(&tile[0][t], in + t); lnt::cp_async_fence();
      lnt::cp_async<4>(&tile[1][t], in + t, t < 9); lnt::cp_async_fence(); /* second */
      lnt::cp_async_wait<1>();
      int own = tile[0][t];
      lnt::cp_async_wait<0>();
      __syncthreads();
      out[t] = own + tile[1][63 - t];]],
    out = function(i) return i + 1 + (i > 54 and 64 - i or 0) end,
    { "wait<1>", "wait<2>", "race", "a cp.async by thread 0 of block 0 writes it at @&tile[0]@",
      "@int own@", "has not been waited for" },
    { "lnt::cp_async_fence(); /* second */", "", "race", "has not been waited for" },
    { "__syncthreads();", "", "race", "@&tile[1]@", "@out[t]@" },
  })

  case("tells apart the warps that read one matrix", {
    before = [[__device__ unsigned matrix(const int *row) { unsigned v; asm volatile(
      "ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(v) : "l"(row) : "memory");
      return v; }]],
    body = [[
      __shared__ __align__(16) int tile[64];
      tile[t] = t;
      __syncthreads();
      out[t] = matrix(tile + t % 8 * 4);
      if (t >= 32) lnt::NamedBarrier<64>{1}.arrive(); else lnt::NamedBarrier<64>{1}.sync();
      if (t < 32) tile[t] = 0;]],
    out = function(i) return i % 32 end,
    { "if (t < 32) tile[t]", "if (t >= 32) tile[t - 32]", "race", "warp 0 of block 0 reads" },
  })

  case("needs a proxy fence before a bulk copy, and a wait after it", {
    body = [[
      __shared__ __align__(16) int tile[64];
      tile[t] = in[t];
      asm volatile("fence.proxy.async;" ::: "memory");
      __syncthreads();
      if (t == 0) {
        const unsigned from = SHARED(tile);
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
                     :: "l"(out), "r"(from) : "memory");
        asm volatile("cp.async.bulk.commit_group;");
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); /* waited */
      }]],
    out = function(i) return i + 1 end,
    { "fence.proxy.async;", "", "race", "no proxy fence", "@tile[t] =@", "@\"l\"(out)@" },
    { "cp.async.bulk.wait_group.read 0;", "", "race", "block 0 exits", "@\"l\"(out)@" },
    { "cp.async.bulk.commit_group;", "", "race", "block 0 exits" },
    { "/* waited */", "out[70] = out[3];", "race", "reads out(3)", "has not been waited for" },
  })

  local FENCE = [[asm volatile("fence.proxy.async;" ::: "memory");]]
  case("needs a proxy fence between a read and a bulk copy over it", {
    body = [[
      __shared__ __align__(16) int tile[64];
      __shared__ unsigned long long words[2];
      const lnt::Barrier full{SHARED(words)}, empty = full[1];
      if (t == 0) full.init(1), empty.init(64);
      __syncthreads();
      for (int pass = 0; pass < 2; pass++) {
        if (t == 0) {
          if (pass) empty.wait(0); /* free */
          full.arrive_expecting(256);
          asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0],"
            "[%1], 256, [%2];" :: "r"(SHARED(tile)), "l"(in), "r"(full.address) : "memory");
        }
        full.wait(pass);
        out[t] = tile[63 - t];
        asm volatile("fence.proxy.async;" ::: "memory");
        empty.arrive();
      }]],
    out = function(i) return 64 - i end,
    { FENCE, "", "race", "no proxy fence", "reads it at @out[t] =@" },
    { FENCE, "__syncthreads();", "race", "no proxy fence" },
    { FENCE, "if (t) " .. FENCE, "race", "thread 0 of block 0 reads it", "no proxy fence" },
    { "empty.wait(0); /* free */", ";", "race", "reads it at @out[t] =@" },
  })

  case("holds a wgmma's operands and sums until it is waited for", {
    geometry = { grid = 1, block = 256 },
    body = [[
      __shared__ __align__(128) unsigned ones[256];
      ones[t] = 0x3f803f80;
      asm volatile("fence.proxy.async;" ::: "memory");
      __syncthreads();
      const unsigned long long tile = SHARED(ones) >> 4;
      float d[4] = {};
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0,%1,%2,%3}, %4, %4,"
        "1, 1, 1, 0, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(tile));
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); /* committed */
      asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]) :: "memory");
      __syncthreads(); /* read */
      ones[t] = 0;
      out[t] = d[0];]],
    out = function() return 16 end,
    { "fence.proxy.async;", "", "race", "a wgmma by warpgroup 0", "no proxy fence" },
    { "wgmma.fence.sync.aligned;", "", "race", "no wgmma.fence" },
    { "aligned 0;", "aligned 1;", "race", "wgmma has not been waited for" },
    { "/* committed */", "ones[0] = 1;", "race", "@ones[0]@", "a wgmma by warpgroup 0" },
    { "__syncthreads(); /* read */", "lnt::sync_warpgroup(t / 128);", "race", "warpgroup 1" },
    { "/* committed */", "out[300 + t] = d[1];", "race", "@300 + t@", "reads an accumulator" },
  })
end)

describe("the toolkit's libraries", function()
  with_compiler("reduce over several warps with no report", function()
    local dev = lt.device "emulator"
    local ok, kernel = pcall(dev.kernel, dev, {
      name = "k", params = { { name = "out", type = "i32", access = "write" } },
      source = [[
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        extern "C" __global__ void k(int *out) {
          const auto half = cg::tiled_partition<64>(cg::this_thread_block());
          out[threadIdx.x] = cg::reduce(half, int(threadIdx.x), cg::plus<int>());
        }]],
    })
    if not ok then -- NVRTC may be all that there is.
      return assert.matches("cooperative_groups.h", kernel, 1, true)
    end
    local out = dev:tensor("i32", lt.layout(128))
    kernel:launch({ grid = 1, block = 128 }, out)
    assert.same({ 2016, 6112 }, { out:get(63), out:get(64) })
  end)
end)

describe("races between blocks", function()
  case("finds two blocks at one element", {
    geometry = { grid = 4, block = 16 },
    body = "out[16 * blockIdx.x + t] = blockIdx.x;",
    out = function(i) return i // 16 end,
    { "16 *", "15 *", "race", "thread 0 of block 1 writes out(15)", "thread 15 of block 0" },
    { "= blockIdx.x", "= out[0] + 1", "race", "out(0)" },
  })

  case("orders by fences and a count of the blocks that are done", {
    geometry = { grid = 30, block = 32 },
    body = [[
      __shared__ bool is_last;
      out[64 + 32 * blockIdx.x + t] = in[t];
      __syncthreads(); /* written */
      if (t == 0) {
        __threadfence(); /* release */
        is_last = atomicAdd(out + 63, 1) == gridDim.x - 1;
        __threadfence(); /* acquire */
      }
      __syncthreads();
      for (int i = 0; is_last && i < gridDim.x; i++) out[t] += out[64 + 32 * i + t];]],
    count = 32,
    out = function(i) return 30 * (i + 1) end,
    { "__syncthreads(); /* written */", "", "race", "nothing orders the two blocks" },
    { "__threadfence(); /* release */", "", "race", "@= in[t]@", "@is_last &&@" },
    { "__threadfence(); /* release */", "__threadfence_block();", "race", "@= in[t]@" },
    { "atomicAdd(", "atomicAdd_block(", "race", "updates out(63)", "scope" },
    { "__threadfence(); /* acquire */", "", "race", "@= in[t]@" },
    { "__threadfence(); /* acquire */", "__threadfence_block();", "race", "@= in[t]@" },
  })

  case("lets the fences be in other threads than the count", {
    geometry = { grid = 9, block = 96 },
    body = [[
      __shared__ bool is_last;
      out[100 + 96 * blockIdx.x + t] = in[t];
      __threadfence(); /* release */
      __syncthreads();
      if (t == 0) is_last = atomicAdd(out + 99, 1) == gridDim.x - 1;
      __syncthreads();
      __threadfence();
      for (int i = 0; is_last && i < gridDim.x; i++) out[t] += out[100 + 96 * i + t];]],
    out = function(i) return 9 * (i + 1) end,
    { "__threadfence(); /* release */", "if (t < 64) __threadfence();", "race", "thread 64 of" },
  })

  case("runs blocks that wait for each other, round after round", {
    geometry = { grid = 8, block = 32 },
    before = [[__device__ void meet(int *count, int round) {
      __syncthreads();
      if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(count, 1);
        while (*(volatile int *)count < round * gridDim.x) {}
        __threadfence();
      }
      __syncthreads();
    }]],
    body = [[
      if (t == 0) out[blockIdx.x] = blockIdx.x;
      meet(out + 99, 1);
      const int next = out[(blockIdx.x + 1) % 8];
      meet(out + 99, 2); /* read */
      if (t == 0) out[blockIdx.x] = next;]],
    count = 8,
    out = function(i) return (i + 1) % 8 end,
    { "meet(out + 99, 2); /* read */", "", "race", "@= next@", "@const int next@" },
    { "99, 2", "99, 3", "deadlock", "thread 0 of block", "for a change to out(99)",
      "threads 1 to 31 of block", "the rest of the warp" },
  })

  case("finds the one reader of many that made no release", {
    geometry = { grid = 40, block = 1 },
    body = [[
      const bool is_late = blockIdx.x == in[40];
      if (!is_late) out[100 + blockIdx.x] = out[1];
      __threadfence();
      const bool is_last = atomicAdd(out, 1) == gridDim.x - 1;
      __threadfence();
      if (is_late) out[100 + blockIdx.x] = out[1];
      if (is_last) out[1] = 5;]],
    count = 2,
    out = function(i) return i == 0 and 40 or 5 end,
    { "in[40]", "in[0]", "race", "thread 0 of block 1 reads it at @if (is_late)@" },
  })

  case("runs blocks that each poll many flags", {
    geometry = { grid = 21, block = 1 },
    body = [[
      volatile int *flags = out;
      flags[blockIdx.x] = 1;
      for (int sum = 0; sum < 21;) {
        sum = 0;
        for (int i = 0; i < gridDim.x; i++) sum += flags[i];
      }]],
    count = 21,
    out = function() return 1 end,
    { "sum < 21", "sum < 22", "deadlock", "for a change to out(" },
  })

  case("does not take a loop that counts in memory for a deadlock", {
    geometry = { grid = 1, block = 1 },
    body = "volatile int *v = out; while (!v[1]) if (atomicAdd(out, 1) == 999 || v[2]) break;",
    count = 1,
    out = function() return 1000 end,
    { "out, 1", "out, 0", "deadlock" },
  })

  case("orders by a lock that lanes and blocks contend for", {
    geometry = { grid = 6, block = 40 },
    body = [[
      while (atomicCAS(out + 1, 0, 1)) {}
      __threadfence();
      out[0] += 1;
      __threadfence(); /* release */
      atomicExch(out + 1, 0);]],
    count = 2,
    out = function(i) return i == 0 and 240 or 0 end,
    { "__threadfence(); /* release */", "", "race", "@+= 1@" },
    { "atomicExch(out + 1, 0);", "", "deadlock", "for a change to out(1)" },
  })

  case("orders a cluster's shared memory by its barrier", {
    geometry = { grid = 2, block = 32, cluster = 2 },
    body = [[
      __shared__ int tile[32];
      tile[t] = in[32 * blockIdx.x + t];
      CLUSTER_SYNC(); /* filled */
      out[32 * blockIdx.x + t] = *(int *)__cluster_map_shared_rank(tile + t, blockIdx.x ^ 1);
      CLUSTER_SYNC(); /* read */]],
    out = function(i) return (i ~ 32) + 1 end,
    { "CLUSTER_SYNC(); /* filled */", "", "race", "in block 1", "may not have started" },
    { "CLUSTER_SYNC(); /* filled */", "lnt::sync_cluster_relaxed();", "race", "@tile[t] =@" },
    { "CLUSTER_SYNC(); /* read */", "", "race", "exit" },
    { "^ 1", "^ 2", "out of bounds", "of a cluster of 2" },
  })
end)
