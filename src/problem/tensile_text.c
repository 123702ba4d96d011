#include "problem/tensile.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void append(lnt_tensile_text *out, const char *piece) {
  const size_t used = strlen(out->text), room = sizeof out->text - used;
  if ((size_t)snprintf(out->text + used, room, "%s", piece) >= room)
    memcpy(out->text + sizeof out->text - sizeof "...", "...", sizeof "...");
}

lnt_tensile_text lnt_tensile_show_list(lnt_tensile_list list) {
  lnt_tensile_text out = {"["};
  for (int i = 0; i < list.count; i++) {
    char value[32];
    snprintf(value, sizeof value, "%s%" PRId64, i > 0 ? ", " : "", list.values[i]);
    append(&out, value);
  }
  append(&out, "]");
  return out;
}

lnt_tensile_text lnt_tensile_show_pads(lnt_tensile_pads pads) {
  lnt_tensile_text out = {"["};
  for (int i = 0; i < pads.count; i++) {
    const lnt_tensile_pad pad = pads.entries[i];
    const int64_t values[] = {pad.anchor, pad.summation, pad.start, pad.end};
    append(&out, i > 0 ? ", " : "");
    append(&out, lnt_tensile_show_list((lnt_tensile_list){values, 4}).text);
  }
  append(&out, "]");
  return out;
}

/* Returns whether the index has a letter. */
static bool append_index(lnt_tensile_text *out, int64_t index, bool is_mirrored) {
  if (index < 0 || index >= LNT_TENSILE_MAX_INDICES)
    return false;
  append(out, (char[]){(char)((is_mirrored ? 'I' : 'i') + index), '\0'});
  return true;
}

lnt_tensile_text lnt_tensile_show_type(const lnt_tensile_type *raw,
                                       const lnt_tensile_problem_type *type) {
  lnt_tensile_text out = {"C"};
  bool named = raw->indices_c >= 0;
  for (int64_t index = 0; named && index < raw->indices_c; index++)
    named = append_index(&out, index, false);
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
    const lnt_tensile_list indices = raw->assignments[input];
    append(&out, input == LNT_TENSILE_A ? "_A" : "_B");
    named = named && indices.values;
    for (int i = 0; named && i < indices.count; i++)
      named = append_index(&out, indices.values[i],
                           type && lnt_tensile_find(type->mirrored[input], indices.values[i]) >= 0);
    append(&out, type && type->conjugate[input] ? "C" : "");
  }
  return named ? out : (lnt_tensile_text){"(unnamed)"};
}
