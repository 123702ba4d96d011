/* Lunatile inside a Lua 5.4 state. Link lunatile::host, or lunatile::bind beside your own Lua. */
#ifndef LUNATILE_LUA_H
#define LUNATILE_LUA_H

#include "status.h"

struct lua_State;

/* Opens the module, as `require "lunatile"` does. The standard libraries must be open. */
LNT_API int luaopen_lunatile(struct lua_State *L);

/* A state with the standard libraries, in which `require "lunatile"` works. Close it with
 * lua_close. Only lunatile::host has this. */
LNT_API lnt_status lnt_host_create(struct lua_State **out, lnt_error *err);

#endif
