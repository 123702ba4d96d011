/* The inner loops that bring elements from nested lists and files, and take them back to lists. */
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "problem/scalar.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LEVELS = 64, BATCH = 16 };

/* The arguments that both directions take. Lists have VALUES; elements have bytes there. */
enum { TYPE = 1, SHAPE, VALUES, NAME, CHECK_LIST };

/* A walk through nested lists, beside their elements in row-major order. */
typedef struct walk {
  lnt_type type;
  int bits, levels;
  int64_t shape[MOST_LEVELS];
  int64_t place[MOST_LEVELS]; /* The entry that each level has reached. */
  int64_t offset;
} walk;

/* Returns how many bytes the elements take. */
static size_t begin_walk(lua_State *L, walk *self) {
  *self = (walk){.type = lnt_lua_type(L, TYPE, "the type")};
  self->bits = lnt_type_bits(self->type);
  luaL_checktype(L, SHAPE, LUA_TTABLE);
  const lua_Unsigned levels = lua_rawlen(L, SHAPE);
  luaL_argcheck(L, levels >= 1 && levels <= MOST_LEVELS, SHAPE, "too few or too many levels");
  self->levels = (int)levels;
  int64_t count = 1;
  for (int level = 0; level < self->levels; level++) {
    const int64_t size = self->shape[level] = lnt_lua_integer_at(L, SHAPE, level + 1, "a size");
    luaL_argcheck(L, size >= 0 && size <= INT32_MAX && (count *= size) <= INT32_MAX, SHAPE,
                  "a size is out of range");
  }
  luaL_checkstack(L, self->levels + BATCH + LUA_MINSTACK, "nested lists");
  return (size_t)lnt_bytes_before(self->bits, count);
}

/* ---- From lists ---- */

/* Pushes the name of the entry that so many levels lead to, such as values[2][1]. */
static const char *push_place(lua_State *L, const walk *self, int levels) {
  lua_pushvalue(L, NAME);
  for (int level = 0; level < levels; level++) {
    lua_pushfstring(L, "[%I]", (lua_Integer)self->place[level]);
    lua_concat(L, 2);
  }
  return lua_tostring(L, -1);
}

/* Whether the value on top is a table with no metatable and so many entries. If one of their keys
 * is wrong, another entry is missing. */
static bool is_plain_list(lua_State *L, int64_t size) {
  const int list = lua_gettop(L);
  int64_t count = -1;
  if (lua_istable(L, list) && !lua_getmetatable(L, list))
    for (count = 0, lua_pushnil(L); lua_next(L, list); lua_settop(L, list + 1))
      count++;
  lua_settop(L, list);
  return count == size;
}

/* Stores the next few entries of the list on top. A place is named only if its value is refused.
 * All are read before any is stored, since copying a scalar that was just written stalls. */
static void encode_elements(lua_State *L, walk *self, char *elements) {
  const int list = lua_gettop(L), level = self->levels - 1;
  lnt_scalar values[BATCH];
  bool is_scalar[BATCH];
  int count = 0;
  for (; count < BATCH && self->place[level] + count <= self->shape[level]; count++) {
    lua_geti(L, list, self->place[level] + count);
    is_scalar[count] = lnt_lua_to_scalar(L, -1, self->type, &values[count]);
  }
  for (int i = 0; i < count; i++, self->place[level]++, self->offset++) {
    char spare, *element = self->bits < 8 ? &spare : elements + self->offset * (self->bits / 8);
    lnt_error err;
    if (!is_scalar[i] || lnt_scalar_store_checked(self->type, element, values[i], &err) != LNT_OK)
      lnt_lua_encode(L, list + 1 + i, push_place(L, self, self->levels), self->type, element);
    if (self->bits < 8)
      lnt_packed_set(elements, self->bits, self->offset, &spare);
  }
}

static void encode_list(lua_State *L, walk *self, int level, char *elements) {
  const int list = lua_gettop(L);
  if (!is_plain_list(L, self->shape[level])) {
    lua_pushvalue(L, CHECK_LIST);
    lua_pushvalue(L, list);
    lua_pushinteger(L, self->shape[level]);
    push_place(L, self, level);
    lua_call(L, 3, 0);
  }
  for (self->place[level] = 1; self->place[level] <= self->shape[level]; lua_settop(L, list))
    if (level + 1 == self->levels) {
      encode_elements(L, self, elements);
    } else {
      lua_geti(L, list, self->place[level]);
      encode_list(L, self, level + 1, elements);
      self->place[level]++;
    }
}

/* core.encode_lists(type, shape, values, name, check_list) -> bytes */
static int encode_lists(lua_State *L) {
  walk self;
  const size_t bytes = begin_walk(L, &self);
  lnt_lua_string(L, NAME, "the name");
  luaL_checktype(L, CHECK_LIST, LUA_TFUNCTION);
  luaL_Buffer text;
  char *elements = memset(luaL_buffinitsize(L, &text, bytes), 0, bytes);
  lua_pushvalue(L, VALUES);
  encode_list(L, &self, 0, elements);
  lua_pop(L, 1);
  luaL_pushresultsize(&text, bytes);
  return 1;
}

/* ---- To lists ---- */

static void push_list(lua_State *L, walk *self, int level, const void *elements) {
  lua_createtable(L, (int)self->shape[level], 0);
  for (int64_t i = 1; i <= self->shape[level]; i++) {
    if (level + 1 < self->levels)
      push_list(L, self, level + 1, elements);
    else
      lnt_lua_push_scalar(L, self->type, lnt_scalar_get(self->type, elements, self->offset++));
    lua_rawseti(L, -2, i);
  }
}

/* core.decode_lists(type, shape, bytes) -> values */
static int decode_lists(lua_State *L) {
  walk self;
  size_t bytes;
  const char *elements = luaL_checklstring(L, VALUES, &bytes);
  luaL_argcheck(L, bytes == begin_walk(L, &self), VALUES, "they do not fit the shape");
  push_list(L, &self, 0, elements);
  return 1;
}

/* ---- From files ---- */

/* core.read_into(tensor, file) -> true, or nil and why */
static int read_into(lua_State *L) {
  const luaL_Stream *file = luaL_checkudata(L, 2, LUA_FILEHANDLE);
  luaL_argcheck(L, file->closef, 2, "the file is closed");
  size_t bytes;
  void *span = lnt_lua_cpu_span(L, 1, &bytes);
  LNT_LUA_CALL(L, lnt_tensor_check_mutable, lnt_lua_tensor(L, 1, "the tensor"), "the tensor");
  if (bytes > 0 && fread(span, 1, bytes, file->f) < bytes)
    return lnt_lua_push_failure(L, ferror(file->f) ? strerror(errno)
                                                   : "it was truncated while being read");
  lua_pushboolean(L, true);
  return 1;
}

void lnt_lua_open_exchange(lua_State *L) {
  lnt_lua_set_function(L, "encode_lists", encode_lists);
  lnt_lua_set_function(L, "decode_lists", decode_lists);
  lnt_lua_set_function(L, "read_into", read_into);
}
