/* What the algebra's bindings share. */
#ifndef LNT_BIND_ALGEBRA_H
#define LNT_BIND_ALGEBRA_H

#include "algebra/internal.h"
#include "bind/layout.h"

/* A Lua function, in one of three forms: the last two are handed their first argument. Several
 * operations share one body, which finds the C operation to call in `calls`. */
typedef struct lnt_lua_op {
  const char *name;
  int most_arguments;
  lua_CFunction function;
  int (*of_layout)(lua_State *L, lnt_composed *a);
  int (*of_shape)(lua_State *L, lnt_tuple *shape);
  union {
    lnt_status (*tiling)(lnt_layout *, const lnt_layout *, const lnt_tiler *, lnt_error *);
    lnt_status (*inverse)(lnt_composed *, const lnt_composed *, lnt_error *);
    lnt_status (*binary)(lnt_layout *, const lnt_layout *, const lnt_layout *, lnt_error *);
    lnt_status (*with_tuple)(lnt_layout *, const lnt_layout *, const lnt_tuple *, lnt_error *);
    lnt_status (*with_factor)(lnt_layout *, const lnt_layout *, int64_t, lnt_error *);
    lnt_status (*with_range)(lnt_layout *, const lnt_layout *, int, int, lnt_error *);
    lnt_answer (*question)(const lnt_composed *);
    int (*measure)(const lnt_tuple *);
    bool (*congruence)(const lnt_tuple *, const lnt_tuple *);
    lnt_status (*comparison)(bool *, const lnt_tuple *, const lnt_tuple *, lnt_error *);
    lnt_status (*quotient)(lnt_tuple *, const lnt_tuple *, const lnt_tuple *, lnt_error *);
    lnt_status (*compact)(lnt_tuple *, const lnt_tuple *, int64_t, lnt_error *);
  } calls;
} lnt_lua_op;

/* The operation that is running. */
static inline const lnt_lua_op *lnt_lua_this_op(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

/* Adds a list that ends with a NULL name to the table on top of the stack. */
void lnt_lua_set_ops(lua_State *L, const lnt_lua_op *ops);

/* Adds such a list to core.algebra, and with `as_methods` to Layout and Composed too. The core
 * table is on top of the stack. */
void lnt_lua_export_ops(lua_State *L, const lnt_lua_op *ops, bool as_methods);

/* core.on_extents(f): from then on, a call with an extent among its arguments is f(name, ...). */
int lnt_lua_on_extents(lua_State *L);

/* The arguments of the running operation, whose name their errors give. A layout may be given as
 * text, a shape as a layout, and lnt_lua_arg_optional is NULL for nil. */
_Noreturn void lnt_lua_arg_expected(lua_State *L, int index, const char *expected);
int64_t lnt_lua_arg_integer(lua_State *L, int index);
int lnt_lua_arg_int(lua_State *L, int index);
void lnt_lua_arg_tuple(lua_State *L, int index, lnt_tuple *out);
void lnt_lua_arg_shape(lua_State *L, int index, lnt_tuple *out);
const lnt_tuple *lnt_lua_arg_optional(lua_State *L, int index, lnt_tuple *storage);
void lnt_lua_arg_tiler(lua_State *L, int index, lnt_tiler *out);
void lnt_lua_arg_layout(lua_State *L, int index, lnt_layout *out);
void lnt_lua_arg_composed(lua_State *L, int index, lnt_composed *out);

/* Refuses more arguments than this, unless they are nil. */
void lnt_lua_arg_most(lua_State *L, int most);

/* Replaces the text of a swizzle or layout by its value. Other text is read where it is used. */
void lnt_lua_arg_parse(lua_State *L, int index);

/* The arguments from `first` on: one is the coordinate itself, and several are its modes. */
void lnt_lua_arg_coordinate(lua_State *L, int first, lnt_tuple *out);

/* These give false, or NULL, for a value of another type. A Layout counts as composed. */
bool lnt_lua_to_layout(lua_State *L, int index, lnt_layout *out);
bool lnt_lua_to_composed(lua_State *L, int index, lnt_composed *out);

/* Each push gives 1, so that a Lua function can end with it. */
int lnt_lua_push_tuple(lua_State *L, const lnt_tuple *tuple);
int lnt_lua_push_tiler(lua_State *L, const lnt_tiler *tiler);
int lnt_lua_push_swizzle(lua_State *L, lnt_swizzle swizzle);

/* Pushes the stages of `composed` over another inner layout. */
int lnt_lua_push_with_inner(lua_State *L, lnt_composed *composed, const lnt_layout *inner);

/* Pushes an offset, or a coordinate. */
int lnt_lua_push_value_at(lua_State *L, const lnt_composed *composed, const lnt_tuple *coordinate);

/* The value of a layout at the coordinate that the later arguments give. */
int lnt_lua_eval(lua_State *L, lnt_composed *composed);

/* Each adds its functions and classes to the core table, which is on top of the stack. */
void lnt_lua_open_layout(lua_State *L);
void lnt_lua_open_tuple(lua_State *L);
void lnt_lua_open_shape(lua_State *L);
void lnt_lua_open_swizzle(lua_State *L);
void lnt_lua_open_access(lua_State *L);

#endif
