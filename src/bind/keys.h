/* The keys by which kernels and functions written in Lua find the plan of a call that they have
 * seen: 64-bit hashes of each tensor's signature, each number's kind and each constant's value. */
#ifndef LNT_BIND_KEYS_H
#define LNT_BIND_KEYS_H

#include "bind/runtime.h"

/* The items of such an object that are alike, and of each choice among its plans. */
enum { LNT_LUA_CHOICES = 2, LNT_LUA_CAPTURES };
enum { LNT_LUA_CHOICE_PLAN = 1, LNT_LUA_CHOICE_CAPTURES };

/* Which stack positions hold a call's arguments, and how they count. */
typedef struct lnt_lua_arguments {
  int first, last;
  int variables;        /* How many come before those that count wholly by value. */
  bool tables_hold_any; /* A plain table's tensors and floats are variables too. */
} lnt_lua_arguments;

/* NULL unless the value is a tensor that is not freed. */
static inline const lnt_tensor *lnt_lua_test_tensor(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TUSERDATA ? lnt_lua_test_owned(L, index, LNT_LUA_TENSOR) : NULL;
}

/* Returns whether the arguments have a key. Finalizers may run. */
bool lnt_lua_read_key(lua_State *L, lnt_lua_arguments arguments, lua_Integer *out);

/* Whether the object at this positive index has a choice for the key, and nothing that either
 * captures has changed. If so, the choice is on top of what this leaves on the stack. */
bool lnt_lua_push_choice(lua_State *L, int object, lua_Integer key);

#endif
