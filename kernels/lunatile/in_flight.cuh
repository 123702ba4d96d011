// Accesses to global memory under a predicate. Under a branch instead, the compiler would work out
// each one's address afresh, and would not overlap them.
#pragma once
#include "lunatile/vector.cuh"

// Two 8-bit floats as two f16, exactly.
template <class Narrow>
__device__ __forceinline__ unsigned widen_pair(unsigned short pair) {
  unsigned word = __byte_perm(pair, 0, 0x1404); // An e5m2 is the upper half of an f16.
  if constexpr (lnt::is_same<Narrow, lnt::e4m3>) {
#if __CUDA_ARCH__ >= (LNT_NVRTC_VERSION < 12010 ? 900 : 890)
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(pair));
#else
    // As lnt::convert does. Only NaN's magnitude carries into the exponent's top bit.
    const unsigned magnitude = word >> 1 & 0x3f803f80, nan = (magnitude + 0x00800080) & 0x40004000;
    const unsigned moved = (word & 0x80008000) | magnitude | nan, times_256 = 0x5c005c00;
    asm("mul.f16x2 %0, %1, %2;" : "=r"(word) : "r"(moved), "r"(times_256));
#endif
  }
  return word;
}

#define LOAD_IF_INSIDE(type, words, address, inside, ...)                                          \
  asm volatile("{ .reg .pred inside; setp.ne.u32 inside, " inside ", 0;"                           \
               " @inside ld.global." type " " words ", [" address "]; }"                           \
               : __VA_ARGS__                                                                       \
               : "l"(from), "r"(unsigned(is_inside)))

// A vector that is being loaded. Nothing touches its words until it is used, so nothing waits.
template <class Stored, int COUNT>
class InFlight {
  static constexpr int BYTES = COUNT * sizeof(Stored), WORDS = (BYTES + 3) / 4;
  unsigned words[WORDS];

public:
  // Unless it is inside, the vector is zeros and memory is untouched.
  __device__ __forceinline__ void load(const Stored *from, bool is_inside) {
#pragma unroll
    for (unsigned &word : words)
      word = 0;
    if constexpr (BYTES == 1)
      LOAD_IF_INSIDE("u8", "%0", "%1", "%2", "+r"(words[0]));
    else if constexpr (BYTES == 2)
      LOAD_IF_INSIDE("u16", "%0", "%1", "%2", "+r"(words[0]));
    else if constexpr (BYTES == 4)
      LOAD_IF_INSIDE("u32", "%0", "%1", "%2", "+r"(words[0]));
    else if constexpr (BYTES == 8)
      LOAD_IF_INSIDE("v2.u32", "{%0, %1}", "%2", "%3", "+r"(words[0]), "+r"(words[1]));
    else
      LOAD_IF_INSIDE("v4.u32", "{%0, %1, %2, %3}", "%4", "%5", "+r"(words[0]), "+r"(words[1]),
                     "+r"(words[2]), "+r"(words[3]));
  }

  __device__ __forceinline__ lnt::Vector<Stored, COUNT> vector() const {
    lnt::Vector<Stored, COUNT> elements;
    memcpy(&elements, words, BYTES);
    return elements;
  }

  // Converts it into shared memory.
  template <class Element>
  __device__ __forceinline__ void store(Element *to) const {
    constexpr bool FP8 = lnt::is_same<Stored, lnt::e4m3> || lnt::is_same<Stored, lnt::e5m2>;
    if constexpr (FP8 && lnt::is_same<Element, lnt::f16> && COUNT > 1) {
      lnt::Vector<unsigned, COUNT / 2> pairs;
#pragma unroll
      for (int i = 0; i < COUNT / 2; i++)
        pairs[i] = widen_pair<Stored>(words[i / 2] >> 16 * (i % 2));
      lnt::store_vector(reinterpret_cast<unsigned *>(to), pairs);
    } else {
      lnt::store_vector(to, lnt::convert<Element>(vector()));
    }
  }
};

#define STORE_IF_INSIDE(type, words, ...)                                                          \
  asm volatile("{ .reg .pred inside; setp.ne.u32 inside, %1, 0;"                                   \
               " @inside st.global." type " [%0], " words "; }"                                    \
               :                                                                                   \
               : "l"(to), "r"(unsigned(is_inside)), __VA_ARGS__                                    \
               : "memory")

template <class T, int COUNT>
__device__ __forceinline__ void store_if(bool is_inside, T *to,
                                         const lnt::Vector<T, COUNT> &vector) {
  constexpr int BYTES = sizeof vector;
  unsigned words[(BYTES + 3) / 4] = {};
  memcpy(words, &vector, BYTES);
  if constexpr (BYTES == 1)
    STORE_IF_INSIDE("u8", "%2", "r"(words[0]));
  else if constexpr (BYTES == 2)
    STORE_IF_INSIDE("u16", "%2", "r"(words[0]));
  else if constexpr (BYTES == 4)
    STORE_IF_INSIDE("u32", "%2", "r"(words[0]));
  else if constexpr (BYTES == 8)
    STORE_IF_INSIDE("v2.u32", "{%2, %3}", "r"(words[0]), "r"(words[1]));
  else
    STORE_IF_INSIDE("v4.u32", "{%2, %3, %4, %5}", "r"(words[0]), "r"(words[1]), "r"(words[2]),
                    "r"(words[3]));
}

#undef LOAD_IF_INSIDE
#undef STORE_IF_INSIDE
