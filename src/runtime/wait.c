#include "runtime/wait.h"

#include "algebra/error.h"

#include <time.h>

/* Spinning first keeps a timed wait accurate: a nap is under 1% of any wait that takes one. */
static const double spin_seconds = 0.05;
static const struct timespec nap = {.tv_nsec = 100000};

static _Thread_local bool (*is_interrupted)(void *context);
static _Thread_local void *interrupt_context;

double lnt_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void lnt_wait_set_interrupt(bool (*interrupted)(void *context), void *context) {
  is_interrupted = interrupted;
  interrupt_context = context;
}

static lnt_status poll_until_done(lnt_device *device, lnt_query *query, void *handle,
                                  lnt_error *err) {
  for (const double start = lnt_now();;) {
    bool done = false;
    LNT_TRY(query(&done, device, handle, err));
    if (done)
      return LNT_OK;
    if (is_interrupted && is_interrupted(interrupt_context))
      return LNT_FAIL(err, LNT_EUNAVAILABLE,
                      "interrupted while waiting for %s, which is still busy",
                      lnt_device_label_of(device).text);
    if (lnt_now() - start > spin_seconds)
      nanosleep(&nap, NULL);
  }
}

lnt_status lnt_wait(lnt_device *device, lnt_query *query, void *handle, lnt_error *err) {
  LNT_TRY(lnt_device_enter(device, err));
  const lnt_status status = poll_until_done(device, query, handle, err);
  lnt_device_leave(device);
  return status;
}
