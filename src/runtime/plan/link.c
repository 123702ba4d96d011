#include "runtime/plan/link.h"

#include "runtime/memory/tensor.h"
#include "support/integer.h"

#include <inttypes.h>

/* Gives the caller's extents at a corner, and the same in the called plan's order. */
static bool find_corner(int64_t *outer, int64_t *inner, const lnt_link *link, int corner) {
  const bool found = lnt_extents_corner(outer, &link->ranges, corner);
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    inner[i] = lnt_extent_from(outer, link->extents[i]);
  return found;
}

static lnt_status check_kind(const lnt_slot *inner, const lnt_target *given, lnt_error *err) {
  const lnt_slot *outer = &given->outer->declared;
  const bool scalar = inner->kind == LNT_SLOT_SCALAR;
  if (scalar != (outer->kind == LNT_SLOT_SCALAR))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is a %s, but is given the %s %s", inner->name,
                    scalar ? "scalar" : "tensor", scalar ? "tensor" : "scalar", outer->name);
  if (scalar && given->offset != 0)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is a scalar, so the offset of its view of %s must be 0",
                    inner->name, outer->name);
  if (given->is_view && !scalar && !inner->layout)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has no layout, so it cannot be given a view of %s",
                    inner->name, outer->name);
  if (inner->type != outer->type && !given->is_view)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is %s, but is given %s, which is %s", inner->name,
                    lnt_type_name(inner->type), outer->name, lnt_type_name(outer->type));
  return LNT_OK;
}

/* Spans cannot tell what a slot reaches where elements share a byte, so this counts bits. */
typedef struct bit_range {
  lnt_wide begin, end;
} bit_range;

static bit_range bits_of(const lnt_owned_slot *slot, const int64_t *extents, int64_t offset) {
  lnt_composed storage;
  int64_t lowest = 0, highest = -1;
  (void)lnt_composed_range(lnt_slot_layout(&storage, slot, extents), &lowest, &highest, NULL);
  const lnt_wide bits = lnt_type_bits(slot->declared.type), origin = (lnt_wide)offset * 8;
  return (bit_range){origin + lowest * bits, origin + highest * bits + bits};
}

static lnt_status check_span(const lnt_link *link, const lnt_owned_slot *inner,
                             const lnt_target *target, lnt_error *err) {
  const lnt_owned_slot *outer = target->outer;
  if (!inner->layout || inner->span.begin == inner->span.end)
    return LNT_OK;
  if (!outer->layout)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has a layout, but is given %s, which takes any",
                    inner->name, outer->name);
  if (target->offset % inner->declared.align != 0)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "%s must be aligned to %d bytes, but is given %s from byte %" PRId64,
                    inner->name, inner->declared.align, outer->name, target->offset);
  int64_t outside[LNT_MAX_EXTENTS], inside[LNT_MAX_EXTENTS];
  for (int corner = 0; find_corner(outside, inside, link, corner); corner++) {
    const bit_range reach = bits_of(inner, inside, target->offset);
    const bit_range room = bits_of(outer, outside, 0);
    if (reach.begin >= reach.end || (reach.begin >= room.begin && reach.end <= room.end))
      continue;
    const lnt_span given = lnt_slot_span(outer, outside);
    return LNT_FAIL(err, LNT_EBOUNDS,
                    "%s spans bytes [%" PRId64 ", %" PRId64 "), but is given %s, which spans "
                    "[%" PRId64 ", %" PRId64 ")%s",
                    inner->name, (int64_t)(reach.begin >> 3), (int64_t)((reach.end + 7) >> 3),
                    outer->name, given.begin, given.end,
                    link->ranges.count > 0 ? " at an end of the extents' ranges" : "");
  }
  return LNT_OK;
}

/* A written layout was proved injective only at the corners of its own plan's ranges. */
static lnt_status check_fixed_layout(const lnt_link *link, const lnt_owned_slot *inner,
                                     lnt_error *err) {
  if (inner->declared.kind != LNT_SLOT_WRITE || inner->patches.count == 0 || link->ranges.count > 0)
    return LNT_OK;
  int64_t outside[LNT_MAX_EXTENTS], inside[LNT_MAX_EXTENTS];
  lnt_composed storage;
  find_corner(outside, inside, link, 0);
  return lnt_check_writable(lnt_slot_layout(&storage, inner, inside), inner->name, err);
}

static lnt_status check_tensor(const lnt_link *link, int i, lnt_error *err) {
  const lnt_slot *inner = &link->inner->slots[i].declared;
  const lnt_target *given = &link->targets[i];
  if (given->constant)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is a tensor, but is given a number", inner->name);
  if (!given->outer)
    return inner->optional
               ? LNT_OK
               : LNT_FAIL(err, LNT_EMISMATCH, "tensor %s is given nothing", inner->name);

  const lnt_slot *outer = &given->outer->declared;
  LNT_TRY(check_kind(inner, given, err));
  if (outer->optional && !inner->optional && !link->chosen)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is required, but is given %s, which is optional",
                    inner->name, outer->name);
  if (inner->kind == LNT_SLOT_WRITE && outer->kind != LNT_SLOT_WRITE)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is written, but is given %s, which is only read",
                    inner->name, outer->name);
  if (inner->align > outer->align)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "%s must be aligned to %d bytes, but is given %s, which promises %d",
                    inner->name, inner->align, outer->name, outer->align);
  LNT_TRY(check_fixed_layout(link, &link->inner->slots[i], err));
  return check_span(link, &link->inner->slots[i], given, err);
}

static lnt_status link_scalar(lnt_link *link, int i, lnt_error *err) {
  const lnt_owned_slot *slots = link->inner->slots, *slot = &slots[i];
  const lnt_slot *inner = &slot->declared;
  const lnt_target *given = &link->targets[i];
  const lnt_owned_slot *tensor = inner->needs ? link->targets[slot->needs].outer : NULL;
  const bool certain =
      tensor && !(tensor->declared.optional && slots[slot->needs].declared.optional);

  if (!given->outer) {
    if (tensor && !certain && !given->constant && inner->default_with)
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "%s is given nothing, and its default depends on the optional %s",
                      inner->name, tensor->name);
    link->sources[i].kind = LNT_FROM_CONSTANT;
    return lnt_slot_encode(&link->sources[i].constant, slot, given->constant, certain, err);
  }

  lnt_owned_slot *outer = given->outer;
  LNT_TRY(check_kind(inner, given, err));
  if (inner->type != outer->declared.type) {
    link->sources[i].kind = LNT_FROM_CONVERTED;
    link->sources[i].conversion = (lnt_conversion){2, {outer->declared.type, inner->type}};
  }
  if (!inner->needs || certain || (!tensor && link->chosen))
    return LNT_OK;
  if (!tensor)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s needs %s, which is given nothing", inner->name,
                    inner->needs);
  if (outer->needs >= 0 && outer->declared.needs != tensor->name)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s would need both %s and %s", outer->name,
                    outer->declared.needs, tensor->name);
  outer->needs = (int)link->sources[slot->needs].place;
  outer->declared.needs = tensor->name;
  return LNT_OK;
}

/* Whether it is safe for tensor slots i and j of the called plan to view the same tensor: they are
 * the very same view, and may be, or with `or_apart` they share no element. */
static bool may_share(const lnt_link *link, int i, int j, bool or_apart) {
  const lnt_owned_slot *slots = link->inner->slots;
  const lnt_type types[] = {slots[i].declared.type, slots[j].declared.type};
  int64_t apart;
  if (__builtin_sub_overflow(link->targets[j].offset, link->targets[i].offset, &apart))
    return false;
  const bool may_coincide =
      (slots[i].same_as == j || slots[j].same_as == i) && apart == 0 && types[0] == types[1];
  const int pair[] = {i, j};
  int64_t outside[LNT_MAX_EXTENTS], inside[LNT_MAX_EXTENTS];
  for (int corner = 0; find_corner(outside, inside, link, corner); corner++) {
    lnt_composed storage[2];
    const lnt_composed *views[2];
    for (int n = 0; n < 2; n++)
      views[n] = slots[pair[n]].layout
                     ? lnt_slot_layout(&storage[n], &slots[pair[n]], inside)
                     : lnt_slot_layout(&storage[n], link->targets[pair[n]].outer, outside);
    if (!views[0] || !views[1])
      return may_coincide && !slots[i].layout && !slots[j].layout;
    if (!(may_coincide && lnt_same_indexing(views[0], views[1])) &&
        !(or_apart && lnt_views_overlap(views[0], types[0], views[1], types[1], apart) == LNT_NO))
      return false;
  }
  return true;
}

static bool is_written(const lnt_link *link, int i) {
  return link->inner->slots[i].declared.kind == LNT_SLOT_WRITE;
}

/* A launch keeps the caller's tensors apart, so slot i can meet only those that are given the same
 * one, or the one that it may be the same as. */
static lnt_status check_aliasing(const lnt_link *link, int i, lnt_error *err) {
  const lnt_target *targets = link->targets;
  lnt_owned_slot *outer = targets[i].outer;
  for (int j = outer->last_user - 1; j >= 0 && is_written(link, i); j = targets[j].earlier_user - 1)
    if (j != i && !may_share(link, i, j, true))
      return LNT_FAIL(err, LNT_EOVERLAP, "%s and %s are both given %s, and one of them is written",
                      link->inner->slots[i].name, link->inner->slots[j].name, outer->name);

  const int twin = outer->same_as;
  for (int j = twin < 0 ? -1 : link->outer->slots[twin].last_user - 1; j >= 0;
       j = targets[j].earlier_user - 1)
    if ((is_written(link, i) || is_written(link, j)) && !may_share(link, i, j, false)) {
      outer->same_as = -1;
      outer->twin = 0;
      outer->declared.same_as = NULL;
    }
  return LNT_OK;
}

lnt_status lnt_link_check(lnt_link *link, lnt_error *err) {
  const lnt_owned_slot *slots = link->inner->slots;
  const int count = link->inner->slot_count;
  lnt_target *targets = link->targets;
  for (int i = 0; i < count; i++)
    if (lnt_slot_is_tensor(&slots[i])) {
      LNT_TRY(check_tensor(link, i, err));
      if (targets[i].outer) {
        targets[i].earlier_user = targets[i].outer->last_user;
        targets[i].outer->last_user = i + 1;
      }
    }
  for (int i = 0; i < count; i++)
    if (!lnt_slot_is_tensor(&slots[i]))
      LNT_TRY(link_scalar(link, i, err));
    else if (targets[i].outer)
      LNT_TRY(check_aliasing(link, i, err));
  for (int i = 0; i < count; i++)
    if (targets[i].outer)
      targets[i].outer->last_user = 0;
  return LNT_OK;
}
