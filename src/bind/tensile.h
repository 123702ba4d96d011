/* What the Tensile bindings share. */
#ifndef LNT_BIND_TENSILE_H
#define LNT_BIND_TENSILE_H

#include "bind/bind.h"
#include "lunatile/tensile.h"

const lnt_tensile_problem *lnt_lua_tensile_problem(lua_State *L, int index);

void lnt_lua_push_tensile_pads(lua_State *L, lnt_tensile_pads pads);

void lnt_lua_open_tensile_problem(lua_State *L);

#endif
