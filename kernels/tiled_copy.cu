// out(c) = src(c), converted, a tile for each block. The tile is read in the source's order and
// written in the destination's, through shared memory. docs/copy.md describes the scheme, and
// lua/lunatile/families/copy/build.lua defines every name used here.
//
// On either side a tile is a set of rows, each a run of memory. No tile overhangs: the last one
// along a mode moves back, and writes some elements that its neighbour writes too. Only where a
// whole extent turns out shorter than the tile is the tile CLIPPED.
#include "lunatile/cp_async.cuh"
#include "lunatile/vector.cuh"

constexpr unsigned CHUNK = 16 / sizeof(Source); // Elements in one load.

extern __shared__ __align__(128) unsigned char staged[];

using Values = lnt::Vector<Source, VECTOR>;

// The extents of a flat layout, compiled in.
template <unsigned FIRST, unsigned... REST>
struct Extents<FIRST, REST...> {
  static constexpr unsigned first = FIRST;

  // The offset of a row, from strides that arrive at run time.
  static __forceinline__ Index offset(const lnt::Leaf *leaves, unsigned row) {
    if constexpr (sizeof...(REST) == 0)
      return Index(row) * Index(leaves->stride);
    else
      return Index(row % FIRST) * Index(leaves->stride) +
             Extents<REST...>::offset(leaves + 1, row / FIRST);
  }

  // Whether a row lies within the extents that arrive at run time.
  static __forceinline__ bool inside(const lnt::Leaf *leaves, unsigned row) {
    if constexpr (!CLIPPED)
      return true;
    else if constexpr (sizeof...(REST) == 0)
      return row < unsigned(leaves->extent);
    else
      return (row % FIRST < unsigned(leaves->extent)) &
             Extents<REST...>::inside(leaves + 1, row / FIRST);
  }

  // What GatherRun(position) has beyond position * GatherRun(1): a constant for each carry between
  // modes. That takes two multiplications a mode, and is exact for positions below 2^16.
  template <unsigned WEIGHT = 1>
  static __forceinline__ int carries(unsigned position) {
    if constexpr (sizeof...(REST) == 0) {
      return 0;
    } else {
      constexpr unsigned NEXT = WEIGHT * FIRST;
      constexpr int JUMP = GatherRun(NEXT) - int(FIRST) * GatherRun(WEIGHT);
      return int(__umulhi(position, ~0u / NEXT + 1)) * JUMP +
             Extents<REST...>::template carries<NEXT>(position);
    }
  }
};

// Calls action(item) for this thread's share of 0..COUNT-1.
template <unsigned COUNT, int UNROLL, class Action>
__forceinline__ void for_each_item(Action action) {
#pragma unroll UNROLL
  for (unsigned first = 0; first < COUNT; first += THREADS)
    if (COUNT % THREADS == 0 || first + threadIdx.x < COUNT)
      action(first + threadIdx.x);
}

// How many elements of T lie between a multiple of COUNT of them and this one.
template <unsigned COUNT, class T>
__forceinline__ unsigned misalignment(const T *base, Index offset) {
  return (unsigned(reinterpret_cast<unsigned long long>(base) / sizeof(T)) + unsigned(offset)) %
         COUNT;
}

__forceinline__ Source *shared_address(unsigned offset) {
  return reinterpret_cast<Source *>(staged + Swizzle(offset * unsigned(sizeof(Source))));
}

// GatherRun, in fewer instructions.
__forceinline__ int along_run(unsigned position) {
  if constexpr (OUT_RUN + VECTOR < 1 << 16)
    return int(position) * GatherRun(1) + RunExtents::carries(position);
  else
    return GatherRun(position);
}

// The source's values for VECTOR elements of a destination row, from `position` on. The element at
// position p is staged at row_start(p) + GatherRun(p), where row_start is constant unless DRIFTING.
template <class RowStart>
__forceinline__ Values gather(RowStart row_start, unsigned position) {
  Values values;
  if constexpr (SLIDING) {
    // They are neighbours at any alignment: read whole words, and shift them into place.
    constexpr int WORDS = (sizeof values + 3) / 4;
    const unsigned byte = (row_start(position) + position) * sizeof(Source);
    unsigned words[WORDS + 1];
#pragma unroll
    for (int i = 0; i <= WORDS; i++) {
      // The word after the values may not have been loaded.
      const unsigned at = byte + (i < WORDS ? 4 * i : unsigned(sizeof values) - 1);
      words[i] = *reinterpret_cast<unsigned *>(staged + Swizzle(at / 4 * 4));
    }
#pragma unroll
    for (int i = 0; i < WORDS; i++)
      words[i] = __funnelshift_r(words[i], words[i + 1], 8 * byte);
    memcpy(&values, words, sizeof values);
  } else if constexpr (!SEPARABLE && !DRIFTING && VECTOR > 2 && RunExtents::first >= VECTOR) {
    // They cross the end of the run's first mode at most once, so they lie on two lines.
    const int before = RunExtents::first - position % RunExtents::first;
    const unsigned first = row_start(0) + along_run(position);
    const unsigned second = row_start(0) + along_run(position + before) - before * GatherRun(1);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
      values[i] = *shared_address((i < before ? first : second) + i * GatherRun(1));
  } else {
#pragma unroll
    for (int i = 0; i < VECTOR; i += COMMON) {
      const int offset = SEPARABLE ? GatherRun(position) + GatherRun(i) : along_run(position + i);
      const auto common =
          lnt::load_vector<COMMON>(shared_address(row_start(position + i) + offset));
#pragma unroll
      for (int j = 0; j < COMMON; j++)
        values[i + j] = common[j];
    }
  }
  return values;
}

// tiles maps a block's index along each mode to a coordinate, and the corners map the coordinate of
// a tile's first element to its offset, less the origin. Each box maps (position, row) to an
// offset from there, and has the clipped extents. If DRIFTING, the source's has two more modes,
// which map the destination's (position, row) to the offset of a source row.
extern "C" __global__ void __launch_bounds__(THREADS)
    tiled_copy(const Source *src, Target *out, const tiles_t tiles, const src_corners_t src_corners,
               const out_corners_t out_corners, const src_box_t src_box, const out_box_t out_box,
               long long src_origin, long long out_origin, int halo_mode) {
  const int src_run = CLIPPED ? src_box.size<0>() : SRC_RUN;
  const int out_run = CLIPPED ? out_box.size<0>() : OUT_RUN;
  const lnt::Leaf *src_rows = &src_box.leaf<1>(0), *out_rows = &out_box.leaf<1>(0);

  // Find the tile.
  Index src_tile = src_origin, out_tile = out_origin;
  bool owns_head = true, owns_tail = true;
  unsigned block = blockIdx.x;
#pragma unroll
  for (int mode = 0; mode < GRID_MODES; mode++) {
    const lnt::Leaf &along = tiles.leaves[mode];
    const unsigned rest = mode + 1 < GRID_MODES ? along.divide(block) : 0;
    const Index last = Index(out_corners.leaves[mode].extent) - 1;
    const Index corner =
        min(Index(block - rest * unsigned(along.extent)) * Index(along.stride), last);
    src_tile += corner * Index(src_corners.leaves[mode].stride);
    out_tile += corner * Index(out_corners.leaves[mode].stride);
    if (HALO && mode == halo_mode)
      owns_head = corner == 0, owns_tail = corner == last;
    block = rest;
  }

  // Load the aligned chunks that cover each source row. Strides in shared memory equal the
  // source's modulo CHUNK, so a chunk is aligned there too. If DRIFTING they are multiples of
  // CHUNK, and each row has a phase of its own.
  const unsigned phase = SRC_ALIGNED ? 0 : misalignment<CHUNK>(src, src_tile);
  for_each_item<SRC_ROWS * CHUNKS, 8>([&](unsigned item) {
    const unsigned row = item / CHUNKS;
    if (!SrcRows::inside(src_rows, row))
      return;
    const Index src_row = SrcRows::offset(src_rows, row);
    const unsigned row_start =
        StagedRow(row) + (DRIFTING ? (phase + unsigned(src_row)) % CHUNK : phase);
    const int position = item % CHUNKS * CHUNK - (SRC_ALIGNED ? 0 : row_start % CHUNK);
    // Clipping takes the end off a run, or the start if the run goes BACKWARDS.
    const bool is_wanted = CLIPPED && BACKWARDS
                               ? position < SRC_RUN && position + int(CHUNK) > SRC_RUN - src_run
                               : position < src_run;
    if ((SRC_ALIGNED && !CLIPPED) || is_wanted)
      lnt::cp_async<16, false, PREFETCH>(shared_address(row_start + position),
                                         src + src_corners.outer(src_tile + src_row + position));
  });
  lnt::cp_async_fence();
  lnt::cp_async_wait<0>();
  __syncthreads(); // Threads gather what others loaded.

  // A ragged row's body lies between multiples of GRAIN in memory. With a halo, it runs on to where
  // the next tile's body starts, so no sector is written in two parts.
  const auto body_begin = [&](Index row) { return -misalignment<GRAIN>(out, row) % GRAIN; };
  const auto body_end = [&](Index row) {
    return owns_tail ? out_run - misalignment<GRAIN>(out, row + out_run)
                     : OUT_STEP + body_begin(row + OUT_STEP);
  };
  const auto start_of = [&](unsigned row) {
    return [&, row](unsigned position) -> unsigned {
      unsigned shift = phase;
      if constexpr (DRIFTING)
        shift = (shift + unsigned(OutRows::offset(&src_box.leaf<3>(0), row)) +
                 unsigned(RunExtents::offset(&src_box.leaf<2>(0), position))) %
                CHUNK;
      return shift + GATHER_ORIGIN + GatherRow(row);
    };
  };

  // Store the bodies. That of a clipped row may end before it starts.
  for_each_item<OUT_ROWS * VECTORS, UNROLL_STORES>([&](unsigned item) {
    const unsigned row = StoreRow(item);
    if (!OutRows::inside(out_rows, row))
      return;
    const Index out_row = out_tile + OutRows::offset(out_rows, row);
    const unsigned position = StorePosition(item) + (RAGGED ? body_begin(out_row) : 0);
    if (!(RAGGED || CLIPPED) || int(position) < int(body_end(out_row)))
      lnt::store_vector(out + out_corners.outer(out_row + Index(position)),
                        lnt::convert<Target>(gather(start_of(row), position)));
  });

  // Store what lies before and after them, an element at a time.
  if (RAGGED && (owns_head || owns_tail))
    for_each_item<OUT_ROWS * 2 * GRAIN, 1>([&](unsigned item) {
      const unsigned row = item / (2 * GRAIN), step = item % GRAIN;
      if (!OutRows::inside(out_rows, row))
        return;
      const bool is_tail = item / GRAIN % 2;
      const Index out_row = out_tile + OutRows::offset(out_rows, row);
      const unsigned position = is_tail ? body_end(out_row) + step : step;
      const bool is_owned = is_tail ? owns_tail : owns_head && position < body_begin(out_row);
      if (is_owned && position < unsigned(out_run))
        out[out_corners.outer(out_row + Index(position))] =
            lnt::convert<Target>(*shared_address(start_of(row)(position) + along_run(position)));
    });
}
