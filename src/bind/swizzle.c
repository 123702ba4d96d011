/* The class Swizzle, and the operations that take swizzles or see through them. */
#include "bind/algebra.h"
#include "bind/scalar.h"

static const char class_name[] = "lunatile.Swizzle";

static const lnt_swizzle *to_swizzle(lua_State *L, int index) {
  return luaL_testudata(L, index, class_name);
}

int lnt_lua_push_swizzle(lua_State *L, lnt_swizzle swizzle) {
  *(lnt_swizzle *)lua_newuserdatauv(L, sizeof swizzle, 0) = swizzle;
  luaL_setmetatable(L, class_name);
  return 1;
}

static lnt_swizzle self(lua_State *L) {
  const lnt_swizzle *swizzle = to_swizzle(L, 1);
  if (!swizzle)
    lnt_lua_expected(L, 1, "self", "a Swizzle");
  return *swizzle;
}

static int swizzle_new(lua_State *L) {
  const int64_t bits = lnt_lua_arg_integer(L, 1), base = lnt_lua_arg_integer(L, 2);
  lnt_swizzle swizzle;
  LNT_LUA_CALL(L, lnt_swizzle_make, &swizzle, bits, base, lnt_lua_arg_integer(L, 3));
  return lnt_lua_push_swizzle(L, swizzle);
}

static int swizzle_call(lua_State *L) {
  if (!lua_isnoneornil(L, 3))
    lnt_lua_raise(L, "a swizzle takes one offset; compose it with a layout to take a coordinate");
  lua_pushinteger(L, lnt_swizzle_apply(self(L), lnt_lua_integer(L, 2, "a swizzle's offset")));
  return 1;
}

static int swizzle_parts(lua_State *L) {
  const lnt_swizzle swizzle = self(L);
  lua_pushinteger(L, swizzle.bits);
  lua_pushinteger(L, swizzle.base);
  lua_pushinteger(L, swizzle.shift);
  return 3;
}

static int swizzle_equal(lua_State *L) {
  const lnt_swizzle *a = to_swizzle(L, 1), *b = to_swizzle(L, 2);
  lua_pushboolean(L, a && b && lnt_swizzle_equal(*a, *b));
  return 1;
}

static int swizzle_tostring(lua_State *L) {
  const lnt_swizzle swizzle = self(L);
  lua_pushfstring(L, "Sw<%d,%d,%d>", swizzle.bits, swizzle.base, swizzle.shift);
  return 1;
}

static int swizzle_assign(lua_State *L) { lnt_lua_raise(L, "a swizzle is immutable"); }

/* The outer operand of a composition: a swizzle, or else NULL and a layout in *out. */
static const lnt_swizzle *arg_outer(lua_State *L, int index, lnt_composed *out) {
  if (lnt_lua_to_composed(L, index, out))
    return NULL;
  lnt_lua_arg_parse(L, index);
  const lnt_swizzle *swizzle = to_swizzle(L, index);
  if (!swizzle)
    lnt_lua_arg_composed(L, index, out);
  return swizzle;
}

static int composed_new(lua_State *L) {
  lnt_composed outer, inner;
  const lnt_swizzle *swizzle = arg_outer(L, 1, &outer);
  const int64_t offset = lnt_lua_arg_integer(L, 2);
  lnt_lua_arg_composed(L, 3, &inner);
  if (swizzle)
    LNT_LUA_CALL(L, lnt_composed_swizzled, &inner, *swizzle, offset, &inner);
  else
    LNT_LUA_CALL(L, lnt_composed_make, &inner, &outer, offset, &inner);
  return lnt_lua_push_composed(L, &inner);
}

/* A swizzle on the left, or stages on the right, leave the composition unevaluated. */
static int op_composition(lua_State *L) {
  lnt_composed a, b;
  const lnt_swizzle *left = arg_outer(L, 1, &a);
  lnt_lua_arg_parse(L, 2);
  const bool is_layout = lnt_lua_to_composed(L, 2, &b);
  const lnt_swizzle *right = is_layout ? NULL : to_swizzle(L, 2);
  if (left && right) {
    lnt_swizzle both;
    LNT_LUA_CALL(L, lnt_swizzle_composition, &both, *left, *right);
    return lnt_lua_push_swizzle(L, both);
  }
  if (left) {
    if (lua_type(L, 2) == LUA_TNUMBER) {
      b.stages = 0;
      LNT_LUA_CALL(L, lnt_layout_leaf, &b.inner, lnt_lua_arg_integer(L, 2), 1);
    } else {
      lnt_lua_arg_composed(L, 2, &b);
    }
    LNT_LUA_CALL(L, lnt_composed_swizzled, &a, *left, 0, &b);
  } else if (right) {
    LNT_LUA_CALL(L, lnt_compose_with_swizzle, &a, &a, *right);
  } else if (is_layout && b.stages > 0) {
    LNT_LUA_CALL(L, lnt_composed_make, &a, &a, 0, &b);
  } else {
    lnt_tiler tiler;
    lnt_lua_arg_tiler(L, 2, &tiler);
    LNT_LUA_CALL(L, lnt_composition, &a.inner, &a.inner, &tiler);
    return lnt_lua_push_with_inner(L, &a, &a.inner);
  }
  return lnt_lua_push_composed(L, &a);
}

static int op_inverse(lua_State *L) {
  lnt_composed a;
  const lnt_swizzle *swizzle = arg_outer(L, 1, &a);
  if (swizzle)
    return lnt_lua_push_swizzle(L, *swizzle);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.inverse, &a, &a);
  return lnt_lua_push_composed(L, &a);
}

static int op_max_common_layout(lua_State *L, lnt_composed *a) {
  lnt_composed b;
  lnt_lua_arg_composed(L, 2, &b);
  LNT_LUA_CALL(L, lnt_composed_max_common_layout, a, a, &b);
  return lnt_lua_push_composed(L, a);
}

static int op_max_common_vector(lua_State *L, lnt_composed *a) {
  op_max_common_layout(L, a);
  lua_pushinteger(L, lnt_layout_size(&a->inner));
  return 1;
}

/* An element type, or its size in bytes, which is 0.5 for one of 4 bits. */
static int64_t arg_element_bits(lua_State *L, int index) {
  if (lua_type(L, index) == LUA_TSTRING)
    return lnt_type_bits(lnt_lua_type(L, index, "swizzle_in_bytes"));
  for (int bits = 1; bits <= 8 * LNT_MAX_TYPE_BYTES; bits *= 2)
    if (lua_tonumber(L, index) * 8 == bits)
      return bits;
  lnt_lua_arg_expected(L, index, "an element type, or a size in bytes: a power of two up to 16");
}

static int swizzle_in_bytes(lua_State *L) {
  lnt_composed layout;
  const lnt_swizzle *swizzle = arg_outer(L, 1, &layout);
  const int64_t bits = arg_element_bits(L, 2);
  if (swizzle) {
    lnt_swizzle moved;
    LNT_LUA_CALL(L, lnt_swizzle_recast, &moved, *swizzle, 8, bits);
    return lnt_lua_push_swizzle(L, moved);
  }
  LNT_LUA_CALL(L, lnt_swizzle_in_bytes, &layout, &layout, bits);
  return lnt_lua_push_composed(L, &layout);
}

void lnt_lua_open_swizzle(lua_State *L) {
  static const lnt_lua_function methods[] = {{"parts", swizzle_parts, 0}, {0}};
  static const luaL_Reg metamethods[] = {{"__call", swizzle_call},
                                         {"__eq", swizzle_equal},
                                         {"__tostring", swizzle_tostring},
                                         {"__newindex", swizzle_assign},
                                         {NULL, NULL}};
  static const lnt_lua_op ops[] = {
      {"swizzle", 3, .function = swizzle_new}, {"composed", 3, .function = composed_new}, {0}};
  static const lnt_lua_op layout_methods[] = {
      {"composition", 2, .function = op_composition},
      {"right_inverse", 1, .function = op_inverse, .calls.inverse = lnt_composed_right_inverse},
      {"left_inverse", 1, .function = op_inverse, .calls.inverse = lnt_composed_left_inverse},
      {"max_common_layout", 2, .of_layout = op_max_common_layout},
      {"max_common_vector", 2, .of_layout = op_max_common_vector},
      {"swizzle_in_bytes", 2, .function = swizzle_in_bytes},
      {0}};
  lnt_lua_class(L, "Swizzle", methods, metamethods);
  lnt_lua_export_ops(L, ops, false);
  lnt_lua_export_ops(L, layout_methods, true);
}
