// x *= alpha, for a row-major matrix with COLUMNS columns. Each block scales one tile.
// scale.lua supplies the constants, and Tile: (thread, value) -> offset from the tile's corner.
extern "C" __global__ void __launch_bounds__(THREADS) scale(lnt::bf16 *x, float alpha) {
  lnt::bf16 *corner = x + blockIdx.y * TILE_ROWS * COLUMNS + blockIdx.x * TILE_COLUMNS;
#pragma unroll
  for (int value = 0; value < TILE_ROWS * TILE_COLUMNS / THREADS; value++) {
    lnt::bf16 &element = corner[Tile(threadIdx.x, value)];
    element = lnt::convert<lnt::bf16>(alpha * lnt::convert<float>(element));
  }
}
