/* Sizes and layouts over extents, as lua/lunatile/algebra/extent.lua and dynamic_layout.lua make
 * them. */
#include "bind/reader.h"

#include "bind/layout.h"
#include "bind/plan.h"
#include "support/integer.h"

#include <math.h>
#include <string.h>

enum { MAX_POSTFIX = 65536 };

lnt_lua_reader lnt_lua_reader_new(lua_State *L) {
  if (!lua_checkstack(L, 2 * LUA_MINSTACK))
    lnt_lua_raise(L, "stack overflow");
  lua_newtable(L);
  return (lnt_lua_reader){.L = L, .anchors = lua_gettop(L)};
}

void lnt_lua_anchor(const lnt_lua_reader *reader) {
  lua_rawseti(reader->L, reader->anchors, (lua_Integer)lua_rawlen(reader->L, reader->anchors) + 1);
}

void *lnt_lua_anchored(const lnt_lua_reader *reader, size_t bytes) {
  void *memory = lua_newuserdatauv(reader->L, bytes, 0);
  lnt_lua_anchor(reader);
  return memset(memory, 0, bytes);
}

static bool is_table_of(lua_State *L, int index, const char *class) {
  if (!lua_istable(L, index) || luaL_getmetafield(L, index, "__name") == LUA_TNIL)
    return false;
  const bool is = lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), class) == 0;
  lua_pop(L, 1);
  return is;
}

bool lnt_lua_is_extent(lua_State *L, int index) { return is_table_of(L, index, "lunatile.Extent"); }

/* Of the extent on top of the stack. */
static int64_t bound(lua_State *L, const char *key) {
  return lnt_lua_integer_field(L, -1, key, "a bound of an extent");
}

/* The code's room doubles whenever its count reaches a power of two. */
static void emit(const lnt_lua_reader *reader, lnt_patches *patches, lnt_instruction instruction) {
  if (patches->count == 0 || lnt_int_is_power_of_two(patches->count)) {
    lnt_instruction *code =
        lnt_lua_anchored(reader, lnt_int_max(patches->count, 1) * 2 * sizeof *code);
    patches->code =
        patches->count > 0 ? memcpy(code, patches->code, patches->count * sizeof *code) : code;
  }
  patches->code[patches->count++] = instruction;
}

/* The index of the variable on top of the stack. */
static int read_variable(lnt_lua_reader *reader) {
  lua_State *L = reader->L;
  const lnt_range range = {bound(L, "low"), bound(L, "high"), bound(L, "step")};
  lua_getfield(L, -1, "name");
  const char *name = lnt_lua_string(L, -1, "an extent's name");
  if (range.low < 1 || range.step < 1 || !lnt_range_covers(&range, &range))
    lnt_lua_raise(L, "extent %s cannot range from %s", name, lnt_range_brief(&range).text);
  lnt_extents *extents = &reader->signature.extents;
  int index;
  LNT_LUA_CALL(L, lnt_extents_mention, &index, extents, name, &range);
  if (memcmp(&extents->ranges[index], &range, sizeof range) != 0)
    lnt_lua_raise(L, "two extents are named %s: one is from %s, and the other from %s", name,
                  lnt_range_brief(&extents->ranges[index]).text, lnt_range_brief(&range).text);
  lua_pop(L, 1);
  return index;
}

/* Reads the item of a postfix list that is on top of the stack. */
static lnt_instruction read_instruction(lnt_lua_reader *reader) {
  static const char *const operators[LNT_OP_NUMBER] = {"+", "*", "//", "min", "max"};
  lua_State *L = reader->L;
  if (lnt_lua_is_extent(L, -1))
    return (lnt_instruction){LNT_OP_EXTENT, .value = read_variable(reader)};
  for (int i = 0; i < LNT_OP_NUMBER && lua_type(L, -1) == LUA_TSTRING; i++)
    if (strcmp(lua_tostring(L, -1), operators[i]) == 0)
      return (lnt_instruction){.opcode = (lnt_opcode)i};
  return (lnt_instruction){LNT_OP_NUMBER, .value = lnt_lua_integer(L, -1, "a term of an extent")};
}

/* Emits the code of the extent on top of the stack. */
static void read_expression(lnt_lua_reader *reader, const char *what, lnt_patches *patches) {
  lua_State *L = reader->L;
  lua_getfield(L, -1, "postfix");
  const int count = lnt_lua_list_length(L, -1, "the terms of an extent", MAX_POSTFIX);
  int depth = 0;
  for (int i = 1; i <= count && (i == 1 || depth > 0); i++) {
    lua_rawgeti(L, -1, i);
    const lnt_instruction next = read_instruction(reader);
    lua_pop(L, 1);
    depth += next.opcode >= LNT_OP_NUMBER ? 1 : -1;
    if (depth > LNT_MAX_PATCH_DEPTH)
      lnt_lua_raise(L, "%s is an expression nested more than %d deep", what, LNT_MAX_PATCH_DEPTH);
    emit(reader, patches, next);
  }
  if (depth != 1)
    lnt_lua_raise(L, "%s is no well-formed expression", what);
  lua_pop(L, 1);
}

/* A float may round a value, but neither overflow nor saturate. */
static bool holds(int kind, int64_t value) {
  if (kind == LNT_PATCH_LEAF)
    return value >= 0;
  char element[LNT_MAX_TYPE_BYTES];
  lnt_patch_store(element, kind, value);
  const lnt_scalar stored = lnt_scalar_load((lnt_type)kind, element);
  return stored.is_integer ? stored.integer == value
                           : fabs(stored.real - (double)value) <= fabs((double)value) / 8;
}

lnt_range lnt_lua_size(lnt_lua_reader *reader, const char *what, lnt_lua_template into, void *place,
                       int kind) {
  lua_State *L = reader->L;
  const bool varies = lnt_lua_is_extent(L, -1);
  lnt_range range = {.step = 1};
  range.low = varies ? bound(L, "low") : lnt_lua_integer(L, -1, what);
  range.high = varies ? bound(L, "high") : range.low;
  if (!holds(kind, range.low) || !holds(kind, range.high))
    lnt_lua_raise(L, "%s is from %s, which %s cannot hold", what, lnt_range_brief(&range).text,
                  kind == LNT_PATCH_LEAF ? "a layout's extent" : lnt_type_name((lnt_type)kind));
  if (varies) {
    read_expression(reader, what, into.patches);
    emit(reader, into.patches,
         (lnt_instruction){LNT_OP_STORE, kind, (char *)place - (char *)into.bytes});
  } else {
    lnt_patch_store(place, kind, range.low);
  }
  lua_pop(L, 1);
  return range;
}

void lnt_lua_sizes(lnt_lua_reader *reader, const char *what, lnt_lua_template into, void *array,
                   int count, int64_t least) {
  lua_State *L = reader->L;
  if (lnt_lua_list_length(L, -1, what, count) != count)
    lnt_lua_raise(L, "%s must be a list of %d sizes", what, count);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, -1, i + 1);
    const int64_t low = lnt_lua_size(reader, what, into, (int64_t *)array + i, LNT_I64).low;
    if (low < least)
      lnt_lua_raise(L, "%s must be at least %" PRId64 ", but one may be %" PRId64, what, least,
                    low);
  }
  lua_pop(L, 1);
}

void lnt_lua_sized_layout(lnt_lua_reader *reader, const char *what, lnt_lua_template into,
                          lnt_composed *place) {
  lua_State *L = reader->L;
  const int layout = lua_gettop(L);
  const bool varies = is_table_of(L, layout, "lunatile.DynamicLayout");
  if (varies)
    lua_getfield(L, layout, "highest");
  lnt_lua_composed(L, -1, what, place);
  if (varies) {
    lnt_layout *inner = &place->inner;
    lua_getfield(L, layout, "extents");
    lnt_lua_sizes(reader, "a layout's extents", into, inner->extent, inner->leaves, 0);
    lua_getfield(L, layout, "strides");
    lnt_lua_sizes(reader, "a layout's strides", into, inner->stride, inner->leaves, -INT64_MAX);
    if (place->stages > 0 && lua_getfield(L, layout, "offset") != LUA_TNIL)
      lnt_lua_size(reader, "a layout's offset", into, &place->stage[0].offset, LNT_I64);
  }
  lua_settop(L, layout - 1);
}
