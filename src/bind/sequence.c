/* Plans made of plans, and the step that may stop one between them. */
#include "bind/plan.h"
#include "bind/reader.h"
#include "bind/runtime.h"
#include "bind/scalar.h"

enum { DEVICE = 1, SLOTS };

/* Reads the value on top of the stack if it is a view: {name, offset = bytes}. */
static bool read_view(const lnt_lua_reader *reader, lnt_binding *binding) {
  lua_State *L = reader->L;
  const int view = lua_gettop(L);
  binding->is_view = lua_istable(L, view) && lua_rawgeti(L, view, 1) == LUA_TSTRING;
  if (binding->is_view) {
    binding->outer = lnt_lua_string(L, -1, binding->inner);
    lnt_lua_anchor(reader);
    binding->offset = lnt_lua_integer_field(L, view, "offset", "the offset of a call's view");
  }
  lua_settop(L, view);
  return binding->is_view;
}

/* Reads the pair on top of the stack. Its value is a name, a view, a number, or false for nothing.
 */
static lnt_binding read_binding(const lnt_lua_reader *reader) {
  lua_State *L = reader->L;
  lnt_binding binding = {.inner = lnt_lua_string(L, -2, "a key of a call's names")};
  for (int i = 0; i < 2; i++) {
    lua_pushvalue(L, -1 - i);
    lnt_lua_anchor(reader);
  }
  if (read_view(reader, &binding))
    return binding;
  if (lua_type(L, -1) == LUA_TSTRING) {
    binding.outer = lnt_lua_string(L, -1, binding.inner);
  } else if (lua_type(L, -1) == LUA_TNUMBER || lua_istable(L, -1)) {
    lnt_scalar *constant = lnt_lua_anchored(reader, sizeof *constant);
    *constant = lnt_lua_scalar(L, -1, binding.inner, LNT_I64);
    binding.constant = constant;
  } else if (lua_toboolean(L, -1)) {
    lnt_lua_expected(L, -1, binding.inner, "given a name, a number or false");
  }
  return binding;
}

/* Reads the {plan, names} on top of the stack. */
static lnt_call read_call(const lnt_lua_reader *reader) {
  lua_State *L = reader->L;
  const int table = lua_gettop(L), names = table + 1;
  lnt_lua_list_length(L, table, "a call's plan and names", 3);
  lua_rawgeti(L, table, 1);
  lnt_call call = {.plan = lnt_lua_plan(L, -1, "the first item of a call")};
  lnt_lua_anchor(reader);
  for (int i = 0; lua_rawgeti(L, table, 3) == LUA_TTABLE && lnt_plan_extent(call.plan, i); i++) {
    const char *name = lnt_plan_extent(call.plan, i)->name;
    if (lua_getfield(L, -1, name) == LUA_TSTRING)
      call.extents[i].name = lua_tostring(L, -1);
    else if (!lua_isnil(L, -1) && (call.extents[i].value = lua_tointeger(L, -1)) < 1)
      lnt_lua_expected(L, -1, name, "given an extent's name or a positive integer");
    lnt_lua_anchor(reader);
    lua_settop(L, table);
  }
  lua_settop(L, table);
  if (lua_rawgeti(L, table, 2) == LUA_TNIL)
    return call;
  if (!lua_istable(L, names))
    lnt_lua_expected(L, names, "a call's names", "a table");

  /* Of more names than the plan has slots, one is unknown, and so is refused. */
  const int most = lnt_plan_slot_count(call.plan) + 1;
  lnt_binding *bindings = lnt_lua_anchored(reader, most * sizeof *bindings);
  call.bindings = bindings;
  for (lua_pushnil(L); call.binding_count < most && lua_next(L, names); lua_pop(L, 1))
    bindings[call.binding_count++] = read_binding(reader);
  return call;
}

/* The list of calls is the last argument. A choice has no scratch before it. */
static int push_calls(lua_State *L, bool has_scratch) {
  const int list = SLOTS + has_scratch + 1;
  lua_settop(L, list);
  lnt_lua_reader reader = lnt_lua_reader_new(L);
  lnt_signature scratch = {0};
  lnt_lua_slots(&reader, SLOTS, &reader.signature);
  if (has_scratch)
    lnt_lua_slots_up_to(&reader, SLOTS + 1, LNT_MAX_SCRATCH, &scratch);
  const int count = lnt_lua_list_length(
      L, list, has_scratch ? "a sequence's calls" : "a choice's calls", LNT_MAX_STEPS);
  lnt_call *calls = lnt_lua_anchored(&reader, count * sizeof *calls);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, list, i + 1);
    calls[i] = read_call(&reader);
    lua_settop(L, reader.anchors);
  }
  lnt_plan **plan = lnt_lua_new_plan(L);
  LNT_LUA_CALL(L, lnt_plan_calls, plan, lnt_lua_device(L, DEVICE), &reader.signature,
               has_scratch ? &scratch : NULL, calls, count);
  return 1;
}

/* core.sequence(device, slots, scratch, calls) */
static int sequence(lua_State *L) { return push_calls(L, true); }

/* core.choice(device, slots, calls) */
static int choice(lua_State *L) { return push_calls(L, false); }

/* core.refuse_saturated(device, {slot}, message, search?) */
static int refuse_saturated(lua_State *L) {
  enum { MESSAGE = SLOTS + 1, SEARCH };
  lua_settop(L, SEARCH);
  lnt_lua_reader reader = lnt_lua_reader_new(L);
  lnt_lua_slots(&reader, SLOTS, &reader.signature);
  if (reader.signature.count != 1)
    lnt_lua_raise(L, "a search for saturated elements takes one slot");
  lnt_plan **plan = lnt_lua_new_plan(L);
  const char *message = lnt_lua_string(L, MESSAGE, "the message");
  const lnt_plan *search = lua_isnil(L, SEARCH) ? NULL : lnt_lua_plan(L, SEARCH, "the search");
  LNT_LUA_CALL(L, lnt_plan_refuse_saturated, plan, lnt_lua_device(L, DEVICE), &reader.signature,
               search, message);
  return 1;
}

void lnt_lua_open_sequence(lua_State *L) {
  lnt_lua_set_function(L, "sequence", sequence);
  lnt_lua_set_function(L, "choice", choice);
  lnt_lua_set_function(L, "refuse_saturated", refuse_saturated);
}
