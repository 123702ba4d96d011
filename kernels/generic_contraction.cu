// Any contraction, for any layouts and any mix of types, without tensor cores.
//
// Types: A, B, C and Out are stored; products are summed in Term, and finished in Scalar.
// Constants: TILED and RUN choose among the three methods below. WIDE says that a sum of integers
// may not fit 64 bits. UNARY says that b is 1. CONJUGATE_A and CONJUGATE_B conjugate. Unless
// CARRY_TERMS is 0, a thread carries its sums into totals after that many terms.
//
// K may be split into shares of `share` values, one for each blockIdx.y. The blocks then write
// their sums to `partial`, and a second launch adds those in a fixed order.
#include "lunatile/fused.cuh"
#include "lunatile/long_sum.cuh"

// Defines PADDING_PARAMETERS, and A_IS_STORED and B_IS_STORED of (row, k, batch).
#include "padding_request.cuh"

// One result in the making.
template <class T, bool Wide>
struct SumOf {
  T total;
  __device__ void add(T a, T b) { total = Fused::plus(total, Fused::times(a, b)); }
  __device__ void merge(SumOf other) { total = Fused::plus(total, other.total); }

  template <class S>
  __device__ Finished finish(const Fused &fused, S alpha, S beta, S c, long long m, long long n,
                             long long batch) const {
    return fused.result(lnt::convert<S>(total), alpha, beta, c, m, n, batch);
  }
};

template <class T>
struct SumOf<T, true> {
  lnt_exact_sum total;
  __device__ void add(T a, T b) { lnt_exact_add(&total, a, b); }
  __device__ void merge(SumOf other) { lnt_exact_merge(&total, other.total); }

  template <class S>
  __device__ Finished finish(const Fused &fused, S alpha, S beta, S c, long long m, long long n,
                             long long batch) const {
    return fused.exact_result(total, alpha, beta, c, m, n, batch);
  }
};

using Sum = SumOf<Term, WIDE>;
static_assert(sizeof(Sum) == SUM_BYTES, "the family sizes the partial sums");

template <bool Conjugate, class T, class Element>
__device__ __forceinline__ T term_of(Element element) {
  T value = lnt::convert<T>(element);
  if constexpr (Conjugate)
    value.imaginary = -value.imaginary;
  return value;
}

// The extents of the result, and the values of k that this block sums.
struct Work {
  long long m, n, batch, first_k, end_k;
};

// ---- Tiles: a block of SIDE x SIDE threads makes TILE x TILE results, DEPTH of k at a time. ----

constexpr int THREADS = SIDE * SIDE, PER_SIDE = TILE / SIDE;
static_assert(TILE % SIDE == 0 && TILE * DEPTH % THREADS == 0, "threads share a tile evenly");

// Indexed [k][row]. Padding spreads one row's values over the banks.
using Panel = Term[DEPTH][TILE + 1];

// Fills a panel from (first_row, first_k, batch) on, with zeros beyond the ends. Neighbouring
// threads step along k or along the rows, whichever is nearer in memory.
template <class Read>
__device__ __forceinline__ void load(Panel &panel, Read read, bool along_k, long long first_row,
                                     long long end_row, long long first_k, long long end_k,
                                     long long batch) {
#pragma unroll
  for (int step = 0; step < TILE * DEPTH / THREADS; step++) {
    const unsigned i = step * THREADS + threadIdx.x;
    const int row = along_k ? i / DEPTH : i % TILE, k = along_k ? i % DEPTH : i / TILE;
    Term value = {};
    if (first_row + row < end_row && first_k + k < end_k)
      value = read(first_row + row, first_k + k, batch);
    panel[k][row] = value;
  }
}

template <class ReadA, class ReadB, class Store>
__device__ __forceinline__ void by_tiles(Work work, ReadA read_a, ReadB read_b, Store store,
                                         bool a_along_k, bool b_along_k, bool along_n) {
  __shared__ Panel a_panel, b_panel;
  const int fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE;
  const int row = along_n ? slow : fast, column = along_n ? fast : slow;
  const long long tiles_m = (work.m + TILE - 1) / TILE, tiles_n = (work.n + TILE - 1) / TILE;

  for (long long tile = blockIdx.x; tile < tiles_m * tiles_n * work.batch; tile += gridDim.x) {
    const long long first_m = tile % tiles_m * TILE, first_n = tile / tiles_m % tiles_n * TILE;
    const long long batch = tile / tiles_m / tiles_n;

    // Accumulate. A thread's results lie SIDE apart in each direction.
    Sum sums[PER_SIDE][PER_SIDE] = {};
#if CARRY_TERMS
    lnt::Totals<Term, decltype(sums)> totals;
#endif
    for (long long first_k = work.first_k; first_k < work.end_k; first_k += DEPTH) {
      load(a_panel, read_a, a_along_k, first_m, work.m, first_k, work.end_k, batch);
      load(b_panel, read_b, b_along_k, first_n, work.n, first_k, work.end_k, batch);
      __syncthreads(); // Threads read what the others loaded.
#pragma unroll 2
      for (int k = 0; k < DEPTH; k++)
#pragma unroll
        for (int i = 0; i < PER_SIDE; i++)
#pragma unroll
          for (int j = 0; j < PER_SIDE; j++)
            sums[i][j].add(a_panel[k][row + i * SIDE], b_panel[k][column + j * SIDE]);
      __syncthreads(); // Nobody overwrites a panel that is still being read.
#if CARRY_TERMS
      if ((first_k - work.first_k + DEPTH) % CARRY_TERMS == 0)
        totals.carry(sums);
#endif
    }
#if CARRY_TERMS
    totals.add_to(sums);
#endif

    // Store. Each pass takes the first sum and moves the rest up, so that the sums stay in
    // registers although the epilogue is not unrolled.
#pragma unroll 1
    for (int pass = 0; pass < PER_SIDE * PER_SIDE; pass++) {
      const long long m = first_m + row + pass / PER_SIDE * SIDE;
      const long long n = first_n + column + pass % PER_SIDE * SIDE;
      if (m < work.m && n < work.n)
        store(sums[0][0], m, n, batch);
#pragma unroll
      for (int i = 1; i < PER_SIDE * PER_SIDE; i++)
        sums[(i - 1) / PER_SIDE][(i - 1) % PER_SIDE] = sums[i / PER_SIDE][i % PER_SIDE];
    }
  }
}

// ---- Lanes: for thin results, where a tile would be mostly empty. ----

// A power of two of threads share each result's terms. Neighbouring threads take neighbouring terms
// if `along_k`, and otherwise neighbouring results.
template <class Add, class Store>
__device__ __forceinline__ void by_lanes(Work work, Add add, Store store, int lanes, bool along_k,
                                         bool along_n) {
  __shared__ Sum sums[THREADS];
  const int results = THREADS / lanes, distance = along_k ? 1 : results;
  const int lane = along_k ? threadIdx.x % lanes : threadIdx.x / results;
  const int place = along_k ? threadIdx.x / lanes : threadIdx.x % results;
  const long long count = work.m * work.n * work.batch;
  const long long inner = along_n ? work.n : work.m, outer = along_n ? work.m : work.n;

  for (long long first = 1LL * blockIdx.x * results; first < count; first += gridDim.x * results) {
    const long long i = first + place, line = inner == 1 ? i : i / inner;
    const long long batch = outer == 1 ? line : line / outer;
    const long long fast = i - line * inner, slow = line - batch * outer;
    const long long m = along_n ? slow : fast, n = along_n ? fast : slow;

    Sum sum = {};
    if (i < count)
      add(sum, m, n, batch, work.first_k + lane, lanes);

    // Add the lanes' sums as a tree.
    for (int half = lanes / 2; half > 0; half /= 2) {
      sums[threadIdx.x] = sum;
      __syncthreads(); // Each lower lane reads an upper one's sum.
      if (lane < half)
        sum.merge(sums[threadIdx.x + half * distance]);
      __syncthreads(); // It has been read before it is replaced.
    }
    if (i < count && lane == 0)
      store(sum, m, n, batch);
  }
}

// ---- Runs: for results of one term each, which take only the time to move them. ----

#if RUN
// A block makes THREADS * RUN neighbouring results along mode RUN_MODE of out.
template <class ReadA, class ReadB, class Store>
__device__ __forceinline__ void by_runs(Work work, ReadA read_a, ReadB read_b, Store store) {
  constexpr int SECOND = (RUN_MODE + 1) % 3, THIRD = (RUN_MODE + 2) % 3;
  const long long extents[3] = {work.m, work.n, work.batch}, length = extents[RUN_MODE];
  const long long runs = (length + THREADS * RUN - 1) / (THREADS * RUN);

  for (long long run = blockIdx.x; run < runs * extents[SECOND] * extents[THIRD];
       run += gridDim.x) {
    const long long line = run / runs, first = (run - line * runs) * (THREADS * RUN) + threadIdx.x;
    long long at[3];
    at[THIRD] = line / extents[SECOND];
    at[SECOND] = line - at[THIRD] * extents[SECOND];

    // Past the end, a thread reads the last element again, so that no branch separates the loads.
    Sum sums[RUN] = {};
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      at[RUN_MODE] = min(first + i * THREADS, length - 1);
      sums[i].add(read_a(at[0], 0, at[2]), read_b(at[1], 0, at[2]));
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      at[RUN_MODE] = first + i * THREADS;
      if (at[RUN_MODE] < length)
        store(sums[i], at[0], at[1], at[2]);
    }
  }
}
#endif

// `gathered` is the number of shares in `partial` for the second launch, and otherwise 0.
extern "C" __global__ void __launch_bounds__(THREADS, 1) generic_contraction(
    const A *a, const B *b, Out *out, const C *c, const Scalar alpha, const Scalar beta,
    lnt::u8 *partial, const __grid_constant__ a_layout_t a_layout,
    const __grid_constant__ b_layout_t b_layout, const __grid_constant__ out_layout_t out_layout,
    const __grid_constant__ c_layout_t c_layout, const lnt::i64 share, const lnt::i32 gathered,
    const lnt::i32 lanes, const lnt::i32 a_along_k, const lnt::i32 b_along_k,
    const lnt::i32 along_n PADDING_PARAMETERS FUSED_PARAMETERS) {
  const Fused fused{FUSED_ARGUMENTS};
  const long long first_k = blockIdx.y * share, left = a_layout.size<1>() - first_k;
  const Work work = {out_layout.size<0>(), out_layout.size<1>(), out_layout.size<2>(), first_k,
                     first_k + (left < share ? left : share)};

  const auto read_a = [&](long long row, long long k, long long batch) {
    return A_IS_STORED(row, k, batch) ? term_of<CONJUGATE_A, Term>(a[a_layout(row, k, batch)])
                                      : Term{};
  };
  const auto read_b = [&](long long row, long long k, long long batch) {
    return UNARY                        ? Term{1}
           : B_IS_STORED(row, k, batch) ? term_of<CONJUGATE_B, Term>(b[b_layout(row, k, batch)])
                                        : Term{};
  };
  const auto partial_sum = [&](long long m, long long n, long long batch, long long which) {
    const long long place = along_n ? m * work.n + n : n * work.m + m;
    return reinterpret_cast<Sum *>(partial) + (which * work.batch + batch) * work.m * work.n +
           place;
  };

  // With beta 0, c is not read, so it may be absent or hold NaN.
  const auto store = [&](const Sum &sum, long long m, long long n, long long batch) {
    if (!RUN && gridDim.y > 1) {
      *partial_sum(m, n, batch, blockIdx.y) = sum;
      return;
    }
    const Scalar addend =
        Fused::is_zero(beta) ? Scalar{} : lnt::convert<Scalar>(c[c_layout(m, n, batch)]);
    out[out_layout(m, n, batch)] =
        lnt::convert<Out>(sum.finish(fused, alpha, beta, addend, m, n, batch));
  };

#if TILED
  by_tiles(work, read_a, read_b, store, a_along_k, b_along_k, along_n);
#elif RUN
  by_runs(work, read_a, read_b, store);
#else
  const auto add = [&](Sum &sum, long long m, long long n, long long batch, long long k, int step) {
    if (gathered > 0) {
      for (; k < gathered; k += step)
        sum.merge(*partial_sum(m, n, batch, k));
      return;
    }
    const auto add_until = [&](long long end_k) {
#pragma unroll 4
      for (; k < end_k; k += step)
        sum.add(read_a(m, k, batch), read_b(n, k, batch));
    };
#if CARRY_TERMS
    lnt::Totals<Term, Sum> totals;
    while (k < work.end_k) {
      add_until(k + min(work.end_k - k, 1LL * CARRY_TERMS * step));
      totals.carry(sum);
    }
    totals.add_to(sum);
#else
    add_until(work.end_k);
#endif
  };
  by_lanes(work, add, store, lanes, a_along_k, along_n);
#endif
}
