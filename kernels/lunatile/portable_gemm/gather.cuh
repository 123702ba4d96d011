// Moves successive tiles of one operand from any layout into stages, with zeros for whatever lies
// outside the operand or its padding's bounds.
//
// A thread moves a vector at each pair of its Input::ROWS rows and Input::DEPTHS values of k, which
// Input::row and Input::depth give. Offsets add across modes, so a row's share is found once and
// k's once for each tile. Input also has:
//   Stored, Element  the types in memory and in the stage
//   Offset           an integer that holds k's share, and any position
//   ALONG, VECTOR    the mode that vectors run along, and their length
//   DENSE            within a tile, that mode has the stride 1
//   RAGGED           that mode may end inside a vector
//   ASYNC            cp.async moves the vectors; otherwise they pass through registers, a tile
//   ahead COMPOSED         the layout has an outer stage
#pragma once
#include "lunatile/cp_async.cuh"
#include "lunatile/in_flight.cuh"
#include "lunatile/portable_gemm/stage.cuh"

// An operand's padding, as a list. An element is zero unless, for every item, its position less
// `low` lies from 0 to length - 1.
struct Unbounded {
  static constexpr int COUNT = 0;
};
template <class Position, class Rest>
struct Bounded {
  static constexpr int COUNT = 1 + Rest::COUNT;
  const Position &position;
  long long low, length;
  Rest rest;
};

template <class Input, class Layout, class Bounds>
class Gather {
  using Stored = typename Input::Stored;
  using Offset = typename Input::Offset;
  static constexpr int ROWS = Input::ROWS, COUNT = ROWS * Input::DEPTHS, VECTOR = Input::VECTOR;
  static constexpr int BYTES = VECTOR * sizeof(Stored);

public:
  __device__ __forceinline__ Gather(const Stored *data, const Layout &layout, const Bounds &bounds,
                                    int first_row, int first_k, int end_k, int batch)
      : data(data), layout(layout), bounds(bounds), k(first_k + Input::depth(threadIdx.x, 0)),
        end_k(end_k) {
    const int row = first_row + Input::row(threadIdx.x, 0);
    rows_left = int(layout.template size<0>()) - row;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      long long start = layout.template mode<0>(row + Input::row(0, i) - dense_row(i)) +
                        layout.template mode<2>(batch);
      if constexpr (!Input::COMPOSED)
        start = reinterpret_cast<long long>(data + start);
      asm("" : "+l"(start)); // Or the compiler adds up its parts again for every tile.
      row_starts[i] = start;
      place_row(bounds, i, row + Input::row(0, i), batch);
    }
    if constexpr (!Input::ASYNC)
      load();
  }

  // Starts one of `parts` equal parts of the next tile. All must start before it finishes.
  __device__ __forceinline__ void start(char *stage, int part, int parts) const {
    if constexpr (Input::ASYNC) {
#pragma unroll
      for (int value = 0; value < COUNT; value++)
        if (value * parts / COUNT == part)
          copy(locate<Input>(stage, value), value % ROWS, value / ROWS);
    }
  }

  // The tile is whole once the copies so far have completed.
  __device__ __forceinline__ void finish(char *stage) {
    k += TILE_K;
    if constexpr (!Input::ASYNC) {
#pragma unroll
      for (int value = 0; value < COUNT; value++)
        held[value].store(reinterpret_cast<typename Input::Element *>(locate<Input>(stage, value)));
      load();
    }
  }

private:
  const Stored *const data;
  const Layout &layout;
  const Bounds bounds;
  int k, rows_left;
  const int end_k;
  long long row_starts[ROWS]; // Addresses, or under an outer stage the shares of row and batch.
  Offset row_positions[Bounds::COUNT + 1][ROWS];
  InFlight<Stored, VECTOR> held[COUNT];

  // The part of a step from the thread's first vector that is known to be its own offset.
  static __device__ constexpr int dense_row(int i) {
    return Input::DENSE && Input::ALONG == 0 ? Input::row(0, i) : 0;
  }
  static __device__ constexpr int dense_depth(int j) {
    return Input::DENSE && Input::ALONG == 1 ? Input::depth(0, j) : 0;
  }

  template <int BOUND = 0, class List>
  __device__ __forceinline__ void place_row(const List &list, int i, int row, int batch) {
    if constexpr (BOUND < Bounds::COUNT) {
      row_positions[BOUND][i] = Offset(list.position.template mode<0>(row) +
                                       list.position.template mode<2>(batch) - list.low);
      place_row<BOUND + 1>(list.rest, i, row, batch);
    }
  }

  template <int BOUND = 0, class List>
  __device__ __forceinline__ bool within(const List &list, int i, int j) const {
    if constexpr (BOUND < Bounds::COUNT) {
      const Offset position =
          row_positions[BOUND][i] + Offset(list.position.template mode<1>(k + Input::depth(0, j)));
      const bool holds = sizeof(Offset) == 4 ? unsigned(position) < unsigned(list.length)
                                             : (position >= 0) & (position < list.length);
      return holds & within<BOUND + 1>(list.rest, i, j);
    } else {
      return true;
    }
  }

  __device__ __forceinline__ bool inside(int i, int j) const {
    return (Input::row(0, i) < rows_left) & (Input::depth(0, j) < end_k - k) & within(bounds, i, j);
  }

  __device__ __forceinline__ const Stored *address(int i, int j) const {
    const Offset k_share = Offset(layout.template mode<1>(k + Input::depth(0, j) - dense_depth(j)));
    const int dense = dense_row(i) + dense_depth(j);
    if constexpr (Input::COMPOSED)
      return data + layout.outer(row_starts[i] + k_share + dense);
    else
      return reinterpret_cast<const Stored *>(row_starts[i]) + k_share + dense;
  }

  __device__ __forceinline__ void copy(char *to, int i, int j) const {
    if constexpr (Input::RAGGED) {
      const int left =
          Input::ALONG == 0 ? rows_left - Input::row(0, i) : end_k - k - Input::depth(0, j);
      const int count = inside(i, j) ? min(left, VECTOR) : 0;
      lnt::cp_async_part<BYTES>(to, address(i, j), count * sizeof(Stored));
    } else {
      lnt::cp_async<BYTES>(to, address(i, j), inside(i, j));
    }
  }

  __device__ __forceinline__ void load() {
#pragma unroll
    for (int value = 0; value < COUNT; value++)
      held[value].load(address(value % ROWS, value / ROWS), inside(value % ROWS, value / ROWS));
  }
};
