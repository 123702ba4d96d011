/* Runs the script that is its argument. */
#include <lunatile/lua.h>

#include <lauxlib.h>
#include <stdio.h>

int main(int argc, char **argv) {
  lua_State *L;
  if (argc != 2 || lnt_host_create(&L, NULL) != LNT_OK)
    return 2;
  const int failed = luaL_dofile(L, argv[1]);
  if (failed)
    fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
