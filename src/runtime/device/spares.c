#include "runtime/device/spares.h"

#include "runtime/device/backend.h"

#include <string.h>

static uintptr_t remove_block(lnt_spares *spares, int index) {
  const uintptr_t address = spares->blocks[index].address;
  spares->count--;
  spares->bytes -= spares->blocks[index].bytes;
  memmove(spares->blocks + index, spares->blocks + index + 1,
          (size_t)(spares->count - index) * sizeof *spares->blocks);
  return address;
}

bool lnt_spares_take(uintptr_t *out, lnt_device *device, size_t bytes) {
  lnt_spares *spares = &device->spares;
  for (int i = spares->count - 1; i >= 0; i--)
    if (spares->blocks[i].bytes == bytes) {
      *out = remove_block(spares, i);
      return true;
    }
  return false;
}

bool lnt_spares_keep(lnt_device *device, uintptr_t address, size_t bytes) {
  lnt_spares *spares = &device->spares;
  if (!spares->enabled || bytes > LNT_MAX_SPARE_BYTES)
    return false;
  while (spares->count == LNT_MAX_SPARES || spares->bytes + bytes > LNT_ALL_SPARE_BYTES)
    device->backend->free(device, remove_block(spares, 0));
  spares->blocks[spares->count].address = address;
  spares->blocks[spares->count++].bytes = bytes;
  spares->bytes += bytes;
  return true;
}

void lnt_spares_free(lnt_device *device) {
  while (device->spares.count > 0)
    device->backend->free(device, remove_block(&device->spares, 0));
}
