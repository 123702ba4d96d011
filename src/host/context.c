/* A context's life, and the caps that lnt_context_enter applies. script.c builds on that call. */
#include "lunatile/context.h"

#include "bind/runtime.h"
#include "bind/value.h"
#include "host/libraries.h"
#include "lunatile/lua.h"
#include "runtime/device/quota.h"
#include "support/extensible.h"

#include <math.h>
#include <stdlib.h>

struct lnt_context {
  lua_State *L;
  atomic_flag busy;
  size_t lua_bytes, lua_limit;
  bool lua_limit_met; /* During this call, like `expired`. */
  lnt_quota *quota;
  double seconds, deadline;
  bool expired;
  int grace_used; /* Instructions of Lunatile's since the time limit was last raised. */
};

/* ---- Caps ---- */

static void *allocate(void *user, void *block, size_t old_bytes, size_t bytes) {
  lnt_context *context = user;
  const size_t others = context->lua_bytes - (block ? old_bytes : 0);
  if (bytes > context->lua_limit - others) {
    context->lua_limit_met = true;
    return NULL;
  }
  void *moved = NULL;
  if (bytes == 0)
    free(block);
  else if (moved = realloc(block, bytes), !moved)
    return NULL;
  context->lua_bytes = others + bytes;
  return moved;
}

static const char *check_deadline(void *user) {
  lnt_context *context = user;
  context->expired = context->expired || lnt_now() > context->deadline;
  return context->expired ? "the time limit was reached" : NULL;
}

enum { INSTRUCTIONS_BETWEEN_CHECKS = 1000 };

/* pcall swallows this error, so from then on each of the script's instructions raises it again.
 * Lunatile's own code gets a few in between, to clean up and leave the context usable. */
static void watch_clock(lua_State *L, lua_Debug *frame) {
  void *user;
  lua_getallocf(L, &user);
  lnt_context *context = user;
  const char *reason = check_deadline(context);
  const int count = reason ? 1 : INSTRUCTIONS_BETWEEN_CHECKS;
  if (lua_gethookcount(L) != count)
    lua_sethook(L, watch_clock, LUA_MASKCOUNT, count);
  if (!reason ||
      (lnt_lua_in_library(L, frame) && ++context->grace_used < INSTRUCTIONS_BETWEEN_CHECKS))
    return;
  context->grace_used = 0;
  lua_sethook(context->L, watch_clock, LUA_MASKCOUNT, count);
  lnt_lua_raise(L, "%s", reason);
}

static lnt_status run_capped(lnt_context *context, lua_CFunction function, void *user,
                             lnt_error *err) {
  context->lua_limit_met = context->expired = false;
  context->deadline = context->seconds > 0 ? lnt_now() + context->seconds : INFINITY;
  lnt_watcher watcher = {.reason = check_deadline, .context = context};
  lnt_watcher_push(&watcher);
  lnt_quota *outer = lnt_quota_swap(context->quota);
  lnt_error failure = {.message = ""};
  const lnt_status status = lnt_lua_protect(context->L, function, user, 0, 0, &failure);
  lnt_quota_swap(outer);
  lnt_watcher_pop();

  if (context->expired)
    return LNT_FAIL(err, LNT_EINTERRUPTED, "the script passed this context's cap of %g seconds%s%s",
                    context->seconds, status == LNT_OK ? "" : ": ", failure.message);
  if (status == LNT_ENOMEM && context->lua_limit_met)
    return LNT_FAIL(err, status, "out of memory: Lua passed this context's cap of %zu bytes",
                    context->lua_limit);
  return status == LNT_OK ? LNT_OK : LNT_FAIL(err, status, "%s", failure.message);
}

lnt_status lnt_context_enter(lnt_context *context, int (*function)(lua_State *L), void *user,
                             lnt_error *err) {
  if (atomic_flag_test_and_set(&context->busy))
    return LNT_FAIL(err, LNT_EINVALID,
                    "the context is already in a call, and serves one at a time");
  const lnt_status status = run_capped(context, function, user, err);
  atomic_flag_clear(&context->busy);
  return status;
}

/* ---- Lifetime ---- */

/* Lunatile's own Lua needs only io.open of all this, and support/files.lua checks the setting. */
static void remove_files(lua_State *L) {
  static const char removal[] =
      "local reason = ...\n"
      "package.searchers = { package.searchers[1], function() return reason end }\n"
      "package.loadlib, package.searchpath, package.path, package.cpath = nil\n"
      "package.loaded.io, package.loaded.os, package.loaded.debug = nil\n"
      "io, os, debug, dofile, loadfile = nil\n";
  if (luaL_loadstring(L, removal) != LUA_OK)
    lua_error(L);
  lua_pushliteral(L, "this context has no access to files");
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, LNT_LUA_NO_FILES);
  lua_call(L, 1, 0);
}

static int set_up(lua_State *L) {
  const lnt_context_options *options = lua_touserdata(L, 1);
  lnt_host_open_libraries(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LNT_LUA_SETTINGS);
  if (options->flags & LNT_CONTEXT_NO_FILES) {
    remove_files(L);
    lnt_lua_set_boolean(L, "files", false);
  }
  if (options->store)
    lua_pushstring(L, options->store);
  else
    lua_pushboolean(L, false);
  lua_setfield(L, -2, "store");

  luaL_requiref(L, "lunatile", luaopen_lunatile, 0);
  if (options->device) {
    lnt_lua_push_device(L, options->device);
    lua_setfield(L, -3, "device");
  }
  return 0;
}

static lnt_status check_options(const lnt_context_options *options, lnt_error *err) {
  LNT_TRY(lnt_check_extensible(options, sizeof *options, "the options struct",
                               "lnt_context_options", err));
  if (options->flags & ~(unsigned)LNT_CONTEXT_NO_FILES)
    return LNT_FAIL(err, LNT_EINVALID, "unknown context flags %#x", options->flags);
  if (!(options->seconds >= 0))
    return LNT_FAIL(err, LNT_EINVALID, "a context's seconds must be 0 or more, got %g",
                    options->seconds);
  if (options->store && !options->store[0])
    return LNT_FAIL(err, LNT_EINVALID, "a context's store must be a path or NULL, not empty");
  return LNT_OK;
}

/* The clock is watched only afterwards, so that a short limit does not stop Lunatile loading. */
static lnt_status open_state(lnt_context *context, const lnt_context_options *options,
                             lnt_error *err) {
  if (options->tensor_bytes > 0)
    LNT_TRY(lnt_quota_create(&context->quota, options->tensor_bytes, err));
  context->lua_limit = options->lua_bytes > 0 ? options->lua_bytes : SIZE_MAX;
  context->L = lua_newstate(allocate, context);
  if (!context->L)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a Lua state%s",
                    context->lua_limit_met ? ": its cap is too low" : "");
  LNT_TRY(lnt_context_enter(context, set_up, (void *)options, err));
  context->seconds = options->seconds;
  if (context->seconds > 0)
    lua_sethook(context->L, watch_clock, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
  return LNT_OK;
}

lnt_status lnt_context_create(lnt_context **out, const lnt_context_options *options,
                              lnt_error *err) {
  static const lnt_context_options defaults = {.size = sizeof defaults};
  options = options ? options : &defaults;
  LNT_TRY(check_options(options, err));
  lnt_context *context = calloc(1, sizeof *context);
  LNT_TRY(lnt_check_allocated(context, "a context", err));
  atomic_flag_clear(&context->busy);
  const lnt_status status = open_state(context, options, err);
  if (status == LNT_OK)
    *out = context;
  else
    lnt_context_destroy(context);
  return status;
}

void lnt_context_destroy(lnt_context *context) {
  if (!context)
    return;
  if (context->L) {
    lua_sethook(context->L, NULL, 0, 0);
    lua_close(context->L);
  }
  lnt_quota_release(context->quota);
  free(context);
}
