// mma.sync, under the names that lt.atom gives the instructions' layouts. Each has the element
// types A, B and C, and run(c, a, b), which adds a * b to c. The arguments are a thread's values in
// the atom's order, with narrow elements packed in words. sm_80.
#pragma once
#include "lunatile/types.cuh"

namespace lnt::mma {

template <class Input, class Sum, class InputWord, int A_WORDS, int B_WORDS, class SumWord,
          int C_WORDS, class InputB = Input>
struct Operands {
  using A = Input;
  using B = InputB;
  using C = Sum;
  using WordsA = InputWord[A_WORDS];
  using WordsB = InputWord[B_WORDS];
  using WordsC = SumWord[C_WORDS];
};

// The instructions of shape m16n8 with 32-bit sums differ only in their names.
#define LNT_MMA_16X8(Name, InputA, InputB, Sum, sum, instruction)                                  \
  struct Name : Operands<InputA, Sum, unsigned, 4, 2, Sum, 4, InputB> {                            \
    static __device__ __forceinline__ void run(WordsC &c, const WordsA &a, const WordsB &b) {      \
      asm volatile("mma.sync.aligned." instruction                                                 \
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"              \
                   : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                    \
                   : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));            \
    }                                                                                              \
  }

LNT_MMA_16X8(SM80_16x8x16_F32F16F16F32_TN, f16, f16, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32");
LNT_MMA_16X8(SM80_16x8x16_F32BF16BF16F32_TN, bf16, bf16, f32, "+f",
             "m16n8k16.row.col.f32.bf16.bf16.f32");
LNT_MMA_16X8(SM80_16x8x32_S32S8S8S32_TN, i8, i8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32");
LNT_MMA_16X8(SM80_16x8x32_S32S8U8S32_TN, i8, u8, i32, "+r", "m16n8k32.row.col.s32.s8.u8.s32");
LNT_MMA_16X8(SM80_16x8x32_S32U8S8S32_TN, u8, i8, i32, "+r", "m16n8k32.row.col.s32.u8.s8.s32");
LNT_MMA_16X8(SM80_16x8x32_S32U8U8S32_TN, u8, u8, i32, "+r", "m16n8k32.row.col.s32.u8.u8.s32");
// This one ignores the last 13 bits of each input.
LNT_MMA_16X8(SM80_16x8x8_F32TF32TF32F32_TN, f32, f32, f32, "+f",
             "m16n8k8.row.col.f32.tf32.tf32.f32");

#undef LNT_MMA_16X8

struct SM80_16x8x16_F16F16F16F16_TN : Operands<f16, f16, unsigned, 4, 2, unsigned, 2> {
  static __device__ __forceinline__ void run(WordsC &c, const WordsA &a, const WordsB &b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
                 " {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 : "+r"(c[0]), "+r"(c[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
};

struct SM80_8x8x4_F64F64F64F64_TN : Operands<f64, f64, f64, 1, 1, f64, 2> {
  static __device__ __forceinline__ void run(WordsC &c, const WordsA &a, const WordsB &b) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c[0]), "+d"(c[1])
                 : "d"(a[0]), "d"(b[0]));
  }
};

// This needs sm_90, where it is twice as fast as m8n8k4.
struct SM90_16x8x4_F64F64F64F64_TN : Operands<f64, f64, f64, 2, 1, f64, 4> {
  static __device__ __forceinline__ void run(WordsC &c, const WordsA &a, const WordsB &b) {
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
                 : "d"(a[0]), "d"(a[1]), "d"(b[0]));
  }
};

// The tf32 nearest to an f32. Ties go to even, as in TMA's loads; sm_80 can only round them away.
__device__ __forceinline__ unsigned round_to_tf32(unsigned bits) {
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
  return bits;
}

struct SM70_8x8x4_F32F16F16F32_NT : Operands<f16, f32, unsigned, 2, 2, f32, 8> {
  static __device__ __forceinline__ void run(WordsC &c, const WordsA &a, const WordsB &b) {
    asm volatile("mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7},"
                 " {%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]),
                   "+f"(c[6]), "+f"(c[7])
                 : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
  }
};

template <class T>
struct UniversalFMA : Operands<T, T, T, 1, 1, T, 1> {
  static __device__ __forceinline__ void run(T (&c)[1], const T (&a)[1], const T (&b)[1]) {
    c[0] += a[0] * b[0];
  }
};

} // namespace lnt::mma
