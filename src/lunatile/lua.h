/* Lunatile inside a Lua 5.4 state. Link lunatile::host, or lunatile::bind beside your own Lua. */
#ifndef LUNATILE_LUA_H
#define LUNATILE_LUA_H

#include "status.h"

struct lua_State;
struct lnt_plan;

/* Opens the module, as `require "lunatile"` does. The standard libraries must be open. */
LNT_API int luaopen_lunatile(struct lua_State *L);

/* The plan at a stack index, or NULL if the value is not one. Never raises. The value owns the
 * plan: call lnt_plan_retain to use it for longer, even after lua_close. */
LNT_API struct lnt_plan *lnt_lua_to_plan(struct lua_State *L, int index);

/* A state with the standard libraries, in which `require "lunatile"` works. Close it with
 * lua_close. Only lunatile::host has this. */
LNT_API lnt_status lnt_host_create(struct lua_State **out, lnt_error *err);

#endif
