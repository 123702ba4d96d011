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

} // namespace detail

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

} // namespace lnt
