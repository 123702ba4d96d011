/* The operations on layouts. Each is a function in core.algebra and a method.
 *
 * One that only re-indexes its layout acts on a Composed through the inner layout. */
#include "bind/algebra.h"

static int push_integer(lua_State *L, int64_t value) {
  lua_pushinteger(L, value);
  return 1;
}

/* Copies of a block may sit under its swizzles, which keep them apart. An outer layout need not. */
static void arg_block(lua_State *L, int index, lnt_composed *out) {
  lnt_lua_arg_composed(L, index, out);
  for (int i = 0; i < out->stages; i++)
    if (!out->stage[i].is_swizzle || lnt_composed_has_origin(out))
      lnt_lua_arg_expected(L, index, "a plain or swizzled layout");
}

static int op_stride(lua_State *L) {
  lnt_layout layout;
  lnt_tuple stride;
  lnt_lua_arg_layout(L, 1, &layout);
  LNT_LUA_CALL(L, lnt_layout_stride, &stride, &layout);
  return lnt_lua_push_tuple(L, &stride);
}

static int op_leaves(lua_State *L, lnt_composed *a) {
  LNT_LUA_CALL(L, lnt_layout_need_offsets, &a->inner);
  lnt_lua_push_integers(L, a->inner.extent, a->inner.leaves);
  lnt_lua_push_integers(L, a->inner.stride, a->inner.leaves);
  return 2;
}

static int op_inner(lua_State *L, lnt_composed *a) { return lnt_lua_push_layout(L, &a->inner); }

static int op_with_inner(lua_State *L, lnt_composed *a) {
  lnt_layout inner;
  lnt_lua_arg_layout(L, 2, &inner);
  return lnt_lua_push_with_inner(L, a, &inner);
}

static int op_cosize(lua_State *L, lnt_composed *a) {
  int64_t cosize;
  LNT_LUA_CALL(L, lnt_composed_cosize, &cosize, a);
  return push_integer(L, cosize);
}

static int op_range(lua_State *L, lnt_composed *a) {
  int64_t lowest, highest;
  LNT_LUA_CALL(L, lnt_composed_range, a, &lowest, &highest);
  return push_integer(L, lowest) + push_integer(L, highest);
}

static int push_answer(lua_State *L, lnt_answer answer) {
  if (answer == LNT_UNKNOWN)
    lua_pushnil(L);
  else
    lua_pushboolean(L, answer == LNT_YES);
  return 1;
}

static int op_question(lua_State *L, lnt_composed *a) {
  return push_answer(L, lnt_lua_this_op(L)->calls.question(a));
}

static int op_overlaps(lua_State *L, lnt_composed *a) {
  lnt_composed b;
  lnt_lua_arg_composed(L, 2, &b);
  const int64_t offset = lua_isnoneornil(L, 3) ? 0 : lnt_lua_arg_integer(L, 3);
  LNT_LUA_CALL(L, lnt_layout_need_offsets, &a->inner);
  LNT_LUA_CALL(L, lnt_layout_need_offsets, &b.inner);
  return push_answer(L, lnt_overlap(a, 0, 1, &b, offset, 1));
}

static int op_axes(lua_State *L, lnt_composed *a) {
  return push_integer(L, lnt_layout_axes(&a->inner));
}

static int op_axis(lua_State *L, lnt_composed *a) {
  LNT_LUA_CALL(L, lnt_composed_axis, a, a, lnt_lua_arg_int(L, 2));
  return lnt_lua_push_composed(L, a);
}

static int op_mode(lua_State *L, lnt_composed *a) {
  for (int index = 2; index == 2 || index <= lua_gettop(L); index++)
    LNT_LUA_CALL(L, lnt_layout_mode, &a->inner, &a->inner, lnt_lua_arg_int(L, index));
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

static bool is_tuple(lua_State *L, int index) {
  return lua_istable(L, index) || lua_type(L, index) == LUA_TNUMBER;
}

static int op_flatten(lua_State *L) {
  lnt_composed a;
  if (is_tuple(L, 1)) {
    lnt_tuple tuple;
    lnt_lua_arg_tuple(L, 1, &tuple);
    lnt_tuple_flatten(&tuple, &tuple);
    return lnt_lua_push_tuple(L, &tuple);
  }
  lnt_lua_arg_composed(L, 1, &a);
  lnt_layout_flatten(&a.inner, &a.inner);
  return lnt_lua_push_with_inner(L, &a, &a.inner);
}

static int op_unflatten(lua_State *L) {
  lnt_composed a;
  lnt_tuple profile, tuple;
  lnt_lua_arg_shape(L, 2, &profile);
  if (is_tuple(L, 1)) {
    lnt_lua_arg_tuple(L, 1, &tuple);
    LNT_LUA_CALL(L, lnt_tuple_unflatten, &tuple, &tuple, &profile);
    return lnt_lua_push_tuple(L, &tuple);
  }
  lnt_lua_arg_composed(L, 1, &a);
  LNT_LUA_CALL(L, lnt_layout_unflatten, &a.inner, &a.inner, &profile);
  return lnt_lua_push_with_inner(L, &a, &a.inner);
}

static int op_leading_dim(lua_State *L) {
  lnt_composed a;
  lnt_tuple shape, stride, path;
  if (lua_isnoneornil(L, 2)) {
    arg_block(L, 1, &a);
    LNT_LUA_CALL(L, lnt_layout_need_offsets, &a.inner);
  } else {
    lnt_lua_arg_tuple(L, 1, &shape);
    lnt_lua_arg_tuple(L, 2, &stride);
    LNT_LUA_CALL(L, lnt_layout_make, &a.inner, &shape, &stride);
  }
  if (lnt_leading_dim(&path, &a.inner))
    lnt_lua_push_tuple(L, &path);
  else
    lua_pushnil(L);
  return 1;
}

static int op_make_layout_like(lua_State *L) {
  lnt_composed a;
  arg_block(L, 1, &a);
  LNT_LUA_CALL(L, lnt_make_layout_like, &a.inner, &a.inner);
  return lnt_lua_push_layout(L, &a.inner);
}

static int op_with_shape(lua_State *L, lnt_composed *a) {
  lnt_tuple shape;
  lnt_lua_arg_shape(L, 2, &shape);
  LNT_LUA_CALL(L, lnt_with_shape, &a->inner, &a->inner, &shape);
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

static int op_filter_zeros(lua_State *L, lnt_composed *a) {
  lnt_filter_zeros(&a->inner, &a->inner);
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

static int op_simplify(lua_State *L, lnt_composed *a) {
  lnt_tuple profile;
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.with_tuple, &a->inner, &a->inner,
               lnt_lua_arg_optional(L, 2, &profile));
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

static int op_range_of_modes(lua_State *L, lnt_composed *a) {
  const int begin = lnt_lua_arg_int(L, 2), end = lnt_lua_arg_int(L, 3);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.with_range, &a->inner, &a->inner, begin, end);
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

static int op_select_modes(lua_State *L, lnt_composed *a) {
  lnt_tuple list;
  int modes[LNT_MAX_LEAVES];
  lnt_lua_arg_coordinate(L, 2, &list);
  for (int i = 0; i < list.leaves; i++) {
    modes[i] = (int)list.value[i];
    if (list.is_free[i] || modes[i] != list.value[i] || lnt_tuple_depth(&list) > 1)
      lnt_lua_raise(L, "select_modes: %s is not a list of mode numbers",
                    lnt_tuple_brief(&list).text);
  }
  LNT_LUA_CALL(L, lnt_select_modes, &a->inner, &a->inner, modes, list.leaves);
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

/* The functions take the coordinate first, as CuTe does, and the methods take it second. */
static void arg_slice(lua_State *L, lnt_composed *a, lnt_tuple *coordinate) {
  if (lnt_lua_to_composed(L, 1, a)) {
    lnt_lua_arg_coordinate(L, 2, coordinate);
  } else {
    lnt_lua_arg_most(L, 2);
    lnt_lua_arg_tuple(L, 1, coordinate);
    lnt_lua_arg_composed(L, 2, a);
  }
}

static int op_slice(lua_State *L) {
  lnt_composed a;
  lnt_tuple coordinate;
  arg_slice(L, &a, &coordinate);
  if (a.stages == 0)
    LNT_LUA_CALL(L, lnt_slice, &a.inner, &coordinate, &a.inner);
  else
    LNT_LUA_CALL(L, lnt_composed_slice, &a, &coordinate, &coordinate, &a);
  return lnt_lua_push_composed(L, &a);
}

static int op_slice_offset(lua_State *L) {
  lnt_composed a;
  lnt_tuple coordinate;
  arg_slice(L, &a, &coordinate);
  LNT_LUA_CALL(L, lnt_composed_slice, &a, &coordinate, &coordinate, &a);
  return lnt_lua_push_tuple(L, &coordinate);
}

static int op_dice(lua_State *L) {
  lnt_composed a;
  lnt_tuple coordinate;
  arg_slice(L, &a, &coordinate);
  LNT_LUA_CALL(L, lnt_dice, &a.inner, &coordinate, &a.inner);
  return lnt_lua_push_with_inner(L, &a, &a.inner);
}

static int op_with_tiler(lua_State *L, lnt_composed *a) {
  lnt_tiler tiler;
  lnt_lua_arg_tiler(L, 2, &tiler);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.tiling, &a->inner, &a->inner, &tiler);
  return lnt_lua_push_with_inner(L, a, &a->inner);
}

/* A product's block, which takes over the swizzle of argument 2 and leaves it plain. */
static void arg_block_of_product(lua_State *L, lnt_composed *out) {
  lnt_composed copies;
  arg_block(L, 1, out);
  lnt_lua_arg_parse(L, 2);
  if (lnt_lua_to_composed(L, 2, &copies) && copies.stages > 0) {
    LNT_LUA_CALL(L, lnt_swizzle_copies, out, out, &copies);
    lnt_lua_push_layout(L, &copies.inner);
    lua_replace(L, 2);
  }
}

static int op_product(lua_State *L) {
  lnt_composed a;
  arg_block_of_product(L, &a);
  return op_with_tiler(L, &a);
}

static int op_block_with_layout(lua_State *L) {
  lnt_composed a;
  lnt_layout b;
  arg_block_of_product(L, &a);
  lnt_lua_arg_layout(L, 2, &b);
  LNT_LUA_CALL(L, lnt_lua_this_op(L)->calls.binary, &b, &a.inner, &b);
  return lnt_lua_push_with_inner(L, &a, &b);
}

static int op_tile_to_shape(lua_State *L) {
  lnt_composed a;
  lnt_tuple shape, order;
  arg_block(L, 1, &a);
  lnt_lua_arg_shape(L, 2, &shape);
  LNT_LUA_CALL(L, lnt_tile_to_shape, &a.inner, &a.inner, &shape,
               lnt_lua_arg_optional(L, 3, &order));
  return lnt_lua_push_with_inner(L, &a, &a.inner);
}

static int op_nullspace(lua_State *L) {
  lnt_layout a;
  lnt_lua_arg_layout(L, 1, &a);
  LNT_LUA_CALL(L, lnt_nullspace, &a, &a);
  return lnt_lua_push_layout(L, &a);
}

static int op_complement(lua_State *L) {
  lnt_layout a;
  lnt_tuple target;
  lnt_lua_arg_layout(L, 1, &a);
  LNT_LUA_CALL(L, lnt_complement, &a, &a, lnt_lua_arg_optional(L, 2, &target));
  return lnt_lua_push_layout(L, &a);
}

static int op_cast(lua_State *L, lnt_composed *a) {
  const int64_t factor = lnt_lua_arg_integer(L, 2);
  const lnt_lua_op *op = lnt_lua_this_op(L);
  if (a->stages == 0)
    LNT_LUA_CALL(L, op->calls.with_factor, &a->inner, &a->inner, factor);
  else if (op->calls.with_factor == lnt_upcast)
    LNT_LUA_CALL(L, lnt_recast, a, a, 1, factor);
  else
    LNT_LUA_CALL(L, lnt_recast, a, a, factor, 1);
  return lnt_lua_push_composed(L, a);
}

static int op_recast(lua_State *L, lnt_composed *a) {
  const int64_t old_width = lnt_lua_arg_integer(L, 2);
  LNT_LUA_CALL(L, lnt_recast, a, a, old_width, lnt_lua_arg_integer(L, 3));
  return lnt_lua_push_composed(L, a);
}

static int op_local_tile(lua_State *L, lnt_composed *a) {
  lnt_tiler tiler;
  lnt_tuple coordinate, projection, origin;
  lnt_lua_arg_tiler(L, 2, &tiler);
  lnt_lua_arg_tuple(L, 3, &coordinate);
  LNT_LUA_CALL(L, lnt_local_tile, a, &origin, a, &tiler, &coordinate,
               lnt_lua_arg_optional(L, 4, &projection));
  lnt_lua_push_composed(L, a);
  lnt_lua_push_tuple(L, &origin);
  return 2;
}

static int op_local_partition(lua_State *L, lnt_composed *a) {
  lnt_layout threads;
  lnt_tuple projection, origin;
  lnt_lua_arg_layout(L, 2, &threads);
  const int64_t thread = lnt_lua_arg_integer(L, 3);
  LNT_LUA_CALL(L, lnt_local_partition, a, &origin, a, &threads, thread,
               lnt_lua_arg_optional(L, 4, &projection));
  lnt_lua_push_composed(L, a);
  lnt_lua_push_tuple(L, &origin);
  return 2;
}

static int op_make_layout_tv(lua_State *L) {
  lnt_layout threads, values, tv;
  lnt_tuple tile;
  lnt_lua_arg_layout(L, 1, &threads);
  lnt_lua_arg_layout(L, 2, &values);
  LNT_LUA_CALL(L, lnt_make_layout_tv, &tile, &tv, &threads, &values);
  lnt_lua_push_tuple(L, &tile);
  lnt_lua_push_layout(L, &tv);
  return 2;
}

static int op_lower(lua_State *L, lnt_composed *a) {
  const char *name = lnt_lua_string(L, 2, "lower: the name");
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  size_t length = LUAL_BUFFERSIZE - 1; /* A guess, which mostly saves a second pass. */
  for (size_t room = 0; room <= length;) {
    room = length + 1;
    LNT_LUA_CALL(L, lnt_lower, luaL_prepbuffsize(&buffer, room), room, &length, a, name);
  }
  luaL_pushresultsize(&buffer, length);
  return 1;
}

void lnt_lua_open_algebra(lua_State *L) {
  static const lnt_lua_op ops[] = {
      {"eval", LNT_LUA_ANY_NUMBER, .of_layout = lnt_lua_eval},
      {"stride", 1, .function = op_stride},
      {"leaves", 1, .of_layout = op_leaves},
      {"inner", 1, .of_layout = op_inner},
      {"with_inner", 2, .of_layout = op_with_inner},
      {"cosize", 1, .of_layout = op_cosize},
      {"range", 1, .of_layout = op_range},
      {"is_injective", 1, .of_layout = op_question, .calls.question = lnt_composed_injective},
      {"is_contiguous", 1, .of_layout = op_question, .calls.question = lnt_composed_contiguous},
      {"overlaps", 3, .of_layout = op_overlaps},
      {"axes", 1, .of_layout = op_axes},
      {"axis", 2, .of_layout = op_axis},
      {"mode", LNT_LUA_ANY_NUMBER, .of_layout = op_mode},
      {"flatten", 1, .function = op_flatten},
      {"unflatten", 2, .function = op_unflatten},
      {"leading_dim", 2, .function = op_leading_dim},
      {"make_layout_like", 1, .function = op_make_layout_like},
      {"append", 2, .function = op_block_with_layout, .calls.binary = lnt_append},
      {"prepend", 2, .function = op_block_with_layout, .calls.binary = lnt_prepend},
      {"group", 3, .of_layout = op_range_of_modes, .calls.with_range = lnt_group},
      {"take", 3, .of_layout = op_range_of_modes, .calls.with_range = lnt_take},
      {"select_modes", LNT_LUA_ANY_NUMBER, .of_layout = op_select_modes},
      {"slice", LNT_LUA_ANY_NUMBER, .function = op_slice},
      {"slice_offset", LNT_LUA_ANY_NUMBER, .function = op_slice_offset},
      {"dice", LNT_LUA_ANY_NUMBER, .function = op_dice},
      {"coalesce", 2, .of_layout = op_simplify, .calls.with_tuple = lnt_coalesce},
      {"filter", 2, .of_layout = op_simplify, .calls.with_tuple = lnt_filter},
      {"filter_zeros", 1, .of_layout = op_filter_zeros},
      {"nullspace", 1, .function = op_nullspace},
      {"with_shape", 2, .of_layout = op_with_shape},
      {"complement", 2, .function = op_complement},
      {"logical_divide", 2, .of_layout = op_with_tiler, .calls.tiling = lnt_logical_divide},
      {"zipped_divide", 2, .of_layout = op_with_tiler, .calls.tiling = lnt_zipped_divide},
      {"tiled_divide", 2, .of_layout = op_with_tiler, .calls.tiling = lnt_tiled_divide},
      {"flat_divide", 2, .of_layout = op_with_tiler, .calls.tiling = lnt_flat_divide},
      {"logical_product", 2, .function = op_product, .calls.tiling = lnt_logical_product},
      {"zipped_product", 2, .function = op_product, .calls.tiling = lnt_zipped_product},
      {"tiled_product", 2, .function = op_product, .calls.tiling = lnt_tiled_product},
      {"flat_product", 2, .function = op_product, .calls.tiling = lnt_flat_product},
      {"blocked_product", 2, .function = op_block_with_layout, .calls.binary = lnt_blocked_product},
      {"raked_product", 2, .function = op_block_with_layout, .calls.binary = lnt_raked_product},
      {"tile_to_shape", 3, .function = op_tile_to_shape},
      {"local_tile", 4, .of_layout = op_local_tile},
      {"local_partition", 4, .of_layout = op_local_partition},
      {"make_layout_tv", 2, .function = op_make_layout_tv},
      {"upcast", 2, .of_layout = op_cast, .calls.with_factor = lnt_upcast},
      {"downcast", 2, .of_layout = op_cast, .calls.with_factor = lnt_downcast},
      {"recast", 3, .of_layout = op_recast},
      {"lower", 2, .of_layout = op_lower},
      {0}};
  lnt_lua_open_layout(L);
  lnt_lua_open_tuple(L);
  lnt_lua_open_swizzle(L);
  lnt_lua_open_shape(L);
  lnt_lua_open_access(L);
  lnt_lua_set_function(L, "on_extents", lnt_lua_on_extents);
  lnt_lua_export_ops(L, ops, true);
}
