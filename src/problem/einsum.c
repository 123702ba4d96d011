#include "problem/einsum.h"

#include "algebra/layout.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The letters between two commas, and how many of them come before its "...", or -1 for none. */
typedef struct term {
  lnt_letters letters;
  int ellipsis;
} term;

typedef struct input_name {
  char text[24];
} input_name;

static input_name name_of(int input) {
  input_name name = {{input == 0 ? 'a' : 'b'}};
  if (input > 1)
    snprintf(name.text, sizeof name.text, "operand%d", input + 1);
  return name;
}

static bool is_letter(int c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

int64_t lnt_mode_size(const lnt_layout *layout, int mode) {
  lnt_layout part;
  return lnt_layout_mode(&part, layout, mode, NULL) == LNT_OK ? lnt_layout_size(&part) : 1;
}

lnt_status lnt_check_rank(const lnt_layout *layout, const char *letters, const char *name,
                          lnt_error *err) {
  const int count = (int)strlen(letters), rank = lnt_layout_rank(layout);
  if (lnt_layout_axes(layout) > 0)
    return LNT_FAIL(err, LNT_EINVALID, "%s has the coordinate layout %s, which gives no offsets",
                    name, lnt_layout_brief(layout).text);
  if (count == 0 && lnt_layout_size(layout) != 1)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has no indices, so its layout must have size 1, not %s",
                    name, lnt_layout_brief(layout).text);
  if (count > 0 && count != rank)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has the indices \"%s\", but its layout %s has rank %d",
                    name, letters, lnt_layout_brief(layout).text, rank);
  return LNT_OK;
}

/* ---- Text ---- */

/* Reads from `begin` up to `end`. Positions in errors count from the start of text. */
static lnt_status read_term(term *out, const char *text, const char *begin, const char *end,
                            lnt_error *err) {
  *out = (term){.ellipsis = -1};
  int count = 0;
  for (const char *at = begin; at < end; at++) {
    if (is_letter(*at) && count < LNT_MAX_EINSUM_INDICES) {
      out->letters[count++] = *at;
    } else if (is_letter(*at)) {
      return LNT_FAIL(err, LNT_ELIMIT, "an operand passes the limit of %d indices",
                      LNT_MAX_EINSUM_INDICES);
    } else if (strncmp(at, "...", 3) == 0) {
      if (out->ellipsis >= 0)
        return LNT_FAIL(err, LNT_EPARSE, "a second \"...\" in one operand, at position %td",
                        at - text + 1);
      out->ellipsis = count;
      at += 2;
    } else if (*at > ' ' && *at <= '~') {
      return LNT_FAIL(err, LNT_EPARSE, "unexpected '%c' at position %td: an index is a letter", *at,
                      at - text + 1);
    } else if (*at != ' ') {
      return LNT_FAIL(err, LNT_EPARSE,
                      "unexpected byte 0x%02x at position %td: an index is an ASCII letter",
                      (unsigned char)*at, at - text + 1);
    }
  }
  return LNT_OK;
}

static lnt_status read_inputs(term *terms, int count, const char *text, const char *end,
                              lnt_error *err) {
  int found = 1;
  for (const char *at = text; at < end; at++)
    found += *at == ',';
  if (found != count)
    return LNT_FAIL(err, LNT_EPARSE, "the text has %d operand%s, but is given %d", found,
                    found == 1 ? "" : "s", count);
  const char *begin = text;
  for (int i = 0; i < count; i++) {
    const char *stop = i + 1 < count ? strchr(begin, ',') : end;
    LNT_TRY(read_term(&terms[i], text, begin, stop, err));
    begin = stop + 1;
  }
  return LNT_OK;
}

static int occurrences(const term *terms, int count, int letter) {
  int total = 0;
  for (int i = 0; i < count; i++)
    for (const char *at = terms[i].letters; *at; at++)
      total += *at == letter;
  return total;
}

static term implicit_output(const term *terms, int count) {
  term output = {.ellipsis = 0};
  for (int letter = 'A', length = 0; letter <= 'z'; letter++)
    if (occurrences(terms, count, letter) == 1)
      output.letters[length++] = (char)letter;
  return output;
}

static lnt_status check_output(const term *output, const term *terms, int count, lnt_error *err) {
  for (const char *letter = output->letters; *letter; letter++) {
    if (strchr(letter + 1, *letter))
      return LNT_FAIL(err, LNT_EPARSE, "index %c appears twice in the output", *letter);
    if (occurrences(terms, count, *letter) == 0)
      return LNT_FAIL(err, LNT_EPARSE, "output index %c appears in no operand", *letter);
  }
  return LNT_OK;
}

/* ---- The ellipsis ---- */

/* How many modes an input's "..." stands for. The layout 1:0 is a scalar, which has none. */
static int unnamed_modes(const term *input, const lnt_layout *layout) {
  const bool is_scalar =
      lnt_layout_depth(layout) == 0 && layout->extent[0] == 1 && layout->stride[0] == 0;
  const int spare = is_scalar ? 0 : lnt_layout_rank(layout) - (int)strlen(input->letters);
  return input->ellipsis >= 0 && spare > 0 ? spare : 0;
}

/* The term with the last `count` of the spare letters in place of its "...". */
static void expand(char *out, const term *from, const char *spare, int count) {
  const size_t before = from->ellipsis < 0 ? 0 : (size_t)from->ellipsis;
  memcpy(out, from->letters, before);
  memcpy(out + before, spare + strlen(spare) - count, (size_t)count);
  memcpy(out + before + count, from->letters + before, strlen(from->letters + before) + 1);
}

static lnt_status name_all_modes(lnt_einsum *out, const term *terms, const term *output,
                                 const lnt_layout *const *layouts, int count, lnt_error *err) {
  int most = 0, found = 0;
  for (int i = 0; i < count; i++)
    if (unnamed_modes(&terms[i], layouts[i]) > most)
      most = unnamed_modes(&terms[i], layouts[i]);
  if (most > 0 && output->ellipsis < 0)
    return LNT_FAIL(err, LNT_EPARSE, "\"...\" stands for %d mode%s, so the output needs one too",
                    most, most == 1 ? "" : "s");
  lnt_letters spare = {0};
  for (int letter = 'A'; letter <= 'z' && found < most; letter++)
    if (is_letter(letter) && occurrences(terms, count, letter) == 0)
      spare[found++] = (char)letter;
  if (found < most)
    return LNT_FAIL(err, LNT_ELIMIT, "with \"...\", the text passes the limit of 52 indices");
  for (int i = 0; i < count; i++)
    expand(out->inputs[i], &terms[i], spare, unnamed_modes(&terms[i], layouts[i]));
  expand(out->output, output, spare, most);
  return LNT_OK;
}

/* ---- Extents ---- */

/* An extent of 1 yields to another input's, but not to another in the same input. */
static lnt_status read_extents(lnt_einsum *out, const term *terms, const lnt_layout *const *layouts,
                               int count, lnt_error *err) {
  int source['z' + 1];
  for (int letter = 0; letter <= 'z'; letter++)
    out->extents[letter] = source[letter] = -1;
  for (int i = 0; i < count; i++) {
    const char *letters = out->inputs[i];
    LNT_TRY(lnt_check_rank(layouts[i], letters, name_of(i).text, err));
    for (int mode = 0; letters[mode]; mode++) {
      const int letter = (unsigned char)letters[mode];
      const int first = (int)(strchr(letters, letter) - letters);
      const int64_t extent = lnt_mode_size(layouts[i], mode);
      const int64_t known = first < mode ? lnt_mode_size(layouts[i], first) : out->extents[letter];
      if (first == mode && (known < 0 || known == 1)) {
        out->extents[letter] = extent;
        source[letter] = i;
      } else if (extent != known && (first < mode || extent != 1)) {
        return LNT_FAIL(
            err, LNT_EMISMATCH, "%s%s has extent %" PRId64 " in %s but %" PRId64 " in %s",
            occurrences(terms, count, letter) ? "index " : "a mode of \"...\"",
            occurrences(terms, count, letter) ? (char[]){(char)letter, '\0'} : "", known,
            name_of(first < mode ? i : source[letter]).text, extent, name_of(i).text);
      }
    }
  }
  return LNT_OK;
}

lnt_status lnt_einsum_parse(lnt_einsum *out, const char *text, const lnt_layout *const *layouts,
                            int count, lnt_error *err) {
  const size_t length = strnlen(text, LNT_MAX_EINSUM_TEXT + 1);
  if (length > LNT_MAX_EINSUM_TEXT)
    return LNT_FAIL(err, LNT_ELIMIT, "the text passes the limit of %d bytes", LNT_MAX_EINSUM_TEXT);
  if (count > LNT_MAX_EINSUM_OPERANDS)
    return LNT_FAIL(err, LNT_ELIMIT, "%d operands pass the limit of %d", count,
                    LNT_MAX_EINSUM_OPERANDS);

  const char *arrow = strstr(text, "->"), *end = text + length;
  term terms[LNT_MAX_EINSUM_OPERANDS], output;
  LNT_TRY(read_inputs(terms, count, text, arrow ? arrow : end, err));
  if (arrow)
    LNT_TRY(read_term(&output, text, arrow + 2, end, err));
  else
    output = implicit_output(terms, count);
  LNT_TRY(check_output(&output, terms, count, err));
  LNT_TRY(name_all_modes(out, terms, &output, layouts, count, err));
  return read_extents(out, terms, layouts, count, err);
}

lnt_status lnt_einsum_blame(lnt_status status, const char *text, lnt_error *err) {
  if (status != LNT_OK && err)
    lnt_error_set(err, status, "einsum \"%.80s%s\": %s", text, strnlen(text, 81) > 80 ? "..." : "",
                  err->message);
  return status;
}
