// Part of hopper_gemm.cu: writes a result of any layout and type, an element at a time. Each warp
// passes the sums of its 16 rows through shared memory, STAGED_N columns at a time, so that
// neighbouring lanes write neighbouring elements and the arithmetic can sit in a loop.
#pragma once

class Epilogue {
public:
  __device__ __forceinline__ Epilogue(const Result &result, Shared shared, unsigned consumer,
                                      unsigned thread)
      : result(result), staged(shared.staged<Sum>(consumer)), thread(thread) {}

  __device__ __forceinline__ void write(Sum (&sums)[VALUES], Corner corner) const {
#pragma unroll
    for (int pass = 0; pass < TILE_N / STAGED_N; pass++, corner.column += STAGED_N) {
      __syncwarp(); // The previous pass has been read.
#pragma unroll
      for (int value = 0; value < STAGED_N / 2; value++)
        staged[Fragments(thread, value)] = sums[pass * (STAGED_N / 2) + value];
      __syncwarp(); // Lanes read what others wrote.
      scatter(corner);
    }
  }

  __device__ __forceinline__ void finish() const {}

private:
  __device__ __forceinline__ void scatter(Corner corner) const {
#pragma unroll(Fused::active || !lnt::is_same <Scalar, float> ? 1 : 4)
    for (int step = 0; step < STAGED_N / 2; step++) {
      const int index = 32 * step + thread % 32;
      const int own_row = thread / 32 * 16 + WalkRow(index), own_column = WalkColumn(index);
      const int row = corner.row + own_row, column = corner.column + own_column;
      const bool inside = result.holds(row, column);
      Scalar addend = 0;
      if (inside && result.beta != 0)
        addend = lnt::convert<Scalar>(result.c[result.c_layout(row, column, corner.batch)]);
      const Finished value =
          result.fused.result(static_cast<Scalar>(staged[TileOut(own_row, own_column)]),
                              result.alpha, result.beta, addend, row, column, corner.batch);
      const long long offset = result.out_layout(row, column, corner.batch);
      if (inside)
        result.out[offset] = lnt::convert<Output>(value);
    }
  }

  const Result &result;
  Sum *const staged;
  const unsigned thread;
};
