// The copy suite's peer: moves bytes in order, one 16-byte vector a thread.
extern "C" __global__ void stream_copy(const uint4 *__restrict__ src, uint4 *__restrict__ out,
                                       long long bytes) {
  const long long thread = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (thread < bytes / 16)
    out[thread] = src[thread];

  // The first threads also take a byte each of the last, partial vector.
  if (thread < bytes % 16) {
    const long long byte = bytes - 1 - thread;
    ((char *)out)[byte] = ((const char *)src)[byte];
  }
}
