/* Sets of the form base + step0 * x0 + step1 * x1 + ..., each x in a range from 0.
 *
 * Injectivity, overlap and membership all ask whether such a set holds a number. That is a bounded
 * knapsack problem, so the search has a budget; for strides that nest or share factors it takes a
 * few steps for each term. */
#ifndef LNT_ALGEBRA_SUM_H
#define LNT_ALGEBRA_SUM_H

#include "algebra/layout.h"
#include "support/integer.h"

enum {
  LNT_SEARCH_BUDGET = 1 << 16,
  LNT_SUM_TERMS = 2 * (LNT_MAX_LEAVES + LNT_MAX_STAGES + 1) /* Two tensors, and their bytes. */
};

typedef struct lnt_term {
  lnt_wide step, most;
} lnt_term;

/* The steps are positive and increase, and no two terms could be written as one. */
typedef struct lnt_sum {
  int terms;
  lnt_wide base;
  lnt_term term[LNT_SUM_TERMS];
} lnt_sum;

static inline void lnt_sum_start(lnt_sum *sum, lnt_wide base) {
  sum->terms = 0;
  sum->base = base;
}

/* Adds step * x for x in least..most. */
void lnt_sum_add(lnt_sum *sum, lnt_wide step, lnt_wide least, lnt_wide most);

/* Adds scale * layout(i) for every index i of a layout that is not empty. */
void lnt_sum_add_layout(lnt_sum *sum, const lnt_layout *layout, int64_t scale);

/* Takes the steps of its search from *budget. */
lnt_answer lnt_sum_holds(const lnt_sum *sum, lnt_wide value, int *budget);

#endif
