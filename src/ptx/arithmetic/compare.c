/* Comparing and selecting. Floats are compared by their bits, so one loop serves every format. */
#include "ptx/arithmetic/lanewise.h"
#include "ptx/kernel.h"

/* What a comparison says is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* 1 if the outcome of comparing two ranks is in the set. */
static inline uint64_t is_among(uint64_t outcomes, int64_t x, int64_t y) {
  return (x < y ? outcomes / LESS : x == y ? outcomes / EQUAL : outcomes / GREATER) & 1;
}

static inline uint64_t integers_compare(lnt_ptx_element t, uint64_t outcomes, uint64_t a,
                                        uint64_t b) {
  return is_among(outcomes, lnt_ptx_integer_rank(t, a), lnt_ptx_integer_rank(t, b));
}

/* Both zeros have rank 0. */
static inline int64_t float_rank(lnt_ptx_element t, bool ftz, uint64_t x) {
  const int64_t magnitude = (int64_t)lnt_ptx_magnitude(t, lnt_ptx_flush(t, ftz, x));
  return x & t.sign ? -magnitude : magnitude;
}

static inline uint64_t floats_compare(lnt_ptx_element t, bool ftz, uint64_t outcomes, uint64_t a,
                                      uint64_t b) {
  const uint64_t ordered = is_among(outcomes, float_rank(t, ftz, a), float_rank(t, ftz, b));
  const int64_t x = (int64_t)lnt_ptx_magnitude(t, a), y = (int64_t)lnt_ptx_magnitude(t, b);
  return (x > y ? x : y) > (int64_t)t.infinity ? outcomes / UNORDERED & 1 : ordered;
}

/* The type compared is the last: set spells that of its result first. */
static inline lnt_ptx_type compared_type(const lnt_ptx_instruction *instruction) {
  return instruction->type[instruction->type[1] != LNT_PTX_NO_TYPE];
}

#define COMPARED lnt_ptx_elements[compared_type(step->instruction)]

LNT_PTX_VECTORISED(compare_integers, 2, integers_compare(COMPARED, says.outcomes, a, b))
LNT_PTX_VECTORISED(compare_floats, 2, floats_compare(COMPARED, says.ftz, says.outcomes, a, b))

/* Gives what setp does: the comparison and its opposite, or one comparison for each half. */
static void compare_and_combine(const lnt_ptx_step *step, uint64_t *first, uint64_t *second) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const lnt_ptx_type type = compared_type(instruction);
  lnt_ptx_handler *compare = lnt_ptx_elements[type].infinity ? compare_floats : compare_integers;
  lnt_ptx_run_on(step, compare, first, step->in[0], step->in[1], NULL);
  LNT_PTX_EACH_LANE(lane)
    second[lane] = first[lane] ^ 1;
  if (lnt_ptx_is_pair(type))
    lnt_ptx_run_on_upper_halves(step, compare, 2, 16, second);

  static const uint8_t truth_tables[] = {
      [LNT_PTX_AND] = 0x8, [LNT_PTX_OR] = 0xe, [LNT_PTX_XOR] = 0x6};
  const uint64_t table = truth_tables[instruction->says.reduction];
  if (table)
    LNT_PTX_EACH_LANE(lane) {
      const uint64_t row = table >> (step->in[2][lane] & 1) * 2;
      first[lane] = row >> first[lane] & 1;
      second[lane] = row >> second[lane] & 1;
    }
}

static void run_setp(lnt_ptx_step *step) { compare_and_combine(step, step->out[0], step->out[1]); }

static void run_set(lnt_ptx_step *step) {
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  const bool is_pair = lnt_ptx_is_pair(compared_type(step->instruction));
  const uint64_t truth = t.one ? t.one : is_pair ? UINT16_MAX : t.mask;
  lnt_ptx_register first, second;
  compare_and_combine(step, first, second);
  LNT_PTX_EACH_LANE(lane)
    step->out[0][lane] = (truth & -first[lane]) | (is_pair ? truth & -second[lane] : 0) << 16;
}

static bool prepare_set(lnt_ptx_instruction *instruction) {
  instruction->run = run_set;
  return (instruction->says.reduction != 0) == (instruction->ins == 3);
}

static bool prepare_setp(lnt_ptx_instruction *instruction) {
  const lnt_ptx_type type = instruction->type[0];
  lnt_ptx_handler *plain = lnt_ptx_elements[type].infinity ? compare_floats : compare_integers;
  instruction->run =
      instruction->ins == 3 || instruction->out[1] != LNT_PTX_SINK ? run_setp : plain;
  return (instruction->says.reduction != 0) == (instruction->ins == 3);
}

static inline bool is_at_least_zero(lnt_ptx_element t, bool ftz, uint64_t x) {
  return t.infinity ? floats_compare(t, ftz, EQUAL | GREATER, x, 0) : !(x & t.sign);
}

LNT_PTX_VECTORISED(run_selp, 3, c & 1 ? a : b)
LNT_PTX_LANEWISE(run_slct, 3, is_at_least_zero(lnt_ptx_element_of(step, 1), says.ftz, c) ? a : b)

static inline bool is_of_class(lnt_ptx_element t, uint32_t class, uint64_t x) {
  enum { FINITE = 1, INFINITE, NUMBER, NOT_A_NUMBER, NORMAL, SUBNORMAL };
  const uint64_t magnitude = lnt_ptx_magnitude(t, x);
  const bool is_finite = magnitude < t.infinity, is_nan = lnt_ptx_is_nan(t, x);
  const bool is_subnormal = magnitude && magnitude < t.least_normal; /* To PTX, a zero is normal. */
  const bool is[] = {
      [FINITE] = is_finite,    [INFINITE] = !is_finite && !is_nan,    [NUMBER] = !is_nan,
      [NOT_A_NUMBER] = is_nan, [NORMAL] = is_finite && !is_subnormal, [SUBNORMAL] = is_subnormal};
  return is[class];
}

LNT_PTX_LANEWISE(run_testp, 1, is_of_class(t, says.float_class, a))

#define ORDER "eq|ne|lt|le|gt|ge"
#define FLOAT_ORDER ORDER "|equ|neu|ltu|leu|gtu|geu|num|nan"
#define COMBINE "and|or|xor?"

const lnt_ptx_row lnt_ptx_compare_rows[] = {
    {"setp eq|ne " COMBINE " " BITS, "paa/a", .prepare = prepare_setp},
    {"setp " ORDER " " COMBINE " " INTEGER, "paa/a", .prepare = prepare_setp},
    {"setp lo|ls|hi|hs " COMBINE " u16|u32|u64", "paa/a", .prepare = prepare_setp},
    {"setp " FLOAT_ORDER " " COMBINE " ftz? f16|f16x2|f32", "paa/a", .prepare = prepare_setp},
    {"setp " FLOAT_ORDER " " COMBINE " f64", "paa/a", .prepare = prepare_setp},
    {"setp " FLOAT_ORDER " " COMBINE " bf16|bf16x2", "paa/a", .prepare = prepare_setp, .since = 90},
    {"set eq|ne " COMBINE " u32|s32|f32 " BITS, "daa/a", .prepare = prepare_set},
    {"set " ORDER " " COMBINE " u32|s32|f32 " INTEGER, "daa/a", .prepare = prepare_set},
    {"set lo|ls|hi|hs " COMBINE " u32|s32|f32 u16|u32|u64", "daa/a", .prepare = prepare_set},
    {"set " FLOAT_ORDER " " COMBINE " ftz? u32|s32|f32|f16 f32", "daa/a", .prepare = prepare_set},
    {"set " FLOAT_ORDER " " COMBINE " u32|s32|f32 f64", "daa/a", .prepare = prepare_set},
    {"set " FLOAT_ORDER " " COMBINE " ftz? u16|s16|u32|s32|f16 f16", "daa/a",
     .prepare = prepare_set},
    {"set " FLOAT_ORDER " " COMBINE " ftz? u32|s32|f16x2 f16x2", "daa/a", .prepare = prepare_set},
    {"set " FLOAT_ORDER " " COMBINE " u16|s16|u32|s32|bf16 bf16", "daa/a", .prepare = prepare_set,
     .since = 90},
    {"set " FLOAT_ORDER " " COMBINE " u32|s32|bf16x2 bf16x2", "daa/a", .prepare = prepare_set,
     .since = 90},
    {"selp " BITS "|" INTEGER "|f32|f64", "daaa", .run = run_selp},
    {"slct " BITS "|" INTEGER "|f32|f64 s32", "daaa", .run = run_slct},
    {"slct ftz? " BITS "|" INTEGER "|f32|f64 f32", "daaa", .run = run_slct},
    {"testp finite|infinite|number|notanumber|normal|subnormal f32|f64", "da", .run = run_testp},
    {0}};
