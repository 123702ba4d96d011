// Part of hopper_gemm.cu: finishes a result in registers, and lays it out in shared memory, 64 x
// STAGED_N at a time. TMA or realign.cuh takes it from there while the next tile is multiplied.
// c, which has out's type, comes in through the same block.
#pragma once
#include "lunatile/ldmatrix.cuh"
#include "lunatile/vector.cuh"

class Epilogue {
  // What one instruction moves: eight 16-bit elements, or those of a thread that are neighbours.
  static constexpr bool TRANSPOSED = OUT_CONTIGUOUS == 0;
  static constexpr int FRAGMENT = sizeof(Output) == 2 ? 8 : TRANSPOSED ? 1 : 2;
  static constexpr int FRAGMENTS = STAGED_N / 2 / FRAGMENT;
  template <class Element>
  using Fragment = lnt::Vector<Element, FRAGMENT>;

  // Side tensors are fetched for a group of pairs at a time, one group ahead of their use. Two
  // groups take what registers the sums and the arithmetic leave.
  static constexpr int REGISTERS = CONSUMER_REGISTERS ? CONSUMER_REGISTERS
                                   : CONSUMERS == 1   ? 255
                                   : CONSUMERS == 2   ? 168
                                                      : 128;
  static constexpr int SPARE = REGISTERS - (BLOCKS + PROMOTED) * VALUES - 64;
  static constexpr int PAIR_WORDS = (Fused::fetched_bytes + 1) / 2 * (TRANSPOSED ? 2 : 1);
  static constexpr int ROOM = (SPARE < 32 ? SPARE : 32) / (PAIR_WORDS > 0 ? 2 * PAIR_WORDS : 1);
  static constexpr int GROUP = ROOM > 1 ? ROOM : 1;
  struct Sides {
    Fused::Runs<1, 2> pairs[2][GROUP];
    Corner corner; // Of the 64 x TILE_N block.
  };

public:
  __device__ __forceinline__ Epilogue(const Result &result, Shared shared, unsigned consumer,
                                      unsigned thread)
      : result(result), shared(shared), consumer(consumer), thread(thread) {
#if TMA_STORE
    if (thread == 0)
      result.out.prefetch();
#endif
  }

  __device__ __forceinline__ void write(Sum (&sums)[VALUES], Corner corner) {
    Sides sides;
    sides.corner = corner;
    fetch(sides, 0);
#pragma unroll
    for (int pass = 0; pass < TILE_N / STAGED_N; pass++, corner.column += STAGED_N) {
      wait_until_free();
      // Single elements have so many addresses that keeping them from tile to tile would spill.
      if constexpr (FRAGMENT == 1)
        asm volatile("mov.b32 %0, %0;" : "+r"(thread));
      fill(sums + pass * (STAGED_N / 2), corner, sides, pass * (STAGED_N / 2));
      hand_over(corner);
      ring.advance();
    }
  }

  // Shared memory must outlive the stores that read it.
  __device__ __forceinline__ void finish() const {
    if (TMA_STORE && issuer() < OUT_BOXES)
      lnt::tma_wait_stores_read();
  }

private:
  __device__ __forceinline__ unsigned block() const { return consumer * BUFFERS + ring.stage; }
  __device__ __forceinline__ Output *staged() const { return shared.staged<Output>(block()); }

  // Threads take a box each, in an order that spreads the boxes over the warps.
  __device__ __forceinline__ int issuer() const { return thread % 32 * 4 + thread / 32; }
  static_assert(OUT_BOXES <= 128, "one thread for each box");

  template <class Element>
  static __device__ __forceinline__ void put(Element *to, Fragment<Element> values) {
    if constexpr (sizeof(Element) == 2) {
      unsigned words[4];
      memcpy(words, &values, sizeof words);
      lnt::stmatrix<TRANSPOSED>(to, words);
    } else {
      lnt::store_vector(to, values);
    }
  }

  template <class Element>
  static __device__ __forceinline__ Fragment<Scalar> take(const Element *from) {
    Fragment<Element> values;
    if constexpr (sizeof(Element) == 2) {
      unsigned words[4];
      lnt::ldmatrix<TRANSPOSED>(words, from);
      memcpy(&values, words, sizeof words);
    } else {
      values = lnt::load_vector<FRAGMENT>(from);
    }
    return lnt::convert<Scalar>(values);
  }

#if TMA_STORE
  template <class Layout>
  __device__ __forceinline__ auto origin(const Layout &layout, Corner corner) const {
    const int index = BoxesOut(issuer(), 0);
    return box_origin<OUT_CONTIGUOUS>(layout, corner.row + index % 64, corner.column + index / 64,
                                      corner.batch);
  }

  __device__ __forceinline__ unsigned box_address() const {
    return lnt::shared_address(staged() + TileOut(BoxesOut(issuer(), 0)));
  }

  __device__ __forceinline__ void wait_until_free() const {
    if (issuer() < OUT_BOXES)
      lnt::tma_wait_stores_read<BUFFERS - 1>();
    lnt::sync_warpgroup(consumer);
  }

  __device__ __forceinline__ void hand_over(Corner corner) const {
    lnt::fence_shared_for_async();
    lnt::sync_warpgroup(consumer); // A store reads what all four warps wrote.
    if (issuer() < OUT_BOXES) {
      lnt::tma_store(box_address(), result.out, origin(result.out_layout, corner), result.streamed);
      lnt::tma_commit_stores();
    }
  }
#else
  __device__ __forceinline__ void wait_until_free() const {
    shared.drained[block()].wait(ring.parity ^ 1);
    __syncwarp();
  }

  __device__ __forceinline__ void hand_over(Corner) const {
    __syncwarp(); // One lane's arrival publishes the whole warp's writes.
    if (thread % 32 == 0)
      shared.filled[block()].arrive();
  }
#endif

  // Brings c into the block. Each warp then reads only the elements that it will overwrite.
  __device__ __forceinline__ void load_addend(Corner corner) const {
#if TMA_ADDEND
    // The phase cannot end before thread 0 arrives, so bytes may land ahead of being expected.
    const Barrier landed = shared.filled[block()];
    if (thread == 0)
      landed.arrive_expecting(STAGED_BYTES);
    if (issuer() < OUT_BOXES)
      lnt::tma_load(box_address(), result.c, landed, origin(result.c_layout, corner),
                    result.streamed);
    landed.wait(ring.parity);
#else
#pragma unroll 4
    for (int step = 0; step < STAGED_N / 2; step++) {
      const int index = 32 * step + thread % 32;
      const int own_row = thread / 32 * 16 + WalkRow(index), own_column = WalkColumn(index);
      staged()[TileOut(own_row, own_column)] = addend_at(corner, own_row, own_column);
    }
#endif
    __syncwarp();
  }

#if !TMA_ADDEND
  __device__ __forceinline__ Output addend_at(Corner corner, int own_row, int own_column) const {
    const int row = corner.row + own_row, column = corner.column + own_column;
    const Addend *const from = result.c + result.c_layout(row, column, corner.batch);
    return lnt::load_vector<1>(from, result.holds(row, column))[0];
  }
#endif

  // Where this thread's first value belongs. The others lie at constant distances from it. Hidden
  // from the compiler, or it keeps a register for each of them from tile to tile.
  __device__ __forceinline__ Corner own_corner(Corner corner) const {
    corner.row += SumRow(thread, 0), corner.column += SumColumn(thread, 0);
    asm volatile("" : "+r"(corner.row), "+r"(corner.column));
    return corner;
  }

  __device__ __forceinline__ void fetch(Sides &sides, int group) const {
    if constexpr (Fused::fetched_bytes > 0 && !EXACT) {
      const Corner own = own_corner(sides.corner);
#pragma unroll
      for (int i = 0; i < GROUP; i++) {
        const int value = 2 * (group * GROUP + i);
        const int pass = value / (STAGED_N / 2), in_pass = value % (STAGED_N / 2);
        if (value < VALUES)
          result.fused.fetch(sides.pairs[group % 2][i], own.row + SumRow(0, in_pass),
                             own.column + pass * STAGED_N + SumColumn(0, in_pass), own.batch);
      }
    }
  }

  template <class... Fetched>
  __device__ __forceinline__ Finished finished(Sum sum, Scalar addend, Corner own, int value,
                                               const Fetched &...fetched) const {
    return result.fused.result(static_cast<Scalar>(sum), result.alpha, result.beta, addend,
                               own.row + SumRow(0, value), own.column + SumColumn(0, value),
                               own.batch, fetched...);
  }

  template <class Value>
  __device__ __forceinline__ void put_all(const Value *values) const {
#pragma unroll
    for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
      Fragment<Value> some;
#pragma unroll
      for (int i = 0; i < FRAGMENT; i++)
        some[i] = values[fragment * FRAGMENT + i];
      put(staged() + Fragments(thread, fragment), lnt::convert<Output>(some));
    }
  }

#if EXACT
  // Exact integer arithmetic is too long to unroll, so it reworks the staged sums in a loop.
  __device__ __forceinline__ void fill(Sum *sums, Corner corner, Sides &, int) const {
    put_all(sums);
    if (!Fused::active && result.alpha == 1 && result.beta == 0)
      return;
#pragma unroll 1
    for (int value = 0; value < STAGED_N / 2; value++) {
      const int row = SumRow(thread, value), column = SumColumn(thread, value);
      Output &element = staged()[TileOut(row, column)];
      const Scalar addend = result.beta != 0 ? addend_at(corner, row, column) : 0;
      element = lnt::convert<Output>(finished(element, addend, own_corner(corner), value));
    }
  }
#else
  // `first` is the place of the first of the sums among all of the block's.
  template <class Value>
  __device__ __forceinline__ void fill(Value *sums, Corner corner, Sides &sides, int first) const {
    if constexpr (!Fused::active && lnt::is_same<Value, Scalar>) {
      // In place, so that a plain product costs no arithmetic.
      if (result.alpha != 1)
#pragma unroll
        for (int i = 0; i < STAGED_N / 2; i++)
          sums[i] *= result.alpha;
      if (result.beta != 0) {
        load_addend(corner);
#pragma unroll
        for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
          const Fragment<Scalar> addend = take(staged() + Fragments(thread, fragment));
#pragma unroll
          for (int i = 0; i < FRAGMENT; i++)
            sums[fragment * FRAGMENT + i] += result.beta * addend[i];
        }
      }
      put_all(sums);
    } else {
      if (result.beta != 0)
        load_addend(corner);
      const Corner own = own_corner(corner);
#pragma unroll
      for (int fragment = 0; fragment < FRAGMENTS; fragment++) {
        Output *const place = staged() + Fragments(thread, fragment);
        Fragment<Scalar> addends = {};
        if (result.beta != 0)
          addends = take(place);
        Fragment<Finished> values;
#pragma unroll
        for (int i = 0, value = fragment * FRAGMENT; i < FRAGMENT; i++, value++) {
          const int pair = (first + value) / 2, group = pair / GROUP;
          if ((first + value) % (2 * GROUP) == 0)
            fetch(sides, group + 1);
          values[i] = finished(sums[value], addends[i], own, value,
                               sides.pairs[group % 2][pair % GROUP], value % 2);
        }
        put(place, lnt::convert<Output>(values));
      }
    }
  }
#endif

  const Result &result;
  const Shared shared;
  const unsigned consumer;
  unsigned thread;
  lnt::Ring<BUFFERS> ring;
};
