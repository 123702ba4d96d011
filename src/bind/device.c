/* The Device class. lua/lunatile/tensor/device.lua chooses and caches devices. */
#include "bind/runtime.h"
#include "runtime/device/backend.h"

#include <stdlib.h>

/* After its notes: the least memory in use since lnt_lua_collect_if_doubled last collected. */
enum { LEAST_USED = LNT_LUA_NOTES + 1, USER_VALUES = LEAST_USED };

lnt_device *lnt_lua_device(lua_State *L, int index) {
  return lnt_lua_owned(L, index, LNT_LUA_DEVICE, "the device", "device");
}

void lnt_lua_push_device(lua_State *L, lnt_device *device) {
  lnt_device **owner = lnt_lua_push_unique(L, device, LNT_LUA_DEVICE, USER_VALUES);
  if (!*owner)
    *owner = lnt_device_retain(device);
}

void lnt_lua_collect_if_doubled(lua_State *L, int index) {
  static const int64_t negligible_bytes = 16 << 20;
  lnt_device *device = lnt_lua_device(L, index);
  lua_getiuservalue(L, index, LEAST_USED);
  const int64_t least = lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (device->used_bytes - least > least + negligible_bytes) {
    lua_gc(L, LUA_GCCOLLECT);
    lnt_device_drain(device);
  } else if (device->used_bytes >= least) {
    return;
  }
  lua_pushinteger(L, device->used_bytes);
  lua_setiuservalue(L, index, LEAST_USED);
}

void lnt_lua_reclaim(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT);
  const int top = lua_gettop(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, LNT_LUA_UNIQUE) == LUA_TTABLE)
    for (lua_pushnil(L); lua_next(L, top + 1); lua_pop(L, 1)) {
      lnt_device *device = lnt_lua_test_owned(L, -1, LNT_LUA_DEVICE);
      if (device)
        lnt_device_trim_scratch(device);
    }
  lua_settop(L, top);
}

/* core.open_device(name, plain_memory, offline): the device, or nil and why the machine has no such
 * one. A temporary owner holds it until it has its unique value. */
static int open_device(lua_State *L) {
  const bool offline = lua_toboolean(L, 3);
  const char *name = lnt_lua_string(L, 1, offline ? "arch" : "the device's name");
  const unsigned flags = lua_toboolean(L, 2) ? LNT_DEVICE_PLAIN_MEMORY : 0;
  lnt_device **temporary = lnt_lua_new_owner(L, LNT_LUA_DEVICE, USER_VALUES);
  lnt_error err;
  const lnt_status status = offline ? lnt_device_open_offline(temporary, name, &err)
                                    : lnt_device_open(temporary, name, flags, &err);
  if (status == LNT_EUNAVAILABLE)
    return lnt_lua_push_failure(L, err.message);
  lnt_lua_check(L, status, &err);
  lnt_lua_push_device(L, *temporary);
  lnt_device_release(*temporary);
  *temporary = NULL;
  return 1;
}

/* core.count_gpus(): how many the driver sees, and its version. Without a driver, both are 0. */
static int count_gpus(lua_State *L) {
  int count = 0, driver_version = 0;
  (void)lnt_cuda_count(&count, &driver_version, NULL);
  lua_pushinteger(L, count);
  lua_pushinteger(L, driver_version);
  return 2;
}

/* core.getenv(name): nil if it is unset or empty. A context may have no `os`. */
static int get_variable(lua_State *L) {
  const char *value = getenv(lnt_lua_string(L, 1, "the name"));
  lua_pushstring(L, value && *value ? value : NULL);
  return 1;
}

static int now(lua_State *L) {
  lua_pushnumber(L, lnt_now());
  return 1;
}

static int device_info(lua_State *L) {
  static const char *const kinds[] = {[LNT_DEVICE_CPU] = "cpu",
                                      [LNT_DEVICE_CUDA] = "cuda",
                                      [LNT_DEVICE_OFFLINE] = "offline",
                                      [LNT_DEVICE_EMULATOR] = "emulator"};
  const lnt_device_info *info = lnt_device_describe(lnt_lua_device(L, 1));
  lua_createtable(L, 0, 10);
  lnt_lua_set_string(L, "kind", kinds[info->kind]);
  lnt_lua_set_string(L, "name", info->name);
  lnt_lua_set_string(L, "arch", info->arch);
  lnt_lua_set_integer(L, "sms", info->sms);
  lnt_lua_set_integer(L, "threads_per_sm", info->threads_per_sm);
  lnt_lua_set_integer(L, "shared_bytes", info->shared_bytes);
  lnt_lua_set_integer(L, "shared_bytes_per_sm", info->shared_bytes_per_sm);
  lnt_lua_set_integer(L, "l2_bytes", info->l2_bytes);
  lnt_lua_set_integer(L, "memory_bytes", info->memory_bytes);
  lnt_lua_set_integer(L, "driver_version", info->driver_version);
  return 1;
}

static int device_memory(lua_State *L) {
  lnt_memory_usage usage;
  LNT_LUA_CALL(L, lnt_device_memory, &usage, lnt_lua_device(L, 1));
  lua_createtable(L, 0, 2);
  lnt_lua_set_integer(L, "used", usage.used);
  lnt_lua_set_integer(L, "reserved", usage.reserved);
  return 1;
}

static int device_synchronize(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  LNT_LUA_WAIT(L, lnt_device_synchronize, device);
  return 0;
}

static int device_trim(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  LNT_LUA_WAIT(L, lnt_device_trim, device);
  return 0;
}

static int device_tostring(lua_State *L) {
  const lnt_device *device = lnt_lua_device(L, 1);
  const lnt_device_label label = lnt_device_label_of(device);
  if (device->info.kind == LNT_DEVICE_CUDA)
    lua_pushfstring(L, "%s (%s, %s)", label.text, device->name, device->arch);
  else if (lua_getiuservalue(L, 1, LNT_LUA_NOTES) == LUA_TTABLE &&
           lua_getfield(L, -1, "remark") == LUA_TSTRING)
    lua_pushfstring(L, "%s (%s)", label.text, lua_tostring(L, -1));
  else
    lua_pushstring(L, label.text);
  return 1;
}

void lnt_lua_open_device(lua_State *L) {
  static const lnt_lua_function methods[] = {{"info", device_info, 0},
                                             {"memory", device_memory, 0},
                                             {"synchronize", device_synchronize, 0},
                                             {"trim", device_trim, 0},
                                             {0}};
  static const luaL_Reg metamethods[] = {{"__tostring", device_tostring}, {NULL, NULL}};
  lnt_lua_set_function(L, "open_device", open_device);
  lnt_lua_set_function(L, "count_gpus", count_gpus);
  lnt_lua_set_function(L, "getenv", get_variable);
  lnt_lua_set_guarded(L, (const lnt_lua_function[]){{"now", now, 0}, {0}}, NULL);
  lnt_lua_object_class(L, "Device", methods, metamethods);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LNT_LUA_SETTINGS);
  lua_setfield(L, -2, "settings");
}
