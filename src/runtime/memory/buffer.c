/* Buffers: the memory that a device allocates. loan.c has that which a host lends. */
#include "runtime/device/quota.h"
#include "runtime/device/stream.h"
#include "runtime/memory/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

/* Even an empty buffer gets memory, so that it has an address of its own. */
static size_t padded(size_t bytes) {
  return (bytes == 0 ? 1 : (bytes - 1) / LNT_BUFFER_ALIGN + 1) * LNT_BUFFER_ALIGN;
}

static lnt_status obtain(uintptr_t *out, lnt_device *device, size_t bytes, lnt_error *err) {
  const lnt_allocator *host = &device->allocator;
  if (!host->allocate)
    return lnt_spares_take(out, device, bytes) ? LNT_OK
                                               : device->backend->allocate(out, device, bytes, err);
  void *stream = lnt_stream_handle(device->current);
  void *memory = host->allocate(host->user, bytes, stream);
  if (!memory)
    return LNT_FAIL(err, LNT_ENOMEM, "the host's allocator has no memory");
  if ((uintptr_t)memory % LNT_BUFFER_ALIGN != 0) {
    host->free(host->user, memory, bytes, stream);
    return LNT_FAIL(err, LNT_EINVALID, "the host's allocator gave memory not aligned to %d bytes",
                    LNT_BUFFER_ALIGN);
  }
  *out = (uintptr_t)memory;
  return LNT_OK;
}

static void free_memory(lnt_device *device, lnt_object *object) {
  lnt_buffer *buffer = (lnt_buffer *)object;
  const lnt_allocator *host = &device->allocator;
  if (buffer->plain) {
    device->backend->async->free_plain(buffer->address);
    device->plain_bytes -= (long long)buffer->bytes;
  } else if (host->allocate) {
    LNT_LOCK(&device->mutex);
    host->free(host->user, lnt_pointer(buffer->address), padded(buffer->bytes),
               lnt_stream_handle(device->current));
  } else if (!lnt_spares_keep(device, buffer->address, padded(buffer->bytes))) {
    device->backend->free(device, buffer->address);
  }
  device->used_bytes -= (long long)buffer->bytes;
  device->buffer_count--;
  free(buffer);
}

static void destroy_internal(lnt_object *object) {
  const lnt_buffer *buffer = (lnt_buffer *)object;
  lnt_device *device = buffer->device;
  lnt_quota_refund(buffer->quota, buffer->bytes);
  lnt_device_defer(device, object, buffer->plain ? LNT_RELEASE_WHEN_IDLE : LNT_RELEASE_IN_ORDER,
                   free_memory);
}

static void destroy_allocated(lnt_object *object) {
  lnt_device *device = ((lnt_buffer *)object)->device;
  destroy_internal(object);
  lnt_device_release(device);
}

static lnt_status obtain_plain(lnt_buffer *buffer, lnt_error *err) {
  lnt_device *device = buffer->device;
  LNT_TRY(
      device->backend->async->allocate_plain(&buffer->address, device, padded(buffer->bytes), err));
  buffer->plain = true;
  device->plain_bytes += (long long)buffer->bytes;
  return LNT_OK;
}

/* A capture would record an allocation in stream order, rather than make it. */
static lnt_status obtain_in_order(lnt_buffer *buffer, bool is_scratch, lnt_error *err) {
  lnt_device *device = buffer->device;
  lnt_loans_return(device, false);
  LNT_ENTER(device, err);
  LNT_LOCK(&device->mutex);
  if (!device->backend->async) {
    lnt_streams_sweep(device, false);
    return obtain(&buffer->address, device, padded(buffer->bytes), err);
  }
  if (lnt_streams_capturing(device)) {
    if (is_scratch)
      return obtain_plain(buffer, err);
    LNT_TRY(lnt_refuse_capture(device, "allocate memory", err));
  }
  LNT_TRY(lnt_device_reuse(device, err));
  return device->plain_memory ? obtain_plain(buffer, err)
                              : obtain(&buffer->address, device, padded(buffer->bytes), err);
}

/* A pool that fails keeps all that it gathered on the way, so each failure is followed by a trim.
 * A request beyond the device's whole memory is refused here, since a pool would take long to fail.
 * An offline device has no memory to run out of. */
static lnt_status allocate(lnt_buffer *buffer, bool is_scratch, lnt_error *err) {
  lnt_device *device = buffer->device;
  const size_t bytes = buffer->bytes;
  const int64_t capacity =
      device->info.kind == LNT_DEVICE_OFFLINE ? INT64_MAX : device->info.memory_bytes;
  lnt_error failure;
  lnt_status status = LNT_ENOMEM;
  for (int attempt = 0; attempt < 2 && bytes <= (size_t)capacity; attempt++) {
    status = obtain_in_order(buffer, is_scratch, &failure);
    if (status != LNT_ENOMEM || lnt_refuse_capture(device, "trim", NULL) != LNT_OK)
      break;
    LNT_TRY(lnt_device_trim(device, err));
  }
  if (status == LNT_ENOMEM)
    return LNT_FAIL(err, LNT_ENOMEM,
                    "out of memory on %s: %zu bytes were asked for; Lunatile holds %lld of the "
                    "device's %" PRId64 "%s",
                    lnt_device_label_of(device).text, bytes, (long long)device->used_bytes,
                    device->info.memory_bytes,
                    device->allocator.allocate                 ? ", from the host's allocator"
                    : device->info.kind == LNT_DEVICE_EMULATOR ? ", which must fit the host's too"
                                                               : "");
  return status == LNT_OK ? LNT_OK : LNT_FAIL(err, status, "%s", failure.message);
}

lnt_status lnt_buffer_new(lnt_buffer **out, lnt_device *device, size_t bytes,
                          void (*destroy)(lnt_object *object), lnt_error *err) {
  lnt_buffer *buffer = malloc(sizeof *buffer); /* glibc's calloc passes by its thread's cache. */
  LNT_TRY(lnt_check_allocated(buffer, "a buffer", err));
  *buffer = (lnt_buffer){.device = device, .bytes = bytes};
  lnt_object_init(&buffer->object, destroy);
  *out = buffer;
  return LNT_OK;
}

lnt_status lnt_buffer_allocate(lnt_buffer **out, lnt_device *device, size_t bytes, bool is_scratch,
                               lnt_error *err) {
  lnt_buffer *buffer;
  LNT_TRY(lnt_buffer_new(&buffer, device, bytes, is_scratch ? destroy_internal : destroy_allocated,
                         err));
  lnt_status status = device->info.kind == LNT_DEVICE_OFFLINE
                          ? LNT_OK
                          : lnt_quota_charge(&buffer->quota, bytes, err);
  if (status == LNT_OK)
    status = allocate(buffer, is_scratch, err);
  if (status != LNT_OK) {
    lnt_quota_refund(buffer->quota, bytes);
    free(buffer);
    return status;
  }
  const long long used = atomic_fetch_add(&device->used_bytes, (long long)bytes) + (long long)bytes;
  atomic_store_explicit(&device->used_after_allocating, used, memory_order_relaxed);
  device->buffer_count++;
  if (!is_scratch)
    lnt_device_retain(device);
  *out = buffer;
  return LNT_OK;
}

lnt_status lnt_buffer_create(lnt_buffer **out, lnt_device *device, size_t bytes, lnt_error *err) {
  return lnt_buffer_allocate(out, device, bytes, false, err);
}

lnt_status lnt_device_set_allocator(lnt_device *device, const lnt_allocator *allocator,
                                    lnt_error *err) {
  if (!allocator->allocate || !allocator->free)
    return LNT_FAIL(err, LNT_EINVALID, "an allocator needs both allocate and free");
  if (device->info.kind == LNT_DEVICE_OFFLINE)
    return LNT_FAIL(err, LNT_EINVALID, "an offline device has no memory, so it takes no allocator");
  lnt_device_drain(device);
  if (device->buffer_count > 0)
    return LNT_FAIL(err, LNT_EINVALID, "%s already holds memory, so its allocator cannot change",
                    lnt_device_label_of(device).text);
  device->allocator = *allocator;
  device->plain_memory = false;
  return LNT_OK;
}

lnt_buffer *lnt_buffer_retain(lnt_buffer *buffer) { return lnt_object_retain(&buffer->object); }

void lnt_buffer_release(lnt_buffer *buffer) { lnt_object_release((lnt_object *)buffer); }

void *lnt_buffer_pointer(const lnt_buffer *buffer) { return lnt_pointer(buffer->address); }

size_t lnt_buffer_bytes(const lnt_buffer *buffer) { return buffer->bytes; }
