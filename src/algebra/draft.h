/* Building values leaf by leaf.
 *
 * A draft is a layout or tuple under construction; it starts with `leaves = 0`. Adding to it never
 * fails: leaves past the limit are counted and dropped, and finishing refuses them. A draft is
 * finished before anything reads it as a value. */
#ifndef LNT_ALGEBRA_DRAFT_H
#define LNT_ALGEBRA_DRAFT_H

#include "algebra/axes.h"
#include "support/integer.h"
#include "support/text.h"

static inline lnt_part lnt_layout_whole(const lnt_layout *layout) {
  return lnt_nesting_whole(&layout->nesting, layout->leaves);
}

static inline lnt_part lnt_tuple_whole(const lnt_tuple *tuple) {
  return lnt_nesting_whole(&tuple->nesting, tuple->leaves);
}

static inline void lnt_draft_push(lnt_layout *draft, int64_t extent, int64_t stride,
                                  lnt_basis basis) {
  const int leaf = draft->leaves;
  if (leaf >= LNT_MAX_LEAVES) {
    draft->leaves = LNT_MAX_LEAVES + 1;
    return;
  }
  if (leaf == 0)
    draft->axes = 0;
  draft->leaves++;
  draft->nesting.opens[leaf] = draft->nesting.closes[leaf] = 0;
  draft->extent[leaf] = extent;
  draft->stride[leaf] = stride;
  draft->basis[leaf] = stride == 0 ? 0 : basis;
}

/* Makes one tuple of everything added since the draft had `first` leaves. */
static inline void lnt_draft_wrap(lnt_layout *draft, int first) {
  lnt_nesting_wrap(&draft->nesting, first, draft->leaves);
}

/* As lnt_draft_wrap, but no leaves become 1:0 and a single leaf stays bare. */
static inline void lnt_draft_pack(lnt_layout *draft, int first) {
  if (draft->leaves == first)
    lnt_draft_push(draft, 1, 0, 0);
  else if (draft->leaves > first + 1)
    lnt_draft_wrap(draft, first);
}

/* Whether a leaf with this stride would carry on where the last leaf since `first` ends. */
bool lnt_draft_continues(const lnt_layout *draft, int first, int64_t stride, lnt_basis basis);

/* Pushes a leaf, or drops it if its extent is 1, or joins it to the last leaf since `first`. */
void lnt_draft_merge(lnt_layout *draft, int first, int64_t extent, int64_t stride, lnt_basis basis);

/* These also bring the layout's axes. */
void lnt_draft_add_part(lnt_layout *draft, const lnt_layout *layout, lnt_part part);
void lnt_draft_add(lnt_layout *draft, const lnt_layout *layout);

/* Adds each mode of a layout, rather than the layout itself. */
void lnt_draft_add_modes(lnt_layout *draft, const lnt_layout *layout);

/* Checks the limits and a layout's invariants; then copies the draft, unless out is the draft. */
lnt_status lnt_draft_finish(lnt_layout *out, const lnt_layout *draft, lnt_error *err);

void lnt_tuple_push(lnt_tuple *draft, int64_t value, bool is_free);
void lnt_tuple_add_part(lnt_tuple *draft, const lnt_tuple *tuple, lnt_part part);
lnt_status lnt_tuple_finish(lnt_tuple *out, const lnt_tuple *draft, lnt_error *err);

void lnt_tiler_push(lnt_tiler *draft, lnt_entry entry, int64_t extent);
void lnt_tiler_add_layout(lnt_tiler *draft, const lnt_layout *layout);
void lnt_tiler_add_part(lnt_tiler *draft, const lnt_tiler *tiler, lnt_part part);
lnt_status lnt_tiler_check(const lnt_tiler *draft, lnt_error *err);

/* The layout of one entry. A tiler keeps no axes but those that its strides need. */
void lnt_tiler_entry(lnt_layout *out, const lnt_tiler *tiler, lnt_part entry);

/* Whether a part of tiler->entries is a by-mode list, rather than one entry. */
static inline bool lnt_tiler_is_list(const lnt_tiler *tiler, lnt_part part) {
  return part.opens > tiler->own_opens[part.first];
}

#endif
