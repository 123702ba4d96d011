/* The startup suite's peer: creates the CUDA context, says so, and does nothing else. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS)
    return;
  fprintf(stderr, "bare_context: %s failed with CUDA error %d\n", call, (int)result);
  exit(EXIT_FAILURE);
}

int main(void) {
  CUdevice device;
  CUcontext context;
  check(cuInit(0), "cuInit");
  check(cuDeviceGet(&device, 0), "cuDeviceGet");
  check(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  check(cuCtxSetCurrent(context), "cuCtxSetCurrent");
  return puts("ready") < 0 || fflush(stdout) != 0;
}
