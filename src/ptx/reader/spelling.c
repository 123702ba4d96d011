/* Matching an opcode and its modifiers with a row of the table. */
#include "ptx/reader/reader.h"
#include "ptx/table.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MODIFIERS = 24, MAX_EXTENT = 256 };

static const char spaces[] = "global/const|shared/shared::*|local|param/param::*";

/* A spelling belongs to the first row that matches it. */
static const lnt_ptx_row *const files[] = {
    lnt_ptx_integer_rows,     lnt_ptx_bit_rows,      lnt_ptx_compare_rows, lnt_ptx_float_rows,
    lnt_ptx_approximate_rows, lnt_ptx_convert_rows,  lnt_ptx_move_rows,    lnt_ptx_load_rows,
    lnt_ptx_atomic_rows,      lnt_ptx_control_rows,  lnt_ptx_lane_rows,    lnt_ptx_barrier_rows,
    lnt_ptx_mbarrier_rows,    lnt_ptx_group_rows,    lnt_ptx_mma_rows,     lnt_ptx_wmma_rows,
    lnt_ptx_wgmma_rows,       lnt_ptx_ldmatrix_rows, lnt_ptx_bulk_rows,    NULL};

typedef struct word {
  const char *text;
  size_t length;
} word;

/* The text up to the first of `ends`. */
static word word_at(const char *text, const char *ends) {
  return (word){text, strcspn(text, ends)};
}

/* Which alternative of the group that starts at `group` is the modifier, from 1; or 0. */
static int alternative(const char *group, word modifier) {
  for (int position = 1;;) {
    const word one = word_at(group, "|/? ");
    const bool is_prefix = one.length > 0 && one.text[one.length - 1] == '*';
    const size_t length = one.length - is_prefix;
    if ((is_prefix ? modifier.length > length : modifier.length == length) &&
        memcmp(one.text, modifier.text, length) == 0)
      return position;
    if (one.text[one.length] != '|' && one.text[one.length] != '/')
      return 0;
    position += one.text[one.length] == '|';
    group += one.length + 1;
  }
}

/* The same, for the first of a spelling's modifiers that the group has. */
static uint8_t which(const char *spelling, const char *group) {
  int found = 0;
  for (const char *dot = spelling; !found && (dot = strchr(dot, '.'));)
    found = alternative(group, word_at(++dot, "."));
  return (uint8_t)found;
}

bool lnt_ptx_has(const lnt_ptx_instruction *instruction, const char *modifiers) {
  return which(instruction->spelling, modifiers);
}

int lnt_ptx_position(lnt_ptx_token token, const char *group) {
  return alternative(group, (word){token.text, token.length});
}

lnt_ptx_type lnt_ptx_type_named(const char *text, size_t length) {
#define SPELLING(name, spelling, bits, element) spelling "|"
  return length ? (lnt_ptx_type)alternative(LNT_PTX_TYPES(SPELLING), (word){text, length})
                : LNT_PTX_NO_TYPE;
#undef SPELLING
}

/* Each group takes the first modifier left that it has, so groups of types take them in order. */
static bool matches(const char *form, const char *spelling) {
  const word opcode = word_at(form, " ");
  if (strncmp(form, spelling, opcode.length) != 0 ||
      (spelling[opcode.length] != '.' && spelling[opcode.length] != '\0'))
    return false;
  word left[MAX_MODIFIERS];
  int count = 0;
  for (const char *dot = spelling + opcode.length; *dot; dot += 1 + left[count++].length) {
    if (count == MAX_MODIFIERS)
      return false;
    left[count] = word_at(dot + 1, ".");
  }

  for (const char *blank = form + opcode.length; *blank;) {
    const word group = word_at(blank + 1, " ");
    blank += 1 + group.length;
    bool passed_type = false, passed_space = false;
    int i = 0;
    for (; i < count; i++) {
      const bool is_type = lnt_ptx_type_named(left[i].text, left[i].length) != LNT_PTX_NO_TYPE;
      const bool is_space = alternative(spaces, left[i]);
      if (!(is_type && passed_type) && !(is_space && passed_space) &&
          alternative(group.text, left[i]))
        break;
      passed_type |= is_type;
      passed_space |= is_space;
    }
    if (i < count)
      memmove(&left[i], &left[i + 1], (size_t)(--count - i) * sizeof *left);
    else if (blank[-1] != '?')
      return false;
  }
  return count == 0;
}

void lnt_ptx_not_emulated(lnt_ptx_reader *r, lnt_ptx_token what, const char *why) {
  int line;
  const char *file = lnt_ptx_place(&line, r->kernel, lnt_ptx_current_place(r));
  lnt_ptx_refuse(r, LNT_EUNAVAILABLE, "%s:%d: %.*s %s", file, line, LNT_PTX_SHOW(what), why);
}

/* An instruction whose row is too new for the target is refused as that. */
static const lnt_ptx_row *row_of(lnt_ptx_reader *r, lnt_ptx_token opcode, const char *spelling) {
  const char *why = "is an instruction that the emulator lacks";
  for (const lnt_ptx_row *const *file = files; *file; file++)
    for (const lnt_ptx_row *row = *file; row->form; row++)
      if (row->form[0] == spelling[0] && matches(row->form, spelling)) {
        if (row->since <= r->capability)
          return row;
        why = "needs a later architecture";
      }
  lnt_ptx_not_emulated(r, opcode, why);
}

/* Leaves zeros unless the modifier is a shape, such as m16n8k8. */
static void read_shape(lnt_ptx_modifiers *says, const char *at) {
  long extents[3];
  for (int i = 0; i < 3; i++) {
    char *end = NULL;
    extents[i] = *at == "mnk"[i] ? strtol(at + 1, &end, 10) : 0;
    if (extents[i] < 1 || extents[i] > MAX_EXTENT)
      return;
    at = end;
  }
  if (*at == '.' || !*at) {
    says->m = (uint16_t)extents[0];
    says->n = (uint16_t)extents[1];
    says->k = (uint16_t)extents[2];
  }
}

static lnt_ptx_instruction start_of(const lnt_ptx_row *row, const char *spelling) {
#define FIELD(field, alternatives) .field = which(spelling, alternatives),
  lnt_ptx_instruction start = {.run =
                                   row->run_ftz && which(spelling, "ftz") ? row->run_ftz : row->run,
                               .meeting = which(spelling, "aligned") ? LNT_PTX_WARP : row->meeting,
                               .flow = row->flow,
                               .uses = row->uses,
                               .space = which(spelling, spaces),
                               .spelling = spelling,
                               .says = {LNT_PTX_MODIFIERS(FIELD)}};
#undef FIELD
  int types = 0;
  for (const char *dot = spelling; (dot = strchr(dot, '.'));) {
    const word modifier = word_at(++dot, ".");
    const lnt_ptx_type type = lnt_ptx_type_named(modifier.text, modifier.length);
    if (type != LNT_PTX_NO_TYPE && types < LNT_PTX_MAX_TYPES)
      start.type[types++] = type;
    read_shape(&start.says, dot);
  }
  return start;
}

const lnt_ptx_spelling *lnt_ptx_spelling_of(lnt_ptx_reader *r, lnt_ptx_token opcode) {
  lnt_ptx_spelling *found =
      lnt_ptx_value_of(r, &r->spellings, opcode.text, opcode.length, sizeof *found);
  if (!found->row) {
    const char *spelling = lnt_ptx_keep_text(r, opcode.text, opcode.length);
    found->row = row_of(r, opcode, spelling);
    found->start = start_of(found->row, spelling);
    found->start.capability = r->capability < UINT8_MAX ? r->capability : UINT8_MAX;
  }
  return found;
}

const char *lnt_ptx_form(int index) {
  for (const lnt_ptx_row *const *file = files; *file; file++)
    for (const lnt_ptx_row *row = *file; row->form; row++)
      if (index-- == 0)
        return row->form;
  return NULL;
}
