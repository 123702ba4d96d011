#include "runtime/memory/scratch.h"

#include "algebra/error.h"
#include "runtime/device/stream.h"
#include "runtime/memory/tensor.h"

/* The device is locked. */
static bool is_pinned(const lnt_stream *stream, const lnt_buffer *buffer) {
  for (const lnt_object *pinned = stream->pinned; pinned; pinned = pinned->next)
    if (pinned == (const lnt_object *)buffer)
      return true;
  return false;
}

/* Only a host knows how long its own graph lives, so memory that one may use lasts with the stream.
 */
static lnt_status keep_for_capture(lnt_stream *stream, lnt_buffer *buffer, lnt_error *err) {
  lnt_device *device = stream->device;
  if (stream->capturing || !device->backend->async)
    return lnt_stream_keep(stream, &buffer->object, err);
  LNT_TRY(lnt_device_enter(device, err));
  if (device->backend->async->is_capturing(stream->handle)) {
    pthread_mutex_lock(&device->mutex);
    if (!is_pinned(stream, buffer)) {
      buffer->object.next = stream->pinned;
      stream->pinned = lnt_object_retain(&buffer->object);
    }
    pthread_mutex_unlock(&device->mutex);
  }
  lnt_device_leave(device);
  return LNT_OK;
}

lnt_status lnt_scratch_take(lnt_buffer **out, lnt_stream *stream, size_t bytes, lnt_error *err) {
  lnt_buffer *buffer = atomic_exchange(&stream->scratch, NULL);
  if (!buffer || buffer->bytes < bytes) {
    lnt_buffer_release(buffer); /* First, so that both need not fit at once. */
    LNT_TRY(lnt_buffer_create_scratch(&buffer, stream->device, bytes, err));
  }
  const lnt_status status = keep_for_capture(stream, buffer, err);
  if (status == LNT_OK)
    *out = buffer;
  else
    lnt_scratch_put(stream, buffer);
  return status;
}

void lnt_scratch_put(lnt_stream *stream, lnt_buffer *buffer) {
  lnt_buffer_release(atomic_exchange(&stream->scratch, buffer));
}

void lnt_scratch_trim(lnt_device *device) {
  pthread_mutex_lock(&device->mutex);
  for (lnt_stream *stream = device->streams; stream; stream = stream->next)
    if (!is_pinned(stream, stream->scratch))
      lnt_scratch_put(stream, NULL);
  pthread_mutex_unlock(&device->mutex);
}

void lnt_scratch_close(lnt_stream *stream) {
  while (stream->pinned) {
    lnt_object *pinned = stream->pinned;
    stream->pinned = pinned->next;
    lnt_object_release(pinned);
  }
  lnt_scratch_put(stream, NULL);
}
