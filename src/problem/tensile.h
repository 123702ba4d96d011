/* What lies behind lunatile/tensile.h. */
#ifndef LNT_PROBLEM_TENSILE_H
#define LNT_PROBLEM_TENSILE_H

#include "lunatile/tensile.h"
#include "problem/node.h"

/* The most entries in any one list of a type or of an Exact entry. */
enum { LNT_TENSILE_MAX_LIST = 64 };

/* ldd, ldc, lda and ldb. */
enum { LNT_TENSILE_LEADING_DIMENSIONS = 4 };

/* Indices are named i to z. */
enum { LNT_TENSILE_MAX_INDICES = 18 };

static inline char lnt_tensile_index_letter(int64_t index) { return (char)('i' + index); }

/* Where the list holds the value, or -1. */
static inline int lnt_tensile_find(lnt_tensile_list list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.values[i] == value)
      return i;
  return -1;
}

/* ---- tensile.c: Exact entries ---- */

extern const char *const lnt_tensile_stride_keys[4];

lnt_status lnt_tensile_check_field_name(const char *name, lnt_error *err);

/* Fails if a pad of A or B is still -1. */
lnt_status lnt_tensile_check_pads_given(const lnt_tensile_pads pads[2], lnt_error *err);

/* ---- tensile_data.c, tensile_type.c: ProblemTypes ---- */

/* A type, and what it takes to resolve sizes against it. */
typedef struct lnt_tensile_model {
  lnt_tensile_problem_type type;
  lnt_tensile_type raw;
  bool batched;
  int64_t constant_strides[2][LNT_TENSILE_MAX_INDICES]; /* By dimension; -1 where there is none. */
} lnt_tensile_model;

/* Sets input, dest and compute. is_gemm is already set. */
lnt_status lnt_tensile_read_data_types(lnt_tensile_problem_type *type, const lnt_node *map,
                                       bool high_precision, lnt_error *err);

/* Whether the name spells out all three data types. */
bool lnt_tensile_is_mixed(const lnt_tensile_problem_type *type);

lnt_status lnt_tensile_read_type(const lnt_tensile_model **out, lnt_arena *arena,
                                 const lnt_node *map, lnt_error *err);

/* ---- tensile_sizes.c: ProblemSizes ---- */

typedef struct lnt_tensile_listed {
  lnt_tensile_problem problem;
  int position; /* Before sorting. */
} lnt_tensile_listed;

struct lnt_tensile_config {
  lnt_arena arena;
  lnt_tensile_listed *problems;
  int count, capacity;
};

/* Each appends the problems of one item's value. */
lnt_status lnt_tensile_add_exact(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *exact, lnt_error *err);
lnt_status lnt_tensile_add_range(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *range, lnt_error *err);

/* ---- tensile_contraction.c ---- */

/* lnt_tensile_contraction, into the caller's storage. */
lnt_status lnt_tensile_contraction_init(lnt_contraction *contraction,
                                        const lnt_tensile_problem *problem, lnt_error *err);

/* ---- tensile_config.c ---- */

/* A config of one problem, from a ProblemType and the value of an Exact item. */
lnt_status lnt_tensile_config_single(lnt_tensile_config **out, const lnt_node *type,
                                     const lnt_node *exact, lnt_error *err);

#endif
