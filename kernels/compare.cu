// Finds the first place where two arrays disagree.
//
// Types: Part, a real type. Constants: THREADS.
// Values agree if their bits do. Unless `exact`, so do two NaNs and numbers within the tolerance.
extern "C" __global__ void __launch_bounds__(THREADS)
    compare(const void *got, const void *expected, unsigned long long *first, long long count,
            double relative, double absolute, int exact) {
  const long long step = (long long)gridDim.x * THREADS;
  for (long long i = (long long)blockIdx.x * THREADS + threadIdx.x; i < count; i += step) {
    const Part pair[2] = {((const Part *)got)[i], ((const Part *)expected)[i]};
    const unsigned char *bytes = (const unsigned char *)pair;
    bool same = true;
#pragma unroll
    for (int byte = 0; byte < sizeof(Part); byte++)
      same &= bytes[byte] == bytes[sizeof(Part) + byte];
    if (same)
      continue;

    const double x = lnt::convert<double>(pair[0]), y = lnt::convert<double>(pair[1]);
    const bool close = isfinite(y) && fabs(x - y) <= absolute + relative * fabs(y);
    if (exact || !(close || (isnan(x) && isnan(y)))) {
      atomicMin(first, (unsigned long long)i);
      return;
    }
  }
}
