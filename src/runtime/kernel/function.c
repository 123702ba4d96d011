/* Loading a kernel, and fitting a geometry to it. */
#include "runtime/kernel/function.h"

#include "runtime/device/architecture.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_BLOCK_DEPTH = 64,
  MAX_CLUSTER_BLOCKS = 8, /* The most that every GPU with clusters takes. */
  WARP_THREADS = 32
};

static void unload(lnt_device *device, lnt_object *object) {
  device->backend->kernels->unload((lnt_function *)object);
  free(object);
}

static void destroy_function(lnt_object *object) {
  const lnt_function *function = (lnt_function *)object;
  lnt_device *device = function->device;
  if (function->module)
    lnt_device_defer(device, object, LNT_RELEASE_WHEN_IDLE, unload);
  else
    free(object);
  lnt_device_release(device);
}

lnt_status lnt_function_load(lnt_function **out, lnt_device *device, const void *cubin,
                             size_t cubin_bytes, const char *name, lnt_error *err) {
  if (!device->backend->kernels)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "kernel %s: the CPU device cannot load a cubin", name);

  const size_t name_bytes = strlen(name) + 1;
  lnt_function *function = *out = lnt_object_new(sizeof *function + name_bytes, destroy_function);
  if (!function)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for kernel %s", name);
  function->device = lnt_device_retain(device);
  function->max_threads = LNT_MAX_BLOCK_THREADS;
  memcpy(function->name, name, name_bytes);
  return device->backend->kernels->load(function, cubin, cubin_bytes, err);
}

static lnt_status check_axes(const int64_t extents[3], const int most[3], const char *what,
                             lnt_error *err) {
  for (int axis = 0; axis < 3; axis++)
    if (extents[axis] < 1 || extents[axis] > most[axis])
      return LNT_FAIL(err, LNT_ELIMIT, "%s %c is %" PRId64 ", but must be from 1 to %d", what,
                      'x' + axis, extents[axis], most[axis]);
  return LNT_OK;
}

static lnt_status check_block(const lnt_function *function, const lnt_geometry *geometry,
                              lnt_error *err) {
  static const int most[3] = {LNT_MAX_BLOCK_THREADS, LNT_MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH};
  LNT_TRY(check_axes(geometry->block, most, "block", err));
  if (lnt_volume(geometry->block) > function->max_threads)
    return LNT_FAIL(err, LNT_ELIMIT, "a block has %" PRId64 " threads, but %s at most %d",
                    lnt_volume(geometry->block),
                    function->max_threads < LNT_MAX_BLOCK_THREADS
                        ? "the kernel's registers or launch bounds allow"
                        : "the device allows",
                    function->max_threads);

  const int available = function->device->info.shared_bytes - function->static_shared_bytes;
  if (geometry->shared_bytes < 0 || geometry->shared_bytes > available)
    return LNT_FAIL(err, LNT_ELIMIT,
                    "smem is %" PRId64 " bytes, but a block has from 0 to %d bytes of dynamic "
                    "shared memory",
                    geometry->shared_bytes, available);
  return LNT_OK;
}

static lnt_status settle_cluster(const lnt_function *function, lnt_geometry *geometry,
                                 lnt_error *err) {
  static const int most[3] = {MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS};
  LNT_TRY(check_axes(geometry->cluster, most, "cluster", err));
  const int64_t blocks = lnt_volume(geometry->cluster);
  if (blocks > MAX_CLUSTER_BLOCKS)
    return LNT_FAIL(err, LNT_ELIMIT, "a cluster has %" PRId64 " blocks, but may have at most %d",
                    blocks, MAX_CLUSTER_BLOCKS);
  const lnt_device_info *info = &function->device->info;
  if (info->major < LNT_FIRST_MAJOR_WITH_CLUSTERS && (blocks > 1 || geometry->programmatic))
    return LNT_FAIL(err, LNT_ELIMIT, "%s needs sm_90 or later, but the device is %s",
                    blocks > 1 ? "a cluster" : "a programmatic launch", info->arch);

  const int *compiled = function->compiled_cluster;
  for (int axis = 0; axis < 3 && compiled[0] > 0; axis++) {
    if (blocks > 1 && geometry->cluster[axis] != compiled[axis])
      return LNT_FAIL(err, LNT_EMISMATCH, "cluster %c is %" PRId64 ", but __cluster_dims__ says %d",
                      'x' + axis, geometry->cluster[axis], compiled[axis]);
    geometry->cluster[axis] = compiled[axis];
  }
  return LNT_OK;
}

lnt_status lnt_function_prepare(lnt_geometry *out, lnt_function *function,
                                const lnt_geometry *geometry, lnt_error *err) {
  lnt_geometry settled = *geometry;
  LNT_TRY(check_block(function, &settled, err));
  LNT_TRY(settle_cluster(function, &settled, err));
  const lnt_kernel_backend *kernels = function->device->backend->kernels;
  if (kernels->allow_shared)
    LNT_TRY(kernels->allow_shared(function, (int)settled.shared_bytes, err));
  *out = settled;
  return LNT_OK;
}

/* For a device with no driver, whose architecture is a known one. */
static int64_t estimate_clusters(const lnt_device_info *info, const lnt_geometry *geometry) {
  const int64_t warps = (lnt_volume(geometry->block) + WARP_THREADS - 1) / WARP_THREADS;
  const int most = lnt_architecture_of(info->major, info->minor)->blocks_per_sm;
  int64_t per_sm = lnt_int_min(most, info->threads_per_sm / WARP_THREADS / warps);

  /* What one block cannot opt in to is what the system reserves for each block. */
  const int64_t shared = geometry->shared_bytes + info->shared_bytes_per_sm - info->shared_bytes;
  if (shared > 0)
    per_sm = lnt_int_min(per_sm, info->shared_bytes_per_sm / shared);
  return info->sms * per_sm / lnt_volume(geometry->cluster);
}

lnt_status lnt_function_resident_clusters(int64_t *out, lnt_function *function,
                                          const lnt_geometry *geometry, lnt_error *err) {
  lnt_geometry settled;
  LNT_TRY_IN(lnt_function_prepare(&settled, function, geometry, err), err, "kernel %s",
             function->name);
  int64_t count = 0;
  const lnt_kernel_backend *kernels = function->device->backend->kernels;
  if (kernels->resident_clusters)
    LNT_TRY(kernels->resident_clusters(&count, function, &settled, err));
  else
    count = estimate_clusters(&function->device->info, &settled);
  if (count < 1)
    return LNT_FAIL(
        err, LNT_ELIMIT,
        "kernel %s has an occupancy of 0: the device's %d SMs have no room for %" PRId64
        " block(s) together, each of %" PRId64 " threads and %" PRId64 " bytes of shared memory",
        function->name, function->device->info.sms, lnt_volume(settled.cluster),
        lnt_volume(settled.block), settled.shared_bytes + function->static_shared_bytes);
  *out = count;
  return LNT_OK;
}
