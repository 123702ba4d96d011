/* Integer arithmetic. The low bits of a sum or a product depend only on those of its operands. */
#include "ptx/arithmetic/lanewise.h"

__extension__ typedef unsigned __int128 uint128;

static inline int64_t value(lnt_ptx_element t, uint64_t x) { return (int64_t)lnt_ptx_widen(t, x); }

static inline bool is_less(lnt_ptx_element t, uint64_t a, uint64_t b) {
  return lnt_ptx_integer_rank(t, a) < lnt_ptx_integer_rank(t, b);
}

static inline int64_t saturate(int64_t x) {
  return x < INT32_MIN ? INT32_MIN : x > INT32_MAX ? INT32_MAX : x;
}

LNT_PTX_COMMON(add, "", 2, a + b)
LNT_PTX_COMMON(sub, "", 2, a - b)
LNT_PTX_COMMON(neg, "", 1, -a)
LNT_PTX_COMMON(abs, "", 1, a &t.sign ? -a : a)
LNT_PTX_COMMON(min, "", 2, is_less(t, a, b) ? a : b)
LNT_PTX_COMMON(max, "", 2, is_less(t, a, b) ? b : a)
LNT_PTX_INSTRUCTION(sad, "", 3, c + (is_less(t, a, b) ? b - a : a - b))
LNT_PTX_INSTRUCTION(add_sat, "", 2, saturate(value(t, a) + value(t, b)))
LNT_PTX_INSTRUCTION(sub_sat, "", 2, saturate(value(t, a) - value(t, b)))

/* Products. */

enum { LO = 1, HI, WIDE };

/* The whole product of up to 32 bits each, or the low half of a longer one. */
static inline uint64_t product(lnt_ptx_element t, uint64_t a, uint64_t b) {
  return lnt_ptx_widen(t, a) * lnt_ptx_widen(t, b);
}

static inline uint64_t high_half(lnt_ptx_element t, uint64_t a, uint64_t b) {
  if (t.bits < 64)
    return product(t, a, b) >> t.bits;
  return (uint64_t)((uint128)a * b >> 64) - (a & t.sign ? b : 0) - (b & t.sign ? a : 0);
}

LNT_PTX_VECTORISED(run_mul, 2, product(t, a, b))
LNT_PTX_VECTORISED(run_mad, 3, product(t, a, b) + c)
LNT_PTX_VECTORISED(run_mul_short, 2, (a & UINT32_MAX) * (b & UINT32_MAX))
LNT_PTX_VECTORISED(run_mad_short, 3, (a & UINT32_MAX) * (b & UINT32_MAX) + c)
LNT_PTX_VECTORISED(run_mul_high_short, 2, product(t, a, b) >> t.bits)
LNT_PTX_LANEWISE(run_mul_high, 2, high_half(t, a, b))

static inline uint64_t accumulate(lnt_ptx_element t, uint32_t variant, uint64_t a, uint64_t c) {
  return variant & LNT_PTX_SAT ? (uint64_t)saturate(value(t, a) + value(t, c)) : a + c;
}

LNT_PTX_LANEWISE(run_mad_high, 3, accumulate(t, variant, high_half(t, a, b), c))

bool lnt_ptx_prepare_mul(lnt_ptx_statement *statement) {
  const bool adds = statement->instruction->ins == 3;
  const bool is_short = lnt_ptx_bits(statement->instruction->type[0]) <= 32;
  const int part = lnt_ptx_which(statement, "lo|hi|wide");
  lnt_ptx_handler *run = adds ? run_mad : run_mul;
  if (part == HI)
    run = adds ? run_mad_high : is_short ? run_mul_high_short : run_mul_high;
  else if (part == LO && is_short)
    run = adds ? run_mad_short : run_mul_short;
  return lnt_ptx_choose(statement, run, 0);
}

static inline uint64_t product24(lnt_ptx_element t, uint32_t part, uint64_t a, uint64_t b) {
  const lnt_ptx_element low = {.mask = t.mask >> 8, .sign = t.sign >> 8};
  return product(low, a, b) >> (part == HI ? 16 : 0);
}

LNT_PTX_INSTRUCTION(mul24, "lo|hi", 2, product24(t, mode, a, b))
LNT_PTX_INSTRUCTION(mad24, "lo|hi", 3, accumulate(t, variant, product24(t, mode, a, b), c))

/* Division. PTX leaves a division by zero to the machine, and an H100 sets every bit. */

static inline uint64_t quotient(lnt_ptx_element t, uint64_t a, uint64_t b) {
  const uint64_t size = ((a & t.sign ? -a : a) & t.mask) / ((b & t.sign ? -b : b) & t.mask);
  return (a ^ b) & t.sign ? -size : size;
}

LNT_PTX_INSTRUCTION(div, "", 2, b &t.mask ? quotient(t, a, b) : UINT64_MAX)
LNT_PTX_INSTRUCTION(rem, "", 2, b &t.mask ? a - quotient(t, a, b) * b : UINT64_MAX)

/* Bytes and half words. */

static inline int64_t field(lnt_ptx_element t, uint64_t word, unsigned bits, unsigned index) {
  const lnt_ptx_element part = {.mask = t.mask >> (32 - bits), .sign = t.sign >> (32 - bits)};
  return value(part, word >> bits * index);
}

/* With no half named it is dp4a. */
static inline uint64_t dot(const lnt_ptx_step *step, uint32_t half, uint64_t a, uint64_t b) {
  const unsigned count = half ? 2 : 4, first = half == HI ? 2 : 0;
  int64_t sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += field(lnt_ptx_element_of(step, 0), a, 32 / count, i) *
           field(lnt_ptx_element_of(step, 1), b, 8, first + i);
  return (uint64_t)sum;
}

LNT_PTX_INSTRUCTION(dot, "lo|hi", 3, dot(step, mode, a, b) + c)

static inline uint64_t distances(const lnt_ptx_step *step, unsigned bits, bool adds, uint64_t a,
                                 uint64_t b, uint64_t c) {
  uint64_t result = adds ? c : 0;
  for (unsigned i = 0; i < 32 / bits; i++) {
    const int64_t difference = field(lnt_ptx_element_of(step, 1), a, bits, i) -
                               field(lnt_ptx_element_of(step, 2), b, bits, i);
    result += (uint64_t)(difference < 0 ? -difference : difference) << (adds ? 0 : bits * i);
  }
  return result;
}

LNT_PTX_INSTRUCTION(vabsdiff2, "add", 3, distances(step, 16, mode, a, b, c))
LNT_PTX_INSTRUCTION(vabsdiff4, "add", 3, distances(step, 8, mode, a, b, c))

/* The carry. As in the hardware, a - b is a + ~b + 1, so a borrow is the lack of a carry. */

enum { PART = 3, SUBTRACTS = 4, TAKES_CARRY = 8, GIVES_CARRY = 16 };

static void run_with_carry(lnt_ptx_step *step) {
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  const uint32_t mode = step->instruction->variant >> LNT_PTX_MODE_SHIFT;
  uint64_t *carry = lnt_ptx_carry(step);
  LNT_PTX_EACH_OF(lane, step->lanes) {
    uint64_t a = step->in[0][lane], b = step->in[1][lane];
    if (mode & PART) {
      a = (mode & PART) == HI ? high_half(t, a, b) : a * b;
      b = step->in[2][lane];
    }
    const bool carried = mode & TAKES_CARRY ? carry[lane] & 1 : mode & SUBTRACTS;
    const uint128 sum = (uint128)(a & t.mask) + ((mode & SUBTRACTS ? ~b : b) & t.mask) + carried;
    step->out[0][lane] = (uint64_t)sum;
    if (mode & GIVES_CARRY)
      carry[lane] = (uint64_t)(sum >> t.bits);
  }
}

bool lnt_ptx_prepare_carry(lnt_ptx_statement *statement) {
  const char *opcode = statement->instruction->spelling; /* add, sub or mad, and perhaps a c. */
  return lnt_ptx_choose(
      statement, run_with_carry,
      (uint32_t)lnt_ptx_which(statement, "lo|hi") | (opcode[0] == 's' ? SUBTRACTS : 0) |
          (opcode[3] == 'c' ? TAKES_CARRY : 0) | (lnt_ptx_has(statement, "cc") ? GIVES_CARRY : 0));
}
