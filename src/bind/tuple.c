/* Tuples and tilers, which are nested Lua lists, and the placeholder lt.all.
 *
 * Any list is accepted. Those that the algebra returns also print and compare by value. */
#include "bind/algebra.h"

#include <stdio.h>
#include <string.h>

/* Their addresses are the registry's keys for the placeholder and two metatables. */
static const char placeholder = '_', tuple_class = '(', tiler_class = '<';

static bool is_placeholder(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA)
    return false;
  index = lua_absindex(L, index);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &placeholder);
  const bool matches = lua_rawequal(L, index, -1);
  lua_pop(L, 1);
  return matches;
}

static bool to_integer(lua_State *L, int index, int64_t *out) {
  int exact = 0;
  *out = lua_tointegerx(L, index, &exact);
  return exact && lua_type(L, index) == LUA_TNUMBER;
}

/* The value at index is the argument, or something inside it. */
static _Noreturn void raise_expected(lua_State *L, int argument, int index, const char *expected) {
  char what[96];
  snprintf(what, sizeof what, "%s: %sargument %d", lnt_lua_this_op(L)->name,
           index == argument ? "" : "an entry of ", argument);
  lnt_lua_expected(L, index, what, expected);
}

void lnt_lua_arg_expected(lua_State *L, int index, const char *expected) {
  raise_expected(L, index, index, expected);
}

int64_t lnt_lua_arg_integer(lua_State *L, int index) {
  int64_t value;
  if (!to_integer(L, index, &value))
    lnt_lua_arg_expected(L, index, "an integer");
  return value;
}

int lnt_lua_arg_int(lua_State *L, int index) {
  const int64_t value = lnt_lua_arg_integer(L, index);
  if (value < INT_MIN || value > INT_MAX)
    lnt_lua_arg_expected(L, index, "a mode or axis number");
  return (int)value;
}

/* Whether the table at index is what a kernel's function has for a tile. */
static bool is_traced(lua_State *L, int index) {
  const int top = lua_gettop(L);
  const bool matches = luaL_getmetafield(L, index, "__name") == LUA_TSTRING &&
                       strcmp(lua_tostring(L, -1), "lunatile.Tile") == 0;
  lua_settop(L, top);
  return matches;
}

/* The length of the table at index, which must be a list that a draft has room to start. */
static int list_length(lua_State *L, int argument, int index, int leaves, int depth) {
  const char *name = lnt_lua_this_op(L)->name;
  if (depth >= LNT_MAX_DEPTH)
    lnt_lua_raise(L, "%s: argument %d is cyclic, or passes the depth limit of %d", name, argument,
                  LNT_MAX_DEPTH);
  luaL_checkstack(L, 4, name);
  if (is_traced(L, index))
    lnt_lua_raise(L,
                  "%s: the layout algebra runs while tracing, so argument %d cannot hold a traced "
                  "value: x:shape() gives a tile's sizes, and `//` and `%%` split a traced index",
                  name, argument);
  const lua_Unsigned length = lua_rawlen(L, index);
  if (length + (lua_Unsigned)leaves > LNT_MAX_LEAVES)
    lnt_lua_raise(L, "%s: argument %d is cyclic, or passes the limit of %d leaves", name, argument,
                  LNT_MAX_LEAVES);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (!lua_isinteger(L, -2) || (lua_Unsigned)lua_tointeger(L, -2) - 1 >= length)
      raise_expected(L, argument, lua_absindex(L, -2), "keyed by its place in a list");
  if (length == 0)
    lnt_lua_raise(L, "%s: argument %d has an empty table, but a tuple needs at least one entry",
                  name, argument);
  return (int)length;
}

static void add_tuple(lua_State *L, int argument, int index, lnt_tuple *draft, int depth) {
  int64_t value;
  if (to_integer(L, index, &value)) {
    lnt_tuple_push(draft, value, false);
  } else if (lua_istable(L, index)) {
    const int first = draft->leaves, length = list_length(L, argument, index, first, depth);
    for (int i = 1; i <= length; i++) {
      lua_rawgeti(L, index, i);
      add_tuple(L, argument, lua_gettop(L), draft, depth + 1);
      lua_pop(L, 1);
    }
    lnt_nesting_wrap(&draft->nesting, first, draft->leaves);
  } else if (is_placeholder(L, index)) {
    lnt_tuple_push(draft, 0, true);
  } else {
    raise_expected(L, argument, index, "an integer or a list");
  }
}

void lnt_lua_arg_tuple(lua_State *L, int index, lnt_tuple *out) {
  out->leaves = 0;
  add_tuple(L, index, index, out, 0);
  LNT_LUA_CALL(L, lnt_tuple_finish, out, out);
}

void lnt_lua_arg_shape(lua_State *L, int index, lnt_tuple *out) {
  lnt_composed composed;
  if (lua_type(L, index) == LUA_TSTRING)
    lnt_lua_arg_composed(L, index, &composed);
  else if (!lnt_lua_to_composed(L, index, &composed)) {
    lnt_lua_arg_tuple(L, index, out);
    return;
  }
  lnt_layout_shape(out, &composed.inner);
}

const lnt_tuple *lnt_lua_arg_optional(lua_State *L, int index, lnt_tuple *storage) {
  if (lua_isnoneornil(L, index))
    return NULL;
  lnt_lua_arg_tuple(L, index, storage);
  return storage;
}

void lnt_lua_arg_coordinate(lua_State *L, int first, lnt_tuple *out) {
  const int last = lua_gettop(L);
  if (last <= first) {
    lnt_lua_arg_tuple(L, first, out);
    return;
  }
  out->leaves = 0;
  for (int index = first; index <= last; index++)
    add_tuple(L, index, index, out, 1);
  lnt_nesting_wrap(&out->nesting, 0, out->leaves);
  LNT_LUA_CALL(L, lnt_tuple_finish, out, out);
}

static void add_tiler(lua_State *L, int argument, int index, lnt_tiler *draft, int depth) {
  int64_t value;
  lnt_layout layout;
  if (lnt_lua_to_layout(L, index, &layout)) {
    lnt_tiler_add_layout(draft, &layout);
  } else if (to_integer(L, index, &value)) {
    lnt_tiler_push(draft, LNT_ENTRY_INTEGER, value);
  } else if (lua_istable(L, index)) {
    const int first = draft->entries.leaves, length = list_length(L, argument, index, first, depth);
    for (int i = 1; i <= length; i++) {
      lua_rawgeti(L, index, i);
      add_tiler(L, argument, lua_gettop(L), draft, depth + 1);
      lua_pop(L, 1);
    }
    lnt_draft_wrap(&draft->entries, first);
  } else if (is_placeholder(L, index)) {
    lnt_tiler_push(draft, LNT_ENTRY_FREE, 0);
  } else if (lua_type(L, index) == LUA_TSTRING) {
    lnt_tiler parsed;
    LNT_LUA_CALL(L, lnt_tiler_parse, &parsed, lnt_lua_string(L, index, "the text"));
    lnt_tiler_add_part(draft, &parsed, lnt_layout_whole(&parsed.entries));
  } else {
    raise_expected(L, argument, index, "a tiler: a plain layout, an integer, lt.all or a list");
  }
}

void lnt_lua_arg_tiler(lua_State *L, int index, lnt_tiler *out) {
  out->entries.leaves = 0;
  add_tiler(L, index, index, out, 0);
  LNT_LUA_CALL(L, lnt_tiler_check, out);
}

static void push_list(lua_State *L, int length, const char *class) {
  luaL_checkstack(L, 4, "a tuple");
  lua_createtable(L, length, 0);
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  lua_setmetatable(L, -2);
}

static void push_leaf(lua_State *L, int64_t value, bool is_free) {
  if (is_free)
    lua_rawgetp(L, LUA_REGISTRYINDEX, &placeholder);
  else
    lua_pushinteger(L, value);
}

static void push_tuple_part(lua_State *L, const lnt_tuple *tuple, lnt_part part) {
  if (!lnt_part_is_tuple(part)) {
    push_leaf(L, tuple->value[part.first], tuple->is_free[part.first]);
    return;
  }
  lnt_modes modes;
  lnt_part_modes(&modes, part);
  push_list(L, modes.count, &tuple_class);
  for (int mode = 0; mode < modes.count; mode++) {
    push_tuple_part(L, tuple, modes.at[mode]);
    lua_rawseti(L, -2, mode + 1);
  }
}

int lnt_lua_push_tuple(lua_State *L, const lnt_tuple *tuple) {
  push_tuple_part(L, tuple, lnt_tuple_whole(tuple));
  return 1;
}

static void push_tiler_part(lua_State *L, const lnt_tiler *tiler, lnt_part part) {
  if (lnt_tiler_is_list(tiler, part)) {
    lnt_modes entries;
    lnt_part_modes(&entries, part);
    push_list(L, entries.count, &tiler_class);
    for (int mode = 0; mode < entries.count; mode++) {
      push_tiler_part(L, tiler, entries.at[mode]);
      lua_rawseti(L, -2, mode + 1);
    }
  } else if (tiler->entry[part.first] == LNT_ENTRY_LAYOUT) {
    lnt_layout layout;
    lnt_tiler_entry(&layout, tiler, part);
    lnt_lua_push_layout(L, &layout);
  } else {
    push_leaf(L, tiler->entries.extent[part.first], tiler->entry[part.first] == LNT_ENTRY_FREE);
  }
}

int lnt_lua_push_tiler(lua_State *L, const lnt_tiler *tiler) {
  push_tiler_part(L, tiler, lnt_layout_whole(&tiler->entries));
  return 1;
}

static int tuple_tostring(lua_State *L) {
  lnt_tuple tuple;
  lnt_lua_arg_tuple(L, 1, &tuple);
  const size_t length = lnt_tuple_print(NULL, 0, &tuple);
  luaL_Buffer buffer;
  lnt_tuple_print(luaL_buffinitsize(L, &buffer, length + 1), length + 1, &tuple);
  luaL_pushresultsize(&buffer, length);
  return 1;
}

static int tiler_tostring(lua_State *L) {
  lnt_tiler tiler;
  lnt_lua_arg_tiler(L, 1, &tiler);
  const size_t length = lnt_tiler_print(NULL, 0, &tiler);
  luaL_Buffer buffer;
  lnt_tiler_print(luaL_buffinitsize(L, &buffer, length + 1), length + 1, &tiler);
  luaL_pushresultsize(&buffer, length);
  return 1;
}

/* core.tiler(value): the tiler with all of its text parsed, as a value that prints. */
static int parsed_tiler(lua_State *L) {
  lnt_tiler tiler;
  lnt_lua_arg_tiler(L, 1, &tiler);
  LNT_LUA_CALL(L, lnt_layout_need_offsets, &tiler.entries);
  return lnt_lua_push_tiler(L, &tiler);
}

/* The other list may be any table, so this raises nothing. `budget` ends a cycle. */
static bool lists_equal(lua_State *L, int a, int b, int *budget) {
  if (!lua_istable(L, a) || !lua_istable(L, b))
    return !lua_istable(L, a) && !lua_istable(L, b) && lua_compare(L, a, b, LUA_OPEQ);
  const lua_Unsigned length = lua_rawlen(L, a);
  bool equal = length == lua_rawlen(L, b) && --*budget >= 0 && lua_checkstack(L, 4);
  for (lua_Unsigned i = 1; equal && i <= length; i++) {
    lua_rawgeti(L, a, (lua_Integer)i);
    lua_rawgeti(L, b, (lua_Integer)i);
    equal = lists_equal(L, lua_gettop(L) - 1, lua_gettop(L), budget);
    lua_pop(L, 2);
  }
  return equal;
}

static int list_equal(lua_State *L) {
  int budget = LNT_MAX_LEAVES * LNT_MAX_DEPTH;
  lua_pushboolean(L, lists_equal(L, 1, 2, &budget));
  return 1;
}

static int placeholder_tostring(lua_State *L) {
  lua_pushliteral(L, "_");
  return 1;
}

static void open_list_class(lua_State *L, const char *class, const lnt_lua_op *metamethods) {
  lua_newtable(L);
  lnt_lua_set_ops(L, metamethods);
  lua_rawsetp(L, LUA_REGISTRYINDEX, class);
}

void lnt_lua_open_tuple(lua_State *L) {
  static const lnt_lua_op tuple_metamethods[] = {
      {"__tostring", 1, .function = tuple_tostring}, {"__eq", 2, .function = list_equal}, {0}};
  static const lnt_lua_op tiler_metamethods[] = {
      {"__tostring", 1, .function = tiler_tostring}, {"__eq", 2, .function = list_equal}, {0}};
  static const lnt_lua_op functions[] = {{"tiler", 1, .function = parsed_tiler}, {0}};
  open_list_class(L, &tuple_class, tuple_metamethods);
  open_list_class(L, &tiler_class, tiler_metamethods);
  lnt_lua_set_ops(L, functions);

  luaL_getsubtable(L, -1, "algebra");
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &placeholder) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newuserdatauv(L, 0, 0);
    luaL_newmetatable(L, "lunatile.All");
    lnt_lua_set_function(L, "__tostring", placeholder_tostring);
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &placeholder);
  }
  lua_setfield(L, -2, "all");
  lua_pop(L, 1);
}
