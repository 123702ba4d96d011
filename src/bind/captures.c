/* Looks into Lua functions, also where there is no debug library, and checks snapshots. */
#include "bind/captures.h"

#include <string.h>

/* A snapshot is a flat list of entries, each of which starts with its kind:
 *   UPVALUE, function, position, value
 *   FIELD, table, key, value
 *   CONTENTS, table, number of pairs, metatable, and then each key and value in lua_next's order */
enum { UPVALUE = 1, FIELD, CONTENTS };
enum { HOLDER = 1, KEY, VALUE, ENTRY_ITEMS };

/* Whether no script can tell the value at `index` from an item of the snapshot, which this leaves
 * on the stack. So 2 is not 2.0, 0.0 is not -0.0, and a NaN is itself. */
static bool is_item(lua_State *L, int index, int snapshot, lua_Integer item) {
  if (lua_rawgeti(L, snapshot, item) != LUA_TNUMBER)
    return lua_rawequal(L, index, -1);
  if (lua_isinteger(L, -1))
    return lua_isinteger(L, index) && lua_rawequal(L, index, -1);
  union {
    lua_Number real;
    uint64_t bits;
  } before = {lua_tonumber(L, -1)}, now = {lua_tonumber(L, index)};
  return lua_type(L, index) == LUA_TNUMBER && !lua_isinteger(L, index) && before.bits == now.bits;
}

static bool has_pairs(lua_State *L, int table, int snapshot, lua_Integer item, lua_Integer end) {
  lua_pushnil(L);
  for (const int key = lua_gettop(L); lua_next(L, table); lua_settop(L, key), item += 2)
    if (item == end || !is_item(L, key, snapshot, item) || !is_item(L, key + 1, snapshot, item + 1))
      return false;
  return item == end;
}

bool lnt_lua_unchanged(lua_State *L, int snapshot) {
  const int top = lua_gettop(L), holder = top + 2, key = top + 3;
  luaL_checkstack(L, LUA_MINSTACK, "checking what a function captures");
  bool same = true;
  for (lua_Integer at = 1; same; lua_settop(L, top)) {
    if (lua_rawgeti(L, snapshot, at) == LUA_TNIL) {
      lua_settop(L, top);
      return true;
    }
    const lua_Integer kind = lua_tointeger(L, -1), value = at + VALUE;
    const int type = lua_rawgeti(L, snapshot, at + HOLDER);
    lua_rawgeti(L, snapshot, at + KEY);
    at += ENTRY_ITEMS;
    if (kind == UPVALUE) {
      same = lua_getupvalue(L, holder, (int)lua_tointeger(L, key)) &&
             is_item(L, key + 1, snapshot, value);
    } else if (kind == FIELD) {
      lua_gettable(L, holder);
      same = is_item(L, key, snapshot, value);
    } else {
      if (!lua_getmetatable(L, holder))
        lua_pushnil(L);
      at += 2 * lua_tointeger(L, key);
      same = type == LUA_TTABLE && is_item(L, key + 1, snapshot, value) &&
             has_pairs(L, holder, snapshot, value + 1, at);
    }
  }
  return false;
}

/* core.unchanged(snapshot) */
static int unchanged(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_pushboolean(L, lnt_lua_unchanged(L, 1));
  return 1;
}

/* core.definition(f) -> {parameter names..., file, place, line, is_vararg, in_library} | nothing */
static int definition(lua_State *L) {
  if (!lua_isfunction(L, 1) || lua_iscfunction(L, 1))
    return 0;
  lua_Debug info;
  lua_pushvalue(L, 1);
  lua_getinfo(L, ">Su", &info);
  lua_createtable(L, info.nparams, 3);
  lnt_lua_set_string(L, "file", info.source[0] == '@' ? info.source + 1 : NULL);
  lnt_lua_set_string(L, "place", info.short_src);
  lnt_lua_set_integer(L, "line", info.linedefined);
  lnt_lua_set_boolean(L, "is_vararg", info.isvararg);
  lnt_lua_set_boolean(L, "in_library", lnt_lua_is_library_source(info.source));
  for (int i = 1; i <= info.nparams; i++) {
    lua_pushvalue(L, 1);
    const char *name = lua_getlocal(L, NULL, i);
    lua_pop(L, 1);
    lua_pushstring(L, name ? name : "?");
    lua_rawseti(L, -2, i);
  }
  return 1;
}

/* core.upvalue(f, position) -> value, name | nothing */
static int upvalue(lua_State *L) {
  luaL_argexpected(L, lua_isfunction(L, 1) && !lua_iscfunction(L, 1), 1, "Lua function");
  const char *name = lua_getupvalue(L, 1, (int)luaL_checkinteger(L, 2));
  return name && lua_pushstring(L, name) ? 2 : 0;
}

/* core.set_upvalue(f, position, value) */
static int set_upvalue(lua_State *L) {
  luaL_argexpected(L, lua_isfunction(L, 1) && !lua_iscfunction(L, 1), 1, "Lua function");
  lua_settop(L, 3);
  lua_setupvalue(L, 1, (int)luaL_checkinteger(L, 2));
  return 0;
}

/* core.metatable(table): the real one, whatever its __metatable says. */
static int metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  if (!lua_getmetatable(L, 1))
    lua_pushnil(L);
  return 1;
}

static bool is_library(const char *module) {
  static const char *const names[] = {"lunatile", "coroutine", "debug",  "io",    "math",
                                      "os",       "package",   "string", "table", "utf8"};
  bool found = strncmp(module, "lunatile.", strlen("lunatile.")) == 0;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    found = found || strcmp(module, names[i]) == 0;
  return found;
}

/* core.libraries() -> the set of the tables of Lua's libraries and of Lunatile's modules */
static int libraries(lua_State *L) {
  enum { LOADED = 1, SET, NAME, MODULE };
  lua_settop(L, 0);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, LOADED); lua_settop(L, NAME))
    if (lua_type(L, NAME) == LUA_TSTRING && lua_istable(L, MODULE) &&
        is_library(lua_tostring(L, NAME))) {
      lua_pushboolean(L, true);
      lua_rawset(L, SET);
    }
  return 1;
}

void lnt_lua_open_captures(lua_State *L) {
  lnt_lua_set_function(L, "definition", definition);
  lnt_lua_set_function(L, "upvalue", upvalue);
  lnt_lua_set_function(L, "set_upvalue", set_upvalue);
  lnt_lua_set_function(L, "metatable", metatable);
  lnt_lua_set_function(L, "libraries", libraries);
  lnt_lua_set_function(L, "unchanged", unchanged);
}
