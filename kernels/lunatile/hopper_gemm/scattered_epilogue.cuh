// Part of hopper_gemm.cu: writes a result of any layout, an element at a time. Each warp passes its
// 16 rows through shared memory as floats, STAGED_N columns at a time, so that neighbouring lanes
// write neighbouring elements and the address arithmetic can sit in a loop.
#pragma once

struct Epilogue {
  Output *out;
  const Addend *c;
  const out_layout_t &out_layout;
  const c_layout_t &c_layout;
  float *staged;
  const unsigned thread;

  __device__ __forceinline__ void write(float (&sums)[VALUES], Corner corner, float alpha,
                                        float beta) const {
    const int rows = static_cast<int>(out_layout.size<0>());
    const int columns = static_cast<int>(out_layout.size<1>());
#pragma unroll
    for (int pass = 0; pass < TILE_N / STAGED_N; pass++, corner.column += STAGED_N) {
      __syncwarp(); // The previous pass has been read.
#pragma unroll
      for (int value = 0; value < STAGED_N / 2; value++)
        staged[Fragments(thread, value)] = alpha * sums[pass * (STAGED_N / 2) + value];
      __syncwarp(); // Lanes read what others wrote.

#pragma unroll 4
      for (int step = 0; step < STAGED_N / 2; step++) {
        const int row = corner.row + WalkRow(thread, step);
        const int column = corner.column + WalkColumn(thread, step);
        const bool inside = row < rows && column < columns;
        float value = staged[TileOut(WalkRow(thread, step), WalkColumn(thread, step))];
        if (inside && beta != 0)
          value = fmaf(beta, lnt::convert<float>(c[c_layout(row, column, corner.batch)]), value);
        const long long offset = out_layout(row, column, corner.batch);
        if (inside)
          out[offset] = lnt::convert<Output>(value);
      }
    }
  }

  __device__ __forceinline__ void finish() const {}
};
