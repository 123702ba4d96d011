// out(i) = value, for any layout.
//
// Types: Target. Constants: THREADS, and PER_THREAD elements for each of them.
// The layout arrives reordered so that neighbouring indices are neighbours in out.
extern "C" __global__ void __launch_bounds__(THREADS)
    generic_fill(Target *out, const Target value, const out_layout_t out_layout) {
  const long long first = (long long)blockIdx.x * (THREADS * PER_THREAD) + threadIdx.x;
  const long long end = min(first + THREADS * PER_THREAD, (long long)out_layout.size<0>());
#pragma unroll 1
  for (long long i = first; i < end; i += THREADS)
    out[out_layout(i)] = value;
}
