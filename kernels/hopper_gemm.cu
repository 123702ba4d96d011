// out = alpha * a * b + beta * c on Hopper's tensor cores, for a (M,K,batch) and b (N,K,batch).
//
// Persistent, warp-specialised blocks: one producer thread fills a ring of shared-memory stages
// by TMA, and CONSUMERS warpgroups each multiply their rows of the tile out of it. The blocks of
// a cluster each load a part of the tiles they share, and multicast it.
//
// lua/lunatile/families/hopper_gemm.lua supplies the constants, the atom Mma and these layouts:
//   TileA, TileB      (row, k) -> element offset in a stage
//   BoxesA, BoxesB    (box, part) -> index in that tile of the box's first element
//   TileOut, BoxesOut as above, for the 64 x STAGED_N block of the result that is in shared memory
//   Fragments         (thread, fragment) -> element offset in that block
//   WalkRow, WalkColumn  (thread, step) -> the element of it to write, when TMA cannot
#include "lunatile/fragment.cuh"
#include "lunatile/tma.cuh"
#include "lunatile/wgmma.cuh"

using lnt::Barrier;
using lnt::TensorMap;

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int CONSUMER_ROWS = TILE_M / CONSUMERS;
constexpr int BLOCKS = CONSUMER_ROWS / 64; // 64-row MMA blocks for each consumer.
constexpr int VALUES = TILE_N / 2;         // A thread's accumulators in each.
constexpr unsigned A_BYTES = TILE_M * TILE_K * sizeof(Input);
constexpr unsigned B_BYTES = TILE_N * TILE_K * sizeof(Input);
static_assert(A_BYTES % 1024 == 0 && STAGE_BYTES % 1024 == 0, "swizzles repeat every 1024 bytes");

// A tile's first element, in a tensor whose modes are (row, column, batch).
struct Corner {
  int row, column, batch;
};

// Where element `index` of a tile with that many rows lies, in the order of its tensor map.
template <int Rows, int ContiguousMode>
__device__ __forceinline__ lnt::BoxOrigin box_origin(Corner corner, int index) {
  const int row = corner.row + index % Rows, column = corner.column + index / Rows;
  return {ContiguousMode == 0 ? row : column, ContiguousMode == 0 ? column : row, corner.batch};
}

// Numbers the clusters' tiles so that those running together share operands in L2: down a band of
// rows, then across, with every other band running backwards.
struct Schedule {
  unsigned rows, columns, count, band;

  __device__ __forceinline__ Corner corner(unsigned tile) const {
    const unsigned batch = tile / (rows * columns), within = tile % (rows * columns);
    const unsigned number = within / (band * columns), step = within % (band * columns);
    const unsigned height = min(band, rows - number * band);
    const unsigned row = number * band + step % height;
    const unsigned column = number % 2 ? columns - 1 - step / height : step / height;
    const unsigned rank = blockIdx.x % CLUSTER;
    return {static_cast<int>((row * CLUSTER_M + rank % CLUSTER_M) * TILE_M),
            static_cast<int>((column * CLUSTER_N + rank / CLUSTER_M) * TILE_N),
            static_cast<int>(batch)};
  }
};

// The ranks that share this block's tile of a, and of b.
__device__ __forceinline__ unsigned sharers_of_a() {
  unsigned ranks = 0;
#pragma unroll
  for (int n = 0; n < CLUSTER_N; n++)
    ranks |= 1u << n * CLUSTER_M;
  return ranks << blockIdx.x % CLUSTER_M;
}

__device__ __forceinline__ unsigned sharers_of_b() {
  return ((1u << CLUSTER_M) - 1) << blockIdx.x % CLUSTER / CLUSTER_M * CLUSTER_M;
}

// Addresses in shared memory.
struct Shared {
  unsigned stages, staged_out;
  Barrier full, empty; // For each stage: its loads have landed; all who share it have read it.
  Barrier addend;      // For each consumer: its block of c has landed.

  __device__ __forceinline__ explicit Shared(unsigned base)
      : stages((base + 1023) & ~1023u),
        staged_out(stages + STAGES * STAGE_BYTES), full{staged_out + CONSUMERS * STAGED_BYTES},
        empty(full[STAGES]), addend(empty[STAGES]) {}
};

__device__ __forceinline__ void produce(const TensorMap &a, const TensorMap &b, Shared shared,
                                        Schedule schedule, int k_tiles) {
  const int part_of_a = blockIdx.x % CLUSTER / CLUSTER_M, part_of_b = blockIdx.x % CLUSTER_M;
  lnt::Ring<STAGES> ring;
  for (unsigned tile = blockIdx.x / CLUSTER; tile < schedule.count; tile += gridDim.x / CLUSTER) {
    const Corner corner = schedule.corner(tile);
#pragma unroll 1
    for (int k = 0; k < k_tiles; k++, ring.advance()) {
      const unsigned stage = shared.stages + ring.stage * STAGE_BYTES;
      const Barrier full = shared.full[ring.stage];
      shared.empty[ring.stage].wait(ring.parity ^ 1);
      full.arrive_expecting(A_BYTES + B_BYTES); // Other blocks' parts land on this barrier too.
#pragma unroll
      for (int box = 0; box < A_BOXES; box++) {
        const int index = BoxesA(box, part_of_a);
        const unsigned to = stage + TileA(index) * sizeof(Input);
        const auto from =
            box_origin<TILE_M, A_CONTIGUOUS>({corner.row, k * TILE_K, corner.batch}, index);
        if constexpr (CLUSTER_N > 1)
          lnt::tma_multicast(to, a, from, full, sharers_of_a());
        else
          lnt::tma_load(to, a, from, full);
      }
#pragma unroll
      for (int box = 0; box < B_BOXES; box++) {
        const int index = BoxesB(box, part_of_b);
        const unsigned to = stage + A_BYTES + TileB(index) * sizeof(Input);
        const auto from =
            box_origin<TILE_N, B_CONTIGUOUS>({corner.column, k * TILE_K, corner.batch}, index);
        if constexpr (CLUSTER_M > 1)
          lnt::tma_multicast(to, b, from, full, sharers_of_b());
        else
          lnt::tma_load(to, b, from, full);
      }
    }
  }
  // A block may not exit while others can still arrive at its barriers.
  if constexpr (CLUSTER > 1)
#pragma unroll 1
    for (int i = 0; i < STAGES; i++, ring.advance())
      shared.empty[ring.stage].wait(ring.parity ^ 1);
}

// Tells each block that loads into a stage that this warpgroup has read it.
__device__ __forceinline__ void release(Barrier empty, unsigned thread) {
  if constexpr (CLUSTER > 1) {
    if (thread < CLUSTER && (sharers_of_a() | sharers_of_b()) >> thread & 1)
      empty.arrive_at(thread);
  } else if (thread == 0) {
    empty.arrive();
  }
}

// One consumer's rows of one tile, summed over all of K.
__device__ __forceinline__ void multiply(float (&sums)[BLOCKS][VALUES], lnt::Ring<STAGES> &ring,
                                         Shared shared, int k_tiles, unsigned consumer,
                                         unsigned thread) {
  const auto first_a = lnt::Descriptor::at(
      Mma::a_fields, shared.stages + TileA(consumer * CONSUMER_ROWS, 0) * sizeof(Input));
  const auto first_b = lnt::Descriptor::at(Mma::b_fields, shared.stages + A_BYTES);
  unsigned previous = 0;
#pragma unroll 1
  for (int k = 0; k < k_tiles; k++, ring.advance()) {
    const auto a = first_a.advanced(ring.stage * STAGE_BYTES);
    const auto b = first_b.advanced(ring.stage * STAGE_BYTES);
    shared.full[ring.stage].wait(ring.parity);
    lnt::wgmma_fence();
#pragma unroll
    for (int step = 0; step < TILE_K; step += 16)
#pragma unroll
      for (int block = 0; block < BLOCKS; block++) // A tile's first MMA overwrites the sums.
        Mma::run(sums[block], a.advanced(TileA(64 * block, step) * sizeof(Input)).bits,
                 b.advanced(TileB(0, step) * sizeof(Input)).bits, step > 0 || k > 0);
    lnt::wgmma_commit();
    // This stage's MMAs stay in flight while the one before it is handed back.
    lnt::wgmma_wait<1>();
    if (k > 0)
      release(shared.empty[previous], thread);
    previous = ring.stage;
  }
  lnt::wgmma_wait<0>();
  release(shared.empty[previous], thread);
#pragma unroll
  for (int block = 0; block < BLOCKS; block++)
    lnt::pin(sums[block]);
}

#if TMA_STORE
#include "lunatile/hopper_gemm/tma_epilogue.cuh"
#else
#include "lunatile/hopper_gemm/scattered_epilogue.cuh"
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    hopper_gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
#if TMA_STORE
                const __grid_constant__ TensorMap out, const __grid_constant__ TensorMap c,
#else
                Output *out, const Addend *c, const __grid_constant__ out_layout_t out_layout,
                const __grid_constant__ c_layout_t c_layout,
#endif
                float alpha, float beta, int k_tiles, int rows, int columns, int tiles, int band) {
  extern __shared__ unsigned char memory[];
  const Shared shared(lnt::shared_address(memory));
  const Schedule schedule = {unsigned(rows), unsigned(columns), unsigned(tiles), unsigned(band)};
  // The shuffle tells the compiler that this is uniform, which keeps descriptors out of registers.
  const unsigned warpgroup = __shfl_sync(~0u, threadIdx.x / 128, 0), thread = threadIdx.x % 128;

  // Set up the barriers. No block may use another's before that block has done so.
  if (threadIdx.x == CONSUMERS * 128) {
    a.prefetch();
    b.prefetch();
#pragma unroll 1
    for (int stage = 0; stage < STAGES; stage++) {
      shared.full[stage].init(1);
      shared.empty[stage].init((CLUSTER_M + CLUSTER_N - 1) * CONSUMERS);
    }
    for (int consumer = 0; consumer < CONSUMERS; consumer++)
      shared.addend[consumer].init(1);
    lnt::publish_barriers();
  }
  __syncthreads();
  if constexpr (CLUSTER > 1)
    lnt::sync_cluster_relaxed();
  lnt::wait_for_previous_kernel();

  if (warpgroup == CONSUMERS) {
#if CONSUMER_REGISTERS
    lnt::shrink_registers<PRODUCER_REGISTERS>();
#endif
    if (thread == 0)
      produce(a, b, shared, schedule, k_tiles);
  } else {
#if CONSUMER_REGISTERS
    lnt::grow_registers<CONSUMER_REGISTERS>();
#endif
    // A barrier named at run time reserves all 16, which would keep small blocks from sharing an
    // SM.
    const unsigned consumer = CONSUMERS == 1 ? 0 : warpgroup;
#if TMA_STORE
    Epilogue epilogue(out, c, shared, consumer, thread);
#else
    void *staged = __cvta_shared_to_generic(shared.staged_out + consumer * STAGED_BYTES);
    Epilogue epilogue{out, c, out_layout, c_layout, static_cast<float *>(staged), thread};
#endif
    lnt::Ring<STAGES> ring;
    float sums[BLOCKS][VALUES] = {}; // Left undefined, NVRTC 12 serialises the MMAs.
    for (unsigned tile = blockIdx.x / CLUSTER; tile < schedule.count; tile += gridDim.x / CLUSTER) {
      Corner corner = schedule.corner(tile);
      corner.row += consumer * CONSUMER_ROWS;
      multiply(sums, ring, shared, k_tiles, consumer, thread);
#pragma unroll
      for (int block = 0; block < BLOCKS; block++, corner.row += 64)
        epilogue.write(sums[block], corner, alpha, beta);
    }
    epilogue.finish();
  }
}
