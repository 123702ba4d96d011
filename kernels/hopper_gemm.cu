// A contraction on Hopper's tensor cores, for a (M,K,batch) and b (N,K,batch) whose modes may each
// have several leaves.
//
// Persistent, warp-specialised blocks: one producer thread fills a ring of shared-memory stages
// by TMA, and CONSUMERS warpgroups each multiply their rows of the tile out of it. The blocks of
// a cluster each load a part of the tiles they share, and multicast it.
//
// lua/lunatile/families/hopper/kernel.lua supplies the constants, the atom Mma and these layouts:
//   TileA, TileB         (row, k) -> element offset in a stage
//   BoxesA, BoxesB       (box, part) -> index in that tile of the box's first element
//   TileOut, BoxesOut    as above, for the 64 x STAGED_N block of the result in shared memory
//   Fragments            (thread, fragment) -> element offset in that block
//   SumRow, SumColumn    (thread, value) -> where in that block an accumulator belongs
//   WalkRow, WalkColumn  index -> an element of a warp's 16 rows of it, in out's order
#include "lunatile/fused.cuh"
#include "lunatile/tma.cuh"
#include "lunatile/wgmma.cuh"

using lnt::Barrier;
using lnt::TensorMap;
using Sum = Mma::Sum;

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int CONSUMER_ROWS = TILE_M / CONSUMERS;
constexpr int BLOCKS = CONSUMER_ROWS / 64;           // 64-row MMA blocks for each consumer.
constexpr int VALUES = TILE_N / 2;                   // A thread's accumulators in each.
constexpr int DRAINING_WARPS = 3;                    // The rest of the producer's warpgroup.
enum { STREAM_A = 1, STREAM_B = 2, STREAM_OUT = 4 }; // The bits of `streamed`.

// Addresses in shared memory. Each consumer stages its result in a ring of BUFFERS blocks.
struct Shared {
  unsigned stages, staged_out;
  Barrier full, empty;     // For each stage: its loads have landed; all who share it have read it.
  Barrier filled, drained; // For each staged block: it holds what its reader waits for; it is free.

  __device__ __forceinline__ explicit Shared(unsigned base)
      : stages(base),
        staged_out(stages + STAGES * STAGE_BYTES), full{staged_out +
                                                        CONSUMERS * BUFFERS * STAGED_BYTES},
        empty(full[STAGES]), filled(empty[STAGES]), drained(filled[CONSUMERS * BUFFERS]) {}

  template <class Element>
  __device__ __forceinline__ Element *staged(unsigned block) const {
    return static_cast<Element *>(__cvta_shared_to_generic(staged_out + block * STAGED_BYTES));
  }
};

#if TMA_STORE
using OutParameter = const TensorMap;
#else
using OutParameter = Output *const;
#endif
#if TMA_ADDEND
using AddendParameter = const TensorMap;
#else
using AddendParameter = const Addend *const;
#endif

// All that an epilogue needs of the kernel's parameters.
struct Result {
  OutParameter &out;
  AddendParameter &c;
  const out_layout_t &out_layout;
  const c_layout_t &c_layout;
  const Fused &fused;
  Scalar alpha, beta;
  bool streamed;

  // Only c has the result's true size: a copy of out in the workspace may be padded.
  __device__ __forceinline__ bool holds(int row, int column) const {
    return row < static_cast<int>(c_layout.size<0>()) &&
           column < static_cast<int>(c_layout.size<1>());
  }
};

#include "lunatile/hopper_gemm/main_loop.cuh"
#if TMA_STORE || REALIGNED
#include "lunatile/hopper_gemm/staged_epilogue.cuh"
#else
#include "lunatile/hopper_gemm/scattered_epilogue.cuh"
#endif
#if REALIGNED
#include "lunatile/hopper_gemm/realign.cuh"
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    hopper_gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                __grid_constant__ OutParameter out, __grid_constant__ AddendParameter c,
                const __grid_constant__ a_layout_t a_layout,
                const __grid_constant__ b_layout_t b_layout,
                const __grid_constant__ out_layout_t out_layout,
                const __grid_constant__ c_layout_t c_layout, Scalar alpha, Scalar beta, int band,
                int shares, int prefetch, int streamed FUSED_PARAMETERS) {
  const Shared shared(lnt::aligned_shared_memory());
  const Schedule schedule(a_layout, b_layout, band, shares);
  const Fused fused{FUSED_ARGUMENTS};
  const Result result{out,   c,     out_layout, c_layout,
                      fused, alpha, beta,       (streamed & STREAM_OUT) != 0};
  const unsigned warpgroup = lnt::warpgroup_index(), thread = threadIdx.x % 128;

  // Set up the barriers. No block may use another's before that block has done so.
  if (threadIdx.x == CONSUMERS * 128) {
    a.prefetch();
    b.prefetch();
#pragma unroll 1
    for (int stage = 0; stage < STAGES; stage++) {
      shared.full[stage].init(1);
      shared.empty[stage].init((CLUSTER_M + CLUSTER_N - 1) * CONSUMERS);
    }
    for (int block = 0; block < CONSUMERS * BUFFERS; block++) {
      shared.filled[block].init(REALIGNED ? 4 : 1); // By the consumer's warps, or with c by TMA.
      shared.drained[block].init(DRAINING_WARPS);
    }
    lnt::publish_barriers();
  }
  __syncthreads();
  if constexpr (CLUSTER > 1)
    lnt::sync_cluster_relaxed();
  if (threadIdx.x == 0) // A consumer, so that the producer is not held up.
    prefetch_start(a, b, a_layout, b_layout, schedule, prefetch);
  __syncwarp();
  lnt::wait_for_previous_kernel();

  if (warpgroup == CONSUMERS) {
#if CONSUMER_REGISTERS
    lnt::shrink_registers<PRODUCER_REGISTERS>();
#endif
    if (thread == 0)
      produce(a, b, a_layout, b_layout, shared, schedule, streamed);
#if REALIGNED
    if (thread >= 32)
      drain(result, shared, schedule, thread - 32);
#endif
  } else {
#if CONSUMER_REGISTERS
    lnt::grow_registers<CONSUMER_REGISTERS>();
#endif
    // A barrier named at run time reserves all 16, which keeps small blocks from sharing an SM.
    const unsigned consumer = CONSUMERS == 1 ? 0 : warpgroup;
    Epilogue epilogue(result, shared, consumer, thread);
    Multiplier multiplier(shared, consumer, thread);
    Sum sums[BLOCKS][VALUES] = {}; // Left undefined, NVRTC 12 serialises the MMAs.
    for (unsigned tile = schedule.first(); tile < schedule.count; tile += schedule.step()) {
      Corner corner = {};
      multiplier.run(sums, schedule.k_tiles, [&] {
        unsigned number = tile;
        asm volatile("" : "+r"(number)); // Or the divisions move ahead of the MMAs.
        corner = schedule.corner(number);
        fused.prefetch<CONSUMER_ROWS, TILE_N, 128>(corner.row + consumer * CONSUMER_ROWS,
                                                   corner.column, corner.batch, thread);
      });
      corner.row += consumer * CONSUMER_ROWS;
#pragma unroll
      for (int block = 0; block < BLOCKS; block++, corner.row += 64)
        epilogue.write(sums[block], corner);
    }
    epilogue.finish();
  }
}
