/* Turning the algebra's tables of operations into Lua functions and methods. */
#include "bind/algebra.h"

/* Ignoring the rest would answer another question: a:size(1) is not the size of mode 1. */
void lnt_lua_arg_most(lua_State *L, int most) {
  const int given = lnt_lua_surplus(L, most);
  if (given)
    lnt_lua_raise(L,
                  "%s takes at most %d argument%s, but got %d; a shape, tiler or coordinate goes "
                  "in one list, and A:mode(i) picks a mode",
                  lnt_lua_this_op(L)->name, most, most == 1 ? "" : "s", given);
}

/* Its address is the registry's key for the function that does the algebra over extents. */
static const char over_extents = 'E';

/* Looks in lists too, but no further than a tuple that is within the limits could reach. */
static bool has_extent(lua_State *L, int index, int *tables_left) {
  if (!lua_istable(L, index) || --*tables_left < 0)
    return false;
  luaL_checkstack(L, 2, "a tuple");
  const int top = lua_gettop(L);
  bool found = luaL_getmetafield(L, index, "over_extents") != LUA_TNIL;
  for (int i = 1; !found && i <= LNT_MAX_LEAVES && lua_rawgeti(L, index, i) != LUA_TNIL; i++) {
    found = has_extent(L, top + 1, tables_left);
    lua_settop(L, top);
  }
  lua_settop(L, top);
  return found;
}

int lnt_lua_on_extents(lua_State *L) {
  lua_rawsetp(L, LUA_REGISTRYINDEX, &over_extents);
  return 0;
}

static int run_op(lua_State *L) {
  const lnt_lua_op *op = lnt_lua_this_op(L);
  lnt_lua_arg_most(L, op->most_arguments);
  const int count = lua_gettop(L);
  const bool may_have = lua_rawgetp(L, LUA_REGISTRYINDEX, &over_extents) != LUA_TNIL;
  for (int i = 1, tables_left = 4 * LNT_MAX_LEAVES; may_have && i <= count; i++)
    if (has_extent(L, i, &tables_left)) {
      lua_pushstring(L, op->name);
      lua_rotate(L, 1, 2);
      lua_call(L, count + 1, LUA_MULTRET);
      return lua_gettop(L);
    }
  lua_settop(L, count);
  if (op->of_layout) {
    lnt_composed a;
    lnt_lua_arg_composed(L, 1, &a);
    return op->of_layout(L, &a);
  }
  if (op->of_shape) {
    lnt_tuple shape;
    lnt_lua_arg_shape(L, 1, &shape);
    return op->of_shape(L, &shape);
  }
  return op->function(L);
}

void lnt_lua_set_ops(lua_State *L, const lnt_lua_op *ops) {
  for (; ops->name; ops++) {
    lua_pushlightuserdata(L, (void *)ops);
    lua_pushcclosure(L, run_op, 1);
    lua_setfield(L, -2, ops->name);
  }
}

void lnt_lua_export_ops(lua_State *L, const lnt_lua_op *ops, bool as_methods) {
  luaL_getsubtable(L, -1, "algebra");
  lnt_lua_set_ops(L, ops);
  luaL_getsubtable(L, -2, "classes");
  lua_getfield(L, -1, "Layout");
  lua_getfield(L, -2, "Composed");
  for (; as_methods && ops->name; ops++) {
    lua_getfield(L, -4, ops->name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, ops->name);
    lua_setfield(L, -3, ops->name);
  }
  lua_pop(L, 4);
}
