#include "runtime/store/connection.h"

#include "support/cache_folder.h"
#include "support/error.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define APPLICATION_ID 1282307180 /* "Lntl" */
#define SCHEMA_VERSION 1
#define QUOTE(text) #text
#define DIGITS(number) QUOTE(number)

static const char schema[] =
    "CREATE TABLE records (device TEXT NOT NULL, structure TEXT NOT NULL, problem TEXT NOT NULL,"
    " scope TEXT NOT NULL, family TEXT NOT NULL, version TEXT NOT NULL, config TEXT NOT NULL,"
    " outcome TEXT NOT NULL, note TEXT NOT NULL, m INTEGER NOT NULL, n INTEGER NOT NULL,"
    " k INTEGER NOT NULL, batch INTEGER NOT NULL, seconds REAL NOT NULL,"
    " PRIMARY KEY (device, structure, m, n, k, batch, problem, scope, family, version, config))"
    " WITHOUT ROWID;"
    "PRAGMA application_id = " DIGITS(APPLICATION_ID) ";"
                                                      "PRAGMA user_version = " DIGITS(
                                                          SCHEMA_VERSION);

/* Places in SQLite's file header. */
enum { HEADER_BYTES = 100, VERSION_AT = 60, APPLICATION_AT = 68 };

static lnt_status refuse(const lnt_connection *store, const char *state, const char *cause,
                         lnt_error *err) {
  return LNT_FAIL(err, LNT_EFILE, "the record store %s %s (%s), and was left untouched",
                  store->path, state, cause);
}

lnt_status lnt_connection_check(const lnt_connection *store, int result, lnt_error *err) {
  switch (result & 0xff) {
  case SQLITE_OK:
  case SQLITE_ROW:
  case SQLITE_DONE:
    return LNT_OK;
  case SQLITE_NOMEM: /* SQLite's own message may blame a temporary file. */
    return LNT_FAIL(err, LNT_ENOMEM,
                    "out of memory for the record store %s, which was left untouched", store->path);
  case SQLITE_ERROR: /* Our statements are fixed, so the schema is not what its version says. */
  case SQLITE_CORRUPT:
  case SQLITE_NOTADB:
    return refuse(store, "is damaged", sqlite3_errmsg(store->db), err);
  default:
    return refuse(store, "cannot be used", sqlite3_errmsg(store->db), err);
  }
}

static lnt_status execute(const lnt_connection *store, const char *sql, lnt_error *err) {
  return lnt_connection_check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL), err);
}

lnt_status lnt_connection_prepare(lnt_connection *store, const char *sql, lnt_error *err) {
  sqlite3_finalize(store->statement);
  return lnt_connection_check(store,
                              sqlite3_prepare_v2(store->db, sql, -1, &store->statement, NULL), err);
}

void lnt_connection_close(lnt_connection *store) {
  sqlite3_finalize(store->statement);
  sqlite3_close(store->db);
  store->statement = NULL;
  store->db = NULL;
}

static lnt_status reconnect(lnt_connection *store, int flags, lnt_error *err) {
  /* Names such as ":memory:" and "file:x" would otherwise mean something else to SQLite. */
  char name[PATH_MAX];
  if (snprintf(name, sizeof name, "%s%s", *store->path == '/' ? "" : "./", store->path) >= PATH_MAX)
    return LNT_FAIL(err, LNT_ELIMIT, "a record store's path passes the limit of %d bytes",
                    PATH_MAX);
  lnt_connection_close(store);
  LNT_TRY(lnt_connection_check(store, sqlite3_open_v2(name, &store->db, flags, NULL), err));
  sqlite3_extended_result_codes(store->db, 1);
  sqlite3_busy_timeout(store->db, store->patience_ms);
  /* A store may come from elsewhere, and nothing in it is to run. */
  sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
  sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
  sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
  return LNT_OK;
}

static uint32_t big_endian(const unsigned char *bytes) {
  return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* Reads the header as bytes, because any statement could first recover a journal or make WAL files.
 * It goes through SQLite's handle: closing another would drop all this process's locks. */
static lnt_status check_header(bool *empty, const lnt_connection *store, lnt_error *err) {
  sqlite3_file *file = NULL;
  sqlite3_int64 bytes = 0;
  unsigned char header[HEADER_BYTES];
  sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  if (!file || !file->pMethods || file->pMethods->xFileSize(file, &bytes) != SQLITE_OK)
    return refuse(store, "cannot be used", "it cannot be read", err);
  *empty = bytes == 0;
  if (*empty)
    return LNT_OK;
  if (file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK ||
      memcmp(header, "SQLite format 3", sizeof "SQLite format 3") != 0)
    return refuse(store, "is damaged", "it is not a SQLite database", err);

  const uint32_t version = big_endian(header + VERSION_AT);
  if (big_endian(header + APPLICATION_AT) != APPLICATION_ID || version == 0)
    return refuse(store, "cannot be used", "it is another program's database", err);
  if (version == SCHEMA_VERSION)
    return LNT_OK;
  char cause[64];
  snprintf(cause, sizeof cause, "its schema is version %u, and ours is %d", version,
           SCHEMA_VERSION);
  return refuse(store, "is from a newer Lunatile", cause, err);
}

lnt_status lnt_connection_read(lnt_connection *store, lnt_error *err) {
  static const char begin[] = "BEGIN; PRAGMA schema_version"; /* The pragma takes the lock. */
  struct stat file;
  if (stat(store->path, &file) != 0)
    return errno == ENOENT ? LNT_OK : refuse(store, "cannot be used", strerror(errno), err);
  if (!S_ISREG(file.st_mode))
    return refuse(store, "cannot be used", "it is not a file", err);

  bool empty = false;
  LNT_TRY(reconnect(store, SQLITE_OPEN_READONLY, err));
  LNT_TRY(check_header(&empty, store, err));
  if (!empty) {
    const int result = sqlite3_exec(store->db, begin, NULL, NULL, NULL);
    if (result == SQLITE_READONLY_ROLLBACK) { /* A writer was killed, and only a writer can undo. */
      LNT_TRY(reconnect(store, SQLITE_OPEN_READWRITE, err));
      LNT_TRY(execute(store, begin, err));
    } else {
      LNT_TRY(lnt_connection_check(store, result, err));
    }
    LNT_TRY(check_header(&empty, store, err)); /* Now it cannot change. */
  }
  if (empty)
    lnt_connection_close(store);
  return LNT_OK;
}

lnt_status lnt_connection_read_checked(lnt_connection *store, lnt_error *err) {
  LNT_TRY(lnt_connection_read(store, err));
  if (!store->db)
    return LNT_OK;
  LNT_TRY(lnt_connection_prepare(store, "PRAGMA quick_check(1)", err));
  LNT_TRY(lnt_connection_check(store, sqlite3_step(store->statement), err));
  const char *verdict = (const char *)sqlite3_column_text(store->statement, 0);
  return verdict && strcmp(verdict, "ok") == 0
             ? LNT_OK
             : refuse(store, "is damaged", "it fails SQLite's check", err);
}

lnt_status lnt_connection_write(lnt_connection *store, lnt_error *err) {
  LNT_TRY(lnt_connection_read_checked(store, err));
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s", store->path);
  lnt_make_folders(dirname(folder));

  /* The journal stays SQLite's default, a rollback journal: WAL fails across machines. */
  bool empty = false;
  LNT_TRY(reconnect(store, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err));
  LNT_TRY(execute(store, "PRAGMA synchronous = FULL; BEGIN IMMEDIATE", err));
  LNT_TRY(check_header(&empty, store, err));
  return empty ? execute(store, schema, err) : LNT_OK;
}
