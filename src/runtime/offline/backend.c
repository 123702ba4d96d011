/* A GPU architecture with no hardware behind it. Its buffers have addresses but no memory, so that
 * checks of alignment and overlap run as they would on the real thing. */
#include "runtime/device/backend.h"

#include "runtime/device/architecture.h"
#include "runtime/kernel/function.h"
#include "support/error.h"

#include <stdio.h>

enum { KIB = 1 << 10, MIB = 1 << 20, GIB = 1 << 30, RESERVED_SHARED_BYTES_PER_BLOCK = KIB };

/* Addresses are never reused. */
static lnt_status allocate(uintptr_t *out, lnt_device *device, size_t bytes, lnt_error *err) {
  static atomic_uintptr_t next = (uintptr_t)1 << 40;
  static const size_t largest = (size_t)1 << 48;
  (void)device;
  uintptr_t address = next;
  do {
    if (bytes > largest || address > INT64_MAX - bytes)
      return LNT_FAIL(err, LNT_ENOMEM, "no addresses are left for %zu bytes", bytes);
  } while (!atomic_compare_exchange_weak(&next, &address, address + bytes));
  *out = address;
  return LNT_OK;
}

static void free_memory(lnt_device *device, uintptr_t address) { (void)device, (void)address; }

static lnt_status load(lnt_function *function, const void *cubin, size_t bytes, lnt_error *err) {
  return lnt_symbols_require(cubin, bytes, function->name, err);
}

lnt_status lnt_offline_open(lnt_device *device, const char *arch, lnt_error *err) {
  static const lnt_kernel_backend kernels = {.load = load};
  static const lnt_backend backend = {
      .allocate = allocate, .free = free_memory, .kernels = &kernels};
  const lnt_architecture *known = NULL;
  LNT_TRY(lnt_architecture_named(&known, arch, err));

  device->backend = &backend;
  snprintf(device->name, sizeof device->name, "modelled on the %s", known->card);
  snprintf(device->arch, sizeof device->arch, "%s", arch);
  lnt_device_info *info = &device->info;
  info->kind = LNT_DEVICE_OFFLINE;
  info->major = known->capability / 10;
  info->minor = known->capability % 10;
  info->sms = known->sms;
  info->threads_per_sm = known->threads_per_sm;
  info->shared_bytes_per_sm = known->shared_kib_per_sm * KIB;
  info->shared_bytes = info->shared_bytes_per_sm - RESERVED_SHARED_BYTES_PER_BLOCK;
  info->l2_bytes = (int64_t)known->l2_mib * MIB;
  info->memory_bytes = (int64_t)known->memory_gib * GIB;
  return LNT_OK;
}
