/* The store's statements. Every value is bound, so text stays text. */
#include "runtime/store/store.h"

#include "runtime/store/connection.h"
#include "support/cache_folder.h"
#include "support/error.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { BRIEF_PATIENCE_MS = 1000, PATIENCE_MS = 60000 };
enum { SECONDS_COLUMN = LNT_RECORD_TEXTS + LNT_RECORD_EXTENTS };

/* Columns and parameters are both in the order of lnt_record. */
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

bool lnt_store_default_path(char out[PATH_MAX]) {
  struct utsname host;
  char name[sizeof host.nodename + 32];
  if (uname(&host) != 0)
    return false;
  for (char *slash = strchr(host.nodename, '/'); slash; slash = strchr(slash, '/'))
    *slash = '_';
  snprintf(name, sizeof name, "records/%s.sqlite", host.nodename);
  return lnt_cache_path(out, name);
}

bool lnt_store_exists(const char *path) { return access(path, F_OK) == 0; }

/* Binds as many of the record's fields as the statement has places for. */
static int bind_record(sqlite3_stmt *statement, const lnt_record *record) {
  int result = SQLITE_OK;
  for (int i = 0; i < sqlite3_bind_parameter_count(statement) && result == SQLITE_OK; i++)
    if (i < LNT_RECORD_TEXTS)
      result = sqlite3_bind_text(statement, i + 1, record->texts[i], -1, SQLITE_STATIC);
    else if (i < SECONDS_COLUMN)
      result = sqlite3_bind_int64(statement, i + 1, record->extents[i - LNT_RECORD_TEXTS]);
    else
      result = sqlite3_bind_double(statement, i + 1, record->seconds);
  return result;
}

static lnt_record read_record(sqlite3_stmt *statement) {
  lnt_record record = {.seconds = sqlite3_column_double(statement, SECONDS_COLUMN)};
  for (int i = 0; i < LNT_RECORD_TEXTS; i++) {
    const char *text = (const char *)sqlite3_column_text(statement, i);
    record.texts[i] = text ? text : "";
  }
  for (int i = 0; i < LNT_RECORD_EXTENTS; i++)
    record.extents[i] = sqlite3_column_int64(statement, LNT_RECORD_TEXTS + i);
  return record;
}

static lnt_status query(const lnt_connection *store, const lnt_record *like,
                        lnt_record_visitor *visit, void *context, lnt_error *err) {
  if (!store->db)
    return LNT_OK;
  sqlite3_stmt *statement = NULL;
  int result = sqlite3_prepare_v2(store->db, like ? find_sql : list_sql, -1, &statement, NULL);
  if (result == SQLITE_OK && like)
    result = bind_record(statement, like);
  if (result == SQLITE_OK)
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
      const lnt_record record = read_record(statement);
      if (!visit(context, &record))
        break;
    }
  const lnt_status status = lnt_connection_check(store, result, err);
  sqlite3_finalize(statement);
  return status;
}

lnt_status lnt_store_read(const char *path, const lnt_record *like, lnt_record_visitor *visit,
                          void *context, lnt_error *err) {
  lnt_connection store = {path, like ? BRIEF_PATIENCE_MS : PATIENCE_MS, NULL};
  lnt_status status = (like ? lnt_connection_read : lnt_connection_read_checked)(&store, err);
  if (status == LNT_OK)
    status = query(&store, like, visit, context, err);
  sqlite3_close(store.db);
  return status;
}

static lnt_status run_for_each(const lnt_connection *store, const char *sql,
                               const lnt_record *records, size_t count, lnt_error *err) {
  sqlite3_stmt *statement = NULL;
  int result = sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
  for (size_t i = 0; i < count && result == SQLITE_OK; i++) {
    result = bind_record(statement, &records[i]);
    if (result == SQLITE_OK && (result = sqlite3_step(statement)) == SQLITE_DONE)
      result = sqlite3_reset(statement);
  }
  const lnt_status status = lnt_connection_check(store, result, err);
  sqlite3_finalize(statement);
  return status;
}

static lnt_status change(int64_t *added, lnt_connection *store, const lnt_record *records,
                         size_t removals, size_t count, lnt_error *err) {
  LNT_TRY(lnt_connection_write(store, err));
  LNT_TRY(run_for_each(store, remove_sql, records, removals, err));
  const int removed = sqlite3_total_changes(store->db);
  LNT_TRY(run_for_each(store, add_sql, records + removals, count - removals, err));
  LNT_TRY(lnt_connection_check(store, sqlite3_exec(store->db, "COMMIT", NULL, NULL, NULL), err));
  *added = sqlite3_total_changes(store->db) - removed;
  return LNT_OK;
}

lnt_status lnt_store_write(int64_t *added, const char *path, const lnt_record *records,
                           size_t removals, size_t count, lnt_error *err) {
  lnt_connection store = {path, PATIENCE_MS, NULL};
  const lnt_status status = change(added, &store, records, removals, count, err);
  sqlite3_close(store.db); /* Rolls back what was not committed. */
  return status;
}
