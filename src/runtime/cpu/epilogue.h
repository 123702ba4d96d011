/* What follows a contraction's sum: a traced function of scalars, run by the table of operations.
 * lua/lunatile/kernel/epilogue.lua makes its steps. */
#ifndef LNT_RUNTIME_CPU_EPILOGUE_H
#define LNT_RUNTIME_CPU_EPILOGUE_H

#include "algebra/layout.h"
#include "ir/operations.h"
#include "problem/scalar.h"

enum { LNT_MOST_EPILOGUE_STEPS = 1024, LNT_LONGEST_LINE = 32 };

/* The function's parameters. The side tensors follow these, and the numbers follow those. */
enum { LNT_INPUT_SUM, LNT_INPUT_ALPHA, LNT_INPUT_BETA, LNT_INPUT_ADDEND, LNT_INPUT_SIDES };

/* An operation on earlier steps, or else an input, or else a constant. */
typedef struct lnt_epilogue_step {
  lnt_type type;
  const lnt_ir_operation *operation;
  const struct lnt_spread_rule *spread;
  int operands[LNT_IR_MAX_ARITY]; /* Those past the arity repeat the first. */
  int input;                      /* Or -1. */
  lnt_element_bits constant;
} lnt_epilogue_step;

typedef struct lnt_side {
  lnt_type type;
  lnt_composed layout; /* (m, n, batch) */
} lnt_side;

/* The steps follow the sides in memory, so a copy of the bytes is whole. The last is the result.
 * With no steps, that is alpha * sum + beta * c. */
typedef struct lnt_epilogue {
  int side_count, step_count;
  int exact_bias; /* The side that joins a sum of integers before it saturates, or -1. */
  lnt_side sides[];
} lnt_epilogue;

static inline const lnt_epilogue_step *lnt_epilogue_steps(const lnt_epilogue *epilogue) {
  return (const lnt_epilogue_step *)(epilogue->sides + epilogue->side_count);
}

/* Some results of one row, and the value that each step has for each. */
typedef struct lnt_line {
  const lnt_epilogue *epilogue;
  void *const *arguments; /* Offset 0 of each side, and then each number's bytes. */
  int64_t row, batch;
  const int64_t *columns;
  int count;
  lnt_scalar inputs[LNT_INPUT_SIDES][LNT_LONGEST_LINE];
  lnt_element_bits cells[LNT_MOST_EPILOGUE_STEPS];
} lnt_line;

/* The most results that a line can have. */
int lnt_line_room(const lnt_epilogue *epilogue);

void lnt_line_read_integers(int64_t *out, const lnt_line *line, int side);

/* Fills the cells. */
void lnt_line_run(lnt_line *line);

lnt_scalar lnt_line_value(const lnt_line *line, int step, int place);

/* One step's operation on other values of its operands, which are rounded to their types. */
lnt_scalar lnt_epilogue_apply(const lnt_epilogue *epilogue, int step,
                              const lnt_scalar operands[LNT_IR_MAX_ARITY]);

/* ---- spread.c ---- */

const struct lnt_spread_rule *lnt_spread_rule_of(const lnt_ir_operation *operation);

/* How far a right kernel's result may be from one of a line that has run, if its sum is within
 * `sum_error` and its own roundings count `times` over. It is infinite if nothing is known. */
double lnt_line_spread(const lnt_line *line, int place, lnt_type scalar_type, double sum_error,
                       double times);

#endif
