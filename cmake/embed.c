/* Usage: embed OUTPUT PATH...
 * Writes a C file that defines lnt_embedded_files. Lua is stored compiled, with its line numbers,
 * because parsing it would be most of the command's start-up. */
#include "bind/embedded.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>
#include <string.h>

static int write_bytes(lua_State *L, const void *bytes, size_t count, void *output) {
  (void)L;
  for (size_t i = 0; i < count; i++)
    fprintf(output, "\\%o", ((const unsigned char *)bytes)[i]);
  return 0;
}

static void push_file(lua_State *L, const char *path) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  FILE *file = fopen(path, "rb");
  if (file) {
    while (!feof(file) && !ferror(file)) {
      const size_t count = fread(luaL_prepbuffsize(&text, BUFSIZ), 1, BUFSIZ, file);
      luaL_addsize(&text, count);
    }
    const int failed = ferror(file);
    if (fclose(file) == 0 && !failed) {
      luaL_pushresult(&text);
      return;
    }
  }
  luaL_error(L, "cannot read %s", path);
}

static int embed(lua_State *L) {
  FILE *output = lua_touserdata(L, 1);
  char **paths = lua_touserdata(L, 2);
  fputs("#include \"bind/embedded.h\"\n", output);
  for (int i = 0; paths[i]; i++) {
    size_t size;
    lua_settop(L, 2);
    push_file(L, paths[i]);
    const char *text = lua_tolstring(L, -1, &size), *suffix = strrchr(paths[i], '.');
    fprintf(output, "static const char file%d[] = \"", i);
    if (suffix && strcmp(suffix, ".lua") == 0) {
      if (luaL_loadbuffer(L, text, size, lua_pushfstring(L, LNT_CHUNK_PREFIX "%s", paths[i])))
        return lua_error(L);
      lua_dump(L, write_bytes, output, 0);
    } else {
      write_bytes(L, text, size, output);
    }
    fputs("\";\n", output);
  }
  fputs("const lnt_embedded_file lnt_embedded_files[] = {\n", output);
  for (int i = 0; paths[i]; i++)
    fprintf(output, "  {\"%s\", file%d, sizeof file%d - 1},\n", paths[i], i, i);
  fputs("  {NULL, NULL, 0}};\n", output);
  return 0;
}

int main(int argc, char **argv) {
  FILE *output = argc > 1 ? fopen(argv[1], "w") : NULL;
  if (!output) {
    perror("embed: cannot open the output");
    return 1;
  }
  lua_State *L = luaL_newstate();
  lua_pushcfunction(L, embed);
  lua_pushlightuserdata(L, output);
  lua_pushlightuserdata(L, argv + 2);
  const int failed = lua_pcall(L, 2, 0, 0) != LUA_OK;
  if (failed)
    fprintf(stderr, "embed: %s\n", lua_tostring(L, -1));
  lua_close(L);
  return fclose(output) != 0 || failed;
}
