/* Slots as a plan keeps them: checked, copied, and with their references to each other resolved. */
#ifndef LNT_RUNTIME_SLOT_H
#define LNT_RUNTIME_SLOT_H

#include "runtime/plan/plan.h"
#include "support/error.h"

#include <string.h>

/* The bytes [begin, end) from offset 0. */
typedef struct lnt_span {
  int64_t begin, end;
} lnt_span;

/* The bytes of a scalar of any type. */
typedef struct lnt_element {
  _Alignas(int64_t) unsigned char bytes[LNT_MAX_TYPE_BYTES];
} lnt_element;

/* A scalar's default, encoded once rather than by every launch. */
typedef struct lnt_default {
  lnt_scalar value;
  lnt_element encoded;
} lnt_default;

/* Must not move, because `declared` points into it. */
typedef struct lnt_owned_slot {
  lnt_slot declared;  /* Its align is never 0. */
  uint64_t serial;    /* Not 0. Only its copies in bound plans share it. */
  uint64_t twin;      /* The serial of the slot, bound or not, that it may be the same as; or 0. */
  int same_as, needs; /* Indices of slots, or -1. */

  /* Set if there is a layout. One that has patches is at its highest. */
  const lnt_composed *layout;
  lnt_span span;
  lnt_patches patches;

  /* The slots are their own hash table: 1 + the index of a slot, or 0 for none. */
  int first_in_bucket, next_in_bucket;

  int last_user; /* While a call is linked to the slot's plan; see lnt_target. */

  size_t name_length;
  char name[LNT_MAX_NAME + 1];
  lnt_default default_value, default_with;
} lnt_owned_slot;

/* Checks a list of slots and copies it. */
lnt_status lnt_slots_create(lnt_owned_slot **out, lnt_arena *arena, const lnt_signature *signature,
                            lnt_error *err);

/* The index of the slot with that name, or -1. */
int lnt_slots_find_text(const lnt_owned_slot *slots, int count, const char *name, size_t length);

static inline int lnt_slots_find(const lnt_owned_slot *slots, int count, const char *name) {
  return lnt_slots_find_text(slots, count, name, strlen(name));
}

/* A name may be a path, such as p.layers.1.w. Its root is what comes before the first dot. */
static inline size_t lnt_root_length(const char *name) { return strcspn(name, "."); }

static inline bool lnt_slot_is_tensor(const lnt_owned_slot *slot) {
  return slot->declared.kind != LNT_SLOT_SCALAR;
}

/* The layout at these extents, which is in `storage` if it varies. NULL if the slot has none. */
const lnt_composed *lnt_slot_layout(lnt_composed *storage, const lnt_owned_slot *slot,
                                    const int64_t *extents);

/* Where the elements of that layout lie. */
lnt_span lnt_slot_span(const lnt_owned_slot *slot, const int64_t *extents);

/* The patch that writes the extent of that leaf of the layout, or NULL. */
const lnt_instruction *lnt_slot_leaf_patch(const lnt_owned_slot *slot, int leaf);

/* The first mode of the layout whose size is just the extent of that index, or -1. */
int lnt_slot_mode_of(const lnt_owned_slot *slot, int extent);

static inline bool lnt_scalar_is_zero(const lnt_scalar *value) {
  return value->is_integer ? value->integer == 0 : value->real == 0 && value->imaginary == 0;
}

/* Encodes the value of a scalar slot, or its default if `value` is NULL. `needed_given` says
 * whether the tensor that the slot needs, if any, is there. */
lnt_status lnt_slot_encode(lnt_element *out, const lnt_owned_slot *slot, const lnt_scalar *value,
                           bool needed_given, lnt_error *err);

/* Whether two layouts are interchangeable in a slot: equal, or with the same outer stages and with
 * modes that coalesce to the same. Empty layouts need only modes of the same sizes. */
bool lnt_same_indexing(const lnt_composed *a, const lnt_composed *b);

/* Fails with LNT_EOVERLAP unless the layout is known to reach no offset twice. */
lnt_status lnt_check_writable(const lnt_composed *layout, const char *name, lnt_error *err);

#endif
