/* Plans made of plans, and the step that may stop one between them. */
#include "bind/plan.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "runtime/plan/saturation.h"

/* Stack positions: the arguments, then a list that keeps alive what the calls point to. */
enum { DEVICE = 1, SLOTS, SCRATCH, CALLS, ANCHORS };

static void anchor(lua_State *L, int index) {
  lua_pushvalue(L, index);
  lua_rawseti(L, ANCHORS, (lua_Integer)lua_rawlen(L, ANCHORS) + 1);
}

static void *new_anchored(lua_State *L, size_t bytes) {
  void *memory = lua_newuserdatauv(L, bytes, 0);
  anchor(L, -1);
  lua_pop(L, 1);
  return memory;
}

/* Reads the pair on top of the stack. Its value is a name, a number, or false for nothing. */
static lnt_binding read_binding(lua_State *L) {
  lnt_binding binding = {.inner = lnt_lua_string(L, -2, "a key of a call's names")};
  anchor(L, -2);
  anchor(L, -1);
  if (lua_type(L, -1) == LUA_TSTRING) {
    binding.outer = lnt_lua_string(L, -1, binding.inner);
  } else if (lua_type(L, -1) == LUA_TNUMBER || lua_istable(L, -1)) {
    lnt_scalar *constant = new_anchored(L, sizeof *constant);
    *constant = lnt_lua_scalar(L, -1, binding.inner);
    binding.constant = constant;
  } else if (lua_toboolean(L, -1)) {
    lnt_lua_expected(L, -1, binding.inner, "given a name, a number or false");
  }
  return binding;
}

/* Reads the {plan, names} on top of the stack. */
static lnt_call read_call(lua_State *L) {
  const int table = lua_gettop(L), names = table + 2;
  lnt_lua_list_length(L, table, "a call's plan and names", 2);
  lua_rawgeti(L, table, 1);
  lnt_call call = {.plan = lnt_lua_plan(L, -1, "the first item of a call")};
  anchor(L, -1);
  if (lua_rawgeti(L, table, 2) == LUA_TNIL)
    return call;
  if (!lua_istable(L, names))
    lnt_lua_expected(L, names, "a call's names", "a table");

  lnt_binding *bindings = new_anchored(L, LNT_MAX_SLOTS * sizeof *bindings);
  call.bindings = bindings;
  for (lua_pushnil(L); lua_next(L, names); lua_pop(L, 1)) {
    if (call.binding_count == LNT_MAX_SLOTS)
      lnt_lua_raise(L, "a call's names: at most %d are allowed", LNT_MAX_SLOTS);
    bindings[call.binding_count++] = read_binding(L);
  }
  return call;
}

/* core.sequence(device, slots, scratch, calls) */
static int sequence(lua_State *L) {
  lua_settop(L, CALLS);
  lua_newtable(L);
  lnt_slot slots[LNT_MAX_SLOTS], scratch[LNT_MAX_SLOTS];
  const int slot_count = lnt_lua_slots(L, SLOTS, slots);
  const int scratch_count = lnt_lua_slots(L, SCRATCH, scratch);

  const int count = lnt_lua_list_length(L, CALLS, "a sequence's calls", LNT_MAX_STEPS);
  lnt_call *calls = new_anchored(L, count * sizeof *calls);
  const int top = lua_gettop(L);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, CALLS, i + 1);
    calls[i] = read_call(L);
    lua_settop(L, top);
  }

  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_device *device = lnt_lua_device(L, DEVICE);
  lnt_error err;
  const lnt_status status = lnt_plan_sequence(plan, device, slots, slot_count, scratch,
                                              scratch_count, calls, count, &err);
  lnt_lua_check(L, status, &err);
  return 1;
}

/* core.refuse_saturated(device, {slot}, message, search?) */
static int refuse_saturated(lua_State *L) {
  enum { MESSAGE = SLOTS + 1, SEARCH };
  lua_settop(L, SEARCH);
  lnt_slot slots[LNT_MAX_SLOTS];
  if (lnt_lua_slots(L, SLOTS, slots) != 1)
    lnt_lua_raise(L, "a search for saturated elements takes one slot");
  lnt_plan **plan = lnt_lua_new_plan(L);
  const char *message = lnt_lua_string(L, MESSAGE, "the message");
  const lnt_plan *search = lua_isnil(L, SEARCH) ? NULL : lnt_lua_plan(L, SEARCH, "the search");
  lnt_error err;
  lnt_lua_check(
      L, lnt_plan_refuse_saturated(plan, lnt_lua_device(L, DEVICE), slots, search, message, &err),
      &err);
  return 1;
}

void lnt_lua_open_sequence(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"sequence", sequence}, {"refuse_saturated", refuse_saturated}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
