/* Events: points in a stream's queue, to wait for and to time between. */
#include "runtime/device/stream.h"

#include <stdlib.h>

struct lnt_event {
  lnt_object object;
  lnt_device *device;
  void *handle;   /* A GPU's CUevent. */
  double seconds; /* The CPU's clock when it was recorded. */
};

static void free_event(lnt_device *device, lnt_object *object) {
  lnt_event *event = (lnt_event *)object;
  if (event->handle)
    device->backend->async->destroy_event(event->handle);
  free(event);
}

static void destroy_event(lnt_object *object) {
  lnt_device *device = ((lnt_event *)object)->device;
  lnt_device_defer(device, object, LNT_RELEASE_IN_ORDER, free_event);
  lnt_device_release(device);
}

static lnt_status mark(lnt_event *event, lnt_stream *stream, lnt_error *err) {
  LNT_WORK_ON(stream, err);
  const lnt_async_backend *async = stream->device->backend->async;
  if (!async) {
    event->seconds = lnt_now();
    return LNT_OK;
  }
  LNT_TRY(async->create_event(&event->handle, stream->device, true, err));
  return async->record_event(stream, event->handle, err);
}

lnt_status lnt_event_record(lnt_event **out, lnt_stream *stream, lnt_error *err) {
  LNT_TRY(lnt_refuse_capture(stream->device, "record an event", err));
  lnt_event *event = lnt_object_new(sizeof *event, destroy_event);
  LNT_TRY(lnt_check_allocated(event, "an event", err));
  event->device = lnt_device_retain(stream->device);
  const lnt_status status = mark(event, stream, err);
  if (status == LNT_OK)
    *out = event;
  else
    lnt_event_release(event);
  return status;
}

void lnt_event_release(lnt_event *event) { lnt_object_release((lnt_object *)event); }

lnt_status lnt_event_synchronize(const lnt_event *event, lnt_error *err) {
  lnt_device *device = event->device;
  if (!device->backend->async)
    return LNT_OK;
  LNT_TRY(lnt_refuse_capture(device, "wait for an event", err));
  LNT_TRY(lnt_wait(device, device->backend->async->query_event, event->handle, err));
  lnt_device_drain(device);
  return LNT_OK;
}

lnt_status lnt_event_since(double *seconds, const lnt_event *later, const lnt_event *earlier,
                           lnt_error *err) {
  lnt_device *device = later->device;
  if (!lnt_device_same(device, earlier->device))
    return LNT_FAIL(err, LNT_EMISMATCH, "the events are of different devices: %s and %s",
                    lnt_device_label_of(device).text, lnt_device_label_of(earlier->device).text);
  if (!device->backend->async) {
    *seconds = later->seconds - earlier->seconds;
    return LNT_OK;
  }
  LNT_TRY(lnt_event_synchronize(earlier, err));
  LNT_TRY(lnt_event_synchronize(later, err));
  LNT_ENTER(device, err);
  return device->backend->async->elapsed(seconds, device, later->handle, earlier->handle, err);
}
