/* How a kernel written in Lua finds and launches the plan of a call that it has seen. */
#include "bind/keys.h"
#include "bind/plan.h"
#include "bind/scalar.h"
#include "bind/trace.h"

/* The item of a lunatile.LuaKernel that is its own. */
enum { PARAMETERS = 1 };

/* Stack positions in a call, and its upvalues. */
enum { KERNEL = 1, FIRST };
enum { GENERAL = 1, TRACING };

static bool read_key(lua_State *L, int first, int last, lua_Integer *out) {
  return lnt_lua_read_key(L, (lnt_lua_arguments){first, last, .variables = INT_MAX}, out);
}

/* core.arguments_key(...) -> key | nothing */
static int arguments_key(lua_State *L) {
  lua_Integer key;
  if (!read_key(L, 1, lua_gettop(L), &key))
    return 0;
  lua_pushinteger(L, key);
  return 1;
}

/* NULL unless the options are nil, or a plain table that holds a stream at most. */
static lnt_stream *stream_of(lua_State *L, int options, const lnt_plan *plan) {
  lnt_stream *stream = lnt_device_stream(plan->device);
  if (options == 0 || lua_isnil(L, options))
    return stream;
  if (!lua_istable(L, options) || lua_getmetatable(L, options))
    return NULL;
  for (lua_pushnil(L); stream && lua_next(L, options); lua_pop(L, 1)) {
    size_t length = 0;
    const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &length) : "";
    const bool is_stream = length == strlen("stream") && strcmp(name, "stream") == 0;
    stream = is_stream ? lnt_lua_test_owned(L, -1, LNT_LUA_STREAM) : NULL;
  }
  return stream;
}

/* The plan's slots are the tensors and numbers among the arguments, in order. */
static bool launch(lua_State *L, const lnt_plan *plan, int last, int options) {
  lnt_given given[LNT_FEW_SLOTS];
  lnt_stream *stream = stream_of(L, options, plan);
  if (!stream || plan->slot_count > LNT_FEW_SLOTS)
    return false;
  int count = 0;
  for (int i = FIRST; i <= last && count < plan->slot_count; i++) {
    const lnt_tensor *tensor = lnt_lua_test_tensor(L, i);
    if (!tensor && lua_type(L, i) != LUA_TNUMBER)
      continue;
    const lnt_owned_slot *slot = &plan->slots[count];
    if (lnt_slot_is_tensor(slot) != (tensor != NULL))
      return false;
    if (!tensor)
      given[count].number = lnt_lua_scalar(L, i, slot->name, slot->declared.type);
    given[count].tensor = tensor;
    given[count].scalar = tensor ? NULL : &given[count].number;
    count++;
  }
  return count == plan->slot_count && lnt_lua_launch(L, plan, stream, given, NULL, NULL);
}

/* Whatever may run Lua, and so free a tensor, comes before the tensors are taken to launch. */
static bool recall(lua_State *L, int top) {
  luaL_checkstack(L, LUA_MINSTACK, "calling a kernel");
  const bool has_options =
      lua_rawgeti(L, KERNEL, PARAMETERS) == LUA_TNUMBER && top == FIRST + lua_tointeger(L, -1);
  const int last = top - has_options;
  lua_Integer key;
  if (!read_key(L, FIRST, last, &key) || !lnt_lua_push_choice(L, KERNEL, key))
    return false;
  lua_rawgeti(L, -1, LNT_LUA_CHOICE_PLAN);
  const lnt_plan *plan = lnt_lua_test_owned(L, -1, LNT_LUA_PLAN);
  return plan && launch(L, plan, last, has_options ? top : 0);
}

static int call(lua_State *L) {
  if (lnt_lua_trace_kind(L, TRACING) == LNT_TRACE_FUNCTION)
    return lnt_lua_tell_listener(L, TRACING, "kernel");
  const int top = lua_gettop(L);
  if (lua_istable(L, KERNEL) && recall(L, top))
    return 0;
  lua_settop(L, top);
  lua_pushvalue(L, lua_upvalueindex(GENERAL));
  lua_insert(L, 1);
  lua_call(L, top, 0);
  return 0;
}

/* core.recalling(general): a __call that hands `general` each call that it cannot launch itself. */
static int recalling(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lnt_lua_push_tracing(L);
  lua_pushcclosure(L, call, TRACING);
  return 1;
}

void lnt_lua_open_lua_kernel(lua_State *L) {
  lnt_lua_set_function(L, "arguments_key", arguments_key);
  lnt_lua_set_function(L, "recalling", recalling);
}
