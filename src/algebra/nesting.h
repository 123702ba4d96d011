/* The parentheses of a tuple, layout or tiler, kept apart from its numbers.
 *
 * Leaves lie in arrays, left to right, and each records how many parentheses open before it and
 * close after it. Values therefore hold no pointers, and joining two is a copy. There are no empty
 * tuples. */
#ifndef LNT_ALGEBRA_NESTING_H
#define LNT_ALGEBRA_NESTING_H

#include "lunatile/status.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LNT_MAX_LEAVES = 64, LNT_MAX_DEPTH = 32 };

typedef struct lnt_nesting {
  uint8_t opens[LNT_MAX_LEAVES], closes[LNT_MAX_LEAVES];
} lnt_nesting;

/* One node of a nesting: the leaves first..end-1. Of the parentheses before its first leaf and
 * after its last, `opens` and `closes` are its own; the others belong to the nodes around it. */
typedef struct lnt_part {
  const lnt_nesting *nesting;
  int first, end, opens, closes;
} lnt_part;

/* The modes of a part, in order. A leaf has one mode, itself. */
typedef struct lnt_modes {
  int count;
  lnt_part at[LNT_MAX_LEAVES];
} lnt_modes;

static inline lnt_part lnt_nesting_whole(const lnt_nesting *nesting, int leaves) {
  return (lnt_part){nesting, 0, leaves, nesting->opens[0], nesting->closes[leaves - 1]};
}

static inline bool lnt_part_is_tuple(lnt_part part) { return part.opens > 0; }

/* The modes side by side, without the parentheses of their tuple. */
static inline lnt_part lnt_part_inside(lnt_part part) {
  const int own = lnt_part_is_tuple(part);
  return (lnt_part){part.nesting, part.first, part.end, part.opens - own, part.closes - own};
}

/* The part's own parentheses at one of its leaves. */
static inline int lnt_part_opens(lnt_part part, int leaf) {
  return leaf == part.first ? part.opens : part.nesting->opens[leaf];
}
static inline int lnt_part_closes(lnt_part part, int leaf) {
  return leaf == part.end - 1 ? part.closes : part.nesting->closes[leaf];
}

/* Puts parentheses around the leaves first..end-1. Does nothing in a draft that has overflowed. */
static inline void lnt_nesting_wrap(lnt_nesting *nesting, int first, int end) {
  if (first < end && end <= LNT_MAX_LEAVES) {
    nesting->opens[first]++;
    nesting->closes[end - 1]++;
  }
}

void lnt_part_modes(lnt_modes *out, lnt_part part);
int lnt_part_rank(lnt_part part);
int lnt_part_depth(lnt_part part);

/* Whether two whole nestings of this many leaves are alike. */
static inline bool lnt_nesting_equal(const lnt_nesting *a, const lnt_nesting *b, int leaves) {
  return memcmp(a->opens, b->opens, (size_t)leaves) == 0 &&
         memcmp(a->closes, b->closes, (size_t)leaves) == 0;
}

/* The mode of the part that holds a leaf. Past the last leaf, that is the rank. */
int lnt_part_mode_of(lnt_part part, int leaf);

/* Finds the piece of `part` that faces each leaf of `guide`, a whole nesting. Returns false if a
 * tuple of the guide faces anything but a tuple as long; faced->count is then its first leaf. */
bool lnt_part_face(lnt_modes *faced, lnt_part guide, lnt_part part);

/* Refuses a draft that passes LNT_MAX_LEAVES or LNT_MAX_DEPTH. `kind` is "layout" or the like. */
lnt_status lnt_nesting_check(const lnt_nesting *nesting, int leaves, const char *kind,
                             lnt_error *err);

#endif
