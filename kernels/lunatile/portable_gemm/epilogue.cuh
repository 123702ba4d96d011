// Writes a block's sums to any layout. They pass through shared memory, some rows at a time, so
// that neighbouring threads write neighbouring elements and the fused arithmetic is compiled only
// once.
//
// Result has: PASSES; `staged`, from (row, column) of a pass to shared memory; ALONG, the mode that
// threads run along; VECTOR, the elements that each takes; and C_VECTOR, those that it may read of
// c at once. A Tile's `row` gives the rows for which a thread holds sums.
#pragma once
#include "lunatile/fused.cuh"
#include "lunatile/portable_gemm/stage.cuh"
#include "lunatile/vector.cuh"

constexpr int PASS_ROWS = TILE_M / Result::PASSES;

// A vector store would tie FMAs' sums to registers in the same banks as their operands.
template <class T>
__device__ __forceinline__ void stage_sum(T *to, T sum) {
  if constexpr (lnt::is_complex<T>) {
    stage_sum(&to->real, sum.real);
    stage_sum(&to->imaginary, sum.imaginary);
  } else if constexpr (TENSOR_CORES) {
    *to = sum;
  } else {
    *const_cast<volatile T *>(to) = sum;
  }
}

__device__ __forceinline__ void stage_sums(Sum *staged, const Sums &sums, int pass) {
  constexpr int HELD = TileA::HELD / Result::PASSES;
  Sum *const own = staged + Result::staged(TileA::row(threadIdx.x, 0), TileB::row(threadIdx.x, 0));
#pragma unroll
  for (int each = 0; each < Result::PASSES; each++)
    if (each == pass) { // Only constant indices keep the sums in registers.
#pragma unroll
      for (int i = 0; i < HELD; i++)
#pragma unroll
        for (int j = 0; j < TileB::HELD; j++)
          stage_sum(own + Result::staged(TileA::row(0, i), TileB::row(0, j)),
                    sums[each * HELD + i][j]);
    }
}

template <class OutLayout, class CLayout>
__device__ __forceinline__ void
write_results(const Sums &sums, Sum *staged, Output *out, const OutLayout &out_layout,
              const Addend *c, const CLayout &c_layout, Scalar alpha, Scalar beta,
              const Fused &fused, int first_m, int first_n, int batch) {
  constexpr int VECTOR = Result::VECTOR, C_VECTOR = Result::C_VECTOR;
  constexpr int DOWN = Result::ALONG == 0, ACROSS = 1 - DOWN, LINE = DOWN ? PASS_ROWS : TILE_N;
  constexpr int TURNS = PASS_ROWS * TILE_N / (THREADS * VECTOR);
  // A group's reads of c are in flight together. Exact integer arithmetic is too long to repeat.
  constexpr int GROUP = lnt::is_integer<Scalar> ? 1 : TURNS < 4 ? TURNS : 4;
  const int rows = out_layout.template size<0>(), columns = out_layout.template size<1>();

#pragma unroll 1
  for (int pass = 0; pass < Result::PASSES; pass++, first_m += PASS_ROWS) {
    __syncthreads(); // Nobody still reads the stages, or the last pass.
    stage_sums(staged, sums, pass);
    __syncthreads(); // Threads write each other's sums.

#pragma unroll 1
    for (unsigned turn = 0; turn < TURNS; turn += GROUP) {
      int row[GROUP], column[GROUP];
      bool inside[GROUP];
      lnt::Vector<Addend, C_VECTOR> addends[GROUP][VECTOR / C_VECTOR] = {};
#pragma unroll
      for (int i = 0; i < GROUP; i++) {
        const unsigned index = ((turn + i) * THREADS + threadIdx.x) * VECTOR;
        row[i] = DOWN ? index % LINE : index / LINE;
        column[i] = DOWN ? index / LINE : index % LINE;
        inside[i] = first_m + row[i] < rows && first_n + column[i] < columns;
      }
      if (!Fused::is_zero(beta)) { // Otherwise c may be absent, or hold NaN.
#pragma unroll
        for (int i = 0; i < GROUP; i++)
#pragma unroll
          for (int v = 0; v < VECTOR; v += C_VECTOR)
            addends[i][v / C_VECTOR] = lnt::load_vector<C_VECTOR>(
                c + c_layout(first_m + row[i] + DOWN * v, first_n + column[i] + ACROSS * v, batch),
                inside[i]);
      }
#pragma unroll
      for (int i = 0; i < GROUP; i++) {
        const int m = first_m + row[i], n = first_n + column[i];
        const auto own = lnt::load_vector<VECTOR>(staged + Result::staged(row[i], column[i]));
        lnt::Vector<Scalar, VECTOR> results;
#pragma unroll
        for (int v = 0; v < VECTOR; v++)
          results[v] = fused.result(lnt::convert<Scalar>(own[v]), alpha, beta,
                                    lnt::convert<Scalar>(addends[i][v / C_VECTOR][v % C_VECTOR]),
                                    m + DOWN * v, n + ACROSS * v, batch);
        if (inside[i])
          lnt::store_vector(out + out_layout(m, n, batch), lnt::convert<Output>(results));
      }
    }
  }
}
