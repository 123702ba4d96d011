// Part of hopper_gemm.cu: which tiles a block takes, and where their boxes lie in the tensor maps.
#pragma once

// The first element of a tile of the result. When K is split, each batch of the operands has one
// batch of the result for each share.
struct Corner {
  int row, column, batch;
};

// Numbers the clusters' tiles so that those running together share operands in L2: down a band of
// rows, then across, with every other band running backwards.
struct Schedule {
  unsigned rows, columns, count, band, shares;
  int k_tiles; // In each share. The last may overhang, and reads zeros there.

  __device__ __forceinline__ Schedule(const a_layout_t &a, const b_layout_t &b, unsigned band,
                                      unsigned shares)
      : rows(ceil_div(a.size<0>(), CLUSTER_M * TILE_M)),
        columns(ceil_div(b.size<0>(), CLUSTER_N * TILE_N)),
        count(rows * columns * shares * static_cast<unsigned>(a.size<2>())), band(min(band, rows)),
        shares(shares), k_tiles(ceil_div(ceil_div(a.size<1>(), TILE_K), shares)) {}

  static __device__ __forceinline__ unsigned first() { return blockIdx.x / CLUSTER; }
  static __device__ __forceinline__ unsigned step() { return gridDim.x / CLUSTER; }

  __device__ __forceinline__ Corner corner(unsigned tile) const {
    const unsigned batch = tile / (rows * columns), within = tile % (rows * columns);
    const unsigned number = within / (band * columns), place = within % (band * columns);
    const unsigned height = min(band, rows - number * band);
    const unsigned row = number * band + place % height;
    const unsigned column = number % 2 ? columns - 1 - place / height : place / height;
    const unsigned rank = blockIdx.x % CLUSTER;
    return {static_cast<int>((row * CLUSTER_M + rank % CLUSTER_M) * TILE_M),
            static_cast<int>((column * CLUSTER_N + rank / CLUSTER_M) * TILE_N),
            static_cast<int>(batch)};
  }

  __device__ __forceinline__ int input_batch(Corner corner) const { return corner.batch / shares; }
  __device__ __forceinline__ int first_k(Corner corner) const {
    return corner.batch % shares * k_tiles * TILE_K;
  }

private:
  static __device__ __forceinline__ unsigned ceil_div(unsigned a, unsigned b) {
    return (a + b - 1) / b;
  }
};

// A map has a dimension for each leaf of the layout: the first leaf of the contiguous mode, that of
// the other matrix mode, and then the rest in order. A sixth is a batch of one, and is left out.
template <int ContiguousMode, class Layout>
__device__ __forceinline__ auto box_origin(const Layout &layout, int row, int column, int batch) {
  constexpr int ROW = Layout::template leaf_count<0>(), COLUMN = Layout::template leaf_count<1>();
  constexpr int LEAVES = ROW + COLUMN + Layout::template leaf_count<2>();
  int at[LEAVES];
  layout.template coordinates<0>(at, row);
  layout.template coordinates<1>(at + ROW, column);
  layout.template coordinates<2>(at + ROW + COLUMN, batch);

  constexpr int RANK = LEAVES < 5 ? LEAVES : 5;
  lnt::BoxOrigin<RANK> origin = {};
  origin.at[ContiguousMode] = at[0];
  origin.at[1 - ContiguousMode] = at[ROW];
#pragma unroll
  for (int i = 2; i < RANK; i++)
    origin.at[i] = at[i <= ROW ? i - 1 : i];
  return origin;
}

// The same for the images of a convolution. The layout's rows are (windows along each position,
// image) and its columns (channel, offsets along each position), with strides that count pixels.
template <class Layout>
__device__ __forceinline__ auto window_origin(const Layout &layout, int row, int column) {
  constexpr int POSITIONS = Layout::template leaf_count<0>() - 1;
  int window[POSITIONS + 1], within[POSITIONS + 1];
  layout.template coordinates<0>(window, row);
  const bool overhangs = column >= static_cast<int>(layout.template size<1>());
  layout.template coordinates<1>(within, overhangs ? 0 : column);

  // Past K, a channel that does not exist reads as zero.
  lnt::WindowOrigin<POSITIONS + 2> origin = {};
  origin.at[0] = overhangs ? static_cast<int>(layout.template leaf<1>(0).extent) : within[0];
  origin.at[POSITIONS + 1] = window[POSITIONS];
  constexpr int PADDING[3] = {PADDING_0, PADDING_1, PADDING_2};
#pragma unroll
  for (int i = 0; i < POSITIONS; i++) {
    origin.at[i + 1] = window[i] * static_cast<int>(layout.template leaf<0>(i).stride) - PADDING[i];
    origin.offset[i] = within[i + 1] * static_cast<int>(layout.template leaf<1>(i + 1).stride);
  }
  return origin;
}
