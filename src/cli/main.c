/* The `lunatile` command: runs a script, or text given with -e. */
#include "lunatile/lua.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char usage[] = "usage: lunatile [-e CODE]... [SCRIPT [ARGUMENT]...]\n"
                            "  SCRIPT     a Lua 5.4 file, or - for standard input\n"
                            "  -e CODE    run CODE first\n"
                            "  --version  print the version\n"
                            "  --help     print this text\n";

typedef struct command_line {
  int count;
  char **words;
  int script; /* Position of the script, or count if there is none. -e pairs come before it. */
} command_line;

static int add_traceback(lua_State *L) {
  luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
  return 1;
}

/* Calls the function below its arguments, so that an error carries its traceback. */
static void call(lua_State *L, int arguments) {
  const int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  if (lua_pcall(L, arguments, 0, handler) != LUA_OK)
    lua_error(L);
  lua_pop(L, 1);
}

static int run(lua_State *L) {
  const command_line *line = lua_touserdata(L, 1);
  const int has_script = line->script < line->count;

  lua_newtable(L);
  for (int i = 0; i < line->count; i++) {
    lua_pushstring(L, line->words[i]);
    lua_rawseti(L, -2, has_script ? i - line->script : i);
  }
  lua_setglobal(L, "arg");

  for (int i = 2; i < line->script; i += 2) {
    if (luaL_loadbuffer(L, line->words[i], strlen(line->words[i]), "=(command line)") != LUA_OK)
      return lua_error(L);
    call(L, 0);
  }
  if (has_script) {
    const char *path = line->words[line->script];
    if (luaL_loadfile(L, strcmp(path, "-") == 0 ? NULL : path) != LUA_OK)
      return lua_error(L);
    luaL_checkstack(L, line->count, "too many arguments");
    for (int i = line->script + 1; i < line->count; i++)
      lua_pushstring(L, line->words[i]);
    call(L, line->count - line->script - 1);
  }
  return 0;
}

int main(int argc, char **argv) {
  command_line line = {argc, argv, 1};
  for (; line.script < argc && argv[line.script][0] == '-' && argv[line.script][1];
       line.script += 2) {
    const char *option = argv[line.script];
    if (strcmp(option, "--help") == 0)
      return fputs(usage, stdout) < 0;
    if (strcmp(option, "--version") == 0)
      return puts("lunatile " LNT_VERSION) < 0;
    if (strcmp(option, "-e") != 0 || line.script + 1 == argc) {
      fprintf(stderr, "lunatile: %s %s\n%s", option,
              strcmp(option, "-e") != 0 ? "is not an option" : "needs code after it", usage);
      return EXIT_USAGE;
    }
  }
  if (argc == 1) {
    fputs(usage, stderr);
    return EXIT_USAGE;
  }

  lua_State *L;
  lnt_error err;
  if (lnt_host_create(&L, &err) != LNT_OK) {
    fprintf(stderr, "lunatile: %s\n", err.message);
    return EXIT_FAILURE;
  }
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, &line);
  const int failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
  if (failed) {
    fflush(stdout);
    fprintf(stderr, "lunatile: %s\n", lua_tostring(L, -1));
  }
  lua_close(L);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
