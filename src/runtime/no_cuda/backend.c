/* What stands in for the CUDA backend in a build without a CUDA Toolkit. */
#include "runtime/device/backend.h"

#include "support/error.h"

lnt_status lnt_cuda_count(int *count, int *driver_version, lnt_error *err) {
  (void)count, (void)driver_version;
  return LNT_FAIL(
      err, LNT_EUNAVAILABLE,
      "Lunatile was built without CUDA; install CUDA Toolkit 12.0 or later and rebuild");
}

lnt_status lnt_cuda_open(lnt_device *device, int ordinal, unsigned flags, lnt_error *err) {
  (void)device, (void)ordinal, (void)flags;
  return lnt_cuda_count(NULL, NULL, err);
}
