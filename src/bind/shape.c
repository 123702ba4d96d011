/* The operations that start from shapes or text: making layouts, and arithmetic on shapes. */
#include "algebra/parse.h"
#include "bind/algebra.h"

static int op_parse(lua_State *L) {
  lnt_parsed parsed;
  LNT_LUA_CALL(L, lnt_parse, &parsed, lnt_lua_string(L, 1, "parse: the text"));
  switch (parsed.kind) {
  case LNT_PARSED_TUPLE:
    return lnt_lua_push_tuple(L, &parsed.tuple);
  case LNT_PARSED_SWIZZLE:
    return lnt_lua_push_swizzle(L, parsed.swizzle);
  case LNT_PARSED_TILER:
    return lnt_lua_push_tiler(L, &parsed.tiler);
  case LNT_PARSED_COMPOSED:
    return lnt_lua_push_composed(L, &parsed.composed);
  default:
    lua_pushboolean(L, parsed.boolean);
    return 1;
  }
}

void lnt_lua_arg_parse(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING)
    return;
  lnt_parsed parsed;
  LNT_LUA_CALL(L, lnt_parse, &parsed, lnt_lua_string(L, index, "the text"));
  if (parsed.kind == LNT_PARSED_SWIZZLE)
    lnt_lua_push_swizzle(L, parsed.swizzle);
  else if (parsed.kind == LNT_PARSED_COMPOSED)
    lnt_lua_push_composed(L, &parsed.composed);
  else
    return;
  lua_replace(L, index);
}

static int op_layout(lua_State *L) {
  lnt_composed composed;
  if (lua_type(L, 1) == LUA_TSTRING || lnt_lua_to_composed(L, 1, &composed)) {
    if (!lua_isnoneornil(L, 2))
      lnt_lua_arg_expected(L, 1, "a shape when there is a stride");
    lnt_lua_arg_composed(L, 1, &composed);
    return lnt_lua_push_composed(L, &composed);
  }
  lnt_tuple shape, stride;
  lnt_lua_arg_tuple(L, 1, &shape);
  LNT_LUA_CALL(L, lnt_layout_make, &composed.inner, &shape, lnt_lua_arg_optional(L, 2, &stride));
  return lnt_lua_push_layout(L, &composed.inner);
}

static int op_compact_layout(lua_State *L, lnt_tuple *shape) {
  lnt_tuple stride;
  lnt_layout layout;
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.compact, &stride, shape, 1);
  LNT_LUA_CALL(L, lnt_layout_make, &layout, shape, &stride);
  return lnt_lua_push_layout(L, &layout);
}

static int op_compact_stride(lua_State *L, lnt_tuple *shape) {
  const int64_t step = lua_isnoneornil(L, 2) ? 1 : lnt_lua_arg_integer(L, 2);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.compact, shape, shape, step);
  return lnt_lua_push_tuple(L, shape);
}

static int op_make_layout(lua_State *L) {
  lnt_layout draft, mode;
  draft.leaves = 0;
  for (int index = 1; index == 1 || index <= lua_gettop(L); index++) {
    lnt_lua_arg_layout(L, index, &mode);
    lnt_draft_add(&draft, &mode);
  }
  lnt_draft_wrap(&draft, 0);
  LNT_LUA_CALL(L, lnt_draft_finish, &draft, &draft);
  return lnt_lua_push_layout(L, &draft);
}

static int op_make_ordered_layout(lua_State *L, lnt_tuple *shape) {
  lnt_tuple order;
  lnt_layout layout;
  lnt_lua_arg_tuple(L, 2, &order);
  LNT_LUA_CALL(L, lnt_make_ordered_layout, &layout, shape, &order);
  return lnt_lua_push_layout(L, &layout);
}

static int op_make_identity_layout(lua_State *L, lnt_tuple *shape) {
  lnt_layout layout;
  LNT_LUA_CALL(L, lnt_make_identity_layout, &layout, shape);
  return lnt_lua_push_layout(L, &layout);
}

static int op_domain_distribute(lua_State *L, lnt_tuple *shape) {
  lnt_layout layout;
  LNT_LUA_CALL(L, lnt_domain_distribute, &layout, shape, lnt_lua_arg_integer(L, 2));
  return lnt_lua_push_layout(L, &layout);
}

static int op_shape(lua_State *L, lnt_tuple *shape) { return lnt_lua_push_tuple(L, shape); }

static int op_size(lua_State *L, lnt_tuple *shape) {
  int64_t size;
  LNT_LUA_CALL(L, lnt_tuple_size, &size, shape);
  lua_pushinteger(L, size);
  return 1;
}

static int op_product_each(lua_State *L, lnt_tuple *shape) {
  LNT_LUA_CALL(L, lnt_product_each, shape, shape);
  return lnt_lua_push_tuple(L, shape);
}

static int op_measure(lua_State *L, lnt_tuple *shape) {
  lua_pushinteger(L, lnt_lua_this_op(L)->calls.measure(shape));
  return 1;
}

static int op_congruence(lua_State *L, lnt_tuple *a) {
  lnt_tuple b;
  lnt_lua_arg_shape(L, 2, &b);
  lua_pushboolean(L, lnt_lua_this_op(L)->calls.congruence(a, &b));
  return 1;
}

static int op_comparison(lua_State *L, lnt_tuple *a) {
  lnt_tuple b;
  bool holds;
  lnt_lua_arg_shape(L, 2, &b);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.comparison, &holds, a, &b);
  lua_pushboolean(L, holds);
  return 1;
}

static int op_evenly_divides(lua_State *L, lnt_tuple *shape) {
  lnt_tiler tiler;
  bool divides;
  lnt_lua_arg_tiler(L, 2, &tiler);
  LNT_LUA_CALL(L, lnt_evenly_divides, &divides, shape, &tiler);
  lua_pushboolean(L, divides);
  return 1;
}

static int op_quotient(lua_State *L, lnt_tuple *a) {
  lnt_tuple b;
  lnt_lua_arg_shape(L, 2, &b);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.quotient, a, a, &b);
  return lnt_lua_push_tuple(L, a);
}

static int op_crd2idx(lua_State *L) {
  lnt_tuple coordinate, shape, stride;
  int64_t index;
  lnt_composed layout;
  lnt_lua_arg_tuple(L, 1, &coordinate);
  lnt_lua_arg_parse(L, 2);
  if (lnt_lua_to_composed(L, 2, &layout)) {
    if (!lua_isnoneornil(L, 3))
      lnt_lua_arg_expected(L, 2, "a shape when there is a stride");
    return lnt_lua_push_value_at(L, &layout, &coordinate);
  }
  lnt_lua_arg_shape(L, 2, &shape);
  LNT_LUA_CALL(L, lnt_crd2idx, &index, &coordinate, &shape, lnt_lua_arg_optional(L, 3, &stride));
  lua_pushinteger(L, index);
  return 1;
}

static int op_idx2crd(lua_State *L) {
  lnt_tuple index, shape, stride;
  lnt_lua_arg_tuple(L, 1, &index);
  lnt_lua_arg_tuple(L, 2, &shape);
  LNT_LUA_CALL(L, lnt_idx2crd, &index, &index, &shape, lnt_lua_arg_optional(L, 3, &stride));
  return lnt_lua_push_tuple(L, &index);
}

void lnt_lua_open_shape(lua_State *L) {
  static const lnt_lua_op functions[] = {
      {"parse", 1, .function = op_parse},
      {"layout", 2, .function = op_layout},
      {"col_major", 1, .of_shape = op_compact_layout, .calls.compact = lnt_compact_col_major},
      {"row_major", 1, .of_shape = op_compact_layout, .calls.compact = lnt_compact_row_major},
      {"make_layout", LNT_LUA_ANY_NUMBER, .function = op_make_layout},
      {"crd2idx", 3, .function = op_crd2idx},
      {"idx2crd", 3, .function = op_idx2crd},
      {0}};
  static const lnt_lua_op methods[] = {
      {"shape", 1, .of_shape = op_shape},
      {"size", 1, .of_shape = op_size},
      {"product_each", 1, .of_shape = op_product_each},
      {"rank", 1, .of_shape = op_measure, .calls.measure = lnt_tuple_rank},
      {"depth", 1, .of_shape = op_measure, .calls.measure = lnt_tuple_depth},
      {"compact_col_major", 2, .of_shape = op_compact_stride,
       .calls.compact = lnt_compact_col_major},
      {"compact_row_major", 2, .of_shape = op_compact_stride,
       .calls.compact = lnt_compact_row_major},
      {"make_ordered_layout", 2, .of_shape = op_make_ordered_layout},
      {"make_identity_layout", 1, .of_shape = op_make_identity_layout},
      {"domain_distribute", 2, .of_shape = op_domain_distribute},
      {"congruent", 2, .of_shape = op_congruence, .calls.congruence = lnt_congruent},
      {"weakly_congruent", 2, .of_shape = op_congruence, .calls.congruence = lnt_weakly_congruent},
      {"compatible", 2, .of_shape = op_comparison, .calls.comparison = lnt_compatible},
      {"weakly_compatible", 2, .of_shape = op_comparison,
       .calls.comparison = lnt_weakly_compatible},
      {"softly_compatible", 2, .of_shape = op_comparison,
       .calls.comparison = lnt_softly_compatible},
      {"evenly_divides", 2, .of_shape = op_evenly_divides},
      {"ceil_div", 2, .of_shape = op_quotient, .calls.quotient = lnt_ceil_div},
      {"round_up", 2, .of_shape = op_quotient, .calls.quotient = lnt_round_up},
      {"shape_div", 2, .of_shape = op_quotient, .calls.quotient = lnt_shape_div},
      {0}};
  lnt_lua_export_ops(L, functions, false);
  lnt_lua_export_ops(L, methods, true);
}
