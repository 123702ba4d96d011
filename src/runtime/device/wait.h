/* Waiting for a device. The driver's own waits ignore signals, so these poll. */
#ifndef LNT_RUNTIME_WAIT_H
#define LNT_RUNTIME_WAIT_H

#include "runtime/device/device.h"

typedef lnt_status lnt_query(bool *done, lnt_device *device, void *handle, lnt_error *err);

/* Returns once the query says that the stream or event is done, or fails. If the thread is
 * interrupted, fails with LNT_EINTERRUPTED; the work itself goes on. */
lnt_status lnt_wait(lnt_device *device, lnt_query *query, void *handle, lnt_error *err);

#endif
