// Atomics in each space. Their order is fixed, or does not matter. The results of the first lines,
// which have none, serve as global memory.
#include "program.cuh"
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// Applies an operation to a thread's own cell, and mixes what it returns with what it leaves.
template <class T, class Operation>
U alone(U *cell, U start, U operand, Operation operation) {
  *cell = start;
  const T old = operation(reinterpret_cast<T *>(cell), from_bits<T>(operand));
  return *cell + 3 * bits_of(old);
}

// The same, in shared memory and then in global.
#define BOTH(T, call)                                                                              \
  [&] {                                                                                            \
    const auto operation = [&](T *cell, T x) { return call; };                                     \
    const U first = alone<T>(&shared[threadIdx.x], p, q, operation);                               \
    return first + 5 * alone<T>(&out[thread()], p, q, operation);                                  \
  }()

// In global memory: an instruction on 16 bytes, of which %1 and %2, or %3, are the operand.
#define ON_GLOBAL(text)                                                                            \
  [&] {                                                                                            \
    U *const cell = &out[THREADS + 2 * thread()];                                                  \
    cell[0] = p, cell[1] = ~p;                                                                     \
    ASM(text ";", "l"(cell), "r"(unsigned(q)), "r"(unsigned(q >> 32)), "l"(q));                    \
    return cell[0] + 3 * cell[1];                                                                  \
  }()

// ptxas 13.0 takes the wrong half of a pair that was cut from 64 bits.
template <class T>
T afresh(T pair) {
  return __shfl_sync(~0u, pair, threadIdx.x);
}

extern "C" __global__ void run(const U *in, U *out) {
  __shared__ U shared[THREADS];
  __shared__ unsigned counts[8];
  __shared__ float total;

  // Some operands are equal or close. As floats, some are subnormal, and some infinite or NaN.
  const U kept = thread() % 4 == 3 ? 0x8003807f807f807f : ~0ull, p = in[thread()] & kept;
  const U other = in[THREADS + thread()] & kept, huge = 0x7ff07f807f807f80;
  const U q = thread() % 8 == 0   ? p
              : thread() % 8 == 1 ? p ^ 0x8005000680050006
              : thread() % 8 == 2 ? other | huge
                                  : other;
  using Long = long long;
  using Short = unsigned short;

  SAME(BOTH(int, atomicAdd(cell, x)));
  SAME(BOTH(U, atomicAdd(cell, x)));
  SAME(BOTH(unsigned, atomicSub(cell, x)));
  SAME(BOTH(float, atomicAdd(cell, x)));
  SAME(BOTH(double, atomicAdd(cell, x)));
  SAME(BOTH(__half, atomicAdd(cell, x)));
  SAME(BOTH(__half2, atomicAdd(cell, afresh(x))));
  SAME(BOTH(__nv_bfloat16, atomicAdd(cell, x)));
  SAME(BOTH(__nv_bfloat162, atomicAdd(cell, afresh(x))));
  SAME(BOTH(int, atomicMin(cell, x)) + 7 * BOTH(unsigned, atomicMin(cell, x)));
  SAME(BOTH(int, atomicMax(cell, x)) + 7 * BOTH(unsigned, atomicMax(cell, x)));
  SAME(BOTH(Long, atomicMin(cell, x)) + 7 * BOTH(U, atomicMin(cell, x)));
  SAME(BOTH(Long, atomicMax(cell, x)) + 7 * BOTH(U, atomicMax(cell, x)));
  SAME(BOTH(unsigned, atomicInc(cell, x)));
  SAME(BOTH(unsigned, atomicDec(cell, x)));
  SAME(BOTH(int, atomicAnd(cell, x)) + 7 * BOTH(U, atomicAnd(cell, x)));
  SAME(BOTH(int, atomicOr(cell, x)) + 7 * BOTH(U, atomicOr(cell, x)));
  SAME(BOTH(int, atomicXor(cell, x)) + 7 * BOTH(U, atomicXor(cell, x)));
  SAME(BOTH(float, atomicExch(cell, x)) + 7 * BOTH(U, atomicExch(cell, x)));
  SAME(BOTH(Short, atomicCAS(cell, x, 9)));
  SAME(BOTH(int, atomicCAS(cell, x, 9)) + 7 * BOTH(U, atomicCAS(cell, x, 9)));
  SAME(BOTH(int, atomicAdd_block(cell, x) + atomicAdd_system(cell, x)));

  SAME(ON_GLOBAL("red.global.xor.b64 [%0], %3"));
  SAME(ON_GLOBAL("red.release.gpu.min.s32 [%0+4], %1"));
  SAME(ON_GLOBAL("red.global.dec.u32 [%0], %1"));
  SAME(ON_GLOBAL("red.add.f64 [%0], %3"));
  SAME(ON_GLOBAL("red.global.add.f32 [%0], %1"));
  SAME(ON_GLOBAL("red.global.add.v4.f32 [%0], {%1, %2, %2, %1}"));
  SAME(ON_GLOBAL("red.global.add.noftz.bf16x2 [%0], %1"));
  SAME(ON_GLOBAL("red.global.max.noftz.v2.f16x2 [%0], {%1, %2}"));
  SAME(ON_GLOBAL("red.global.min.noftz.v4.bf16x2 [%0], {%1, %2, %2, %1}"));
  SAME(atomicAdd(reinterpret_cast<float2 *>(&out[thread()]), from_bits<float2>(q)));
  SAME(out[thread()]);

  if (threadIdx.x < 8)
    counts[threadIdx.x] = 0;
  if (threadIdx.x == 0)
    total = 0;
  __syncthreads();
  atomicAdd(&counts[p % 7], 1);
  atomicAdd(&total, float(p % 100));
  while (atomicCAS(&counts[7], threadIdx.x, threadIdx.x + 1) != threadIdx.x)
    continue;
  __threadfence_block();
  __threadfence();
  __threadfence_system();
  __syncthreads();
  SAME(counts[threadIdx.x % 8] + total);
}
