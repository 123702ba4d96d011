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

/* Where the list holds the value, or -1. */
static inline int lnt_tensile_find(lnt_tensile_list list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.values[i] == value)
      return i;
  return -1;
}

/* ---- tensile_text.c: values as Tensile's messages show them ---- */

/* Two fit in one message with room to spare. A longer text ends with "...". */
typedef struct lnt_tensile_text {
  char text[400];
} lnt_tensile_text;

/* "[1, 2]", and "[[0, 2, 1, 1], [1, 3, 0, 0]]". */
lnt_tensile_text lnt_tensile_show_list(lnt_tensile_list list);
lnt_tensile_text lnt_tensile_show_pads(lnt_tensile_pads pads);

/* The index part of a type's name, "Cij_Aik_Bkj"; "(unnamed)" if `raw` does not give it. `type`
 * adds what is mirrored or conjugated. */
lnt_tensile_text lnt_tensile_show_type(const lnt_tensile_type *raw,
                                       const lnt_tensile_problem_type *type);

/* ---- tensile.c: Exact entries ---- */

/* The keys of an Exact map's lists. The first four are the strides', by tensor. */
enum { LNT_TENSILE_FIELDS = 9 };
extern const char *const lnt_tensile_field_keys[LNT_TENSILE_FIELDS];

/* The list that goes with one of those keys. */
lnt_tensile_list *lnt_tensile_field(lnt_tensile_fields *fields, int key);

lnt_status lnt_tensile_check_field_name(const char *name, lnt_error *err);

/* Fails if a pad of A or B is still -1. */
lnt_status lnt_tensile_check_pads_given(const lnt_tensile_pads pads[2], lnt_error *err);

/* An entry and the storage that it points into. */
typedef struct lnt_tensile_entry {
  lnt_tensile_exact exact;
  int64_t sizes[LNT_TENSILE_MAX_LIST + LNT_TENSILE_LEADING_DIMENSIONS];
  int64_t strides[4][LNT_TENSILE_MAX_LIST];
  lnt_tensile_pad pads[2][LNT_TENSILE_MAX_LIST];
} lnt_tensile_entry;

/* lnt_tensile_exact_dict or lnt_tensile_exact_list, into the caller's storage. */
lnt_status lnt_tensile_resolve(lnt_tensile_entry *entry, const lnt_tensile_fields *fields,
                               const lnt_tensile_type *type, bool is_map, lnt_error *err);

/* ---- tensile_data.c, tensile_type.c: ProblemTypes ---- */

/* A type before a group's choices, and what it takes to resolve those and sizes against it. */
typedef struct lnt_tensile_model {
  const lnt_node *map; /* The ProblemType. */
  lnt_tensile_problem_type type;
  lnt_tensile_type raw;
  bool batched, transposed[2], high_precision;
  int64_t constant_strides[2][LNT_TENSILE_MAX_INDICES]; /* By dimension; -1 where there is none. */
  lnt_tensile_data math;                                /* F32XdlMathOp. */
  int bias_direction, alpha_direction;                  /* UseBias and UseScaleAlphaVec. */
  bool activates;
  const char *activation; /* In capitals; NULL if groups choose it. */
} lnt_tensile_model;

/* Each adds a formatted part to one of the type's texts. */
#define LNT_TENSILE_SUFFIX(m, ...) lnt_node_join((m)->map, &(m)->type.name, "_", __VA_ARGS__)
#define LNT_TENSILE_REFUSAL(m, ...) lnt_node_join((m)->map, &(m)->type.refusal, "; ", __VA_ARGS__)
#define LNT_TENSILE_NOTE(m, ...) lnt_node_join((m)->map, &(m)->type.note, "; ", __VA_ARGS__)

bool lnt_tensile_is_fnuz(lnt_tensile_data data);

/* A pair, such as F8B8, has one half for each input. Both halves of any other type are itself. */
bool lnt_tensile_is_pair(lnt_tensile_data data);
lnt_tensile_data lnt_tensile_half(lnt_tensile_data data, int input);

/* What a type that Lunatile has runs as. */
lnt_type lnt_tensile_element(lnt_tensile_data data);

/* Returns whether Lunatile lacks the key's type, and if so adds that to the refusal. */
bool lnt_tensile_refuse_lacking(lnt_tensile_model *model, const char *key, lnt_tensile_data data);

lnt_tensile_data lnt_tensile_read_data(const lnt_node *node, const char *key, bool is_lite);

/* Sets all the data types but the bias's, and the rounding. The flags are already set. */
void lnt_tensile_read_data_types(lnt_tensile_model *model);

/* Whether the name spells out all three data types. */
bool lnt_tensile_is_mixed(const lnt_tensile_problem_type *type);

/* Reads an [index, stride] entry of the list `key`. */
const int64_t *lnt_tensile_read_constant_stride(const lnt_node *entry, const char *key);

lnt_tensile_model lnt_tensile_read_type(const lnt_node *map);

/* ---- tensile_sizes.c: ProblemSizes ---- */

typedef struct lnt_tensile_listed {
  lnt_tensile_problem problem;
  int position; /* Before sorting. */
} lnt_tensile_listed;

struct lnt_tensile_config {
  lnt_arena arena;
  lnt_tensile_listed *problems;
  int count;
};

/* Refuses at `cause` if there are too many. */
void lnt_tensile_append(lnt_tensile_config *config, lnt_tensile_problem problem,
                        const lnt_node *cause);

/* Each appends the problems of one item's value, or those of a group that gives no sizes. */
void lnt_tensile_add_exact(lnt_tensile_config *config, const lnt_tensile_model *model,
                           const lnt_node *exact);
void lnt_tensile_add_range(lnt_tensile_config *config, const lnt_tensile_model *model,
                           const lnt_node *range);
void lnt_tensile_add_default(lnt_tensile_config *config, const lnt_tensile_model *model,
                             const lnt_node *group);

/* ---- tensile_lite.c ---- */

/* Reads TensileLite's keys, other than data types. Adds to the name and to the refusal. */
void lnt_tensile_read_lite(lnt_tensile_model *model);

/* Gives the problems from `first` on their final types, and repeats them for each further choice
 * of the arguments in `final`, which is BenchmarkFinalParameters or NULL. */
void lnt_tensile_vary(lnt_tensile_config *config, int first, const lnt_tensile_model *model,
                      const lnt_node *final);

/* ---- tensile_contraction.c ---- */

/* lnt_tensile_contraction, into the caller's storage. */
lnt_status lnt_tensile_contraction_init(lnt_contraction *contraction,
                                        const lnt_tensile_problem *problem, lnt_error *err);

/* ---- tensile_config.c ---- */

/* The config of a file's root. With `exact`, the value of an Exact item, the root is instead the
 * ProblemType of its one problem. */
lnt_status lnt_tensile_config_read(lnt_tensile_config **out, const lnt_node *root,
                                   const lnt_node *exact, lnt_error *err);

#endif
