/* Loaded kernels, and the plans that launch them. */
#include "runtime/kernel/kernel.h"

#include "bind/plan.h"
#include "bind/runtime.h"

#define FUNCTION "lunatile.Function"

static lnt_function *check_function(lua_State *L, int index) {
  lnt_function **owner = luaL_testudata(L, index, FUNCTION);
  if (!owner || !*owner)
    lnt_lua_expected(L, index, "the kernel", "a loaded function");
  return *owner;
}

/* An integer or a list of up to three, x first. Axes left out are 1. */
static void read_axes(lua_State *L, int table, const char *key, bool required, int64_t out[3]) {
  out[0] = out[1] = out[2] = 1;
  const int type = lua_getfield(L, table, key);
  if (type == LUA_TNUMBER) {
    out[0] = lnt_lua_integer(L, -1, key);
  } else if (type == LUA_TTABLE) {
    const int count = lnt_lua_list_length(L, -1, key, 3);
    if (count == 0)
      lnt_lua_raise(L, "%s must have from one to three integers, but is empty", key);
    for (int axis = 0; axis < count; axis++) {
      lua_rawgeti(L, -1, axis + 1);
      out[axis] = lnt_lua_integer(L, -1, key);
      lua_pop(L, 1);
    }
  } else if (type != LUA_TNIL || required) {
    lnt_lua_expected(L, -1, key, "an integer or a list of up to three");
  }
  lua_pop(L, 1);
}

static bool read_flag(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) != LUA_TNIL && !lua_isboolean(L, -1))
    lnt_lua_expected(L, -1, key, "a boolean");
  const bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

static lnt_geometry read_geometry(lua_State *L, int index, bool grid_required) {
  static const char *const keys[] = {"grid",         "block",   "cluster", "smem",
                                     "programmatic", "elastic", NULL};
  lnt_lua_keys(L, index, "the geometry", keys);
  lnt_geometry geometry = {0};
  read_axes(L, index, "grid", grid_required, geometry.grid);
  read_axes(L, index, "block", true, geometry.block);
  read_axes(L, index, "cluster", false, geometry.cluster);
  if (lua_getfield(L, index, "smem") != LUA_TNIL)
    geometry.shared_bytes = lnt_lua_integer(L, -1, "smem");
  lua_pop(L, 1);
  geometry.programmatic = read_flag(L, index, "programmatic");
  geometry.elastic = read_flag(L, index, "elastic");
  return geometry;
}

/* Reads the table on top of the stack, and leaves there two values that keep the result alive. */
static lnt_kernel_argument read_argument(lua_State *L) {
  static const char *const slot_keys[] = {"slot", "tma", NULL};
  static const char *const bytes_keys[] = {"bytes", "roles", NULL};
  const int table = lua_gettop(L);
  if (!lua_istable(L, table))
    lnt_lua_expected(L, table, "a kernel's argument", "a table");
  lnt_kernel_argument argument = {0};
  if (lua_getfield(L, table, "bytes") != LUA_TNIL) {
    lnt_lua_keys(L, table, "a fixed argument", bytes_keys);
    if (lua_type(L, -1) != LUA_TSTRING)
      lnt_lua_expected(L, -1, "an argument's bytes", "a string");
    argument.bytes = lua_tolstring(L, -1, &argument.size);
    if (lua_getfield(L, table, "roles") != LUA_TNIL)
      argument.roles = lnt_lua_string(L, -1, "an argument's roles");
    lua_replace(L, table);
    return argument;
  }
  lnt_lua_keys(L, table, "a kernel's argument", slot_keys);
  lua_getfield(L, table, "slot");
  argument.slot = lnt_lua_string(L, -1, "an argument's slot");
  lua_replace(L, table + 1);
  if (lua_getfield(L, table, "tma") != LUA_TNIL) {
    argument.tma = luaL_testudata(L, -1, "lunatile.Tma");
    if (!argument.tma)
      lnt_lua_expected(L, -1, "an argument's tma", "a lunatile.Tma");
  }
  lua_replace(L, table);
  return argument;
}

/* core.load_kernel(device, cubin, name) */
static int load_kernel(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  if (lua_type(L, 2) != LUA_TSTRING)
    lnt_lua_expected(L, 2, "the cubin", "a string");
  const char *name = lnt_lua_string(L, 3, "the kernel's name");
  lnt_function **owner = lnt_lua_new_owner(L, FUNCTION, 0);
  lnt_error err;
  lnt_lua_check(
      L, lnt_function_load(owner, device, lua_tostring(L, 2), lua_rawlen(L, 2), name, &err), &err);
  return 1;
}

/* core.kernel_plan(function, geometry, slots, arguments) */
static int kernel_plan(lua_State *L) {
  lua_settop(L, 4);
  const lnt_geometry geometry = read_geometry(L, 2, true);
  lnt_slot slots[LNT_MAX_SLOTS];
  const int slot_count = lnt_lua_slots(L, 3, slots);

  lnt_kernel_argument arguments[LNT_MAX_KERNEL_ARGUMENTS];
  const int count = lnt_lua_list_length(L, 4, "a kernel's arguments", LNT_MAX_KERNEL_ARGUMENTS);
  if (!lua_checkstack(L, 2 * count + LUA_MINSTACK))
    lnt_lua_raise(L, "stack overflow");
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 4, i + 1);
    arguments[i] = read_argument(L);
  }

  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_error err;
  const lnt_status status = lnt_plan_kernel(plan, check_function(L, 1), &geometry, slots,
                                            slot_count, arguments, count, &err);
  lnt_lua_check(L, status, &err);
  return 1;
}

static int function_resident_clusters(lua_State *L) {
  const lnt_geometry geometry = read_geometry(L, 2, false);
  int64_t count = 0;
  lnt_error err;
  lnt_lua_check(L, lnt_function_resident_clusters(&count, check_function(L, 1), &geometry, &err),
                &err);
  lua_pushinteger(L, count);
  return 1;
}

static int function_release(lua_State *L) {
  lnt_function **owner = luaL_testudata(L, 1, FUNCTION);
  if (owner) {
    lnt_function_release(*owner);
    *owner = NULL;
  }
  return 0;
}

void lnt_lua_open_kernel(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"load_kernel", load_kernel}, {"kernel_plan", kernel_plan}, {NULL, NULL}};
  static const lnt_lua_function methods[] = {{"resident_clusters", function_resident_clusters, 1},
                                             {0}};
  static const luaL_Reg metamethods[] = {{"__gc", function_release}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  lnt_lua_class(L, "Function", methods, metamethods);
}
