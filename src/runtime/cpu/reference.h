/* The reference operations, each the body of a host step (see lnt_plan_host) and its state. */
#ifndef LNT_RUNTIME_CPU_REFERENCE_H
#define LNT_RUNTIME_CPU_REFERENCE_H

#include "problem/contraction.h"

/* Both layouts have one mode, of the same size. */
typedef struct lnt_elementwise {
  lnt_type source_type, out_type;
  lnt_composed source, out;
} lnt_elementwise;

/* State: lnt_grouped, and then an lnt_epilogue. Slots: a, b, out, c, alpha, beta, and the
 * arguments of that epilogue. */
void lnt_reference_contraction(const void *state, void *const *arguments);

/* State: lnt_elementwise. Slots: src, out. out(i) = src(i); equal types keep every bit. */
void lnt_reference_copy(const void *state, void *const *arguments);

/* State: lnt_elementwise, whose source is unused. Slots: out, value. */
void lnt_reference_fill(const void *state, void *const *arguments);

/* State: lnt_elementwise. Slots: out, seed. out(i) is the seed's deviate number source(i). */
void lnt_reference_randn(const void *state, void *const *arguments);

#endif
