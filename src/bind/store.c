/* The record store. A record is a table with a key for each column. */
#include "runtime/store/store.h"
#include "bind/bind.h"
#include "support/cache_folder.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const text_keys[LNT_RECORD_TEXTS] = {
    "device", "structure", "problem", "scope", "family", "version", "config", "outcome", "note"};
static const char *const extent_keys[LNT_RECORD_EXTENTS] = {"m", "n", "k", "batch"};

static int raw_field(lua_State *L, int table, const char *key) {
  lua_pushstring(L, key);
  return lua_rawget(L, table);
}

/* Reads the table at a positive index, which keeps the texts valid. What it lacks is "" or 0. */
static lnt_record to_record(lua_State *L, int table) {
  luaL_checktype(L, table, LUA_TTABLE);
  lnt_record record = {0};
  const int top = lua_gettop(L);
  for (int i = 0; i < LNT_RECORD_TEXTS; i++, lua_settop(L, top))
    record.texts[i] = raw_field(L, table, text_keys[i]) ? lnt_lua_string(L, -1, text_keys[i]) : "";
  for (int i = 0; i < LNT_RECORD_EXTENTS; i++, lua_settop(L, top))
    if (raw_field(L, table, extent_keys[i]))
      record.extents[i] = lnt_lua_integer(L, -1, extent_keys[i]);
  raw_field(L, table, "seconds");
  record.seconds = lua_tonumber(L, -1);
  lua_settop(L, top);
  return record;
}

/* Adds the second argument, an lnt_record, to the list that is the first. */
static int append_record(lua_State *L) {
  const lnt_record *record = lua_touserdata(L, 2);
  lua_createtable(L, 0, LNT_RECORD_TEXTS + LNT_RECORD_EXTENTS + 1);
  for (int i = 0; i < LNT_RECORD_TEXTS; i++)
    lnt_lua_set_string(L, text_keys[i], record->texts[i]);
  for (int i = 0; i < LNT_RECORD_EXTENTS; i++)
    lnt_lua_set_integer(L, extent_keys[i], record->extents[i]);
  lnt_lua_set_number(L, "seconds", record->seconds);
  lua_rawseti(L, 1, (lua_Integer)lua_rawlen(L, 1) + 1);
  return 0;
}

/* The list is on top of the stack. An error must not unwind past the open store, so it is left
 * above the list, to be raised later. */
static bool collect(void *context, const lnt_record *record) {
  lua_State *L = context;
  lua_pushcfunction(L, append_record);
  lua_pushvalue(L, -2);
  lua_pushlightuserdata(L, (void *)record);
  return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

/* read_store(path, like?) gives a list of records, or nil and why not. */
static int store_read(lua_State *L) {
  lua_settop(L, 2);
  const char *path = lnt_lua_string(L, 1, "the store's path");
  lnt_error err;
  const bool all = lua_isnil(L, 2);
  const lnt_record like = all ? (lnt_record){0} : to_record(L, 2);
  lua_newtable(L);
  const lnt_status status = lnt_store_read(path, all ? NULL : &like, collect, L, &err);
  if (lua_gettop(L) > 3)
    return lua_error(L);
  return status == LNT_OK ? 1 : lnt_lua_push_failure(L, err.message);
}

/* write_store(path, removed, added) gives how many went in, or nil and why none did. */
static int store_write(lua_State *L) {
  const char *path = lnt_lua_string(L, 1, "the store's path");
  luaL_checktype(L, 2, LUA_TTABLE);
  luaL_checktype(L, 3, LUA_TTABLE);
  const size_t removals = lua_rawlen(L, 2), count = removals + lua_rawlen(L, 3);
  lnt_record *records = lua_newuserdatauv(L, count * sizeof *records, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, i < removals ? 2 : 3, (lua_Integer)(i < removals ? i : i - removals) + 1);
    records[i] = to_record(L, lua_gettop(L));
    lua_pop(L, 1);
  }
  int64_t added = 0;
  lnt_error err;
  if (lnt_store_write(&added, path, records, removals, count, &err) != LNT_OK)
    return lnt_lua_push_failure(L, err.message);
  lua_pushinteger(L, added);
  return 1;
}

static int store_default(lua_State *L) {
  char path[PATH_MAX];
  lua_pushstring(L, lnt_store_default_path(path) ? path : NULL);
  return 1;
}

static int store_exists(lua_State *L) {
  lua_pushboolean(L, lnt_store_exists(lnt_lua_string(L, 1, "the store's path")));
  return 1;
}

static int store_digest(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  char digits[17];
  snprintf(digits, sizeof digits, "%016" PRIx64, lnt_hash(text, bytes));
  lua_pushstring(L, digits);
  return 1;
}

void lnt_lua_open_store(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"read_store", store_read},       {"write_store", store_write},
      {"default_store", store_default}, {"store_exists", store_exists},
      {"digest", store_digest},         {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
