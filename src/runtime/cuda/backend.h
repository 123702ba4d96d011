#ifndef LNT_RUNTIME_CUDA_BACKEND_H
#define LNT_RUNTIME_CUDA_BACKEND_H

#include "runtime/device/backend.h"

lnt_status lnt_cuda_open(lnt_device *device, int ordinal, unsigned flags, lnt_error *err);

/* How many GPUs the driver sees, those too old to open included, and its version. */
lnt_status lnt_cuda_count(int *count, int *driver_version, lnt_error *err);

#endif
