#include "runtime/device/architecture.h"

#include "support/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const lnt_architecture architectures[] = {
    {80, 12000, 2048, 32, 164, 108, 40, 80, "A100 SXM"},
    {86, 12000, 1536, 16, 100, 84, 6, 48, "A40"},
    {87, 12000, 1536, 16, 164, 16, 4, 64, "Jetson AGX Orin"},
    {89, 12000, 1536, 24, 100, 142, 96, 48, "L40S"},
    {90, 12000, 2048, 32, 228, 132, 50, 80, "H100 SXM"},
    {100, 12080, 2048, 32, 228, 148, 126, 180, "B200"},
    {103, 12090, 2048, 32, 228, 148, 126, 270, "B300"},
    {110, 13000, 1536, 24, 228, 20, 32, 128, "Jetson AGX Thor"},
    {120, 12080, 1536, 24, 100, 170, 96, 32, "RTX 5090"},
    {121, 12090, 1536, 24, 100, 48, 24, 128, "GB10"},
};
enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

/* An a lets code use what only its architecture has, and an f what only its family has. */
enum { FIRST_WITH_A = 90, FIRST_WITH_F = 100 };

const lnt_architecture *lnt_architecture_of(int major, int minor) {
  for (int i = 0; i < ARCHITECTURE_COUNT; i++)
    if (architectures[i].capability == 10 * major + minor)
      return &architectures[i];
  return NULL;
}

static bool names(const char *target, int capability) {
  char plain[16];
  const size_t length = (size_t)snprintf(plain, sizeof plain, "sm_%d", capability);
  if (strncmp(target, plain, length) != 0)
    return false;
  const char *suffix = target + length;
  return !*suffix || (capability >= FIRST_WITH_A && strcmp(suffix, "a") == 0) ||
         (capability >= FIRST_WITH_F && strcmp(suffix, "f") == 0);
}

lnt_status lnt_architecture_named(const lnt_architecture **out, const char *target,
                                  lnt_error *err) {
  for (int i = 0; i < ARCHITECTURE_COUNT; i++)
    if (names(target, architectures[i].capability)) {
      *out = &architectures[i];
      return LNT_OK;
    }
  lnt_error_set(err, LNT_EINVALID, "unknown architecture \"%.60s\" (known: ", target);
  for (int i = 0; err && i < ARCHITECTURE_COUNT; i++)
    lnt_error_set(err, LNT_EINVALID, "%s%ssm_%d", err->message, i ? ", " : "",
                  architectures[i].capability);
  return LNT_FAIL(err, LNT_EINVALID, "%s). An a may follow from sm_%d on, and an f from sm_%d on",
                  err ? err->message : "", FIRST_WITH_A, FIRST_WITH_F);
}
