/* Opening a store without ever changing one that this release cannot use. */
#ifndef LNT_RUNTIME_STORE_CONNECTION_H
#define LNT_RUNTIME_STORE_CONNECTION_H

#include "lunatile/status.h"

#include <sqlite3.h>

typedef struct lnt_connection {
  const char *path;
  int patience_ms; /* How long to wait for another process's lock. */
  sqlite3 *db;
  sqlite3_stmt *statement; /* The latest that was prepared. */
} lnt_connection;

/* Needed even after a failure. It rolls back what was not committed. */
void lnt_connection_close(lnt_connection *store);

/* Begins a transaction that reads. Leaves db NULL if the store is missing or has no table yet. */
lnt_status lnt_connection_read(lnt_connection *store, lnt_error *err);

/* The same, and then checks every page of the file. */
lnt_status lnt_connection_read_checked(lnt_connection *store, lnt_error *err);

/* Begins a transaction that writes, in a store that has passed that check or is new. */
lnt_status lnt_connection_write(lnt_connection *store, lnt_error *err);

lnt_status lnt_connection_prepare(lnt_connection *store, const char *sql, lnt_error *err);

/* LNT_OK for SQLITE_OK, SQLITE_ROW and SQLITE_DONE; otherwise a failure that names the file. */
lnt_status lnt_connection_check(const lnt_connection *store, int result, lnt_error *err);

#endif
