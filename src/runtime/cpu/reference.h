/* The reference for contractions, as the body of a host step (see lnt_plan_host). */
#ifndef LNT_RUNTIME_CPU_REFERENCE_H
#define LNT_RUNTIME_CPU_REFERENCE_H

#include "problem/contraction.h"

/* State: lnt_grouped, and then an lnt_epilogue. Slots: a, b, out, c, alpha, beta, and the
 * arguments of that epilogue. */
void lnt_reference_contraction(const void *state, void *const *arguments);

#endif
