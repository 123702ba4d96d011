// A ring of tiles in shared memory, which one thread fills by TMA and warpgroups read. sm_90.
#pragma once
#include "lunatile/tma.cuh"

namespace lnt {

// Tile comes from lt.tma_tile. Each thread has its own Pipeline over the same memory, and with it
// its own place in the ring: the producer calls load, and readers call wait and release in turn.
template <class Tile, unsigned Stages>
class Pipeline {
public:
  static constexpr unsigned bytes = Stages * Tile::bytes;
  using Barriers = unsigned long long[2 * Stages]; // Declare one __shared__.

  __device__ __forceinline__ Pipeline(unsigned tiles, Barriers &barriers)
      : tiles(tiles), full{shared_address(barriers)}, empty(full[Stages]) {}

  // For one thread. Follow with publish_barriers() and a block barrier.
  __device__ __forceinline__ void init(unsigned reading_warpgroups) const {
    for (unsigned stage = 0; stage < Stages; stage++) {
      full[stage].init(1);
      empty[stage].init(reading_warpgroups);
    }
  }

  // Waits for a free stage, and starts loading the tile with that corner into it.
  template <class... Index>
  __device__ __forceinline__ void load(const TensorMap &map, Index... corner) {
    empty[ring.stage].wait(ring.parity ^ 1);
    Tile::load(tiles + ring.stage * Tile::bytes, map, full[ring.stage], corner...);
    ring.advance();
  }

  // Waits for the next tile to land, and gives its address.
  __device__ __forceinline__ unsigned wait() const {
    full[ring.stage].wait(ring.parity);
    return tiles + ring.stage * Tile::bytes;
  }

  // Hands that tile back. The whole warpgroup calls it, after the wgmma_wait for the tile's MMAs.
  __device__ __forceinline__ void release() {
    if (threadIdx.x % 128 == 0)
      empty[ring.stage].arrive();
    ring.advance();
  }

private:
  static_assert(Tile::bytes % 128 == 0, "TMA needs every stage to start on 128 bytes");
  unsigned tiles;
  Barrier full, empty; // For each stage: its tile has landed; every reader has finished with it.
  Ring<Stages> ring;
};

} // namespace lnt
