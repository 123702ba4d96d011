/* The CUDA backend's memory functions. runtime/device/backend.h says what each does. */
#ifndef LNT_RUNTIME_CUDA_MEMORY_H
#define LNT_RUNTIME_CUDA_MEMORY_H

#include "runtime/device/backend.h"

lnt_status lnt_cuda_allocate(uintptr_t *out, lnt_device *device, size_t bytes, lnt_error *err);
void lnt_cuda_free(lnt_device *device, uintptr_t address);
lnt_status lnt_cuda_allocate_plain(uintptr_t *out, lnt_device *device, size_t bytes,
                                   lnt_error *err);
void lnt_cuda_free_plain(uintptr_t address);
lnt_status lnt_cuda_reserved_bytes(int64_t *out, lnt_device *device, lnt_error *err);
lnt_status lnt_cuda_trim(lnt_device *device, lnt_error *err);
lnt_status lnt_cuda_zero(lnt_stream *stream, uintptr_t address, size_t bytes, lnt_error *err);
lnt_status lnt_cuda_copy(lnt_stream *stream, uintptr_t destination, uintptr_t source, size_t bytes,
                         lnt_direction direction, lnt_error *err);

#endif
