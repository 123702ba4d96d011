/* How a function of whole tensors finds its plan, allocates its results and launches. */
#include "bind/keys.h"
#include "bind/plan.h"
#include "bind/trace.h"

/* The items of a function, and of a lunatile.FunctionChoice, that are their own. */
enum { FIRST_CONSTANT = 1 };
enum { CHOICE_SOURCES = LNT_LUA_CHOICE_CAPTURES + 1, CHOICE_DEVICE, CHOICE_RESULTS };

/* Stack positions in a call, and its upvalues. */
enum { FUNCTION = 1, FIRST };
enum { GENERAL = 1, TRACING };

/* Stack positions after the last argument. The values of the slots end the stack. */
enum { CHOICE = 1, PLAN, SOURCES, DEVICE, VALUES };

/* Leaves the choice just above the arguments. */
static void push_choice(lua_State *L, int last) {
  lua_rawgeti(L, FUNCTION, FIRST_CONSTANT);
  const lua_Integer constant = lua_tointeger(L, -1);
  const int variables = constant > last ? last : (int)constant - 1;
  lua_Integer key;
  const bool has_key = lnt_lua_read_key(L, (lnt_lua_arguments){FIRST, last, variables, true}, &key);
  if (!has_key || !lnt_lua_push_choice(L, FUNCTION, key)) {
    luaL_checkstack(L, last + LUA_MINSTACK, "calling a function");
    lua_pushvalue(L, lua_upvalueindex(GENERAL));
    lua_pushvalue(L, FUNCTION);
    if (has_key)
      lua_pushinteger(L, key);
    else
      lua_pushnil(L);
    for (int i = FIRST; i <= last; i++)
      lua_pushvalue(L, i);
    lua_call(L, last + 1, 1);
    if (!lua_istable(L, -1))
      lnt_lua_expected(L, -1, "a function's choice", "a table");
  }
  lua_copy(L, -1, last + CHOICE);
  lua_settop(L, last + CHOICE);
}

/* Replaces the position on top of the stack with that argument. */
static void take_argument(lua_State *L, int last) {
  const lua_Integer position = lua_tointeger(L, -1);
  if (position < 1 || position > last - FUNCTION)
    lnt_lua_expected(L, -1, "a slot's source", "the position of an argument");
  lua_copy(L, FUNCTION + (int)position, -1);
}

/* Replaces the path on top of the stack with what it leads to. */
static void follow(lua_State *L, int last, const char *name) {
  const int path = lua_gettop(L);
  lua_rawgeti(L, path, 1);
  take_argument(L, last);
  for (int i = 2; lua_rawgeti(L, path, i) != LUA_TNIL; i++) {
    if (!lua_istable(L, path + 1))
      lnt_lua_expected(L, path + 1, lua_pushfstring(L, "what holds %s", name), "a table");
    lua_rawget(L, path + 1);
    lua_replace(L, path + 1);
  }
  lua_copy(L, path + 1, path);
  lua_settop(L, path);
}

static void push_value(lua_State *L, int last, const lnt_owned_slot *slot, int position) {
  const int source = lua_rawgeti(L, last + SOURCES, position);
  if (source == LUA_TNUMBER) {
    take_argument(L, last);
  } else if (source == LUA_TTABLE) {
    follow(L, last, slot->name);
  } else if (source == LUA_TBOOLEAN) {
    if (!slot->layout || slot->patches.count > 0)
      lnt_lua_raise(L, "%s cannot be allocated, because it has no fixed layout", slot->name);
    lua_pop(L, 1);
    lnt_lua_create_tensor(L, last + DEVICE, slot->declared.type, slot->layout,
                          LNT_TENSOR_UNINITIALIZED);
  }
}

/* No Lua runs between taking the tensors and launching, so none is freed meanwhile. */
static bool try_launch(lua_State *L, const lnt_plan *plan, int values, lnt_given *given,
                       lnt_error *err) {
  for (int i = 0; i < plan->slot_count; i++)
    lnt_lua_read_given(L, values + i, &plan->slots[i], &given[i]);
  return lnt_lua_launch(L, plan, lnt_device_stream(plan->device), given, NULL, err);
}

static void launch(lua_State *L, const lnt_plan *plan, int values) {
  lnt_given few[LNT_FEW_SLOTS], *given = few;
  if (plan->slot_count > LNT_FEW_SLOTS)
    given = lua_newuserdatauv(L, plan->slot_count * sizeof *given, 0);
  lnt_error err;
  if (try_launch(L, plan, values, given, &err))
    return;
  lnt_lua_reclaim(L);
  if (!try_launch(L, plan, values, given, &err))
    lnt_lua_refuse_workspace(L, plan, &err);
}

static int push_results(lua_State *L, int last, int count) {
  const int type = lua_rawgeti(L, last + CHOICE, CHOICE_RESULTS), results = lua_gettop(L);
  if (type == LUA_TTABLE) {
    const int returned = (int)lua_rawlen(L, results);
    luaL_checkstack(L, returned + 1, "a function's results");
    for (int i = 1; i <= returned; i++) {
      lua_rawgeti(L, results, i);
      const lua_Integer slot = lua_tointeger(L, -1);
      if (slot < 1 || slot > count)
        lnt_lua_expected(L, -1, "a function's result", "the number of a slot");
      lua_copy(L, last + VALUES + (int)slot - 1, -1);
    }
    return returned;
  }
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushvalue(L, last + VALUES + i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_replace(L, FUNCTION);
  lua_copy(L, results, last + 1);
  lua_settop(L, last + 1);
  lua_insert(L, 1);
  lua_call(L, last, LUA_MULTRET);
  return lua_gettop(L);
}

static int call(lua_State *L) {
  if (lnt_lua_trace_kind(L, TRACING) != LNT_TRACE_NONE)
    return lnt_lua_tell_listener(L, TRACING, "fn");
  const int last = lua_gettop(L);
  luaL_checktype(L, FUNCTION, LUA_TTABLE);
  push_choice(L, last);
  lua_rawgeti(L, last + CHOICE, LNT_LUA_CHOICE_PLAN);
  const lnt_plan *plan = lnt_lua_plan(L, last + PLAN, "a choice's plan");
  if (lua_rawgeti(L, last + CHOICE, CHOICE_SOURCES) != LUA_TTABLE)
    lnt_lua_expected(L, -1, "a choice's sources", "a list");
  lua_rawgeti(L, last + CHOICE, CHOICE_DEVICE);
  luaL_checkstack(L, plan->slot_count + LUA_MINSTACK, "a function's slots");
  for (int i = 0; i < plan->slot_count; i++)
    push_value(L, last, &plan->slots[i], i + 1);
  launch(L, plan, last + VALUES);
  return push_results(L, last, plan->slot_count);
}

/* core.calling(general): a __call that asks `general` for each choice that it cannot find. */
static int calling(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lnt_lua_push_tracing(L);
  lua_pushcclosure(L, call, TRACING);
  return 1;
}

void lnt_lua_open_lua_function(lua_State *L) { lnt_lua_set_function(L, "calling", calling); }
