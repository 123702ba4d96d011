/* Devices, streams and tensors, as Lua sees them. Each userdata starts with a pointer, which owns a
 * reference; a tensor's is NULL once it is freed. */
#ifndef LNT_BIND_RUNTIME_H
#define LNT_BIND_RUNTIME_H

#include "bind/bind.h"
#include "runtime/device/interrupt.h"
#include "runtime/memory/tensor.h"

#define LNT_LUA_DEVICE "lunatile.Device"
#define LNT_LUA_STREAM "lunatile.Stream"
#define LNT_LUA_TENSOR "lunatile.Tensor"

/* The registry's key for the weak table of each device's and stream's one Lua value. */
#define LNT_LUA_UNIQUE "lunatile.unique"

/* The registry's key for core.settings, which a host may fill before the module is opened. */
#define LNT_LUA_SETTINGS "lunatile.settings"

/* The user value of a plan or a device that core.notes gives. */
enum { LNT_LUA_NOTES = 1 };

/* The value at index. The result lasts while that value is on the stack and no Lua code runs. */
lnt_device *lnt_lua_device(lua_State *L, int index);
lnt_stream *lnt_lua_stream(lua_State *L, int index, const char *what);
lnt_tensor *lnt_lua_tensor(lua_State *L, int index, const char *what);

/* The memory of the tensor at index, which must be on the CPU. It lasts as that does. */
void *lnt_lua_cpu_span(lua_State *L, int index, size_t *bytes);

/* These retain their argument. A device or a stream has one Lua value at a time in each state. */
void lnt_lua_push_device(lua_State *L, lnt_device *device);
void lnt_lua_push_stream(lua_State *L, lnt_stream *stream);

/* Pushes a Tensor that owns nothing yet, and returns where to store the tensor. */
lnt_tensor **lnt_lua_new_tensor(lua_State *L);

/* Allocates a tensor on the device at this positive index, and pushes it. Finalizers may run. */
void lnt_lua_create_tensor(lua_State *L, int index, lnt_type type, const lnt_composed *layout,
                           unsigned flags);

/* Has the collector work as if it had allocated a tensor itself, unless the script stopped it. */
void lnt_lua_charge_collector(lua_State *L, size_t buffer_bytes);

/* Collects all garbage if the memory of the device at this positive index has doubled since that
 * was last done. Steps alone never reach old tensors in the collector's generational mode, which
 * the commands choose, because only Lua's own heap triggers a major collection. */
void lnt_lua_collect_if_doubled(lua_State *L, int index);

/* Before an allocation is tried again: collects all garbage, and releases the default workspace on
 * each of the state's devices, since a context's cap counts them all. Finalizers may run. */
void lnt_lua_reclaim(lua_State *L);

/* The Tensor class opens this, with the core table on top of the stack. */
void lnt_lua_open_dlpack(lua_State *L);

/* Pushes a userdata of that metatable which owns nothing yet, and returns its pointer's place. */
void *lnt_lua_new_owner(lua_State *L, const char *metatable, int user_values);

typedef struct lnt_lua_owner {
  void *object;
  const char *metatable; /* The very string that it was made with, or NULL. */
} lnt_lua_owner;

/* As luaL_testudata, for an owner. Linkers merge equal literals, so the name's address nearly
 * always settles it, and spares a launch a look-up for each argument. The class must be finalised
 * by lnt_lua_disown, or be an lnt_lua_object_class. */
static inline void *lnt_lua_test_owner(lua_State *L, int index, const char *metatable) {
  lnt_lua_owner *owner = lua_touserdata(L, index);
  if (owner && lua_rawlen(L, index) == sizeof *owner &&
      (uintptr_t)owner->metatable == (uintptr_t)metatable)
    return owner;
  return luaL_testudata(L, index, metatable);
}

/* What the userdata at index owns; NULL if it is of another class, or owns nothing any more. */
static inline void *lnt_lua_test_owned(lua_State *L, int index, const char *metatable) {
  const lnt_lua_owner *owner = lnt_lua_test_owner(L, index, metatable);
  return owner ? owner->object : NULL;
}

/* What the userdata at index owns. Raises if it is of another class, or owns nothing any more. */
void *lnt_lua_owned(lua_State *L, int index, const char *metatable, const char *what,
                    const char *noun);

/* Takes what the userdata at index owns, leaving it empty; NULL if it already is. It also erases
 * the name, so that a userdata which is given this memory and leaves it unwritten cannot pass for
 * an owner. */
void *lnt_lua_disown(lua_State *L, int index, const char *metatable, const char *noun);

/* As lnt_lua_class, for owners of an lnt_object, which collection releases. */
void lnt_lua_object_class(lua_State *L, const char *name, const lnt_lua_function *methods,
                          const luaL_Reg *metamethods);

/* Pushes the one Lua value of a device or stream, making an empty owner if there is none. */
void *lnt_lua_push_unique(lua_State *L, const void *object, const char *metatable, int user_values);

/* Bracket a call that may take long, and raises nothing. It gives up if the state gets a new hook,
 * which is how a signal handler stops a script. Ending raises err's message unless status is
 * LNT_OK. */
typedef struct lnt_lua_wait {
  lnt_watcher watcher;
  lua_State *main_thread;
  lua_Hook hook;
} lnt_lua_wait;
void lnt_lua_begin_wait(lua_State *L, lnt_lua_wait *wait);
void lnt_lua_end_wait(lua_State *L, lnt_status status, const lnt_error *err);

/* LNT_LUA_CALL between those two. Its arguments must raise nothing. */
#define LNT_LUA_WAIT(L, function, ...)                                                             \
  do {                                                                                             \
    lnt_lua_wait lnt_waiting;                                                                      \
    lnt_error lnt_failure;                                                                         \
    lnt_lua_begin_wait(L, &lnt_waiting);                                                           \
    lnt_lua_end_wait(L, function(__VA_ARGS__, &lnt_failure), &lnt_failure);                        \
  } while (0)

#endif
