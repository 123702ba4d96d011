/* The steps by which every front end makes a contraction. A view is a layout with one mode for
 * each of some letters, whose size is that letter's extent, or 1 to broadcast. */
#ifndef LNT_PROBLEM_GROUPING_H
#define LNT_PROBLEM_GROUPING_H

#include "problem/contraction.h"

/* Clears the contraction, and takes the types and layouts of a, b, out and c. */
lnt_status lnt_grouping_begin(lnt_contraction *contraction, const lnt_operand *const operands[4],
                              lnt_error *err);

/* Once letters and extents are set: infers or checks the layouts of out and c. */
lnt_status lnt_grouping_results(lnt_contraction *contraction, const lnt_operand *const operands[4],
                                lnt_error *err);

/* Sorts the letters into groups, by the views of a, b and out. */
void lnt_grouping_choose(lnt_contraction *contraction, const lnt_composed views[3]);

/* Once the groups are set: measures them, and groups those views, out and c. */
lnt_status lnt_grouping_finish(lnt_contraction *contraction, const lnt_composed views[2],
                               lnt_error *err);

/* A view, regrouped into the three modes of a role. */
lnt_status lnt_grouping_apply(lnt_composed *out, const lnt_contraction *contraction, int role,
                              const char *letters, const lnt_composed *view, lnt_error *err);

/* Checks and groups c or a side tensor, whose modes face the last of these letters. */
lnt_status lnt_grouping_broadcast(lnt_contraction *contraction, int role, const char *letters,
                                  lnt_error *err);

/* The view with these strides for an operand's letters. */
lnt_status lnt_grouping_view(lnt_composed *out, const lnt_contraction *contraction, int role,
                             const int64_t *strides, lnt_error *err);

/* Adds an offset to every value of a view. */
lnt_status lnt_grouping_shift(lnt_composed *view, __int128 offset, lnt_error *err);

/* Pads an input wherever the view with these strides is outside [low, high), if it ever is. */
lnt_status lnt_grouping_pad(lnt_contraction *contraction, int role, const int64_t *strides,
                            __int128 low, __int128 high, lnt_error *err);

/* Infers out's type if need be, and sets the scalar type. */
lnt_status lnt_grouping_settle_types(lnt_contraction *contraction, lnt_error *err);

#endif
