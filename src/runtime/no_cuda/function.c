/* Only a CUDA device reaches these calls, and a CPU-only build cannot open one. */
#include "runtime/function.h"

#include "algebra/error.h"

static lnt_status refuse(lnt_error *err) {
  return LNT_FAIL(err, LNT_EUNAVAILABLE, "Lunatile was built without CUDA");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

lnt_status lnt_cuda_function_load(lnt_function *function, const void *cubin, lnt_error *err) {
  return refuse(err);
}

void lnt_cuda_function_unload(const lnt_function *function) {}

lnt_status lnt_cuda_allow_shared(lnt_function *function, int bytes, lnt_error *err) {
  return refuse(err);
}

lnt_status lnt_cuda_resident_clusters(int64_t *out, const lnt_function *function,
                                      const lnt_geometry *geometry, lnt_error *err) {
  return refuse(err);
}

lnt_status lnt_cuda_encode_tensor_map(void *out, lnt_device *device, const lnt_tma *tma,
                                      lnt_type type, lnt_error *err) {
  return refuse(err);
}

lnt_status lnt_cuda_launch(const lnt_kernel_action *kernel, const lnt_parameter *parameters,
                           lnt_stream *stream, void *const *arguments, lnt_error *err) {
  return refuse(err);
}

// NOLINTEND(misc-unused-parameters)
