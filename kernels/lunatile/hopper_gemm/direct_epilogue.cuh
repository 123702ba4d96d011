// Part of hopper_gemm.cu: writes a result of any layout, an element at a time, from registers.
#pragma once

struct Epilogue {
  Output *out;
  const Addend *c;
  const out_layout_t &out_layout;
  const c_layout_t &c_layout;
  const unsigned thread;

  // Calls visit(value number, offset) for each of this thread's elements inside the tensor.
  template <class TensorLayout, class Visit>
  static __device__ __forceinline__ void each(const TensorLayout &layout, Corner first,
                                              Visit visit) {
    const long long batch = layout.template mode<2>(first.batch);
    const int rows = static_cast<int>(layout.template size<0>()) - first.row;
    const int columns = static_cast<int>(layout.template size<1>()) - first.column;
#pragma unroll
    for (int value = 0; value < VALUES; value++) {
      const int row = Accumulator(0, value) % 64, column = Accumulator(0, value) / 64;
      const long long offset = batch + layout.template mode<0>(first.row + row) +
                               layout.template mode<1>(first.column + column);
      if (row < rows && column < columns)
        visit(value, layout.outer(offset));
    }
  }

  __device__ __forceinline__ void write(float (&sums)[VALUES], Corner corner, float alpha,
                                        float beta) const {
    corner.row += Accumulator(thread, 0) % 64;
    corner.column += Accumulator(thread, 0) / 64;
#pragma unroll
    for (int value = 0; value < VALUES; value++)
      sums[value] *= alpha;
    if (beta != 0)
      each(c_layout, corner, [&](int value, long long offset) {
        sums[value] = fmaf(beta, lnt::convert<float>(c[offset]), sums[value]);
      });
    each(out_layout, corner,
         [&](int value, long long offset) { out[offset] = lnt::convert<Output>(sums[value]); });
  }

  __device__ __forceinline__ void finish() const {}
};
