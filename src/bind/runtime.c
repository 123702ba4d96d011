/* What the runtime's bindings share: userdata that own one reference, and interruptible waits. */
#include "bind/runtime.h"

/* Lua counts what awaits its finalizer as live when it sets the next pause. So in a loop that makes
 * little but owners, each pause would be longer than the last, and the heap would grow for ever. */
static void hasten_collector(lua_State *L) {
  enum { OWNERS_FOR_A_KILOBYTE = 8 };
  static _Thread_local unsigned owners;
  if (++owners % OWNERS_FOR_A_KILOBYTE == 0 && lua_gc(L, LUA_GCISRUNNING) == 1)
    lua_gc(L, LUA_GCSTEP, 1);
}

void *lnt_lua_new_owner(lua_State *L, const char *metatable, int user_values) {
  hasten_collector(L);
  lnt_lua_owner *owner = lua_newuserdatauv(L, sizeof *owner, user_values);
  *owner = (lnt_lua_owner){.metatable = metatable};
  luaL_setmetatable(L, metatable);
  return owner;
}

static lnt_lua_owner *owner_at(lua_State *L, int index, const char *metatable, const char *what,
                               const char *noun) {
  lnt_lua_owner *owner = lnt_lua_test_owner(L, index, metatable);
  if (!owner) {
    char expected[32];
    snprintf(expected, sizeof expected, "%s %s", noun[0] == 'e' ? "an" : "a", noun);
    lnt_lua_expected(L, index, what, expected);
  }
  return owner;
}

void *lnt_lua_owned(lua_State *L, int index, const char *metatable, const char *what,
                    const char *noun) {
  void *object = owner_at(L, index, metatable, what, noun)->object;
  if (!object)
    lnt_lua_raise(L, "%s: the %s was freed", what, noun);
  return object;
}

static void *take_object(lnt_lua_owner *owner) {
  void *object = owner->object;
  *owner = (lnt_lua_owner){0};
  return object;
}

void *lnt_lua_disown(lua_State *L, int index, const char *metatable, const char *noun) {
  return take_object(owner_at(L, index, metatable, "self", noun));
}

/* Its upvalue is the metatable. */
static int release_object(lua_State *L) {
  if (lua_isuserdata(L, 1) && lua_getmetatable(L, 1) && lua_rawequal(L, -1, lua_upvalueindex(1)))
    lnt_object_release(take_object(lua_touserdata(L, 1)));
  return 0;
}

void lnt_lua_object_class(lua_State *L, const char *name, const lnt_lua_function *methods,
                          const luaL_Reg *metamethods) {
  lnt_lua_class(L, name, methods, metamethods);
  luaL_getmetatable(L, lua_pushfstring(L, "lunatile.%s", name));
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, release_object, 1);
  lua_setfield(L, -2, "__gc");
  lua_pop(L, 2);
}

/* An entry goes before its userdata is finalised, so no address in the table is ever stale. */
void *lnt_lua_push_unique(lua_State *L, const void *object, const char *metatable,
                          int user_values) {
  if (!luaL_getsubtable(L, LUA_REGISTRYINDEX, LNT_LUA_UNIQUE)) {
    lua_createtable(L, 0, 1);
    lnt_lua_set_string(L, "__mode", "v");
    lua_setmetatable(L, -2);
  }
  if (lua_rawgetp(L, -1, object) == LUA_TNIL) {
    lua_pop(L, 1);
    lnt_lua_new_owner(L, metatable, user_values);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, object);
  }
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

static const char *has_new_hook(void *context) {
  const lnt_lua_wait *wait = context;
  return lua_gethook(wait->main_thread) != wait->hook ? "interrupted" : NULL;
}

void lnt_lua_begin_wait(lua_State *L, lnt_lua_wait *wait) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  wait->main_thread = lua_tothread(L, -1);
  wait->hook = lua_gethook(wait->main_thread);
  lua_pop(L, 1);
  wait->watcher = (lnt_watcher){.reason = has_new_hook, .context = wait};
  lnt_watcher_push(&wait->watcher);
}

void lnt_lua_end_wait(lua_State *L, lnt_status status, const lnt_error *err) {
  lnt_watcher_pop();
  lnt_lua_check(L, status, err);
}
