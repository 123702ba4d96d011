/* The queues of dead objects that the device's work may still use. */
#include "runtime/device/stream.h"

void lnt_device_defer(lnt_device *device, lnt_object *object, lnt_release_time when,
                      lnt_deferred_release *release) {
  if (!device->backend->async) {
    release(device, object);
    return;
  }
  lnt_object **queue = when == LNT_RELEASE_IN_ORDER    ? &device->in_order_releases
                       : when == LNT_RELEASE_WHEN_IDLE ? &device->idle_releases
                                                       : &device->loans;
  LNT_LOCK(&device->mutex);
  object->deferred = release;
  object->next = *queue;
  *queue = object;
  if (when == LNT_RELEASE_TO_HOST)
    device->has_loans = true;
}

/* A callback may queue more releases, and those are carried out too. */
static void release_all(lnt_device *device, lnt_object **queue) {
  while (*queue) {
    lnt_object *object = *queue;
    *queue = object->next;
    object->deferred(device, object);
  }
}

/* A busy device may never be idle, so an event marks the end of the work that could use the loan.
 * If the driver refuses that, the loan waits for a later call. */
static bool work_has_ended(lnt_device *device, lnt_object *loan) {
  const lnt_async_backend *async = device->backend->async;
  bool done = false;
  if (loan->event)
    return async->query_event(&done, device, loan->event, NULL) == LNT_OK && done;

  if (lnt_stream_begin_work(device->current, NULL) != LNT_OK)
    return false;
  void *event;
  if (async->create_event(&event, device, false, NULL) == LNT_OK) {
    if (async->record_event(device->current, event, NULL) == LNT_OK)
      loan->event = event;
    else
      async->destroy_event(event);
  }
  lnt_stream_end_work(device->current);
  return false;
}

/* Unlinks the loans that are over. The device is locked, and entered unless it is closing. */
static lnt_object *take_ended(lnt_device *device, bool closing) {
  if (!closing && lnt_streams_capturing(device))
    return NULL;
  const bool all = closing || lnt_streams_idle(device);
  lnt_object *ended = NULL;
  for (lnt_object **link = &device->loans; *link;) {
    lnt_object *loan = *link;
    if (!all && !work_has_ended(device, loan)) {
      link = &loan->next;
      continue;
    }
    if (loan->event)
      device->backend->async->destroy_event(loan->event);
    *link = loan->next;
    loan->next = ended;
    ended = loan;
  }
  device->has_loans = device->loans != NULL;
  return ended;
}

/* The callbacks run unlocked, since they may take locks of their own, such as Python's. */
void lnt_loans_return(lnt_device *device, bool closing) {
  if (!device->has_loans)
    return;
  lnt_object *ended = NULL;
  pthread_mutex_lock(&device->mutex);
  const bool entered = device->loans && lnt_device_enter(device, NULL) == LNT_OK;
  if (entered || closing)
    ended = take_ended(device, closing);
  if (entered)
    lnt_device_leave(device);
  pthread_mutex_unlock(&device->mutex);
  release_all(device, &ended);
}

static void release_if_idle(lnt_device *device) {
  if (device->idle_releases && lnt_streams_idle(device))
    release_all(device, &device->idle_releases);
}

/* Joining puts the current stream after every use of what is freed. */
lnt_status lnt_device_reuse(lnt_device *device, lnt_error *err) {
  release_if_idle(device);
  LNT_TRY(lnt_streams_join(device, err));
  lnt_streams_sweep(device, false);
  release_all(device, &device->in_order_releases);
  device->epoch++;
  return LNT_OK;
}

static lnt_status drain_queues(lnt_device *device) {
  LNT_LOCK(&device->mutex);
  if (!device->backend->async)
    lnt_streams_sweep(device, false);
  const bool needs_join = device->in_order_releases || lnt_streams_have_garbage(device);
  if (!device->backend->async || !(needs_join || device->idle_releases))
    return LNT_OK;
  LNT_ENTER(device, NULL);
  if (lnt_streams_capturing(device))
    return LNT_OK;
  if (needs_join)
    return lnt_device_reuse(device, NULL);
  release_if_idle(device);
  return LNT_OK;
}

void lnt_device_drain(lnt_device *device) {
  (void)drain_queues(device); /* What a failure leaves is for a later call. */
  lnt_loans_return(device, false);
}

void lnt_device_release_all(lnt_device *device) {
  while (device->idle_releases || device->in_order_releases) {
    release_all(device, &device->idle_releases);
    release_all(device, &device->in_order_releases);
  }
}
