/* What the two Tensile bindings share. */
#ifndef LNT_BIND_TENSILE_H
#define LNT_BIND_TENSILE_H

#include "bind/bind.h"
#include "lunatile/tensile.h"

/* Pushes nil for a list that is not given. */
void lnt_lua_push_tensile_list(lua_State *L, lnt_tensile_list list);
void lnt_lua_push_tensile_pads(lua_State *L, lnt_tensile_pads pads);

void lnt_lua_open_tensile_problem(lua_State *L);

#endif
