// Part of hopper_gemm.cu: writes a result that TMA can store. A consumer passes its 64 x TILE_N
// block through shared memory STAGED_N columns at a time, and c comes in the same way.
#pragma once

struct Epilogue {
  // A fragment is what one instruction moves: eight 16-bit elements, or one float.
  static constexpr int FRAGMENT = sizeof(Output) == 2 ? 8 : 1;
  static constexpr int FRAGMENTS = STAGED_N / 2 / FRAGMENT;
  static constexpr bool TRANSPOSED = OUT_CONTIGUOUS == 0;

  const TensorMap &out, &c;
  const unsigned staged, consumer, thread;
  const Barrier addend;
  unsigned addend_parity = 0;

  __device__ __forceinline__ Epilogue(const TensorMap &out, const TensorMap &c, Shared shared,
                                      unsigned consumer, unsigned thread)
      : out(out), c(c), staged(shared.staged_out + consumer * STAGED_BYTES), consumer(consumer),
        thread(thread), addend(shared.addend[consumer]) {
    if (thread == 0)
      out.prefetch();
  }

  __device__ __forceinline__ unsigned address(int offset) const {
    return staged + offset * sizeof(Output);
  }

  template <class Element>
  static __device__ __forceinline__ void put(unsigned to, const float *values) {
    if constexpr (sizeof(Element) == 2)
      lnt::store_fragment<Element, TRANSPOSED>(to, values);
    else
      asm volatile("st.shared.f32 [%0], %1;" ::"r"(to), "f"(*values) : "memory");
  }

  template <class Element>
  static __device__ __forceinline__ void take(float *values, unsigned from) {
    if constexpr (sizeof(Element) == 2)
      lnt::load_fragment<Element, TRANSPOSED>(values, from);
    else
      asm volatile("ld.shared.f32 %0, [%1];" : "=f"(*values) : "r"(from) : "memory");
  }

  // values += beta * c. A warp reads only the elements that it will overwrite.
  __device__ __forceinline__ void add_c(float *values, Corner corner, float beta) {
    if (thread == 0) {
      addend.arrive_expecting(STAGED_BYTES);
#pragma unroll
      for (int box = 0; box < OUT_BOXES; box++)
        lnt::tma_load(address(TileOut(BoxesOut(box, 0))), c,
                      box_origin<64, OUT_CONTIGUOUS>(corner, BoxesOut(box, 0)), addend);
    }
    addend.wait(addend_parity);
    addend_parity ^= 1;
    __syncwarp();
#pragma unroll
    for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
      float loaded[FRAGMENT];
      take<Output>(loaded, address(Fragments(thread, fragment)));
#pragma unroll
      for (int i = 0; i < FRAGMENT; i++)
        values[fragment * FRAGMENT + i] = fmaf(beta, loaded[i], values[fragment * FRAGMENT + i]);
    }
  }

  __device__ __forceinline__ void write(float (&sums)[VALUES], Corner corner, float alpha,
                                        float beta) {
#pragma unroll
    for (int pass = 0; pass < TILE_N / STAGED_N; pass++, corner.column += STAGED_N) {
      float *const values = sums + pass * (STAGED_N / 2);
#pragma unroll
      for (int i = 0; i < STAGED_N / 2; i++)
        values[i] *= alpha;

      // The previous store must have read the block before anything overwrites it.
      if (thread == 0)
        lnt::tma_wait_stores_read();
      lnt::sync_warpgroup(consumer);
      if (beta != 0)
        add_c(values, corner, beta);

#pragma unroll
      for (int fragment = 0; fragment < FRAGMENTS; fragment++)
        put<Output>(address(Fragments(thread, fragment)), values + fragment * FRAGMENT);
      lnt::fence_shared_for_async();
      lnt::sync_warpgroup(consumer); // The store reads what all four warps wrote.

      if (thread == 0) {
#pragma unroll
        for (int box = 0; box < OUT_BOXES; box++)
          lnt::tma_store(out, box_origin<64, OUT_CONTIGUOUS>(corner, BoxesOut(box, 0)),
                         address(TileOut(BoxesOut(box, 0))));
        lnt::tma_commit_stores();
      }
    }
  }

  // Shared memory must outlive the stores that read it.
  __device__ __forceinline__ void finish() const {
    if (thread == 0)
      lnt::tma_wait_stores_read();
  }
};
