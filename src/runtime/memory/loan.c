/* Memory that the host lends, and gets back once the work on it is done. */
#include "runtime/memory/tensor.h"

#include <stdlib.h>

static void give_back(lnt_device *device, lnt_object *object) {
  (void)device;
  const lnt_buffer *buffer = (lnt_buffer *)object;
  buffer->loan.release(buffer->loan.user);
  free(object);
}

static void destroy_lent(lnt_object *object) {
  const lnt_buffer *buffer = (lnt_buffer *)object;
  lnt_device *device = buffer->device;
  if (buffer->loan.release)
    lnt_device_defer(device, object, LNT_RELEASE_TO_HOST, give_back);
  else
    free(object);
  lnt_device_release(device);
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
