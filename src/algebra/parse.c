/* The notation, with white space allowed between any two tokens:
 *
 *     value    = "true" | "false" | tuple | swizzle | tiler | composed | tensor | type
 *     integer  = ["_"] ["-"] digits
 *     tuple    = integer | "_" | "None" | "(" tuple {"," tuple} [","] ")"
 *     layout   = tuple ":" tuple                 a stride is integer {"@" index}, outermost last
 *     swizzle  = ("Sw" | "S" | "Swizzle") "<" integer "," integer "," integer ">"
 *              | "SW" "_" integer "_" integer "_" integer
 *     tiler    = "<" entry {"," entry} [","] ">" | "[" entry {";" entry} "]"
 *              | "(" entry {"," entry} [","] ")"                       if it holds a layout
 *     entry    = tiler | layout | tuple
 *     composed = {(swizzle | layout) "o" [offset "o"] | swizzle "o" pointer "o"} layout
 *
 * and, for what CuTe prints (pointer.c has the pointers):
 *
 *     view     = (pointer | ["ArithTuple"] tuple | "counting_iter" "(" integer ")") "o" composed
 *     tensor   = view [(":" | "=") elements] | ("tensor" | "Tensor") "<" view ">"
 *              | "tensor" "(" view "," "data" "=" elements
 *     type     = "!cute" name "<" [fields "," | '"' tuple '"' ","] '"' value '"' ">"
 */
#include "algebra/parse.h"

#include "algebra/pointer.h"

#include <string.h>

static lnt_status check_room(const lnt_scan *s, int leaves, int depth) {
  if (leaves >= LNT_MAX_LEAVES)
    return LNT_SCAN_FAIL(s, LNT_ELIMIT, "this passes the limit of %d leaves", LNT_MAX_LEAVES);
  if (depth > LNT_MAX_DEPTH)
    return LNT_SCAN_FAIL(s, LNT_ELIMIT, "this passes the depth limit of %d", LNT_MAX_DEPTH);
  return LNT_OK;
}

typedef struct brackets {
  const char *opener, *separator, *closer, *after_element;
} brackets;

static const brackets round_list = {"(", ",", ")", "',' or ')'"};
static const brackets angle_list = {"<", ",", ">", "',' or '>'"};
static const brackets square_list = {"[", ";", "]", "';' or ']'"};

/* After an element: sets *more unless the list ends, maybe after a separator. */
static lnt_status read_separator(lnt_scan *s, const brackets *list, bool *more) {
  const bool has_separator = lnt_scan_accept(s, list->separator);
  *more = !lnt_scan_accept(s, list->closer);
  return *more && !has_separator ? lnt_scan_expected(s, list->after_element) : LNT_OK;
}

/* Reads what follows a stride's number. */
static lnt_status read_basis(lnt_scan *s, lnt_basis *out) {
  if (lnt_scan_peek(s) == '/')
    return LNT_SCAN_FAIL(s, LNT_EPARSE, "a stride must be a whole number, not a fraction");
  while (lnt_scan_accept(s, "@")) {
    int64_t index = 0;
    LNT_TRY(lnt_scan_integer(s, &index));
    if (index < 0 || index >= LNT_MAX_AXES || lnt_basis_depth(*out) == LNT_MAX_AXIS_DEPTH)
      return LNT_SCAN_FAIL(s, LNT_ELIMIT, "the axis passes the limit of %d axes, nested %d deep",
                           LNT_MAX_AXES, LNT_MAX_AXIS_DEPTH);
    *out = lnt_basis_entry(0, (int)index) | *out >> LNT_BASIS_BITS;
  }
  return LNT_OK;
}

/* `basis` is NULL except in a stride. */
static lnt_status add_tuple(lnt_scan *s, lnt_tuple *draft, lnt_basis *basis, int depth) {
  const int first = draft->leaves;
  lnt_scan_peek(s);
  LNT_TRY(check_room(s, first, depth));
  if (lnt_scan_accept(s, "(")) {
    for (bool more = true; more;) {
      LNT_TRY(add_tuple(s, draft, basis, depth + 1));
      LNT_TRY(read_separator(s, &round_list, &more));
    }
    lnt_nesting_wrap(&draft->nesting, first, draft->leaves);
    return LNT_OK;
  }
  if (!lnt_scan_at_integer(s)) {
    if (basis || !(lnt_scan_accept(s, "_") || lnt_scan_accept(s, "None")))
      return lnt_scan_expected(s, "an integer or '('");
    lnt_tuple_push(draft, 0, true);
    return LNT_OK;
  }
  int64_t value = 0;
  LNT_TRY(lnt_scan_integer(s, &value));
  lnt_tuple_push(draft, value, false);
  return basis ? read_basis(s, &basis[first]) : LNT_OK;
}

static lnt_status read_tuple(lnt_scan *s, lnt_tuple *out) {
  out->leaves = 0;
  return add_tuple(s, out, NULL, 0);
}

/* Reads what follows the colon, for a shape that was read at `at_shape`. */
static lnt_status read_stride(lnt_scan *s, lnt_layout *out, const lnt_tuple *shape,
                              const lnt_scan *at_shape) {
  LNT_TRY(lnt_scan_made(at_shape, lnt_shape_check(shape, s->err)));
  lnt_basis basis[LNT_MAX_LEAVES] = {0};
  lnt_tuple stride;
  stride.leaves = 0;
  lnt_scan_peek(s);
  const lnt_scan start = *s;
  LNT_TRY(add_tuple(s, &stride, basis, 0));
  if (!lnt_congruent(shape, &stride))
    return LNT_SCAN_FAIL(&start, LNT_EPARSE, "expected a stride congruent to the shape %s",
                         lnt_tuple_brief(shape).text);
  out->leaves = 0;
  for (int leaf = 0; leaf < shape->leaves; leaf++) {
    lnt_draft_push(out, shape->value[leaf], stride.value[leaf], basis[leaf]);
    lnt_draft_add_axis(out, basis[leaf]);
  }
  out->nesting = shape->nesting;
  return lnt_scan_made(&start, lnt_draft_finish(out, out, s->err));
}

/* The brackets of the by-mode list that comes next, or NULL. Round ones around integers alone are a
 * shape. */
static const brackets *list_ahead(lnt_scan ahead) {
  if (lnt_scan_accept(&ahead, "("))
    return memchr(ahead.at, ':', (size_t)(lnt_scan_find(&ahead, ")") - ahead.at)) ? &round_list
                                                                                  : NULL;
  return lnt_scan_peek(&ahead) == '<' ? &angle_list : *ahead.at == '[' ? &square_list : NULL;
}

static lnt_status add_entry(lnt_scan *s, lnt_tiler *draft, int depth) {
  const int first = draft->entries.leaves;
  lnt_scan_peek(s);
  LNT_TRY(check_room(s, first, depth));
  const brackets *list = list_ahead(*s);
  if (list && lnt_scan_accept(s, list->opener)) {
    for (bool more = true; more;) {
      LNT_TRY(add_entry(s, draft, depth + 1));
      LNT_TRY(read_separator(s, list, &more));
    }
    lnt_draft_wrap(&draft->entries, first);
    return LNT_OK;
  }
  lnt_tuple shape;
  lnt_tiler entry;
  const lnt_scan start = *s;
  LNT_TRY(read_tuple(s, &shape));
  if (lnt_scan_accept(s, ":")) {
    LNT_TRY(read_stride(s, &entry.entries, &shape, &start));
    lnt_tiler_add_layout(draft, &entry.entries);
  } else {
    LNT_TRY(lnt_scan_made(&start, lnt_tiler_from_shape(&entry, &shape, s->err)));
    lnt_tiler_add_part(draft, &entry, lnt_layout_whole(&entry.entries));
  }
  return LNT_OK;
}

/* Reads a swizzle, tuple or layout. */
static lnt_status read_term(lnt_scan *s, lnt_parsed *out) {
  if (lnt_scan_peek(s) == 'S') {
    out->kind = LNT_PARSED_SWIZZLE;
    return lnt_scan_swizzle(s, &out->swizzle);
  }
  lnt_tuple shape;
  const lnt_scan start = *s;
  LNT_TRY(read_tuple(s, &shape));
  if (!lnt_scan_accept(s, ":")) {
    out->kind = LNT_PARSED_TUPLE;
    out->tuple = shape;
    return LNT_OK;
  }
  out->kind = LNT_PARSED_COMPOSED;
  out->composed.stages = 0;
  return read_stride(s, &out->composed.inner, &shape, &start);
}

/* Reads "offset o", if that comes next. CuTe C++ writes one that it knows in part as
 * M_0|(64&448)=64. */
static lnt_status read_offset(lnt_scan *s, int64_t *out) {
  lnt_scan ahead = *s;
  if (lnt_scan_accept(&ahead, "M_")) {
    ahead.at += strspn(ahead.at, "0123456789|(&)");
    LNT_TRY(lnt_scan_expect(&ahead, "="));
  }
  int64_t offset = 0;
  if (!lnt_scan_at_integer(&ahead))
    return LNT_OK;
  LNT_TRY(lnt_scan_integer(&ahead, &offset));
  if (lnt_scan_accept(&ahead, "o")) {
    *out = offset;
    *s = ahead;
  }
  return LNT_OK;
}

/* Reads a term and whatever it is composed with. `stages` counts the terms to its left. */
static lnt_status read_chain(lnt_scan *s, lnt_parsed *out, int stages) {
  lnt_scan_peek(s);
  const lnt_scan start = *s;
  LNT_TRY(read_term(s, out));
  if (out->kind == LNT_PARSED_TUPLE)
    return stages == 0 ? LNT_OK : lnt_scan_expected(s, "':' and a stride");
  if (!lnt_scan_accept(s, "o"))
    return stages == 0 || out->kind == LNT_PARSED_COMPOSED ? LNT_OK : lnt_scan_expected(s, "'o'");
  if (stages >= LNT_MAX_STAGES)
    return LNT_SCAN_FAIL(s, LNT_ELIMIT, "this passes the limit of %d outer stages", LNT_MAX_STAGES);

  int64_t offset = 0;
  lnt_pointer pointer = {0};
  if (out->kind == LNT_PARSED_SWIZZLE && lnt_pointer_is_next(*s)) {
    pointer = (lnt_pointer){.is_swizzled = true, .swizzle = out->swizzle, .at_width = *s};
    LNT_TRY(lnt_pointer_read(s, &pointer));
    LNT_TRY(lnt_scan_expect(s, "o"));
  } else {
    LNT_TRY(read_offset(s, &offset));
  }
  lnt_parsed inner;
  LNT_TRY(read_chain(s, &inner, stages + 1));
  if (out->kind == LNT_PARSED_COMPOSED)
    return lnt_scan_made(
        &start, lnt_composed_make(&out->composed, &out->composed, offset, &inner.composed, s->err));
  if (pointer.is_swizzled)
    LNT_TRY(lnt_pointer_apply(&pointer, &inner.composed));
  else
    LNT_TRY(lnt_scan_made(&start, lnt_composed_swizzled(&inner.composed, out->swizzle, offset,
                                                        &inner.composed, s->err)));
  out->kind = LNT_PARSED_COMPOSED;
  lnt_composed_copy(&out->composed, &inner.composed);
  return LNT_OK;
}

/* What a tensor's layout is applied to: a pointer, or else an origin that its values are added to.
 */
typedef struct engine {
  lnt_scan start;
  lnt_pointer pointer;
  lnt_tuple origin;
} engine;

static void start_engine(engine *out, lnt_scan *s) {
  lnt_scan_peek(s);
  out->start = *s;
  out->pointer = (lnt_pointer){.at_width = *s};
  lnt_tuple_integer(&out->origin, 0);
}

/* Reads the layout of a tensor, as the function that it is together with the engine. */
static lnt_status read_layout_on(lnt_scan *s, const engine *on, lnt_parsed *out) {
  LNT_TRY(read_chain(s, out, 0));
  if (out->kind != LNT_PARSED_COMPOSED)
    return lnt_scan_expected(s, out->kind == LNT_PARSED_TUPLE ? "':' and a stride" : "'o'");
  LNT_TRY(lnt_pointer_apply(&on->pointer, &out->composed));
  return lnt_scan_made(
      &on->start, lnt_composed_from_origin(&out->composed, &on->origin, &out->composed, s->err));
}

static bool is_view_next(lnt_scan ahead) {
  lnt_tuple origin;
  ahead.err = NULL;
  if (lnt_scan_peek(&ahead) != '(' &&
      (lnt_pointer_is_next(ahead) || lnt_scan_accept(&ahead, "ArithTuple") ||
       lnt_scan_accept(&ahead, "counting_iter")))
    return true;
  return strchr(ahead.at, 'o') && read_tuple(&ahead, &origin) == LNT_OK &&
         lnt_scan_accept(&ahead, "o");
}

static lnt_status read_view(lnt_scan *s, lnt_parsed *out) {
  engine on;
  start_engine(&on, s);
  if (lnt_pointer_is_next(*s)) {
    LNT_TRY(lnt_pointer_read(s, &on.pointer));
  } else if (lnt_scan_accept(s, "counting_iter")) {
    const bool has_brackets = lnt_scan_accept(s, "(");
    LNT_TRY(read_tuple(s, &on.origin));
    if (has_brackets)
      LNT_TRY(lnt_scan_expect(s, ")"));
  } else {
    lnt_scan_accept(s, "ArithTuple");
    LNT_TRY(read_tuple(s, &on.origin));
  }
  LNT_TRY(lnt_scan_expect(s, "o"));
  return read_layout_on(s, &on, out);
}

/* A tensor's elements hold no colon, so text that does has a second layout in it. */
static lnt_status skip_elements(lnt_scan *s) {
  s->at += strcspn(s->at, ":");
  return *s->at == '\0' ? LNT_OK : lnt_scan_expected(s, "the elements of one tensor");
}

/* Reads what follows "tensor". */
static lnt_status read_tensor(lnt_scan *s, lnt_parsed *out) {
  const bool has_elements = lnt_scan_accept(s, "(");
  if (!has_elements)
    LNT_TRY(lnt_scan_expect(s, "<"));
  LNT_TRY(read_view(s, out));
  if (!has_elements)
    return lnt_scan_expect(s, ">");
  if (!lnt_scan_accept(s, ",")) {
    lnt_scan_accept(s, ")");
    return LNT_OK;
  }
  LNT_TRY(lnt_scan_expect(s, "data"));
  return skip_elements(s);
}

static lnt_status read_algebraic(lnt_scan *s, lnt_parsed *out) {
  if (!list_ahead(*s))
    return read_chain(s, out, 0);
  out->kind = LNT_PARSED_TILER;
  out->tiler.entries.leaves = 0;
  LNT_TRY(add_entry(s, &out->tiler, 0));
  return lnt_scan_made(s, lnt_tiler_check(&out->tiler, s->err));
}

/* Reads what follows "!cute": the type of a value in CuTe DSL's MLIR, which spells the value out.
 */
static lnt_status read_type(lnt_scan *s, lnt_parsed *out) {
  const bool has_origin = lnt_scan_accept(s, ".coord_tensor");
  s->at += strspn(s->at, "abcdefghijklmnopqrstuvwxyz._");
  LNT_TRY(lnt_scan_expect(s, "<"));
  engine on;
  start_engine(&on, s);
  const bool has_pointer = lnt_scan_peek(s) != '"';
  if (has_pointer) {
    LNT_TRY(lnt_pointer_read_fields(s, &on.pointer));
  } else if (has_origin && lnt_scan_accept(s, "\"")) {
    LNT_TRY(read_tuple(s, &on.origin));
    LNT_TRY(lnt_scan_expect(s, "\""));
    LNT_TRY(lnt_scan_expect(s, ","));
  }
  LNT_TRY(lnt_scan_expect(s, "\""));
  LNT_TRY(has_pointer || has_origin ? read_layout_on(s, &on, out) : read_algebraic(s, out));
  LNT_TRY(lnt_scan_expect(s, "\""));
  return lnt_scan_expect(s, ">");
}

static lnt_status read_value(lnt_scan *s, lnt_parsed *out) {
  const bool is_true = lnt_scan_accept(s, "true");
  if (is_true || lnt_scan_accept(s, "false")) {
    out->kind = LNT_PARSED_BOOLEAN;
    out->boolean = is_true;
  } else if (lnt_scan_accept(s, "tensor") || lnt_scan_accept(s, "Tensor")) {
    LNT_TRY(read_tensor(s, out));
  } else if (lnt_scan_accept(s, "!cute")) {
    LNT_TRY(read_type(s, out));
  } else if (is_view_next(*s)) {
    LNT_TRY(read_view(s, out));
    if (lnt_scan_accept(s, ":") || lnt_scan_accept(s, "="))
      LNT_TRY(skip_elements(s));
  } else {
    LNT_TRY(read_algebraic(s, out));
  }
  return lnt_scan_peek(s) == '\0' ? LNT_OK : lnt_scan_expected(s, "the end of the text");
}

lnt_status lnt_parse(lnt_parsed *out, const char *text, lnt_error *err) {
  const size_t length = strnlen(text, LNT_MAX_TEXT + 1);
  if (length > LNT_MAX_TEXT)
    return LNT_FAIL(err, LNT_ELIMIT, "the text passes the length limit of %d bytes", LNT_MAX_TEXT);
  lnt_scan s = {text, text, err};
  return LNT_IN(read_value(&s, out), err, "cannot parse \"%s\"", lnt_scan_quote(text).text);
}

static lnt_status wrong_kind(const char *text, const char *wanted, lnt_error *err) {
  return LNT_FAIL(err, LNT_EPARSE, "cannot parse \"%s\": column 1: expected %s",
                  lnt_scan_quote(text).text, wanted);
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
