/* What the bindings that make plans share. */
#ifndef LNT_BIND_PLAN_H
#define LNT_BIND_PLAN_H

#include "bind/bind.h"
#include "runtime/plan/step.h"

#define LNT_LUA_PLAN "lunatile.Plan"

/* Pushes a slot as a table that lnt_lua_slots would read back. */
void lnt_lua_push_slot(lua_State *L, const lnt_slot *slot);

/* The length of the list at index, which has no other keys and no more than `most` items. */
int lnt_lua_list_length(lua_State *L, int index, const char *what, int most);

/* Pushes a Plan that owns nothing yet, and returns where a constructor is to store the plan. */
lnt_plan **lnt_lua_new_plan(lua_State *L);

/* The Plan at index. */
lnt_plan *lnt_lua_plan(lua_State *L, int index, const char *what);

/* Takes the value at index for a slot. It runs no Lua, unless it raises. */
void lnt_lua_read_given(lua_State *L, int index, const lnt_owned_slot *slot, lnt_given *out);

/* Launches the plan with the stream's default workspace, and raises if that fails. Returns false
 * instead, with nothing queued, if the workspace cannot be had. */
bool lnt_lua_launch(lua_State *L, const lnt_plan *plan, lnt_stream *stream, lnt_given *given,
                    const int64_t *extents, lnt_error *err);

/* Raises for a workspace that could not be had even after lnt_lua_reclaim. */
_Noreturn void lnt_lua_refuse_workspace(lua_State *L, const lnt_plan *plan, const lnt_error *err);

#endif
