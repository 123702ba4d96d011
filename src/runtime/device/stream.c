/* Streams, and the fork-join order between them.
 *
 * A side stream *forks* by waiting for the current stream, and the current stream *joins* by
 * waiting for side streams. Each wait is made only when there is new work to wait for, so a run of
 * launches on one stream costs no driver call here.
 *
 * A stream that is being captured takes no part: an event recorded on it would pull the waiter into
 * the capture, and making it wait for outside work would invalidate the capture. */
#include "runtime/device/stream.h"

#include <stdlib.h>

static const lnt_async_backend *async_of(const lnt_stream *stream) {
  return stream->device->backend->async;
}

/* A host may capture any stream whose handle it has, so the driver is asked too. */
static bool is_capturing(const lnt_stream *stream) {
  return stream->capturing || (!stream->returned && async_of(stream)->is_capturing(stream->handle));
}

bool lnt_streams_capturing(const lnt_device *device) {
  for (const lnt_stream *stream = device->streams; stream; stream = stream->next)
    if (is_capturing(stream))
      return true;
  return false;
}

lnt_status lnt_refuse_capture(lnt_device *device, const char *action, lnt_error *err) {
  if (!device->backend->async)
    return LNT_OK;
  LNT_ENTER(device, err);
  LNT_LOCK(&device->mutex);
  if (lnt_streams_capturing(device))
    return LNT_FAIL(err, LNT_EINVALID,
                    "cannot %s while a graph is being captured: do it before or after the capture",
                    action);
  return LNT_OK;
}

/* ---- Order. The device is entered and locked. ---- */

static lnt_status record_tail(lnt_stream *stream, lnt_error *err) {
  if (!stream->tail)
    LNT_TRY(async_of(stream)->create_event(&stream->tail, stream->device, false, err));
  return async_of(stream)->record_event(stream, stream->tail, err);
}

static lnt_status order_after(lnt_stream *later, lnt_stream *earlier, lnt_error *err) {
  if (!earlier->returned)
    LNT_TRY(record_tail(earlier, err));
  return async_of(later)->await_event(later, earlier->tail, err);
}

static void mark_unjoined(lnt_stream *side) {
  side->unjoined = true;
  side->device->unjoined = true;
}

lnt_status lnt_streams_join(lnt_device *device, lnt_error *err) {
  if (!device->unjoined || is_capturing(device->current))
    return LNT_OK;
  bool skipped = false;
  for (lnt_stream *side = device->streams; side; side = side->next) {
    if (!side->unjoined)
      continue;
    if (is_capturing(side)) {
      skipped = true;
      continue;
    }
    LNT_TRY(order_after(device->current, side, err));
    side->unjoined = false;
  }
  device->unjoined = skipped;
  return LNT_OK;
}

static lnt_status fork_side_stream(lnt_stream *side, lnt_error *err) {
  lnt_device *device = side->device;
  if (!device->capture && (side->forked_epoch == device->epoch || is_capturing(side)))
    return LNT_OK;
  if (is_capturing(device->current))
    return LNT_FAIL(err, LNT_EINVALID,
                    "cannot use another stream while the current one is being captured");
  LNT_TRY(order_after(side, device->current, err));
  side->forked_epoch = device->epoch;
  return LNT_OK;
}

/* Joins even the streams on which Lunatile queued nothing, since their handles are public. */
static lnt_status join_all(lnt_device *device, lnt_error *err) {
  for (lnt_stream *stream = device->streams; stream; stream = stream->next)
    if (stream != device->current && !stream->returned)
      mark_unjoined(stream);
  return lnt_streams_join(device, err);
}

bool lnt_streams_idle(lnt_device *device) {
  const lnt_async_backend *async = device->backend->async;
  bool done = true;
  for (lnt_stream *stream = device->streams; stream && done; stream = stream->next) {
    lnt_status status = LNT_OK;
    if (!stream->returned)
      status = async->query_stream(&done, device, stream->handle, NULL);
    else if (stream->unjoined)
      status = async->query_event(&done, device, stream->tail, NULL);
    if (status != LNT_OK)
      return false;
  }
  return done;
}

/* ---- Work ---- */

lnt_status lnt_stream_begin_work(lnt_stream *stream, lnt_error *err) {
  lnt_device *device = stream->device;
  if (device->info.kind == LNT_DEVICE_OFFLINE)
    return LNT_FAIL(err, LNT_EUNAVAILABLE,
                    "the offline %s device has no hardware: it plans and compiles, but cannot "
                    "launch, read or write",
                    device->arch);
  if (!async_of(stream))
    return LNT_OK;
  LNT_TRY(lnt_device_enter(device, err));
  if (stream == device->current && !device->unjoined)
    return LNT_OK;
  pthread_mutex_lock(&device->mutex);
  const lnt_status status =
      stream == device->current ? lnt_streams_join(device, err) : fork_side_stream(stream, err);
  pthread_mutex_unlock(&device->mutex);
  if (status != LNT_OK)
    lnt_device_leave(device);
  return status;
}

/* Counting the work only now, once it is queued, means that no other thread can wait for the stream
 * too early and take the work as waited for. */
void lnt_stream_end_work(lnt_stream *stream) {
  lnt_device *device = stream->device;
  if (!async_of(stream))
    return;
  pthread_mutex_lock(&device->mutex);
  if (stream == device->current)
    device->epoch++;
  else
    mark_unjoined(stream);
  pthread_mutex_unlock(&device->mutex);
  lnt_device_leave(device);
}

lnt_status lnt_streams_wait(lnt_device *device, lnt_error *err) {
  if (!device->backend->async)
    return LNT_OK;
  LNT_ENTER(device, err);
  pthread_mutex_lock(&device->mutex);
  LNT_HOLD_CURRENT(current, device);
  const lnt_status status = join_all(device, err);
  pthread_mutex_unlock(&device->mutex);
  LNT_TRY(status);
  return lnt_wait(device, async_of(current)->query_stream, current->handle, err);
}

lnt_status lnt_stream_synchronize(lnt_stream *stream, lnt_error *err) {
  lnt_device *device = stream->device;
  if (!async_of(stream))
    return LNT_OK;
  LNT_TRY(lnt_refuse_capture(device, "synchronize", err));
  LNT_TRY(lnt_stream_begin_work(stream, err));
  lnt_stream_end_work(stream);
  LNT_TRY(lnt_wait(device, async_of(stream)->query_stream, stream->handle, err));
  lnt_device_drain(device);
  return LNT_OK;
}

/* ---- Lifetime ---- */

bool lnt_stream_has_pinned(const lnt_stream *stream, const lnt_object *scratch) {
  for (const lnt_object *pinned = stream->pinned; pinned; pinned = pinned->next)
    if (pinned == scratch)
      return true;
  return false;
}

void lnt_device_trim_scratch(lnt_device *device) {
  LNT_LOCK(&device->mutex);
  for (lnt_stream *stream = device->streams; stream; stream = stream->next)
    if (!lnt_stream_has_pinned(stream, stream->scratch))
      lnt_stream_put_scratch(stream, NULL);
}

void lnt_stream_drop_scratch(lnt_stream *stream) {
  while (stream->pinned) {
    lnt_object *pinned = stream->pinned;
    stream->pinned = pinned->next;
    lnt_object_release(pinned);
  }
  lnt_stream_put_scratch(stream, NULL);
}

static bool is_garbage(const lnt_stream *stream) {
  return stream->references == 0 && stream != stream->device->current;
}

bool lnt_streams_have_garbage(const lnt_device *device) {
  for (const lnt_stream *stream = device->streams; stream; stream = stream->next)
    if (is_garbage(stream))
      return true;
  return false;
}

void lnt_streams_sweep(lnt_device *device, bool closing) {
  const lnt_async_backend *async = device->backend->async;
  for (lnt_stream **link = &device->streams; *link;) {
    lnt_stream *stream = *link;
    if (!closing && (!is_garbage(stream) || stream->unjoined)) {
      link = &stream->next;
      continue;
    }
    *link = stream->next;
    lnt_stream_drop_scratch(stream);
    if (async && stream->tail)
      async->destroy_event(stream->tail);
    if (async && !stream->borrowed)
      async->destroy_stream(stream->handle);
    free(stream);
  }
}

lnt_status lnt_stream_add(lnt_device *device, bool borrowed, void *handle, lnt_error *err) {
  LNT_ENTER(device, err);
  lnt_stream *stream = malloc(sizeof *stream);
  LNT_TRY(lnt_check_allocated(stream, "a stream", err));
  *stream = (lnt_stream){device, handle, borrowed, .next = device->streams};
  const lnt_status status = borrowed || !device->backend->async
                                ? LNT_OK
                                : async_of(stream)->create_stream(&stream->handle, device, err);
  if (status == LNT_OK)
    device->streams = stream;
  else
    free(stream);
  return status;
}

static lnt_status add_referenced(lnt_stream **out, lnt_device *device, bool borrowed, void *handle,
                                 lnt_error *err) {
  lnt_device_drain(device);
  LNT_LOCK(&device->mutex);
  LNT_TRY(lnt_stream_add(device, borrowed, handle, err));
  *out = lnt_stream_retain(device->streams);
  return LNT_OK;
}

lnt_status lnt_stream_create(lnt_stream **out, lnt_device *device, lnt_error *err) {
  return add_referenced(out, device, false, NULL, err);
}

lnt_status lnt_stream_borrow(lnt_stream **out, lnt_device *device, void *handle, lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_CUDA)
    return LNT_FAIL(err, LNT_EINVALID, "only a CUDA device can borrow a stream, not %s",
                    lnt_device_label_of(device).text);
  return add_referenced(out, device, true, handle, err);
}

/* Once a borrowed stream is garbage its owner may destroy the handle, so any work that is still to
 * be joined is marked by an event now. Work recorded by a capture is its owner's to order. */
static void return_if_garbage(lnt_stream *stream) {
  if (!stream->borrowed || !is_garbage(stream))
    return;
  bool marked = false;
  if (stream->unjoined && lnt_device_enter(stream->device, NULL) == LNT_OK) {
    marked = !is_capturing(stream) && record_tail(stream, NULL) == LNT_OK;
    lnt_device_leave(stream->device);
  }
  stream->unjoined = marked;
  stream->returned = true;
}

lnt_stream *lnt_stream_retain(lnt_stream *stream) {
  LNT_LOCK(&stream->device->mutex);
  if (stream->references++ == 0)
    lnt_device_retain(stream->device);
  return stream;
}

void lnt_stream_release(lnt_stream *stream) {
  if (!stream)
    return;
  lnt_device *device = stream->device;
  pthread_mutex_lock(&device->mutex);
  const bool last = --stream->references == 0;
  return_if_garbage(stream);
  pthread_mutex_unlock(&device->mutex);
  if (last)
    lnt_device_release(device);
}

lnt_stream *lnt_stream_hold_current(lnt_device *device) {
  LNT_LOCK(&device->mutex);
  return lnt_stream_retain(device->current);
}

/* The old current stream joins the others, and the new one then waits for it. */
lnt_status lnt_device_use(lnt_device *device, lnt_stream *stream, lnt_error *err) {
  if (stream->device != device)
    return LNT_FAIL(err, LNT_EMISMATCH, "the stream belongs to another device (%s), not to this %s",
                    lnt_device_label_of(stream->device).text, lnt_device_label_of(device).text);
  LNT_ENTER(device, err);
  LNT_LOCK(&device->mutex);
  lnt_stream *old = device->current;
  if (stream == old)
    return LNT_OK;
  if (async_of(stream)) {
    LNT_TRY(lnt_refuse_capture(device, "switch streams", err));
    LNT_TRY(lnt_streams_join(device, err));
    LNT_TRY(order_after(stream, old, err));
  }
  device->current = stream;
  device->epoch++;
  return_if_garbage(old);
  return LNT_OK;
}

lnt_device *lnt_stream_device(const lnt_stream *stream) { return stream->device; }

void *lnt_stream_handle(const lnt_stream *stream) {
  return stream->device->info.kind == LNT_DEVICE_CUDA ? stream->handle : NULL;
}
