/* Keeping the tensors that a plan writes apart from all the others that it uses. */
#ifndef LNT_RUNTIME_OVERLAP_H
#define LNT_RUNTIME_OVERLAP_H

#include "runtime/plan/launch.h"
#include "runtime/plan/slot.h"

/* A tensor in a slot, or with no tensor, the workspace. */
typedef struct lnt_use {
  const lnt_tensor *tensor;
  const char *name;
  uint64_t serial, twin; /* As the slot's. */
  bool written;
  uintptr_t begin, end;
  uintptr_t reach[2]; /* In an index: the last end in its subtree, of the written and of all. */
} lnt_use;

lnt_use lnt_use_of(const lnt_owned_slot *slot, const lnt_tensor *tensor);

/* Sorts uses into an index: a search tree, in which the root of any run is its middle. */
void lnt_uses_index(lnt_use *uses, int count);

/* Fails with LNT_EOVERLAP if one of the tensors may share a byte with another, or with one that the
 * plan holds, and either is written; or if any of them meets the workspace, unless that is 0. */
lnt_status lnt_check_overlap(const lnt_plan *plan, const lnt_given *given, uintptr_t workspace,
                             lnt_error *err);

#endif
