/* The compiler, with the embedded headers supplied, and what dev:kernel needs to find files. */
#include "lunatile/compiler.h"
#include "bind/embedded.h"
#include "bind/runtime.h"

#include <stdlib.h>
#include <string.h>

#define OUTCOME "lunatile.CompilerOutcome"

/* Owns what the compiler returns while Lua copies it. */
typedef struct compiler_outcome {
  lnt_cubin *cubin;
  char *failure_log;
} compiler_outcome;

static int outcome_release(lua_State *L) {
  compiler_outcome *outcome = lua_touserdata(L, 1);
  lnt_cubin_free(outcome->cubin);
  free(outcome->failure_log);
  *outcome = (compiler_outcome){0};
  return 0;
}

/* The string at a position of a list. It lasts as long as the list holds it. */
static const char *list_string(lua_State *L, int list, int position, const char *what) {
  lua_rawgeti(L, list, position);
  const char *text = lnt_lua_string(L, -1, what);
  lua_pop(L, 1);
  return text;
}

static int list_length(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index))
    lnt_lua_expected(L, index, what, "a list");
  return (int)lua_rawlen(L, index);
}

/* Reads names and texts, which alternate, and adds the embedded headers. Pushes their array. */
static void read_headers(lua_State *L, int index, lnt_source *source) {
  static const char root[] = "kernels/", folder[] = "kernels/lunatile/";
  int count = list_length(L, index, "headers") / 2;
  size_t room = (size_t)count;
  for (const lnt_embedded_file *file = lnt_embedded_files; file->path; file++)
    room++;
  lnt_header *headers = lua_newuserdatauv(L, room * sizeof *headers, 0);
  for (int i = 0; i < count; i++)
    headers[i] = (lnt_header){list_string(L, index, 2 * i + 1, "a header's name"),
                              list_string(L, index, 2 * i + 2, "a header")};
  for (const lnt_embedded_file *file = lnt_embedded_files; file->path; file++)
    if (strncmp(file->path, folder, strlen(folder)) == 0)
      headers[count++] = (lnt_header){file->path + strlen(root), file->text};
  source->headers = headers;
  source->header_count = count;
}

/* Pushes the options' array. */
static void read_options(lua_State *L, int index, lnt_source *source) {
  const int count = list_length(L, index, "options");
  const char **options = lua_newuserdatauv(L, (size_t)count * sizeof *options, 0);
  for (int i = 0; i < count; i++)
    options[i] = list_string(L, index, i + 1, "an option");
  source->options = options;
  source->option_count = count;
}

static void push_cubin(lua_State *L, const lnt_cubin *cubin) {
  size_t bytes = 0;
  const char *image = lnt_cubin_image(cubin, &bytes);
  lua_createtable(L, 0, 4);
  lua_pushlstring(L, image, bytes);
  lua_setfield(L, -2, "image");
  lua_pushstring(L, lnt_cubin_log(cubin));
  lua_setfield(L, -2, "log");
  lua_pushboolean(L, lnt_cubin_was_cached(cubin));
  lua_setfield(L, -2, "cached");
  lua_pushboolean(L, lnt_cubin_is_self_contained(cubin));
  lua_setfield(L, -2, "self_contained");
}

/* compile(device, text, headers, options, folder?, ptx?) gives a cubin, or nil and the log. */
static int compiler_compile(lua_State *L) {
  lua_settop(L, 6);
  lnt_source source = {.size = sizeof source,
                       .text = lnt_lua_string(L, 2, "the source"),
                       .folder = lua_isnil(L, 5) ? NULL : lnt_lua_string(L, 5, "the folder"),
                       .ptx = lua_toboolean(L, 6)};
  read_headers(L, 3, &source);
  read_options(L, 4, &source);

  compiler_outcome *outcome = lua_newuserdatauv(L, sizeof *outcome, 0);
  *outcome = (compiler_outcome){0};
  luaL_setmetatable(L, OUTCOME);
  lua_toclose(L, -1);

  lnt_error err;
  const lnt_status status =
      lnt_compile(&outcome->cubin, lnt_lua_device(L, 1), &source, &outcome->failure_log, &err);
  if (status == LNT_ECOMPILE) {
    lua_pushnil(L);
    lua_pushstring(L, outcome->failure_log);
    return 2;
  }
  lnt_lua_check(L, status, &err);
  push_cubin(L, outcome->cubin);
  return 1;
}

/* The path of the innermost script on the stack; nil if that script is not a file. */
static int compiler_calling_script(lua_State *L) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "S", &frame);
    if (strcmp(frame.what, "C") != 0 &&
        strncmp(frame.source, LNT_CHUNK_PREFIX, strlen(LNT_CHUNK_PREFIX)) != 0) {
      lua_pushstring(L, frame.source[0] == '@' ? frame.source + 1 : NULL);
      return 1;
    }
  }
  lua_pushnil(L);
  return 1;
}

void lnt_lua_open_compiler(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"compile", compiler_compile}, {"calling_script", compiler_calling_script}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {
      {"__gc", outcome_release}, {"__close", outcome_release}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  luaL_newmetatable(L, OUTCOME);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
}
