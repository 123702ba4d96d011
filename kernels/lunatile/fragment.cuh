// Moves a thread's eight consecutive MMA accumulators, a 16x16 block for the warp, to and from
// shared memory as 16-bit elements. Each lane gives the address of one 16-byte row. sm_90.
#pragma once
#include "lunatile/types.cuh"

namespace lnt {

// Two 16-bit elements in a word, the first in the lower half.
template <class Half>
__device__ unsigned pack_pair(float low, float high);

template <>
__device__ __forceinline__ unsigned pack_pair<bf16>(float low, float high) {
  unsigned word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

template <>
__device__ __forceinline__ unsigned pack_pair<f16>(float low, float high) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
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
