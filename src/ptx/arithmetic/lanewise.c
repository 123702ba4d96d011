#include "ptx/arithmetic/lanewise.h"

#include <fenv.h>

static const lnt_narrow_format f32_format = {23,         127,        0x7f7fffff,
                                             0x7f800000, 0x7f800000, 0x7fffffff};

#define MASK(bits) (UINT64_MAX >> (64 - (bits)))
#define TOP(bits) (UINT64_C(1) << ((bits)-1))
#define UNSIGNED(width)                                                                            \
  { .mask = MASK(width), .bits = (width) }
#define SIGNED(width)                                                                              \
  { .mask = MASK(width), .sign = TOP(width), .bits = (width) }
#define FLOAT(width, fraction, narrow)                                                             \
  {                                                                                                \
    .mask = MASK(width), .sign = TOP(width), .bits = (width), .least_normal = TOP((fraction) + 1), \
    .one = MASK((width)-2) - MASK(fraction), .infinity = MASK((width)-1) - MASK(fraction),         \
    .format = (narrow)                                                                             \
  }

/* It has no infinity: the code below its NaN stands for that. */
#define FINITE_FLOAT(width, narrow)                                                                \
  {                                                                                                \
    .mask = MASK(width), .sign = TOP(width), .bits = (width), .infinity = TOP(width) - 2,          \
    .format = (narrow)                                                                             \
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a list in braces.
#define ELEMENT(name, spelling, bits, element) [LNT_PTX_##name] = element,
const lnt_ptx_element lnt_ptx_elements[] = {LNT_PTX_TYPES(ELEMENT)};

void lnt_ptx_run_on(const lnt_ptx_step *step, lnt_ptx_handler *run, uint64_t *out,
                    const uint64_t *a, const uint64_t *b, const uint64_t *c) {
  lnt_ptx_step other; /* It is too large to zero. */
  other.instruction = step->instruction;
  other.out[0] = out;
  other.in[0] = a;
  other.in[1] = b;
  other.in[2] = c;
  run(&other);
}

void lnt_ptx_run_on_upper_halves(const lnt_ptx_step *step, lnt_ptx_handler *run, int ins,
                                 uint64_t bits, uint64_t *out) {
  lnt_ptx_register halves[3];
  for (int i = 0; i < ins; i++)
    LNT_PTX_EACH_LANE(lane)
      halves[i][lane] = step->in[i][lane] >> bits;
  lnt_ptx_run_on(step, run, out, halves[0], halves[1], halves[2]);
}

/* The compiler cannot move arithmetic across a change of rounding, since it cannot see the handler
 * that does it. */
static void run_elementwise(lnt_ptx_step *step) {
  static const int directions[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const lnt_ptx_instruction *instruction = step->instruction;
  lnt_ptx_handler *run = (lnt_ptx_handler *)instruction->detail;
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  const lnt_ptx_modifiers says = instruction->says;
  const bool is_pair = lnt_ptx_is_pair(instruction->type[0]);
  uint64_t *out = step->out[0];
  lnt_ptx_register upper;

  if (says.rounding)
    fesetround(directions[says.rounding]);
  run(step);
  if (is_pair)
    lnt_ptx_run_on_upper_halves(step, run, instruction->ins, t.bits, upper);
  if (says.rounding)
    fesetround(FE_TONEAREST);

  if (says.sat || says.relu)
    LNT_PTX_EACH_LANE(lane) {
      out[lane] = lnt_ptx_limit(t, &says, out[lane]);
      if (is_pair)
        upper[lane] = lnt_ptx_limit(t, &says, upper[lane]);
    }
  if (is_pair)
    LNT_PTX_EACH_LANE(lane)
      out[lane] = (out[lane] & t.mask) | upper[lane] << t.bits;
}

bool lnt_ptx_prepare_elementwise(lnt_ptx_instruction *instruction) {
  const lnt_ptx_modifiers *says = &instruction->says;
  if (says->rounding || says->sat || says->relu || lnt_ptx_is_pair(instruction->type[0])) {
    instruction->detail = (const void *)instruction->run;
    instruction->run = run_elementwise;
  }
  return true;
}
