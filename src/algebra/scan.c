#include "algebra/scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The bytes of one white-space character in UTF-8, or 0. Web pages and editors add the unusual
 * ones: no-break, figure, thin, zero-width and narrow spaces, and the byte-order mark. */
static size_t space_length(const char *at) {
  static const char *const unusual[] = {u8"\u00A0", u8"\u2007", u8"\u2009",
                                        u8"\u200B", u8"\u202F", u8"\uFEFF"};
  if ((unsigned char)*at < 0x80)
    return *at == ' ' || (*at >= '\t' && *at <= '\r');
  for (size_t i = 0; i < sizeof unusual / sizeof *unusual; i++)
    if (strncmp(at, unusual[i], strlen(unusual[i])) == 0)
      return strlen(unusual[i]);
  return 0;
}

char lnt_scan_peek(lnt_scan *s) {
  for (size_t length; (length = space_length(s->at)) != 0;)
    s->at += length;
  return *s->at;
}

bool lnt_scan_accept(lnt_scan *s, const char *token) {
  if (lnt_scan_peek(s) != *token)
    return false;
  const size_t length = strlen(token);
  if (strncmp(s->at, token, length) != 0)
    return false;
  s->at += length;
  return true;
}

static bool continues_character(char c) { return ((unsigned char)c & 0xC0) == 0x80; }

void lnt_scan_locate(const lnt_scan *s) {
  int line = 1, column = 1;
  for (const char *c = s->text; s->err && c < s->at; c++) {
    line += *c == '\n';
    column = *c == '\n' ? 1 : column + !continues_character(*c);
  }
  if (line > 1)
    lnt_error_context(s->err, "line %d, column %d", line, column);
  else
    lnt_error_context(s->err, "column %d", column);
}

lnt_status lnt_scan_expected(lnt_scan *s, const char *what) {
  const unsigned char found = (unsigned char)lnt_scan_peek(s);
  if (found == '?')
    return LNT_SCAN_FAIL(
        s, LNT_EPARSE,
        "'?' stands for a dynamic value, known only at run time: fill in its number");
  if (found == 0)
    return LNT_SCAN_FAIL(s, LNT_EPARSE, "expected %s, but the text ends", what);
  if (found > ' ' && found <= '~')
    return LNT_SCAN_FAIL(s, LNT_EPARSE, "expected %s, found '%c'", what, found);
  return LNT_SCAN_FAIL(s, LNT_EPARSE, "expected %s, found the byte 0x%02X", what, found);
}

lnt_status lnt_scan_expect(lnt_scan *s, const char *token) {
  if (lnt_scan_accept(s, token))
    return LNT_OK;
  char quoted[16];
  snprintf(quoted, sizeof quoted, "'%s'", token);
  return lnt_scan_expected(s, quoted);
}

bool lnt_scan_at_integer(lnt_scan *s) {
  lnt_scan_peek(s);
  const char *c = s->at + (*s->at == '_');
  return isdigit((unsigned char)c[*c == '-']);
}

lnt_status lnt_scan_integer(lnt_scan *s, int64_t *out) {
  if (!lnt_scan_at_integer(s))
    return lnt_scan_expected(s, "an integer");
  const char *c = s->at + (*s->at == '_');
  const int sign = *c == '-' ? -1 : 1;
  int64_t value = 0;
  for (c += sign < 0; isdigit((unsigned char)*c); c++)
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, sign * (*c - '0'), &value))
      return LNT_SCAN_FAIL(s, LNT_EOVERFLOW, "the integer overflows 64 bits");
  s->at = c;
  *out = value;
  return LNT_OK;
}

lnt_status lnt_scan_swizzle(lnt_scan *s, lnt_swizzle *out) {
  int64_t fields[3] = {0};
  const lnt_scan start = *s;
  const bool is_pycute = lnt_scan_accept(s, "SW");
  if (!is_pycute && !lnt_scan_accept(s, "Swizzle") && !lnt_scan_accept(s, "Sw"))
    LNT_TRY(lnt_scan_expect(s, "S"));
  for (int i = 0; i < 3; i++) {
    LNT_TRY(lnt_scan_expect(s, is_pycute ? "_" : i == 0 ? "<" : ","));
    LNT_TRY(lnt_scan_integer(s, &fields[i]));
  }
  if (!is_pycute)
    LNT_TRY(lnt_scan_expect(s, ">"));
  return lnt_scan_made(&start, lnt_swizzle_make(out, fields[0], fields[1], fields[2], s->err));
}

const char *lnt_scan_find(const lnt_scan *s, const char *stops) {
  const char *c = s->at;
  for (int depth = 0; *c != '\0' && (depth > 0 || !strchr(stops, *c)); c++)
    depth += (*c == '(' || *c == '<') - (*c == ')' || *c == '>');
  return c;
}

lnt_brief lnt_scan_quote(const char *text) {
  enum { MOST = 100 };
  lnt_brief brief = {{0}};
  for (int length = 0; *text != '\0' && length < MOST; length++) {
    const size_t space = space_length(text);
    brief.text[length] = (char)(space ? ' ' : *text > ' ' && *text <= '~' ? *text : '?');
    text++;
    while (continues_character(*text))
      text++;
  }
  if (*text != '\0')
    memcpy(brief.text + MOST, "...", sizeof "...");
  return brief;
}
