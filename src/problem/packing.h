/* Where elements lie in memory. `bits` is their width, a power of two. Offsets count elements from
 * one that starts a byte, and may be negative. Of two elements in a byte, the lower offset takes
 * the lower bits. */
#ifndef LNT_PROBLEM_PACKING_H
#define LNT_PROBLEM_PACKING_H

#include "support/integer.h"

#include <string.h>

/* The byte in which an element starts, and its first bit in that byte. */
static inline lnt_wide lnt_byte_of(int bits, lnt_wide offset) { return offset * bits >> 3; }
static inline int lnt_bit_of(int bits, lnt_wide offset) { return (int)(offset * bits & 7); }

/* Where the elements below `offset` end, rounded up: so also the bytes that so many take. */
static inline lnt_wide lnt_bytes_before(int bits, lnt_wide offset) {
  return (offset * bits + 7) >> 3;
}

/* The offset of the element that holds the first bit of a byte: so also how many fit before it. */
static inline lnt_wide lnt_offset_of(int bits, lnt_wide byte) {
  return byte * 8 >> __builtin_ctz((unsigned)bits);
}

/* An element of an array, standing alone: in place, or else in the low bits of *spare. */
static inline const void *lnt_packed_get(unsigned char *spare, int bits, const void *array,
                                         int64_t offset) {
  const unsigned char *bytes = array;
  if (bits >= 8)
    return bytes + offset * (bits / 8);
  *spare = bytes[lnt_byte_of(bits, offset)] >> lnt_bit_of(bits, offset) & ((1 << bits) - 1);
  return spare;
}

/* The reverse. Threads may set different elements of one byte at once. */
static inline void lnt_packed_set(void *array, int bits, int64_t offset, const void *element) {
  unsigned char *byte = (unsigned char *)array + lnt_byte_of(bits, offset);
  if (bits >= 8) {
    memcpy(byte, element, (size_t)bits / 8);
    return;
  }
  const int shift = lnt_bit_of(bits, offset), mask = ((1 << bits) - 1) << shift;
  __atomic_fetch_and(byte, ~mask, __ATOMIC_RELAXED);
  __atomic_fetch_or(byte, *(const unsigned char *)element << shift & mask, __ATOMIC_RELAXED);
}

#endif
