/* Kernels in the driver. runtime/kernel/function.h says what each function does. */
#ifndef LNT_RUNTIME_CUDA_FUNCTION_H
#define LNT_RUNTIME_CUDA_FUNCTION_H

#include "runtime/kernel/function.h"

extern const lnt_kernel_backend lnt_cuda_kernels;

lnt_status lnt_cuda_encode_tensor_map(lnt_tensor_map *out, lnt_device *device, const lnt_tma *tma,
                                      lnt_type type, lnt_error *err);

#endif
