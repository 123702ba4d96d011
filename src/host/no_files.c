/* Scripts lose io, os and debug altogether. Lunatile's own modules get globals of their own, in
 * which the functions that reach files refuse, so that each of its features gives that reason. */
#include "host/libraries.h"

#include "bind/runtime.h"

static const char reason[] = "this context has no access to files";

/* Fails as io.open does, so that the caller's own message says what the file was for. */
static int refuse_path(lua_State *L) {
  lua_pushnil(L);
  lua_pushfstring(L, "%s: %s", luaL_optstring(L, 1, "?"), reason);
  return 2;
}

static int refuse(lua_State *L) { lnt_lua_raise(L, "%s", reason); }

/* Sets a field of the table on top of the stack to a library that has only the listed members of
 * the global one, and refuses the use of any other. */
static void add_reduced(lua_State *L, const char *library, const char *const *kept) {
  lua_newtable(L);
  lua_getglobal(L, library);
  for (; *kept; kept++) {
    lua_getfield(L, -1, *kept);
    lua_setfield(L, -3, *kept);
  }
  lua_pop(L, 1);
  lua_createtable(L, 0, 1);
  lnt_lua_set_function(L, "__index", refuse);
  lua_setmetatable(L, -2);
  lua_setfield(L, -2, library);
}

static void push_library_globals(lua_State *L) {
  lua_newtable(L);
  add_reduced(L, "os", (const char *[]){"clock", "date", "difftime", "getenv", "time", NULL});
  add_reduced(L, "io", (const char *[]){"type", NULL});
  lua_getfield(L, -1, "io");
  lnt_lua_set_function(L, "open", refuse_path);
  lua_pop(L, 1);
  luaL_setfuncs(L, (luaL_Reg[]){{"loadfile", refuse_path}, {"dofile", refuse}, {NULL, NULL}}, 0);
  lua_getglobal(L, "debug");
  lua_setfield(L, -2, "debug");

  lua_createtable(L, 0, 1);
  lua_pushglobaltable(L);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
}

/* The searcher after that of package.preload. */
static int explain_search(lua_State *L) {
  lua_pushstring(L, reason);
  return 1;
}

/* Clears these fields of the table on top of the stack, and pops it. */
static void remove_fields(lua_State *L, const char *const *names) {
  for (; *names; names++) {
    lua_pushnil(L);
    lua_setfield(L, -2, *names);
  }
  lua_pop(L, 1);
}

void lnt_host_remove_files(lua_State *L) {
  push_library_globals(L);
  lua_setfield(L, LUA_REGISTRYINDEX, LNT_LUA_GLOBALS);

  lua_getglobal(L, "package");
  lua_getfield(L, -1, "searchers");
  lua_pushcfunction(L, explain_search);
  lua_rawseti(L, -2, 2);
  for (lua_Integer i = luaL_len(L, -1); i > 2; i--) {
    lua_pushnil(L);
    lua_rawseti(L, -2, i);
  }
  lua_pop(L, 1);
  remove_fields(L, (const char *[]){"loadlib", "searchpath", "path", "cpath", NULL});

  static const char *const removed[] = {"io", "os", "debug", "dofile", "loadfile", NULL};
  lua_pushglobaltable(L);
  remove_fields(L, removed);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  remove_fields(L, removed);

  luaL_getsubtable(L, LUA_REGISTRYINDEX, LNT_LUA_SETTINGS);
  lnt_lua_set_boolean(L, "files", false);
  lua_pop(L, 1);
  lua_pushstring(L, reason);
  lua_setfield(L, LUA_REGISTRYINDEX, LNT_LUA_NO_FILES);
}
