// A producer refills one stage by bulk copies, and the other warps read each filling. Their loads
// all fall in one bank, so they take long. READER and PRODUCER are what each runs in between.
#include "lunatile/barrier.cuh"
#include "lunatile/tma.cuh"

extern "C" __global__ void refills(const int *fillings, int *sums) {
  constexpr int BYTES = 4 * WORDS;
  __shared__ __align__(16) int stage[WORDS];
  __shared__ unsigned long long barriers[2];
  const lnt::Barrier full{lnt::shared_address(barriers)}, empty = full[1];
  if (threadIdx.x == 0)
    full.init(1), empty.init(READERS);
  __syncthreads();

  int sum = 0;
  for (int pass = 0; pass < PASSES; pass++)
    if (threadIdx.x < READERS) {
      full.wait(pass % 2);
      int values[32];
#pragma unroll
      for (int i = 0; i < 32; i++)
        values[i] = stage[threadIdx.x % 32 * 32 + (i + threadIdx.x / 32) % 32];
      READER;
      empty.arrive();
#pragma unroll
      for (int i = 0; i < 32; i++)
        sum += values[i];
    } else {
      empty.wait(pass % 2 ^ 1);
      PRODUCER;
      __syncwarp(); // Or a lane could miss a phase.
      if (threadIdx.x == READERS) {
        full.arrive_expecting(BYTES);
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(lnt::shared_address(stage)),
                     "l"(fillings + pass * WORDS), "n"(BYTES), "r"(full.address)
                     : "memory");
      }
    }
  if (threadIdx.x < READERS)
    sums[blockIdx.x * READERS + threadIdx.x] = sum;
}
