/* The Dlpack class, which owns a DLManagedTensor until a consumer takes it. */
#include "lunatile/dlpack.h"

#include "bind/runtime.h"

#include <dlpack/dlpack.h>

#define DLPACK "lunatile.Dlpack"

static DLManagedTensor **untaken(lua_State *L, int index, const char *what, const char *expected) {
  DLManagedTensor **owner = luaL_testudata(L, index, DLPACK);
  if (!owner)
    lnt_lua_expected(L, index, what, expected);
  if (!*owner)
    lnt_lua_raise(L, "%s: this DLPack tensor was already taken or freed", what);
  return owner;
}

/* t:to_dlpack() */
static int tensor_to_dlpack(lua_State *L) {
  lua_settop(L, 1);
  DLManagedTensor **owner = lnt_lua_new_owner(L, DLPACK, 0);
  LNT_LUA_CALL(L, lnt_tensor_to_dlpack, owner, lnt_lua_tensor(L, 1, "self"));
  return 1;
}

/* dev:from_dlpack(dlpack), which may also be a light userdata from another C module. */
static int device_from_dlpack(lua_State *L) {
  lua_settop(L, 2);
  lnt_tensor **tensor = lnt_lua_new_tensor(L);
  DLManagedTensor *foreign = lua_touserdata(L, 2);
  DLManagedTensor **owner =
      lua_islightuserdata(L, 2)
          ? &foreign
          : untaken(L, 2, "from_dlpack: the argument",
                    "what t:to_dlpack() gives, or a light userdata of a DLManagedTensor");
  LNT_LUA_CALL(L, lnt_tensor_from_dlpack, tensor, lnt_lua_device(L, 1), *owner);
  *owner = NULL;
  lnt_lua_charge_collector(L, (*tensor)->buffer->bytes);
  return 1;
}

static int dlpack_take(lua_State *L) {
  DLManagedTensor **owner = untaken(L, 1, "take: self", "a DLPack tensor");
  lua_pushlightuserdata(L, *owner);
  *owner = NULL;
  return 1;
}

static int dlpack_release(lua_State *L) {
  DLManagedTensor *managed = lnt_lua_disown(L, 1, DLPACK, "DLPack tensor");
  if (managed)
    managed->deleter(managed);
  return 0;
}

void lnt_lua_open_dlpack(lua_State *L) {
  static const lnt_lua_function device_methods[] = {{"from_dlpack", device_from_dlpack, 1}, {0}};
  static const lnt_lua_function tensor_methods[] = {{"to_dlpack", tensor_to_dlpack, 0}, {0}};
  static const lnt_lua_function methods[] = {{"take", dlpack_take, 0}, {0}};
  static const luaL_Reg metamethods[] = {
      {"__gc", dlpack_release}, {"__close", dlpack_release}, {NULL, NULL}};
  lnt_lua_class(L, "Device", device_methods, NULL);
  lnt_lua_class(L, "Tensor", tensor_methods, NULL);
  lnt_lua_class(L, "Dlpack", methods, metamethods);
}
