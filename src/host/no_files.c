/* Scripts lose io, os and debug altogether. Lunatile's own modules get globals of their own, in
 * which the functions that reach files refuse, so that each of its features gives that reason. */
#include "host/libraries.h"

#include "bind/runtime.h"

#include <string.h>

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

/* A chunk's globals are those in the registry when it is loaded. Upvalues: loader, globals. */
static int load_with_globals(lua_State *L) {
  lua_pushglobaltable(L);
  lua_insert(L, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 2);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  const int outcome = lua_pcall(L, lua_gettop(L) - 2, 1, 0);
  lua_pushvalue(L, 1);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  return outcome == LUA_OK ? 1 : lua_error(L);
}

/* The only searcher. Its upvalue is the library's globals. */
static int search_preloaded(lua_State *L) {
  static const char prefix[] = "lunatile.";
  const char *name = luaL_checkstring(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  if (lua_getfield(L, -1, name) == LUA_TNIL) {
    lua_pushfstring(L, "no field package.preload['%s'], and %s", name, reason);
  } else if (strcmp(name, "lunatile") == 0 || strncmp(name, prefix, strlen(prefix)) == 0) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, load_with_globals, 2);
  }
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
  lua_getglobal(L, "package");
  lua_createtable(L, 1, 0);
  push_library_globals(L);
  lua_pushcclosure(L, search_preloaded, 1);
  lua_rawseti(L, -2, 1);
  lua_setfield(L, -2, "searchers");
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
