// Finishes a contraction whose K was split: adds each element's partial sums in a fixed order, so
// that every run gives the same bits, and applies the epilogue once.
//
// partial_layout is (m, n, (share, batch)). Types: Partial, Addend and Output are stored. The
// shares are added in Partial, so a sum of integers stays exact, and must fit. CONTIGUOUS is the
// matrix mode along which neighbouring threads run. A thread loads GROUP shares at a time.
#include "lunatile/fused.cuh"
#include "lunatile/vector.cuh"
#if PROGRAMMATIC
#include "lunatile/barrier.cuh"
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    split_k(const Partial *partial, Output *out, const Addend *c,
            const __grid_constant__ partial_layout_t partial_layout,
            const __grid_constant__ out_layout_t out_layout,
            const __grid_constant__ c_layout_t c_layout, Scalar alpha, Scalar beta,
            int shares FUSED_PARAMETERS) {
  const Fused fused{FUSED_ARGUMENTS};
  // A line of partial sums is padded to whole vectors.
  constexpr int WIDTH = 16 / sizeof(Partial);
  const unsigned along = out_layout.size<CONTIGUOUS>(), across = out_layout.size<1 - CONTIGUOUS>();
  const unsigned vectors = (along + WIDTH - 1) / WIDTH;
  const unsigned count = vectors * across * static_cast<unsigned>(out_layout.size<2>());
  const long long step = partial_layout.mode<2>(1);
#if PROGRAMMATIC
  lnt::wait_for_previous_kernel();
#endif
  for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
    const unsigned fast = i % vectors * WIDTH, line = i / vectors;
    const unsigned slow = line % across, batch = line / across;
    unsigned m = CONTIGUOUS == 0 ? fast : slow, n = CONTIGUOUS == 0 ? slow : fast;
    const Partial *next = partial + partial_layout(m, n, batch * shares);

    // The loads of a group are all in flight before the first is added.
    Partial sums[WIDTH] = {};
    for (int left = shares; left > 0; left -= GROUP) {
      lnt::Vector<Partial, WIDTH> loaded[GROUP];
#pragma unroll
      for (int j = 0; j < GROUP; j++, next += step)
        loaded[j] = lnt::load_vector<WIDTH>(next, j < left);
#pragma unroll
      for (int j = 0; j < GROUP * WIDTH; j++)
        sums[j % WIDTH] = Fused::plus(sums[j % WIDTH], loaded[j / WIDTH][j % WIDTH]);
    }

#pragma unroll
    for (int j = 0; j < WIDTH; j++, (CONTIGUOUS == 0 ? m : n)++)
      if (fast + j < along) {
        const Scalar addend =
            Fused::is_zero(beta) ? Scalar{} : lnt::convert<Scalar>(c[c_layout(m, n, batch)]);
        out[out_layout(m, n, batch)] = lnt::convert<Output>(
            fused.result(lnt::convert<Scalar>(sums[j]), alpha, beta, addend, m, n, batch));
      }
  }
}
