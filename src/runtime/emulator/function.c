/* Loading a kernel into the emulator, and encoding its tensor maps. */
#include "runtime/emulator/emulator.h"
#include "runtime/kernel/tensor_map.h"
#include "support/error.h"

#include <inttypes.h>
#include <string.h>

enum { TMA_STRIDE_UNIT = 16, TMA_STRIDE_BITS = 40 };

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* The folders under lunatile/ hold parts of the built-in kernels, which answer for themselves. */
static bool is_library(const char *file) {
  const char *header = after(file, "lunatile/");
  return header ? !strchr(header, '/')
                : after(file, "definitions for ") || after(file, "<") ||
                      strstr(file, "__nv_nvrtc_builtin_header.h");
}

static lnt_status load(lnt_function *function, const void *text, size_t bytes, lnt_error *err) {
  lnt_ptx_kernel *kernel = NULL;
  const lnt_status status =
      lnt_ptx_load(&kernel, text, strnlen(text, bytes), function->name, is_library, err);
  if (status != LNT_OK)
    return LNT_FAIL(err, status, "kernel %s: %s", function->name, err ? err->message : "");
  function->module = kernel;

  const lnt_ptx_facts *facts = lnt_ptx_describe(kernel);
  const int most = function->device->info.shared_bytes;
  if (facts->static_shared_bytes > most)
    return LNT_FAIL(err, LNT_ELIMIT, "kernel %s has %d bytes of static shared memory, over %d",
                    function->name, facts->static_shared_bytes, most);
  if (facts->max_threads < function->max_threads)
    function->max_threads = facts->max_threads;
  function->static_shared_bytes = facts->static_shared_bytes;
  memcpy(function->compiled_cluster, facts->cluster, sizeof facts->cluster);
  return LNT_OK;
}

static void unload(const lnt_function *function) { lnt_ptx_free(function->module); }

/* lnt_tma_describe keeps to the driver's other rules. A dynamic plan rewrites what is checked here.
 */
static lnt_status check_map(const lnt_device *device, const lnt_tma *tma, lnt_error *err) {
  if (device->info.major < LNT_FIRST_MAJOR_WITH_CLUSTERS)
    return LNT_FAIL(err, LNT_ELIMIT, "a tensor map needs sm_90 or later, but the device is %s",
                    device->arch);
  for (int i = 0; i < tma->rank; i++) {
    const uint64_t stride = tma->stride_bytes[i];
    if (tma->extent[i] - 1 > UINT32_MAX ||
        (i > 0 && (stride % TMA_STRIDE_UNIT != 0 || stride >> TMA_STRIDE_BITS != 0)))
      return LNT_FAIL(err, LNT_EINVALID,
                      "a tensor map cannot have an extent of %" PRIu64 " with a stride of %" PRIu64
                      " bytes",
                      tma->extent[i], stride);
  }
  return LNT_OK;
}

static lnt_status encode_tensor_map(lnt_tensor_map *out, lnt_device *device, const lnt_tma *tma,
                                    lnt_type type, lnt_error *err) {
  LNT_TRY(check_map(device, tma, err));
  lnt_ptx_tensor_map map = {.mark = LNT_PTX_MAP_MARK,
                            .rank = (uint8_t)tma->rank,
                            .element_bytes = (uint8_t)tma->element_bytes,
                            .swizzle_bytes = (uint8_t)tma->swizzle_bytes,
                            .kind = (uint8_t)lnt_tensor_map_kind(tma, type),
                            .im2col = tma->im2col};
  for (int i = 0; i < tma->rank; i++) {
    map.stride_bytes[i] = tma->stride_bytes[i];
    map.last[i] = (uint32_t)(tma->extent[i] - 1);
    map.box[i] = (uint16_t)tma->box[i];
  }
  if (tma->im2col) {
    lnt_tensor_map_corners(map.lower, map.upper, tma);
    for (int i = 0; i < tma->rank - 2; i++)
      map.step[i] = (uint8_t)tma->window[i].stride;
  }
  memcpy(out, &map, sizeof map);
  return LNT_OK;
}

static lnt_status address_tensor_map(lnt_tensor_map *map, const lnt_function *function,
                                     void *address, lnt_error *err) {
  (void)function, (void)err;
  memcpy(map->bytes + offsetof(lnt_ptx_tensor_map, address), &address, sizeof address);
  return LNT_OK;
}

const lnt_kernel_backend lnt_emulator_kernels = {
    .load = load,
    .unload = unload,
    .encode_tensor_map = encode_tensor_map,
    .address_tensor_map = address_tensor_map,
    .launch = lnt_emulator_launch,
};
