#include "bind/keys.h"

#include "bind/captures.h"
#include "bind/hash.h"

/* Whether the value's text is all that there is to it. */
static bool is_notation(lua_State *L, int index) {
  return luaL_testudata(L, index, "lunatile.Layout") ||
         luaL_testudata(L, index, "lunatile.Composed") ||
         luaL_testudata(L, index, "lunatile.Swizzle");
}

/* Unlike an option, a constant is seen by the script, which can tell 2 from 2.0. A plain table
 * counts by what it holds. Other objects count by their address, which the choice keeps alive.
 * Where it `varies`, a tensor counts only by its signature, and a float by being one. */
static uint64_t hash_value(lua_State *L, int index, int depth, bool varies, bool *has_key) {
  const int type = lua_type(L, index), top = lua_gettop(L);
  const lnt_tensor *tensor = varies ? lnt_lua_test_tensor(L, index) : NULL;
  if (tensor)
    return hash_tensor(type, tensor);
  if (lua_isinteger(L, index))
    return mix(type, lua_tointeger(L, index));
  if (type == LUA_TNUMBER) {
    const lua_Number real = lua_tonumber(L, index);
    return hash_text(LUA_NUMTYPES, (const char *)&real, varies ? 0 : sizeof real);
  }
  if (type == LUA_TNIL || type == LUA_TBOOLEAN)
    return mix(type, lua_toboolean(L, index));
  uint64_t hash = type;
  luaL_checkstack(L, LUA_MINSTACK, "a constant");
  if (type == LUA_TSTRING || is_notation(L, index)) {
    size_t length;
    const char *text = (type == LUA_TSTRING ? lua_tolstring : luaL_tolstring)(L, index, &length);
    hash = hash_text(type, text, length);
  } else if (type != LUA_TTABLE || lua_getmetatable(L, index)) {
    hash = mix(type, (uintptr_t)lua_topointer(L, index));
  } else if (depth == MOST_DEPTH) {
    *has_key = false;
  } else {
    for (lua_pushnil(L); *has_key && lua_next(L, index); lua_pop(L, 1))
      hash += mix(hash_value(L, top + 1, depth + 1, false, has_key),
                  hash_value(L, top + 2, depth + 1, varies, has_key));
  }
  lua_settop(L, top);
  return hash;
}

bool lnt_lua_read_key(lua_State *L, lnt_lua_arguments arguments, lua_Integer *out) {
  bool has_key = true;
  uint64_t key = 0;
  for (int i = arguments.first; i <= arguments.last; i++) {
    const bool varies = i - arguments.first < arguments.variables;
    const lnt_tensor *tensor = varies ? lnt_lua_test_tensor(L, i) : NULL;
    if (tensor)
      key = hash_tensor(key, tensor);
    else if (varies && lua_type(L, i) == LUA_TNUMBER)
      key = mix(key, lua_isinteger(L, i));
    else
      key = mix(key, hash_value(L, i, 0, varies && arguments.tables_hold_any, &has_key));
  }
  *out = (lua_Integer)key;
  return has_key;
}

/* Of the table at `index`, whose item is a snapshot if there is anything to check. */
static bool is_current(lua_State *L, int index, int item) {
  return lua_rawgeti(L, index, item) != LUA_TTABLE || lnt_lua_unchanged(L, lua_gettop(L));
}

bool lnt_lua_push_choice(lua_State *L, int object, lua_Integer key) {
  if (!is_current(L, object, LNT_LUA_CAPTURES) ||
      lua_rawgeti(L, object, LNT_LUA_CHOICES) != LUA_TTABLE ||
      lua_rawgeti(L, -1, key) != LUA_TTABLE)
    return false;
  const int choice = lua_gettop(L);
  const bool holds = is_current(L, choice, LNT_LUA_CHOICE_CAPTURES);
  lua_settop(L, choice);
  return holds;
}
