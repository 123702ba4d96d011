/* Layouts as Lua values. `what` names the argument in an error. */
#ifndef LNT_BIND_LAYOUT_H
#define LNT_BIND_LAYOUT_H

#include "algebra/layout.h"
#include "bind/bind.h"

/* Copies the Layout or Composed at index, which must have integer strides. */
void lnt_lua_composed(lua_State *L, int index, const char *what, lnt_composed *out);

int lnt_lua_push_layout(lua_State *L, const lnt_layout *layout);

/* Pushes a Layout if there are no stages. Both give 1, so that a Lua function can end with them. */
int lnt_lua_push_composed(lua_State *L, const lnt_composed *composed);

#endif
