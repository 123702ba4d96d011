/* One call of a plan by another. The called plan's own launch checks never run, because its steps
 * are copied into the caller. So linking proves, once, that the caller's checks imply them. */
#ifndef LNT_RUNTIME_LINK_H
#define LNT_RUNTIME_LINK_H

#include "runtime/plan/step.h"

/* What one slot of the called plan is given. */
typedef struct lnt_target {
  lnt_owned_slot *outer; /* A slot or scratch tensor. NULL for a constant, or for nothing. */
  const lnt_scalar *constant;
  bool is_view; /* These two are as a binding's. */
  int64_t offset;

  /* The slots that are given one tensor make a list, from its `last_user`: 1 + an index, or 0. */
  int earlier_user;
} lnt_target;

typedef struct lnt_link {
  lnt_plan *outer;
  const lnt_plan *inner;
  bool chosen;        /* It runs only if its required tensors are given. */
  lnt_extents ranges; /* The caller's extents, with the values at which it runs. */
  lnt_extent_source extents[LNT_MAX_EXTENTS]; /* Of each of the called plan's. */
  lnt_target *targets; /* These two have one item for each slot of the called plan. */
  lnt_supply *sources;
} lnt_link;

/* Checks the targets at each corner of the ranges, and encodes the constants among the sources.
 * Makes the caller's `same_as` and `needs` as strict as the called plan's. */
lnt_status lnt_link_check(lnt_link *link, lnt_error *err);

#endif
