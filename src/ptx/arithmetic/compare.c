/* Comparing and selecting. Floats are compared by their bits, so one loop serves every format. */
#include "ptx/arithmetic/lanewise.h"

/* A comparison's mode is the set of outcomes for which it holds, and above that the truth table
 * that combines it with a third operand. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, TABLE_SHIFT = 4 };

/* 1 if the outcome of comparing two ranks is in the set. */
static inline uint64_t is_among(uint64_t outcomes, int64_t x, int64_t y) {
  return (x < y ? outcomes / LESS : x == y ? outcomes / EQUAL : outcomes / GREATER) & 1;
}

static inline uint64_t integers_compare(lnt_ptx_element t, uint64_t outcomes, uint64_t a,
                                        uint64_t b) {
  return is_among(outcomes, lnt_ptx_integer_rank(t, a), lnt_ptx_integer_rank(t, b));
}

/* Both zeros have rank 0. */
static inline int64_t float_rank(lnt_ptx_element t, uint32_t variant, uint64_t x) {
  const int64_t magnitude = (int64_t)lnt_ptx_magnitude(t, lnt_ptx_flush(t, variant, x));
  return x & t.sign ? -magnitude : magnitude;
}

static inline uint64_t floats_compare(lnt_ptx_element t, uint32_t variant, uint64_t outcomes,
                                      uint64_t a, uint64_t b) {
  const uint64_t ordered = is_among(outcomes, float_rank(t, variant, a), float_rank(t, variant, b));
  const int64_t x = (int64_t)lnt_ptx_magnitude(t, a), y = (int64_t)lnt_ptx_magnitude(t, b);
  return (x > y ? x : y) > (int64_t)t.infinity ? outcomes / UNORDERED & 1 : ordered;
}

/* The type compared is the last: set spells that of its result first. */
static inline lnt_ptx_type compared_type(const lnt_ptx_instruction *instruction) {
  return instruction->type[instruction->type[1] != LNT_PTX_NO_TYPE];
}

#define COMPARISON(name, expression)                                                               \
  LNT_PTX_WIDE __attribute__((flatten)) static void name(lnt_ptx_step *step) {                     \
    const lnt_ptx_element t = lnt_ptx_elements[compared_type(step->instruction)];                  \
    const uint32_t variant = step->instruction->variant;                                           \
    uint64_t *holds = step->out[0], *fails = step->out[1];                                         \
    LNT_PTX_INDEPENDENT LNT_PTX_EACH_LANE(lane) {                                                  \
      const uint64_t a = step->in[0][lane], b = step->in[1][lane];                                 \
      const uint64_t truth = (expression);                                                         \
      fails[lane] = truth ^ 1;                                                                     \
      holds[lane] = truth;                                                                         \
    }                                                                                              \
  }

COMPARISON(compare_integers, integers_compare(t, variant >> LNT_PTX_MODE_SHIFT, a, b))
COMPARISON(compare_floats, floats_compare(t, variant, variant >> LNT_PTX_MODE_SHIFT, a, b))

/* Gives what setp does: the comparison and its opposite, or one comparison for each half. */
static void compare_and_combine(const lnt_ptx_step *step, uint64_t *first, uint64_t *second) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const lnt_ptx_type type = compared_type(instruction);
  lnt_ptx_handler *compare = lnt_ptx_elements[type].infinity ? compare_floats : compare_integers;
  lnt_ptx_step plain;
  plain.instruction = instruction;
  plain.in[0] = step->in[0];
  plain.in[1] = step->in[1];
  plain.out[0] = first;
  plain.out[1] = second;
  compare(&plain);
  if (lnt_ptx_is_pair(type))
    lnt_ptx_run_on_upper_halves(step, compare, 2, 16, second);

  const uint64_t table = instruction->variant >> (LNT_PTX_MODE_SHIFT + TABLE_SHIFT);
  if (table)
    LNT_PTX_EACH_LANE(lane) {
      const uint64_t row = table >> (step->in[2][lane] & 1) * 2;
      first[lane] = row >> first[lane] & 1;
      second[lane] = row >> second[lane] & 1;
    }
}

static void run_setp(lnt_ptx_step *step) {
  lnt_ptx_register first, second; /* The two outs may be one register, if both are unwanted. */
  compare_and_combine(step, first, second);
  memcpy(step->out[1], second, sizeof second);
  memcpy(step->out[0], first, sizeof first);
}

static void run_set(lnt_ptx_step *step) {
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  const bool is_pair = lnt_ptx_is_pair(compared_type(step->instruction));
  const uint64_t truth = t.one ? t.one : is_pair ? UINT16_MAX : t.mask;
  lnt_ptx_register first, second;
  compare_and_combine(step, first, second);
  LNT_PTX_EACH_LANE(lane)
    step->out[0][lane] = (truth & -first[lane]) | (is_pair ? truth & -second[lane] : 0) << 16;
}

static bool choose_comparison(lnt_ptx_statement *statement, lnt_ptx_handler *run) {
  static const uint32_t tables[] = {0, 0x8, 0xe, 0x6};
  const int combination = lnt_ptx_which(statement, "and|or|xor");
  /* Each is listed at the place that is its set of outcomes. */
  const int outcomes =
      lnt_ptx_which(statement, "lt|eq|le|gt|ne|ge|num|nan|ltu|equ|leu|gtu|neu|geu") |
      lnt_ptx_which(statement, "lo|eq|ls|hi|ne|hs");
  return (combination != 0) == (statement->instruction->ins == 3) &&
         lnt_ptx_choose(statement, run, (uint32_t)outcomes | tables[combination] << TABLE_SHIFT);
}

bool lnt_ptx_prepare_setp(lnt_ptx_statement *statement) {
  const lnt_ptx_type type = statement->instruction->type[0];
  if (statement->instruction->ins == 3 || lnt_ptx_is_pair(type))
    return choose_comparison(statement, run_setp);
  return choose_comparison(statement,
                           lnt_ptx_elements[type].infinity ? compare_floats : compare_integers);
}

bool lnt_ptx_prepare_set(lnt_ptx_statement *statement) {
  return choose_comparison(statement, run_set);
}

static inline bool is_at_least_zero(lnt_ptx_element t, uint32_t variant, uint64_t x) {
  return t.infinity ? floats_compare(t, variant, EQUAL | GREATER, x, 0) : !(x & t.sign);
}

LNT_PTX_COMMON(selp, "", 3, c & 1 ? a : b)
LNT_PTX_INSTRUCTION(slct, "", 3, is_at_least_zero(lnt_ptx_element_of(step, 1), variant, c) ? a : b)

static inline bool is_of_class(lnt_ptx_element t, uint32_t class, uint64_t x) {
  enum { FINITE = 1, INFINITE, NUMBER, NOT_A_NUMBER, NORMAL };
  const uint64_t magnitude = lnt_ptx_magnitude(t, x);
  const bool is_subnormal = magnitude && magnitude < t.least_normal;
  switch (class) {
  case FINITE:
    return magnitude < t.infinity;
  case INFINITE:
    return magnitude == t.infinity;
  case NUMBER:
    return magnitude <= t.infinity;
  case NOT_A_NUMBER:
    return magnitude > t.infinity;
  case NORMAL: /* To PTX, a zero is. */
    return magnitude < t.infinity && !is_subnormal;
  default:
    return is_subnormal;
  }
}

LNT_PTX_INSTRUCTION(testp, "finite|infinite|number|notanumber|normal|subnormal", 1,
                    is_of_class(t, mode, a))
