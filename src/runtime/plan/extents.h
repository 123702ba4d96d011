/* Extents: the named integers that each launch of a dynamic plan chooses. */
#ifndef LNT_RUNTIME_EXTENTS_H
#define LNT_RUNTIME_EXTENTS_H

#include "lunatile/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { LNT_MAX_EXTENTS = 8, LNT_MAX_NAME = 63 };

/* The multiples of `step` from `low` to `high`, which are such multiples too, and at least 1. */
typedef struct lnt_range {
  int64_t low, high, step;
} lnt_range;

/* In order of first mention. Patches and lists of values refer to an extent by its index here. */
typedef struct lnt_extents {
  int count;
  char names[LNT_MAX_EXTENTS][LNT_MAX_NAME + 1];
  lnt_range ranges[LNT_MAX_EXTENTS];
} lnt_extents;

/* Where a step gets an extent: its index among the plan's, or else a fixed value, negated. */
typedef int64_t lnt_extent_source;

static inline int64_t lnt_extent_from(const int64_t *values, lnt_extent_source source) {
  return source < 0 ? -source : values[source];
}

static inline bool lnt_range_holds(const lnt_range *range, int64_t value) {
  return value >= range->low && value <= range->high &&
         (range->step == 1 || value % range->step == 0);
}

/* Keeps the values that `other` has too. Returns false, and changes nothing, if there are none. */
bool lnt_range_narrow(lnt_range *range, const lnt_range *other);

bool lnt_range_covers(const lnt_range *range, const lnt_range *part);

/* For a message: "1 to 8", or "8 to 64 in steps of 8". */
typedef struct lnt_range_text {
  char text[80];
} lnt_range_text;
lnt_range_text lnt_range_brief(const lnt_range *range);

/* Finds the extent of that name, or else adds it with that range. */
lnt_status lnt_extents_mention(int *index, lnt_extents *extents, const char *name,
                               const lnt_range *range, lnt_error *err);

/* Gives a corner of the ranges, where each extent is at its lowest or highest. Corner 0 has all the
 * highest. Returns false past the last. */
bool lnt_extents_corner(int64_t out[LNT_MAX_EXTENTS], const lnt_extents *extents, int corner);

#endif
