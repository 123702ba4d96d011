/* Cubins kept on disk between processes. The cache only saves time, so nothing here can fail. */
#ifndef LNT_RUNTIME_CUDA_CACHE_H
#define LNT_RUNTIME_CUDA_CACHE_H

#include "runtime/cubin.h"

/* The cubin stored under exactly this key, if its entry is intact; otherwise NULL. */
lnt_cubin *lnt_cache_load(const char *key, size_t key_bytes);

/* Readers see the old entry or the whole new one, whatever else is writing at the time. */
void lnt_cache_store(const char *key, size_t key_bytes, const lnt_cubin *cubin);

#endif
