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

// L2 evicts the lines of a streamed copy first. Other copies carry no hint at all: on an H100, the
// policy evict_normal slows a GEMM by a quarter.
__device__ __forceinline__ unsigned long long evict_first() {
  unsigned long long policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// An instruction whose last operand, numbered `policy`, is there only if the copy is streamed.
#define LNT_HINTED(opcode, operands, policy, ...)                                                  \
  do {                                                                                             \
    if (streamed)                                                                                  \
      asm volatile(opcode ".L2::cache_hint " operands ", " policy ";" ::LNT_ORIGIN, __VA_ARGS__,   \
                   "l"(evict_first())                                                              \
                   : "memory");                                                                    \
    else                                                                                           \
      asm volatile(opcode " " operands ";" ::LNT_ORIGIN, __VA_ARGS__ : "memory");                  \
  } while (false)

// Elements out of range arrive as zeros, and count towards the barrier's bytes.
template <int Rank>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         BoxOrigin<Rank> origin, bool streamed = false) {
#define LNT_LOAD(rank, coordinates)                                                                \
  LNT_HINTED("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes",  \
             "[%5], [%6, " coordinates "], [%7]", "%8", "r"(destination), "l"(&map),               \
             "r"(full.address))
  LNT_FOR_RANK(Rank, LNT_LOAD);
#undef LNT_LOAD
}

// Loads into every block of the cluster whose rank is a bit of `ranks`. Each gets the data
// at the same address, and the bytes on its own barrier.
template <int Rank>
__device__ __forceinline__ void tma_multicast(unsigned destination, const TensorMap &map,
                                              Barrier full, BoxOrigin<Rank> origin,
                                              unsigned short ranks, bool streamed = false) {
#define LNT_LOAD(rank, coordinates)                                                                \
  LNT_HINTED("cp.async.bulk.tensor." rank                                                          \
             ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",            \
             "[%5], [%6, " coordinates "], [%7], %8", "%9", "r"(destination), "l"(&map),           \
             "r"(full.address), "h"(ranks))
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
                                          BoxOrigin<Rank> origin, bool streamed = false) {
#define LNT_STORE(rank, coordinates)                                                               \
  LNT_HINTED("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group",                        \
             "[%6, " coordinates "], [%5]", "%7", "r"(source), "l"(&map))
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
#undef LNT_HINTED
#undef LNT_FOR_RANK
#undef LNT_ORIGIN

// The same with the origin's coordinates spelled out.
template <class... Index>
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, Barrier full,
                                         int first, Index... rest) {
  tma_load(destination, map, full,
           BoxOrigin<1 + sizeof...(Index)>{{first, static_cast<int>(rest)...}});
}

template <class... Index>
__device__ __forceinline__ void tma_store(unsigned source, const TensorMap &map, int first,
                                          Index... rest) {
  tma_store(source, map, BoxOrigin<1 + sizeof...(Index)>{{first, static_cast<int>(rest)...}});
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
