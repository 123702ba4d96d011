/* What lies behind lunatile/tensile.h. */
#ifndef LNT_PROBLEM_TENSILE_H
#define LNT_PROBLEM_TENSILE_H

#include "lunatile/tensile.h"
#include "problem/node.h"
#include "support/text.h"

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

/* The room for a type's name, its refusal or its note. A longer refusal is cut short. */
enum { LNT_TENSILE_MAX_TEXT = 640 };

/* Parts a clause that is about to be added from any before it. */
static inline lnt_text *lnt_tensile_clause(lnt_text *text) {
  lnt_text_add(text, "%s", text->length > 0 ? "; " : "");
  return text;
}

/* ---- tensile.c: Exact entries ---- */

/* The keys of an Exact map's lists. The first four are the strides', by tensor. */
enum { LNT_TENSILE_FIELDS = 9 };
extern const char *const lnt_tensile_field_keys[LNT_TENSILE_FIELDS];

/* The list that goes with one of those keys. */
lnt_tensile_list *lnt_tensile_field(lnt_tensile_fields *fields, int key);

lnt_status lnt_tensile_check_field_name(const char *name, lnt_error *err);

/* Fails if a pad of A or B is still -1. */
lnt_status lnt_tensile_check_pads_given(const lnt_tensile_pads pads[2], lnt_error *err);

/* ---- tensile_data.c, tensile_type.c: ProblemTypes ---- */

typedef struct lnt_tensile_word {
  char text[24];
} lnt_tensile_word;

/* A type before a group's choices, and what it takes to resolve those and sizes against it. */
typedef struct lnt_tensile_model {
  lnt_tensile_problem_type type; /* Its refusal may be empty, but is not NULL. */
  lnt_tensile_type raw;
  bool batched;
  int64_t constant_strides[2][LNT_TENSILE_MAX_INDICES]; /* By dimension; -1 where there is none. */
  lnt_tensile_data math;                                /* F32XdlMathOp. */
  int bias_direction, alpha_direction;                  /* UseBias and UseScaleAlphaVec. */
  bool activates;
  lnt_tensile_word activation; /* Empty if groups choose it. */
} lnt_tensile_model;

bool lnt_tensile_is_fnuz(lnt_tensile_data data);

/* A pair, such as F8B8, has one half for each input. Both halves of any other type are itself. */
bool lnt_tensile_is_pair(lnt_tensile_data data);
lnt_tensile_data lnt_tensile_half(lnt_tensile_data data, int input);

/* What a type that Lunatile has runs as. */
lnt_type lnt_tensile_element(lnt_tensile_data data);

/* Returns whether Lunatile lacks the key's type, and if so adds that to the refusal. */
bool lnt_tensile_refuse_lacking(lnt_text *refusal, const char *key, lnt_tensile_data data);

lnt_status lnt_tensile_read_data(lnt_tensile_data *out, const lnt_node *node, const char *key,
                                 bool is_lite, lnt_error *err);

/* Sets all the data types but the bias's, and the rounding. is_gemm is already set. */
lnt_status lnt_tensile_read_data_types(lnt_tensile_model *model, const lnt_node *map,
                                       bool high_precision, lnt_text *refusal, lnt_error *err);

/* Whether the name spells out all three data types. */
bool lnt_tensile_is_mixed(const lnt_tensile_problem_type *type);

/* Reads an [index, stride] entry of the list `key`. */
lnt_status lnt_tensile_read_constant_stride(int64_t pair[2], const lnt_node *entry, const char *key,
                                            lnt_error *err);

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

lnt_status lnt_tensile_append(lnt_tensile_config *config, const lnt_tensile_problem *problem,
                              lnt_error *err);

/* Each appends the problems of one item's value. */
lnt_status lnt_tensile_add_exact(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *exact, lnt_error *err);
lnt_status lnt_tensile_add_range(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *range, lnt_error *err);

/* ---- tensile_lite.c ---- */

/* Whether the ProblemType has a key that only TensileLite has. */
lnt_status lnt_tensile_is_lite(bool *out, const lnt_node *map, lnt_error *err);

/* Reads TensileLite's keys, other than data types. Adds to the name and to the refusal. */
lnt_status lnt_tensile_read_lite(lnt_tensile_model *model, const lnt_node *map, lnt_text *name,
                                 lnt_text *refusal, lnt_error *err);

/* Gives the problems from `first` on their final types, and repeats them for each further choice
 * of the arguments in `final`, which is BenchmarkFinalParameters or NULL. */
lnt_status lnt_tensile_vary(lnt_tensile_config *config, int first, const lnt_tensile_model *model,
                            const lnt_node *final, lnt_error *err);

/* ---- tensile_contraction.c ---- */

/* lnt_tensile_contraction, into the caller's storage. */
lnt_status lnt_tensile_contraction_init(lnt_contraction *contraction,
                                        const lnt_tensile_problem *problem, lnt_error *err);

/* ---- tensile_config.c ---- */

/* A config of one problem, from a ProblemType and the value of an Exact item. */
lnt_status lnt_tensile_config_single(lnt_tensile_config **out, const lnt_node *type,
                                     const lnt_node *exact, lnt_error *err);

#endif
