/* The Contraction class, for the bindings that make or read one. */
#ifndef LNT_BIND_CONTRACTION_H
#define LNT_BIND_CONTRACTION_H

#include "bind/bind.h"
#include "problem/contraction.h"

/* Pushes a Contraction, and returns its storage for one of the lnt_contraction_init calls. */
lnt_contraction *lnt_lua_new_contraction(lua_State *L);

const lnt_contraction *lnt_lua_contraction(lua_State *L, int index);

/* Adds core.call_key and core.recall to the core table, which is on top of the stack. */
void lnt_lua_open_recall(lua_State *L);

#endif
