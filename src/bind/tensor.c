/* The Tensor class, and dev:tensor.
 *
 * Whatever allocates in Lua may run a finalizer, and a script's finalizer may free a tensor. So
 * each function here fetches its tensor after it has allocated, or copies what it needs before. */
#include "bind/layout.h"
#include "bind/runtime.h"
#include "bind/scalar.h"

#include <inttypes.h>
#include <limits.h>

enum { LAYOUT = 1, USER_VALUES = LAYOUT }; /* It is made on first use. */

lnt_tensor *lnt_lua_tensor(lua_State *L, int index, const char *what) {
  return lnt_lua_owned(L, index, LNT_LUA_TENSOR, what, "tensor");
}

static lnt_tensor *self(lua_State *L) { return lnt_lua_tensor(L, 1, "self"); }

lnt_tensor **lnt_lua_new_tensor(lua_State *L) {
  return lnt_lua_new_owner(L, LNT_LUA_TENSOR, USER_VALUES);
}

/* ---- Making and freeing ---- */

void lnt_lua_charge_collector(lua_State *L, size_t buffer_bytes) {
  const size_t kilobytes = (sizeof(lnt_tensor) + buffer_bytes) / 1024;
  if (lua_gc(L, LUA_GCISRUNNING) == 1)
    lua_gc(L, LUA_GCSTEP, kilobytes < INT_MAX ? (int)kilobytes : INT_MAX);
}

static unsigned read_flags(lua_State *L, int index) {
  static const char *const keys[] = {"zero", NULL};
  if (lua_isnoneornil(L, index))
    return 0;
  lnt_lua_keys(L, index, "a tensor's options", keys);
  const int type = lua_getfield(L, index, "zero");
  if (type != LUA_TNIL && type != LUA_TBOOLEAN)
    lnt_lua_expected(L, -1, "zero", "true or false");
  return type == LUA_TNIL || lua_toboolean(L, -1) ? 0 : LNT_TENSOR_UNINITIALIZED;
}

/* A tensor that only takes the place of memory freed since the last allocation adds nothing to what
 * the collector could reclaim, so a loop that frees its own tensors does not pay for collections.
 */
static void collect_before_allocating(lua_State *L, int index, const lnt_device *device,
                                      size_t bytes) {
  const long long freed = device->used_after_allocating - device->used_bytes;
  if (bytes > 0 && freed > 0 && bytes <= (size_t)freed)
    return;
  const bool has_memory = device->info.kind != LNT_DEVICE_OFFLINE;
  lnt_lua_charge_collector(L, has_memory ? bytes : 0);
  if (has_memory && lua_gc(L, LUA_GCISRUNNING) == 1)
    lnt_lua_collect_if_doubled(L, index);
}

void lnt_lua_create_tensor(lua_State *L, int index, lnt_type type, const lnt_composed *layout,
                           unsigned flags) {
  lnt_device *device = lnt_lua_device(L, index);
  lnt_footprint footprint;
  lnt_error err;
  lnt_lua_check(L, lnt_tensor_measure(&footprint, type, layout, &err), &err);
  collect_before_allocating(L, index, device, footprint.bytes);

  lnt_tensor **owner = lnt_lua_new_tensor(L);
  lnt_status status = lnt_tensor_allocate(owner, device, type, layout, &footprint, flags, &err);
  if (status == LNT_ENOMEM) {
    lnt_lua_reclaim(L);
    status = lnt_tensor_allocate(owner, device, type, layout, &footprint, flags, &err);
  }
  lnt_lua_check(L, status, &err);
}

/* dev:tensor(type, layout, options?) */
static int device_tensor(lua_State *L) {
  lnt_lua_device(L, 1);
  const lnt_type type = lnt_lua_type(L, 2, "a tensor's type");
  lnt_composed layout;
  lnt_lua_composed(L, 3, "a tensor's layout", &layout);
  lnt_lua_create_tensor(L, 1, type, &layout, read_flags(L, 4));
  return 1;
}

/* core.check_tensor(type, layout): raises unless a tensor could have them. */
static int check_tensor(lua_State *L) {
  const lnt_type type = lnt_lua_type(L, 1, "a spec's type");
  lnt_composed layout;
  lnt_lua_composed(L, 2, "a spec's layout", &layout);
  lnt_footprint footprint;
  LNT_LUA_CALL(L, lnt_tensor_measure, &footprint, type, &layout);
  return 0;
}

/* t:view(layout, offset?) */
static int tensor_view(lua_State *L) {
  self(L);
  lnt_composed layout;
  lnt_lua_composed(L, 2, "a view's layout", &layout);
  const int64_t shift = lua_isnoneornil(L, 3) ? 0 : lnt_lua_integer(L, 3, "a view's offset");
  lnt_lua_charge_collector(L, 0);
  lnt_tensor **owner = lnt_lua_new_tensor(L);
  const lnt_tensor *tensor = self(L);
  int64_t offset;
  if (__builtin_add_overflow(tensor->offset, shift, &offset))
    lnt_lua_raise(L, "the view's offset %" PRId64 " overflows 64 bits", shift);
  LNT_LUA_CALL(L, lnt_tensor_view, owner, tensor->buffer, tensor->type, &layout, offset);
  return 1;
}

/* core.retyped(tensor, type, layout) */
static int retyped(lua_State *L) {
  const lnt_type type = lnt_lua_type(L, 2, "a view's type");
  lnt_composed layout;
  lnt_lua_composed(L, 3, "a view's layout", &layout);
  lnt_lua_charge_collector(L, 0);
  lnt_tensor **owner = lnt_lua_new_tensor(L);
  LNT_LUA_CALL(L, lnt_tensor_retype, owner, self(L), type, &layout);
  return 1;
}

/* core.overlap(layout, offset, layout, offset) */
static int overlap(lua_State *L) {
  lnt_composed a, b;
  lnt_lua_composed(L, 1, "the first layout", &a);
  lnt_lua_composed(L, 3, "the second layout", &b);
  lua_pushboolean(L, lnt_overlap(&a, lnt_lua_integer(L, 2, "the first offset"), 1, &b,
                                 lnt_lua_integer(L, 4, "the second offset"), 1) != LNT_NO);
  return 1;
}

static int tensor_free(lua_State *L) {
  lnt_tensor *tensor = lnt_lua_disown(L, 1, LNT_LUA_TENSOR, "tensor");
  if (tensor) {
    lnt_device *device = lnt_device_retain(tensor->device);
    lnt_tensor_release(tensor);
    lnt_device_drain(device);
    lnt_device_release(device);
  }
  return 0;
}

/* ---- Describing ---- */

static int tensor_type(lua_State *L) {
  lua_pushstring(L, lnt_type_name(self(L)->type));
  return 1;
}

static int tensor_layout(lua_State *L) {
  const lnt_tensor *tensor = self(L);
  if (lua_getiuservalue(L, 1, LAYOUT) == LUA_TNIL) {
    lnt_composed layout;
    lnt_composed_copy(&layout, &tensor->layout);
    lnt_lua_push_composed(L, &layout);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, LAYOUT);
  }
  return 1;
}

static int tensor_device(lua_State *L) {
  lnt_lua_push_device(L, self(L)->device);
  return 1;
}

static int tensor_offset(lua_State *L) {
  lua_pushinteger(L, self(L)->offset);
  return 1;
}

static int tensor_align(lua_State *L) {
  lua_pushinteger(L, self(L)->align);
  return 1;
}

static int tensor_pointer(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)self(L)->address);
  return 1;
}

static int tensor_tostring(lua_State *L) {
  lnt_tensor *const *owner = luaL_testudata(L, 1, LNT_LUA_TENSOR);
  if (owner && !*owner) {
    lua_pushliteral(L, "tensor (freed)");
    return 1;
  }
  const char *type = lnt_type_name(self(L)->type);
  const lnt_device_label device = lnt_device_label_of(self(L)->device);
  tensor_layout(L);
  lua_pushfstring(L, "tensor %s %s on %s", type, luaL_tolstring(L, -1, NULL), device.text);
  return 1;
}

/* ---- Elements ---- */

/* The offset of the coordinate at index in `part`, which is `whole` or a mode of it. Unlike a
 * layout's own evaluation, it refuses an index beyond the part's size. */
static int64_t offset_in(lua_State *L, int index, const lnt_layout *part, const lnt_layout *whole);

static int64_t offset_in_mode(lua_State *L, int index, const lnt_layout *part, int mode,
                              const lnt_layout *whole) {
  lnt_layout inner;
  LNT_LUA_CALL(L, lnt_layout_mode, &inner, part, mode);
  if (lua_istable(L, index) && lnt_layout_depth(&inner) == 0)
    lnt_lua_raise(L, "the coordinate has a table where %s has the single leaf %s",
                  lnt_layout_brief(whole).text, lnt_layout_brief(&inner).text);
  return offset_in(L, index, &inner, whole);
}

static int64_t offset_in(lua_State *L, int index, const lnt_layout *part, const lnt_layout *whole) {
  if (!lua_istable(L, index)) {
    const int64_t position = lnt_lua_integer(L, index, "a coordinate");
    if (position < 0 || position >= lnt_layout_size(part))
      lnt_lua_raise(L, "coordinate %" PRId64 " is out of bounds for size %" PRId64 " in %s",
                    position, lnt_layout_size(part), lnt_layout_brief(whole).text);
    return lnt_layout_at(part, position);
  }
  const int rank = lnt_layout_rank(part);
  if (lua_rawlen(L, index) != (lua_Unsigned)rank)
    lnt_lua_raise(L, "a coordinate of length %zu does not fit %s, which has rank %d",
                  (size_t)lua_rawlen(L, index), lnt_layout_brief(part).text, rank);
  luaL_checkstack(L, 1, "a nested coordinate");
  int64_t offset = 0;
  for (int mode = 0; mode < rank; mode++) {
    lua_rawgeti(L, index, mode + 1);
    offset += offset_in_mode(L, lua_gettop(L), part, mode, whole);
    lua_pop(L, 1);
  }
  return offset;
}

/* The offset named by `count` arguments after self: one for each mode, one for the whole layout, or
 * none if there is only one element. */
static int64_t read_offset(lua_State *L, const lnt_tensor *tensor, int count) {
  const lnt_layout *layout = &tensor->layout.inner;
  const int rank = lnt_layout_rank(layout);
  int64_t offset = 0;
  if (count == 1)
    offset = offset_in(L, 2, layout, layout);
  else if (count == rank)
    for (int mode = 0; mode < rank; mode++)
      offset += offset_in_mode(L, 2 + mode, layout, mode, layout);
  else if (count != 0 || lnt_layout_size(layout) != 1)
    lnt_lua_raise(L, "got %d coordinates for %s, which has rank %d", count,
                  lnt_layout_brief(layout).text, rank);
  return lnt_composed_outer(&tensor->layout, offset);
}

static _Thread_local lua_Integer reads;

/* core.tensor_reads(): how often this thread has taken a tensor's contents into Lua. */
static int tensor_reads(lua_State *L) {
  lua_pushinteger(L, reads);
  return 1;
}

static int tensor_get(lua_State *L) {
  reads++;
  const lnt_tensor *tensor = self(L);
  const int64_t offset = read_offset(L, tensor, lua_gettop(L) - 1);
  unsigned char element[LNT_MAX_TYPE_BYTES];
  LNT_LUA_WAIT(L, lnt_tensor_get, element, tensor, offset);
  lnt_lua_push_scalar(L, tensor->type, lnt_scalar_load(tensor->type, element));
  return 1;
}

static int tensor_set(lua_State *L) {
  const int value = lua_gettop(L) > 1 ? lua_gettop(L) : 2;
  unsigned char element[LNT_MAX_TYPE_BYTES];
  lnt_lua_encode(L, value, "the value", self(L)->type, element);
  const lnt_tensor *tensor = self(L);
  LNT_LUA_CALL(L, lnt_tensor_set, tensor, read_offset(L, tensor, value - 2), element);
  return 0;
}

/* ---- Spans ---- */

void *lnt_lua_cpu_span(lua_State *L, int index, size_t *bytes) {
  reads++;
  const lnt_tensor *tensor = lnt_lua_tensor(L, index, "the tensor");
  luaL_argcheck(L, tensor->device->info.kind == LNT_DEVICE_CPU, index, "it is not on the CPU");
  *bytes = lnt_tensor_span_bytes(tensor);
  return lnt_pointer(tensor->begin);
}

static int tensor_bytes(lua_State *L) {
  reads++;
  const size_t bytes = lnt_tensor_span_bytes(self(L));
  lnt_stream *stream = lnt_device_stream(self(L)->device);
  if (stream->device->info.kind == LNT_DEVICE_OFFLINE) /* Refuses before a vast string is made. */
    LNT_LUA_CALL(L, lnt_stream_begin_work, stream);
  luaL_Buffer text;
  char *data = luaL_buffinitsize(L, &text, bytes);
  const lnt_tensor *tensor = self(L);
  LNT_LUA_WAIT(L, lnt_tensor_read, data, bytes, tensor);
  luaL_pushresultsize(&text, bytes);
  return 1;
}

static int tensor_set_bytes(lua_State *L) {
  const lnt_tensor *tensor = self(L);
  if (lua_type(L, 2) != LUA_TSTRING)
    lnt_lua_expected(L, 2, "the bytes", "a string");
  size_t bytes;
  const char *data = lua_tolstring(L, 2, &bytes);
  LNT_LUA_WAIT(L, lnt_tensor_write, tensor, data, bytes);
  lua_settop(L, 1);
  return 1;
}

/* core.transfer(destination, source) */
static int transfer(lua_State *L) {
  const lnt_tensor *destination = lnt_lua_tensor(L, 1, "the destination");
  const lnt_tensor *source = lnt_lua_tensor(L, 2, "the source");
  LNT_LUA_WAIT(L, lnt_tensor_transfer, destination, source);
  return 0;
}

void lnt_lua_open_tensor(lua_State *L) {
  static const lnt_lua_function device_methods[] = {{"tensor", device_tensor, 3}, {0}};
  static const lnt_lua_function methods[] = {{"type", tensor_type, 0},
                                             {"layout", tensor_layout, 0},
                                             {"device", tensor_device, 0},
                                             {"offset", tensor_offset, 0},
                                             {"align", tensor_align, 0},
                                             {"pointer", tensor_pointer, 0},
                                             {"view", tensor_view, 2},
                                             {"get", tensor_get, LNT_LUA_ANY_NUMBER},
                                             {"set", tensor_set, LNT_LUA_ANY_NUMBER},
                                             {"bytes", tensor_bytes, 0},
                                             {"set_bytes", tensor_set_bytes, 1},
                                             {"free", tensor_free, 0},
                                             {0}};
  static const luaL_Reg metamethods[] = {
      {"__close", tensor_free}, {"__tostring", tensor_tostring}, {NULL, NULL}};
  lnt_lua_set_function(L, "transfer", transfer);
  lnt_lua_set_function(L, "tensor_reads", tensor_reads);
  lnt_lua_set_function(L, "check_tensor", check_tensor);
  lnt_lua_set_function(L, "retyped", retyped);
  lnt_lua_set_function(L, "overlap", overlap);
  lnt_lua_class(L, "Device", device_methods, NULL);
  lnt_lua_object_class(L, "Tensor", methods, metamethods);
  luaL_getmetatable(L, LNT_LUA_TENSOR);
  lua_setfield(L, -2, "tensor_metatable");
  lnt_lua_open_dlpack(L);
}
