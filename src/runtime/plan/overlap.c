/* Keeping the tensors that a plan writes apart from all the others that it uses. */
#include "runtime/memory/tensor.h"
#include "runtime/plan/step.h"

#include <stdlib.h>

lnt_use lnt_use_of(const lnt_owned_slot *slot, const lnt_tensor *tensor) {
  const bool written = slot->declared.kind == LNT_SLOT_WRITE;
  return (lnt_use){tensor,  slot->name,    slot->serial,      slot->twin,
                   written, tensor->begin, .end = tensor->end};
}

static int by_begin(const void *x, const void *y) {
  const lnt_use *a = x, *b = y;
  return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin)
                              : (a->serial > b->serial) - (a->serial < b->serial);
}

static uintptr_t set_reach(lnt_use *uses, int count, bool of_all) {
  if (count == 0)
    return 0;
  lnt_use *root = &uses[count / 2];
  const uintptr_t left = set_reach(uses, count / 2, of_all);
  const uintptr_t right = set_reach(root + 1, (count - 1) / 2, of_all);
  const uintptr_t below = left > right ? left : right;
  return root->reach[of_all] = (of_all || root->written) && root->end > below ? root->end : below;
}

void lnt_uses_index(lnt_use *uses, int count) {
  if (count > 1)
    qsort(uses, count, sizeof *uses, by_begin);
  set_reach(uses, count, false);
  set_reach(uses, count, true);
}

static bool spans_meet(const lnt_tensor *tensor, uintptr_t begin, uintptr_t end) {
  return tensor->begin < end && begin < tensor->end && tensor->begin != tensor->end && begin != end;
}

/* For two uses whose spans meet. */
static lnt_status check_apart(lnt_use written, lnt_use other, lnt_error *err) {
  const lnt_tensor *x = written.tensor, *y = other.tensor;
  if (!x)
    return LNT_FAIL(err, LNT_EOVERLAP, "the workspace overlaps %s", other.name);
  const bool may_coincide = written.twin == other.serial || other.twin == written.serial;
  if (may_coincide && x->address == y->address && x->type == y->type &&
      lnt_same_indexing(&x->layout, &y->layout))
    return LNT_OK;

  const lnt_answer answer = lnt_tensors_overlap(x, y);
  if (answer == LNT_NO)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EOVERLAP, "%s is written, and %s %s%s", written.name,
                  answer == LNT_YES ? "overlaps" : "cannot be shown not to overlap", other.name,
                  may_coincide ? " without being the very same view" : "");
}

/* Takes time in the logarithm of `count`, for each use in the index that it must be held apart
 * from and whose span it meets. */
static lnt_status check_against(const lnt_use *use, const lnt_use *index, int count,
                                lnt_error *err) {
  if (count == 0 || index[count / 2].reach[use->written] <= use->begin)
    return LNT_OK;
  const lnt_use *root = &index[count / 2];
  LNT_TRY(check_against(use, index, count / 2, err));
  if (root->begin >= use->end)
    return LNT_OK;
  if (root != use && (use->written || root->written) &&
      spans_meet(root->tensor, use->begin, use->end))
    LNT_TRY(use->written ? check_apart(*use, *root, err) : check_apart(*root, *use, err));
  return check_against(use, root + 1, (count - 1) / 2, err);
}

/* Out of line, since spans seldom meet. */
__attribute__((noinline)) static lnt_status check_slots_apart(const lnt_owned_slot *slots,
                                                              const lnt_given *given, int i, int j,
                                                              lnt_error *err) {
  return check_apart(lnt_use_of(&slots[i], given[i].tensor), lnt_use_of(&slots[j], given[j].tensor),
                     err);
}

/* For few slots, trying every pair is faster than sorting. */
static lnt_status check_few(const lnt_plan *plan, const lnt_given *given, lnt_error *err) {
  const lnt_owned_slot *slots = plan->slots;
  for (int i = 0, count = plan->slot_count; i < count; i++) {
    const lnt_tensor *written = given[i].tensor;
    if (!written || slots[i].declared.kind != LNT_SLOT_WRITE)
      continue;
    for (int j = 0; j < count; j++)
      if (given[j].tensor && j != i && spans_meet(given[j].tensor, written->begin, written->end))
        LNT_TRY(check_slots_apart(slots, given, i, j, err));
  }
  return LNT_OK;
}

static lnt_status check_many(const lnt_plan *plan, const lnt_given *given, lnt_error *err) {
  lnt_use *uses = malloc(plan->slot_count * sizeof *uses);
  LNT_TRY(lnt_check_allocated(uses, "a launch", err));
  int count = 0;
  for (int i = 0; i < plan->slot_count; i++)
    if (given[i].tensor)
      uses[count++] = lnt_use_of(&plan->slots[i], given[i].tensor);
  lnt_uses_index(uses, count);
  lnt_status status = LNT_OK;
  for (int i = 0; i < count && status == LNT_OK; i++)
    if (uses[i].written)
      status = check_against(&uses[i], uses, count, err);
  free(uses);
  return status;
}

lnt_status lnt_check_overlap(const lnt_plan *plan, const lnt_given *given, uintptr_t workspace,
                             lnt_error *err) {
  LNT_TRY(plan->slot_count <= LNT_FEW_SLOTS ? check_few(plan, given, err)
                                            : check_many(plan, given, err));
  if (!workspace && plan->held_count == 0)
    return LNT_OK;
  const lnt_use room = {.written = true,
                        .begin = workspace,
                        .end = workspace ? workspace + plan->workspace_bytes : 0};
  for (int i = 0; i < plan->slot_count; i++) {
    if (!given[i].tensor)
      continue;
    const lnt_use use = lnt_use_of(&plan->slots[i], given[i].tensor);
    LNT_TRY(check_against(&use, plan->held, plan->held_count, err));
    if (spans_meet(use.tensor, room.begin, room.end))
      return check_apart(room, use, err);
  }
  return workspace ? check_against(&room, plan->held, plan->held_count, err) : LNT_OK;
}
