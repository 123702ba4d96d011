// Reductions over groups of consecutive threads. Every thread of a group gets the same result, and
// the order of combining is fixed, so results repeat bit for bit. sm_80 or later.
#pragma once

namespace lnt {

// Combines the values of each Lanes consecutive lanes. The whole warp must call it, and `combine`
// must be commutative.
template <int Lanes = 32, class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
  static_assert(Lanes > 0 && 32 % Lanes == 0, "the lanes must divide a warp");
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

template <int Lanes = 32, class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce<Lanes>(value, [](T a, T b) { return a + b; });
}

// A NaN loses to any number.
template <int Lanes = 32, class T>
__device__ __forceinline__ T warp_max(T value) {
  return warp_reduce<Lanes>(value, [](T a, T b) { return max(a, b); });
}

// The same over each Threads consecutive threads of a block of one dimension, which must be whole
// groups and whole warps. The whole block must call it.
template <int Threads, class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine) {
  static_assert(Threads > 0 && 1024 % Threads == 0, "the threads must be a power of two, to 1024");
  if constexpr (Threads <= 32) {
    return warp_reduce<Threads>(value, combine);
  } else {
    constexpr int WARPS = Threads / 32;
    __shared__ T of_warp[32];
    value = warp_reduce(value, combine);
    if (threadIdx.x % 32 == 0)
      of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[threadIdx.x / Threads * WARPS + threadIdx.x % WARPS];
    __syncthreads(); // The next call overwrites what this one read.
    return warp_reduce<WARPS>(value, combine);
  }
}

template <int Threads, class T>
__device__ __forceinline__ T block_sum(T value) {
  return block_reduce<Threads>(value, [](T a, T b) { return a + b; });
}

} // namespace lnt
