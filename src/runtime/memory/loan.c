/* Memory that the host lends, and gets back once the work on it is done. */
#include "algebra/error.h"
#include "runtime/device/stream.h"
#include "runtime/memory/tensor.h"

#include <stdlib.h>

static void give_back(lnt_buffer *buffer) {
  if (buffer->loan.release)
    buffer->loan.release(buffer->loan.user);
  free(buffer);
}

static void destroy_lent(lnt_object *object) {
  lnt_buffer *buffer = (lnt_buffer *)object;
  lnt_device *device = buffer->device;
  if (buffer->loan.release && device->backend->async) {
    pthread_mutex_lock(&device->mutex);
    object->next = device->loans;
    device->loans = object;
    device->has_loans = true;
    pthread_mutex_unlock(&device->mutex);
  } else {
    give_back(buffer);
  }
  lnt_device_release(device);
}

/* A busy device may never be idle, so an event marks the end of the work that could use the buffer.
 * If the driver refuses that, the buffer waits for a later call. */
static bool work_has_ended(lnt_buffer *buffer) {
  lnt_device *device = buffer->device;
  const lnt_async_backend *async = device->backend->async;
  bool done = false;
  if (buffer->loan.event)
    return async->query_event(&done, device, buffer->loan.event, NULL) == LNT_OK && done;

  if (lnt_stream_begin_work(device->current, NULL) != LNT_OK)
    return false;
  void *event;
  if (async->create_event(&event, device, false, NULL) == LNT_OK) {
    if (async->record_event(device->current, event, NULL) == LNT_OK)
      buffer->loan.event = event;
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
    lnt_buffer *buffer = (lnt_buffer *)*link;
    if (!all && !work_has_ended(buffer)) {
      link = &buffer->object.next;
      continue;
    }
    if (buffer->loan.event)
      device->backend->async->destroy_event(buffer->loan.event);
    *link = buffer->object.next;
    buffer->object.next = ended;
    ended = &buffer->object;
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
  while (ended) {
    lnt_buffer *buffer = (lnt_buffer *)ended;
    ended = ended->next;
    give_back(buffer);
  }
}

lnt_status lnt_buffer_borrow(lnt_buffer **out, lnt_device *device, void *pointer, size_t bytes,
                             lnt_error *err) {
  if (!pointer && bytes > 0)
    return LNT_FAIL(err, LNT_EINVALID, "cannot borrow %zu bytes at a null pointer", bytes);
  if (bytes > INT64_MAX || (uintptr_t)pointer > UINTPTR_MAX - bytes)
    return LNT_FAIL(err, LNT_EOVERFLOW, "%zu bytes at %p overflow the address space", bytes,
                    pointer);
  LNT_TRY(lnt_buffer_new(out, device, bytes, destroy_lent, err));
  (*out)->address = (uintptr_t)pointer;
  lnt_device_retain(device);
  return LNT_OK;
}

/* Draining here keeps the queue short for a host that only lends and launches. */
void lnt_buffer_take_over(lnt_buffer *buffer, void (*release)(void *user), void *user) {
  buffer->loan.release = release;
  buffer->loan.user = user;
  lnt_device_drain(buffer->device);
}

lnt_status lnt_buffer_adopt(lnt_buffer **out, lnt_device *device, void *pointer, size_t bytes,
                            void (*release)(void *user), void *user, lnt_error *err) {
  LNT_TRY(lnt_buffer_borrow(out, device, pointer, bytes, err));
  lnt_buffer_take_over(*out, release, user);
  return LNT_OK;
}
