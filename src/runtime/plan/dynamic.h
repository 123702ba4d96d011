/* Dynamic plans: those whose launches choose some extents.
 *
 * One is generalised from static plans for neighbouring extents (see lnt_sampling), and then serves
 * all smaller ones. Several of those, for different bounds, make the pieces of a larger one. */
#ifndef LNT_RUNTIME_DYNAMIC_H
#define LNT_RUNTIME_DYNAMIC_H

#include "algebra/layout.h"
#include "runtime/plan/launch.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/term.h"

enum { LNT_MAX_PIECES = 128 };

/* samples[0] is for the `high` of each extent. Fails with LNT_EMISMATCH, saying why, unless each
 * step is elastic, or is the same in all samples and touches no slot that varies. */
lnt_status lnt_plan_generalize(lnt_plan **out, const lnt_extent *extents, int count,
                               const lnt_plan *const *samples, lnt_error *err);

/* Generalised plans with the same slots and extents, and bounds of their own. */
typedef struct lnt_piece {
  const lnt_plan *plan;
  const lnt_plan
      *bare; /* NULL, or one with the same bounds for when no optional tensor is given. */
} lnt_piece;

/* A plan that launches the first piece whose bounds hold. The last must have the highest of all. */
lnt_status lnt_plan_pieces(lnt_plan **out, const lnt_piece *pieces, int count, lnt_error *err);

/* ---- The inside ---- */

/* One leaf of a slot's layout. */
typedef struct lnt_leaf_rule {
  lnt_term extent, stride;
} lnt_leaf_rule;

typedef struct lnt_owned_piece {
  int64_t high[LNT_MAX_EXTENTS];
  lnt_plan *plan, *bare;
} lnt_owned_piece;

typedef struct lnt_dynamic {
  int count, piece_count;
  lnt_extent extents[LNT_MAX_EXTENTS];
  char names[LNT_MAX_EXTENTS][LNT_MAX_SLOT_NAME + 1];
  struct {
    int slot, mode; /* Where a launch reads the extent. The slot is -1 if it cannot vary. */
  } sources[LNT_MAX_EXTENTS];
  lnt_leaf_rule *rules[LNT_MAX_SLOTS]; /* NULL for a slot that does not vary. */
  lnt_owned_piece pieces[];            /* None if the plan's own steps run. */
} lnt_dynamic;

/* -1 if the layout has no such mode. */
int64_t lnt_dynamic_mode_size(const lnt_layout *layout, int mode);

/* Accepts NULL. */
void lnt_dynamic_destroy(lnt_dynamic *dynamic);

/* Checks the extents that a launch states or, if that is NULL, reads them from its tensors. */
lnt_status lnt_dynamic_extents(int64_t *out, const lnt_plan *plan, const lnt_given *given,
                               const int64_t *stated, lnt_error *err);

/* Whether the layout of that slot depends on the extents. */
bool lnt_dynamic_varies(const lnt_dynamic *dynamic, int slot);

/* For such a slot. With `leading`, the layout may go on past the extents. */
lnt_status lnt_dynamic_check_layout(const lnt_plan *plan, int slot, const lnt_composed *layout,
                                    const int64_t *extents, bool leading, lnt_error *err);

/* The plan whose steps are to run. */
const lnt_plan *lnt_dynamic_choose(const lnt_plan *plan, const lnt_given *given,
                                   const int64_t *extents);

#endif
