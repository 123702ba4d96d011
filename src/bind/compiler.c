/* The compiler, with the embedded headers supplied, and what dev:kernel needs to find files. */
#include "lunatile/compiler.h"
#include "bind/embedded.h"
#include "bind/plan.h"
#include "bind/runtime.h"

#include <stdlib.h>
#include <string.h>

/* Owns what the compiler returns while Lua copies it. */
typedef struct compiler_outcome {
  size_t count;
  lnt_compile_job jobs[];
} compiler_outcome;

static void release_outcome(void *memory) {
  const compiler_outcome *outcome = memory;
  for (size_t i = 0; i < outcome->count; i++) {
    lnt_cubin_free(outcome->jobs[i].cubin);
    free(outcome->jobs[i].failure_log);
  }
}

/* The string at a position of a list. It lasts as long as the list holds it. */
static const char *list_string(lua_State *L, int list, int position, const char *what) {
  lua_rawgeti(L, list, position);
  const char *text = lnt_lua_string(L, -1, what);
  lua_pop(L, 1);
  return text;
}

/* Reads names and texts, which alternate, and adds the embedded headers. Pushes their array. */
static void read_headers(lua_State *L, int index, lnt_source *source) {
  static const char root[] = "kernels/", folder[] = "kernels/lunatile/";
  int count = lnt_lua_list_length(L, index, "headers", INT_MAX) / 2;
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
  const int count = lnt_lua_list_length(L, index, "options", INT_MAX);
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
  lnt_lua_set_string(L, "log", lnt_cubin_log(cubin));
  lnt_lua_set_boolean(L, "cached", lnt_cubin_was_cached(cubin));
  lnt_lua_set_boolean(L, "self_contained", lnt_cubin_is_self_contained(cubin));
}

/* Reads the request on top of the stack, and pushes what keeps the source valid. */
static const lnt_source *read_request(lua_State *L) {
  const int request = lua_gettop(L);
  luaL_checktype(L, request, LUA_TTABLE);
  luaL_checkstack(L, LUA_MINSTACK, "too many compilations");
  lnt_source *source = lua_newuserdatauv(L, sizeof *source, 0);
  *source = (lnt_source){.size = sizeof *source};
  lua_getfield(L, request, "text");
  source->text = lnt_lua_string(L, -1, "the source");
  if (lua_getfield(L, request, "folder") != LUA_TNIL)
    source->folder = lnt_lua_string(L, -1, "the folder");
  source->ptx = lnt_lua_flag_field(L, request, "ptx", "ptx");
  lua_getfield(L, request, "headers");
  read_headers(L, lua_gettop(L), source);
  lua_getfield(L, request, "options");
  read_options(L, lua_gettop(L), source);
  return source;
}

/* compile(device, requests) gives a list: for each request a cubin, or the log of its rejection. */
static int compiler_compile(lua_State *L) {
  const int count = lnt_lua_list_length(L, 2, "the requests", INT_MAX);
  compiler_outcome *outcome =
      lnt_lua_new_resource(L, sizeof *outcome + count * sizeof *outcome->jobs, release_outcome);
  lua_toclose(L, -1);
  outcome->count = (size_t)count;
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 2, i + 1);
    outcome->jobs[i].source = read_request(L);
  }
  lnt_compile_batch(outcome->jobs, outcome->count, lnt_lua_device(L, 1));

  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    const lnt_compile_job *job = &outcome->jobs[i];
    if (job->status == LNT_ECOMPILE) {
      lua_pushstring(L, job->failure_log);
    } else {
      lnt_lua_check(L, job->status, &job->error);
      push_cubin(L, job->cubin);
    }
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* find_compiler(device): NVRTC's version and folder, or nil and why there is none. */
static int compiler_find(lua_State *L) {
  int version = 0;
  const char *folder = NULL;
  lnt_error err;
  if (lnt_compiler_find(&version, &folder, lnt_lua_device(L, 1), &err) != LNT_OK)
    return lnt_lua_push_failure(L, err.message);
  lua_pushinteger(L, version);
  lua_pushstring(L, folder);
  return 2;
}

static int compiler_workers(lua_State *L) {
  lua_pushinteger(L, lnt_compile_workers());
  return 1;
}

/* The path of the innermost script on the stack; nil if that script is not a file. */
static int compiler_calling_script(lua_State *L) {
  lua_Debug frame;
  const bool is_file = lnt_lua_find_script(L, &frame) && frame.source[0] == '@';
  lua_pushstring(L, is_file ? frame.source + 1 : NULL);
  return 1;
}

void lnt_lua_open_compiler(lua_State *L) {
  lnt_lua_set_function(L, "compile", compiler_compile);
  lnt_lua_set_function(L, "find_compiler", compiler_find);
  lnt_lua_set_function(L, "compile_workers", compiler_workers);
  lnt_lua_set_function(L, "calling_script", compiler_calling_script);
}
