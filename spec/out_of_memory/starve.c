/* Usage: starve SCRIPT JOB MOST_OF_C MOST_OF_LUA
 *
 * Fails the allocations of a job one by one: first that one alone, then it and all after it. Every
 * time, the job must finish or blame memory, then work again, and leave nothing allocated. Each try
 * is a forked copy of one state, so all start with the same empty caches.
 *
 * This program replaces malloc, which reaches libc, libyaml and SQLite too. Where there are more
 * allocations than are to be tried, the tries are evenly spread. */
#include "lunatile/lua.h"

#include <errno.h>
#include <lauxlib.h>
#include <limits.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum source { FROM_C, FROM_LUA, SOURCES } source;

typedef struct famine {
  source source;
  long first;
  bool lasts;
} famine;

static const famine none = {.first = LONG_MAX};
static famine planned = {.first = LONG_MAX};
static long made[SOURCES], live_blocks;

/* ---- The allocators ---- */

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
size_t __sanitizer_get_current_allocated_bytes(void);
#define LIVE ((long)__sanitizer_get_current_allocated_bytes()) /* Its strdup goes round malloc. */
#else
#define REAL(name) __libc_##name
#define LIVE live_blocks
#endif
void *REAL(malloc)(size_t), *REAL(calloc)(size_t, size_t), *REAL(realloc)(void *, size_t);
void *REAL(memalign)(size_t, size_t), REAL(free)(void *);

/* These may run before a sanitizer has started. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define REPLACES EARLY __attribute__((visibility("default")))

/* Lua collects garbage and tries once more, so one failure of its is two refusals. */
EARLY static bool refuses(source from) {
  made[from]++;
  const long since = made[planned.source] - planned.first;
  const bool fails = since >= 0 && (planned.lasts || (from == planned.source && since <= from));
  if (fails)
    errno = ENOMEM;
  return fails;
}

EARLY static void *counted(void *block) {
  live_blocks += block != NULL;
  return block;
}

EARLY static void *resize(source from, void *block, size_t bytes) {
  if (refuses(from))
    return NULL;
  return block ? REAL(realloc)(block, bytes) : counted(REAL(malloc)(bytes));
}

REPLACES void *malloc(size_t bytes) { return resize(FROM_C, NULL, bytes); }
REPLACES void *realloc(void *block, size_t bytes) { return resize(FROM_C, block, bytes); }
REPLACES void *calloc(size_t count, size_t bytes) {
  return refuses(FROM_C) ? NULL : counted(REAL(calloc)(count, bytes));
}
REPLACES void *aligned_alloc(size_t align, size_t bytes) {
  return refuses(FROM_C) ? NULL : counted(REAL(memalign)(align, bytes));
}
REPLACES void free(void *block) {
  live_blocks -= block != NULL;
  REAL(free)(block);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

static void *allocate_for_lua(void *user, void *block, size_t old_bytes, size_t bytes) {
  (void)user, (void)old_bytes;
  if (bytes > 0)
    return resize(FROM_LUA, block, bytes);
  free(block);
  return NULL;
}

/* ---- Trying ---- */

static void require(bool holds, const char *what, const char *detail) {
  if (!holds) {
    dprintf(STDOUT_FILENO, "%s: %s\n", what, detail);
    _exit(EXIT_FAILURE);
  }
}

static bool call_job(lua_State *L) {
  lua_settop(L, 1);
  lua_pushvalue(L, 1);
  return lua_pcall(L, 0, 0, 0) == LUA_OK;
}

/* A state whose stack holds the job. The script is told its name. */
static lua_State *open_job(const char *script, const char *name) {
  lua_State *L;
  lnt_error err;
  require(lnt_host_create(&L, &err) == LNT_OK, "no state", err.message);
  lua_setallocf(L, allocate_for_lua, NULL);
  const bool loaded = luaL_loadfile(L, script) == LUA_OK && lua_pushstring(L, name) &&
                      lua_pcall(L, 1, 1, 0) == LUA_OK;
  require(loaded, "the script failed", lua_tostring(L, -1));
  lua_gc(L, LUA_GCCOLLECT);
  return L;
}

typedef struct outcome {
  long made[SOURCES], live;
  bool failed;
} outcome;

static void endure(outcome *result, lua_State *L, famine which) {
  made[FROM_C] = made[FROM_LUA] = 0;
  planned = which;
  result->failed = !call_job(L);
  planned = none;
  memcpy(result->made, made, sizeof made);
  const char *message = lua_tostring(L, -1);
  require(!result->failed || strstr(message, "memory"), "the error does not blame memory", message);
  const bool recovered = call_job(L);
  require(recovered, "the job failed once memory was back", lua_tostring(L, -1));
  lua_close(L);
  result->live = LIVE;
}

/* False if the copy crashed or broke a rule. `result` must be shared with it. */
static bool try_in_copy(outcome *result, lua_State *L, famine which) {
  const pid_t child = fork();
  if (child == 0) {
    endure(result, L, which);
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child, "no process", strerror(errno));
  if (WIFSIGNALED(status))
    dprintf(STDOUT_FILENO, "it crashed: %s\n", strsignal(WTERMSIG(status)));
  return status == 0;
}

int main(int argc, char **argv) {
  require(argc == 5, "usage", "starve SCRIPT JOB MOST_OF_C MOST_OF_LUA");
  outcome *result =
      mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(result != MAP_FAILED, "no shared memory", strerror(errno));

  /* A first run loads libraries, and fills the disk cache: NVRTC itself is not starved. */
  endure(result, open_job(argv[1], argv[2]), none);
  lua_State *L = open_job(argv[1], argv[2]);
  require(try_in_copy(result, L, none) && !result->failed, "the job fails by itself", argv[2]);
  const outcome fed = *result;

  static const char *const names[] = {"C", "Lua"};
  int faults = 0;
  for (source from = FROM_C; from < SOURCES; from++) {
    const long most = strtol(argv[3 + from], NULL, 10);
    const long tries = fed.made[from] < most ? fed.made[from] : most;
    long errors = 0;
    for (long i = 0; i < 2 * tries && faults < 10; i++) {
      const famine which = {from, 1 + i / 2 * fed.made[from] / tries, i % 2};
      const bool ended = try_in_copy(result, L, which);
      errors += result->failed;
      if (!ended || result->live != fed.live) {
        dprintf(STDOUT_FILENO, "  %swhen %s allocation %ld%s failed\n", ended ? "a leak, " : "",
                names[from], which.first, which.lasts ? " and all after it" : "");
        faults++;
      }
    }
    dprintf(STDOUT_FILENO, "%s: tried %ld of %ld allocations, with %ld errors\n", names[from],
            tries, fed.made[from], errors);
  }
  lua_close(L);
  return faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
