/* The activations of doubles, in the common subset of C and CUDA.
 * C includes <math.h> first. */
#ifndef LUNATILE_ACTIVATIONS_H
#define LUNATILE_ACTIVATIONS_H

#ifdef __CUDACC__
#define LNT_ACTIVATION __device__ __forceinline__
#else
#define LNT_ACTIVATION static inline
#endif

LNT_ACTIVATION double lnt_gelu(double x) { return 0.5 * x * erfc(-0.7071067811865476 * x); }
LNT_ACTIVATION double lnt_silu(double x) { return x / (1 + exp(-x)); }

#endif
