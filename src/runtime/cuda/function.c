/* Kernels in the driver: modules, attributes, occupancy and the launch itself. */
#include "runtime/cuda/driver.h"
#include "runtime/plan/kernel_plan.h"
#include "support/text.h"

#include <string.h>

static CUresult read_limits(lnt_function *function) {
  const bool clusters = function->device->info.major >= LNT_FIRST_MAJOR_WITH_CLUSTERS;
  const struct {
    int *value;
    CUfunction_attribute attribute;
    bool applies;
  } limits[] = {
      {&function->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, true},
      {&function->static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, true},
      {&function->allowed_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, true},
      {&function->compiled_cluster[0], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, clusters},
      {&function->compiled_cluster[1], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, clusters},
      {&function->compiled_cluster[2], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, clusters},
  };
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < sizeof limits / sizeof *limits && result == CUDA_SUCCESS; i++)
    if (limits[i].applies)
      result = lnt_cuda.FuncGetAttribute(limits[i].value, limits[i].attribute, function->handle);
  return result;
}

static CUresult load_module(lnt_function *function, const void *cubin) {
  CUmodule module;
  CUresult result = lnt_cuda.ModuleLoadData(&module, cubin);
  if (result != CUDA_SUCCESS)
    return result;
  function->module = module;

  CUfunction handle;
  result = lnt_cuda.ModuleGetFunction(&handle, module, function->name);
  if (result != CUDA_SUCCESS)
    return result;
  function->handle = handle;
  return read_limits(function);
}

/* As lnt_cuda_check, naming the kernel. */
static lnt_status check(const lnt_function *function, CUresult result, const char *what,
                        lnt_error *err) {
  LNT_TRY_IN(lnt_cuda_check(function->device, result, what, err), err, "kernel %s", function->name);
  return LNT_OK;
}

static lnt_status load(lnt_function *function, const void *cubin, size_t bytes, lnt_error *err) {
  LNT_TRY(lnt_symbols_require(cubin, bytes, function->name, err));
  LNT_ENTER(function->device, err);
  return check(function, load_module(function, cubin), "loading it", err);
}

static void unload(const lnt_function *function) {
  function->device->noted_name = NULL; /* Another name may come to have this one's address. */
  /* This fails only in a broken context, which the next call that can report it will. */
  (void)lnt_cuda.ModuleUnload(function->module);
}

static lnt_status allow_shared(lnt_function *function, int bytes, lnt_error *err) {
  lnt_device *device = function->device;
  LNT_ENTER(device, err);
  LNT_LOCK(&device->mutex);
  if (bytes <= function->allowed_shared_bytes)
    return LNT_OK;
  const CUresult result = lnt_cuda.FuncSetAttribute(
      function->handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  if (result == CUDA_SUCCESS)
    function->allowed_shared_bytes = bytes;
  return lnt_cuda_check(device, result, "allowing its dynamic shared memory", err);
}

enum { MAX_LAUNCH_ATTRIBUTES = 2 };

static CUlaunchConfig configure(const lnt_geometry *geometry, CUstream stream,
                                CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES]) {
  unsigned count = 0;
  const int64_t *grid = geometry->grid, *block = geometry->block, *cluster = geometry->cluster;
  if (lnt_volume(cluster) > 1)
    attributes[count++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                            .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
  if (geometry->programmatic)
    attributes[count++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            .value.programmaticStreamSerializationAllowed = 1};
  return (CUlaunchConfig){.gridDimX = grid[0],
                          .gridDimY = grid[1],
                          .gridDimZ = grid[2],
                          .blockDimX = block[0],
                          .blockDimY = block[1],
                          .blockDimZ = block[2],
                          .sharedMemBytes = geometry->shared_bytes,
                          .hStream = stream,
                          .attrs = count > 0 ? attributes : NULL,
                          .numAttrs = count};
}

static lnt_status resident_clusters(int64_t *out, const lnt_function *function,
                                    const lnt_geometry *geometry, lnt_error *err) {
  lnt_geometry one_cluster = *geometry;
  memcpy(one_cluster.grid, geometry->cluster, sizeof one_cluster.grid);
  one_cluster.programmatic = false;
  CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
  const CUlaunchConfig config = configure(&one_cluster, NULL, attributes);
  const bool clustered = lnt_volume(geometry->cluster) > 1;

  int count = 0;
  LNT_ENTER(function->device, err);
  const CUresult result =
      clustered
          ? lnt_cuda.OccupancyMaxActiveClusters(&count, function->handle, &config)
          : lnt_cuda.OccupancyMaxActiveBlocksPerMultiprocessor(
                &count, function->handle, (int)lnt_volume(geometry->block), config.sharedMemBytes);
  LNT_TRY(check(function, result, "finding its occupancy", err));
  *out = clustered ? count : (int64_t)count * function->device->info.sms;
  return LNT_OK;
}

static lnt_status address_tensor_map(lnt_tensor_map *map, const lnt_function *function,
                                     void *address, lnt_error *err) {
  return check(function, lnt_cuda.TensorMapReplaceAddress((CUtensorMap *)map, address),
               "addressing a tensor map", err);
}

/* The driver copies each parameter from where its value points, before the launch returns. */
static lnt_status launch(const lnt_kernel_launch *order, lnt_error *err) {
  const lnt_function *function = order->kernel->function;
  CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
  const CUlaunchConfig config =
      configure(&order->geometry, order->call->frame->stream->handle, attributes);
  const CUresult result =
      lnt_cuda.LaunchKernelEx(&config, function->handle, (void **)order->values, NULL);
  if (result == CUDA_SUCCESS)
    lnt_device_note_kernel(function->device, function->name);
  return check(function, result, "launching it", err);
}

const lnt_kernel_backend lnt_cuda_kernels = {
    .load = load,
    .unload = unload,
    .allow_shared = allow_shared,
    .resident_clusters = resident_clusters,
    .encode_tensor_map = lnt_cuda_encode_tensor_map,
    .address_tensor_map = address_tensor_map,
    .launch = launch,
};
