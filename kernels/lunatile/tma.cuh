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

#define LNT_ORIGIN                                                                                 \
  "r"(origin.at[0]), "r"(origin.at[1]), "r"(origin.at[2]), "r"(origin.at[3]), "r"(origin.at[4])

// Expands to the instruction for a map of that rank, given LNT_ORIGIN as operands 0 to 4.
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

// A box's first element, innermost dimension first.
template <int Rank>
struct BoxOrigin {
  int at[5];
};

// How L2 treats the lines of a copy. Those that are streamed are the first to be evicted.
struct CachePolicy {
  unsigned long long bits;

  static __device__ __forceinline__ CachePolicy streaming(bool streamed) {
    CachePolicy first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first.bits));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal.bits));
    return streamed ? first : normal;
  }
};

// Elements out of range arrive as zeros, and count towards the barrier's bytes.
template <int Rank>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         BoxOrigin<Rank> origin, CachePolicy policy) {
#define LNT_LOAD(rank, coordinates)                                                                \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" \
               ".L2::cache_hint [%5], [%6, " coordinates "], [%7], %8;" ::LNT_ORIGIN,              \
               "r"(destination), "l"(&map), "r"(full.address), "l"(policy.bits)                    \
               : "memory")
  LNT_FOR_RANK(Rank, LNT_LOAD);
#undef LNT_LOAD
}

// Loads into every block of the cluster whose rank is a bit of `ranks`. Each gets the data
// at the same address, and the bytes on its own barrier.
template <int Rank>
__device__ __forceinline__ void tma_multicast(unsigned destination, const TensorMap &map,
                                              Barrier full, BoxOrigin<Rank> origin,
                                              unsigned short ranks, CachePolicy policy) {
#define LNT_LOAD(rank, coordinates)                                                                \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" \
               ".multicast::cluster.L2::cache_hint [%5], [%6, " coordinates                        \
               "], [%7], %8, %9;" ::LNT_ORIGIN,                                                    \
               "r"(destination), "l"(&map), "r"(full.address), "h"(ranks), "l"(policy.bits)        \
               : "memory")
  LNT_FOR_RANK(Rank, LNT_LOAD);
#undef LNT_LOAD
}

// Brings a box into L2. Whatever writes it later writes there too, so this may precede
// wait_for_previous_kernel.
template <int Rank>
__device__ __forceinline__ void tma_prefetch(const TensorMap &map, BoxOrigin<Rank> origin) {
#define LNT_PREFETCH(rank, coordinates)                                                            \
  asm volatile("cp.async.bulk.prefetch.tensor." rank ".L2.global [%5, " coordinates                \
               "];" ::LNT_ORIGIN,                                                                  \
               "l"(&map))
  LNT_FOR_RANK(Rank, LNT_PREFETCH);
#undef LNT_PREFETCH
}

// Stores one box, dropping what is out of range. The map must be made with `store = true`.
template <int Rank>
__device__ __forceinline__ void tma_store(unsigned source, const TensorMap &map,
                                          BoxOrigin<Rank> origin, CachePolicy policy) {
#define LNT_STORE(rank, coordinates)                                                               \
  asm volatile("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group.L2::cache_hint"        \
               " [%6, " coordinates "], [%5], %7;" ::LNT_ORIGIN,                                   \
               "r"(source), "l"(&map), "l"(policy.bits)                                            \
               : "memory")
  LNT_FOR_RANK(Rank, LNT_STORE);
#undef LNT_STORE
}

// For a map made with `im2col`: the channel, the first pixel and the image of a window, and the
// offset of the pixel to take from it and from the windows that follow.
template <int Rank>
struct WindowOrigin {
  int at[5];
  unsigned short offset[3];
};

#define LNT_IM2COL(rank, coordinates, offsets, multicast, mask)                                    \
  asm volatile("cp.async.bulk.tensor." rank                                                        \
               ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes" multicast             \
               " [%5], [%6, " coordinates "], [%7], " offsets mask ";" ::LNT_ORIGIN,               \
               "r"(destination), "l"(&map), "r"(full.address), "h"(origin.offset[0]),              \
               "h"(origin.offset[1]), "h"(origin.offset[2]), "h"(ranks)                            \
               : "memory")
#define LNT_FOR_WINDOW(multicast, mask)                                                            \
  static_assert(3 <= Rank && Rank <= 5, "an im2col map has 3 to 5 dimensions");                    \
  if constexpr (Rank == 3)                                                                         \
    LNT_IM2COL("3d", "{%0, %1, %2}", "{%8}", multicast, mask);                                     \
  else if constexpr (Rank == 4)                                                                    \
    LNT_IM2COL("4d", "{%0, %1, %2, %3}", "{%8, %9}", multicast, mask);                             \
  else                                                                                             \
    LNT_IM2COL("5d", "{%0, %1, %2, %3, %4}", "{%8, %9, %10}", multicast, mask)

template <int Rank>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         WindowOrigin<Rank> origin) {
  const unsigned short ranks = 0;
  LNT_FOR_WINDOW("", "");
}

template <int Rank>
__device__ __forceinline__ void tma_multicast(unsigned destination, const TensorMap &map,
                                              Barrier full, WindowOrigin<Rank> origin,
                                              unsigned short ranks) {
  LNT_FOR_WINDOW(".multicast::cluster", ", %11");
}

#undef LNT_FOR_WINDOW
#undef LNT_IM2COL
#undef LNT_FOR_RANK
#undef LNT_ORIGIN

// The same with the origin's coordinates spelled out, and nothing streamed.
template <class... Index>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         int first, Index... rest) {
  tma_load(destination, map, full,
           BoxOrigin<1 + sizeof...(Index)>{{first, static_cast<int>(rest)...}},
           CachePolicy::streaming(false));
}

template <class... Index>
__device__ __forceinline__ void tma_store(unsigned source, const TensorMap &map, int first,
                                          Index... rest) {
  tma_store(source, map, BoxOrigin<1 + sizeof...(Index)>{{first, static_cast<int>(rest)...}},
            CachePolicy::streaming(false));
}

__device__ __forceinline__ void tma_commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until this thread's groups of stores, but the latest Pending, have read shared memory.
template <int Pending = 0>
__device__ __forceinline__ void tma_wait_stores_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Ordinary writes to shared memory need this, in the writing thread, before TMA or wgmma reads.
__device__ __forceinline__ void fence_shared_for_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

} // namespace lnt
