/* Values between a C host and Lua. Unlike those of lunatile/lua.h, these may raise. */
#ifndef LNT_BIND_VALUE_H
#define LNT_BIND_VALUE_H

#include "bind/bind.h"
#include "lunatile/value.h"

/* The module must be open. */
void lnt_lua_push_host_value(lua_State *L, const lnt_value *value);

/* *out holds nothing if this raises. */
void lnt_lua_read_host_value(lua_State *L, int index, const char *what, lnt_value *out);

/* Calls a function with `user` as a light userdata, and then the value at `index` unless that is 0.
 * Leaves `results` values, or on failure none. Never raises. */
lnt_status lnt_lua_protect(lua_State *L, lua_CFunction function, const void *user, int index,
                           int results, lnt_error *err);

#endif
