/* Small blocks that were just freed, kept in front of a GPU's pool so that a loop which makes
 * and drops its results does not ask the driver each time. The collector frees those in bursts.
 *
 * A block becomes a spare where it would have been freed: in the order of the current stream, which
 * then comes after every use of it. All later work comes after that point, on whichever stream, so
 * the block can be handed out or freed with no wait. Neither may be done during a capture. */
#ifndef LNT_RUNTIME_SPARES_H
#define LNT_RUNTIME_SPARES_H

#include "runtime/device/object.h"

#include <stdbool.h>
#include <stdint.h>

enum { LNT_MAX_SPARES = 256, LNT_MAX_SPARE_BYTES = 4 << 20, LNT_ALL_SPARE_BYTES = 32 << 20 };

typedef struct lnt_spares {
  bool enabled; /* If the device has a pool, unless $LUNATILE_NO_SPARES is set. */
  int count;
  size_t bytes; /* Of them all. */
  struct {
    uintptr_t address;
    size_t bytes;
  } blocks[LNT_MAX_SPARES]; /* The oldest is first. */
} lnt_spares;

/* These need the device entered and locked, if it is a GPU. Only a block of the very same size is
 * taken, so a memory checker sees a buffer end where it does. Keeping may free the oldest. */
bool lnt_spares_take(uintptr_t *out, lnt_device *device, size_t bytes);
bool lnt_spares_keep(lnt_device *device, uintptr_t address, size_t bytes);
void lnt_spares_free(lnt_device *device);

#endif
