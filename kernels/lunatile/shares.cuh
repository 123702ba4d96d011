// How the blocks of a cluster swap the partial results of a reduction, in lt.kernel's code. sm_90.
#pragma once
#include "lunatile/barrier.cuh"
#include "lunatile/tiles.cuh"

namespace lnt {

// Unlike sync_cluster_relaxed it orders memory, by a fence that takes about a microsecond.
__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// What a block of the cluster has at this place in its own shared memory.
template <class T>
__device__ __forceinline__ T load_from_block(const T *place, int block) {
  asm volatile("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(block));
  return *place;
}

// Each block sends COUNT values to every block. They arrive asynchronously, and count towards an
// mbarrier, so no fence is needed. The memory starts with that mbarrier.
template <class T, int BLOCKS, int COUNT>
struct Shares {
  static constexpr int WORDS = (sizeof(T) + 3) / 4;
  unsigned *memory;
  unsigned parity = 0;

  __device__ __forceinline__ Barrier barrier() const { return {shared_address(memory)}; }

  __device__ __forceinline__ explicit Shares(void *place) : memory(static_cast<unsigned *>(place)) {
    if (threadIdx.x == 0) {
      barrier().init(1);
      publish_barriers();
    }
  }

  __device__ __forceinline__ unsigned *slot(int rank, int place) const {
    return memory + 2 + (rank * COUNT + place) * WORDS;
  }

  // A cluster barrier must precede this, so that every block is ready.
  __device__ __forceinline__ void send(int place, T value) const {
    unsigned words[WORDS] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < BLOCKS * WORDS; i++)
      asm volatile("{.reg .b32 to, done;\n"
                   "mapa.shared::cluster.u32 to, %0, %3;\n"
                   "mapa.shared::cluster.u32 done, %2, %3;\n"
                   "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [to], %1, [done];}"
                   :
                   : "r"(shared_address(slot(blockIdx.x % BLOCKS, place) + i % WORDS)),
                     "r"(words[i % WORDS]), "r"(barrier().address), "r"(i / WORDS)
                   : "memory");
  }

  __device__ __forceinline__ void wait() {
    if (threadIdx.x == 0)
      barrier().arrive_expecting(4 * BLOCKS * COUNT * WORDS);
    barrier().wait(parity);
    parity ^= 1;
  }

  __device__ __forceinline__ T get(int rank, int place) const {
    T value;
    memcpy(&value, alone(slot(rank, place)), sizeof value);
    return value;
  }
};

} // namespace lnt
