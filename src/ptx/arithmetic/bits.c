/* Logic, shifts and bit fields. A count or a position is a u32, whatever the type. */
#include "ptx/arithmetic/lanewise.h"

static inline uint64_t at_most(uint64_t x, uint64_t most) { return x < most ? x : most; }

/* Each bit of `which` chooses between those of the others. */
static inline uint64_t blend(uint64_t which, uint64_t set, uint64_t clear) {
  return (which & set) | (~which & clear);
}

static inline uint64_t look_up_two(uint64_t table, uint64_t b, uint64_t c) {
  return blend(b, blend(c, -(table >> 3 & 1), -(table >> 2 & 1)),
               blend(c, -(table >> 1 & 1), -(table & 1)));
}

LNT_PTX_VECTORISED(run_and, 2, (a & b) & t.mask)
LNT_PTX_VECTORISED(run_or, 2, (a | b) & t.mask)
LNT_PTX_VECTORISED(run_xor, 2, (a ^ b) & t.mask)
LNT_PTX_VECTORISED(run_not, 1, ~a &t.mask)
LNT_PTX_LANEWISE(run_cnot, 1, !(a & t.mask))
LNT_PTX_VECTORISED(run_lop3, 4, blend(a, look_up_two(d >> 4, b, c), look_up_two(d, b, c)))

/* Shifts. */

static inline uint64_t shift_left(uint64_t x, uint64_t count) {
  return (x << (count & 63)) & -(uint64_t)(count < 64);
}

/* GCC does not vectorise the shift of a constant, so this one starts from a mask of the count. */
static inline uint64_t low_bits(uint64_t count) {
  return shift_left(count != 0, count) - (count != 0);
}

static inline uint64_t shift_right(lnt_ptx_element t, uint64_t x, uint64_t count) {
  const uint64_t fill = -(uint64_t)((x & t.sign) != 0);
  return ((((x ^ fill) & t.mask) >> (count & 63)) & -(uint64_t)(count < 64)) ^ fill;
}

static inline uint64_t clamp_or_wrap(bool clamps, uint64_t count) {
  return at_most(count & (clamps ? UINT32_MAX : 31), 32);
}

static inline uint64_t join(uint64_t low, uint64_t high) { return high << 32 | (low & UINT32_MAX); }

LNT_PTX_VECTORISED(run_shl, 2, shift_left(a, b &UINT32_MAX))
LNT_PTX_VECTORISED(run_shr, 2, shift_right(t, a, b &UINT32_MAX))
LNT_PTX_VECTORISED(run_shf_left, 3, join(a, b) << clamp_or_wrap(says.clamps, c) >> 32)
LNT_PTX_VECTORISED(run_shf_right, 3, join(a, b) >> clamp_or_wrap(says.clamps, c))

/* Fields. */

static inline uint64_t extend_field(lnt_ptx_element t, uint64_t x, uint64_t length) {
  const uint64_t mask = low_bits(length);
  return lnt_ptx_widen((lnt_ptx_element){.mask = mask, .sign = t.sign ? mask ^ mask >> 1 : 0}, x);
}

/* PTX allows a position or a length up to 255. Of a larger one, the 32-bit forms take a byte. */
static inline uint64_t bit_count(lnt_ptx_element t, uint64_t x) {
  return x & (t.bits == 64 ? UINT32_MAX : 0xff);
}

static inline uint64_t insert_field(uint64_t field, uint64_t x, uint64_t position,
                                    uint64_t length) {
  return blend(shift_left(low_bits(length), position), shift_left(field, position), x);
}

LNT_PTX_VECTORISED(run_bfe, 3, extend_field(t, shift_right(t, a, bit_count(t, b)), bit_count(t, c)))
LNT_PTX_VECTORISED(run_bfi, 4, insert_field(a, b, bit_count(t, c), bit_count(t, d)))
LNT_PTX_LANEWISE(run_bmsk, 2,
                 low_bits(clamp_or_wrap(says.clamps, b)) << clamp_or_wrap(says.clamps, a))
LNT_PTX_LANEWISE(run_szext, 2, extend_field(t, a, clamp_or_wrap(says.clamps, b)))

/* Counting and finding. */

static inline uint64_t length_of(uint64_t x) { return x ? 64 - (uint64_t)__builtin_clzll(x) : 0; }

static inline uint64_t find_highest(lnt_ptx_element t, bool as_shift, uint64_t x) {
  const uint64_t length = length_of((x & t.sign ? ~x : x) & t.mask);
  return length && as_shift ? t.bits - length : length - 1;
}

/* The position of the offset-th set bit from `base`, upward or downward. */
static inline uint32_t find_nth(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0)
    return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
  const int32_t direction = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += (uint32_t)direction)
    if (mask >> position & 1 && (offset -= direction) == 0)
      return position;
  return UINT32_MAX;
}

static inline uint64_t reverse(uint64_t x) {
  x = blend(0x5555555555555555, x >> 1, x << 1);
  x = blend(0x3333333333333333, x >> 2, x << 2);
  return __builtin_bswap64(blend(0x0f0f0f0f0f0f0f0f, x >> 4, x << 4));
}

LNT_PTX_LANEWISE(run_popc, 1, __builtin_popcountll(a &t.mask))
LNT_PTX_LANEWISE(run_clz, 1, t.bits - length_of(a & t.mask))
LNT_PTX_LANEWISE(run_bfind, 1, find_highest(t, says.as_shift, a))
LNT_PTX_LANEWISE(run_fns, 3, find_nth((uint32_t)a, (uint32_t)b, (int32_t)c))
LNT_PTX_LANEWISE(run_brev, 1, reverse(a) >> (64 - t.bits))

/* Permuting bytes. A selector's low three bits name a byte, and the fourth spreads its sign. */

static inline uint64_t pick(uint64_t bytes, uint64_t selector) {
  const uint64_t byte = bytes >> (selector & 7) * 8;
  return blend(-(selector >> 3 & 1), -(byte >> 7 & 1), byte) & 0xff;
}

static inline uint64_t permute(uint64_t bytes, uint64_t selectors) {
  return pick(bytes, selectors) | pick(bytes, selectors >> 4) << 8 |
         pick(bytes, selectors >> 8) << 16 | pick(bytes, selectors >> 12) << 24;
}

static const uint16_t selectors_of_mode[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, /* f4e */
    {0x5670, 0x6701, 0x7012, 0x0123}, /* b4e */
    {0x0000, 0x1111, 0x2222, 0x3333}, /* rc8 */
    {0x3210, 0x3211, 0x3222, 0x3333}, /* ecl */
    {0x0000, 0x1110, 0x2210, 0x3210}, /* ecr */
    {0x1010, 0x3232, 0x1010, 0x3232}, /* rc16 */
};

LNT_PTX_VECTORISED(run_prmt, 3, permute(join(a, b), c))
LNT_PTX_LANEWISE(run_prmt_mode, 3,
                 permute(join(a, b), selectors_of_mode[says.permutation - 1][c & 3]))

const lnt_ptx_row lnt_ptx_bit_rows[] = {
    {"and pred|" BITS, "daa", .run = run_and},
    {"or pred|" BITS, "daa", .run = run_or},
    {"xor pred|" BITS, "daa", .run = run_xor},
    {"not pred|" BITS, "da", .run = run_not},
    {"cnot " BITS, "da", .run = run_cnot},
    {"lop3 b32", "daaaa", .run = run_lop3},
    {"shl " BITS, "daa", .run = run_shl},
    {"shr " BITS "|" INTEGER, "daa", .run = run_shr},
    {"shf l clamp|wrap b32", "daaa", .run = run_shf_left},
    {"shf r clamp|wrap b32", "daaa", .run = run_shf_right},
    {"bfe " WORD, "daaa", .run = run_bfe},
    {"bfi b32|b64", "daaaa", .run = run_bfi},
    {"bmsk clamp|wrap b32", "daa", .run = run_bmsk},
    {"szext clamp|wrap u32|s32", "daa", .run = run_szext},
    {"popc b32|b64", "da", .run = run_popc},
    {"clz b32|b64", "da", .run = run_clz},
    {"bfind shiftamt? " WORD, "da", .run = run_bfind},
    {"fns b32", "daaa", .run = run_fns},
    {"brev b32|b64", "da", .run = run_brev},
    {"prmt b32", "daaa", .run = run_prmt},
    {"prmt b32 f4e|b4e|rc8|ecl|ecr|rc16", "daaa", .run = run_prmt_mode},
    {0}};
