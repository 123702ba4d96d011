// out = alpha * a * transpose(b) + beta * c in f32, tiled by family.lua. The partitions of global
// memory are parameters, so one compilation serves every size.
using namespace lnt;

extern "C" __global__ void __launch_bounds__(FillA.threads)
    my_sgemm(const float *a, const float *b, float *out, const float *c, float alpha, float beta,
             GlobalA_t GlobalA, GlobalB_t GlobalB, GlobalOut_t GlobalOut, GlobalC_t GlobalC) {
  auto tAgA = GlobalA(a); // (CPY, CPY_M, CPY_K, tile of K)
  auto tBgB = GlobalB(b);
  auto sums = Sums();

  for (int tile = 0; tile < size<3>(tAgA); tile++) {
    copy(tAgA(_, _, _, tile), FillA());
    copy(tBgB(_, _, _, tile), FillB());
    cp_async_fence();
    cp_async_wait<0>();
    __syncthreads(); // Every thread's part of the tile has arrived.
    gemm(ReadA(), ReadB(), sums);
    __syncthreads(); // No thread still reads the tile.
  }

  if (beta != 0)
    axpby(beta, GlobalC(c), alpha, sums);
  axpby(beta != 0 ? 1.0f : alpha, sums, 0.0f, GlobalOut(out));
}
