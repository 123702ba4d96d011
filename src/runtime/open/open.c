/* Opening a device by name. Only this knows every back end. */
#include "runtime/cpu/backend.h"
#include "runtime/device/backend.h"
#include "runtime/emulator/emulator.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>

/* The N of "cuda:N", 0 for "cuda", and -1 for any other text. */
static int cuda_ordinal(const char *name) {
  static const char prefix[] = "cuda:";
  enum { MAX_DIGITS = 9 };
  if (strcmp(name, "cuda") == 0)
    return 0;
  if (strncmp(name, prefix, strlen(prefix)) != 0)
    return -1;
  const char *number = name + strlen(prefix);
  const size_t digits = strspn(number, "0123456789");
  return digits > 0 && digits <= MAX_DIGITS && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
}

/* The ARCH of "emulator:ARCH", Hopper's for "emulator", and NULL for any other text. */
static const char *emulated_arch(const char *name) {
  static const char prefix[] = "emulator:";
  if (strcmp(name, "emulator") == 0)
    return "sm_90a";
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

lnt_status lnt_device_open(lnt_device **out, const char *name, unsigned flags, lnt_error *err) {
  const int ordinal = cuda_ordinal(name);
  const char *arch = emulated_arch(name);
  if (ordinal < 0 && !arch && strcmp(name, "cpu") != 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "unknown device \"%.60s\" (known: cpu, cuda, cuda:N, emulator, emulator:ARCH)",
                    name);
  if (flags & ~(unsigned)LNT_DEVICE_PLAIN_MEMORY)
    return LNT_FAIL(err, LNT_EINVALID, "unknown device flags %#x", flags);
  lnt_device device = {0};
  if (ordinal >= 0)
    LNT_TRY(lnt_cuda_open(&device, ordinal, flags, err));
  else if (arch)
    LNT_TRY(lnt_emulator_open(&device, arch, err));
  else
    lnt_cpu_open(&device);
  return lnt_device_create(out, &device, err);
}

lnt_status lnt_device_open_offline(lnt_device **out, const char *arch, lnt_error *err) {
  lnt_device device = {0};
  LNT_TRY(lnt_offline_open(&device, arch, err));
  return lnt_device_create(out, &device, err);
}
