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

// A box's origin in a map of rank 3, innermost dimension first.
struct BoxOrigin {
  int x, y, z;
};

// Loads one box. Elements out of range arrive as zeros, and count towards the barrier's bytes.
__device__ __forceinline__ void tma_load(unsigned destination, const TensorMap &map, BoxOrigin at,
                                         Barrier full) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(destination),
               "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(full.address)
               : "memory");
}

// The same, into every block of the cluster whose rank is a bit of `ranks`. Each gets the data
// at the same address, and the bytes on its own barrier.
__device__ __forceinline__ void tma_multicast(unsigned destination, const TensorMap &map,
                                              BoxOrigin at, Barrier full, unsigned short ranks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(destination),
               "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(full.address), "h"(ranks)
               : "memory");
}

// Stores one box, dropping what is out of range. The map must be made with `store = true`.
__device__ __forceinline__ void tma_store(const TensorMap &map, BoxOrigin at, unsigned source) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               :
               : "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(source)
               : "memory");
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
