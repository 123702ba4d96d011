// out(i) = src(i), converted, for any two layouts of one size.
//
// Types: Source, Target. Constants: THREADS, and PER_THREAD elements for each of them.
// The layouts arrive reordered so that neighbouring indices are neighbours in out.
extern "C" __global__ void __launch_bounds__(THREADS)
    generic_copy(const Source *__restrict__ src, Target *__restrict__ out,
                 const src_layout_t src_layout, const out_layout_t out_layout) {
  const long long size = out_layout.size<0>();
  const long long first = (long long)blockIdx.x * (THREADS * PER_THREAD) + threadIdx.x;

  // Load everything first, so that the loads are in flight together.
  Source values[PER_THREAD] = {};
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++)
    if (first + i * THREADS < size)
      values[i] = src[src_layout(first + i * THREADS)];

#pragma unroll
  for (int i = 0; i < PER_THREAD; i++)
    if (first + i * THREADS < size)
      out[out_layout(first + i * THREADS)] = lnt::convert<Target>(values[i]);
}
