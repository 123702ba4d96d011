// dst = src, where the two layouts differ. transpose.lua says which thread moves which element.
using namespace lnt;

// Each thread writes the elements that it read.
extern "C" __global__ void __launch_bounds__(Load.threads) transpose(const float *src, float *dst) {
  auto values = Values();
  copy(Load(src), values);
#if STAGED
  // Or the block's tile passes through shared memory, and the threads trade elements.
  copy(values, Stash());
  __syncthreads(); // Threads read what their neighbours wrote.
  copy(Fetch(), values);
#endif
  copy(values, Store(dst));
}
