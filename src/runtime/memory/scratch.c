/* The default workspace: memory that a stream keeps from one launch to the next. */
#include "runtime/device/stream.h"
#include "runtime/memory/tensor.h"

/* Only a host knows how long its own graph lives, so memory that one may use lasts with the stream.
 */
static lnt_status keep_for_capture(lnt_stream *stream, lnt_buffer *buffer, lnt_error *err) {
  lnt_device *device = stream->device;
  if (stream->capturing || !device->backend->async)
    return lnt_stream_keep(stream, &buffer->object, err);
  LNT_ENTER(device, err);
  if (!device->backend->async->is_capturing(stream->handle))
    return LNT_OK;
  LNT_LOCK(&device->mutex);
  if (!lnt_stream_has_pinned(stream, &buffer->object)) {
    buffer->object.next = stream->pinned;
    stream->pinned = lnt_object_retain(&buffer->object);
  }
  return LNT_OK;
}

lnt_status lnt_scratch_take(lnt_buffer **out, lnt_stream *stream, size_t bytes, lnt_error *err) {
  lnt_buffer *buffer = (lnt_buffer *)atomic_exchange(&stream->scratch, NULL);
  if (!buffer || buffer->bytes < bytes) {
    lnt_buffer_release(buffer); /* First, so that both need not fit at once. */
    LNT_TRY(lnt_buffer_allocate(&buffer, stream->device, bytes, true, err));
  }
  const lnt_status status = keep_for_capture(stream, buffer, err);
  if (status == LNT_OK)
    *out = buffer;
  else
    lnt_stream_put_scratch(stream, &buffer->object);
  return status;
}
