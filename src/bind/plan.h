/* What the bindings that make plans share. */
#ifndef LNT_BIND_PLAN_H
#define LNT_BIND_PLAN_H

#include "bind/bind.h"
#include "runtime/plan.h"

/* Reads the list of slots at index into out, and returns how many there are. Pushes one value,
 * which owns what the slots point to: keep it on the stack until the plan is made. */
int lnt_lua_slots(lua_State *L, int index, lnt_slot out[LNT_MAX_SLOTS]);

/* Pushes a Plan that owns nothing yet, and returns where a constructor is to store the plan. */
lnt_plan **lnt_lua_new_plan(lua_State *L);

/* The Plan at index. */
lnt_plan *lnt_lua_plan(lua_State *L, int index, const char *what);

#endif
