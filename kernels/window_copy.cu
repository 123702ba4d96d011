// out(c) = src(c) where src has that coordinate, and zero elsewhere: it pads a tensor, or crops
// one.
//
// Type: Element. Constants: THREADS, and PER_THREAD elements for each of them. Both layouts have
// one mode of LEAVES leaves, which correspond, and are ordered so that neighbours stay together.
// A block that lies wholly past out does nothing, so the launch is elastic.

// Splits an index of out into coordinates, and gives its offset on both sides.
template <class Unsigned>
__device__ __forceinline__ bool locate(long long &from, long long &to, Unsigned index,
                                       const src_layout_t &src, const out_layout_t &out) {
  bool inside = true;
  from = to = 0;
#pragma unroll
  for (int i = 0; i < LEAVES; i++) {
    const Unsigned rest = i + 1 < LEAVES ? out.leaves[i].divide(index) : 0;
    const long long coordinate = index - rest * Unsigned(out.leaves[i].extent);
    inside = inside && coordinate < src.leaves[i].extent;
    from += coordinate * src.leaves[i].stride;
    to += coordinate * out.leaves[i].stride;
    index = rest;
  }
  return inside;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    window_copy(const Element *__restrict__ src, Element *__restrict__ out,
                const src_layout_t src_layout, const out_layout_t out_layout) {
  const unsigned long long size = out_layout.size<0>();
  const unsigned long long first = 1ull * blockIdx.x * (THREADS * PER_THREAD) + threadIdx.x;

  // Load everything first, so that the loads are in flight together.
  Element values[PER_THREAD] = {};
  long long to[PER_THREAD];
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++) {
    const unsigned long long index = first + i * THREADS;
    long long from;
    const bool inside = size >> 31 ? locate(from, to[i], index, src_layout, out_layout)
                                   : locate(from, to[i], unsigned(index), src_layout, out_layout);
    if (index < size && inside)
      values[i] = src[from];
  }

#pragma unroll
  for (int i = 0; i < PER_THREAD; i++)
    if (first + i * THREADS < size)
      out[to[i]] = values[i];
}
