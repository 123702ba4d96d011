/* Tuning records in a SQLite file, whose format docs/tuning.md states.
 *
 * Each call opens and closes the file, so any number of threads and processes may share one. A file
 * that is damaged, newer than this release or not a store makes a call fail, and is not changed. */
#ifndef LNT_RUNTIME_STORE_STORE_H
#define LNT_RUNTIME_STORE_STORE_H

#include "lunatile/status.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A record's fields. The texts before LNT_RECORD_OUTCOME and the extents are its key. */
enum {
  LNT_RECORD_DEVICE,
  LNT_RECORD_STRUCTURE,
  LNT_RECORD_PROBLEM,
  LNT_RECORD_SCOPE,
  LNT_RECORD_FAMILY,
  LNT_RECORD_VERSION,
  LNT_RECORD_CONFIG,
  LNT_RECORD_OUTCOME,
  LNT_RECORD_NOTE,
  LNT_RECORD_TEXTS
};
enum { LNT_RECORD_EXTENTS = 4 };

typedef struct lnt_record {
  const char *texts[LNT_RECORD_TEXTS];
  int64_t extents[LNT_RECORD_EXTENTS]; /* M, N, K and the batch. */
  double seconds;                      /* 0 for a failure. */
} lnt_record;

/* This host's own store, under the cache folder. False if there is no such folder. */
bool lnt_store_default_path(char out[PATH_MAX]);

/* Whether anything is at the path. It costs one system call. */
bool lnt_store_exists(const char *path);

/* The record lasts until the visitor returns, which is with false to stop early. */
typedef bool lnt_record_visitor(void *context, const lnt_record *record);

/* Visits records in key order. A missing store is empty. If `like` is NULL it checks the whole file
 * and visits them all. Otherwise it visits those with the device and structure of `like` whose
 * extents are each within a factor of two of its own, and waits at most a second for a writer,
 * since a launch may follow. */
lnt_status lnt_store_read(const char *path, const lnt_record *like, lnt_record_visitor *visit,
                          void *context, lnt_error *err);

/* Removes the records with the keys of the first `removals`, and adds the rest, all or nothing.
 * Of two with one key a failure stays, or else the faster. Makes the file and its folder if need
 * be. Once this returns, no crash loses the change. *added counts the records that went in. */
lnt_status lnt_store_write(int64_t *added, const char *path, const lnt_record *records,
                           size_t removals, size_t count, lnt_error *err);

#endif
