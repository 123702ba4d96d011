// d = a * transpose(b), with cp.async, ldmatrix and mma.sync. gemm_sm80.lua owns the tiling.
using namespace lnt;

extern "C" __global__ void __launch_bounds__(GlobalA.threads)
    gemm_sm80(const bf16 *a, const bf16 *b, bf16 *d) {
  auto tAgA = GlobalA(a); // (CPY, CPY_M, CPY_K, tile of K)
  auto tAsA = FillA();    // (CPY, CPY_M, CPY_K, stage)
  auto tBgB = GlobalB(b);
  auto tBsB = FillB();

  auto tCrA = FragmentA(); // (MMA, MMA_M, MMA_K)
  auto tCrB = FragmentB(); // (MMA, MMA_N, MMA_K)
  auto tCrC = FragmentC(); // (MMA, MMA_M, MMA_N), which starts at zero

  auto tXsA = ReadA();        // (CPY, CPY_M, MMA_K, stage)
  auto tXrA = RetiledA(tCrA); // (CPY, CPY_M, MMA_K)
  auto tXsB = ReadB();
  auto tXrB = RetiledB(tCrB);

  constexpr int TILES = size<3>(tAgA), STAGES = size<3>(tAsA), STEPS = size<2>(tCrA);
  static_assert(STAGES >= 2 && STEPS >= 2, "one of each is filled while another is in use");

  // Every call ends a group, even an empty one, so that waits can count them.
  auto fetch = [&](int tile) {
    if (tile < TILES) {
      copy(tAgA(_, _, _, tile), tAsA(_, _, _, tile % STAGES));
      copy(tBgB(_, _, _, tile), tBsB(_, _, _, tile % STAGES));
    }
    cp_async_fence();
  };
  auto load = [&](int tile, int step) {
    if (step == 0) {
      cp_async_wait<STAGES - 2>();
      __syncthreads(); // This tile has arrived, and no thread still reads the one before it.
    }
    copy(tXsA(_, _, step, tile % STAGES), tXrA(_, _, step));
    copy(tXsB(_, _, step, tile % STAGES), tXrB(_, _, step));
  };

  for (int tile = 0; tile < STAGES - 1; tile++)
    fetch(tile);
  load(0, 0);

  // While one step multiplies, the next one's operands and a later tile are on their way.
#pragma unroll 1
  for (int tile = 0; tile < TILES; tile++) {
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      if (step + 1 < STEPS)
        load(tile, step + 1);
      else
        load(tile + 1, 0); // After the last tile, these values go unused.
      if (step == 0)
        fetch(tile + STAGES - 1);
      gemm(tCrA(_, _, step), tCrB(_, _, step), tCrC);
    }
  }
  copy(tCrC, GlobalD(d));
}
