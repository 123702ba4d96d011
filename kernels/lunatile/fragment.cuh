// Moves a thread's eight consecutive MMA accumulators, a 16x16 block for the warp, to and from
// shared memory as 16-bit elements. Each lane gives the address of one 16-byte row. sm_90.
#pragma once
#include "lunatile/vector.cuh"

namespace lnt {

// Rounds accumulators to the registers that an MMA takes as its a operand, in the same order.
template <class Half, int Count>
__device__ __forceinline__ void pack(unsigned (&words)[Count], const float (&values)[2 * Count]) {
#pragma unroll
  for (int i = 0; i < Count; i++)
    words[i] = pack_pair<Half>(values[2 * i], values[2 * i + 1]);
}

template <class Half, bool Transposed>
__device__ __forceinline__ void store_fragment(unsigned address, const float *values) {
  unsigned words[4];
#pragma unroll
  for (int i = 0; i < 4; i++)
    words[i] = pack_pair<Half>(values[2 * i], values[2 * i + 1]);
  if constexpr (Transposed)
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  else
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

template <class Half, bool Transposed>
__device__ __forceinline__ void load_fragment(float *values, unsigned address) {
  unsigned words[4];
  if constexpr (Transposed)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
#pragma unroll
  for (int i = 0; i < 8; i++)
    values[i] = convert<float>(Half{static_cast<unsigned short>(words[i / 2] >> 16 * (i % 2))});
}

} // namespace lnt
