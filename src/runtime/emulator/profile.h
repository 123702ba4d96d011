/* What the emulator's kernels ask of memory, by source line. */
#ifndef LNT_RUNTIME_EMULATOR_PROFILE_H
#define LNT_RUNTIME_EMULATOR_PROFILE_H

#include "ptx/ptx.h"
#include "runtime/device/device.h"

/* The cost is in wavefronts of shared memory, or in sectors of global memory. */
enum { LNT_PROFILE_REQUESTS, LNT_PROFILE_COST, LNT_PROFILE_IDEAL, LNT_PROFILE_COUNTS };

/* One line of one kernel, in one of the two memories. */
typedef struct lnt_profile_row {
  struct lnt_profile_row *next;
  const char *kernel, *file;
  int line;
  bool is_shared;
  int64_t counts[LNT_PROFILE_COUNTS];
  char names[];
} lnt_profile_row;

typedef struct lnt_profile {
  int64_t instructions;
  lnt_profile_row *rows;
} lnt_profile;

/* Launches that start and end between these two calls are counted, on whatever thread. Beginning
 * fails if the device is no emulator, or is already being profiled. End only if it succeeded. */
lnt_status lnt_profile_begin(lnt_device *device, lnt_error *err);
lnt_profile *lnt_profile_end(lnt_device *device);

/* Accepts NULL. */
void lnt_profile_free(lnt_profile *profile);

/* One launch's counts at one place: for global memory, then for shared. */
typedef struct lnt_tally {
  atomic_llong counts[2][LNT_PROFILE_COUNTS];
} lnt_tally;

/* Gives a tally for each of the kernel's places, to free(); or NULL if no profile is being taken.
 */
lnt_status lnt_tallies_create(lnt_tally **out, lnt_device *device, const lnt_ptx_kernel *kernel,
                              lnt_error *err);

/* Any number of threads may count at once. */
void lnt_tallies_count(lnt_tally *tallies, const lnt_ptx_request *seen);

/* Adds a launch that has ended to the device's profile. */
lnt_status lnt_profile_add(lnt_device *device, const char *name, const lnt_ptx_kernel *kernel,
                           const lnt_tally *tallies, int64_t instructions, lnt_error *err);

#endif
