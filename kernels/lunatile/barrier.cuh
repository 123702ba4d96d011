// Synchronisation on sm_90: mbarriers, named barriers, clusters and dependent launches.
// Shared memory is named by 32-bit addresses, as the instructions take it.
#pragma once

namespace lnt {

__device__ __forceinline__ unsigned shared_address(const void *pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// The start of dynamic shared memory, rounded up to where swizzles repeat. Launch with 1024 bytes
// to spare.
__device__ __forceinline__ unsigned aligned_shared_memory() {
  extern __shared__ unsigned char lnt_dynamic_shared[];
  return (shared_address(lnt_dynamic_shared) + 1023) & ~1023u;
}

// An mbarrier. A phase ends when its pending arrivals and pending bytes both reach zero.
struct Barrier {
  static constexpr unsigned bytes = 8;
  unsigned address;

  __device__ __forceinline__ Barrier operator[](unsigned index) const {
    return {address + index * bytes};
  }

  // Follow with publish_barriers() and a block or cluster barrier.
  __device__ __forceinline__ void init(unsigned arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  __device__ __forceinline__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  // Arrives, and makes this phase also wait for that many bytes of TMA loads.
  __device__ __forceinline__ void arrive_expecting(unsigned load_bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                 "r"(load_bytes)
                 : "memory");
  }

  // Arrives at the same barrier in another block of the cluster. It publishes no writes: giving
  // it cluster scope costs a GEMM a third of its speed.
  __device__ __forceinline__ void arrive_at(unsigned rank) const {
    asm volatile("{.reg .b32 remote;\n"
                 "mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];}" ::"r"(address),
                 "r"(rank)
                 : "memory");
  }

  __device__ __forceinline__ bool try_wait(unsigned parity) const {
    unsigned ended;
    asm volatile("{.reg .pred ended;\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                 "selp.u32 %0, 1, 0, ended;}"
                 : "=r"(ended)
                 : "r"(address), "r"(parity)
                 : "memory");
    return ended;
  }

  // Waits for the phase of that parity to end; a fresh barrier passes parity 1 at once.
  // Define LNT_WAIT_CYCLES to trap after so many cycles, so that a wrong phase cannot hang.
  __device__ __forceinline__ void wait(unsigned parity) const {
#ifdef LNT_WAIT_CYCLES
    if (try_wait(parity))
      return;
    const long long start = clock64();
    while (!try_wait(parity))
      if (clock64() - start > LNT_WAIT_CYCLES)
        __trap();
#else
    while (!try_wait(parity)) {
    }
#endif
  }
};

// A position in a ring of buffers, with the parity of the current lap.
template <unsigned Stages>
struct Ring {
  unsigned stage = 0, parity = 0;

  __device__ __forceinline__ void advance() {
    if (++stage == Stages) {
      stage = 0;
      parity ^= 1;
    }
  }
};

__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// One of the block's 16 named barriers. It opens when Threads threads, in whole warps, have called
// sync or arrive. Only sync waits.
template <unsigned Threads>
struct NamedBarrier {
  static_assert(Threads % 32 == 0, "a named barrier counts whole warps");
  unsigned id;

  __device__ __forceinline__ void sync() const {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(Threads) : "memory");
  }

  __device__ __forceinline__ void arrive() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(Threads) : "memory");
  }
};

// Barrier 0 is __syncthreads, so warpgroup g takes g + 1.
__device__ __forceinline__ void sync_warpgroup(unsigned warpgroup) {
  NamedBarrier<128>{warpgroup + 1}.sync();
}

// Every thread of the cluster meets here. It orders barrier initialisation, not ordinary writes.
__device__ __forceinline__ void sync_cluster_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// A kernel launched with `programmatic = true` may start before the one ahead of it ends, and
// must call this before it touches global memory. The kernel behind may then start likewise.
__device__ __forceinline__ void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
}

} // namespace lnt
