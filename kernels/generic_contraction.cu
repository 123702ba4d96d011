// out(m, n, l) = alpha * sum over k of a(m, k, l) * b(n, k, l) + beta * c(m, n, l), for any
// layouts and any mix of types.
//
// Types: A, B, C and Out are stored; all arithmetic is in Scalar.
// Constants: a block of SIDE x SIDE threads makes TILE x TILE results, DEPTH values of k at a
// time. WIDE says that a sum of integers may not fit 64 bits.
#include "lunatile/exact_sum.h"

constexpr int THREADS = SIDE * SIDE, PER_SIDE = TILE / SIDE;
static_assert(TILE % SIDE == 0 && TILE * DEPTH % THREADS == 0, "threads share a tile evenly");

// One result in the making.
template <class T>
struct Sum {
  T total = 0;
  __device__ static bool is_zero(T x) { return x == 0; }
  __device__ void add(T a, T b) { total += a * b; }
  __device__ T finish(T alpha, T beta, T c) const { return alpha * total + beta * c; }
};

template <class Part>
struct Sum<lnt::complex<Part>> {
  using T = lnt::complex<Part>;
  T total = {};
  __device__ static bool is_zero(T x) { return x.real == 0 && x.imaginary == 0; }
  __device__ void add(T a, T b) {
    total.real += a.real * b.real - a.imaginary * b.imaginary;
    total.imaginary += a.real * b.imaginary + a.imaginary * b.real;
  }
  __device__ T finish(T alpha, T beta, T c) const {
    Sum result;
    result.add(alpha, total);
    result.add(beta, c);
    return result.total;
  }
};

template <>
struct Sum<lnt::i64> {
  using T = lnt::i64;
  lnt_exact_sum wide = {};
  T narrow = 0;
  __device__ static bool is_zero(T x) { return x == 0; }
  __device__ void add(T a, T b) {
    if (WIDE)
      lnt_exact_add(&wide, a, b);
    else
      narrow += a * b;
  }
  __device__ T finish(T alpha, T beta, T c) const {
    return lnt_exact_finish(WIDE ? wide : lnt_exact_sum{narrow, 0}, alpha, beta, c);
  }
};

// Indexed [k][row]. Padding spreads one row's values over the banks.
using Panel = Scalar[DEPTH][TILE + 1];

// Fills a panel from (first_row, first_k, batch) on, with zeros beyond the operand. Neighbouring
// threads step along k or along the rows, whichever is nearer in memory.
template <class Element, class Layout>
__device__ void load(Panel &panel, const Element *operand, const Layout &layout, bool along_k,
                     long long first_row, long long first_k, long long batch) {
#pragma unroll
  for (int step = 0; step < TILE * DEPTH / THREADS; step++) {
    const unsigned i = step * THREADS + threadIdx.x;
    const int row = along_k ? i / DEPTH : i % TILE, k = along_k ? i % DEPTH : i / TILE;
    Scalar value = {};
    if (first_row + row < layout.template size<0>() && first_k + k < layout.template size<1>())
      value = lnt::convert<Scalar>(operand[layout(first_row + row, first_k + k, batch)]);
    panel[k][row] = value;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    generic_contraction(const A *a, const B *b, Out *out, const C *c, const Scalar alpha,
                        const Scalar beta, const a_layout_t a_layout, const b_layout_t b_layout,
                        const out_layout_t out_layout, const c_layout_t c_layout,
                        const lnt::i32 a_along_k, const lnt::i32 b_along_k,
                        const lnt::i32 out_along_n) {
  __shared__ Panel a_panel, b_panel;
  const int fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE;
  const int row = out_along_n ? slow : fast, column = out_along_n ? fast : slow;
  const long long tiles_m = (out_layout.size<0>() + TILE - 1) / TILE;
  const long long tiles_n = (out_layout.size<1>() + TILE - 1) / TILE;
  const long long tiles = tiles_m * tiles_n * out_layout.size<2>();

  for (long long tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const long long first_m = tile % tiles_m * TILE, first_n = tile / tiles_m % tiles_n * TILE;
    const long long batch = tile / tiles_m / tiles_n;

    // Accumulate. A thread's results lie SIDE apart in each direction.
    Sum<Scalar> sums[PER_SIDE][PER_SIDE];
    for (long long first_k = 0; first_k < a_layout.size<1>(); first_k += DEPTH) {
      load(a_panel, a, a_layout, a_along_k, first_m, first_k, batch);
      load(b_panel, b, b_layout, b_along_k, first_n, first_k, batch);
      __syncthreads(); // Threads read what the others loaded.
#pragma unroll 2
      for (int k = 0; k < DEPTH; k++)
#pragma unroll
        for (int i = 0; i < PER_SIDE; i++)
#pragma unroll
          for (int j = 0; j < PER_SIDE; j++)
            sums[i][j].add(a_panel[k][row + i * SIDE], b_panel[k][column + j * SIDE]);
      __syncthreads(); // Nobody overwrites a panel that is still being read.
    }

    // Scale and store. With beta 0, c is not read, so it may be absent or hold NaN.
#pragma unroll
    for (int i = 0; i < PER_SIDE; i++)
#pragma unroll
      for (int j = 0; j < PER_SIDE; j++) {
        const long long m = first_m + row + i * SIDE, n = first_n + column + j * SIDE;
        if (m >= out_layout.size<0>() || n >= out_layout.size<1>())
          continue;
        Scalar addend = {};
        if (!Sum<Scalar>::is_zero(beta))
          addend = lnt::convert<Scalar>(c[c_layout(m, n, batch)]);
        out[out_layout(m, n, batch)] = lnt::convert<Out>(sums[i][j].finish(alpha, beta, addend));
      }
  }
}
