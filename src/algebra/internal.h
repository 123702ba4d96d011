/* What the algebra's files, and its bindings, share beyond the public API. */
#ifndef LNT_ALGEBRA_INTERNAL_H
#define LNT_ALGEBRA_INTERNAL_H

#include "algebra/draft.h"

/* The most offsets that one operation computes when reasoning about modes does not settle it. */
enum { LNT_ENUMERATION_BUDGET = 1 << 18 };

/* The most accesses that lnt_find_swizzle weighs together. */
enum { LNT_MAX_PATTERNS = 16 };

/* Refuses `_`, negative extents, and a product of the non-zero extents that overflows. */
lnt_status lnt_shape_check(const lnt_tuple *shape, lnt_error *err);

/* The product of a part's leaves in `extents`, which belong to a layout or a checked shape. */
static inline int64_t lnt_part_size(lnt_part part, const int64_t *extents) {
  int64_t size = 1;
  for (int leaf = part.first; leaf < part.end; leaf++)
    size *= extents[leaf];
  return size;
}

/* Writes, for each leaf, the part's 1-D index of one step along it. An extent of 0 counts as 1. */
static inline void lnt_part_weights(int64_t *weights, lnt_part part, const int64_t *extents) {
  for (int leaf = part.first; leaf < part.end; leaf++)
    weights[leaf] = leaf == part.first ? 1 : weights[leaf - 1] * lnt_int_max(extents[leaf - 1], 1);
}

/* The size of lnt_ceil_div(shape, divisor) as CuTe forms it, which may be too small to cover. */
int64_t lnt_ceil_div_size(const int64_t *extents, int count, int64_t divisor);

/* out must not be the layout. */
static inline void lnt_layout_part(lnt_layout *out, const lnt_layout *layout, lnt_part part) {
  out->leaves = 0;
  lnt_draft_add_part(out, layout, part);
}

/* The bare layout extent:stride. */
static inline lnt_status lnt_layout_leaf(lnt_layout *out, int64_t extent, int64_t stride,
                                         lnt_error *err) {
  lnt_layout draft;
  draft.leaves = 0;
  lnt_draft_push(&draft, extent, stride, 0);
  return lnt_draft_finish(out, &draft, err);
}

/* Column-major, but an extent of 1 keeps its weight, so that out(i) == i for every i. */
lnt_status lnt_index_layout(lnt_layout *out, const lnt_tuple *shape, lnt_error *err);

/* Refuses a coordinate layout. */
lnt_status lnt_layout_need_offsets(const lnt_layout *layout, lnt_error *err);

typedef struct lnt_bounds {
  int64_t lowest, highest;
} lnt_bounds;

/* The lowest and highest offset, counting extents of 0 as 1. */
lnt_bounds lnt_layout_bounds(const lnt_layout *layout);

/* Bounds, found without a search, on the values after that many of the stages. */
lnt_bounds lnt_composed_bounds(const lnt_composed *composed, int stages);

/* The value at any 1-D index of a part in which only the last extent may be 0. */
lnt_wide lnt_part_at(const lnt_layout *layout, lnt_part part, int64_t index);

/* Refuses `_`. */
lnt_status lnt_coordinate_check(const lnt_tuple *coordinate, lnt_error *err);

/* The parts of the layout that face the coordinate's leaves. */
lnt_status lnt_layout_face(lnt_modes *faced, const lnt_layout *layout, const lnt_tuple *coordinate,
                           lnt_error *err);

/* As lnt_slice_offset, but a coordinate layout gives a tuple. */
lnt_status lnt_layout_origin(lnt_tuple *out, const lnt_layout *layout, const lnt_tuple *coordinate,
                             lnt_error *err);

/* The same for the inner layout, plus the first stage's offset or the origin. */
lnt_status lnt_composed_origin(lnt_tuple *out, const lnt_composed *composed,
                               const lnt_tuple *coordinate, lnt_error *err);

/* The leaves by increasing |stride|, leftmost first among equals. */
void lnt_layout_sort(int *order, const lnt_layout *layout);

/* The coalesced leaves that define the layout at every index, even past its size. The last one's
 * extent means nothing; a leaf of extent 0 ends the list. out must not be the layout. */
void lnt_layout_radix(lnt_layout *out, const lnt_layout *layout);

/* Adds the composition of a with b to a draft. Its errors do not name the operands. */
lnt_status lnt_draft_composition(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                                 lnt_error *err);

/* The complement towards a target of these extents. *gap, if asked for, is the first offset from 0
 * up that the copies leave out, or INT64_MAX if they leave no holes. */
lnt_status lnt_complement_to(lnt_layout *out, int64_t *gap, const lnt_layout *layout,
                             const int64_t *extents, int count, lnt_error *err);

lnt_answer lnt_layout_injective(const lnt_layout *layout);

/* Checks a composed layout's invariants, and copies it. */
lnt_status lnt_composed_finish(lnt_composed *out, const lnt_composed *draft, lnt_error *err);

/* The stages of `outer`, with `inner` in the place of its inner layout. */
lnt_status lnt_composed_stack(lnt_composed *out, const lnt_composed *outer,
                              const lnt_composed *inner, lnt_error *err);

void lnt_text_add_composed(lnt_text *text, const lnt_composed *composed);

/* Whether no value on the way through one stage passes the limit. */
bool lnt_stage_stays_within(const lnt_composed *composed, int stage, int64_t limit);

static inline bool lnt_swizzle_equal(lnt_swizzle a, lnt_swizzle b) {
  return a.bits == b.bits && a.base == b.base && a.shift == b.shift;
}

/* The swizzle that moves the same memory in elements of another width. Both are powers of two. */
lnt_status lnt_swizzle_recast(lnt_swizzle *out, lnt_swizzle swizzle, int64_t old_width,
                              int64_t new_width, lnt_error *err);

/* The block, with the swizzle of `copies` moved under its stages. A product of its inner layout and
 * that of `copies`, under those stages, then has copy j at the place numbered copies(j). */
lnt_status lnt_swizzle_copies(lnt_composed *out, const lnt_composed *block,
                              const lnt_composed *copies, lnt_error *err);

/* The lowest bit that a swizzle can change. */
static inline int lnt_swizzle_target(lnt_swizzle swizzle) {
  return swizzle.shift < 0 ? swizzle.base - swizzle.shift : swizzle.base;
}

#endif
