// The end of every contraction, which all families share: alpha * sum + beta * c, or an epilogue
// that was traced from Lua into fused_finish.
//
// lua/lunatile/families/fused.lua supplies that function, the type Scalar and the constants. A
// kernel puts FUSED_PARAMETERS after its last parameter, with no comma, and makes
// Fused{FUSED_ARGUMENTS}.
#pragma once
#include "lunatile/exact_sum.h"
#include "lunatile/layout.cuh"

template <class Stored, int Count>
class InFlight;

// A tensor with out's (m, n, batch) coordinates. Bit i of Varies says that it depends on mode i.
//
// One that IsFetched is loaded ahead of its use, and never past its edges. Its mode Dense, if not
// -1, is one run of memory, and one load takes up to WidthM elements along m or WidthN along n. Any
// other is read where it is used, so that the compiler merges the loads of a broadcast.
template <class Element, class Layout, int Varies, bool IsFetched, int Dense, int WidthM, int WidthN>
struct SideTensor {
  const Element *data;
  const Layout &layout;

  static constexpr int fetched_bytes = IsFetched ? sizeof(Element) : 0;

  // Count neighbours along a mode, of which the first is at a multiple of Count.
  template <int Mode, int Count, bool = IsFetched>
  struct Run {
    static constexpr int widest = Mode == 0 ? WidthM : WidthN;
    static constexpr int width = Count < widest ? Count : widest;
    InFlight<Element, width> parts[Count / width];

    template <class Index>
    __device__ __forceinline__ void fetch(const SideTensor &side, Index m, Index n, Index batch) {
#pragma unroll
      for (int i = 0; i < Count / width; i++, (Mode == 0 ? m : n) += width)
        parts[i].load(side.address(m, n, batch), side.holds(m, n, batch));
    }

    template <class Index>
    __device__ __forceinline__ Element get(const SideTensor &, int i, Index, Index, Index) const {
      return parts[i / width].vector()[i % width];
    }
  };

  template <int Mode, int Count>
  struct Run<Mode, Count, false> {
    template <class Index>
    __device__ __forceinline__ void fetch(const SideTensor &, Index, Index, Index) {}

    // Coordinates past the edge read the edge, so a tile's overhang needs no branch.
    template <class Index>
    __device__ __forceinline__ Element get(const SideTensor &side, int, Index m, Index n,
                                           Index batch) const {
      return side.data[side.layout.outer(side.clamped<0>(m) + side.clamped<1>(n) +
                                         side.clamped<2>(batch))];
    }
  };

  // Threads bring the lines of a tile into L2 together.
  template <int Rows, int Columns, int Threads>
  __device__ __forceinline__ void prefetch(int m, int n, int batch, int thread) const {
    if constexpr (Dense >= 0) {
      constexpr int line = 128 / sizeof(Element);
      constexpr int along = ((Dense == 0 ? Rows : Columns) + line - 1) / line;
      constexpr int lines = along * (Dense == 0 ? Columns : Rows);
#pragma unroll
      for (int first = 0; first < lines; first += Threads) {
        const int i = first + thread, fast = i % along * line, slow = i / along;
        const int row = m + (Dense == 0 ? fast : slow), column = n + (Dense == 0 ? slow : fast);
        asm volatile("{ .reg .pred inside; setp.ne.u32 inside, %1, 0;"
                     " @inside prefetch.global.L2 [%0]; }" ::"l"(address(row, column, batch)),
                     "r"(unsigned(i < lines && holds(row, column, batch))));
      }
    }
  }

private:
  template <int Mode, class Index>
  __device__ __forceinline__ long long share(Index index) const {
    return Mode == Dense ? index : Varies >> Mode & 1 ? layout.template mode<Mode>(index) : 0;
  }

  template <int Mode, class Index>
  __device__ __forceinline__ long long clamped(Index index) const {
    const Index last = static_cast<Index>(layout.template size<Mode>() - 1);
    return share<Mode>(index < last ? index : last);
  }

  template <class Index>
  __device__ __forceinline__ const Element *address(Index m, Index n, Index batch) const {
    return data + layout.outer(share<0>(m) + share<2>(batch) + share<1>(n));
  }

  template <class Index>
  __device__ __forceinline__ bool holds(Index m, Index n, Index batch) const {
    return (m < static_cast<Index>(layout.template size<0>())) &
           (n < static_cast<Index>(layout.template size<1>())) &
           (batch < static_cast<Index>(layout.template size<2>()));
  }
};

// Defines the macros, FusedInputs, and Finished, which is the type of an epilogue's result.
#include "fused_request.cuh"

#define FUSED_BYTES(name) +decltype(name)::fetched_bytes
#define FUSED_RUN(name) typename decltype(FusedInputs::name)::template Run<Mode, Count> name;
#define FUSED_FETCH(name) runs.name.fetch(name, m, n, batch);
#define FUSED_PREFETCH(name) name.template prefetch<Rows, Columns, Threads>(m, n, batch, thread);
#define FUSED_GET(name) , runs.name.get(name, place, m, n, batch)

struct Fused : FusedInputs {
  // Whether the result is anything but alpha * sum + beta * c.
  static constexpr bool active = HAS_EPILOGUE;

  // What `fetch` loads for each result.
  static constexpr int fetched_bytes = 0 FUSED_SIDES(FUSED_BYTES);

  // The side tensors' part in Count results that are neighbours along a mode.
  template <int Mode, int Count>
  struct Runs {
    FUSED_SIDES(FUSED_RUN)
  };

  template <int Mode, int Count, class Index>
  __device__ __forceinline__ void fetch(Runs<Mode, Count> &runs, Index m, Index n,
                                        Index batch) const {
    FUSED_SIDES(FUSED_FETCH)
  }

  template <int Rows, int Columns, int Threads>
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
  template <class Number, class Index, class Fetched>
  __device__ __forceinline__ Finished result(Number sum, Number alpha, Number beta, Number c,
                                             Index m, Index n, Index batch, const Fetched &runs,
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
  template <class Number, class Index, class Fetched>
  __device__ __forceinline__ Finished finish(Number sum, Number alpha, Number beta, Number c,
                                             Index m, Index n, Index batch, const Fetched &runs,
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
  template <class Index, class Fetched>
  __device__ __forceinline__ long long shift(Index m, Index n, Index batch, const Fetched &runs,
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
