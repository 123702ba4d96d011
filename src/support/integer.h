/* Integer arithmetic that every room shares. */
#ifndef LNT_SUPPORT_INTEGER_H
#define LNT_SUPPORT_INTEGER_H

#include <inttypes.h>
#include <stdbool.h>

/* Holds any product of two 64-bit values. */
__extension__ typedef __int128 lnt_wide;

/* INT64_MIN is left out, so that every value can be negated. */
static inline bool lnt_int_fits(lnt_wide value) {
  return value >= -INT64_MAX && value <= INT64_MAX;
}

static inline int64_t lnt_int_abs(int64_t value) { return value < 0 ? -value : value; }
static inline int64_t lnt_int_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t lnt_int_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline bool lnt_int_is_power_of_two(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }

static inline int64_t lnt_volume(const int64_t extents[3]) {
  return extents[0] * extents[1] * extents[2];
}

/* For a >= 0 and b > 0. */
static inline int64_t lnt_int_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

/* For a, b >= 0. Zero divides only zero. */
static inline bool lnt_int_divides(int64_t a, int64_t b) { return a == 0 ? b == 0 : b % a == 0; }

/* For a, b >= 0. */
static inline int64_t lnt_int_gcd(int64_t a, int64_t b) {
  while (b != 0) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

#endif
