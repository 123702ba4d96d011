// Several elements moved by one instruction, and converted together. sm_80 or later.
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

template <class T, int Count>
struct Vector {
  T elements[Count];

  __device__ __forceinline__ T &operator[](int index) { return elements[index]; }
  __device__ __forceinline__ const T &operator[](int index) const { return elements[index]; }
};

namespace detail {

// What the compiler moves in one access of that size.
template <int Bytes>
__device__ auto access() {
  if constexpr (Bytes == 16)
    return uint4{};
  else if constexpr (Bytes == 8)
    return uint2{};
  else if constexpr (Bytes == 4)
    return 0u;
  else if constexpr (Bytes == 2)
    return static_cast<unsigned short>(0);
  else {
    static_assert(Bytes == 1, "a vector access moves 1, 2, 4, 8 or 16 bytes");
    return u8{};
  }
}

// Two 8-bit floats as two f16, exactly.
template <class Narrow>
__device__ __forceinline__ unsigned widen_pair(unsigned short pair) {
  unsigned word = __byte_perm(pair, 0, 0x1404); // An e5m2 is the upper half of an f16.
  if constexpr (is_same<Narrow, e4m3>) {
#if __CUDA_ARCH__ >= 890
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(pair));
#else
    // As widen(e4m3) does. Only NaN's magnitude carries into the exponent's top bit.
    const unsigned magnitude = word >> 1 & 0x3f803f80, nan = (magnitude + 0x00800080) & 0x40004000;
    const unsigned moved = (word & 0x80008000) | magnitude | nan, times_256 = 0x5c005c00;
    asm("mul.f16x2 %0, %1, %2;" : "=r"(word) : "r"(moved), "r"(times_256));
#endif
  }
  return word;
}

} // namespace detail

// The bits of a vector, as one load leaves them in registers.
template <class T, int Count>
using VectorBits = decltype(detail::access<Count * sizeof(T)>());

// One load, from global or shared memory. The address must be a multiple of the vector's size.
// Unless `inside`, it reads nothing and gives zeros; unlike a branch, that lets loads overlap.
template <int Count, class T>
__device__ __forceinline__ Vector<T, Count> load_vector(const T *from, bool inside = true) {
  using Access = decltype(detail::access<Count * sizeof(T)>());
  Access bits{};
  if (inside)
    bits = *reinterpret_cast<const Access *>(from);
  Vector<T, Count> vector;
  memcpy(&vector, &bits, sizeof bits);
  return vector;
}

// One store, likewise.
template <int Count, class T>
__device__ __forceinline__ void store_vector(T *to, const Vector<T, Count> &vector) {
  using Access = decltype(detail::access<Count * sizeof(T)>());
  Access bits;
  memcpy(&bits, &vector, sizeof bits);
  *reinterpret_cast<Access *>(to) = bits;
}

// Each element as lnt::convert gives it. Floats become 16-bit floats two at a time.
template <class To, class From, int Count>
__device__ __forceinline__ Vector<To, Count> convert(Vector<From, Count> from) {
  Vector<To, Count> to;
  if constexpr (is_same<From, f32> && (is_same<To, bf16> || is_same<To, f16>)&&Count % 2 == 0) {
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
      const unsigned pair = pack_pair<To>(from[i], from[i + 1]);
      memcpy(&to[i], &pair, sizeof pair);
    }
  } else {
#pragma unroll
    for (int i = 0; i < Count; i++)
      to[i] = convert<To>(from[i]);
  }
  return to;
}

// The same, but faster from 8-bit floats to f16, where a NaN may come out as any NaN.
template <class To, class From, int Count>
__device__ __forceinline__ Vector<To, Count> convert_input(Vector<From, Count> from) {
  if constexpr (is_same<To, f16> && (is_same<From, e4m3> || is_same<From, e5m2>)&&Count % 2 == 0) {
    Vector<To, Count> to;
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
      unsigned short pair;
      memcpy(&pair, &from[i], sizeof pair);
      const unsigned word = detail::widen_pair<From>(pair);
      memcpy(&to[i], &word, sizeof word);
    }
    return to;
  } else {
    return convert<To>(from);
  }
}

} // namespace lnt
