/* What lua/lunatile/plan/dynamic/init.lua makes dynamic plans from. */
#include "runtime/plan/dynamic.h"

#include "bind/layout.h"
#include "bind/plan.h"
#include "bind/runtime.h"
#include "runtime/plan/window.h"

/* The plan at t[position], which the table keeps alive; NULL if it is nil and that is allowed. */
static const lnt_plan *plan_in(lua_State *L, int table, int position, bool required) {
  const bool absent = lua_rawgeti(L, table, position) == LUA_TNIL && !required;
  const lnt_plan *plan = absent ? NULL : lnt_lua_plan(L, -1, "a part of a dynamic plan");
  lua_pop(L, 1);
  return plan;
}

/* Reads the table on top of the stack, and leaves its fields there. */
static lnt_extent read_extent(lua_State *L) {
  lnt_lua_keys(L, -1, "an extent", (const char *[]){"name", "low", "high", NULL});
  lua_getfield(L, -1, "name");
  lua_getfield(L, -2, "low");
  lua_getfield(L, -3, "high");
  return (lnt_extent){lnt_lua_string(L, -3, "an extent's name"), lnt_lua_integer(L, -2, "low"),
                      lnt_lua_integer(L, -1, "high")};
}

/* core.generalize(extents, samples): the plan, or nil and why the samples give none. */
static int generalize(lua_State *L) {
  lua_settop(L, 2);
  luaL_checkstack(L, 4 * LNT_MAX_EXTENTS + LUA_MINSTACK, "the extents");
  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_extent extents[LNT_MAX_EXTENTS];
  const int count = lnt_lua_list_length(L, 1, "the extents", LNT_MAX_EXTENTS);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    extents[i] = read_extent(L);
  }
  const lnt_plan *samples[LNT_MAX_SAMPLES];
  lnt_lua_list_length(L, 2, "the samples", count + 1);
  for (int s = 0; s <= count; s++)
    samples[s] = plan_in(L, 2, s + 1, true);

  lnt_error err;
  const lnt_status status = lnt_plan_generalize(plan, extents, count, samples, &err);
  if (status == LNT_EMISMATCH) {
    lua_pushnil(L);
    lua_pushstring(L, err.message);
    return 2;
  }
  lnt_lua_check(L, status, &err);
  lua_settop(L, 3);
  return 1;
}

/* core.pieces(list of {plan, bare?}) */
static int pieces(lua_State *L) {
  lua_settop(L, 1);
  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_piece list[LNT_MAX_PIECES];
  const int count = lnt_lua_list_length(L, 1, "the pieces", LNT_MAX_PIECES);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    lnt_lua_list_length(L, 3, "a piece's plans", 2);
    list[i] = (lnt_piece){plan_in(L, 3, 1, true), plan_in(L, 3, 2, false)};
    lua_pop(L, 1);
  }
  lnt_error err;
  lnt_lua_check(L, lnt_plan_pieces(plan, list, count, &err), &err);
  return 1;
}

/* core.window(device, slots, source, target) */
static int window(lua_State *L) {
  lua_settop(L, 4);
  lnt_slot slots[LNT_MAX_SLOTS];
  if (lnt_lua_slots(L, 2, slots) != 2)
    lnt_lua_raise(L, "a window takes 2 slots");
  const lnt_layout *source = lnt_lua_layout(L, 3, "a window's source");
  const lnt_layout *target = lnt_lua_layout(L, 4, "a window's target");
  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_error err;
  lnt_lua_check(L, lnt_plan_window(plan, lnt_lua_device(L, 1), slots, source, target, &err), &err);
  return 1;
}

static int plan_extents(lua_State *L) {
  const lnt_plan *plan = lnt_lua_plan(L, 1, "self");
  lua_newtable(L);
  for (int i = 0; i < lnt_plan_extent_count(plan); i++) {
    const lnt_extent *extent = lnt_plan_extent(plan, i);
    lua_createtable(L, 2, 0);
    lua_pushinteger(L, extent->low);
    lua_rawseti(L, -2, 1);
    lua_pushinteger(L, extent->high);
    lua_rawseti(L, -2, 2);
    lua_setfield(L, -2, extent->name);
  }
  return 1;
}

void lnt_lua_open_dynamic(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"generalize", generalize}, {"pieces", pieces}, {"window", window}, {NULL, NULL}};
  static const lnt_lua_function methods[] = {{"extents", plan_extents, 0}, {0}};
  luaL_setfuncs(L, functions, 0);
  lnt_lua_add_methods(L, LNT_LUA_PLAN, methods);
}
