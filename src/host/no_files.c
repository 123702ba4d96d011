/* A state with no io, os or debug. Lunatile's own Lua needs only io.open, and asks
 * support/files.lua for that. */
#include "host/libraries.h"

#include "bind/runtime.h"

static const char reason[] = "this context has no access to files";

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
