/* Buffers: a device's memory, allocated or borrowed. */
#include "algebra/error.h"
#include "runtime/stream.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

static void free_memory(lnt_device *device, lnt_object *object) {
  lnt_buffer *buffer = (lnt_buffer *)object;
  device->backend->free(device, buffer->address);
  device->used_bytes -= (long long)buffer->bytes;
  free(buffer);
}

static void destroy_internal(lnt_object *object) {
  lnt_device *device = ((lnt_buffer *)object)->device;
  lnt_device_defer(device, object,
                   device->plain_memory ? LNT_RELEASE_WHEN_IDLE : LNT_RELEASE_IN_ORDER,
                   free_memory);
}

static void destroy_allocated(lnt_object *object) {
  lnt_device *device = ((lnt_buffer *)object)->device;
  destroy_internal(object);
  lnt_device_release(device);
}

static void destroy_borrowed(lnt_object *object) {
  lnt_device_release(((lnt_buffer *)object)->device);
  free(object);
}

static lnt_status allocate_in_order(uintptr_t *out, lnt_device *device, size_t bytes,
                                    lnt_error *err) {
  if (!device->backend->async)
    return device->backend->allocate(out, device, bytes, err);
  pthread_mutex_lock(&device->mutex);
  lnt_status status = lnt_refuse_capture(device, "allocate memory", err);
  if (status == LNT_OK) {
    lnt_device_drain(device);
    status = lnt_stream_begin_work(device->current, err);
  }
  if (status == LNT_OK) {
    status = device->backend->allocate(out, device, bytes, err);
    lnt_stream_end_work(device->current);
  }
  pthread_mutex_unlock(&device->mutex);
  return status;
}

/* A request beyond the device's whole memory is refused here, since a pool would take long to fail.
 * An offline device has no memory to run out of. Even an empty buffer gets memory, so that it has
 * an address of its own. */
static lnt_status allocate(uintptr_t *out, lnt_device *device, size_t bytes, lnt_error *err) {
  const int64_t capacity =
      device->info.kind == LNT_DEVICE_OFFLINE ? INT64_MAX : device->info.memory_bytes;
  lnt_error failure;
  lnt_status status = LNT_ENOMEM;
  if (bytes <= (size_t)capacity) {
    const size_t blocks = bytes == 0 ? 1 : (bytes - 1) / LNT_BUFFER_ALIGN + 1;
    status = allocate_in_order(out, device, blocks * LNT_BUFFER_ALIGN, &failure);
    if (status == LNT_ENOMEM) {
      LNT_TRY(lnt_device_trim(device, err));
      status = allocate_in_order(out, device, blocks * LNT_BUFFER_ALIGN, &failure);
    }
  }
  if (status == LNT_ENOMEM)
    return LNT_FAIL(err, LNT_ENOMEM,
                    "out of memory on %s: %zu bytes were asked for; Lunatile holds %lld of the "
                    "device's %" PRId64,
                    lnt_device_label_of(device).text, bytes, (long long)device->used_bytes,
                    device->info.memory_bytes);
  return status == LNT_OK ? LNT_OK : LNT_FAIL(err, status, "%s", failure.message);
}

static lnt_status new_buffer(lnt_buffer **out, lnt_device *device, size_t bytes,
                             void (*destroy)(lnt_object *object), lnt_error *err) {
  lnt_buffer *buffer = calloc(1, sizeof *buffer);
  if (!buffer)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory for a buffer");
  lnt_object_init(&buffer->object, destroy);
  buffer->device = device;
  buffer->bytes = bytes;
  *out = buffer;
  return LNT_OK;
}

lnt_status lnt_buffer_create_internal(lnt_buffer **out, lnt_device *device, size_t bytes,
                                      lnt_error *err) {
  lnt_buffer *buffer;
  LNT_TRY(new_buffer(&buffer, device, bytes, destroy_internal, err));
  const lnt_status status = allocate(&buffer->address, device, bytes, err);
  if (status != LNT_OK) {
    free(buffer);
    return status;
  }
  device->used_bytes += (long long)bytes;
  *out = buffer;
  return LNT_OK;
}

lnt_status lnt_buffer_create(lnt_buffer **out, lnt_device *device, size_t bytes, lnt_error *err) {
  LNT_TRY(lnt_buffer_create_internal(out, device, bytes, err));
  (*out)->object.destroy = destroy_allocated;
  lnt_device_retain(device);
  return LNT_OK;
}

lnt_status lnt_buffer_borrow(lnt_buffer **out, lnt_device *device, void *pointer, size_t bytes,
                             lnt_error *err) {
  if (!pointer && bytes > 0)
    return LNT_FAIL(err, LNT_EINVALID, "cannot borrow %zu bytes at a null pointer", bytes);
  if (bytes > INT64_MAX || (uintptr_t)pointer > UINTPTR_MAX - bytes)
    return LNT_FAIL(err, LNT_EOVERFLOW, "%zu bytes at %p overflow the address space", bytes,
                    pointer);
  LNT_TRY(new_buffer(out, device, bytes, destroy_borrowed, err));
  (*out)->address = (uintptr_t)pointer;
  lnt_device_retain(device);
  return LNT_OK;
}

lnt_buffer *lnt_buffer_retain(lnt_buffer *buffer) { return lnt_object_retain(&buffer->object); }

void lnt_buffer_release(lnt_buffer *buffer) { lnt_object_release((lnt_object *)buffer); }

void *lnt_buffer_pointer(const lnt_buffer *buffer) { return lnt_pointer(buffer->address); }

size_t lnt_buffer_bytes(const lnt_buffer *buffer) { return buffer->bytes; }
