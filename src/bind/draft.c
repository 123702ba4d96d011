/* The Draft class: a file that is written beside its target, and then takes its place in one step.
 * However the process ends, the target is the old file or the whole new one. */
#include "bind/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DRAFT "lunatile.Draft"

enum { MOST_LINKS = 40, MOST_ACL_BYTES = 4096 };

typedef struct draft {
  int descriptor;      /* -1 once closed. */
  char path[PATH_MAX]; /* Empty if the target itself is written, or the draft is gone. */
  char target[PATH_MAX];
} draft;

/* The helpers return false, with errno set, if they fail. */

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* Writes the path of `name` in the folder of `path`. */
static bool sibling(char out[PATH_MAX], const char *path, const char *name) {
  const int folder = name[0] == '/' ? 0 : folder_length(path);
  errno = ENAMETOOLONG;
  return snprintf(out, PATH_MAX, "%.*s%s", folder, path, name) < PATH_MAX;
}

/* Follows links, to a file that need not exist. It stops at one in /proc, as behind /dev/stdout:
 * that stands for an open file, whose holder would not see another put in its place. */
static bool follow_links(char target[PATH_MAX], bool *is_open_file) {
  char link[PATH_MAX], next[PATH_MAX];
  for (int links = 0; links < MOST_LINKS; links++) {
    const ssize_t length = readlink(target, link, sizeof link - 1);
    struct statfs system;
    *is_open_file = length >= 0 && sibling(next, target, ".") && statfs(next, &system) == 0 &&
                    system.f_type == PROC_SUPER_MAGIC;
    if (length < 0 || *is_open_file)
      return true;
    link[length] = '\0';
    if (!sibling(next, target, link))
      return false;
    memcpy(target, next, PATH_MAX);
  }
  errno = ELOOP;
  return false;
}

static bool is_open_as(int descriptor, const struct stat *file) {
  struct stat own;
  return fstat(descriptor, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

/* Standard output and error go on from where they are, so nothing printed before is lost. */
static int open_in_place(const char *target, const struct stat *file) {
  for (int standard = STDOUT_FILENO; standard <= STDERR_FILENO; standard++)
    if (is_open_as(standard, file)) {
      fflush(stdout);
      return fcntl(standard, F_DUPFD_CLOEXEC, 0);
    }
  return open(target, O_WRONLY | O_TRUNC | O_CLOEXEC);
}

/* Each part is kept if the user and the file system allow it. Only root may give a file away. */
static void keep_permissions(const draft *self, const struct stat *old) {
  static const char acl[] = "system.posix_acl_access";
  if (fchown(self->descriptor, old->st_uid, old->st_gid) != 0)
    (void)!fchown(self->descriptor, (uid_t)-1, old->st_gid);
  char entries[MOST_ACL_BYTES];
  const ssize_t bytes = getxattr(self->target, acl, entries, sizeof entries);
  if (bytes > 0)
    fsetxattr(self->descriptor, acl, entries, (size_t)bytes, 0);
  else
    fremovexattr(self->descriptor, acl);
  fchmod(self->descriptor, old->st_mode & ALLPERMS);
}

/* `old` is NULL if the target does not exist. */
static bool open_beside(draft *self, const struct stat *old) {
  uint32_t tag;
  char name[NAME_MAX + 1], path[PATH_MAX];
  if ((old && faccessat(AT_FDCWD, self->target, W_OK, AT_EACCESS) != 0) ||
      getrandom(&tag, sizeof tag, 0) < 0)
    return false;
  snprintf(name, sizeof name, "%.200s.%08" PRIx32 ".draft",
           self->target + folder_length(self->target), tag);
  if (!sibling(path, self->target, name))
    return false;
  self->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
  if (self->descriptor < 0)
    return false;
  memcpy(self->path, path, sizeof path);
  if (old)
    keep_permissions(self, old);
  return true;
}

static bool begin(draft *self, const char *path) {
  bool is_open_file;
  struct stat old;
  if (!sibling(self->target, "", path) || !follow_links(self->target, &is_open_file))
    return false;
  if (stat(self->target, &old) != 0)
    return errno == ENOENT && *path && open_beside(self, NULL);
  if (S_ISREG(old.st_mode) && !is_open_file)
    return open_beside(self, &old);
  self->descriptor = open_in_place(self->target, &old);
  return self->descriptor >= 0;
}

/* core.draft(path) -> draft, or nil and why */
static int draft_new(lua_State *L) {
  const char *path = lnt_lua_string(L, 1, "the path");
  if (lua_getfield(L, LUA_REGISTRYINDEX, LNT_LUA_NO_FILES) != LUA_TNIL)
    lnt_lua_raise(L, "cannot open %s: %s", path, lua_tostring(L, -1));
  draft *self = lua_newuserdatauv(L, sizeof *self, 0);
  self->descriptor = -1, self->path[0] = '\0';
  luaL_setmetatable(L, DRAFT);
  return begin(self, path) ? 1 : luaL_fileresult(L, false, path);
}

static int draft_discard(lua_State *L) {
  draft *self = luaL_checkudata(L, 1, DRAFT);
  if (self->descriptor >= 0)
    close(self->descriptor);
  if (self->path[0])
    unlink(self->path);
  self->descriptor = -1, self->path[0] = '\0';
  return 0;
}

/* Discards the draft, so that it cannot be published with a part missing. Returns nil and why. */
static int draft_fail(lua_State *L, const draft *self) {
  const char *why = strerror(errno), *outcome = self->path[0] ? "; it is unchanged" : "";
  draft_discard(L);
  return lnt_lua_push_failure(L, lua_pushfstring(L, "%s%s", why, outcome));
}

/* draft:write(data), which is a string or the span of a tensor on the CPU. */
static int draft_write(lua_State *L) {
  const draft *self = luaL_checkudata(L, 1, DRAFT);
  size_t left;
  const char *data =
      lua_isuserdata(L, 2) ? lnt_lua_cpu_span(L, 2, &left) : luaL_checklstring(L, 2, &left);
  while (left > 0) {
    const ssize_t written = write(self->descriptor, data, left);
    if (written < 0)
      return draft_fail(L, self);
    data += written, left -= (size_t)written;
  }
  lua_pushboolean(L, true);
  return 1;
}

static int draft_publish(lua_State *L) {
  draft *self = luaL_checkudata(L, 1, DRAFT);
  const bool closed = close(self->descriptor) == 0;
  self->descriptor = -1;
  if (!closed || (self->path[0] && rename(self->path, self->target) != 0))
    return draft_fail(L, self);
  self->path[0] = '\0';
  lua_pushboolean(L, true);
  return 1;
}

void lnt_lua_open_draft(lua_State *L) {
  static const lnt_lua_function methods[] = {
      {"write", draft_write, 1}, {"publish", draft_publish, 0}, {0}};
  static const luaL_Reg metamethods[] = {
      {"__gc", draft_discard}, {"__close", draft_discard}, {NULL, NULL}};
  lnt_lua_set_function(L, "draft", draft_new);
  lnt_lua_class(L, "Draft", methods, metamethods);
}
