#include "host/libraries.h"
#include "lunatile/lua.h"
#include "support/error.h"

#include <lauxlib.h>
#include <lualib.h>

int lnt_host_open_libraries(lua_State *L) {
  luaL_openlibs(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_lunatile);
  lua_setfield(L, -2, "lunatile");
  return 0;
}

lnt_status lnt_host_create(lua_State **out, lnt_error *err) {
  lua_State *L = luaL_newstate();
  if (L) {
    lua_pushcfunction(L, lnt_host_open_libraries);
    if (lua_pcall(L, 0, 0, 0) == LUA_OK) {
      *out = L;
      return LNT_OK;
    }
    lua_close(L);
  }
  return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a Lua state");
}
