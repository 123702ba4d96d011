/* Source lines, from the .file and .loc directives. */
#include "ptx/reader/reader.h"

#include <limits.h>
#include <string.h>

static bool is_octal(char c) { return c >= '0' && c <= '7'; }

static char *unquote(lnt_ptx_reader *r, lnt_ptx_token string) {
  char *text = lnt_ptx_keep_text(r, string.text + 1, string.length - 2), *to = text;
  for (const char *at = text; *at; at++) {
    at += *at == '\\' && at[1];
    const bool is_code =
        at > text && at[-1] == '\\' && is_octal(at[0]) && is_octal(at[1]) && is_octal(at[2]);
    *to++ = (char)(is_code ? (at[0] & 3) << 6 | (at[1] & 7) << 3 | (at[2] & 7) : *at);
    at += is_code ? 2 : 0;
  }
  *to = '\0';
  return text;
}

static lnt_ptx_source_line *file_numbered(lnt_ptx_reader *r, uint32_t number) {
  return lnt_ptx_value_of(r, &r->files, &number, sizeof number, sizeof(lnt_ptx_source_line));
}

/* A place, from 1; 0 if the key is new. */
static uint32_t *place_at(lnt_ptx_reader *r, lnt_ptx_map *map, const uint32_t key[3]) {
  return lnt_ptx_value_of(r, map, key, 3 * sizeof *key, sizeof(uint32_t));
}

void lnt_ptx_read_file(lnt_ptx_reader *r) {
  const uint32_t number = lnt_ptx_read_count(r, INT_MAX, "a file's number");
  if (r->token.kind != LNT_PTX_STRING)
    lnt_ptx_expected(r, "a file's name");
  const char *file = unquote(r, lnt_ptx_take(r));
  while (lnt_ptx_accept(r, ","))
    lnt_ptx_take(r);
  *file_numbered(r, number) =
      (lnt_ptx_source_line){.file = file, .is_library = r->is_library && r->is_library(file)};
}

/* File 0 is the PTX itself. */
static int place_of(lnt_ptx_reader *r, uint32_t file_number, uint32_t line, int caller) {
  uint32_t *position = place_at(r, &r->places, (uint32_t[]){file_number, line, (uint32_t)caller});
  if (!*position) {
    const lnt_ptx_source_line *file = file_numbered(r, file_number);
    *LNT_PTX_APPEND(r, r->kernel->places) =
        (lnt_ptx_source_line){file->file ? file->file : "PTX", file->is_library, (int)line, caller};
    *position = r->kernel->places.count;
  }
  return (int)*position - 1;
}

static void read_position(lnt_ptx_reader *r, uint32_t out[3]) {
  for (int i = 0; i < 3; i++)
    out[i] = lnt_ptx_read_count(r, INT_MAX, "a source position");
}

/* inlined_at names the latest .loc with that file, line and column. */
void lnt_ptx_read_location(lnt_ptx_reader *r) {
  uint32_t position[3], call[3];
  read_position(r, position);
  int caller = -1;
  while (lnt_ptx_accept(r, ",")) {
    if (lnt_ptx_accept(r, "function_name")) {
      lnt_ptx_take(r);
      if (lnt_ptx_accept(r, "+"))
        lnt_ptx_take(r);
      continue;
    }
    lnt_ptx_expect(r, "inlined_at");
    read_position(r, call);
    caller = (int)*place_at(r, &r->latest_places, call) - 1;
    caller = caller >= 0 ? caller : place_of(r, call[0], call[1], -1);
  }
  const int place = place_of(r, position[0], position[1], caller);
  *place_at(r, &r->latest_places, position) = (uint32_t)place + 1;
  if (position[1] > 0) /* Line 0 marks code that belongs to no one line. */
    r->place = place;
}

int lnt_ptx_current_place(lnt_ptx_reader *r) {
  return r->place >= 0 ? r->place : place_of(r, 0, (uint32_t)r->token.line, -1);
}

const char *lnt_ptx_place(int *line, const lnt_ptx_kernel *kernel, int place) {
  const lnt_ptx_source_line *at = &kernel->places.at[place];
  while ((at->is_library || at->line == 0) && at->caller >= 0)
    at = &kernel->places.at[at->caller];
  *line = at->line;
  return at->file;
}
