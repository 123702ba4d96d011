/* PTX's tokens and constant expressions. */
#include "ptx/arithmetic/lanewise.h"
#include "ptx/reader/reader.h"
#include "support/error.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void lnt_ptx_refuse(lnt_ptx_reader *r, lnt_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(r->error.message, sizeof r->error.message, format, arguments);
  va_end(arguments);
  r->error.status = status;
  if (status == LNT_EPARSE || status == LNT_ELIMIT)
    lnt_error_set(&r->error, status, "line %d of the PTX: %s", r->token.line, r->error.message);
  longjmp(r->refusal, 1);
}

void lnt_ptx_expected(lnt_ptx_reader *r, const char *what) {
  if (r->token.kind == LNT_PTX_END)
    lnt_ptx_refuse(r, LNT_EPARSE, "expected %s, but the text ends", what);
  lnt_ptx_refuse(r, LNT_EPARSE, "expected %s, not %.*s", what, LNT_PTX_SHOW(r->token));
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_in_name(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static bool starts(const lnt_ptx_reader *r, const char *at, const char pair[2]) {
  return r->end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

static const char *skip_blanks(lnt_ptx_reader *r, const char *at) {
  for (bool in_comment = false; at < r->end; at++) {
    if (starts(r, at, in_comment ? "*/" : "/*")) {
      in_comment = !in_comment;
      at++;
    } else if (!in_comment && starts(r, at, "//")) {
      const char *newline = memchr(at, '\n', (size_t)(r->end - at));
      at = (newline ? newline : r->end) - 1;
    } else if (*at == '\n') {
      r->token.line++;
    } else if (!in_comment && *at != ' ' && *at != '\t' && *at != '\r') {
      break;
    }
  }
  return at;
}

/* An opcode keeps its modifiers, but a directive ends at the next dot. */
static const char *end_of_word(const lnt_ptx_reader *r, const char *first) {
  const char *at = first + 1;
  while (at < r->end && (is_in_name(*at) || (*at == '.' && *first != '.') || starts(r, at, "::")))
    at += *at == ':' ? 2 : 1;
  return at;
}

static const char *end_of_number(const lnt_ptx_reader *r, const char *first) {
  const char *at = end_of_word(r, first);
  const bool is_decimal =
      at - first < 2 || is_digit(first[1]) || first[1] == '.' || at - first == 2;
  const bool has_exponent = is_decimal && (at[-1] | 0x20) == 'e' && at < r->end;
  return has_exponent && (*at == '-' || *at == '+') ? end_of_word(r, at) : at;
}

lnt_ptx_token lnt_ptx_take(lnt_ptx_reader *r) {
  const lnt_ptx_token taken = r->token;
  lnt_ptx_token *next = &r->token;
  const char *at = next->text = skip_blanks(r, taken.text + taken.length);
  if (at == r->end) {
    next->kind = LNT_PTX_END;
  } else if (is_digit(*at)) {
    next->kind = LNT_PTX_NUMBER;
    at = end_of_number(r, at);
  } else if (is_in_name(*at) || *at == '%' || *at == '.') {
    next->kind = LNT_PTX_WORD;
    at = end_of_word(r, at);
  } else if (*at == '"') {
    next->kind = LNT_PTX_STRING;
    for (at++; at < r->end && *at != '"'; at++)
      at += *at == '\\' && at + 1 < r->end;
    if (at++ == r->end)
      lnt_ptx_refuse(r, LNT_EPARSE, "a string is not closed");
  } else {
    next->kind = LNT_PTX_MARK;
    at += starts(r, at, "<<") || starts(r, at, ">>") ? 2 : 1;
  }
  next->length = (size_t)(at - next->text);
  return taken;
}

bool lnt_ptx_spells(lnt_ptx_token token, const char *text) {
  return token.length > 0 && token.text[0] == text[0] && strlen(text) == token.length &&
         memcmp(token.text, text, token.length) == 0;
}

bool lnt_ptx_accept(lnt_ptx_reader *r, const char *text) {
  const bool found = lnt_ptx_spells(r->token, text);
  if (found)
    lnt_ptx_take(r);
  return found;
}

void lnt_ptx_expect(lnt_ptx_reader *r, const char *text) {
  if (!lnt_ptx_accept(r, text))
    lnt_ptx_expected(r, text);
}

lnt_ptx_token lnt_ptx_take_name(lnt_ptx_reader *r) {
  if (r->token.kind != LNT_PTX_WORD || r->token.text[0] == '.')
    lnt_ptx_expected(r, "a name");
  return lnt_ptx_take(r);
}

void lnt_ptx_skip_past(lnt_ptx_reader *r, const char *last) {
  for (int depth = 0; depth > 0 || !lnt_ptx_accept(r, last); lnt_ptx_take(r)) {
    depth += lnt_ptx_spells(r->token, "{") - lnt_ptx_spells(r->token, "}");
    if (r->token.kind == LNT_PTX_END || depth < 0)
      lnt_ptx_expected(r, last);
  }
}

void lnt_ptx_nest(lnt_ptx_reader *r) {
  if (++r->nesting > LNT_PTX_MAX_NESTING)
    lnt_ptx_refuse(r, LNT_ELIMIT, "the nesting passes the limit of %d", LNT_PTX_MAX_NESTING);
}

/* ---- Constants ---- */

static uint64_t float_bits(double value, lnt_ptx_type type) {
  return lnt_ptx_bits(type) == 64 ? lnt_double_bits(value) : lnt_ptx_f32_bits((float)value);
}

static uint64_t read_number(lnt_ptx_reader *r, lnt_ptx_type type, bool negated) {
  char text[80], *end = text;
  if (r->token.kind != LNT_PTX_NUMBER || r->token.length >= sizeof text)
    lnt_ptx_expected(r, "a number");
  snprintf(text, sizeof text, "%.*s", (int)r->token.length, r->token.text);
  const int base_letter = text[0] == '0' ? text[1] | 0x20 : 0;
  const uint64_t sign = (uint64_t)negated << (lnt_ptx_bits(type) == 64 ? 63 : 31);
  uint64_t value;
  if (base_letter == 'f') {
    const uint32_t bits = (uint32_t)strtoull(text + 2, &end, 16);
    value = (type == LNT_PTX_F64 ? lnt_double_bits(lnt_ptx_f32(bits)) : bits) ^ sign;
  } else if (base_letter == 'd') {
    value = strtoull(text + 2, &end, 16);
    value = (type == LNT_PTX_F32 ? float_bits(lnt_double_from_bits(value), type) : value) ^ sign;
  } else if (base_letter != 'x' && strpbrk(text, ".eE")) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* It allocates nothing. */
    value = float_bits(strtod_l(text, &end, plain), type) ^ sign;
    freelocale(plain);
  } else {
    value = base_letter == 'b' ? strtoull(text + 2, &end, 2) : strtoull(text, &end, 0);
    value = negated ? -value : value;
    end += *end == 'U';
  }
  if (*end)
    lnt_ptx_expected(r, "a number");
  lnt_ptx_take(r);
  return value;
}

static uint64_t read_factor(lnt_ptx_reader *r, lnt_ptx_type type) {
  lnt_ptx_nest(r);
  uint64_t value;
  if (lnt_ptx_accept(r, "-")) {
    value = r->token.kind == LNT_PTX_NUMBER ? read_number(r, type, true) : -read_factor(r, type);
  } else if (lnt_ptx_accept(r, "~")) {
    value = ~read_factor(r, type);
  } else if (lnt_ptx_accept(r, "(")) {
    value = lnt_ptx_read_literal(r, type);
    lnt_ptx_expect(r, ")");
  } else {
    value = lnt_ptx_accept(r, "WARP_SZ") ? LNT_PTX_LANES : read_number(r, type, false);
  }
  lnt_ptx_unnest(r);
  return value;
}

/* Reads on through the operators that bind more tightly than `lowest`. */
static uint64_t read_above(lnt_ptx_reader *r, lnt_ptx_type type, int lowest) {
  static const char operators[] = "|^&<>+-*";
  static const int levels[] = {1, 2, 3, 4, 4, 5, 5, 6};
  for (uint64_t a = read_factor(r, type);;) {
    const char *mark = r->token.kind == LNT_PTX_MARK ? strchr(operators, *r->token.text) : NULL;
    if (!mark || levels[mark - operators] <= lowest || lnt_ptx_position(r->token, "<|>"))
      return a;
    lnt_ptx_take(r);
    const uint64_t b = read_above(r, type, levels[mark - operators]);
    const uint64_t results[] = {
        a | b, a ^ b, a & b, a << (b & 63), (uint64_t)((int64_t)a >> (b & 63)),
        a + b, a - b, a * b};
    a = results[mark - operators];
  }
}

uint64_t lnt_ptx_read_literal(lnt_ptx_reader *r, lnt_ptx_type type) {
  return read_above(r, type, 0);
}

uint32_t lnt_ptx_read_count(lnt_ptx_reader *r, uint32_t most, const char *what) {
  const uint64_t value = read_factor(r, LNT_PTX_U64);
  if (value > most)
    lnt_ptx_refuse(r, LNT_ELIMIT, "%s passes the limit of %u", what, most);
  return (uint32_t)value;
}
