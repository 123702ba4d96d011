// Part of fused.cuh: how an epilogue reads its tensors.
#pragma once
#include "lunatile/in_flight.cuh"

// A tensor with out's (m, n, batch) coordinates. Bit i of Varies says that it depends on mode i.
// Its mode Dense, if not -1, is one run of memory, and one load takes up to WidthM elements along m
// or WidthN along n.
//
// One that IsFetched is loaded ahead of its use, and never past its edges. Any other is read where
// it is used, so that the compiler merges the loads of a broadcast.
template <class Element, class Layout, int Varies, bool IsFetched, int Dense, int WidthM,
          int WidthN>
struct SideTensor {
  const Element *data;
  const Layout &layout;

  static constexpr int fetched_bytes = IsFetched ? sizeof(Element) : 0;

  template <int Mode, int Count>
  static constexpr int width_of = Count < (Mode == 0 ? WidthM : WidthN) ? Count
                                  : Mode == 0                           ? WidthM
                                                                        : WidthN;

  // Count neighbours along a mode, of which the first is at a multiple of Count.
  template <int Mode, int Count, bool = IsFetched>
  struct Run {
    static constexpr int width = width_of<Mode, Count>;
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
    __device__ __forceinline__ Element get(const SideTensor &side, int i, Index m, Index n,
                                           Index batch) const {
      constexpr int width = width_of<Mode, Count>;
      (Mode == 0 ? m : n) -= i % width;
      const long long offset = side.clamped<0>(m, Mode == 0 ? width : 1) +
                               side.clamped<1>(n, Mode == 1 ? width : 1) +
                               side.clamped<2>(batch, 1);
      if constexpr (width == 1)
        return side.data[side.layout.outer(offset)];
      else
        return lnt::load_vector<width>(side.data + side.layout.outer(offset))[i % width];
    }
  };

  // Threads bring the lines of a tile into L2 together.
  template <int Rows, int Columns, int Threads>
  __device__ __forceinline__ void prefetch(int m, int n, int batch, int thread) const {
    if constexpr (IsFetched && Dense >= 0) {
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
  __device__ __forceinline__ long long clamped(Index index, int width) const {
    const Index last = static_cast<Index>(layout.template size<Mode>() - width);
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
