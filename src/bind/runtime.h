/* Devices, streams and tensors, as Lua sees them. Each userdata is one pointer, which owns a
 * reference; a tensor's is NULL once it is freed. */
#ifndef LNT_BIND_RUNTIME_H
#define LNT_BIND_RUNTIME_H

#include "bind/bind.h"
#include "runtime/tensor.h"

#define LNT_LUA_DEVICE "lunatile.Device"
#define LNT_LUA_STREAM "lunatile.Stream"
#define LNT_LUA_TENSOR "lunatile.Tensor"

/* The value at index. The result lasts while that value is on the stack and no Lua code runs. */
lnt_device *lnt_lua_device(lua_State *L, int index);
lnt_stream *lnt_lua_stream(lua_State *L, int index, const char *what);
lnt_tensor *lnt_lua_tensor(lua_State *L, int index, const char *what);

/* These retain their argument. A device or a stream has one Lua value at a time in each state. */
void lnt_lua_push_device(lua_State *L, lnt_device *device);
void lnt_lua_push_stream(lua_State *L, lnt_stream *stream);
void lnt_lua_push_tensor(lua_State *L, const lnt_tensor *tensor);

/* Pushes a userdata of that metatable which owns nothing yet, and returns its pointer's place. */
void *lnt_lua_new_owner(lua_State *L, const char *metatable, int user_values);

#endif
