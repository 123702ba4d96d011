/* What the emulator's kernels ask of memory, by source line. */
#ifndef LNT_RUNTIME_EMULATOR_PROFILE_H
#define LNT_RUNTIME_EMULATOR_PROFILE_H

#include "ptx/ptx.h"
#include "runtime/kernel/function.h"
#include "support/arena.h"

/* The cost is in wavefronts of shared memory, or in sectors of global memory. */
enum { LNT_PROFILE_REQUESTS, LNT_PROFILE_COST, LNT_PROFILE_IDEAL, LNT_PROFILE_COUNTS };

/* One line of one kernel, in one of the two memories. */
typedef struct lnt_profile_row {
  struct lnt_profile_row *next;
  const char *kernel, *file;
  int line;
  bool is_shared;
  int64_t counts[LNT_PROFILE_COUNTS];
} lnt_profile_row;

/* It counts the launches that start and end, on whatever thread, while it is an emulator's
 * `profile`. The device's mutex guards it, and is held to take it away. */
typedef struct lnt_profile {
  int64_t instructions;
  lnt_profile_row *rows;
  lnt_arena arena;
} lnt_profile;

/* One launch's counts at one place: for global memory, then for shared. */
typedef struct lnt_tally {
  atomic_llong counts[2][LNT_PROFILE_COUNTS];
} lnt_tally;

/* Any number of threads may count at once. */
void lnt_tallies_count(lnt_tally *tallies, const lnt_ptx_request *seen);

/* Adds a launch that has ended to the device's profile. */
lnt_status lnt_profile_add(const lnt_function *function, const lnt_tally *tallies,
                           int64_t instructions, lnt_error *err);

#endif
