#include "runtime/compiler/includes.h"

#include "support/error.h"

#include <stdlib.h>
#include <string.h>

typedef struct header_search {
  const lnt_source *source;
  lnt_header *reached;
  int count;
  bool self_contained;
} header_search;

static bool equals(const char *text, size_t length, const char *word) {
  return strncmp(text, word, length) == 0 && word[length] == '\0';
}

static const lnt_header *find(const lnt_header *headers, int count, const char *name,
                              size_t length) {
  for (int i = 0; i < count; i++)
    if (equals(name, length, headers[i].name))
      return &headers[i];
  return NULL;
}

static void reach(header_search *search, const char *name, size_t length) {
  const lnt_header *header =
      find(search->source->headers, search->source->header_count, name, length);
  if (!header)
    search->self_contained = false;
  else if (!find(search->reached, search->count, name, length))
    search->reached[search->count++] = *header;
}

/* Removes each backslash that ends a line, with the line break, as the preprocessor first does. */
static void splice_lines(char *text) {
  char *out = text;
  for (const char *at = text; *at;) {
    const size_t kept = 1 + strcspn(at + 1, "\\");
    const size_t cut = strncmp(at, "\\\n", 2) == 0 ? 2 : strncmp(at, "\\\r\n", 3) == 0 ? 3 : 0;
    memmove(out, at + cut, kept - cut);
    out += kept - cut;
    at += kept;
  }
  *out = '\0';
}

/* Skips spaces and comments, stopping at the end of a line. */
static const char *skip_blanks(const char *at) {
  for (;;) {
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v') {
      at++;
    } else if (at[0] == '/' && at[1] == '/') {
      return at + strcspn(at, "\r\n");
    } else if (at[0] == '/' && at[1] == '*') {
      const char *end = strstr(at + 2, "*/");
      at = end ? end + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

static const char *skip_literal(const char *at) {
  const char quote = *at++;
  while (*at && *at != quote && *at != '\n')
    at += at[0] == '\\' && at[1] ? 2 : 1;
  return at + (*at == quote);
}

static size_t word_length(const char *at) {
  size_t length = 0;
  while (at[length] == '_' || (at[length] >= '0' && at[length] <= '9') ||
         (at[length] >= 'a' && at[length] <= 'z') || (at[length] >= 'A' && at[length] <= 'Z'))
    length++;
  return length;
}

/* Reads what follows a `#`. */
static const char *read_directive(header_search *search, const char *at) {
  at = skip_blanks(at);
  const size_t length = word_length(at);
  if (equals(at, length, "include_next") || equals(at, length, "embed"))
    search->self_contained = false;
  if (!equals(at, length, "include"))
    return at;

  at = skip_blanks(at + length);
  if (*at != '"' && *at != '<') { /* A macro names the file. */
    search->self_contained = false;
    return at;
  }
  const size_t name_length = strcspn(at + 1, *at == '"' ? "\"\n" : ">\n");
  reach(search, at + 1, name_length);
  at += 1 + name_length;
  return at + (*at != '\0');
}

static lnt_status scan(header_search *search, const char *text, lnt_error *err) {
  char *spliced = strdup(text);
  LNT_TRY(lnt_check_allocated(spliced, "a copy of the source", err));
  splice_lines(spliced);
  for (const char *at = spliced; *(at += strcspn(at, "/_\"'#%"));) {
    if (*at == '/') {
      const char *next = skip_blanks(at);
      at = next > at ? next : at + 1;
    } else if (*at == '_') {
      const size_t length = word_length(at);
      if (equals(at, length, "__has_include") && (at == spliced || word_length(at - 1) == 0))
        search->self_contained = false;
      at += length;
    } else if (*at == '"' || *at == '\'') {
      at = skip_literal(at);
    } else if (*at == '#') {
      at = read_directive(search, at + 1);
    } else if (at[0] == '%' && at[1] == ':') { /* The digraph for `#`. */
      at = read_directive(search, at + 2);
    } else {
      at++;
    }
  }
  free(spliced);
  return LNT_OK;
}

static bool option_reads_files(const char *option) {
  return strncmp(option, "-I", 2) == 0 || strstr(option, "-include") || strstr(option, "-pch");
}

lnt_status lnt_reach_headers(lnt_header *reached, int *count, bool *self_contained,
                             const lnt_source *source, lnt_error *err) {
  header_search search = {source, reached, 0, true};
  for (int i = 0; i < source->option_count; i++)
    if (option_reads_files(source->options[i]))
      search.self_contained = false;

  LNT_TRY(scan(&search, source->text, err));
  for (int i = 0; i < search.count && search.self_contained; i++)
    LNT_TRY(scan(&search, reached[i].text, err));
  for (int i = 0; i < source->header_count && !search.self_contained; i++)
    reach(&search, source->headers[i].name, strlen(source->headers[i].name));

  *count = search.count;
  *self_contained = search.self_contained;
  return LNT_OK;
}
