// out = x / sqrt(mean(x^2) + epsilon) * weight, along each row. rmsnorm.lua says which thread takes
// which elements; LANES consecutive threads share a row. Elements past an edge read as zero.
#include "lunatile/reduce.cuh"

using namespace lnt;

extern "C" __global__ void __launch_bounds__(X.threads)
    rmsnorm(const Element *__restrict__ x, const Element *__restrict__ weight,
            Element *__restrict__ out, float epsilon) {
  constexpr int STEPS = X.extent(3);      // The modes are (vector, 1, 1, step along the row).
  constexpr int UNROLLED = 24 / X.vector; // So many steps fit in registers.
  auto values = Floats(), weights = Floats();

  float squares = 0;
#pragma unroll UNROLLED
  for (int step = 0; step < STEPS; step++) {
    copy(X(x)(_, 0, 0, step), values);
    for (int i = 0; i < size(values); i++)
      squares += values(i) * values(i);
  }
  const float scale = rsqrtf(block_sum<LANES>(squares) / WIDTH + epsilon);

  // The row is read again, unless the compiler has kept it in registers, so none is too wide.
#pragma unroll UNROLLED
  for (int step = 0; step < STEPS; step++) {
    copy(X(x)(_, 0, 0, step), values);
    copy(Weight(weight)(_, 0, step), weights);
    for (int i = 0; i < size(values); i++)
      values(i) *= scale * weights(i);
    copy(values, Out(out)(_, 0, 0, step));
  }
}
