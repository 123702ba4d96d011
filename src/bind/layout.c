/* The classes Layout and Composed.
 *
 * A userdata holds only the leaves in use, because the collector's work grows with the bytes
 * allocated and scripts make layouts by the million. */
#include "bind/algebra.h"

#include <string.h>

/* Their addresses are the registry's keys for the two metatables. */
static const char layout_class = 'L', composed_class = 'C';

/* A coordinate layout's leaves are followed by its axes, with the origin for their strides. */
typedef struct packed_leaf {
  int64_t extent, stride;
  lnt_basis basis;
  uint8_t opens, closes;
  bool is_axis;
} packed_leaf;

/* A Layout is an array of leaves. A Composed is this, followed by the leaves of its inner layout
 * and then those of each stage. A stage without leaves is a swizzle. */
typedef struct packed_stages {
  int stages, inner_leaves;
  struct {
    int64_t offset;
    lnt_swizzle swizzle;
    int leaves;
  } stage[LNT_MAX_STAGES];
  packed_leaf leaf[];
} packed_stages;

/* In both, `origin` may be NULL. */
static packed_leaf *pack(packed_leaf *to, const lnt_layout *layout, const int64_t *origin) {
  for (int i = 0; i < layout->leaves; i++)
    *to++ = (packed_leaf){layout->extent[i],        layout->stride[i],         layout->basis[i],
                          layout->nesting.opens[i], layout->nesting.closes[i], false};
  for (int i = 0; i < layout->axes; i++)
    *to++ =
        (packed_leaf){.stride = origin ? origin[i] : 0, .basis = layout->axis[i], .is_axis = true};
  return to;
}

static const packed_leaf *unpack(lnt_layout *out, int64_t *origin, const packed_leaf *from,
                                 int count) {
  int leaves = 0;
  for (; leaves < count && !from->is_axis; leaves++, from++) {
    out->extent[leaves] = from->extent;
    out->stride[leaves] = from->stride;
    out->nesting.opens[leaves] = from->opens;
    out->nesting.closes[leaves] = from->closes;
    out->basis[leaves] = from->basis;
  }
  out->leaves = leaves;
  out->axes = count - leaves;
  for (int i = 0; i < count - leaves; i++, from++) {
    out->axis[i] = from->basis;
    if (origin)
      origin[i] = from->stride;
  }
  return from;
}

static const void *to_instance(lua_State *L, int index, const char *class) {
  const void *memory = lua_type(L, index) == LUA_TUSERDATA ? lua_touserdata(L, index) : NULL;
  if (!memory || !lua_getmetatable(L, index))
    return NULL;
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  const bool matches = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return matches ? memory : NULL;
}

static void *push_instance(lua_State *L, size_t bytes, const char *class) {
  void *memory = lua_newuserdatauv(L, bytes, 0);
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  lua_setmetatable(L, -2);
  return memory;
}

bool lnt_lua_to_layout(lua_State *L, int index, lnt_layout *out) {
  const packed_leaf *leaves = to_instance(L, index, &layout_class);
  if (leaves)
    unpack(out, NULL, leaves, (int)(lua_rawlen(L, index) / sizeof *leaves));
  return leaves != NULL;
}

bool lnt_lua_to_composed(lua_State *L, int index, lnt_composed *out) {
  out->stages = 0;
  if (lnt_lua_to_layout(L, index, &out->inner))
    return true;
  const packed_stages *packed = to_instance(L, index, &composed_class);
  if (!packed)
    return false;
  out->stages = packed->stages;
  const packed_leaf *from = unpack(&out->inner, out->origin, packed->leaf, packed->inner_leaves);
  for (int i = 0; i < packed->stages; i++) {
    out->stage[i].offset = packed->stage[i].offset;
    out->stage[i].is_swizzle = packed->stage[i].leaves == 0;
    out->stage[i].swizzle = packed->stage[i].swizzle;
    from = unpack(&out->stage[i].layout, NULL, from, packed->stage[i].leaves);
  }
  return true;
}

int lnt_lua_push_layout(lua_State *L, const lnt_layout *layout) {
  const size_t bytes = (size_t)(layout->leaves + layout->axes) * sizeof(packed_leaf);
  pack(push_instance(L, bytes, &layout_class), layout, NULL);
  return 1;
}

int lnt_lua_push_composed(lua_State *L, const lnt_composed *composed) {
  if (composed->stages == 0)
    return lnt_lua_push_layout(L, &composed->inner);
  const int inner_leaves = composed->inner.leaves + composed->inner.axes;
  int leaves = inner_leaves;
  for (int i = 0; i < composed->stages; i++)
    leaves += composed->stage[i].is_swizzle ? 0 : composed->stage[i].layout.leaves;
  packed_stages *packed =
      push_instance(L, sizeof *packed + (size_t)leaves * sizeof(packed_leaf), &composed_class);
  memset(packed, 0, sizeof *packed);
  packed->stages = composed->stages;
  packed->inner_leaves = inner_leaves;
  packed_leaf *to = pack(packed->leaf, &composed->inner, composed->origin);
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    packed->stage[i].offset = stage->offset;
    if (stage->is_swizzle) {
      packed->stage[i].swizzle = stage->swizzle;
    } else {
      packed->stage[i].leaves = stage->layout.leaves;
      to = pack(to, &stage->layout, NULL);
    }
  }
  return 1;
}

int lnt_lua_push_with_inner(lua_State *L, lnt_composed *composed, const lnt_layout *inner) {
  if (composed->stages == 0)
    return lnt_lua_push_layout(L, inner);
  LNT_LUA_CALL(L, lnt_composed_with_inner, composed, composed, inner);
  return lnt_lua_push_composed(L, composed);
}

void lnt_lua_composed(lua_State *L, int index, const char *what, lnt_composed *out) {
  if (!lnt_lua_to_composed(L, index, out))
    lnt_lua_expected(L, index, what, "a layout");
  lnt_error err;
  if (lnt_layout_need_offsets(&out->inner, &err) != LNT_OK)
    lnt_lua_raise(L, "%s: %s", what, err.message);
}

void lnt_lua_arg_composed(lua_State *L, int index, lnt_composed *out) {
  if (lnt_lua_to_composed(L, index, out))
    return;
  if (lua_type(L, index) != LUA_TSTRING)
    lnt_lua_arg_expected(L, index, "a layout");
  LNT_LUA_CALL(L, lnt_composed_parse, out, lnt_lua_string(L, index, "the text"));
}

void lnt_lua_arg_layout(lua_State *L, int index, lnt_layout *out) {
  if (lnt_lua_to_layout(L, index, out))
    return;
  if (lua_type(L, index) != LUA_TSTRING)
    lnt_lua_arg_expected(L, index, "a plain layout");
  LNT_LUA_CALL(L, lnt_layout_parse, out, lnt_lua_string(L, index, "the text"));
}

int lnt_lua_push_value_at(lua_State *L, const lnt_composed *composed, const lnt_tuple *coordinate) {
  if (composed->inner.axes > 0) {
    lnt_tuple value;
    LNT_LUA_CALL(L, lnt_coordinate_check, coordinate);
    LNT_LUA_CALL(L, lnt_composed_origin, &value, composed, coordinate);
    return lnt_lua_push_tuple(L, &value);
  }
  int64_t offset;
  LNT_LUA_CALL(L, lnt_composed_eval, &offset, composed, coordinate);
  lua_pushinteger(L, offset);
  return 1;
}

int lnt_lua_eval(lua_State *L, lnt_composed *composed) {
  lnt_tuple coordinate;
  lnt_lua_arg_coordinate(L, 2, &coordinate);
  return lnt_lua_push_value_at(L, composed, &coordinate);
}

static int layout_equal(lua_State *L) {
  lnt_composed a, b;
  lua_pushboolean(L, lnt_lua_to_composed(L, 1, &a) && lnt_lua_to_composed(L, 2, &b) &&
                         lnt_composed_equal(&a, &b));
  return 1;
}

static int layout_tostring(lua_State *L, lnt_composed *composed) {
  luaL_Buffer buffer;
  char *text = luaL_buffinitsize(L, &buffer, LUAL_BUFFERSIZE);
  const size_t length = lnt_composed_print(text, LUAL_BUFFERSIZE, composed);
  if (length >= LUAL_BUFFERSIZE)
    lnt_composed_print(luaL_prepbuffsize(&buffer, length + 1), length + 1, composed);
  luaL_pushresultsize(&buffer, length);
  return 1;
}

static int layout_assign(lua_State *L) { lnt_lua_raise(L, "a layout is immutable"); }

/* The outermost stage and what lies under it. */
static int composed_parts(lua_State *L) {
  lnt_composed composed;
  if (!lnt_lua_to_composed(L, 1, &composed) || composed.stages < 1)
    lnt_lua_expected(L, 1, "parts: argument 1", "a Composed");
  const lnt_stage *outer = &composed.stage[--composed.stages];
  if (outer->is_swizzle)
    lnt_lua_push_swizzle(L, outer->swizzle);
  else
    lnt_lua_push_layout(L, &outer->layout);
  if (composed.inner.axes > 0) {
    lnt_tuple origin;
    lnt_layout_coordinate(&origin, &composed.inner, composed.origin);
    lnt_lua_push_tuple(L, &origin);
  } else {
    lua_pushinteger(L, outer->offset);
  }
  lnt_lua_push_composed(L, &composed);
  return 3;
}

static void open_class(lua_State *L, const char *name, const char *class,
                       const lnt_lua_function *methods) {
  static const luaL_Reg metamethods[] = {
      {"__eq", layout_equal}, {"__newindex", layout_assign}, {NULL, NULL}};
  static const lnt_lua_op ops[] = {{"eval", LNT_LUA_ANY_NUMBER, .of_layout = lnt_lua_eval},
                                   {"__tostring", 1, .of_layout = layout_tostring},
                                   {0}};
  lnt_lua_class(L, name, methods, metamethods);
  luaL_getmetatable(L, lua_pushfstring(L, "lunatile.%s", name));
  lnt_lua_set_ops(L, ops);
  lua_getfield(L, -1, "eval");
  lua_setfield(L, -2, "__call");
  lua_rawsetp(L, LUA_REGISTRYINDEX, class);
  lua_pop(L, 1);
}

void lnt_lua_open_layout(lua_State *L) {
  static const lnt_lua_function composed_methods[] = {{"parts", composed_parts, 0}, {0}};
  open_class(L, "Layout", &layout_class, NULL);
  open_class(L, "Composed", &composed_class, composed_methods);
}
