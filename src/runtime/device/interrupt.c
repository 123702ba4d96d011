#include "runtime/device/interrupt.h"

#include <stddef.h>

static _Thread_local lnt_watcher *innermost;
static _Thread_local const char *last_reason;

void lnt_watcher_push(lnt_watcher *watcher) {
  watcher->outer = innermost;
  innermost = watcher;
}

void lnt_watcher_pop(void) { innermost = innermost->outer; }

lnt_watcher *lnt_watchers_swap(lnt_watcher *watchers) {
  lnt_watcher *old = innermost;
  innermost = watchers;
  return old;
}

const char *lnt_interrupted(void) {
  const char *reason = NULL;
  for (const lnt_watcher *watcher = innermost; watcher; watcher = watcher->outer) {
    const char *own = watcher->reason(watcher->context);
    reason = own ? own : reason; /* The outermost knows best why the thread is stopped. */
  }
  if (reason)
    last_reason = reason;
  return reason;
}

const char *lnt_take_interruption(void) {
  const char *reason = last_reason;
  last_reason = NULL;
  return reason;
}
