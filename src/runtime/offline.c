/* A GPU architecture with no hardware behind it. Its buffers have addresses but no memory, so that
 * checks of alignment and overlap run as they would on the real thing. */
#include "algebra/error.h"
#include "runtime/backend.h"

#include <stdio.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20, GIB = 1 << 30, RESERVED_SHARED_BYTES_PER_BLOCK = KIB };

/* The SM count and the sizes of L2 and memory are those of the named card. */
typedef struct architecture {
  const char *arch, *card;
  int major, minor, sms, threads_per_sm, shared_kib_per_sm, l2_mib, memory_gib;
} architecture;

static const architecture architectures[] = {
    {"sm_80", "A100 SXM", 8, 0, 108, 2048, 164, 40, 80},
    {"sm_86", "A40", 8, 6, 84, 1536, 100, 6, 48},
    {"sm_89", "L40S", 8, 9, 142, 1536, 100, 96, 48},
    {"sm_90", "H100 SXM", 9, 0, 132, 2048, 228, 50, 80},
    {"sm_90a", "H100 SXM", 9, 0, 132, 2048, 228, 50, 80},
    {"sm_120", "RTX 5090", 12, 0, 170, 1536, 100, 96, 32},
};
enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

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

static lnt_status refuse(const char *arch, lnt_error *err) {
  lnt_error_set(err, LNT_EINVALID, "unknown architecture \"%.60s\" (known: ", arch);
  for (int i = 0; err && i < ARCHITECTURE_COUNT; i++)
    lnt_error_set(err, LNT_EINVALID, "%s%s%s", err->message, architectures[i].arch,
                  i + 1 < ARCHITECTURE_COUNT ? ", " : ")");
  return LNT_EINVALID;
}

lnt_status lnt_offline_open(lnt_device *device, const char *arch, lnt_error *err) {
  static const lnt_backend backend = {.allocate = allocate, .free = free_memory};
  const architecture *known = architectures;
  while (strcmp(known->arch, arch) != 0)
    if (++known == architectures + ARCHITECTURE_COUNT)
      return refuse(arch, err);

  device->backend = &backend;
  snprintf(device->name, sizeof device->name, "modelled on the %s", known->card);
  snprintf(device->arch, sizeof device->arch, "%s", known->arch);
  lnt_device_info *info = &device->info;
  info->kind = LNT_DEVICE_OFFLINE;
  info->major = known->major;
  info->minor = known->minor;
  info->sms = known->sms;
  info->threads_per_sm = known->threads_per_sm;
  info->shared_bytes_per_sm = known->shared_kib_per_sm * KIB;
  info->shared_bytes = info->shared_bytes_per_sm - RESERVED_SHARED_BYTES_PER_BLOCK;
  info->l2_bytes = (int64_t)known->l2_mib * MIB;
  info->memory_bytes = (int64_t)known->memory_gib * GIB;
  return LNT_OK;
}
