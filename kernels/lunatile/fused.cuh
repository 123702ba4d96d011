// The end of every contraction, which all families share: alpha * sum + beta * c, or an epilogue
// that was traced from Lua into fused_finish.
//
// lua/lunatile/families/fused.lua supplies that function, the type Scalar and the constants. A
// kernel puts FUSED_PARAMETERS after its last parameter, with no comma, and makes
// Fused{FUSED_ARGUMENTS}.
#pragma once
#include "lunatile/exact_sum.h"
#include "lunatile/layout.cuh"

// Defines the macros, FusedInputs, and Finished, which is the type of an epilogue's result.
#include "fused_request.cuh"

#define FUSED_BYTES(name) +decltype(name)::fetched_bytes
#define FUSED_RUN(name)                                                                            \
  typename decltype(FusedInputs::name)::template Run<run_mode, run_length> name;
#define FUSED_FETCH(name) runs.name.fetch(name, m, n, batch);
#define FUSED_PREFETCH(name)                                                                       \
  name.template prefetch<tile_rows, tile_columns, tile_threads>(m, n, batch, thread);
#define FUSED_GET(name) , runs.name.get(name, place, m, n, batch)

struct Fused : FusedInputs {
  // Whether the result is anything but alpha * sum + beta * c.
  static constexpr bool active = HAS_EPILOGUE;

  // What `fetch` loads for each result.
  static constexpr int fetched_bytes = 0 FUSED_SIDES(FUSED_BYTES);

  // The side tensors' part in run_length results that are neighbours along a mode.
  template <int run_mode, int run_length>
  struct Runs {
    FUSED_SIDES(FUSED_RUN)
  };

  template <int run_mode, int run_length, class Index>
  __device__ __forceinline__ void fetch(Runs<run_mode, run_length> &runs, Index m, Index n,
                                        Index batch) const {
    FUSED_SIDES(FUSED_FETCH)
  }

  template <int tile_rows, int tile_columns, int tile_threads>
  __device__ __forceinline__ void prefetch(int m, int n, int batch, int thread) const {
    FUSED_SIDES(FUSED_PREFETCH)
  }

  // The element of out at (m, n, batch), before its conversion. Pass a zero c when beta is zero.
  template <class Number, class Index>
  __device__ __forceinline__ Finished result(Number sum, Number alpha, Number beta, Number c,
                                             Index m, Index n, Index batch) const {
    Runs<0, 1> runs;
    fetch(runs, m, n, batch);
    return result(sum, alpha, beta, c, m, n, batch, runs, 0);
  }

  // The same for the result at `place` in runs that were fetched.
  template <class Number, class Index, class FusedRuns>
  __device__ __forceinline__ Finished result(Number sum, Number alpha, Number beta, Number c,
                                             Index m, Index n, Index batch, const FusedRuns &runs,
                                             int place) const {
    if constexpr (lnt::is_integer<Number>) {
      if (alpha != 1 || beta != 0)
        sum = lnt_exact_finish({sum, 0}, alpha, beta, c, shift(m, n, batch, runs, place));
      else if constexpr (HAS_BIAS)
        sum = saturating_plus<Number>(sum, shift(m, n, batch, runs, place));
    }
    return finish(sum, alpha, beta, c, m, n, batch, runs, place);
  }

  // The same for integers, which have no scales, from a sum that may pass 64 bits.
  template <class Number, class Index>
  __device__ __forceinline__ Finished exact_result(lnt_exact_sum sum, Number alpha, Number beta,
                                                   Number c, Index m, Index n, Index batch) const {
    Runs<0, 1> runs;
    fetch(runs, m, n, batch);
    const Number total = lnt_exact_finish(sum, alpha, beta, c, shift(m, n, batch, runs, 0));
    return finish(total, alpha, beta, c, m, n, batch, runs, 0);
  }

  template <class Number>
  static __device__ __forceinline__ bool is_zero(Number x) {
    if constexpr (lnt::is_complex<Number>)
      return x.real == 0 && x.imaginary == 0;
    else
      return x == 0;
  }

  template <class Number>
  static __device__ __forceinline__ Number plus(Number a, Number b) {
    if constexpr (lnt::is_complex<Number>)
      return {a.real + b.real, a.imaginary + b.imaginary};
    else
      return a + b;
  }

  template <class Number>
  static __device__ __forceinline__ Number times(Number a, Number b) {
    if constexpr (lnt::is_complex<Number>)
      return {a.real * b.real - a.imaginary * b.imaginary,
              a.real * b.imaginary + a.imaginary * b.real};
    else
      return a * b;
  }

private:
  // A sum of integers has been scaled and added to already.
  template <class Number, class Index, class FusedRuns>
  __device__ __forceinline__ Finished finish(Number sum, Number alpha, Number beta, Number c,
                                             Index m, Index n, Index batch, const FusedRuns &runs,
                                             int place) const {
#if HAS_EPILOGUE
    return fused_finish(sum, alpha, beta, c FUSED_SIDES(FUSED_GET) FUSED_NUMBERS);
#else
    if constexpr (lnt::is_integer<Number>)
      return sum;
    else
      return plus(times(alpha, sum), times(beta, c));
#endif
  }

  // The bias of a sum of integers.
  template <class Index, class FusedRuns>
  __device__ __forceinline__ long long shift(Index m, Index n, Index batch, const FusedRuns &runs,
                                             int place) const {
#if HAS_BIAS
    return runs.bias.get(bias, place, m, n, batch);
#else
    return 0;
#endif
  }

  template <class Number>
  static __device__ __forceinline__ Number saturating_plus(Number a, Number b) {
    const Number sum = static_cast<Number>(static_cast<unsigned long long>(a) + b);
    return ((a ^ sum) & (b ^ sum)) < 0 ? a >> 63 ^ 0x7fffffffffffffff : sum;
  }
};
