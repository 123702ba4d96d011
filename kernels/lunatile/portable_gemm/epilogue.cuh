// Writes a block's sums to any layout. They pass through shared memory, some rows at a time, so
// that neighbouring threads write neighbouring elements and the fused arithmetic is compiled only
// once.
//
// Result has: PASSES; `staged`, from (row, column) of a pass to shared memory; ALONG, the mode that
// threads run along; VECTOR, the elements that each takes; and C_VECTOR, those that it may read of
// c at once. A Tile's `row` gives the rows for which a thread holds sums.
#pragma once
#include "lunatile/fused.cuh"
#include "lunatile/in_flight.cuh"
#include "lunatile/portable_gemm/stage.cuh"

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
struct Epilogue {
  Output *out;
  const OutLayout &out_layout;
  const Addend *c;
  const CLayout &c_layout;
  Scalar alpha, beta;
  const Fused &fused;

  __device__ __forceinline__ void write(const Sums &sums, Sum *staged, int m, int n,
                                        int batch) const {
#pragma unroll 1
    for (int pass = 0; pass < Result::PASSES; pass++, m += PASS_ROWS) {
      __syncthreads(); // Nobody still reads the stages, or the last pass.
      stage_sums(staged, sums, pass);
      __syncthreads(); // Threads write each other's sums.
#pragma unroll 1
      for (int part = 0; part < LINE; part += LANES * VECTOR) {
        const int along = part + threadIdx.x % LANES * VECTOR;
        if (Fused::is_zero(beta)) // Then c may be absent, or hold NaN.
          write_lines<false>(staged, along, DOWN ? m : n, DOWN ? n : m, batch);
        else
          write_lines<true>(staged, along, DOWN ? m : n, DOWN ? n : m, batch);
      }
    }
  }

private:
  static constexpr int VECTOR = Result::VECTOR, C_VECTOR = Result::C_VECTOR;
  static constexpr int ALONG = Result::ALONG, ACROSS = 1 - ALONG, DOWN = ALONG == 0;
  static constexpr int LINE = DOWN ? PASS_ROWS : TILE_N, LINES = DOWN ? TILE_N : PASS_ROWS;
  static constexpr int LANES = LINE / VECTOR < THREADS ? LINE / VECTOR : THREADS;
  static constexpr int SPACING = THREADS / LANES;
  // A group of lines has no branch, so its accesses overlap. Longer arithmetic is repeated less.
  static constexpr int MOST = lnt::is_integer<Scalar> ? 1 : Fused::active ? 2 : 4;
  static constexpr int GROUP = LINES / SPACING < MOST ? LINES / SPACING : MOST;

  // A thread keeps its place along the lines, and takes a vector from one line in each SPACING.
  template <bool ADD>
  __device__ __forceinline__ void write_lines(const Sum *staged, int along, int first_place,
                                              int first_line, int batch) const {
    const int place = first_place + along;
    const int lines = place < out_layout.template size<ALONG>()
                          ? min(LINES, int(out_layout.template size<ACROSS>()) - first_line)
                          : 0;
    const long long out_share = share(out_layout, place, batch);
    long long c_shares[VECTOR / C_VECTOR];
#pragma unroll
    for (int v = 0; v < VECTOR; v += C_VECTOR)
      c_shares[v / C_VECTOR] = share(c_layout, place + v, batch);

#pragma unroll 1
    for (int first = threadIdx.x / LANES; first < lines; first += GROUP * SPACING) {
      lnt::Vector<Sum, VECTOR> own[GROUP];
      InFlight<Addend, C_VECTOR> addends[GROUP][VECTOR / C_VECTOR];
      Fused::Runs<ALONG, VECTOR> sides[GROUP];
#pragma unroll
      for (int i = 0; i < GROUP; i++) {
        const int line = first + i * SPACING;
        own[i] = lnt::load_vector<VECTOR>(
            staged + (DOWN ? Result::staged(along, line) : Result::staged(line, along)));
#pragma unroll
        for (int v = 0; ADD && v < VECTOR / C_VECTOR; v++)
          addends[i][v].load(c + offset(c_layout, c_shares[v], first_line + line), line < lines);
        fused.fetch(sides[i], DOWN ? place : first_line + line, DOWN ? first_line + line : place,
                    batch);
      }
#pragma unroll
      for (int i = 0; i < GROUP; i++) {
        const int line = first_line + first + i * SPACING;
        lnt::Vector<Finished, VECTOR> results;
#pragma unroll
        for (int v = 0; v < VECTOR; v++) {
          Scalar addend = {};
          if constexpr (ADD)
            addend = lnt::convert<Scalar>(addends[i][v / C_VECTOR].vector()[v % C_VECTOR]);
          results[v] =
              fused.result(lnt::convert<Scalar>(own[i][v]), alpha, ADD ? beta : Scalar{}, addend,
                           DOWN ? place + v : line, DOWN ? line : place + v, batch, sides[i], v);
        }
        store_if(first + i * SPACING < lines, out + offset(out_layout, out_share, line),
                 lnt::convert<Output>(results));
      }
    }
  }

  template <class Layout>
  static __device__ __forceinline__ long long share(const Layout &layout, int place, int batch) {
    long long sum = layout.template mode<ALONG>(place) + layout.template mode<2>(batch);
    asm("" : "+l"(sum)); // Or the compiler adds up its parts again for every line.
    return sum;
  }

  template <class Layout>
  static __device__ __forceinline__ long long offset(const Layout &layout, long long share,
                                                     int line) {
    return layout.outer(share + layout.template mode<ACROSS>(line));
  }
};
