/* Waiting for a device. The driver's own waits ignore signals, so these poll. */
#ifndef LNT_RUNTIME_WAIT_H
#define LNT_RUNTIME_WAIT_H

#include "runtime/device.h"

typedef lnt_status lnt_query(bool *done, lnt_device *device, void *handle, lnt_error *err);

/* Returns once the query says that the stream or event is done, or fails. */
lnt_status lnt_wait(lnt_device *device, lnt_query *query, void *handle, lnt_error *err);

/* Has this thread's waits give up, with LNT_EUNAVAILABLE, once `interrupted` returns true. The work
 * itself goes on. NULL makes them wait without limit again. */
void lnt_wait_set_interrupt(bool (*interrupted)(void *context), void *context);

#endif
