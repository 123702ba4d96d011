/* Ways to look at the set of a layout's offsets, for questions of range, repeats and overlap. */
#ifndef LNT_ALGEBRA_OFFSETS_H
#define LNT_ALGEBRA_OFFSETS_H

#include "algebra/internal.h"

/* The most offsets that are listed on the stack when stages defeat reasoning about modes. */
enum { LNT_LIST_LIMIT = 4096 };

/* The offset of an index below the size. Unchecked. */
static inline int64_t lnt_composed_at(const lnt_composed *composed, int64_t index) {
  return lnt_composed_outer(composed, lnt_layout_at(&composed->inner, index));
}

/* The offsets of the first `count` indices, in increasing order. */
void lnt_composed_list_sorted(int64_t *offsets, int64_t count, const lnt_composed *composed);

/* The same offsets with as few stages as composition can leave. */
void lnt_composed_evaluate_stages(lnt_composed *out, const lnt_composed *composed);

/* The indices that reach a stage's layout, widened to whole steps of the highest leaf in which they
 * differ: a layout `box` and the offset `base` at which it starts. */
bool lnt_stage_enclose(lnt_layout *box, lnt_wide *base, const lnt_composed *composed, int stage);

/* Whether both are pieces of one swizzled layout: the same swizzles, but for the first offset. */
bool lnt_composed_share_swizzles(const lnt_composed *a, const lnt_composed *b);

#endif
