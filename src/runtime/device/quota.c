#include "runtime/device/quota.h"

#include "runtime/device/object.h"
#include "support/error.h"

#include <stdlib.h>

struct lnt_quota {
  lnt_object object;
  size_t limit;
  atomic_size_t used;
};

static _Thread_local lnt_quota *charged;

static void destroy_quota(lnt_object *object) { free(object); }

lnt_status lnt_quota_create(lnt_quota **out, size_t bytes, lnt_error *err) {
  lnt_quota *quota = lnt_object_new(sizeof *quota, destroy_quota);
  LNT_TRY(lnt_check_allocated(quota, "a cap on tensor memory", err));
  quota->limit = bytes;
  *out = quota;
  return LNT_OK;
}

void lnt_quota_release(lnt_quota *quota) { lnt_object_release((lnt_object *)quota); }

lnt_quota *lnt_quota_swap(lnt_quota *quota) {
  lnt_quota *last = charged;
  charged = quota;
  return last;
}

lnt_status lnt_quota_charge(lnt_quota **out, size_t bytes, lnt_error *err) {
  lnt_quota *quota = charged;
  if (quota) {
    size_t used = quota->used;
    do {
      if (bytes > quota->limit - used)
        return LNT_FAIL(err, LNT_ENOMEM,
                        "out of memory: %zu bytes were asked for, and tensors already hold %zu of "
                        "this context's cap of %zu",
                        bytes, used, quota->limit);
    } while (!atomic_compare_exchange_weak(&quota->used, &used, used + bytes));
    lnt_object_retain(&quota->object);
  }
  *out = quota;
  return LNT_OK;
}

void lnt_quota_refund(lnt_quota *quota, size_t bytes) {
  if (quota)
    quota->used -= bytes;
  lnt_quota_release(quota);
}
