#include "bind/value.h"

#include "bind/layout.h"
#include "bind/plan.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "lunatile/lua.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>

/* ---- Protection ---- */

static int error_as_text(lua_State *L) {
  if (!lua_isstring(L, 1) && !(luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1)))
    lua_pushfstring(L, "the script raised a %s value as its error", luaL_typename(L, 1));
  lua_tostring(L, -1); /* Converting a number allocates, so it is done while protected. */
  return 1;
}

lnt_status lnt_lua_protect(lua_State *L, lua_CFunction function, const void *user, int index,
                           int results, lnt_error *err) {
  const bool has_value = index != 0 && !lua_isnone(L, index);
  index = has_value ? lua_absindex(L, index) : 0;
  if (!lua_checkstack(L, 4 + results))
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for Lua's stack");
  lua_pushcfunction(L, error_as_text);
  const int handler = lua_gettop(L);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, (void *)user);
  if (has_value)
    lua_pushvalue(L, index);
  const int outcome = lua_pcall(L, 1 + has_value, results, handler);
  lua_remove(L, handler);
  if (outcome == LUA_OK)
    return LNT_OK;
  const lnt_status status = outcome == LUA_ERRMEM ? LNT_ENOMEM : LNT_ESCRIPT;
  lnt_error_set(err, status, "%s",
                lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the script failed");
  lua_pop(L, 1);
  return status;
}

/* ---- From C ---- */

static void *not_null(lua_State *L, const void *pointer, const char *noun) {
  if (!pointer)
    lnt_lua_raise(L, "the host gave a null pointer as a %s", noun);
  return (void *)pointer;
}

static void push_spec(lua_State *L, const lnt_spec *spec) {
  if ((unsigned)spec->type >= LNT_TYPE_COUNT)
    lnt_lua_raise(L, "the host gave a spec of the unknown element type %d", (int)spec->type);
  luaL_requiref(L, "lunatile", luaopen_lunatile, 0);
  lua_getfield(L, -1, "spec");
  lua_remove(L, -2);
  lua_pushstring(L, lnt_type_name(spec->type));
  lnt_lua_push_composed(L, not_null(L, spec->layout, "spec's layout"));
  lua_newtable(L);
  if (spec->align != 0)
    lnt_lua_set_integer(L, "align", spec->align);
  lua_call(L, 3, 1);
}

void lnt_lua_push_host_value(lua_State *L, const lnt_value *value) {
  luaL_checkstack(L, LUA_MINSTACK, "the host's values");
  switch (value->kind) {
  case LNT_VALUE_NIL:
    lua_pushnil(L);
    break;
  case LNT_VALUE_BOOLEAN:
    lua_pushboolean(L, value->boolean);
    break;
  case LNT_VALUE_INTEGER:
    lua_pushinteger(L, value->integer);
    break;
  case LNT_VALUE_NUMBER:
    lua_pushnumber(L, value->number);
    break;
  case LNT_VALUE_STRING:
    lua_pushstring(L, not_null(L, value->string, "string"));
    break;
  case LNT_VALUE_LAYOUT:
    lnt_lua_push_composed(L, not_null(L, value->layout, "layout"));
    break;
  case LNT_VALUE_SPEC:
    push_spec(L, &value->spec);
    break;
  case LNT_VALUE_TENSOR: {
    const lnt_tensor *tensor = not_null(L, value->tensor, "tensor");
    lnt_lua_charge_collector(L, tensor->buffer->loan.release ? tensor->buffer->bytes : 0);
    lnt_tensor **owner = lnt_lua_new_tensor(L);
    *owner = lnt_tensor_retain(tensor);
    break;
  }
  case LNT_VALUE_PLAN: {
    lnt_plan **owner = lnt_lua_new_plan(L);
    *owner = lnt_plan_retain(not_null(L, value->plan, "plan"));
    break;
  }
  case LNT_VALUE_DEVICE:
    lnt_lua_push_device(L, not_null(L, value->device, "device"));
    break;
  case LNT_VALUE_STREAM:
    lnt_lua_push_stream(L, not_null(L, value->stream, "stream"));
    break;
  default:
    lnt_lua_raise(L, "the host gave a value of the unknown kind %d", (int)value->kind);
  }
}

static int push_value(lua_State *L) {
  luaL_requiref(L, "lunatile", luaopen_lunatile, 0);
  lnt_lua_push_host_value(L, lua_touserdata(L, 1));
  return 1;
}

lnt_status lnt_lua_push_value(lua_State *L, const lnt_value *value, lnt_error *err) {
  return lnt_lua_protect(L, push_value, value, 0, 1, err);
}

static int lend_device(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LNT_LUA_SETTINGS);
  luaL_requiref(L, "lunatile", luaopen_lunatile, 0);
  lnt_lua_push_device(L, not_null(L, lua_touserdata(L, 1), "device"));
  lua_setfield(L, -3, "device");
  return 0;
}

lnt_status lnt_lua_lend_device(lua_State *L, lnt_device *device, lnt_error *err) {
  return lnt_lua_protect(L, lend_device, device, 0, 0, err);
}

/* ---- To C ---- */

static void *allocated(lua_State *L, void *memory, const char *what) {
  if (!memory)
    lnt_lua_raise(L, "out of host memory for %s", what);
  return memory;
}

static const lnt_composed *copy_layout(lua_State *L, int index, const char *what) {
  lnt_composed layout;
  lnt_lua_composed(L, index, what, &layout);
  lnt_composed *copy = allocated(L, lnt_composed_new(), what);
  lnt_composed_copy(copy, &layout);
  return copy;
}

static void call_method(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
}

static lnt_spec read_spec(lua_State *L, int index, const char *what) {
  call_method(L, index, "type");
  call_method(L, index, "align");
  call_method(L, index, "layout");
  const lnt_type type = lnt_lua_type(L, -3, what);
  const int align = (int)lnt_lua_integer(L, -2, what);
  return (lnt_spec){.type = type, .align = align, .layout = copy_layout(L, lua_gettop(L), what)};
}

static lnt_value read_object(lua_State *L, int index, const char *what) {
  const char *name =
      luaL_getmetafield(L, index, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : "";
  if (strcmp(name, "lunatile.Layout") == 0 || strcmp(name, "lunatile.Composed") == 0)
    return (lnt_value){LNT_VALUE_LAYOUT, .layout = copy_layout(L, index, what)};
  if (strcmp(name, "lunatile.Spec") == 0)
    return (lnt_value){LNT_VALUE_SPEC, .spec = read_spec(L, index, what)};
  if (strcmp(name, LNT_LUA_TENSOR) == 0)
    return (lnt_value){LNT_VALUE_TENSOR,
                       .tensor = lnt_tensor_retain(lnt_lua_tensor(L, index, what))};
  if (strcmp(name, LNT_LUA_PLAN) == 0)
    return (lnt_value){LNT_VALUE_PLAN, .plan = lnt_plan_retain(lnt_lua_plan(L, index, what))};
  if (strcmp(name, LNT_LUA_DEVICE) == 0)
    return (lnt_value){LNT_VALUE_DEVICE, .device = lnt_device_retain(lnt_lua_device(L, index))};
  if (strcmp(name, LNT_LUA_STREAM) == 0)
    return (lnt_value){LNT_VALUE_STREAM,
                       .stream = lnt_stream_retain(lnt_lua_stream(L, index, what))};
  lnt_lua_expected(L, index, what,
                   "nil, a boolean, number, string, layout, spec, tensor, plan, device or stream");
}

void lnt_lua_read_host_value(lua_State *L, int index, const char *what, lnt_value *out) {
  luaL_checkstack(L, LUA_MINSTACK, what);
  const int top = lua_gettop(L);
  if (lua_isnoneornil(L, index))
    *out = (lnt_value){.kind = LNT_VALUE_NIL};
  else if (lua_isboolean(L, index))
    *out = (lnt_value){LNT_VALUE_BOOLEAN, .boolean = lua_toboolean(L, index)};
  else if (lua_isinteger(L, index))
    *out = (lnt_value){LNT_VALUE_INTEGER, .integer = lua_tointeger(L, index)};
  else if (lua_type(L, index) == LUA_TNUMBER)
    *out = (lnt_value){LNT_VALUE_NUMBER, .number = lua_tonumber(L, index)};
  else if (lua_type(L, index) == LUA_TSTRING)
    *out = (lnt_value){LNT_VALUE_STRING,
                       .string = allocated(L, strdup(lnt_lua_string(L, index, what)), what)};
  else
    *out = read_object(L, lua_absindex(L, index), what);
  lua_settop(L, top);
}

static int to_value(lua_State *L) {
  lnt_lua_read_host_value(L, 2, "a value for the host", lua_touserdata(L, 1));
  return 0;
}

lnt_status lnt_lua_to_value(lnt_value *out, lua_State *L, int index, lnt_error *err) {
  return lnt_lua_protect(L, to_value, out, index, 0, err);
}

/* Looking a name up may allocate, and so raise. Walking the metatable does not. */
lnt_plan *lnt_lua_to_plan(lua_State *L, int index) {
  const int top = lua_gettop(L);
  lnt_plan **owner = lua_type(L, index) == LUA_TUSERDATA ? lua_touserdata(L, index) : NULL;
  if (!owner || !lua_checkstack(L, 3) || !lua_getmetatable(L, index))
    return NULL;
  bool is_plan = false;
  for (lua_pushnil(L); !is_plan && lua_next(L, -2); lua_pop(L, 1))
    is_plan = lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), LNT_LUA_PLAN) == 0;
  lua_settop(L, top);
  return is_plan ? *owner : NULL;
}

void lnt_value_release(lnt_value *value) {
  switch (value->kind) {
  case LNT_VALUE_STRING:
    free((char *)value->string);
    break;
  case LNT_VALUE_LAYOUT:
    lnt_composed_free((lnt_composed *)value->layout);
    break;
  case LNT_VALUE_SPEC:
    lnt_composed_free((lnt_composed *)value->spec.layout);
    break;
  case LNT_VALUE_TENSOR:
    lnt_tensor_release(value->tensor);
    break;
  case LNT_VALUE_PLAN:
    lnt_plan_release(value->plan);
    break;
  case LNT_VALUE_DEVICE:
    lnt_device_release(value->device);
    break;
  case LNT_VALUE_STREAM:
    lnt_stream_release(value->stream);
    break;
  default:
    break;
  }
  *value = (lnt_value){.kind = LNT_VALUE_NIL};
}
