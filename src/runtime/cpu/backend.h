#ifndef LNT_RUNTIME_CPU_BACKEND_H
#define LNT_RUNTIME_CPU_BACKEND_H

#include "runtime/device/backend.h"

void lnt_cpu_open(lnt_device *device);

/* Its memory, which the emulator shares. Allocating refuses to pass `capacity` bytes in all. */
lnt_status lnt_host_allocate(uintptr_t *out, const lnt_device *device, size_t bytes,
                             int64_t capacity, lnt_error *err);
void lnt_host_free(lnt_device *device, uintptr_t address);
int64_t lnt_host_memory_bytes(void);

#endif
