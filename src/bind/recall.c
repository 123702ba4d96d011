/* How lt.einsum, lt.matmul and lt.conv find the plan of a call that they have seen, without making
 * a string. The call is a path through nested tables: its subject, the key and value of each option
 * that chooses the plan, and last a hash of its tensors. A launch checks all that the hash covers,
 * so a collision could refuse a call but never run the wrong plan. */
#include "bind/contraction.h"
#include "bind/plan.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "lunatile/random.h"
#include "runtime/plan/step.h"

/* Stack positions. AT_LAUNCH has the keys of the options that each launch is given. */
enum { PATHS = 1, AT_LAUNCH, SUBJECT, A, B, OPTIONS, FOUND, NODE, KEY, VALUE };

/* No plan asks for more alignment. */
enum { WIDEST_ACCESS = 16, MOST_OPTIONS = 8 };

enum { OUT_SLOT = 2 };

/* The items of what a path leads to. */
enum { ENTRY_PLAN = 1, ENTRY_DEVICE };

/* The options that go to the launch. Each is a tensor, or else a number. */
typedef struct launch_options {
  uint64_t hash;
  int count, tensor_count;
  struct {
    const char *name;
    const lnt_tensor *tensor;
    lnt_scalar number;
  } at[MOST_OPTIONS];
} launch_options;

/* NULL unless the value is a tensor that is not freed. */
static const lnt_tensor *tensor_at(lua_State *L, int index) {
  return lnt_lua_test_owned(L, index, LNT_LUA_TENSOR);
}

static uint64_t mix(uint64_t hash, uint64_t value) { return lnt_random_bits(hash, value); }

static uint64_t hash_layout(uint64_t hash, const lnt_layout *layout) {
  for (int leaf = 0; leaf < layout->leaves; leaf++) {
    const int parentheses = layout->nesting.opens[leaf] << 8 | layout->nesting.closes[leaf];
    hash = mix(hash + mix(parentheses, layout->extent[leaf]), layout->stride[leaf]);
  }
  return hash;
}

static uint64_t hash_anew(const lnt_tensor *tensor) {
  const int align = tensor->align < WIDEST_ACCESS ? tensor->align : WIDEST_ACCESS;
  uint64_t hash = mix((uintptr_t)tensor->device, tensor->type << 8 | align);
  hash = hash_layout(hash, &tensor->layout.inner);
  for (int i = 0; i < tensor->layout.stages; i++) {
    const lnt_stage *stage = &tensor->layout.stage[i];
    hash = mix(mix(hash, stage->is_swizzle), stage->offset);
    hash = stage->is_swizzle
               ? mix(mix(mix(hash, stage->swizzle.bits), stage->swizzle.base), stage->swizzle.shift)
               : hash_layout(hash, &stage->layout);
  }
  return hash;
}

static uint64_t hash_tensor(uint64_t role, const lnt_tensor *tensor) {
  uint64_t hash = atomic_load_explicit(&tensor->hash, memory_order_relaxed);
  if (hash == 0) {
    hash = hash_anew(tensor);
    atomic_store_explicit(&((lnt_tensor *)tensor)->hash, hash, memory_order_relaxed);
  }
  return mix(hash, role);
}

/* Moves NODE on by the key at index. Where the path ends, it is extended if there is a FOUND. */
static bool step(lua_State *L, int index) {
  lua_pushvalue(L, index);
  if (lua_rawget(L, NODE) == LUA_TNIL) {
    if (lua_isnil(L, FOUND))
      return false;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, index);
    lua_pushvalue(L, -2);
    lua_rawset(L, NODE);
  }
  lua_replace(L, NODE);
  return true;
}

/* Adds the option at KEY and VALUE to the path, or to the launch. The hash is a sum, so the order
 * of the options does not matter to it. A table may change, so it ends the path. */
static bool follow_option(lua_State *L, launch_options *options) {
  lua_pushvalue(L, KEY);
  if (lua_rawget(L, AT_LAUNCH) == LUA_TNIL)
    return !lua_istable(L, VALUE) && step(L, KEY) && step(L, VALUE);
  const lnt_tensor *tensor = tensor_at(L, VALUE);
  if ((!tensor && lua_type(L, VALUE) != LUA_TNUMBER) || options->count == MOST_OPTIONS)
    return false;
  const int i = options->count++;
  options->at[i].name = lua_tostring(L, KEY);
  options->at[i].tensor = tensor;
  if (tensor)
    options->tensor_count++;
  else
    options->at[i].number = lnt_lua_scalar(L, VALUE, options->at[i].name);
  const uint64_t key = mix(0, (uintptr_t)options->at[i].name); /* Short strings are interned. */
  options->hash += tensor ? hash_tensor(key, tensor) : mix(key, options->at[i].number.real == 0);
  return true;
}

/* Launches the plan, unless the call needs the general path. `result` stands for a missing `out`.
 */
static bool launch(lua_State *L, const lnt_plan *plan, const lnt_tensor *a, const lnt_tensor *b,
                   const lnt_tensor *result, const launch_options *options) {
  lnt_given given[LNT_FEW_SLOTS];
  if (plan->slot_count > LNT_FEW_SLOTS)
    return false;
  for (int i = 0; i < plan->slot_count; i++)
    given[i].tensor = i == 0 ? a : i == 1 ? b : i == OUT_SLOT ? result : NULL;
  for (int i = 0; i < options->count; i++) {
    const int slot = lnt_slots_find(plan->slots, plan->slot_count, options->at[i].name);
    const lnt_tensor *tensor = options->at[i].tensor;
    if (slot < 0 || (plan->slots[slot].declared.kind == LNT_SLOT_SCALAR) == (tensor != NULL))
      return false;
    given[slot] =
        tensor ? (lnt_given){.tensor = tensor} : (lnt_given){.scalar = &options->at[i].number};
  }
  return plan->slot_count > OUT_SLOT && given[OUT_SLOT].tensor &&
         lnt_lua_launch(L, plan, lnt_device_stream(plan->device), given, NULL, NULL);
}

/* The plan of the entry at index; NULL once it is finalised. */
static const lnt_plan *plan_of(lua_State *L, int entry) {
  lua_rawgeti(L, entry, ENTRY_PLAN);
  const lnt_plan *plan = *(lnt_plan **)lua_touserdata(L, -1);
  lua_pop(L, 1);
  return plan;
}

/* For a call that has no tensor among its options. Making the result may run finalizers, which may
 * free the operands, so they are fetched again. On success the result is on top of the stack. */
static bool launch_into_new(lua_State *L, int entry, const lnt_plan *plan,
                            const launch_options *options) {
  if (plan->slot_count <= OUT_SLOT || !plan->slots[OUT_SLOT].layout)
    return false;
  const lnt_owned_slot *slot = &plan->slots[OUT_SLOT];
  lua_rawgeti(L, entry, ENTRY_DEVICE);
  lnt_lua_create_tensor(L, lua_gettop(L), slot->declared.type, slot->layout,
                        LNT_TENSOR_UNINITIALIZED);
  const lnt_tensor *a = tensor_at(L, A), *b = tensor_at(L, B);
  return a && b && launch(L, plan, a, b, tensor_at(L, -1), options);
}

/* core.recall(paths, at_launch, subject, a, b, options?, found?) -> out | false, found | nothing */
static int recall(lua_State *L) {
  lua_settop(L, FOUND);
  lua_pushvalue(L, PATHS);
  const bool has_options = lua_istable(L, OPTIONS);
  const lnt_tensor *a = tensor_at(L, A), *b = tensor_at(L, B);
  if (!a || !b || (!has_options && !lua_isnil(L, OPTIONS)))
    return 0;
  launch_options options;
  options.count = options.tensor_count = 0;
  options.hash = hash_tensor(1, a) + hash_tensor(2, b);
  if (!step(L, SUBJECT))
    return 0;
  for (lua_pushnil(L); has_options && lua_next(L, OPTIONS); lua_settop(L, KEY))
    if (!follow_option(L, &options))
      return 0;

  if (!lua_isnil(L, FOUND)) {
    lua_pushvalue(L, FOUND);
    lua_rawseti(L, NODE, (lua_Integer)options.hash);
    return 0;
  }
  if (lua_rawgeti(L, NODE, (lua_Integer)options.hash) == LUA_TNIL)
    return 0;
  const int entry = lua_gettop(L);
  const lnt_plan *plan = plan_of(L, entry);
  if (plan && options.tensor_count == 0 && launch_into_new(L, entry, plan, &options))
    return 1;
  if (plan && options.tensor_count > 0 && launch(L, plan, a, b, NULL, &options)) {
    lua_getfield(L, OPTIONS, "out");
    return 1;
  }
  lua_pushboolean(L, false);
  lua_pushvalue(L, entry);
  return 2;
}

void lnt_lua_open_recall(lua_State *L) {
  lua_pushcfunction(L, recall);
  lua_setfield(L, -2, "recall");
}
