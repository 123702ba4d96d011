#include "bind/scalar.h"

#include "problem/scalar.h"

lnt_type lnt_lua_type(lua_State *L, int index, const char *what) {
  lnt_type type;
  lnt_error err;
  if (lnt_type_parse(&type, lnt_lua_string(L, index, what), &err) != LNT_OK)
    lnt_lua_raise(L, "%s: %s", what, err.message);
  return type;
}

/* Reads a table that has a number at 1, a number at 2 and nothing else. */
static bool read_pair(lua_State *L, int index, lnt_scalar *out) {
  int count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++) {
    const lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if ((key != 1 && key != 2) || lua_type(L, -1) != LUA_TNUMBER) {
      lua_pop(L, 2);
      return false;
    }
    *(key == 1 ? &out->real : &out->imaginary) = lua_tonumber(L, -1);
  }
  return count == 2;
}

bool lnt_lua_to_scalar(lua_State *L, int index, lnt_type type, lnt_scalar *out) {
  *out = (lnt_scalar){0};
  if (lua_isinteger(L, index))
    *out = type == LNT_U64 ? lnt_unsigned_scalar((uint64_t)lua_tointeger(L, index))
                           : lnt_integer_scalar(lua_tointeger(L, index));
  else if (lua_type(L, index) == LUA_TNUMBER)
    out->real = lua_tonumber(L, index);
  else if (type == LNT_BOOL && lua_isboolean(L, index))
    *out = lnt_integer_scalar(lua_toboolean(L, index));
  else
    return lua_istable(L, index) && read_pair(L, lua_absindex(L, index), out);
  return true;
}

lnt_scalar lnt_lua_scalar(lua_State *L, int index, const char *what, lnt_type type) {
  lnt_scalar value;
  if (!lnt_lua_to_scalar(L, index, type, &value))
    lnt_lua_expected(L, index, what,
                     type == LNT_BOOL ? "a boolean" : "a number or a pair {real, imaginary}");
  return value;
}

void lnt_lua_encode(lua_State *L, int index, const char *what, lnt_type type, void *element) {
  lnt_error err;
  if (lnt_scalar_store_checked(type, element, lnt_lua_scalar(L, index, what, type), &err) != LNT_OK)
    lnt_lua_raise(L, "%s: %s", what, err.message);
}

void lnt_lua_push_scalar(lua_State *L, lnt_type type, lnt_scalar value) {
  const double real = value.is_integer ? (double)value.integer : value.real;
  if (lnt_type_kind(type) == LNT_KIND_COMPLEX) {
    lua_createtable(L, 2, 0);
    lua_pushnumber(L, real);
    lua_rawseti(L, -2, 1);
    lua_pushnumber(L, value.is_integer ? 0 : value.imaginary);
    lua_rawseti(L, -2, 2);
  } else if (lnt_type_kind(type) == LNT_KIND_INTEGER) {
    int64_t integer;
    lnt_scalar_store(type == LNT_U64 ? LNT_U64 : LNT_I64, &integer, value);
    lua_pushinteger(L, integer);
  } else if (type == LNT_BOOL) {
    lua_pushboolean(L, real != 0);
  } else {
    lua_pushnumber(L, real);
  }
}

/* encode(type, value, what) -> the element's bytes */
static int scalar_encode(lua_State *L) {
  const char *what = lua_isnoneornil(L, 3) ? "the value" : lnt_lua_string(L, 3, "what");
  const lnt_type type = lnt_lua_type(L, 1, "the type");
  char element[LNT_MAX_TYPE_BYTES];
  lnt_lua_encode(L, 2, what, type, element);
  lua_pushlstring(L, element, (size_t)lnt_type_bytes(type));
  return 1;
}

void lnt_lua_open_scalar(lua_State *L) {
  static const char *const kinds[] = {[LNT_KIND_INTEGER] = "integer",
                                      [LNT_KIND_FLOAT] = "float",
                                      [LNT_KIND_COMPLEX] = "complex",
                                      [LNT_KIND_BOOL] = "bool"};
  lnt_lua_set_function(L, "encode", scalar_encode);

  lua_createtable(L, 0, LNT_TYPE_COUNT);
  for (int i = 0; i < LNT_TYPE_COUNT; i++) {
    const lnt_type type = (lnt_type)i;
    lua_createtable(L, 0, 3);
    lnt_lua_set_integer(L, "bits", lnt_type_bits(type));
    lnt_lua_set_integer(L, "bytes", lnt_type_bytes(type));
    lnt_lua_set_string(L, "kind", kinds[lnt_type_kind(type)]);
    lua_setfield(L, -2, lnt_type_name(type));
  }
  lua_setfield(L, -2, "types");
}
