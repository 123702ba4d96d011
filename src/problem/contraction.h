/* Contractions from the inside. They own nothing, so they may be copied. In full,
 *
 *     out = activation(alpha * scale_a * scale_b * sum(a * b) + beta * c + bias)
 *
 * Each lnt_contraction_init call fills the caller's storage, and leaves it undefined on failure. */
#ifndef LNT_PROBLEM_CONTRACTION_H
#define LNT_PROBLEM_CONTRACTION_H

#include "algebra/layout.h"
#include "lunatile/contraction.h"
#include "problem/einsum.h"

enum { LNT_OPERAND_COUNT = LNT_OPERAND_BIAS + 1 };

enum { LNT_GROUP_COUNT = LNT_GROUP_BATCH + 1, LNT_MAX_PADS = 8 };

typedef enum lnt_activation {
  LNT_ACTIVATION_NONE,
  LNT_ACTIVATION_RELU,
  LNT_ACTIVATION_GELU,
  LNT_ACTIVATION_GELU_TANH,
  LNT_ACTIVATION_SILU,
  LNT_ACTIVATION_CUDA /* An expression, which only a kernel can evaluate. */
} lnt_activation;

/* NULL for none, then "relu", "gelu", "gelu_tanh", "silu" and "cuda". */
extern const char *const lnt_activation_names[LNT_ACTIVATION_CUDA + 1];

/* None for NULL, and for any other name. */
lnt_activation lnt_activation_named(const char *name);

/* Whether 8-bit integer inputs stand for approximate values. By default they do if scaled. */
typedef enum lnt_integers {
  LNT_INTEGERS_BY_SCALE,
  LNT_INTEGERS_QUANTISED,
  LNT_INTEGERS_EXACT
} lnt_integers;

/* An element is zero, and is not read, unless low <= position(row, k, batch) < high. */
typedef struct lnt_padding {
  lnt_composed position; /* Without stages. */
  int64_t low, high;
} lnt_padding;

typedef struct lnt_input_rules {
  bool conjugate;
  int pad_count;
  lnt_padding pads[LNT_MAX_PADS];
} lnt_input_rules;

/* All that computing a contraction needs. Arrays are indexed by role. */
typedef struct lnt_grouped {
  int64_t m, n, k, batch;
  bool present[LNT_OPERAND_COUNT]; /* An absent b is 1, and an absent c is like out. */
  lnt_type types[LNT_OPERAND_COUNT], scalar_type;
  lnt_activation activation;
  lnt_integers integers;
  lnt_composed layouts[LNT_OPERAND_COUNT];
  lnt_input_rules inputs[2];
} lnt_grouped;

struct lnt_contraction {
  lnt_letters letters[LNT_OPERAND_COUNT], groups[LNT_GROUP_COUNT];
  int64_t extents['z' + 1]; /* By letter; -1 for one that is unused. */
  bool infers_type;         /* Of out. */
  lnt_composed layouts[LNT_OPERAND_COUNT];
  lnt_grouped grouped;
};

/* The roles' names: "a", "b", "out", "c", "scale_a", "scale_b" and "bias". */
extern const char *const lnt_operand_names[LNT_OPERAND_COUNT];

/* As lnt_contraction_create, whose operands are a, b, out and c, but errors do not quote the text.
 * `groups` has the letters of each group, or is NULL to have them chosen. */
lnt_status lnt_contraction_init(lnt_contraction *contraction, const char *text,
                                const lnt_operand *const operands[4], const char *const *groups,
                                lnt_error *err);

lnt_status lnt_contraction_init_strided(lnt_contraction *contraction, int index_count,
                                        const int64_t *extents,
                                        const lnt_strided_operand operands[4], lnt_error *err);

/* Adds the given side tensors that it lacks, by role, and the activation, and settles the types.
 * A side tensor broadcasts against out's last modes. A scale of lower rank than out does so against
 * only those modes that its input has. */
lnt_status lnt_contraction_fuse(lnt_contraction *contraction,
                                const lnt_operand *const operands[LNT_OPERAND_COUNT],
                                lnt_activation activation, lnt_error *err);

/* Infers out's type if need be, and sets the scalar type. */
lnt_status lnt_contraction_settle_types(lnt_contraction *contraction, lnt_error *err);

/* Regroups a layout that has a mode for each of an operand's letters into that operand's three. A
 * mode's size is its letter's extent, or 1 to broadcast. */
lnt_status lnt_contraction_regroup(lnt_composed *out, const lnt_contraction *contraction, int role,
                                   const lnt_composed *view, lnt_error *err);

/* Gives the caller a contraction from malloc if `status` is LNT_OK, and otherwise frees it. */
lnt_status lnt_contraction_hand_over(lnt_contraction **result, lnt_contraction *made,
                                     lnt_status status);

#endif
