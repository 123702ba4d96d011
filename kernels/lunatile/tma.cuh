// Tiled copies between global and shared memory on sm_90, through maps made by lt.tma.
#pragma once
#include "lunatile/barrier.cuh"

namespace lnt {

// Take it by value, as `const __grid_constant__ lnt::TensorMap`.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];

  __device__ __forceinline__ void prefetch() const {
    asm volatile("prefetch.tensormap [%0];" ::"l"(this) : "memory");
  }
};

// Expands to the instruction for a map of that rank, given the coordinates as operands 0 to 4.
#define LNT_FOR_RANK(rank, instruction)                                                            \
  static_assert(1 <= rank && rank <= 5, "a tensor map has 1 to 5 dimensions");                     \
  if constexpr (rank == 1)                                                                         \
    instruction("1d", "{%0}");                                                                     \
  else if constexpr (rank == 2)                                                                    \
    instruction("2d", "{%0, %1}");                                                                 \
  else if constexpr (rank == 3)                                                                    \
    instruction("3d", "{%0, %1, %2}");                                                             \
  else if constexpr (rank == 4)                                                                    \
    instruction("4d", "{%0, %1, %2, %3}");                                                         \
  else                                                                                             \
    instruction("5d", "{%0, %1, %2, %3, %4}")

// Loads the box with that origin, innermost dimension first. Elements out of range arrive as
// zeros, and count towards the barrier's bytes.
template <class... Index>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         Index... origin) {
  const int at[5] = {static_cast<int>(origin)...};
#define LNT_LOAD(rank, coordinates)                                                                \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" \
               " [%5], [%6, " coordinates "], [%7];" ::"r"(at[0]),                                 \
               "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(destination), "l"(&map),        \
               "r"(full.address)                                                                   \
               : "memory")
  LNT_FOR_RANK(sizeof...(Index), LNT_LOAD);
#undef LNT_LOAD
}

// Stores one box, dropping what is out of range. The map must be made with `store = true`.
template <class... Index>
__device__ __forceinline__ void tma_store(unsigned source, const TensorMap &map, Index... origin) {
  const int at[5] = {static_cast<int>(origin)...};
#define LNT_STORE(rank, coordinates)                                                               \
  asm volatile("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group"                       \
               " [%6, " coordinates "], [%5];" ::"r"(at[0]),                                       \
               "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(source), "l"(&map)              \
               : "memory")
  LNT_FOR_RANK(sizeof...(Index), LNT_STORE);
#undef LNT_STORE
}

#undef LNT_FOR_RANK

// A box's origin in a map of rank 3, innermost dimension first.
struct BoxOrigin {
  int x, y, z;
};

__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, BoxOrigin at,
                                         Barrier full) {
  tma_load(destination, map, full, at.x, at.y, at.z);
}

// Loads into every block of the cluster whose rank is a bit of `ranks`. Each gets the data
// at the same address, and the bytes on its own barrier.
__device__ __forceinline__ void tma_multicast(unsigned destination, const TensorMap &map,
                                              BoxOrigin at, Barrier full, unsigned short ranks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(destination),
               "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(full.address), "h"(ranks)
               : "memory");
}

__device__ __forceinline__ void tma_store(const TensorMap &map, BoxOrigin at, unsigned source) {
  tma_store(source, map, at.x, at.y, at.z);
}

__device__ __forceinline__ void tma_commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until this thread's committed stores have read their shared memory.
__device__ __forceinline__ void tma_wait_stores_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Ordinary writes to shared memory need this, in the writing thread, before TMA or wgmma reads.
__device__ __forceinline__ void fence_shared_for_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

} // namespace lnt
