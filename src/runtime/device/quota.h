/* A cap on the memory of the buffers that one party allocates, on whichever devices. */
#ifndef LNT_RUNTIME_QUOTA_H
#define LNT_RUNTIME_QUOTA_H

#include "lunatile/status.h"

#include <stddef.h>

/* Reference-counted: each charge holds it. */
typedef struct lnt_quota lnt_quota;

lnt_status lnt_quota_create(lnt_quota **out, size_t bytes, lnt_error *err);

/* Accepts NULL. */
void lnt_quota_release(lnt_quota *quota);

/* Makes this the quota that the calling thread charges, or none if NULL. Returns the last one. */
lnt_quota *lnt_quota_swap(lnt_quota *quota);

/* Charges the thread's quota, and gives it or NULL. Fails with LNT_ENOMEM if too little is left. */
lnt_status lnt_quota_charge(lnt_quota **out, size_t bytes, lnt_error *err);

/* Undoes a charge, on any thread. Accepts NULL. */
void lnt_quota_refund(lnt_quota *quota, size_t bytes);

#endif
