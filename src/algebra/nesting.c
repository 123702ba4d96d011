#include "algebra/nesting.h"

#include "support/error.h"

void lnt_part_modes(lnt_modes *out, lnt_part part) {
  out->count = 0;
  part = lnt_part_inside(part);
  for (int leaf = part.first, first = leaf, depth = 0; leaf < part.end; leaf++) {
    const int closes = lnt_part_closes(part, leaf);
    depth += lnt_part_opens(part, leaf) - closes;
    if (depth == 0) {
      out->at[out->count++] =
          (lnt_part){part.nesting, first, leaf + 1, lnt_part_opens(part, first), closes};
      first = leaf + 1;
    }
  }
}

int lnt_part_rank(lnt_part part) { return lnt_part_mode_of(part, part.end); }

int lnt_part_depth(lnt_part part) {
  int deepest = 0;
  for (int leaf = part.first, depth = 0; leaf < part.end; leaf++) {
    depth += lnt_part_opens(part, leaf);
    deepest = depth > deepest ? depth : deepest;
    depth -= lnt_part_closes(part, leaf);
  }
  return deepest;
}

bool lnt_part_face(lnt_modes *faced, lnt_part guide, lnt_part part) {
  if (!lnt_part_is_tuple(guide)) {
    faced->at[guide.first] = part;
    faced->count = guide.end;
    return true;
  }
  lnt_modes guides, parts;
  lnt_part_modes(&guides, guide);
  lnt_part_modes(&parts, part);
  if (!lnt_part_is_tuple(part) || guides.count != parts.count) {
    faced->count = guide.first;
    return false;
  }
  for (int mode = 0; mode < guides.count; mode++)
    if (!lnt_part_face(faced, guides.at[mode], parts.at[mode]))
      return false;
  return true;
}

int lnt_part_mode_of(lnt_part part, int leaf) {
  int mode = 0;
  for (int before = part.first, depth = 0; before < leaf; before++) {
    depth += lnt_part_opens(part, before) - lnt_part_closes(part, before);
    mode += depth <= 1;
  }
  return mode;
}

lnt_status lnt_nesting_check(const lnt_nesting *nesting, int leaves, const char *kind,
                             lnt_error *err) {
  if (leaves > LNT_MAX_LEAVES)
    return LNT_FAIL(err, LNT_ELIMIT, "the %s passes the limit of %d leaves", kind, LNT_MAX_LEAVES);
  if (lnt_part_depth(lnt_nesting_whole(nesting, leaves)) > LNT_MAX_DEPTH)
    return LNT_FAIL(err, LNT_ELIMIT, "the %s passes the depth limit of %d", kind, LNT_MAX_DEPTH);
  return LNT_OK;
}
