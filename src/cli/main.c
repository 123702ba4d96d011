/* The `lunatile` command. It takes the command line of `lua`, or the name of a subcommand. */
#include "cli/cli.h"
#include "host/libraries.h"
#include "lunatile/lua.h"
#include "runtime/device/device.h"

#include <lauxlib.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

typedef struct command_line {
  int count;
  char **words;
  int script; /* Its position, or count if there is none. The options come before it. */
  bool help, interactive, version, has_code, ignore_environment;
} command_line;

/* Calls a function of a module of lua/lunatile/cli/ on the arguments on top of the stack. */
static void call_lua(lua_State *L, const char *module, const char *name, int arguments) {
  /* This makes every embedded module loadable. Its result is kept for `require`. */
  luaL_requiref(L, "lunatile", luaopen_lunatile, 0);
  lua_pop(L, 1);
  lua_getglobal(L, "require");
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_insert(L, -1 - arguments);
  lua_call(L, arguments, 1);
}

/* A message handler: turns any error into text, and adds the traceback. */
static int traceback(lua_State *L) {
  const char *message = lua_tostring(L, 1);
  if (!message && luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1))
    return 1;
  if (!message)
    message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

/* Calls the function below its arguments, so that an error carries its traceback. */
static void call(lua_State *L, int arguments, int results) {
  const int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, traceback);
  lua_insert(L, handler);
  if (lnt_cli_pcall(L, arguments, results, handler, false) != LUA_OK)
    lua_error(L);
  lua_remove(L, handler);
}

static void run_text(lua_State *L, const char *code, const char *name) {
  if (luaL_loadbuffer(L, code, strlen(code), name) != LUA_OK)
    lua_error(L);
  call(L, 0, 0);
}

/* NULL stands for standard input. The arguments are on top of the stack. */
static void run_file(lua_State *L, const char *path, int arguments) {
  if (luaL_loadfile(L, path) != LUA_OK)
    lua_error(L);
  lua_insert(L, -1 - arguments);
  call(L, arguments, 0);
}

/* The text after -l is MODULE or NAME=MODULE. */
static void require_global(lua_State *L, const char *text) {
  const char *equals = strchr(text, '=');
  const char *name = lua_pushlstring(L, text, strcspn(text, equals ? "=" : "-"));
  lua_getglobal(L, "require");
  lua_pushstring(L, equals ? equals + 1 : text);
  call(L, 1, 1);
  lua_setglobal(L, name);
  lua_pop(L, 1);
}

static void run_lua_init(lua_State *L) {
  const char *name = getenv("LUA_INIT_5_4") ? "=LUA_INIT_5_4" : "=LUA_INIT";
  const char *code = getenv(name + 1);
  if (code && code[0] == '@')
    run_file(L, code + 1, 0);
  else if (code)
    run_text(L, code, name);
}

static void run_options(lua_State *L, const command_line *line) {
  for (int i = 1; i < line->script; i++) {
    const char *word = line->words[i];
    if (word[1] == 'e')
      run_text(L, word[2] ? word + 2 : line->words[++i], "=(command line)");
    else if (word[1] == 'l')
      require_global(L, word[2] ? word + 2 : line->words[++i]);
    else if (word[1] == 'W')
      lua_warning(L, "@on", 0);
  }
}

/* The script's arguments are those in `arg`, which an option may have changed. */
static void run_script(lua_State *L, const command_line *line) {
  const char *path = line->words[line->script];
  const bool is_input = strcmp(path, "-") == 0 && strcmp(line->words[line->script - 1], "--") != 0;
  if (lua_getglobal(L, "arg") != LUA_TTABLE)
    luaL_error(L, "'arg' is not a table");
  const int arg = lua_gettop(L), count = (int)luaL_len(L, arg);
  luaL_checkstack(L, count + 3, "too many arguments");
  for (int i = 1; i <= count; i++)
    lua_rawgeti(L, arg, i);
  lua_remove(L, arg);
  run_file(L, is_input ? NULL : path, count);
}

static void set_arg(lua_State *L, const command_line *line) {
  const int zero = line->script < line->count ? line->script : 0;
  lua_newtable(L);
  for (int i = 0; i < line->count; i++) {
    lua_pushstring(L, line->words[i]);
    lua_rawseti(L, -2, i - zero);
  }
  lua_setglobal(L, "arg");
}

/* A subcommand's name is a plain first word, so "./tune" and "-- tune" are scripts. */
static bool may_be_subcommand(const command_line *line) {
  return line->count > 1 && line->script == 1 && !strpbrk(line->words[1], "./-");
}

/* Returns the exit status. */
static int run(lua_State *L) {
  const command_line *line = lua_touserdata(L, 1);
  lua_pushboolean(L, line->ignore_environment); /* The package library then ignores LUA_PATH. */
  lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
  lnt_host_open_libraries(L);
  luaL_requiref(L, "lunatile.process", lnt_cli_open_process, 0);
  set_arg(L, line);
  if (line->help) {
    call_lua(L, "lunatile.cli", "help", 0);
    return 1;
  }
  if (may_be_subcommand(line)) {
    lua_getglobal(L, "arg");
    call_lua(L, "lunatile.cli", "run", 1);
    if (!lua_isnil(L, -1))
      return 1;
  }

  const bool has_work = line->script < line->count || line->has_code || line->version;
  const bool interactive = line->interactive || (!has_work && isatty(STDIN_FILENO));
  if (line->version || interactive)
    puts("lunatile " LNT_VERSION);
  if (interactive)
    lnt_cli_follow_coroutines(L);
  if (!line->ignore_environment)
    run_lua_init(L);
  run_options(L, line);
  if (line->script < line->count)
    run_script(L, line);
  else if (!has_work && !interactive)
    run_file(L, NULL, 0);
  if (interactive) {
    luaL_requiref(L, "lunatile.editor", lnt_cli_open_editor, 0);
    call_lua(L, "lunatile.cli.prompt.repl", "run", 0);
  }
  lua_pushinteger(L, EXIT_SUCCESS);
  return 1;
}

static bool refuse(const char *option, const char *reason) {
  fprintf(stderr, "lunatile: %s %s\nTry 'lunatile --help'.\n", option, reason);
  return false;
}

static bool read_options(command_line *line) {
  for (line->script = 1; line->script < line->count; line->script++) {
    const char *word = line->words[line->script];
    if (word[0] != '-' || !word[1])
      break;
    if (strcmp(word, "--") == 0) {
      line->script++;
      break;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
      line->help = true;
      break;
    }
    if (word[1] == 'e' || word[1] == 'l') {
      line->has_code |= word[1] == 'e';
      if (!word[2] && ++line->script == line->count)
        return refuse(word, word[1] == 'e' ? "needs code after it" : "needs a module after it");
    } else if (strcmp(word, "-v") == 0 || strcmp(word, "--version") == 0) {
      line->version = true;
    } else if (strcmp(word, "-i") == 0) {
      line->interactive = true;
    } else if (strcmp(word, "-E") == 0) {
      line->ignore_environment = true;
    } else if (strcmp(word, "-W") != 0) {
      return refuse(word, "is not an option");
    }
  }
  return true;
}

/* The collector frees tensors in bursts, after each of which glibc would give pages back, only to
 * fault on them again. These are the values to which it raises its own thresholds in time. */
static void keep_freed_pages(void) {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

int main(int argc, char **argv) {
  command_line line = {.count = argc, .words = argv};
  if (!read_options(&line))
    return EXIT_USAGE;

  lnt_contexts_linger = true;
  keep_freed_pages();
  lua_State *L = luaL_newstate();
  if (!L) {
    fputs("lunatile: out of memory for a Lua state\n", stderr);
    return EXIT_FAILURE;
  }
  /* Each large tensor that a loop drops then costs a minor collection, and not a full one. */
  lua_gc(L, LUA_GCGEN, 0, 0);
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, &line);
  int status = EXIT_FAILURE;
  if (lua_pcall(L, 1, 1, 0) == LUA_OK) {
    status = (int)lua_tointeger(L, -1);
  } else {
    fflush(stdout);
    fprintf(stderr, "lunatile: %s\n", lua_tostring(L, -1));
  }
  lua_close(L);
  return status;
}
