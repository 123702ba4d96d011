// out = alpha * a * transpose(b) + beta * c for each of many small f32 matrices, tiled by
// family.lua.
using namespace lnt;

extern "C" __global__ void __launch_bounds__(GlobalOut.threads)
    small_products(const float *a, const float *b, float *out, const float *c, float alpha,
                   float beta) {
  auto rows_a = Rows(), rows_b = Rows(); // For each of the thread's results, a row of each.
  copy(GlobalA(a), rows_a);
  copy(GlobalB(b), rows_b);

  auto sums = Sums();
#pragma unroll
  for (int i = 0; i < size(rows_a); i++)
    sums(i / SIDE) += rows_a(i) * rows_b(i);

  if (beta != 0)
    axpby(beta, GlobalC(c), alpha, sums);
  axpby(beta != 0 ? 1.0f : alpha, sums, 0.0f, GlobalOut(out));
}
