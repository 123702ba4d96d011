/* The GPU architectures that Lunatile knows by name. A real GPU need not be one of them. */
#ifndef LNT_RUNTIME_ARCHITECTURE_H
#define LNT_RUNTIME_ARCHITECTURE_H

#include "lunatile/status.h"

/* Every kernel may use what came with sm_80, such as bf16 and cp.async. */
enum { LNT_OLDEST_CAPABILITY = 80 };

typedef struct lnt_architecture {
  int capability;  /* 86 for sm_86. */
  int first_nvrtc; /* In CUDA's form: 12080 is 12.8. */
  int threads_per_sm, blocks_per_sm, shared_kib_per_sm;

  /* The card that an offline device is modelled on. */
  int sms, l2_mib, memory_gib;
  const char *card;
} lnt_architecture;

/* NULL if it is unknown. */
const lnt_architecture *lnt_architecture_of(int major, int minor);

/* Reads a target such as "sm_90a". Fails with LNT_EINVALID, listing the targets. */
lnt_status lnt_architecture_named(const lnt_architecture **out, const char *target, lnt_error *err);

#endif
