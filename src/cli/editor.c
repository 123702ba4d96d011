/* The prompt's line editor, on libedit. */
#include "cli/cli.h"

#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define EDITOR "lunatile.Editor"

enum { HISTORY_ENTRIES = 1000, COMPLETER = 3 /* Its place among the arguments of `read`. */ };

typedef struct editor {
  EditLine *line;
  History *history;
  /* These three belong to the current call of `read`. */
  lua_State *L;
  const char *prompt;
  bool cancelled;
} editor;

static editor *editor_of(EditLine *line) {
  editor *self;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static const char *prompt(EditLine *line) { return editor_of(line)->prompt; }

static int call_completer(lua_State *L) {
  const LineInfo *info = lua_touserdata(L, 2);
  lua_pop(L, 1);
  lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
  lua_call(L, 1, 2);
  return 2;
}

/* No Lua error may unwind through libedit, which holds the terminal in raw mode. */
static unsigned char complete(EditLine *line, wint_t key) {
  (void)key;
  lua_State *L = editor_of(line)->L;
  unsigned char action = CC_ERROR;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, COMPLETER);
  lua_pushlightuserdata(L, (void *)el_line(line));
  if (lua_pcall(L, 2, 2, 0) == LUA_OK) {
    if (lua_type(L, -1) == LUA_TSTRING) {
      printf("\n%s\n", lua_tostring(L, -1));
      action = CC_REDISPLAY;
    } else if (lua_type(L, -2) == LUA_TSTRING && el_insertstr(line, lua_tostring(L, -2)) == 0) {
      action = CC_REFRESH;
    }
  }
  lua_settop(L, COMPLETER);
  return action;
}

static unsigned char cancel(EditLine *line, wint_t key) {
  (void)key;
  editor_of(line)->cancelled = true;
  return CC_EOF;
}

static History *new_history(const char *path, bool *loaded) {
  HistEvent event;
  History *entries = history_init();
  if (entries) {
    history(entries, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(entries, &event, H_SETUNIQUE, 1);
    *loaded = path && history(entries, &event, H_LOAD, path) >= 0;
  }
  return entries;
}

static int editor_read(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  self->prompt = luaL_checkstring(L, 2);
  self->L = L;
  self->cancelled = false;
  lua_settop(L, COMPLETER);
  el_resize(self->line);
  el_set(self->line, EL_PREP_TERM, 1); /* Before the prompt shows, or early keys echo twice. */
  int count;
  const char *text = el_gets(self->line, &count);
  if (text)
    lua_pushstring(L, text);
  else
    lua_pushnil(L);
  lua_pushboolean(L, self->cancelled);
  return 2;
}

/* The file is read afresh, so that prompts open at one time keep each other's lines. A file that
 * holds something else is left alone. */
static int editor_remember(lua_State *L) {
  const editor *self = luaL_checkudata(L, 1, EDITOR);
  const char *text = luaL_checkstring(L, 2), *path = luaL_optstring(L, 3, NULL);
  HistEvent event;
  history(self->history, &event, H_ENTER, text);

  bool loaded;
  struct stat file;
  History *saved = path ? new_history(path, &loaded) : NULL;
  if (!saved)
    return 0;
  history(saved, &event, H_ENTER, text);
  if (loaded || stat(path, &file) != 0 || (S_ISREG(file.st_mode) && file.st_size == 0))
    history(saved, &event, H_SAVE, path);
  history_end(saved);
  return 0;
}

static int editor_close(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  if (self->line)
    el_end(self->line);
  if (self->history)
    history_end(self->history);
  *self = (editor){0};
  signal(SIGINT, SIG_DFL);
  return 0;
}

static void configure(editor *self) {
  EditLine *line = self->line;
  el_set(line, EL_CLIENTDATA, self);
  el_set(line, EL_PROMPT, prompt);
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_SIGNAL, 1);
  el_set(line, EL_HIST, history, self->history);
  /* The narrow form of this call leaks its copies of the names. */
  el_wset(line, EL_ADDFN, L"lunatile-complete", L"Complete a name", complete);
  el_wset(line, EL_ADDFN, L"lunatile-cancel", L"Abandon the line", cancel);
  static const char *const keys[][2] = {
      {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"},     {"\\e[1~", "ed-move-to-beg"},
      {"\\e[4~", "ed-move-to-end"}, {"\\e[3~", "ed-delete-next-char"}, {"\\e[1;5C", "em-next-word"},
      {"\\e[1;5D", "ed-prev-word"}};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
  el_source(line, NULL); /* Choosing an editor in ~/.editrc forgets all earlier bindings. */
  el_set(line, EL_BIND, "^I", "lunatile-complete", NULL);
  /* While a line is typed, Ctrl-C is a key. Until the next one runs, there is nothing to stop. */
  el_set(line, EL_SETTY, "-d", "-intr", NULL);
  el_set(line, EL_BIND, "^C", "lunatile-cancel", NULL);
  signal(SIGINT, SIG_IGN);
}

static int editor_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read", editor_read}, {"remember", editor_remember}, {"__gc", editor_close}, {NULL, NULL}};
  const char *path = luaL_optstring(L, 1, NULL);
  editor *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (editor){0};
  luaL_newmetatable(L, EDITOR);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);

  /* In the C locale, libedit drops all input that is not ASCII. */
  if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1)
    setlocale(LC_CTYPE, "C.UTF-8");
  bool loaded;
  self->history = new_history(path, &loaded);
  self->line = el_init("lunatile", stdin, stdout, stderr);
  if (!self->history || !self->line)
    return luaL_error(L, "out of memory for the line editor");
  configure(self);
  return 1;
}

int lnt_cli_open_editor(lua_State *L) {
  static const luaL_Reg functions[] = {{"open", editor_open}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
