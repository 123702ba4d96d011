/* The class Swizzle, and lt.composed. */
#include "bind/algebra.h"

static const char class_name[] = "lunatile.Swizzle";

const lnt_swizzle *lnt_lua_to_swizzle(lua_State *L, int index) {
  return luaL_testudata(L, index, class_name);
}

void lnt_lua_push_swizzle(lua_State *L, lnt_swizzle swizzle) {
  *(lnt_swizzle *)lua_newuserdatauv(L, sizeof swizzle, 0) = swizzle;
  luaL_setmetatable(L, class_name);
}

static lnt_swizzle self(lua_State *L) {
  const lnt_swizzle *swizzle = lnt_lua_to_swizzle(L, 1);
  if (!swizzle)
    lnt_lua_expected(L, 1, "self", "a Swizzle");
  return *swizzle;
}

static int swizzle_new(lua_State *L) {
  const int64_t bits = lnt_lua_arg_integer(L, 1), base = lnt_lua_arg_integer(L, 2);
  lnt_swizzle swizzle;
  LNT_LUA_CALL(L, lnt_swizzle_make, &swizzle, bits, base, lnt_lua_arg_integer(L, 3));
  lnt_lua_push_swizzle(L, swizzle);
  return 1;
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
  const lnt_swizzle *a = lnt_lua_to_swizzle(L, 1), *b = lnt_lua_to_swizzle(L, 2);
  lua_pushboolean(L, a && b && lnt_swizzle_equal(*a, *b));
  return 1;
}

static int swizzle_tostring(lua_State *L) {
  const lnt_swizzle swizzle = self(L);
  lua_pushfstring(L, "Sw<%d,%d,%d>", swizzle.bits, swizzle.base, swizzle.shift);
  return 1;
}

static int swizzle_assign(lua_State *L) { lnt_lua_raise(L, "a swizzle is immutable"); }

const lnt_swizzle *lnt_lua_arg_outer(lua_State *L, int index, lnt_composed *out) {
  lnt_lua_arg_parse(L, index);
  const lnt_swizzle *swizzle = lnt_lua_to_swizzle(L, index);
  if (!swizzle)
    lnt_lua_arg_composed(L, index, out);
  return swizzle;
}

static int composed_new(lua_State *L) {
  lnt_composed outer, inner;
  const lnt_swizzle *swizzle = lnt_lua_arg_outer(L, 1, &outer);
  const int64_t offset = lnt_lua_arg_integer(L, 2);
  lnt_lua_arg_composed(L, 3, &inner);
  if (swizzle)
    LNT_LUA_CALL(L, lnt_composed_swizzled, &inner, *swizzle, offset, &inner);
  else
    LNT_LUA_CALL(L, lnt_composed_make, &inner, &outer, offset, &inner);
  lnt_lua_push_composed(L, &inner);
  return 1;
}

void lnt_lua_open_swizzle(lua_State *L) {
  static const luaL_Reg methods[] = {{"parts", swizzle_parts}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__call", swizzle_call},
                                         {"__eq", swizzle_equal},
                                         {"__tostring", swizzle_tostring},
                                         {"__newindex", swizzle_assign},
                                         {NULL, NULL}};
  static const lnt_lua_op ops[] = {
      {"swizzle", swizzle_new, 3, {0}}, {"composed", composed_new, 3, {0}}, {0}};
  lnt_lua_class(L, "Swizzle", methods, metamethods);
  lnt_lua_export_ops(L, ops, false);
}
