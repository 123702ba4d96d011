/* What the command's Lua needs from the process. */
#include "bind/bind.h"
#include "cli/cli.h"
#include "support/cache_folder.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 unless it is a terminal that knows its width. */
static int columns_of(int descriptor) {
  struct winsize size;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static int process_terminal_width(lua_State *L) {
  enum { USUAL_COLUMNS = 80 };
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  if (!stream->closef || !isatty(fileno(stream->f)))
    return 0;
  const int columns = columns_of(fileno(stream->f));
  lua_pushinteger(L, columns ? columns : USUAL_COLUMNS);
  return 1;
}

static int process_interrupted(lua_State *L) {
  lua_pushboolean(L, lnt_cli_interrupted());
  return 1;
}

/* Pictures fit $COLUMNS, which shells keep to themselves. */
static void export_columns(void) {
  static bool exported;
  const int columns = columns_of(STDOUT_FILENO);
  if (columns && (exported || !getenv("COLUMNS"))) {
    char text[16];
    snprintf(text, sizeof text, "%d", columns);
    exported = setenv("COLUMNS", text, 1) == 0;
  }
}

static int process_call(lua_State *L) {
  export_columns();
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  const bool insist = lua_toboolean(L, 3);
  lua_settop(L, 2);
  lua_insert(L, 1);
  lua_pushboolean(L, lnt_cli_pcall(L, 0, LUA_MULTRET, 1, insist) == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

static int process_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  struct stat status;
  DIR *folder = stat(path, &status) == 0 ? opendir(path) : NULL;
  if (!folder)
    return luaL_fileresult(L, 0, NULL);
  lua_Integer files = 0, bytes = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    struct stat file;
    if (fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
      files++, bytes += file.st_size;
  }
  closedir(folder);
  lua_newtable(L);
  lnt_lua_set_integer(L, "files", files);
  lnt_lua_set_integer(L, "bytes", bytes);
  lnt_lua_set_boolean(L, "private",
                      status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)));
  lnt_lua_set_boolean(L, "writable", access(path, W_OK) == 0);
  return 1;
}

static int process_file(lua_State *L) {
  struct stat status;
  if (stat(luaL_checkstring(L, 1), &status) != 0)
    return luaL_fileresult(L, 0, NULL);
  lua_newtable(L);
  lua_pushfstring(L, "%I:%I", (lua_Integer)status.st_dev, (lua_Integer)status.st_ino);
  lua_setfield(L, -2, "identity");
  lnt_lua_set_boolean(L, "is_stream", S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
  return 1;
}

static int process_alarm(lua_State *L) {
  const lua_Integer seconds = luaL_checkinteger(L, 1);
  alarm(seconds < 0 || seconds > INT_MAX ? INT_MAX : (unsigned)seconds);
  return 0;
}

int lnt_cli_open_process(lua_State *L) {
  static const luaL_Reg functions[] = {{"terminal_width", process_terminal_width},
                                       {"interrupted", process_interrupted},
                                       {"call", process_call},
                                       {"alarm", process_alarm},
                                       {"folder", process_folder},
                                       {"file", process_file},
                                       {NULL, NULL}};
  char path[PATH_MAX];
  luaL_newlib(L, functions);
  lnt_lua_set_string(L, "path", realpath("/proc/self/exe", path) ? path : "lunatile");
  lnt_lua_set_string(L, "cubins", lnt_cache_path(path, "cubins") ? path : NULL);
  return 1;
}
