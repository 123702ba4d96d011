/* Counter-based normal deviates, in the common subset of C and CUDA.
 *
 * Only correctly rounded operations are used, and none is fused, so every device gives the same
 * bits. Compile it as C with -ffp-contract=off. It includes nothing, because a
 * kernel that names a system header is never cached. */
#ifndef LUNATILE_RANDOM_H
#define LUNATILE_RANDOM_H

#ifdef __CUDACC__
#define LNT_RANDOM_FUNCTION __device__ inline
#define LNT_UNFUSED_PRODUCT(a, b) __dmul_rn(a, b)
#define LNT_MATH(name) name
#else
#define LNT_RANDOM_FUNCTION static inline
#define LNT_UNFUSED_PRODUCT(a, b) ((a) * (b))
#define LNT_MATH(name) __builtin_##name
#endif

/* Output number `counter` of the SplitMix64 generator that starts at `key`. */
LNT_RANDOM_FUNCTION unsigned long long lnt_random_bits(unsigned long long key,
                                                       unsigned long long counter) {
  unsigned long long x = key + (counter + 1) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
  return x ^ x >> 31;
}

/* Uniform between 0 and 1, and never either. */
LNT_RANDOM_FUNCTION double lnt_random_uniform(unsigned long long key, unsigned long long counter) {
  return LNT_UNFUSED_PRODUCT((double)(long long)(lnt_random_bits(key, counter) >> 11 | 1), 0x1p-53);
}

/* log(x) to about 12 digits, by the series 2 (s + s^3/3 + ...) in s = (m - 1) / (m + 1). */
LNT_RANDOM_FUNCTION double lnt_random_log(double x) {
  int exponent;
  double m = LNT_MATH(frexp)(x, &exponent);
  if (m < 0.7071067811865476) {
    m += m;
    exponent--;
  }
  const double s = (m - 1) / (m + 1), square = LNT_UNFUSED_PRODUCT(s, s);
  double sum = 2.0 / 13;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0 / 11;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0 / 9;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0 / 7;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0 / 5;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0 / 3;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 2.0;
  return LNT_UNFUSED_PRODUCT(sum, s) + LNT_UNFUSED_PRODUCT((double)exponent, 0.6931471805599453);
}

/* sin(x) to about 11 digits for |x| <= pi / 2, by Taylor's series. */
LNT_RANDOM_FUNCTION double lnt_random_sine(double x) {
  const double square = LNT_UNFUSED_PRODUCT(x, x);
  double sum = -1.0 / 1307674368000;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 1.0 / 6227020800;
  sum = LNT_UNFUSED_PRODUCT(sum, square) - 1.0 / 39916800;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 1.0 / 362880;
  sum = LNT_UNFUSED_PRODUCT(sum, square) - 1.0 / 5040;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 1.0 / 120;
  sum = LNT_UNFUSED_PRODUCT(sum, square) - 1.0 / 6;
  sum = LNT_UNFUSED_PRODUCT(sum, square) + 1.0;
  return LNT_UNFUSED_PRODUCT(sum, x);
}

/* A standard normal deviate, by the Box-Muller transform. Part 0 is the real part of element
 * `index`, and part 1 its imaginary part. */
LNT_RANDOM_FUNCTION double lnt_random_normal(long long seed, long long index, int part) {
  const unsigned long long key = lnt_random_bits((unsigned long long)seed, (unsigned)part);
  const unsigned long long counter = 2 * (unsigned long long)index;
  const double u = lnt_random_uniform(key, counter), v = lnt_random_uniform(key, counter + 1);
  const double radius = LNT_MATH(sqrt)(LNT_UNFUSED_PRODUCT(-2.0, lnt_random_log(u)));
  const double angle = LNT_UNFUSED_PRODUCT(v - 0.5, 3.141592653589793);
  return LNT_UNFUSED_PRODUCT(radius, lnt_random_sine(angle));
}

#endif
