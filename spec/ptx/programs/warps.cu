// What the lanes of a warp, and the warps of a block, do together.
#include "program.cuh"

// A shuffle with any operands, and whether its source was in range.
#define SHUFFLE(mode)                                                                              \
  ASM32("{ .reg .pred p; shfl.sync." mode ".b32 %0|p, %1, %2, %3, -1; @p not.b32 %0, %0; }",       \
        "r"(a), "r"(b), "r"(c))

#define WITH_SIGN(text) "{ .reg .pred p; setp.lt.s32 p, %1, 0; " text "; }"

extern "C" __global__ void run(const U *in, U *out) {
  __shared__ unsigned shared[THREADS];
  const U bits = in[thread()];
  const unsigned a = bits, b = bits >> 32, c = in[THREADS + thread()];
  const unsigned lane = threadIdx.x % 32, all = ~0u, third = 0x49249249u << lane % 3;
  int equal;

  SAME(__shfl_sync(all, bits, b));
  SAME(__shfl_sync(all, a, b, 8));
  SAME(__shfl_up_sync(all, a, b % 8, 16));
  SAME(__shfl_down_sync(all, double(bits), 3, 4));
  SAME(__shfl_xor_sync(all, float(a), b % 32, 8));
  SAME(__shfl_sync(third, a, lane % 3 + 3 * (b % 10)));
  SAME(SHUFFLE("up"));
  SAME(SHUFFLE("down"));
  SAME(SHUFFLE("bfly"));
  SAME(SHUFFLE("idx"));
  SAME(lane < 9 ? __shfl_xor_sync(all, a, 16) + 1 : __shfl_xor_sync(all, b, 16) * 3);

  SAME(__ballot_sync(all, a & 1));
  SAME(__ballot_sync(third, a & 2));
  SAME(__all_sync(third, a % 16) + 2 * __any_sync(third, a % 16 == 0));
  SAME(__uni_sync(third, a % 16));
  SAME(__match_any_sync(all, a % 5));
  SAME(__match_any_sync(third, bits >> 62 << 40));
  SAME(__match_all_sync(third, a % 16 == 0, &equal));
  SAME(equal);
  SAME(__match_all_sync(all, U(threadIdx.x / 48) << 32, &equal));

  SAME(__reduce_add_sync(all, a) ^ __reduce_add_sync(third, int(b)));
  SAME(__reduce_min_sync(third, a) ^ __reduce_min_sync(all, int(b)));
  SAME(__reduce_max_sync(all, a) ^ __reduce_max_sync(third, int(b)));
  SAME(__reduce_and_sync(third, a | b | c) + __reduce_or_sync(third, a & b & c));
  SAME(__reduce_xor_sync(all, a));
  SAME(ASM32("{ .reg .pred p; elect.sync %0|p, -1; @p add.u32 %0, %0, 100; }", ));
  SAME(ASM32(TRUTH("elect.sync _|p, %1"), "r"(third)));

  SAME(SPECIAL("laneid") + 32 * warpSize);
  SAME(SPECIAL("lanemask_eq") + 3 * SPECIAL("lanemask_lt") + 5 * SPECIAL("lanemask_le"));
  SAME(SPECIAL("lanemask_gt") + 3 * SPECIAL("lanemask_ge"));
  SAME(SPECIAL("dynamic_smem_size"));
  SAME(threadIdx.y + 3 * threadIdx.z + 5 * blockIdx.y + 7 * blockIdx.z);
  SAME(blockDim.y + 3 * blockDim.z + 5 * gridDim.x + 7 * gridDim.y + 11 * gridDim.z);

  shared[threadIdx.x] = a;
  __syncwarp();
  SAME(__activemask());
  SAME(shared[threadIdx.x ^ 7]);
  SAME(__syncthreads_count(a & 1));
  SAME(shared[threadIdx.x ^ 39]);
  SAME(__syncthreads_and(a % 64) + 2 * __syncthreads_or(a % 64 == 0));
  SAME(ASM32(WITH_SIGN("barrier.red.popc.u32 %0, 3, 64, !p"), "r"(a)));

  // The first warp hands its values to the second, through a named barrier.
  if (threadIdx.x < 32) {
    shared[lane] = b;
    ASM("bar.arrive 1, 64;", );
    ASM("barrier.arrive.aligned 2, 64;", );
  } else {
    ASM("bar.sync 1, 64;", );
    ASM("barrier.sync 2, 64;", );
    SAME(shared[31 - lane]);
  }

  __nanosleep(1);
  if (a % 4 == 0)
    return;
  SAME(__ballot_sync(all, true));
  __syncthreads();
  SAME(thread() + 1);
}
