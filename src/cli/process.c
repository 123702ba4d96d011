#include "cli/process.h"

#include "cli/interrupt.h"

#include <lauxlib.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

int lnt_cli_traceback(lua_State *L) {
  const char *message = lua_tostring(L, 1);
  if (!message && luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1))
    return 1;
  if (!message)
    message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

/* The descriptor of the file that is the first argument, or -1 if it is closed. */
static int check_descriptor(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  return stream->closef ? fileno(stream->f) : -1;
}

static int process_is_terminal(lua_State *L) {
  lua_pushboolean(L, isatty(check_descriptor(L)));
  return 1;
}

static int process_columns(lua_State *L) {
  struct winsize size;
  if (ioctl(check_descriptor(L), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    lua_pushinteger(L, size.ws_col);
  else
    lua_pushnil(L);
  return 1;
}

static int process_interrupted(lua_State *L) {
  lua_pushboolean(L, lnt_cli_interrupted());
  return 1;
}

static int process_call(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  const bool insist = lua_toboolean(L, 3);
  lua_settop(L, 2);
  lua_insert(L, 1);
  lua_pushboolean(L, lnt_cli_pcall(L, 0, LUA_MULTRET, 1, insist) == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

int lnt_cli_open_process(lua_State *L) {
  static const luaL_Reg functions[] = {{"is_terminal", process_is_terminal},
                                       {"columns", process_columns},
                                       {"interrupted", process_interrupted},
                                       {"call", process_call},
                                       {NULL, NULL}};
  char path[PATH_MAX];
  luaL_newlib(L, functions);
  lua_pushstring(L, realpath("/proc/self/exe", path) ? path : "lunatile");
  lua_setfield(L, -2, "path");
  return 1;
}
