// A warp moves 1, 2 or 4 matrices of 8x8 16-bit elements between shared memory and registers. Lane
// 8i + r gives the address of row r of matrix i, and every lane holds one word of each matrix.
#pragma once

#define LNT_EITHER_WAY(before, after, ...)                                                         \
  if constexpr (TRANSPOSED)                                                                        \
    asm volatile(before ".trans.shared.b16 " after __VA_ARGS__ : "memory");                        \
  else                                                                                             \
    asm volatile(before ".shared.b16 " after __VA_ARGS__ : "memory")

namespace lnt {

template <bool TRANSPOSED, int COUNT>
__device__ __forceinline__ void ldmatrix(unsigned (&words)[COUNT], const void *row) {
  static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "ldmatrix moves 1, 2 or 4 matrices");
  const unsigned address = __cvta_generic_to_shared(row);
  if constexpr (COUNT == 1) {
    LNT_EITHER_WAY("ldmatrix.sync.aligned.m8n8.x1", "{%0}, [%1];", : "=r"(words[0]) : "r"(address));
  } else if constexpr (COUNT == 2) {
    LNT_EITHER_WAY("ldmatrix.sync.aligned.m8n8.x2", "{%0, %1}, [%2];",
                   : "=r"(words[0]), "=r"(words[1])
                   : "r"(address));
  } else {
    LNT_EITHER_WAY("ldmatrix.sync.aligned.m8n8.x4", "{%0, %1, %2, %3}, [%4];",
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(address));
  }
}

// sm_90.
template <bool TRANSPOSED, int COUNT>
__device__ __forceinline__ void stmatrix(void *row, const unsigned (&words)[COUNT]) {
  static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "stmatrix moves 1, 2 or 4 matrices");
  const unsigned address = __cvta_generic_to_shared(row);
  if constexpr (COUNT == 1) {
    LNT_EITHER_WAY("stmatrix.sync.aligned.m8n8.x1", "[%0], {%1};", : : "r"(address), "r"(words[0]));
  } else if constexpr (COUNT == 2) {
    LNT_EITHER_WAY("stmatrix.sync.aligned.m8n8.x2", "[%0], {%1, %2};",
                   :
                   : "r"(address), "r"(words[0]), "r"(words[1]));
  } else {
    LNT_EITHER_WAY("stmatrix.sync.aligned.m8n8.x4", "[%0], {%1, %2, %3, %4};",
                   :
                   : "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
  }
}

} // namespace lnt

#undef LNT_EITHER_WAY
