// Multiplies with fused multiply-adds. A step is one value of k, and the outer product of a
// thread's rows of a and of b. Stages keep rows contiguous, so those load 16 bytes at a time.
//
// A Tile's `offset` gives each load of each step. CONJUGATE says that it is used conjugated.
#pragma once
#include "lunatile/portable_gemm/stage.cuh"
#include "lunatile/vector.cuh"

template <class T>
__device__ __forceinline__ void add_product(T &sum, T a, T b) {
  if constexpr (lnt::is_complex<T>) {
    const auto a_imaginary = TileA::CONJUGATE ? -a.imaginary : a.imaginary;
    const auto b_imaginary = TileB::CONJUGATE ? -b.imaginary : b.imaginary;
    sum.real = fma(a.real, b.real, sum.real);
    sum.imaginary = fma(a.real, b_imaginary, sum.imaginary);
    sum.imaginary = fma(a_imaginary, b.real, sum.imaginary);
    sum.real = fma(-a_imaginary, b_imaginary, sum.real);
  } else {
    sum = fma(a, b, sum);
  }
}

struct Fragments {
  static constexpr int VECTOR = 16 / sizeof(Sum);
  static constexpr int LOADS_A = TileA::HELD / VECTOR, LOADS_B = TileB::HELD / VECTOR;
  lnt::Vector<Sum, VECTOR> a[LOADS_A], b[LOADS_B];

  __device__ __forceinline__ void load(const char *stage_a, const char *stage_b, int step) {
#pragma unroll
    for (int i = 0; i < LOADS_A; i++)
      a[i] = lnt::load_vector<VECTOR>(
          reinterpret_cast<const Sum *>(locate<TileA>(stage_a, step * LOADS_A + i)));
#pragma unroll
    for (int j = 0; j < LOADS_B; j++)
      b[j] = lnt::load_vector<VECTOR>(
          reinterpret_cast<const Sum *>(locate<TileB>(stage_b, step * LOADS_B + j)));
  }

  // Goes back and forth, so that each instruction shares an operand with the one before.
  __device__ __forceinline__ void multiply(Sums &sums) const {
#pragma unroll
    for (int i = 0; i < TileA::HELD; i++)
#pragma unroll
      for (int turn = 0; turn < TileB::HELD; turn++) {
        const int j = i % 2 ? TileB::HELD - 1 - turn : turn;
        add_product(sums[i][j], a[i / VECTOR][i % VECTOR], b[j / VECTOR][j % VECTOR]);
      }
  }
};
