/* The entry point: makes the C core and the embedded DSL loadable, then runs the DSL. */
#include "bind/bind.h"
#include "bind/embedded.h"
#include "lunatile/lua.h"

#include <string.h>

static int open_core(lua_State *L) {
  lua_newtable(L);
  lnt_lua_open_support(L);
  lnt_lua_open_guard(L);
  lnt_lua_open_captures(L);
  lnt_lua_open_trace(L);
  lnt_lua_open_algebra(L);
  lnt_lua_open_scalar(L);
  lnt_lua_open_operations(L);
  lnt_lua_open_tma(L);
  lnt_lua_open_device(L);
  lnt_lua_open_stream(L);
  lnt_lua_open_emulator(L);
  lnt_lua_open_tensor(L);
  lnt_lua_open_exchange(L);
  lnt_lua_open_compiler(L);
  lnt_lua_open_listing(L);
  lnt_lua_open_store(L);
  lnt_lua_open_draft(L);
  lnt_lua_open_tensile(L);
  lnt_lua_open_contraction(L);
  lnt_lua_open_reference(L);
  lnt_lua_open_program(L);
  lnt_lua_open_plan(L);
  lnt_lua_open_kernel(L);
  lnt_lua_open_lua_kernel(L);
  lnt_lua_open_lua_function(L);
  lnt_lua_open_sequence(L);
  return 1;
}

/* A loader for `require`. Its upvalue is the file. */
static int run_embedded(lua_State *L) {
  const lnt_embedded_file *file = lua_touserdata(L, lua_upvalueindex(1));
  if (luaL_loadbufferx(L, file->text, file->size, file->path, "b") != LUA_OK)
    return lua_error(L);
  lua_call(L, 0, 1);
  return 1;
}

/* Lua makes the metatable of its long buffers on first use. If memory ran out half way, no long
 * string could be built in that state again. */
static void prepare_buffers(lua_State *L) {
  luaL_Buffer buffer;
  luaL_buffinitsize(L, &buffer, sizeof buffer);
  luaL_pushresult(&buffer);
  lua_pop(L, 1);
}

int luaopen_lunatile(lua_State *L) {
  static const char folder[] = "lua/", suffix[] = ".lua";
  luaL_checkversion(L);
  prepare_buffers(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  const int preload = lua_gettop(L);
  lua_pushcfunction(L, open_core);
  lua_setfield(L, preload, "lunatile.core");

  for (const lnt_embedded_file *file = lnt_embedded_files; file->path; file++) {
    if (strncmp(file->path, folder, strlen(folder)) != 0 || !strstr(file->path, suffix))
      continue;
    const char *stem = file->path + strlen(folder);
    const char *own = strrchr(stem, '/');
    const bool names_folder = strcmp(own, "/init.lua") == 0 && own != strchr(stem, '/');
    const size_t length = names_folder ? (size_t)(own - stem) : strlen(stem) - strlen(suffix);
    luaL_gsub(L, lua_pushlstring(L, stem, length), "/", ".");
    lua_pushlightuserdata(L, (void *)file);
    lua_pushcclosure(L, run_embedded, 1);
    lua_settable(L, preload);
    lua_pop(L, 1);
  }
  lua_getfield(L, preload, "lunatile.init");
  lua_call(L, 0, 1);
  return 1;
}
