#include "runtime/plan/extents.h"

#include "support/error.h"
#include "support/integer.h"

#include <stdio.h>
#include <string.h>

bool lnt_range_narrow(lnt_range *range, const lnt_range *other) {
  const int64_t low = lnt_int_max(range->low, other->low);
  const int64_t high = lnt_int_min(range->high, other->high);
  int64_t step;
  if (__builtin_mul_overflow(range->step / lnt_int_gcd(range->step, other->step), other->step,
                             &step) ||
      lnt_int_ceil_div(low, step) > high / step)
    return false;
  *range = (lnt_range){lnt_int_ceil_div(low, step) * step, high / step * step, step};
  return true;
}

bool lnt_range_covers(const lnt_range *range, const lnt_range *part) {
  return lnt_range_holds(range, part->low) && lnt_range_holds(range, part->high) &&
         (part->low == part->high || part->step % range->step == 0);
}

lnt_range_text lnt_range_brief(const lnt_range *range) {
  lnt_range_text out;
  const int length =
      snprintf(out.text, sizeof out.text, "%" PRId64 " to %" PRId64, range->low, range->high);
  if (range->step > 1)
    snprintf(out.text + length, sizeof out.text - length, " in steps of %" PRId64, range->step);
  return out;
}

lnt_status lnt_extents_mention(int *index, lnt_extents *extents, const char *name,
                               const lnt_range *range, lnt_error *err) {
  for (*index = 0; *index < extents->count; ++*index)
    if (strcmp(extents->names[*index], name) == 0)
      return LNT_OK;
  if (extents->count == LNT_MAX_EXTENTS)
    return LNT_FAIL(err, LNT_ELIMIT, "a plan has at most %d extents, so %.80s is one too many",
                    LNT_MAX_EXTENTS, name);
  if (strlen(name) > LNT_MAX_NAME)
    return LNT_FAIL(err, LNT_ELIMIT, "an extent's name has at most %d bytes", LNT_MAX_NAME);
  memcpy(extents->names[*index], name, strlen(name) + 1);
  extents->ranges[extents->count++] = *range;
  return LNT_OK;
}

bool lnt_extents_corner(int64_t out[LNT_MAX_EXTENTS], const lnt_extents *extents, int corner) {
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    out[i] = corner >> i & 1 ? extents->ranges[i].low : extents->ranges[i].high;
  return corner < 1 << extents->count;
}
