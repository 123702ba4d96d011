/* Tuning records in a SQLite file, whose format docs/tuning.md states. A record is a table with a
 * key for each column. Every value is bound, so text stays text.
 *
 * Each call opens and closes the file, so any number of threads and processes may share one. */
#include "bind/bind.h"
#include "runtime/store/connection.h"
#include "support/cache_folder.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A launch may follow a search for nearby records, so that waits only briefly for a writer. */
enum { BRIEF_PATIENCE_MS = 1000, PATIENCE_MS = 60000 };

/* Columns and parameters are both in this order: texts, extents, and the seconds. */
enum { FIRST_EXTENT = 9, SECONDS = 13 };
static const char *const keys[] = {"device",  "structure", "problem", "scope",  "family",
                                   "version", "config",    "outcome", "note",   "m",
                                   "n",       "k",         "batch",   "seconds"};
#define COLUMNS                                                                                    \
  "device, structure, problem, scope, family, version, config, outcome, note, m, n, k, batch, "    \
  "seconds"
#define KEY "device, structure, m, n, k, batch, problem, scope, family, version, config"

static const char list_sql[] = "SELECT " COLUMNS " FROM records ORDER BY " KEY;
static const char find_sql[] =
    "SELECT " COLUMNS " FROM records WHERE device = ?1 AND structure = ?2"
    " AND m BETWEEN ?10 / 2.0 AND ?10 * 2.0 AND n BETWEEN ?11 / 2.0 AND ?11 * 2.0"
    " AND k BETWEEN ?12 / 2.0 AND ?12 * 2.0 AND batch BETWEEN ?13 / 2.0 AND ?13 * 2.0"
    " ORDER BY " KEY;
static const char remove_sql[] =
    "DELETE FROM records WHERE (" KEY ") = (?1, ?2, ?10, ?11, ?12, ?13, ?3, ?4, ?5, ?6, ?7)";
/* A failure has 0 seconds. Ties go by text, so that the order of merging does not matter. */
static const char add_sql[] =
    "INSERT INTO records (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    " ON CONFLICT (" KEY ") DO UPDATE SET outcome = ?8, note = ?9, seconds = ?14"
    " WHERE (?14, ?8, ?9) < (seconds, outcome, note)";

static void close_connection(void *store) { lnt_connection_close(store); }

/* Pushes a connection to the store that the first argument names, which closes on return. */
static lnt_connection *push_connection(lua_State *L, int patience_ms) {
  lnt_connection *store = lnt_lua_new_resource(L, sizeof *store, close_connection);
  *store = (lnt_connection){lnt_lua_string(L, 1, "the store's path"), .patience_ms = patience_ms};
  lua_toclose(L, -1);
  return store;
}

/* Binds as many fields of the record at index as the statement takes. What it lacks is "" or 0. */
static int bind_record(lua_State *L, int index, sqlite3_stmt *statement) {
  luaL_checktype(L, index, LUA_TTABLE);
  int result = SQLITE_OK;
  for (int i = 0; i < sqlite3_bind_parameter_count(statement) && result == SQLITE_OK; i++) {
    const bool given = lua_getfield(L, index, keys[i]) != LUA_TNIL;
    if (i < FIRST_EXTENT)
      result = sqlite3_bind_text(statement, i + 1, given ? lnt_lua_string(L, -1, keys[i]) : "", -1,
                                 SQLITE_STATIC);
    else if (i < SECONDS)
      result = sqlite3_bind_int64(statement, i + 1, given ? lnt_lua_integer(L, -1, keys[i]) : 0);
    else
      result = sqlite3_bind_double(statement, i + 1, lua_tonumber(L, -1));
    lua_pop(L, 1);
  }
  return result;
}

static void push_record(lua_State *L, sqlite3_stmt *statement) {
  lua_createtable(L, 0, SECONDS + 1);
  for (int i = 0; i < FIRST_EXTENT; i++) {
    const char *text = (const char *)sqlite3_column_text(statement, i);
    lnt_lua_set_string(L, keys[i], text ? text : "");
  }
  for (int i = FIRST_EXTENT; i < SECONDS; i++)
    lnt_lua_set_integer(L, keys[i], sqlite3_column_int64(statement, i));
  lnt_lua_set_number(L, keys[SECONDS], sqlite3_column_double(statement, SECONDS));
}

/* Adds the records to the list on top of the stack. `like` is an index, or 0 for all of them. */
static lnt_status query(lua_State *L, lnt_connection *store, int like, lnt_error *err) {
  LNT_TRY((like ? lnt_connection_read : lnt_connection_read_checked)(store, err));
  if (!store->db)
    return LNT_OK;
  LNT_TRY(lnt_connection_prepare(store, like ? find_sql : list_sql, err));
  if (like)
    LNT_TRY(lnt_connection_check(store, bind_record(L, like, store->statement), err));
  int result;
  for (lua_Integer n = 1; (result = sqlite3_step(store->statement)) == SQLITE_ROW; n++) {
    push_record(L, store->statement);
    lua_rawseti(L, -2, n);
  }
  return lnt_connection_check(store, result, err);
}

/* read_store(path, like?) gives a list of records, or nil and why not. */
static int store_read(lua_State *L) {
  lua_settop(L, 2);
  const int like = lua_isnil(L, 2) ? 0 : 2;
  lnt_connection *store = push_connection(L, like ? BRIEF_PATIENCE_MS : PATIENCE_MS);
  lua_newtable(L);
  lnt_error err;
  return query(L, store, like, &err) == LNT_OK ? 1 : lnt_lua_push_failure(L, err.message);
}

static lnt_status run_for_each(lua_State *L, lnt_connection *store, const char *sql, int list,
                               lnt_error *err) {
  luaL_checktype(L, list, LUA_TTABLE);
  LNT_TRY(lnt_connection_prepare(store, sql, err));
  for (lua_Integer n = 1; lua_rawgeti(L, list, n) != LUA_TNIL; n++, lua_pop(L, 1)) {
    LNT_TRY(lnt_connection_check(store, bind_record(L, lua_gettop(L), store->statement), err));
    LNT_TRY(lnt_connection_check(store, sqlite3_step(store->statement), err));
    sqlite3_reset(store->statement);
  }
  return LNT_OK;
}

/* Pushes how many records went in. */
static lnt_status change(lua_State *L, lnt_connection *store, lnt_error *err) {
  LNT_TRY(lnt_connection_write(store, err));
  LNT_TRY(run_for_each(L, store, remove_sql, 2, err));
  const int removed = sqlite3_total_changes(store->db);
  LNT_TRY(run_for_each(L, store, add_sql, 3, err));
  lua_pushinteger(L, sqlite3_total_changes(store->db) - removed);
  return lnt_connection_check(store, sqlite3_exec(store->db, "COMMIT", NULL, NULL, NULL), err);
}

/* write_store(path, removed, added) gives how many went in, or nil and why none did. */
static int store_write(lua_State *L) {
  lua_settop(L, 3);
  lnt_error err;
  return change(L, push_connection(L, PATIENCE_MS), &err) == LNT_OK
             ? 1
             : lnt_lua_push_failure(L, err.message);
}

static int store_default(lua_State *L) {
  struct utsname host;
  char path[PATH_MAX];
  if (uname(&host) != 0)
    return 0;
  const char *name = lua_pushfstring(L, "records/%s.sqlite", luaL_gsub(L, host.nodename, "/", "_"));
  lua_pushstring(L, lnt_cache_path(path, name) ? path : NULL);
  return 1;
}

static int store_exists(lua_State *L) {
  lua_pushboolean(L, access(lnt_lua_string(L, 1, "the store's path"), F_OK) == 0);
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
  lnt_lua_set_function(L, "read_store", store_read);
  lnt_lua_set_function(L, "write_store", store_write);
  lnt_lua_set_function(L, "default_store", store_default);
  lnt_lua_set_function(L, "store_exists", store_exists);
  lnt_lua_set_function(L, "digest", store_digest);
}
