/* How lt.einsum, lt.matmul and lt.conv find the plan of a call that they have seen, without making
 * a string. The call is a path through nested tables: its subject, the key and value of each option
 * that chooses the plan, and last a hash of its tensors. A launch checks all that the hash covers,
 * so a collision could refuse a call but never run the wrong plan. */
#include "bind/contraction.h"
#include "bind/runtime.h"
#include "lunatile/random.h"

/* Stack positions. AT_LAUNCH has the keys of the options that each launch is given. */
enum { PATHS = 1, AT_LAUNCH, SUBJECT, A, B, OPTIONS, FOUND, LAUNCH, NODE, KEY, VALUE };

/* No plan asks for more alignment. */
enum { WIDEST_ACCESS = 16 };

/* NULL unless the value is a tensor that is not freed. */
static const lnt_tensor *tensor_at(lua_State *L, int index) {
  lnt_tensor **owner = lua_touserdata(L, index);
  if (!owner || !lua_getmetatable(L, index))
    return NULL;
  const bool is_tensor = lua_rawequal(L, -1, lua_upvalueindex(1));
  lua_pop(L, 1);
  return is_tensor ? *owner : NULL;
}

static uint64_t mix(uint64_t hash, uint64_t value) { return lnt_random_bits(hash, value); }

static uint64_t hash_layout(uint64_t hash, const lnt_layout *layout) {
  for (int leaf = 0; leaf < layout->leaves; leaf++) {
    hash = mix(hash, layout->nesting.opens[leaf] << 8 | layout->nesting.closes[leaf]);
    hash = mix(mix(hash, layout->extent[leaf]), layout->stride[leaf]);
  }
  return hash;
}

static uint64_t hash_tensor(uint64_t hash, const lnt_tensor *tensor) {
  const int align = tensor->align < WIDEST_ACCESS ? tensor->align : WIDEST_ACCESS;
  hash = mix(mix(hash, (uintptr_t)tensor->device), tensor->type << 8 | align);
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

/* Adds the option at KEY and VALUE to the path, or to the hash and the launch. The hash is a sum,
 * so the order of the options does not matter to it. A table may change, so it ends the path. */
static bool follow_option(lua_State *L, uint64_t *hash) {
  lua_pushvalue(L, KEY);
  if (lua_rawget(L, AT_LAUNCH) == LUA_TNIL)
    return !lua_istable(L, VALUE) && step(L, KEY) && step(L, VALUE);
  const uint64_t key = mix(0, (uintptr_t)lua_topointer(L, KEY));
  const lnt_tensor *tensor = tensor_at(L, VALUE);
  if (!tensor && lua_type(L, VALUE) != LUA_TNUMBER)
    return false;
  *hash += tensor ? hash_tensor(key, tensor) : mix(key, lua_tonumber(L, VALUE) == 0);
  lua_pushvalue(L, KEY);
  lua_pushvalue(L, VALUE);
  lua_rawset(L, LAUNCH);
  return true;
}

/* core.recall(paths, at_launch, subject, a, b, options?, found?) -> found?, launch */
static int recall(lua_State *L) {
  lua_settop(L, FOUND);
  const bool has_options = lua_istable(L, OPTIONS);
  if (!has_options && !lua_isnil(L, OPTIONS))
    return 0;
  lua_createtable(L, 2, 1);
  lua_pushvalue(L, PATHS);
  const lnt_tensor *a = tensor_at(L, A), *b = tensor_at(L, B);
  if (!a || !b)
    return 0;
  uint64_t hash = hash_tensor(hash_tensor(0, a), b);
  if (!step(L, SUBJECT))
    return 0;
  for (lua_pushnil(L); has_options && lua_next(L, OPTIONS); lua_settop(L, KEY))
    if (!follow_option(L, &hash))
      return 0;

  if (!lua_isnil(L, FOUND)) {
    lua_pushvalue(L, FOUND);
    lua_rawseti(L, NODE, (lua_Integer)hash);
  }
  for (int input = 0; input < 2; input++) {
    lua_pushvalue(L, A + input);
    lua_rawseti(L, LAUNCH, input + 1);
  }
  lua_rawgeti(L, NODE, (lua_Integer)hash);
  lua_pushvalue(L, LAUNCH);
  return 2;
}

void lnt_lua_open_recall(lua_State *L) {
  luaL_newmetatable(L, LNT_LUA_TENSOR); /* Finds it, whichever binding is opened first. */
  lua_pushcclosure(L, recall, 1);
  lua_setfield(L, -2, "recall");
}
