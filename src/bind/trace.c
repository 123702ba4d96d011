/* What tracing needs of C: to route calls to the trace that is under way, with the script's line.
 */
#include "bind/trace.h"

#include "bind/bind.h"
#include "bind/watch.h"

/* The registry's key for a userdata that holds an lnt_trace_kind. Its user value is the listener.
 */
static const char tracing_key;

/* That userdata is the upvalue of the core's functions here. */
enum { TRACING = 1 };

/* The upvalues of what core.traced makes. A guard's come first, or else the function for outside.
 */
enum { OUTSIDE = 1, ITS_TRACING = LNT_LUA_GUARD_UPVALUES + 1, ITS_NAME };

void lnt_lua_push_tracing(lua_State *L) { lua_rawgetp(L, LUA_REGISTRYINDEX, &tracing_key); }

static int note_failure(lua_State *L) {
  return lnt_lua_watch_objected(L) ? 1 : lnt_lua_note_hook(L);
}

/* Calls the function at index 1 on the rest of the stack, which its results or its error replace.
 * The call cannot yield, so its caller always gets to restore what it has changed. */
static int call_watched(lua_State *L, bool watched) {
  lua_pushcfunction(L, note_failure);
  lua_insert(L, 1);
  const bool was_watched = lnt_lua_watch(L, watched);
  const int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  lua_remove(L, 1);
  lnt_lua_watch(L, was_watched);
  return status;
}

static int run_trace(lua_State *L, lnt_trace_kind kind) {
  lnt_trace_kind *state = lua_touserdata(L, lua_upvalueindex(TRACING));
  lnt_lua_check_watch(L);
  lua_getiuservalue(L, lua_upvalueindex(TRACING), 1);
  const int outer = luaL_ref(L, LUA_REGISTRYINDEX);
  const lnt_trace_kind before = *state;
  lua_rotate(L, 1, -1);
  lua_setiuservalue(L, lua_upvalueindex(TRACING), 1);
  *state = kind;
  const int status = call_watched(L, true);
  *state = before;
  lua_rawgeti(L, LUA_REGISTRYINDEX, outer);
  lua_setiuservalue(L, lua_upvalueindex(TRACING), 1);
  luaL_unref(L, LUA_REGISTRYINDEX, outer);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* core.trace(listener, f, ...) calls f. Meanwhile each function that core.traced made calls
 * listener(its name, file, line, its arguments...). */
static int trace(lua_State *L) { return run_trace(L, LNT_TRACE_KERNEL); }

/* core.trace_function(listener, f, ...) */
static int trace_function(lua_State *L) { return run_trace(L, LNT_TRACE_FUNCTION); }

static int return_all(lua_State *L, int status, lua_KContext context) {
  (void)status, (void)context;
  return lua_gettop(L);
}

/* The name is on top of the stack. A function's listener plans, launches and traces kernels, so it
 * runs outside the trace. */
static int tell(lua_State *L, int upvalue) {
  lnt_trace_kind *state = lua_touserdata(L, lua_upvalueindex(upvalue));
  lua_Debug frame;
  const bool found = lnt_lua_find_script(L, &frame);
  lua_getiuservalue(L, lua_upvalueindex(upvalue), 1);
  lua_insert(L, -2);
  lua_pushstring(L, found ? frame.short_src : "?");
  lua_pushinteger(L, found ? frame.currentline : 0);
  lua_rotate(L, 1, 4);
  const lnt_trace_kind kind = *state;
  *state = kind == LNT_TRACE_FUNCTION ? LNT_TRACE_NONE : kind;
  const int status = call_watched(L, false);
  *state = kind;
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

int lnt_lua_tell_listener(lua_State *L, int upvalue, const char *name) {
  lua_pushstring(L, name);
  return tell(L, upvalue);
}

static int call_outside(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(OUTSIDE));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

/* Launches take this path, so it adds no call. Traces from the kind `least` on hear of it. */
static inline int route(lua_State *L, lnt_trace_kind least, lua_CFunction outside) {
  if (lnt_lua_trace_kind(L, ITS_TRACING) < least)
    return outside(L);
  lua_pushvalue(L, lua_upvalueindex(ITS_NAME));
  return tell(L, ITS_TRACING);
}

static int trace_or_guard(lua_State *L) { return route(L, LNT_TRACE_KERNEL, lnt_lua_run_guard); }
static int trace_or_call(lua_State *L) { return route(L, LNT_TRACE_KERNEL, call_outside); }
static int function_or_guard(lua_State *L) {
  return route(L, LNT_TRACE_FUNCTION, lnt_lua_run_guard);
}
static int function_or_call(lua_State *L) { return route(L, LNT_TRACE_FUNCTION, call_outside); }

static int push_router(lua_State *L, lua_CFunction for_guard, lua_CFunction for_other) {
  lua_settop(L, 2);
  const bool is_guard = lnt_lua_push_guard(L, 2);
  if (!is_guard)
    lua_settop(L, 1 + LNT_LUA_GUARD_UPVALUES);
  lua_pushvalue(L, lua_upvalueindex(TRACING));
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, is_guard ? for_guard : for_other, ITS_NAME);
  return 1;
}

/* core.traced(name, outside) */
static int traced(lua_State *L) { return push_router(L, trace_or_guard, trace_or_call); }

/* core.traced_in_functions(name, outside) */
static int traced_in_functions(lua_State *L) {
  return push_router(L, function_or_guard, function_or_call);
}

/* core.locals(f) -> {name, value, ...}: the variables of the running script functions, out to f. */
static int locals(lua_State *L) {
  lua_settop(L, 1);
  lua_newtable(L);
  lua_Debug frame;
  lua_Integer count = 0;
  bool is_last = false;
  for (int level = 1; !is_last && lua_getstack(L, level, &frame); level++, lua_settop(L, 2)) {
    lua_getinfo(L, "f", &frame);
    is_last = lua_rawequal(L, 1, -1);
    if (!is_last && lnt_lua_in_library(L, &frame))
      continue;
    const char *name;
    for (int i = 1; (name = lua_getlocal(L, &frame, i)) != NULL; i++, lua_settop(L, 2))
      if (name[0] != '(') {
        lua_pushstring(L, name);
        lua_rawseti(L, 2, ++count);
        lua_rawseti(L, 2, ++count);
      }
  }
  return 1;
}

void lnt_lua_open_trace(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"trace", trace},   {"trace_function", trace_function},
      {"traced", traced}, {"traced_in_functions", traced_in_functions},
      {"locals", locals}, {NULL, NULL}};
  lnt_lua_prepare_watch(L);
  *(lnt_trace_kind *)lua_newuserdatauv(L, sizeof(lnt_trace_kind), 1) = LNT_TRACE_NONE;
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &tracing_key);
  luaL_setfuncs(L, functions, 1);
}
