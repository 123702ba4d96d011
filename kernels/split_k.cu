// Finishes a contraction whose K was split: adds each element's partial sums in a fixed order, so
// that every run gives the same bits, and applies the epilogue once.
//
// partial_layout is (m, n, (share, batch)). Types: Partial, Addend and Output are stored, and the
// shares are added in Scalar. CONTIGUOUS is the matrix mode along which neighbouring threads run.
#include "lunatile/fused.cuh"
#if PROGRAMMATIC
#include "lunatile/barrier.cuh"
#endif

extern "C" __global__ void __launch_bounds__(THREADS)
    split_k(const Partial *partial, Output *out, const Addend *c,
            const __grid_constant__ partial_layout_t partial_layout,
            const __grid_constant__ out_layout_t out_layout,
            const __grid_constant__ c_layout_t c_layout, Scalar alpha, Scalar beta,
            int shares FUSED_PARAMETERS) {
  const Fused fused{FUSED_ARGUMENTS};
  const unsigned along = out_layout.size<CONTIGUOUS>(), across = out_layout.size<1 - CONTIGUOUS>();
  const unsigned count = along * across * static_cast<unsigned>(out_layout.size<2>());
#if PROGRAMMATIC
  lnt::wait_for_previous_kernel();
#endif
  for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
    const unsigned fast = i % along, slow = i / along % across, batch = i / along / across;
    const unsigned m = CONTIGUOUS == 0 ? fast : slow, n = CONTIGUOUS == 0 ? slow : fast;
    const Partial *const first = partial + partial_layout(m, n, batch * shares);
    const long long step = partial_layout.mode<2>(1);

    // The loads of a group are all in flight before the first is added.
    constexpr int GROUP = 64 / sizeof(Partial);
    Scalar sum = {};
    for (int share = 0; share < shares; share += GROUP) {
      Partial loaded[GROUP];
#pragma unroll
      for (int j = 0; j < GROUP; j++)
        loaded[j] = share + j < shares ? first[(share + j) * step] : Partial{};
#pragma unroll
      for (int j = 0; j < GROUP; j++)
        sum = Fused::plus(sum, lnt::convert<Scalar>(loaded[j]));
    }
    const Scalar addend =
        Fused::is_zero(beta) ? Scalar{} : lnt::convert<Scalar>(c[c_layout(m, n, batch)]);
    out[out_layout(m, n, batch)] =
        lnt::convert<Output>(fused.result(sum, alpha, beta, addend, m, n, batch));
  }
}
