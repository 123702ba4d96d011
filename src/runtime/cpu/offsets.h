/* Evaluating a layout, and reading through it, for many elements at a time. */
#ifndef LNT_RUNTIME_CPU_OFFSETS_H
#define LNT_RUNTIME_CPU_OFFSETS_H

#include "lunatile/algebra.h"
#include "lunatile/types.h"

/* out[i] is what index at[i] of one mode adds to the inner layout's offset. The indices are in
 * range; a run of consecutive ones costs no division. */
void lnt_mode_offsets(int64_t *out, const lnt_composed *layout, int mode, const int64_t *at,
                      int count);

/* Turns offsets of the inner layout into offsets of the whole, in place. */
void lnt_outer_offsets(int64_t *offsets, const lnt_composed *layout, int count);

/* out[i] is the real part of tensor[offsets[i]]. */
void lnt_gather_real(double *out, lnt_type type, const void *tensor, const int64_t *offsets,
                     int count);

#endif
