// What the code that lt.kernel writes calls on sm_90a: channels that TMA fills, and what surrounds
// warpgroup MMAs on arrays of elements.
#pragma once
#include "lunatile/ldmatrix.cuh"
#include "lunatile/tiles.cuh"
#include "lunatile/tma.cuh"
#include "lunatile/wgmma.cuh"

namespace lnt {

// The barriers of a ring of stages, and one thread's place in it. The producer and the readers each
// advance once for each stage. A stage is free once all the BLOCKS of a cluster have read it.
template <unsigned STAGES, int BLOCKS = 1>
class Channel {
public:
  LNT_VALUE explicit Channel(const u64 *barriers) : full{shared_address(barriers)} {}

  // For one thread. Follow with publish_barriers() and a block barrier.
  LNT_VALUE void init(unsigned tiles, unsigned reading_warps) const {
#pragma unroll 1
    for (unsigned stage = 0; stage < STAGES; stage++)
      full[stage].init(tiles), full[STAGES + stage].init(BLOCKS * reading_warps);
  }

  // The stage at hand, or with a LAG of 1 the one before.
  template <int LAG = 0>
  LNT_VALUE int stage() const {
    return (LAG && ring.stage == 0 ? STAGES : ring.stage) - LAG;
  }
  LNT_VALUE void advance() { ring.advance(); }

  LNT_VALUE void wait_until_free() const { full[STAGES + ring.stage].wait(ring.parity ^ 1); }
  // A block may not exit while others can still arrive at its barriers.
  LNT_VALUE void wait_until_all_are_free() {
#pragma unroll 1
    for (unsigned i = 0; i < STAGES; i++, advance())
      wait_until_free();
  }
  LNT_VALUE Barrier landed() const { return full[ring.stage]; }

  LNT_VALUE void wait() const { landed().wait(ring.parity); }

  // Threads' own loads may still be under way, and an arrival alone lets TMA overtake them.
  template <int LAG, bool WAS_LOADED = false>
  LNT_VALUE void release() const {
    if constexpr (WAS_LOADED)
      fence_shared_for_async();
    __syncwarp(); // One lane's arrival speaks for the whole warp's reads.
    const Barrier empty = full[STAGES + stage<LAG>()];
    if (threadIdx.x % 32 < BLOCKS)
      BLOCKS > 1 ? empty.arrive_at(threadIdx.x % 32) : empty.arrive();
  }

private:
  Barrier full; // For each stage: its tiles have landed. Then for each: they have been read.
  Ring<STAGES> ring;
};

// Warpgroups go through what lies between `take` and `pass` one at a time, in a circle. No barrier
// of theirs may lie there. Each has a named barrier, from `first` on.
template <int WARPGROUPS>
class Turns {
public:
  LNT_VALUE Turns(unsigned warpgroup, unsigned first)
      : own{first + warpgroup}, next{first + (warpgroup + 1) % WARPGROUPS} {
    if (warpgroup == WARPGROUPS - 1)
      pass();
  }
  LNT_VALUE void take() const { own.sync(); }
  LNT_VALUE void pass() const { next.arrive(); }

private:
  NamedBarrier<256> own, next;
};

// The registers from `first` on, as an array of their own.
template <int COUNT, class T>
LNT_VALUE auto &part(T &first) {
  return reinterpret_cast<T(&)[COUNT]>(first);
}

// A word of an MMA's operand. It is not written ahead of the wait for the MMA that read the last.
template <class Half>
LNT_VALUE unsigned joined(Half low, Half high) {
  const Half pair[] = {low, high};
  unsigned word;
  memcpy(&word, pair, sizeof word);
  asm volatile("mov.b32 %0, %1;" : "=r"(word) : "r"(word) : "memory");
  return word;
}

// Makes an MMA's operand a copy, which ptxas can neither remove nor lift out of a loop. ptxas 13.0
// can give an operand's registers to another while a later pass still wants them.
template <int COUNT>
LNT_VALUE void renew(unsigned (&operand)[COUNT]) {
  unsigned time;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(time)::"memory");
  const unsigned bytes = 0x3210 | (time & 4); // The first comes from either of two equal words.
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    asm volatile("prmt.b32 %0, %0, %0, %1;" : "+r"(operand[i]) : "r"(bytes));
}

// Precedes MMAs that read these arrays, and keeps the compiler from writing them any later.
template <class... Arrays>
LNT_VALUE void wgmma_start(Arrays &...read) {
  (pin(read), ...);
  wgmma_fence();
}

// An empty group, so that waits can count on one.
LNT_VALUE void wgmma_skip() { wgmma_fence(), wgmma_commit(); }

// Waits until the TMA stores that the warp's first lane started have read their shared memory.
LNT_VALUE void wait_until_sent() {
  if (threadIdx.x % 32 == 0)
    tma_wait_stores_read();
  __syncwarp(); // The other lanes may now overwrite it.
}

// Lets the warp's first lane store by TMA what all its lanes wrote.
LNT_VALUE void publish_to_first_lane() {
  fence_shared_for_async();
  __syncwarp(); // Every lane has fenced its writes.
}

// Stores a thread's element(0) to element(7), of four matrices of 16-bit elements.
template <bool TRANSPOSED, class Half, class Element>
LNT_VALUE void store_matrices(Half *row, Element element) {
  Half elements[8];
#pragma unroll
  for (int i = 0; i < 8; i++)
    elements[i] = element(i);
  unsigned words[4];
  memcpy(words, elements, sizeof words);
  stmatrix<TRANSPOSED>(row, words);
}

// Keeps the compiler from computing a value any later.
LNT_VALUE void finish(f32 value) { asm volatile("" ::"f"(value) : "memory"); }

} // namespace lnt
