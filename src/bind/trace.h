/* How a call finds out that a trace is under way, and goes to its listener instead. */
#ifndef LNT_BIND_TRACE_H
#define LNT_BIND_TRACE_H

#include <lua.h>

typedef enum lnt_trace_kind {
  LNT_TRACE_NONE,
  LNT_TRACE_KERNEL,
  LNT_TRACE_FUNCTION /* Of whole tensors. */
} lnt_trace_kind;

/* Pushes the state's one record of its tracing, for a closure to keep as an upvalue. */
void lnt_lua_push_tracing(lua_State *L);

static inline lnt_trace_kind lnt_lua_trace_kind(lua_State *L, int upvalue) {
  return *(const lnt_trace_kind *)lua_touserdata(L, lua_upvalueindex(upvalue));
}

/* Replaces the stack with the results of listener(name, file, line, the stack...), and gives their
 * number. */
int lnt_lua_tell_listener(lua_State *L, int upvalue, const char *name);

#endif
