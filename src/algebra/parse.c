/* The notation, with white space allowed between any two tokens:
 *
 *     value    = "true" | "false" | tuple | swizzle | tiler | composed
 *     integer  = ["_"] ["-"] digits
 *     tuple    = integer | "_" | "(" tuple {"," tuple} [","] ")"
 *     layout   = tuple ":" tuple                 a stride may be integer "@" axis
 *     swizzle  = ("Sw" | "S" | "Swizzle") "<" integer "," integer "," integer ">"
 *              | "SW" "_" integer "_" integer "_" integer
 *     tiler    = "<" entry {"," entry} [","] ">"
 *     entry    = tiler | layout | tuple
 *     composed = {(swizzle | layout) "o" [(integer | pointer) "o"]} layout
 *     pointer  = "smem_ptr" "[" integer "b" "]" "(" "unset" ")"
 */
#include "algebra/parse.h"

#include "algebra/internal.h"

#include <stdio.h>
#include <string.h>

typedef struct parser {
  const char *text, *at;
  lnt_error *err;
} parser;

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

static char peek(parser *p) {
  for (size_t length; (length = space_length(p->at)) != 0;)
    p->at += length;
  return *p->at;
}

static bool accept(parser *p, const char *token) {
  peek(p);
  const size_t length = strlen(token);
  if (strncmp(p->at, token, length) != 0)
    return false;
  p->at += length;
  return true;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool continues_character(char c) { return ((unsigned char)c & 0xC0) == 0x80; }

static lnt_status fail_here(const parser *p, lnt_status status, const char *fault) {
  int line = 1, column = 1;
  for (const char *c = p->text; c < p->at; c++) {
    line += *c == '\n';
    column = *c == '\n' ? 1 : column + !continues_character(*c);
  }
  if (line > 1)
    return LNT_FAIL(p->err, status, "line %d, column %d: %s", line, column, fault);
  return LNT_FAIL(p->err, status, "column %d: %s", column, fault);
}

/* Gives a column to the failure of a call that made a value of the text from `start` on. */
static lnt_status made_at(const parser *start, lnt_status status) {
  return status == LNT_OK || !start->err ? status : fail_here(start, status, start->err->message);
}

static lnt_status expected(parser *p, const char *what) {
  const unsigned char found = (unsigned char)peek(p);
  char fault[160];
  if (found == 0)
    snprintf(fault, sizeof fault, "expected %s, but the text ends", what);
  else if (found > ' ' && found <= '~')
    snprintf(fault, sizeof fault, "expected %s, found '%c'", what, found);
  else
    snprintf(fault, sizeof fault, "expected %s, found the byte 0x%02X", what, found);
  return fail_here(p, LNT_EPARSE, fault);
}

static lnt_status expect(parser *p, const char *token) {
  if (accept(p, token))
    return LNT_OK;
  char quoted[16];
  snprintf(quoted, sizeof quoted, "'%s'", token);
  return expected(p, quoted);
}

static bool at_integer(parser *p) {
  peek(p);
  const char *c = p->at + (*p->at == '_');
  return is_digit(c[*c == '-']);
}

static lnt_status read_integer(parser *p, int64_t *out) {
  if (!at_integer(p))
    return expected(p, "an integer");
  const char *c = p->at + (*p->at == '_');
  const int sign = *c == '-' ? -1 : 1;
  int64_t value = 0;
  for (c += sign < 0; is_digit(*c); c++)
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, sign * (*c - '0'), &value))
      return fail_here(p, LNT_EOVERFLOW, "the integer overflows 64 bits");
  p->at = c;
  *out = value;
  return LNT_OK;
}

static lnt_status check_room(const parser *p, int leaves, int depth) {
  char fault[64];
  if (leaves >= LNT_MAX_LEAVES)
    snprintf(fault, sizeof fault, "this passes the limit of %d leaves", LNT_MAX_LEAVES);
  else if (depth > LNT_MAX_DEPTH)
    snprintf(fault, sizeof fault, "this passes the depth limit of %d", LNT_MAX_DEPTH);
  else
    return LNT_OK;
  return fail_here(p, LNT_ELIMIT, fault);
}

/* After an element: sets *more unless the list ends with `closer`, maybe after a comma. */
static lnt_status read_separator(parser *p, const char *closer, bool *more) {
  const bool has_comma = accept(p, ",");
  *more = !accept(p, closer);
  if (*more && !has_comma)
    return expected(p, *closer == ')' ? "',' or ')'" : "',' or '>'");
  return LNT_OK;
}

/* `basis` is NULL except in a stride. */
static lnt_status add_tuple(parser *p, lnt_tuple *draft, uint8_t *basis, int depth) {
  const int first = draft->leaves;
  peek(p);
  LNT_TRY(check_room(p, first, depth));
  if (accept(p, "(")) {
    for (bool more = true; more;) {
      LNT_TRY(add_tuple(p, draft, basis, depth + 1));
      LNT_TRY(read_separator(p, ")", &more));
    }
    lnt_nesting_wrap(&draft->nesting, first, draft->leaves);
    return LNT_OK;
  }
  if (!at_integer(p)) {
    if (basis || !accept(p, "_"))
      return expected(p, "an integer or '('");
    lnt_tuple_push(draft, 0, true);
    return LNT_OK;
  }
  int64_t value = 0, axis = 0;
  LNT_TRY(read_integer(p, &value));
  lnt_tuple_push(draft, value, false);
  if (basis && accept(p, "@")) {
    LNT_TRY(read_integer(p, &axis));
    if (axis < 0 || axis >= LNT_MAX_AXES) {
      char fault[64];
      snprintf(fault, sizeof fault, "the axis passes the limit of %d axes", LNT_MAX_AXES);
      return fail_here(p, LNT_ELIMIT, fault);
    }
    basis[first] = (uint8_t)(value == 0 ? 0 : axis + 1);
  }
  return LNT_OK;
}

static lnt_status read_tuple(parser *p, lnt_tuple *out) {
  out->leaves = 0;
  return add_tuple(p, out, NULL, 0);
}

/* Reads what follows the colon, for a shape that was read at `at_shape`. */
static lnt_status read_stride(parser *p, lnt_layout *out, const lnt_tuple *shape,
                              const parser *at_shape) {
  LNT_TRY(made_at(at_shape, lnt_shape_check(shape, p->err)));
  uint8_t basis[LNT_MAX_LEAVES] = {0};
  lnt_tuple stride;
  stride.leaves = 0;
  peek(p);
  const parser start = *p;
  LNT_TRY(add_tuple(p, &stride, basis, 0));
  if (!lnt_congruent(shape, &stride)) {
    char fault[sizeof(lnt_brief) + 64];
    snprintf(fault, sizeof fault, "expected a stride congruent to the shape %s",
             lnt_tuple_brief(shape).text);
    return fail_here(&start, LNT_EPARSE, fault);
  }
  LNT_TRY(made_at(&start, lnt_layout_make(out, shape, &stride, p->err)));
  memcpy(out->basis, basis, sizeof basis);
  return made_at(&start, lnt_draft_finish(out, out, p->err));
}

static lnt_status add_entry(parser *p, lnt_tiler *draft, int depth) {
  const int first = draft->entries.leaves;
  peek(p);
  LNT_TRY(check_room(p, first, depth));
  if (accept(p, "<")) {
    for (bool more = true; more;) {
      LNT_TRY(add_entry(p, draft, depth + 1));
      LNT_TRY(read_separator(p, ">", &more));
    }
    lnt_draft_wrap(&draft->entries, first);
    return LNT_OK;
  }
  lnt_tuple shape;
  lnt_tiler entry;
  const parser start = *p;
  LNT_TRY(read_tuple(p, &shape));
  if (accept(p, ":")) {
    LNT_TRY(read_stride(p, &entry.entries, &shape, &start));
    lnt_tiler_add_layout(draft, &entry.entries);
  } else {
    LNT_TRY(made_at(&start, lnt_tiler_from_shape(&entry, &shape, p->err)));
    lnt_tiler_add_part(draft, &entry, lnt_layout_whole(&entry.entries));
  }
  return LNT_OK;
}

static lnt_status read_swizzle(parser *p, lnt_swizzle *out) {
  int64_t fields[3] = {0};
  const parser start = *p;
  const bool is_pycute = accept(p, "SW");
  if (!is_pycute && !accept(p, "Swizzle") && !accept(p, "Sw"))
    LNT_TRY(expect(p, "S"));
  for (int i = 0; i < 3; i++) {
    LNT_TRY(expect(p, is_pycute ? "_" : i == 0 ? "<" : ","));
    LNT_TRY(read_integer(p, &fields[i]));
  }
  if (!is_pycute)
    LNT_TRY(expect(p, ">"));
  return made_at(&start, lnt_swizzle_make(out, fields[0], fields[1], fields[2], p->err));
}

/* Reads what follows "smem_ptr", and moves a swizzle of bytes to elements of that many bits. */
static lnt_status read_pointer(parser *p, lnt_swizzle *swizzle) {
  int64_t bits = 0;
  LNT_TRY(expect(p, "["));
  const parser at_bits = *p;
  LNT_TRY(read_integer(p, &bits));
  static const char *const rest[] = {"b", "]", "(", "unset", ")", "o"};
  for (size_t i = 0; i < sizeof rest / sizeof *rest; i++)
    LNT_TRY(expect(p, rest[i]));
  if (bits < 1 || (bits & (bits - 1)) != 0)
    return fail_here(&at_bits, LNT_EPARSE, "expected a power of two");
  const int base = swizzle->base + 3 - __builtin_ctzll((uint64_t)bits);
  if (base < 0 && swizzle->bits > 0)
    return fail_here(&at_bits, LNT_EPARSE, "expected elements no wider than the swizzle's pieces");
  return made_at(&at_bits, lnt_swizzle_make(swizzle, swizzle->bits, lnt_int_max(base, 0),
                                            swizzle->shift, p->err));
}

/* Reads a swizzle, tuple or layout. */
static lnt_status read_term(parser *p, lnt_parsed *out) {
  if (peek(p) == 'S') {
    out->kind = LNT_PARSED_SWIZZLE;
    return read_swizzle(p, &out->swizzle);
  }
  lnt_tuple shape;
  const parser start = *p;
  LNT_TRY(read_tuple(p, &shape));
  if (!accept(p, ":")) {
    out->kind = LNT_PARSED_TUPLE;
    out->tuple = shape;
    return LNT_OK;
  }
  out->kind = LNT_PARSED_COMPOSED;
  out->composed.stages = 0;
  return read_stride(p, &out->composed.inner, &shape, &start);
}

/* Reads a term and whatever it is composed with. `stages` counts the terms to its left. */
static lnt_status read_chain(parser *p, lnt_parsed *out, int stages) {
  peek(p);
  const parser start = *p;
  LNT_TRY(read_term(p, out));
  if (out->kind == LNT_PARSED_TUPLE)
    return stages == 0 ? LNT_OK : expected(p, "':' and a stride");
  if (!accept(p, "o"))
    return stages == 0 || out->kind == LNT_PARSED_COMPOSED ? LNT_OK : expected(p, "'o'");
  if (stages == LNT_MAX_STAGES) {
    char fault[64];
    snprintf(fault, sizeof fault, "this passes the limit of %d outer stages", LNT_MAX_STAGES);
    return fail_here(p, LNT_ELIMIT, fault);
  }

  int64_t offset = 0;
  if (out->kind == LNT_PARSED_SWIZZLE && accept(p, "smem_ptr")) {
    LNT_TRY(read_pointer(p, &out->swizzle));
  } else if (at_integer(p)) {
    parser ahead = *p;
    int64_t integer = 0;
    LNT_TRY(read_integer(&ahead, &integer));
    if (accept(&ahead, "o")) {
      offset = integer;
      *p = ahead;
    }
  }
  lnt_parsed inner;
  LNT_TRY(read_chain(p, &inner, stages + 1));
  if (out->kind == LNT_PARSED_COMPOSED)
    return made_at(
        &start, lnt_composed_make(&out->composed, &out->composed, offset, &inner.composed, p->err));
  out->kind = LNT_PARSED_COMPOSED;
  return made_at(
      &start, lnt_composed_swizzled(&out->composed, out->swizzle, offset, &inner.composed, p->err));
}

static lnt_status read_value(parser *p, lnt_parsed *out) {
  const bool is_true = accept(p, "true");
  if (is_true || accept(p, "false")) {
    out->kind = LNT_PARSED_BOOLEAN;
    out->boolean = is_true;
  } else if (peek(p) == '<') {
    out->kind = LNT_PARSED_TILER;
    out->tiler.entries.leaves = 0;
    LNT_TRY(add_entry(p, &out->tiler, 0));
    LNT_TRY(made_at(p, lnt_tiler_check(&out->tiler, p->err)));
  } else {
    LNT_TRY(read_chain(p, out, 0));
  }
  return peek(p) == '\0' ? LNT_OK : expected(p, "the end of the text");
}

/* The start of a text, as one line of printable ASCII with a character for each of the text's. */
static lnt_brief quoted(const char *text) {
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

lnt_status lnt_parse(lnt_parsed *out, const char *text, lnt_error *err) {
  const size_t length = strnlen(text, LNT_MAX_TEXT + 1);
  if (length > LNT_MAX_TEXT)
    return LNT_FAIL(err, LNT_ELIMIT, "the text passes the length limit of %d bytes", LNT_MAX_TEXT);
  parser p = {text, text, err};
  LNT_TRY_IN(read_value(&p, out), err, "cannot parse \"%s\"", quoted(text).text);
  return LNT_OK;
}

static lnt_status wrong_kind(const char *text, const char *wanted, lnt_error *err) {
  return LNT_FAIL(err, LNT_EPARSE, "cannot parse \"%s\": column 1: expected %s", quoted(text).text,
                  wanted);
}

lnt_status lnt_tuple_parse(lnt_tuple *out, const char *text, lnt_error *err) {
  lnt_parsed parsed;
  LNT_TRY(lnt_parse(&parsed, text, err));
  if (parsed.kind != LNT_PARSED_TUPLE)
    return wrong_kind(text, "an integer or a tuple", err);
  *out = parsed.tuple;
  return LNT_OK;
}

lnt_status lnt_composed_parse(lnt_composed *out, const char *text, lnt_error *err) {
  lnt_parsed parsed;
  LNT_TRY(lnt_parse(&parsed, text, err));
  if (parsed.kind == LNT_PARSED_TUPLE) {
    LNT_TRY(lnt_layout_make(&out->inner, &parsed.tuple, NULL, err));
    out->stages = 0;
    return LNT_OK;
  }
  if (parsed.kind != LNT_PARSED_COMPOSED)
    return wrong_kind(text, "a layout", err);
  lnt_composed_copy(out, &parsed.composed);
  return LNT_OK;
}

lnt_status lnt_layout_parse(lnt_layout *out, const char *text, lnt_error *err) {
  lnt_composed composed;
  LNT_TRY(lnt_composed_parse(&composed, text, err));
  if (composed.stages > 0)
    return wrong_kind(text, "a plain layout, not a composed one", err);
  lnt_layout_copy(out, &composed.inner);
  return LNT_OK;
}

lnt_status lnt_tiler_parse(lnt_tiler *out, const char *text, lnt_error *err) {
  lnt_parsed parsed;
  LNT_TRY(lnt_parse(&parsed, text, err));
  if (parsed.kind == LNT_PARSED_TUPLE)
    return lnt_tiler_from_shape(out, &parsed.tuple, err);
  if (parsed.kind == LNT_PARSED_TILER)
    *out = parsed.tiler;
  else if (parsed.kind == LNT_PARSED_COMPOSED && parsed.composed.stages == 0)
    lnt_tiler_from_layout(out, &parsed.composed.inner);
  else
    return wrong_kind(text, "a tiler", err);
  return LNT_OK;
}
