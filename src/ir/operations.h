/* The operations on values. Each is defined once, in operations.c: its type rule, its meaning on
 * the CPU and its CUDA text. docs/values.md says what they mean. */
#ifndef LNT_IR_OPERATIONS_H
#define LNT_IR_OPERATIONS_H

#include "lunatile/types.h"
#include "support/text.h"

enum { LNT_IR_MAX_ARITY = 3 };

/* out[i] = f(in[0][i], ...) for i < count. An element takes whole bytes, and a bool is 0 or 1.
 * `out` is an operand or overlaps none, and those past the arity repeat the first. */
typedef void lnt_ir_loop(void *out, const void *const in[LNT_IR_MAX_ARITY], int64_t count);

/* The type of the result, from that which the operation computes in. */
typedef enum lnt_ir_rule {
  LNT_IR_SAME,
  LNT_IR_FLOATING, /* The same, but integers are computed in f32. */
  LNT_IR_PART,     /* That of a part, if it is complex. */
  LNT_IR_TRUTH,    /* bool */
  LNT_IR_DOUBLE,   /* f64 */
  LNT_IR_CHOICE,   /* The same, and the first operand is a bool. */
  LNT_IR_STATED    /* The instruction says. */
} lnt_ir_rule;

typedef struct lnt_ir_operation {
  const char *name;
  int arity;
  lnt_ir_rule rule;
  struct {
    lnt_ir_loop *loop; /* NULL for a type that it does not compute in, and under LNT_IR_STATED. */
    const char *cuda;  /* In $1, $2 and $3, with $T for the result's type. */
  } forms[LNT_TYPE_COUNT];
} lnt_ir_operation;

/* Ends with NULL. */
extern const lnt_ir_operation *const lnt_ir_operations[];

extern const lnt_ir_operation lnt_ir_convert_operation, lnt_ir_bitcast_operation;

/* Or NULL. */
const lnt_ir_operation *lnt_ir_operation_named(const char *name);

/* ---- rules.c ---- */

/* The type of two tiles side by side. Gives false if there is none. */
bool lnt_ir_common_type(lnt_type *out, lnt_type a, lnt_type b);

/* f32 for the narrow floats, i32 for the 4-bit integers, and otherwise the type itself. */
lnt_type lnt_ir_compute_type(lnt_type type);

/* For operands whose common type is `type`: what they are converted to, and the type that a script
 * sees. Fails with LNT_EMISMATCH if the operation is not defined on them. */
lnt_status lnt_ir_operation_type(lnt_type *computed, lnt_type *seen, const lnt_ir_operation *op,
                                 lnt_type type, lnt_error *err);

/* Fails with LNT_EMISMATCH unless the operation takes operands of one type to the other. */
lnt_status lnt_ir_operation_check(const lnt_ir_operation *op, lnt_type computed, lnt_type result,
                                  lnt_error *err);

/* ---- expression.c ---- */

/* The types have passed lnt_ir_operation_check. The text uses each operand at most once. */
void lnt_ir_write_operation(lnt_text *text, const lnt_ir_operation *op, lnt_type computed,
                            lnt_type result);

/* An expression of that type, with the element's bits. */
void lnt_ir_write_literal(lnt_text *text, lnt_type type, const void *element);

#endif
