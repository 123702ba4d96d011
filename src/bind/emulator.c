/* What only the emulator has. lua/lunatile/tensor/profile.lua makes dev:profile of it. */
#include "runtime/emulator/emulator.h"

#include "bind/runtime.h"
#include "ptx/ptx.h"
#include "runtime/emulator/profile.h"

static lnt_emulator *emulator_for(lua_State *L, const char *purpose) {
  const lnt_device *device = lnt_lua_device(L, 1);
  if (device->info.kind != LNT_DEVICE_EMULATOR)
    lnt_lua_raise(L, "only the emulator %s, not %s", purpose, lnt_device_label_of(device).text);
  return device->context;
}

static int device_instructions(lua_State *L) {
  lua_pushinteger(L, emulator_for(L, "counts instructions")->instructions);
  return 1;
}

static void release_profile(void *profile) { lnt_arena_clear(&((lnt_profile *)profile)->arena); }

static void push_row(lua_State *L, const lnt_profile_row *row) {
  const char *const keys[LNT_PROFILE_COUNTS] = {"requests",
                                                row->is_shared ? "wavefronts" : "sectors", "ideal"};
  lua_createtable(L, 0, 7);
  lnt_lua_set_string(L, "kernel", row->kernel);
  lnt_lua_set_string(L, "file", row->file);
  lnt_lua_set_integer(L, "line", row->line);
  lnt_lua_set_string(L, "memory", row->is_shared ? "shared" : "global");
  for (int i = 0; i < LNT_PROFILE_COUNTS; i++)
    lnt_lua_set_integer(L, keys[i], row->counts[i]);
}

/* core.profile(device, body): a list of rows, with `instructions`. The body cannot yield across
 * this call, so a profile never outlasts it. */
static int profile(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  if (!lua_isfunction(L, 2))
    lnt_lua_expected(L, 2, "what is profiled", "a function");
  lnt_emulator *emulator = emulator_for(L, "can profile");
  lnt_profile *taken = lnt_lua_new_resource(L, sizeof *taken, release_profile);
  lua_pushvalue(L, 2);
  if (!atomic_compare_exchange_strong(&emulator->profile, &(lnt_profile *){NULL}, taken))
    lnt_lua_raise(L, "%s is already being profiled", lnt_device_label_of(device).text);
  const int outcome = lua_pcall(L, 0, 0, 0);
  pthread_mutex_lock(&device->mutex);
  emulator->profile = NULL;
  pthread_mutex_unlock(&device->mutex);
  if (outcome != LUA_OK)
    return lua_error(L);

  lua_newtable(L);
  lnt_lua_set_integer(L, "instructions", taken->instructions);
  lua_Integer count = 0;
  for (const lnt_profile_row *row = taken->rows; row; row = row->next) {
    push_row(L, row);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int instruction_forms(lua_State *L) {
  lua_newtable(L);
  for (int index = 0; lnt_ptx_form(index); index++) {
    lua_pushstring(L, lnt_ptx_form(index));
    lua_rawseti(L, -2, index + 1);
  }
  return 1;
}

void lnt_lua_open_emulator(lua_State *L) {
  static const lnt_lua_function methods[] = {{"instructions", device_instructions, 0}, {0}};
  lnt_lua_class(L, "Device", methods, NULL);
  lnt_lua_set_function(L, "profile", profile);
  lnt_lua_set_function(L, "instruction_forms", instruction_forms);
}
