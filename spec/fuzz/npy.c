/* The .npy reader. It is written in Lua, so a hook tells libFuzzer which lines follow each other.
 * npy.lua has the laws. */
#include "fuzz.h"
#include "lunatile/lua.h"

#include <lauxlib.h>
#include <lua.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << 14];

static unsigned last_line;

static void count_line(lua_State *L, lua_Debug *frame) {
  lua_getinfo(L, "S", frame);
  if (strstr(frame->short_src, "npy")) {
    const unsigned line = (unsigned)frame->currentline + 509 * (unsigned)frame->srclen;
    counters[(line * 31 + last_line) % sizeof counters]++;
    last_line = line;
  }
}

/* An edit that changes a header's length would spoil its length field. So an input that starts as a
 * header does is one up to its first newline, and gets the rest of its frame here. */
static void write_input(int file, const uint8_t *data, size_t size) {
  const uint8_t *end = size > 0 && data[0] == '{' ? memchr(data, '\n', size) : NULL;
  const size_t length = end ? (size_t)(end - data) + 1 : 0;
  const uint8_t frame[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, length & 0xff, length >> 8 & 0xff};
  const struct iovec parts[] = {{(void *)frame, end ? sizeof frame : 0}, {(void *)data, size}};
  LAW(ftruncate(file, 0) == 0 && pwritev(file, parts, 2, 0) >= (ssize_t)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static lua_State *L;
  static int input;
  if (!L) {
    LAW(lnt_host_create(&L, &err) == LNT_OK && luaL_loadfile(L, LNT_LAWS) == LUA_OK);
    input = memfd_create("npy", 0);
    lua_pushfstring(L, "/proc/self/fd/%d", input);
    lua_call(L, 1, 1);
    lua_sethook(L, count_line, LUA_MASKLINE, 0);
  }
  write_input(input, data, size);
  last_line = 0;
  lua_pushvalue(L, -1);
  if (lua_pcall(L, 0, 0, 0) != LUA_OK)
    broken(lua_tostring(L, -1), __FILE__, __LINE__);
  return 0;
}
