/* Sums of products of 64-bit integers that never overflow, in the common subset of C and CUDA.
 * NVRTC needs --device-int128. */
#ifndef LUNATILE_EXACT_SUM_H
#define LUNATILE_EXACT_SUM_H

#ifdef __CUDACC__
#define LNT_EXACT_FUNCTION __device__ inline
#else
#define LNT_EXACT_FUNCTION static inline
#endif

/* The value low + wraps * 2^128. */
typedef struct lnt_exact_sum {
  __int128 low;
  long long wraps;
} lnt_exact_sum;

/* sum += other */
LNT_EXACT_FUNCTION void lnt_exact_merge(lnt_exact_sum *sum, lnt_exact_sum other) {
  const __int128 low = (__int128)((unsigned __int128)sum->low + (unsigned __int128)other.low);
  sum->wraps += other.wraps + (low < sum->low) - (other.low < 0);
  sum->low = low;
}

/* sum += a * b */
LNT_EXACT_FUNCTION void lnt_exact_add(lnt_exact_sum *sum, long long a, long long b) {
  const lnt_exact_sum product = {(__int128)a * b, 0};
  lnt_exact_merge(sum, product);
}

/* alpha * sum + beta * c + bias, saturated to 64 bits. */
LNT_EXACT_FUNCTION long long lnt_exact_finish(lnt_exact_sum sum, long long alpha, long long beta,
                                              long long c, long long bias) {
  const long long most = 0x7fffffffffffffff, least = -most - 1;

  /* beta * c is at most 2^126, so cancellation spoils an estimate by far less than 2^100. Below
   * that size, arithmetic modulo 2^128 is exact. */
  const double estimate =
      ((double)sum.wraps * 0x1p128 + (double)sum.low) * (double)alpha + (double)beta * (double)c;
  if (estimate > 0x1p100 || estimate < -0x1p100)
    return estimate > 0 ? most : least;
  const __int128 total = (__int128)((unsigned __int128)sum.low * (unsigned __int128)alpha +
                                    (unsigned __int128)((__int128)beta * c + bias));
  return total > most ? most : total < least ? least : (long long)total;
}

#endif
