/* Element types and their values, as Lua sees them. */
#ifndef LNT_BIND_SCALAR_H
#define LNT_BIND_SCALAR_H

#include "bind/bind.h"
#include "lunatile/types.h"

/* The type named by the string at index. */
lnt_type lnt_lua_type(lua_State *L, int index, const char *what);

/* The number, or the pair {real, imaginary}, at index, as given for an element of `type`. A bool
 * takes a boolean too. For a u64, as for math.ult, an integer's 64 bits are unsigned. */
lnt_scalar lnt_lua_scalar(lua_State *L, int index, const char *what, lnt_type type);

/* The same, but gives false in place of raising. */
bool lnt_lua_to_scalar(lua_State *L, int index, lnt_type type, lnt_scalar *out);

/* Writes the value at index as one element, or raises why the type does not hold it. */
void lnt_lua_encode(lua_State *L, int index, const char *what, lnt_type type, void *element);

/* Pushes an integer, a float, a pair or a boolean, according to the type's kind. */
void lnt_lua_push_scalar(lua_State *L, lnt_type type, lnt_scalar value);

#endif
