// Loads and stores of the elements of a tensor of any type, 4-bit ones included. sm_80 or later.
#pragma once
#include "lunatile/types.cuh"

namespace lnt {

namespace detail {

template <class T, int BITS = bits_of<T>>
struct Storage {
  using type = T;
};
template <class T>
struct Storage<T, 4> {
  using type = Packed<T>;
};

} // namespace detail

// What the pointer to a tensor of T points to.
template <class T>
using Stored = typename detail::Storage<T>::type;

template <class T>
__device__ inline T load(const T *tensor, i64 offset) {
  return tensor[offset];
}
// C++ leaves a bool undefined unless its byte is 0 or 1.
__device__ inline bool load(const bool *tensor, i64 offset) {
  return reinterpret_cast<const u8 *>(tensor)[offset] != 0;
}
template <class T>
__device__ inline T load(const Packed<T> *tensor, i64 offset) {
  return {u8(tensor[offset >> 1].bits >> 4 * int(offset & 1) & 15)};
}

template <class T>
__device__ inline void store(T *tensor, i64 offset, T value) {
  tensor[offset] = value;
}
// Another thread may store the other half of the byte meanwhile. The narrowest atomic that does not
// need a loop takes the word around the element, and leaves its other bits as they are.
template <class T>
__device__ inline void store(Packed<T> *tensor, i64 offset, T value) {
  u8 *byte = &tensor[offset >> 1].bits;
  const int within = reinterpret_cast<u64>(byte) & 3, shift = 8 * within + 4 * int(offset & 1);
  u32 *word = reinterpret_cast<u32 *>(byte - within);
  atomicAnd(word, ~(15u << shift));
  atomicOr(word, u32(value.bits) << shift);
}

// Two elements: by one plain store, if they make up a byte.
template <class T>
__device__ inline void store(Packed<T> *tensor, i64 offset, T value, i64 other_offset, T other) {
  if ((offset ^ other_offset) == 1) {
    tensor[offset >> 1].bits =
        offset & 1 ? value.bits << 4 | other.bits : other.bits << 4 | value.bits;
  } else {
    store(tensor, offset, value);
    store(tensor, other_offset, other);
  }
}

} // namespace lnt
