/* Cubins kept on disk between processes. The cache only saves time, so using it cannot fail. */
#ifndef LNT_RUNTIME_CUDA_CACHE_H
#define LNT_RUNTIME_CUDA_CACHE_H

#include "runtime/cubin.h"

#include <stdint.h>

/* The cubin stored under exactly this key, if its entry is intact; otherwise NULL. */
lnt_cubin *lnt_cache_load(const char *key, size_t key_bytes);

/* The most bytes to keep. Fails if LUNATILE_CACHE_MIB is set to anything but a count. */
lnt_status lnt_cache_capacity(uint64_t *out, lnt_error *err);

/* Readers see the old entry or the whole new one, whatever else is writing at the time. Then the
 * entries used longest ago are removed, until the rest fit the capacity. */
void lnt_cache_store(const char *key, size_t key_bytes, const lnt_cubin *cubin, uint64_t capacity);

#endif
