/* The analyses of memory accesses. lunatile.algebra.access gives them their public form.
 *
 * An access is the list {layout, element bytes, vector or 0, is a write, offset}. */
#include "bind/algebra.h"

#include <unistd.h>

static lnt_access read_access(lua_State *L, int list, lnt_composed *layout) {
  static const char entry[] = "an entry of an access";
  if (!lua_istable(L, list))
    lnt_lua_expected(L, list, "an access", "a list");
  lua_rawgeti(L, list, 1);
  lnt_lua_composed(L, -1, "the access", layout);
  lua_rawgeti(L, list, 4);
  const bool is_write = lua_toboolean(L, -1);
  lua_pop(L, 2);
  return (lnt_access){.layout = layout,
                      .element_bytes = (int)lnt_lua_integer_at(L, list, 2, entry),
                      .vector = (int)lnt_lua_integer_at(L, list, 3, entry),
                      .is_write = is_write,
                      .offset = lnt_lua_integer_at(L, list, 5, entry)};
}

static int access_widest_vector(lua_State *L) {
  lnt_composed layout;
  const lnt_access access = read_access(L, 1, &layout);
  int vector;
  LNT_LUA_CALL(L, lnt_widest_vector, &vector, &access);
  lua_pushinteger(L, vector);
  return 1;
}

static int access_banks(lua_State *L) {
  lnt_composed layout;
  const lnt_access access = read_access(L, 1, &layout);
  lnt_bank_report report;
  LNT_LUA_CALL(L, lnt_banks, &report, &access);
  lua_newtable(L);
  lnt_lua_set_integer(L, "vector", report.vector);
  lnt_lua_set_integer(L, "requests", report.requests);
  lnt_lua_set_integer(L, "wavefronts", report.wavefronts);
  lnt_lua_set_integer(L, "ideal", report.ideal);
  lnt_lua_set_integer(L, "value", report.first_value);
  lua_createtable(L, report.lanes, 0);
  for (int lane = 0; lane < report.lanes; lane++) {
    lua_newtable(L);
    lnt_lua_set_integer(L, "thread", report.first_thread + lane);
    lnt_lua_set_integer(L, "bank", report.bank[lane]);
    lnt_lua_set_integer(L, "wavefront", report.wavefront[lane]);
    /* Lanes that share a word are not rivals, so a conflict is a lane's rivals and theirs. */
    const uint32_t rivals = report.rivals[lane];
    if (rivals != 0)
      lnt_lua_set_integer(L, "conflict", rivals | report.rivals[__builtin_ctz(rivals)]);
    lua_rawseti(L, -2, lane + 1);
  }
  lua_setfield(L, -2, "lanes");
  return 1;
}

static int access_sectors(lua_State *L) {
  lnt_composed layout;
  const lnt_access access = read_access(L, 1, &layout);
  lnt_sector_report report;
  LNT_LUA_CALL(L, lnt_sectors, &report, &access);
  lua_newtable(L);
  lnt_lua_set_integer(L, "vector", report.vector);
  lnt_lua_set_integer(L, "requests", report.requests);
  lnt_lua_set_integer(L, "sectors", report.sectors);
  lnt_lua_set_integer(L, "lines", report.lines);
  lnt_lua_set_integer(L, "ideal", report.ideal);
  return 1;
}

/* Takes the tile and then each access. */
static int access_find_swizzle(lua_State *L) {
  const int count = lua_gettop(L) - 1;
  if (count > LNT_MAX_PATTERNS)
    lnt_lua_raise(L, "find_swizzle: %d patterns pass the limit of %d", count, LNT_MAX_PATTERNS);
  lnt_composed tile;
  lnt_access accesses[LNT_MAX_PATTERNS] = {0};
  lnt_lua_composed(L, 1, "find_swizzle: the tile", &tile);
  lnt_composed *layouts = lua_newuserdatauv(L, (size_t)count * sizeof *layouts, 0);
  for (int i = 0; i < count; i++)
    accesses[i] = read_access(L, i + 2, &layouts[i]);
  lnt_swizzle swizzle;
  LNT_LUA_CALL(L, lnt_find_swizzle, &swizzle, &tile, accesses, count);
  return lnt_lua_push_swizzle(L, swizzle);
}

static int prints_to_terminal(lua_State *L) {
  lua_pushboolean(L, isatty(STDOUT_FILENO));
  return 1;
}

void lnt_lua_open_access(lua_State *L) {
  lnt_lua_set_function(L, "widest_vector", access_widest_vector);
  lnt_lua_set_function(L, "banks", access_banks);
  lnt_lua_set_function(L, "sectors", access_sectors);
  lnt_lua_set_function(L, "find_swizzle", access_find_swizzle);
  lnt_lua_set_function(L, "prints_to_terminal", prints_to_terminal);
}
