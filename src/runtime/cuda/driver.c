#include "runtime/cuda/driver.h"

#include "support/error.h"

#include <dlfcn.h>
#include <string.h>

/* Asking for this version's signatures keeps the table's types right under any newer driver. */
enum { API_VERSION = 12000 };

lnt_cuda_driver lnt_cuda;

static lnt_error load_result;

static lnt_status find_entry_points(void *library, lnt_error *err) {
  static const struct {
    const char *name;
    size_t offset;
  } entry_points[] = {
#define ENTRY_POINT(name, version) {"cu" #name, offsetof(lnt_cuda_driver, name)},
      LNT_CUDA_ENTRY_POINTS(ENTRY_POINT)
#undef ENTRY_POINT
  };

  /* dlsym would give the oldest signature of each name, so it finds only this one. */
  PFN_cuGetProcAddress_v12000 get_address;
  void *address = dlsym(library, "cuGetProcAddress_v2");
  if (!address)
    return LNT_FAIL(
        err, LNT_EUNAVAILABLE,
        "the NVIDIA driver is too old: Lunatile needs version 525 (CUDA 12.0) or later");
  memcpy(&get_address, &address, sizeof address);

  for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
    CUdriverProcAddressQueryResult found;
    address = NULL;
    const CUresult result = get_address(entry_points[i].name, &address, API_VERSION,
                                        CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
    if (result == CUDA_ERROR_STUB_LIBRARY)
      return LNT_FAIL(err, LNT_EUNAVAILABLE,
                      "no NVIDIA driver: libcuda.so.1 is only the CUDA Toolkit's stub");
    if (result != CUDA_SUCCESS || !address)
      return LNT_FAIL(err, LNT_EUNAVAILABLE, "the NVIDIA driver does not provide %s (error %d)",
                      entry_points[i].name, (int)result);
    memcpy((char *)&lnt_cuda + entry_points[i].offset, &address, sizeof address);
  }
  return LNT_OK;
}

/* The library is never closed: the driver starts threads that outlive any user of it. */
static lnt_status load(lnt_error *err) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "no NVIDIA driver: %s", dlerror());
  LNT_TRY(find_entry_points(library, err));
  const CUresult result = lnt_cuda.Init(0);
  if (result == CUDA_SUCCESS)
    return LNT_OK;
  lnt_cuda_explain(NULL, result, "starting the NVIDIA driver", err);
  return LNT_FAIL(err, LNT_EUNAVAILABLE, "%s", err->message);
}

static void load_once(void) { (void)load(&load_result); }

lnt_status lnt_cuda_load(lnt_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_once);
  if (load_result.status != LNT_OK && err)
    *err = load_result;
  return load_result.status;
}

/* Whether the result is a kernel's fault, after which every call in the process fails. */
static bool is_fault(CUresult result) {
  switch (result) {
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
    return true;
  default:
    return false;
  }
}

static void list_recent_kernels(lnt_device *device, lnt_error *err) {
  LNT_LOCK(&device->mutex);
  for (int i = 0; i < LNT_RECENT_KERNELS && device->recent_kernels[i][0]; i++)
    lnt_error_set(err, LNT_EDEVICE, "%s%s%s", err->message,
                  i == 0 ? "; recent kernels, latest first: " : ", ", device->recent_kernels[i]);
}

void lnt_cuda_explain(lnt_device *device, CUresult result, const char *what, lnt_error *err) {
  if (!err)
    return;
  const lnt_status status = result == CUDA_ERROR_OUT_OF_MEMORY ? LNT_ENOMEM : LNT_EDEVICE;
  const char *name = NULL, *description = NULL;
  if (lnt_cuda.GetErrorName(result, &name) == CUDA_SUCCESS &&
      lnt_cuda.GetErrorString(result, &description) == CUDA_SUCCESS)
    lnt_error_set(err, status, "%s: %s (%s)", what, description, name);
  else
    lnt_error_set(err, status, "%s: CUDA error %d", what, (int)result);
  if (!is_fault(result))
    return;
  lnt_error_set(err, status,
                "%s. An earlier kernel faulted, so the device is lost: CUDA is unusable until the "
                "process restarts",
                err->message);
  if (device)
    list_recent_kernels(device, err);
}
