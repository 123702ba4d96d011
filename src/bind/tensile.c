/* Tensile's Exact entries to and from Lua tables. */
#include "bind/tensile.h"

#include "bind/plan.h"
#include "problem/tensile.h"

#include <stdio.h>
#include <string.h>

/* Each reader leaves on the stack the userdata that its result points into. */
enum { STACK_ROOM = 64 };

static lnt_tensile_list read_list(lua_State *L, int index, const char *what) {
  index = lua_absindex(L, index);
  const int count = lnt_lua_list_length(L, index, what, LNT_TENSILE_MAX_LIST);
  int64_t *values = lua_newuserdatauv(L, (size_t)count * sizeof *values, 0);
  for (int i = 0; i < count; i++) {
    char entry[64];
    snprintf(entry, sizeof entry, "%s[%d]", what, i + 1);
    values[i] = lnt_lua_integer_at(L, index, i + 1, entry);
  }
  return (lnt_tensile_list){values, count};
}

static lnt_tensile_list read_list_field(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) == LUA_TNIL)
    return (lnt_tensile_list){NULL, 0};
  return read_list(L, -1, key);
}

static lnt_tensile_pads read_pads_field(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) == LUA_TNIL)
    return (lnt_tensile_pads){NULL, 0};
  const int list = lua_gettop(L), count = lnt_lua_list_length(L, list, key, LNT_TENSILE_MAX_LIST);
  lnt_tensile_pad *pads = lua_newuserdatauv(L, (size_t)count * sizeof *pads, 0);
  for (int i = 0; i < count; i++) {
    char what[32];
    snprintf(what, sizeof what, "%s[%d]", key, i + 1);
    lua_rawgeti(L, list, i + 1);
    const lnt_tensile_list pad = read_list(L, -1, what);
    if (pad.count != 4)
      lnt_lua_raise(L, "%s must be {anchor, summation, padStart, padEnd}, got %d values", what,
                    pad.count);
    pads[i] = (lnt_tensile_pad){pad.values[0], pad.values[1], pad.values[2], pad.values[3]};
    lua_pop(L, 2);
  }
  return (lnt_tensile_pads){pads, count};
}

/* -1 if the key is absent. */
static int64_t read_count_field(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) == LUA_TNIL)
    return -1;
  const int64_t count = lnt_lua_integer(L, -1, key);
  if (count < 0)
    lnt_lua_expected(L, -1, key, "at least 0");
  return count;
}

/* A ProblemType has many other keys, so unknown ones are ignored, as in Tensile. */
static void read_type(lua_State *L, int table, lnt_tensile_type *type) {
  if (!lua_istable(L, table))
    lnt_lua_expected(L, table, "the ProblemType", "a table");
  *type = (lnt_tensile_type){.size = sizeof *type};
  type->is_gemm = lua_getfield(L, table, "OperationType") != LUA_TNIL &&
                  strcmp(lnt_lua_string(L, -1, "OperationType"), "GEMM") == 0;
  const int64_t leading = read_count_field(L, table, "NumIndicesLD");
  if (type->is_gemm && leading >= 0 && leading != LNT_TENSILE_LEADING_DIMENSIONS)
    lnt_lua_expected(L, -1, "a GEMM's NumIndicesLD", "4");
  type->total_indices = read_count_field(L, table, "TotalIndices");
  type->indices_c = read_count_field(L, table, "NumIndicesC");
  type->assignments[LNT_TENSILE_A] = read_list_field(L, table, "IndexAssignmentsA");
  type->assignments[LNT_TENSILE_B] = read_list_field(L, table, "IndexAssignmentsB");
  type->assignments_ld = read_list_field(L, table, "IndexAssignmentsLD");
  type->zero_pad[LNT_TENSILE_A] = read_pads_field(L, table, "ZeroPadA");
  type->zero_pad[LNT_TENSILE_B] = read_pads_field(L, table, "ZeroPadB");
}

static void check_field_names(lua_State *L, int table) {
  if (!lua_istable(L, table))
    lnt_lua_expected(L, table, "the Exact dict", "a table");
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 2)) {
    luaL_tolstring(L, -2, NULL);
    const char *name = lnt_lua_string(L, -1, "a field's name");
    LNT_LUA_CALL(L, lnt_tensile_check_field_name, name);
  }
}

static void set_list(lua_State *L, const char *key, lnt_tensile_list list) {
  if (list.values) {
    lnt_lua_push_integers(L, list.values, list.count);
    lua_setfield(L, -2, key);
  }
}

void lnt_lua_push_tensile_pads(lua_State *L, lnt_tensile_pads pads) {
  lua_createtable(L, pads.count, 0);
  for (int i = 0; i < pads.count; i++) {
    const lnt_tensile_pad pad = pads.entries[i];
    lnt_lua_push_integers(L, (int64_t[]){pad.anchor, pad.summation, pad.start, pad.end}, 4);
    lua_rawseti(L, -2, i + 1);
  }
}

/* The fields are read, and the ProblemType is the second argument. */
static int push_resolved(lua_State *L, const lnt_tensile_fields *fields, bool is_map) {
  const bool is_typed = !is_map || !lua_isnil(L, 2);
  lnt_tensile_type type;
  if (is_typed)
    read_type(L, 2, &type);
  lnt_tensile_entry entry;
  LNT_LUA_CALL(L, lnt_tensile_resolve, &entry, fields, is_typed ? &type : NULL, is_map);
  lua_newtable(L);
  set_list(L, "sizes", entry.exact.sizes);
  for (int tensor = LNT_TENSILE_A; tensor <= LNT_TENSILE_D; tensor++)
    set_list(L, lnt_tensile_field_keys[tensor], entry.exact.strides[tensor]);
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
    lnt_lua_push_tensile_pads(L, entry.exact.zero_pad[input]);
    lua_setfield(L, -2, input == LNT_TENSILE_A ? "zeroPadA" : "zeroPadB");
  }
  return 1;
}

static int tensile_exact_list(lua_State *L) {
  lua_settop(L, 2);
  luaL_checkstack(L, STACK_ROOM, NULL);
  const lnt_tensile_fields fields = {.size = sizeof fields, .sizes = read_list(L, 1, "sizes")};
  return push_resolved(L, &fields, false);
}

static int tensile_exact_dict(lua_State *L) {
  lua_settop(L, 2);
  luaL_checkstack(L, STACK_ROOM, NULL);
  check_field_names(L, 1);
  lnt_tensile_fields fields = {.size = sizeof fields};
  for (int i = 0; i < LNT_TENSILE_FIELDS; i++)
    *lnt_tensile_field(&fields, i) = read_list_field(L, 1, lnt_tensile_field_keys[i]);
  push_resolved(L, &fields, true);
  lua_getfield(L, 1, "count"); /* Only an annotation, so any value passes through. */
  lua_setfield(L, -2, "count");
  return 1;
}

void lnt_lua_open_tensile(lua_State *L) {
  static const lnt_lua_function functions[] = {
      {"exact_list", tensile_exact_list, 2}, {"exact_dict", tensile_exact_dict, 2}, {0}};
  lnt_lua_set_guarded(L, functions, NULL);
  lnt_lua_open_tensile_problem(L);
}
