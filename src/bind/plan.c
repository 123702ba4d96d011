/* The Plan class. Calling one is the hot path: on success it makes one pass over the table, and
 * neither looks anything up by name in Lua nor, with few slots, allocates. */
#include "bind/plan.h"

#include "bind/runtime.h"
#include "bind/scalar.h"
#include "bind/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* After the arguments: a bound plan, memory for many slots, and the pair that lua_next yields. */
enum { TABLE = 2, BOUND, ROOM, KEY, VALUE };

enum { TRACING = 1 }; /* The upvalue of a launch. */

typedef struct call {
  const lnt_plan *plan;
  lnt_stream *stream;
  const lnt_tensor *workspace;
  lnt_given *given;       /* An item for each slot. */
  const int64_t *extents; /* NULL, or `stated`. */
  int64_t stated[LNT_MAX_EXTENTS];
  lnt_given few_given[LNT_FEW_SLOTS];
} call;

lnt_plan **lnt_lua_new_plan(lua_State *L) {
  return lnt_lua_new_owner(L, LNT_LUA_PLAN, LNT_LUA_NOTES);
}

lnt_plan *lnt_lua_plan(lua_State *L, int index, const char *what) {
  return lnt_lua_owned(L, index, LNT_LUA_PLAN, what, "plan");
}

static const char *push_slot_names(lua_State *L, const lnt_plan *plan) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (int i = 0; i < plan->slot_count && i <= LNT_FEW_SLOTS; i++) {
    luaL_addstring(&text, i > 0 ? ", " : "");
    luaL_addstring(&text, i < LNT_FEW_SLOTS ? plan->slots[i].name : "...");
  }
  luaL_pushresult(&text);
  return lua_tostring(L, -1);
}

static _Noreturn void raise_unknown_key(lua_State *L, const lnt_plan *plan) {
  lua_pushfstring(L, "one of %s%sstream, workspace%s", push_slot_names(L, plan),
                  plan->slot_count > 0 ? ", " : "", plan->extents.count > 0 ? ", extents" : "");
  lnt_lua_expected(L, KEY, "unknown key in a launch: it", lua_tostring(L, -1));
}

inline void lnt_lua_read_given(lua_State *L, int index, const lnt_owned_slot *slot,
                               lnt_given *out) {
  out->tensor = NULL;
  out->scalar = NULL;
  if (!lnt_slot_is_tensor(slot)) {
    out->number = lnt_lua_scalar(L, index, slot->name, slot->declared.type);
    out->scalar = &out->number;
  } else if (!(out->tensor = lnt_lua_test_owned(L, index, LNT_LUA_TENSOR))) {
    lnt_lua_tensor(L, index, slot->name); /* Which raises the reason. */
  }
}

static inline void read_slot(lua_State *L, call *c, int i, int value) {
  const lnt_owned_slot *slot = &c->plan->slots[i];
  if ((c->given[i].tensor || c->given[i].scalar) && c->plan->roots)
    lnt_lua_raise(L, "%s is given twice", slot->name);
  if (c->given[i].tensor || c->given[i].scalar)
    lnt_lua_raise(L, "%s is given twice: at position %d and by name", slot->name, i + 1);
  lnt_lua_read_given(L, value, slot, &c->given[i]);
}

static bool is_word(const char *key, size_t length, const char *word) {
  return length == strlen(word) && memcmp(key, word, length) == 0;
}

/* ---- Nested tables ---- */

enum { PATH_BYTES = 4 * LNT_MAX_NAME, MOST_NESTING = 32 };

static bool is_plain_table(lua_State *L, int index) {
  if (!lua_istable(L, index))
    return false;
  const bool has_metatable = lua_getmetatable(L, index);
  lua_pop(L, has_metatable);
  return !has_metatable;
}

/* A path that outgrows its buffer is cut, and is then too long to name a slot. */
static size_t append(char *path, size_t length, const char *text, size_t bytes) {
  bytes = bytes < PATH_BYTES - length ? bytes : PATH_BYTES - length;
  memcpy(path + length, text, bytes);
  return length + bytes;
}

static size_t append_key(lua_State *L, int key, char *path, size_t length) {
  char digits[24] = "?";
  size_t bytes = 1;
  const char *text = lua_type(L, key) == LUA_TSTRING ? lua_tolstring(L, key, &bytes) : digits;
  if (lua_isinteger(L, key))
    bytes = (size_t)snprintf(digits, sizeof digits, LUA_INTEGER_FMT, lua_tointeger(L, key));
  return append(path, append(path, length, ".", 1), text, bytes);
}

/* A function's plan notes the constants that it was traced with, by their paths. */
static void check_constant(lua_State *L, const char *path, size_t length) {
  const int value = lua_gettop(L);
  if (lua_getiuservalue(L, 1, LNT_LUA_NOTES) == LUA_TTABLE &&
      lua_getfield(L, -1, "description") == LUA_TTABLE &&
      lua_getfield(L, -1, "notes") == LUA_TTABLE &&
      lua_getfield(L, -1, "constants") == LUA_TTABLE) {
    lua_pushlstring(L, path, length);
    if (lua_rawget(L, -2) != LUA_TNIL && !lua_rawequal(L, -1, value))
      lnt_lua_raise(L,
                    "%.*s is a constant of the plan, and the launch gives another value: only "
                    "tensors and floats in a table may change",
                    (int)length, path);
  }
}

/* Reads the value on top of the stack, whose place the path names. What is neither a tensor nor a
 * float, and names no slot, was a constant when the plan was made. */
static void read_nested(lua_State *L, call *c, char *path, size_t length, int depth) {
  const lnt_plan *plan = c->plan;
  const int value = lua_gettop(L);
  int slot = lnt_slots_find_text(plan->slots, plan->slot_count, path, length);
  if (slot < 0 && is_word(path, length, "out.1"))
    slot = lnt_slots_find(plan->slots, plan->slot_count, "out");
  const bool is_table = is_plain_table(L, value);
  const bool lists_result = is_table && is_word(path, length, "out") && lua_rawlen(L, value) > 0;
  if (slot >= 0 && !(lists_result && lnt_slot_is_tensor(&plan->slots[slot]))) {
    read_slot(L, c, slot, value);
  } else if (is_table) {
    if (depth == MOST_NESTING)
      lnt_lua_raise(L, "the launch's tables nest over %d deep, at %.*s", depth, (int)length, path);
    luaL_checkstack(L, LUA_MINSTACK, "a launch's tables");
    for (lua_pushnil(L); lua_next(L, value); lua_settop(L, value + 1))
      read_nested(L, c, path, append_key(L, value + 1, path, length), depth + 1);
  } else if (lua_type(L, value) == LUA_TNUMBER ? !lua_isinteger(L, value)
                                               : !!lnt_lua_test_owner(L, value, LNT_LUA_TENSOR)) {
    lnt_lua_raise(L, "the launch gives %.*s, which is not a slot of the plan", (int)length, path);
  } else {
    check_constant(L, path, length);
  }
}

/* Out of line, to keep its path off the stack of a launch that needs none. */
__attribute__((noinline)) static void read_under(lua_State *L, call *c, const char *name,
                                                 size_t length) {
  char path[PATH_BYTES];
  read_nested(L, c, path, append(path, 0, name, length), 0);
}

/* ---- The launch's own table ---- */

static inline void read_named(lua_State *L, call *c, int i) {
  if (lua_istable(L, VALUE))
    read_under(L, c, c->plan->slots[i].name, c->plan->slots[i].name_length);
  else
    read_slot(L, c, i, VALUE);
}

static void read_position(lua_State *L, call *c, int64_t position) {
  const lnt_plan *plan = c->plan;
  const int count = plan->roots ? plan->root_count : plan->slot_count;
  if (position < 1 || position > count)
    lnt_lua_raise(L, "the launch has an argument at position %" PRId64 ", but the plan takes %d",
                  position, count);
  if (!plan->roots) {
    read_named(L, c, (int)position - 1);
    return;
  }
  const char *name = plan->slots[plan->roots[position - 1]].name;
  read_under(L, c, name, lnt_root_length(name));
}

static void read_extents(lua_State *L, call *c) {
  const int count = c->plan->extents.count;
  const char *names[LNT_MAX_EXTENTS + 1] = {0};
  for (int i = 0; i < count; i++)
    names[i] = c->plan->listed[i].declared.name;
  lnt_lua_keys(L, VALUE, "a launch's extents", names);
  unsigned found = 0; /* Pushing a name could run a finalizer, and free a tensor that was read. */
  for (lua_pushnil(L); lua_next(L, VALUE); lua_pop(L, 1))
    for (int i = 0; i < count; i++)
      if (strcmp(lua_tostring(L, -2), names[i]) == 0) {
        c->stated[i] = lnt_lua_integer(L, -1, names[i]);
        found |= 1U << i;
      }
  for (int i = 0; i < count; i++)
    if (!(found >> i & 1))
      lnt_lua_raise(L, "a launch must state all of its extents or none, but leaves out %s",
                    names[i]);
  c->extents = c->stated;
}

static void read_pair(lua_State *L, call *c) {
  const lnt_plan *plan = c->plan;
  if (lua_isinteger(L, KEY)) {
    read_position(L, c, lua_tointeger(L, KEY));
    return;
  }
  if (lua_type(L, KEY) != LUA_TSTRING)
    raise_unknown_key(L, plan);

  size_t length;
  const char *key = lua_tolstring(L, KEY, &length);
  const int slot = lnt_slots_find_text(plan->slots, plan->slot_count, key, length);
  if (slot >= 0)
    read_named(L, c, slot);
  else if (is_word(key, length, "stream"))
    c->stream = lnt_lua_stream(L, VALUE, "stream");
  else if (is_word(key, length, "workspace"))
    c->workspace = lnt_lua_tensor(L, VALUE, "workspace");
  else if (is_word(key, length, "extents") && plan->extents.count > 0)
    read_extents(L, c);
  else if (lua_istable(L, VALUE) && lnt_plan_has_root(plan, key))
    read_under(L, c, key, length);
  else
    raise_unknown_key(L, plan);
}

static void make_room(lua_State *L, call *c) {
  c->given = c->few_given;
  if (c->plan->slot_count > LNT_FEW_SLOTS) {
    lua_settop(L, BOUND);
    c->given = lua_newuserdatauv(L, c->plan->slot_count * sizeof *c->given, 0);
  }
}

static void read_arguments(lua_State *L, call *c) {
  c->stream = lnt_device_stream(c->plan->device);
  c->workspace = NULL;
  c->extents = NULL;
  for (int i = 0, count = c->plan->slot_count; i < count; i++) {
    c->given[i].tensor = NULL;
    c->given[i].scalar = NULL;
  }
  for (int top = lua_gettop(L); top < KEY; top++)
    lua_pushnil(L);
  for (; lua_next(L, TABLE); lua_settop(L, KEY))
    read_pair(L, c);
}

/* `scratch` is NULL unless the workspace is the stream's, which gets it back before any error. */
static void run(lua_State *L, const lnt_plan *plan, lnt_stream *stream, lnt_given *given,
                const int64_t *extents, void *workspace, size_t bytes, lnt_buffer *scratch) {
  lnt_error err;
  lnt_lua_wait wait;
  if (plan->waits)
    lnt_lua_begin_wait(L, &wait);
  const lnt_status status = lnt_plan_run(plan, stream, given, workspace, bytes, extents, &err);
  if (scratch)
    lnt_stream_put_scratch(stream, &scratch->object);
  (plan->waits ? lnt_lua_end_wait : lnt_lua_check)(L, status, &err);
}

bool lnt_lua_launch(lua_State *L, const lnt_plan *plan, lnt_stream *stream, lnt_given *given,
                    const int64_t *extents, lnt_error *err) {
  const size_t bytes = plan->workspace_bytes;
  lnt_buffer *scratch = NULL;
  if (bytes > 0 && lnt_device_same(stream->device, plan->device) &&
      lnt_scratch_take(&scratch, stream, bytes, err) != LNT_OK)
    return false;
  run(L, plan, stream, given, extents, scratch ? lnt_pointer(scratch->address) : NULL, bytes,
      scratch);
  return true;
}

void lnt_lua_refuse_workspace(lua_State *L, const lnt_plan *plan, const lnt_error *err) {
  lnt_lua_raise(L, "reserving a workspace of %zu bytes: %s", plan->workspace_bytes, err->message);
}

/* The memory of a workspace that the script gave. The plan writes the gaps of a span too. */
static void *own_workspace(lua_State *L, const call *c) {
  const lnt_tensor *tensor = c->workspace;
  if (!lnt_device_same(tensor->device, c->plan->device))
    lnt_lua_raise(L, "the workspace is on device %s, but the plan is for %s",
                  lnt_device_label_of(tensor->device).text,
                  lnt_device_label_of(c->plan->device).text);
  LNT_LUA_CALL(L, lnt_tensor_check_mutable, tensor, "the workspace");
  LNT_LUA_CALL(L, lnt_check_writable, &tensor->layout, "the workspace");
  if (lnt_layout_size(&tensor->layout.inner) != tensor->highest - tensor->lowest + 1)
    lnt_lua_raise(L, "the workspace must have no gaps, but has layout %s",
                  lnt_composed_brief(&tensor->layout).text);
  LNT_LUA_CALL(L, lnt_stream_keep, c->stream, &tensor->buffer->object);
  return lnt_pointer(tensor->begin);
}

static int plan_call(lua_State *L) {
  if (lnt_lua_trace_kind(L, TRACING) == LNT_TRACE_FUNCTION)
    return lnt_lua_tell_listener(L, TRACING, "plan");
  call c; /* Not zeroed: only the plan's own slots are touched. */
  const int count = lua_gettop(L);
  c.plan = lnt_lua_plan(L, 1, "what is launched");
  if (!lua_istable(L, TABLE))
    lnt_lua_expected(L, TABLE, "a plan's argument", "one table, as in plan{a, b, out = d}");
  if (count > TABLE)
    lnt_lua_raise(L, "a plan takes one table, as in plan{a, b, out = d}, and nothing after it");
  make_room(L, &c);
  read_arguments(L, &c);

  lnt_error err;
  if (c.workspace) {
    run(L, c.plan, c.stream, c.given, c.extents, own_workspace(L, &c),
        c.workspace->end - c.workspace->begin, NULL);
  } else if (!lnt_lua_launch(L, c.plan, c.stream, c.given, c.extents, &err)) {
    lnt_lua_reclaim(L);
    read_arguments(L, &c); /* A finalizer may have freed one, or switched streams. */
    if (!lnt_lua_launch(L, c.plan, c.stream, c.given, c.extents, &err))
      lnt_lua_refuse_workspace(L, c.plan, &err);
  }
  return 0;
}

/* core.bind(plan, arguments) */
static int bind(lua_State *L) {
  lua_settop(L, TABLE);
  call c = {.plan = lnt_lua_plan(L, 1, "self")};
  if (!lua_istable(L, TABLE))
    lnt_lua_expected(L, TABLE, "bind: the arguments", "a table, as in plan:bind{b = w}");
  for (const char *const *key = (const char *[]){"stream", "workspace", "extents", NULL}; *key;
       key++)
    if (lnt_slots_find(c.plan->slots, c.plan->slot_count, *key) < 0 &&
        lua_getfield(L, TABLE, *key) != LUA_TNIL)
      lnt_lua_raise(L, "bind: %s is no slot, so each launch must give it", *key);
  lua_settop(L, TABLE);
  lnt_plan **bound = lnt_lua_new_plan(L);
  make_room(L, &c);
  read_arguments(L, &c);
  LNT_LUA_CALL(L, lnt_plan_bind_given, bound, c.plan, c.given);
  lua_settop(L, BOUND);
  return 1;
}

static int plan_slots(lua_State *L) {
  const lnt_plan *plan = lnt_lua_plan(L, 1, "self");
  lua_createtable(L, plan->slot_count, 0);
  for (int i = 0; i < plan->slot_count; i++) {
    lnt_lua_push_slot(L, lnt_plan_slot(plan, i));
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int plan_workspace_bytes(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)lnt_plan_workspace_bytes(lnt_lua_plan(L, 1, "self")));
  return 1;
}

static int plan_device(lua_State *L) {
  lnt_lua_push_device(L, lnt_plan_device(lnt_lua_plan(L, 1, "self")));
  return 1;
}

static int plan_extents(lua_State *L) {
  const lnt_plan *plan = lnt_lua_plan(L, 1, "self");
  lua_newtable(L);
  for (int i = 0; i < lnt_plan_extent_count(plan); i++) {
    const lnt_extent *extent = lnt_plan_extent(plan, i);
    lnt_lua_push_integers(L, (int64_t[]){extent->low, extent->high}, 2);
    if (extent->step > 1)
      lnt_lua_set_integer(L, "step", extent->step);
    lua_setfield(L, -2, extent->name);
  }
  return 1;
}

static int plan_tostring(lua_State *L) {
  const lnt_plan *plan = lnt_lua_plan(L, 1, "self");
  lua_pushfstring(L, "plan{%s} on %s", push_slot_names(L, plan),
                  lnt_device_label_of(plan->device).text);
  return 1;
}

/* core.notes(plan or device) */
static int notes(lua_State *L) {
  if (!lnt_lua_test_owned(L, 1, LNT_LUA_DEVICE))
    lnt_lua_plan(L, 1, "the plan");
  if (lua_getiuservalue(L, 1, LNT_LUA_NOTES) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, LNT_LUA_NOTES);
  }
  return 1;
}

void lnt_lua_open_plan(lua_State *L) {
  static const lnt_lua_function methods[] = {{"slots", plan_slots, 0},
                                             {"workspace_bytes", plan_workspace_bytes, 0},
                                             {"device", plan_device, 0},
                                             {"extents", plan_extents, 0},
                                             {0}};
  static const luaL_Reg metamethods[] = {{"__tostring", plan_tostring}, {NULL, NULL}};
  lnt_lua_set_function(L, "bind", bind);
  lnt_lua_set_function(L, "notes", notes);
  lnt_lua_object_class(L, "Plan", methods, metamethods);
  luaL_getmetatable(L, LNT_LUA_PLAN);
  lnt_lua_push_tracing(L);
  lua_pushcclosure(L, plan_call, TRACING);
  lua_setfield(L, -2, "__call");
  lua_pop(L, 1);
}
