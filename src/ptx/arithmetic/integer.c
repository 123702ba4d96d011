/* Integer arithmetic. The low bits of a sum or a product depend only on those of its operands. */
#include "ptx/arithmetic/lanewise.h"
#include "ptx/machine/machine.h"

__extension__ typedef unsigned __int128 uint128;

static inline int64_t value(lnt_ptx_element t, uint64_t x) { return (int64_t)lnt_ptx_widen(t, x); }

static inline bool is_less(lnt_ptx_element t, uint64_t a, uint64_t b) {
  return lnt_ptx_integer_rank(t, a) < lnt_ptx_integer_rank(t, b);
}

static inline int64_t saturate(int64_t x) {
  return x < INT32_MIN ? INT32_MIN : x > INT32_MAX ? INT32_MAX : x;
}

LNT_PTX_VECTORISED(run_add, 2, a + b)
LNT_PTX_VECTORISED(run_sub, 2, a - b)
LNT_PTX_VECTORISED(run_neg, 1, -a)
LNT_PTX_VECTORISED(run_abs, 1, a &t.sign ? -a : a)
LNT_PTX_VECTORISED(run_min, 2, is_less(t, a, b) ? a : b)
LNT_PTX_VECTORISED(run_max, 2, is_less(t, a, b) ? b : a)
LNT_PTX_LANEWISE(run_sad, 3, c + (is_less(t, a, b) ? b - a : a - b))
LNT_PTX_LANEWISE(run_add_sat, 2, saturate(value(t, a) + value(t, b)))
LNT_PTX_LANEWISE(run_sub_sat, 2, saturate(value(t, a) - value(t, b)))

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

static inline uint64_t accumulate(lnt_ptx_element t, bool saturates, uint64_t a, uint64_t c) {
  return saturates ? (uint64_t)saturate(value(t, a) + value(t, c)) : a + c;
}

LNT_PTX_LANEWISE(run_mad_high, 3, accumulate(t, says.sat, high_half(t, a, b), c))

static bool prepare_product(lnt_ptx_instruction *instruction) {
  const bool adds = instruction->ins == 3, is_short = lnt_ptx_bits(instruction->type[0]) <= 32;
  if (instruction->says.part == HI)
    instruction->run = adds ? run_mad_high : is_short ? run_mul_high_short : run_mul_high;
  else if (instruction->says.part == LO && is_short)
    instruction->run = adds ? run_mad_short : run_mul_short;
  else
    instruction->run = adds ? run_mad : run_mul;
  return true;
}

static inline uint64_t product24(lnt_ptx_element t, uint32_t part, uint64_t a, uint64_t b) {
  const lnt_ptx_element low = {.mask = t.mask >> 8, .sign = t.sign >> 8};
  return product(low, a, b) >> (part == HI ? 16 : 0);
}

LNT_PTX_LANEWISE(run_mul24, 2, product24(t, says.part, a, b))
LNT_PTX_LANEWISE(run_mad24, 3, accumulate(t, says.sat, product24(t, says.part, a, b), c))

/* Division. PTX leaves a division by zero to the machine, and an H100 sets every bit. */

static inline uint64_t quotient(lnt_ptx_element t, uint64_t a, uint64_t b) {
  const uint64_t size = ((a & t.sign ? -a : a) & t.mask) / ((b & t.sign ? -b : b) & t.mask);
  return (a ^ b) & t.sign ? -size : size;
}

LNT_PTX_LANEWISE(run_div, 2, b &t.mask ? quotient(t, a, b) : UINT64_MAX)
LNT_PTX_LANEWISE(run_rem, 2, b &t.mask ? a - quotient(t, a, b) * b : UINT64_MAX)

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

LNT_PTX_LANEWISE(run_dot, 3, dot(step, says.part, a, b) + c)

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

LNT_PTX_LANEWISE(run_vabsdiff2, 3, distances(step, 16, says.reduction, a, b, c))
LNT_PTX_LANEWISE(run_vabsdiff4, 3, distances(step, 8, says.reduction, a, b, c))

/* The carry. As in the hardware, a - b is a + ~b + 1, so a borrow is the lack of a carry. */

static void run_with_carry(lnt_ptx_step *step) {
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  const lnt_ptx_modifiers *says = &step->instruction->says;
  const char *opcode = step->instruction->spelling; /* add, sub or mad, and perhaps a c. */
  const bool subtracts = opcode[0] == 's', takes_carry = opcode[3] == 'c';
  uint64_t *carry = step->warp->registers[LNT_PTX_CARRY];
  LNT_PTX_EACH_OF(lane, step->lanes) {
    uint64_t a = step->in[0][lane], b = step->in[1][lane];
    if (says->part) {
      a = says->part == HI ? high_half(t, a, b) : a * b;
      b = step->in[2][lane];
    }
    const bool carried = takes_carry ? carry[lane] & 1 : subtracts;
    const uint128 sum = (uint128)(a & t.mask) + ((subtracts ? ~b : b) & t.mask) + carried;
    step->out[0][lane] = (uint64_t)sum;
    if (says->gives_carry)
      carry[lane] = (uint64_t)(sum >> t.bits);
  }
}

const lnt_ptx_row lnt_ptx_integer_rows[] = {
    {"add " INTEGER, "daa", .run = run_add},
    {"add u16x2|s16x2", "daa", .run = run_add, .since = 90},
    {"add sat s32", "daa", .run = run_add_sat},
    {"sub " INTEGER, "daa", .run = run_sub},
    {"sub sat s32", "daa", .run = run_sub_sat},
    {"mul lo|hi " INTEGER, "daa", .prepare = prepare_product},
    {"mul wide u16|u32|s16|s32", "daa", .prepare = prepare_product},
    {"mad lo|hi " INTEGER, "daaa", .prepare = prepare_product},
    {"mad wide u16|u32|s16|s32", "daaa", .prepare = prepare_product},
    {"mad hi sat s32", "daaa", .prepare = prepare_product},
    {"mul24 lo|hi u32|s32", "daa", .run = run_mul24},
    {"mad24 lo|hi u32|s32", "daaa", .run = run_mad24},
    {"mad24 hi sat s32", "daaa", .run = run_mad24},
    {"sad " INTEGER, "daaa", .run = run_sad},
    {"div " INTEGER, "daa", .run = run_div},
    {"rem " INTEGER, "daa", .run = run_rem},
    {"abs s16|s32|s64", "da", .run = run_abs},
    {"neg s16|s32|s64", "da", .run = run_neg},
    {"min " INTEGER, "daa", .run = run_min},
    {"min u16x2|s16x2", "daa", .run = run_min, .since = 90},
    {"min relu s16x2|s32", "daa", .run = run_min, .since = 90},
    {"max " INTEGER, "daa", .run = run_max},
    {"max u16x2|s16x2", "daa", .run = run_max, .since = 90},
    {"max relu s16x2|s32", "daa", .run = run_max, .since = 90},
    {"dp4a u32|s32 u32|s32", "daaa", .run = run_dot},
    {"dp2a lo|hi u32|s32 u32|s32", "daaa", .run = run_dot},
    {"vabsdiff2 u32 u32 u32 add?", "daaa", .run = run_vabsdiff2},
    {"vabsdiff4 u32 u32 u32 add?", "daaa", .run = run_vabsdiff4},
    {"add cc " WORD, "daa", .run = run_with_carry},
    {"addc cc? " WORD, "daa", .run = run_with_carry},
    {"sub cc " WORD, "daa", .run = run_with_carry},
    {"subc cc? " WORD, "daa", .run = run_with_carry},
    {"mad lo|hi cc " WORD, "daaa", .run = run_with_carry},
    {"madc lo|hi cc? " WORD, "daaa", .run = run_with_carry},
    {0}};
