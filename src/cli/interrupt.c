/* Ctrl-C. The first raises the Lua error "interrupted!" in what is running; a second ends the
 * process, which is the only way out of code that never returns to Lua. */
#include "cli/cli.h"

#include "bind/bind.h"
#include "runtime/device/interrupt.h"

#include <lauxlib.h>
#include <signal.h>

enum { CLEANUP_INSTRUCTIONS = 100000 };

static lua_State *volatile main_thread, *volatile running_thread;
static volatile sig_atomic_t pressed;
static bool raised, insisting;

static void raise_interruption(lua_State *L) {
  lua_pushliteral(L, "interrupted!");
  lnt_lua_note_error(L, LNT_EINTERRUPTED);
  lua_error(L);
}

static void raise_again(lua_State *L, lua_Debug *event) {
  (void)event;
  if (!pressed || !insisting) { /* A coroutine has outlived the call that was interrupted. */
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  lua_sethook(L, raise_again, LUA_MASKCOUNT, 1);
  raise_interruption(L);
}

static void raise_first(lua_State *L, lua_Debug *event) {
  (void)event;
  lua_sethook(L, raise_again, LUA_MASKCOUNT, CLEANUP_INSTRUCTIONS);
  if (pressed && !raised) {
    raised = true;
    raise_interruption(L);
  }
}

/* lua_sethook is the one call that Lua allows in a signal handler. */
static void on_signal(int number) {
  (void)number;
  const int every_event = LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT;
  pressed = 1;
  lua_sethook(main_thread, raise_first, every_event, 1);
  lua_sethook(running_thread, raise_first, every_event, 1);
}

/* Once the error has been raised, the code that cleans up may wait for the device again. */
static const char *reason_to_stop(void *context) {
  (void)context;
  return pressed && !raised ? "interrupted" : NULL;
}

int lnt_cli_pcall(lua_State *L, int arguments, int results, int handler, bool insist) {
  const struct sigaction once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
  struct sigaction before;
  main_thread = running_thread = L;
  pressed = 0;
  raised = false;
  insisting = insist;
  sigaction(SIGINT, &once, &before);
  lnt_watcher watcher = {.reason = reason_to_stop};
  lnt_watcher_push(&watcher);
  const int status = lua_pcall(L, arguments, results, handler);
  lnt_watcher_pop();
  sigaction(SIGINT, &before, NULL);
  if (pressed)
    lua_sethook(L, NULL, 0, 0);
  insisting = false;
  return status;
}

bool lnt_cli_interrupted(void) { return pressed; }

/* Calls upvalue 1, which runs the coroutine: upvalue 2, or else the first argument. */
static int resume(lua_State *L) {
  lua_State *coroutine = lua_tothread(L, lua_upvalueindex(2));
  if (!coroutine) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    coroutine = lua_tothread(L, 1);
  }
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  running_thread = coroutine;
  const int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  running_thread = L;
  if (pressed && insisting)
    lua_sethook(L, raise_again, LUA_MASKCOUNT, 1);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wrap(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  lua_getupvalue(L, -1, 1); /* Where lcorolib.c keeps the coroutine. */
  lua_pushcclosure(L, resume, 2);
  return 1;
}

void lnt_cli_follow_coroutines(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  luaL_getsubtable(L, -1, "coroutine");
  lua_getfield(L, -1, "resume");
  lua_pushcclosure(L, resume, 1);
  lua_setfield(L, -2, "resume");
  lua_getfield(L, -1, "wrap");
  lua_pushcclosure(L, wrap, 1);
  lua_setfield(L, -2, "wrap");
  lua_pop(L, 2);
}
