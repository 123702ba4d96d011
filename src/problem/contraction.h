/* Contractions from the inside. They own nothing, so they may be copied and kept on the stack. */
#ifndef LNT_PROBLEM_CONTRACTION_H
#define LNT_PROBLEM_CONTRACTION_H

#include "algebra/layout.h"
#include "lunatile/contraction.h"
#include "problem/einsum.h"

enum { LNT_OPERAND_COUNT = LNT_OPERAND_C + 1, LNT_GROUP_COUNT = LNT_GROUP_BATCH + 1 };

/* All that computing a contraction needs. Arrays are indexed by lnt_operand_role. */
typedef struct lnt_grouped {
  int64_t m, n, k, batch;
  lnt_type types[LNT_OPERAND_COUNT], scalar_type;
  lnt_composed layouts[LNT_OPERAND_COUNT];
} lnt_grouped;

struct lnt_contraction {
  lnt_einsum einsum;
  int64_t extents['z' + 1]; /* By letter. */
  char groups[LNT_GROUP_COUNT][LNT_MAX_EINSUM_INDICES + 1];
  lnt_composed layouts[LNT_OPERAND_COUNT];
  lnt_grouped grouped;
};

/* The roles' names: "a", "b", "out" and "c". */
extern const char *const lnt_operand_names[LNT_OPERAND_COUNT];

/* lnt_contraction_create in the caller's storage, which is left undefined on failure. */
lnt_status lnt_contraction_init(lnt_contraction *contraction, const char *einsum,
                                const lnt_operand *const operands[LNT_OPERAND_COUNT],
                                lnt_error *err);

#endif
