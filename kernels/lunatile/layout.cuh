// Layouts whose extents and strides arrive at run time, so that one kernel serves every size.
// lua/lunatile/tiling/runtime_layout.lua names these types and packs their bytes: every field is
// one 64-bit word, in the order declared here.
#pragma once

namespace lnt {

struct Leaf {
  long long extent, stride;
  // shift = ceil(log2(extent)), fraction = floor(2^64 * (2^shift - extent) / extent).
  unsigned long long fraction, shift;

  // index / extent, by Granlund and Montgomery's method. The sum cannot carry: index < 2^63.
  __device__ __forceinline__ unsigned long long divide(unsigned long long index) const {
    return (__umul64hi(index, fraction + 1) + index) >> unsigned(shift);
  }

  // The same in one multiplication.
  __device__ __forceinline__ unsigned divide(unsigned index) const {
    const unsigned long long high = __umulhi(index, unsigned(fraction >> 32) + 1);
    return unsigned((high + index) >> unsigned(shift));
  }
};

// The first leaf varies fastest, and the last takes whatever remains of the index.
template <int COUNT, class Unsigned>
__device__ __forceinline__ long long leaf_offsets(const Leaf *leaves, Unsigned index) {
  if constexpr (COUNT == 1) {
    return static_cast<long long>(index) * leaves->stride;
  } else {
    const Unsigned rest = leaves->divide(index);
    return static_cast<long long>(index - rest * Unsigned(leaves->extent)) * leaves->stride +
           leaf_offsets<COUNT - 1>(leaves + 1, rest);
  }
}

// A layout whose modes have these numbers of leaves. Indices must not be negative; those of 32
// bits take less arithmetic.
template <int... LEAVES>
struct RuntimeLayout {
  static constexpr int rank = sizeof...(LEAVES);

  long long sizes[rank];
  Leaf leaves[(LEAVES + ...)];

  template <int MODE>
  __device__ __forceinline__ long long size() const {
    static_assert(0 <= MODE && MODE < rank, "the layout has no such mode");
    return sizes[MODE];
  }

  // One mode's share of the offset, before any outer stage.
  template <int MODE, class Index>
  __device__ __forceinline__ long long mode(Index index) const {
    static_assert(0 <= MODE && MODE < rank, "the layout has no such mode");
    constexpr int first = leaves_before(MODE), count = leaves_before(MODE + 1) - first;
    if constexpr (sizeof(Index) <= 4)
      return leaf_offsets<count>(leaves + first, static_cast<unsigned>(index));
    else
      return leaf_offsets<count>(leaves + first, static_cast<unsigned long long>(index));
  }

  template <int MODE>
  static __device__ constexpr int leaf_count() {
    return leaves_before(MODE + 1) - leaves_before(MODE);
  }

  template <int MODE>
  __device__ __forceinline__ const Leaf &leaf(int index) const {
    return leaves[leaves_before(MODE) + index];
  }

  // An index into one mode as a coordinate for each of its leaves. Only the last can overhang.
  template <int MODE>
  __device__ __forceinline__ void coordinates(int *out, unsigned index) const {
#pragma unroll
    for (int i = 0; i < leaf_count<MODE>() - 1; i++) {
      const unsigned rest = leaf<MODE>(i).divide(index);
      out[i] = static_cast<int>(index - rest * unsigned(leaf<MODE>(i).extent));
      index = rest;
    }
    out[leaf_count<MODE>() - 1] = static_cast<int>(index);
  }

  // The offset, given the sum of every mode's share.
  __device__ __forceinline__ long long outer(long long sum) const { return sum; }

  template <class... Index>
  __device__ __forceinline__ long long operator()(Index... indices) const {
    return sum_of_modes<0>(indices...);
  }

protected:
  template <int MODE, class First, class... Rest>
  __device__ __forceinline__ long long sum_of_modes(First first, Rest... rest) const {
    static_assert(MODE + 1 + sizeof...(Rest) == rank, "a layout takes one index for each mode");
    if constexpr (sizeof...(Rest) == 0)
      return mode<MODE>(first);
    else
      return mode<MODE>(first) + sum_of_modes<MODE + 1>(rest...);
  }

private:
  static __device__ constexpr int leaves_before(int mode) {
    int at = 0, total = 0;
    ((total += at++ < mode ? LEAVES : 0), ...);
    return total;
  }
};

// XORs the bits under `mask` into those a fixed distance away. One of the shifts is zero.
struct RuntimeSwizzle {
  long long mask, right, left;

  __device__ __forceinline__ long long operator()(long long offset) const {
    return offset ^ ((offset & mask) >> int(right) << int(left));
  }
};

// stage(offset + inner(...)), where Stage is a RuntimeSwizzle or a RuntimeLayout of one mode.
template <class Stage, class Inner>
struct RuntimeComposed : Inner {
  struct {
    long long offset;
    Stage function;
  } stage;

  __device__ __forceinline__ long long outer(long long sum) const {
    return stage.function(stage.offset + Inner::outer(sum));
  }

  template <class... Index>
  __device__ __forceinline__ long long operator()(Index... indices) const {
    return outer(this->template sum_of_modes<0>(indices...));
  }
};

} // namespace lnt
