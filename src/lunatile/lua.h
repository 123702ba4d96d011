/* Lunatile inside a Lua 5.4 state. Link lunatile::host, or lunatile::bind beside your own Lua.
 * Only luaopen_lunatile can raise a Lua error. */
#ifndef LUNATILE_LUA_H
#define LUNATILE_LUA_H

#include "value.h"

struct lua_State;

/* Opens the module, as `require "lunatile"` does: put it in package.preload, or call it under
 * protection. The standard libraries must be open, though io and os may be left out. */
LNT_API int luaopen_lunatile(struct lua_State *L);

/* Makes this the device that lt.device() gives from now on, and that its own name opens. */
LNT_API lnt_status lnt_lua_lend_device(struct lua_State *L, lnt_device *device, lnt_error *err);

/* Pushes one value, opening the module if need be. On failure the stack is as it was. */
LNT_API lnt_status lnt_lua_push_value(struct lua_State *L, const lnt_value *value, lnt_error *err);

/* Copies or retains the value at a stack index; pass the result to lnt_value_release. Fails with
 * LNT_ESCRIPT for a value of no lnt_value_kind, such as a table. */
LNT_API lnt_status lnt_lua_to_value(lnt_value *out, struct lua_State *L, int index, lnt_error *err);

/* The plan at a stack index, or NULL if the value is not one. The value owns the plan: call
 * lnt_plan_retain to use it for longer, even after lua_close. */
LNT_API lnt_plan *lnt_lua_to_plan(struct lua_State *L, int index);

/* A state with the standard libraries, in which `require "lunatile"` works. Close it with
 * lua_close. Only lunatile::host has this. */
LNT_API lnt_status lnt_host_create(struct lua_State **out, lnt_error *err);

#endif
