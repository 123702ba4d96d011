/* Opening and closing devices, and the queue of releases. */
#include "runtime/device/device.h"

#include "algebra/error.h"
#include "runtime/device/interrupt.h"
#include "runtime/device/stream.h"
#include "runtime/memory/scratch.h"
#include "runtime/memory/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lnt_device_label lnt_device_label_of(const lnt_device *device) {
  lnt_device_label label = {"cpu"};
  if (device->info.kind == LNT_DEVICE_CUDA)
    snprintf(label.text, sizeof label.text, "cuda:%d", device->info.ordinal);
  else if (device->info.kind == LNT_DEVICE_OFFLINE)
    snprintf(label.text, sizeof label.text, "offline %s", device->arch);
  else if (device->info.kind == LNT_DEVICE_EMULATOR)
    snprintf(label.text, sizeof label.text, "emulator:%s", device->arch);
  return label;
}

_Thread_local bool lnt_contexts_linger;

lnt_status lnt_device_enter(lnt_device *device, lnt_error *err) {
  return device->backend->async ? device->backend->async->enter(device, err) : LNT_OK;
}

void lnt_device_leave(lnt_device *device) {
  if (device->backend->async)
    device->backend->async->leave();
}

void lnt_device_note_kernel(lnt_device *device, const char *name) {
  if (device->noted_name == name)
    return;
  char(*recent)[LNT_KERNEL_NAME_BYTES] = device->recent_kernels;
  const size_t length = strnlen(name, sizeof *recent - 1);
  pthread_mutex_lock(&device->mutex);
  if (strncmp(recent[0], name, sizeof *recent - 1) != 0) {
    memmove(recent + 1, recent, (LNT_RECENT_KERNELS - 1) * sizeof *recent);
    memcpy(recent[0], name, length);
    recent[0][length] = '\0';
  }
  device->noted_name = name;
  pthread_mutex_unlock(&device->mutex);
}

/* ---- Releases ---- */

void lnt_device_defer(lnt_device *device, lnt_object *object, lnt_release_time when,
                      lnt_deferred_release *release) {
  if (!device->backend->async) {
    release(device, object);
    return;
  }
  lnt_object **queue =
      when == LNT_RELEASE_IN_ORDER ? &device->in_order_releases : &device->idle_releases;
  pthread_mutex_lock(&device->mutex);
  object->deferred = release;
  object->next = *queue;
  *queue = object;
  pthread_mutex_unlock(&device->mutex);
}

/* A callback may queue more releases, and those are carried out too. */
static void release_all(lnt_device *device, lnt_object **queue) {
  while (*queue) {
    lnt_object *object = *queue;
    *queue = object->next;
    object->deferred(device, object);
  }
}

static void release_if_idle(lnt_device *device) {
  if (device->idle_releases && lnt_streams_idle(device))
    release_all(device, &device->idle_releases);
}

/* Joining puts the current stream after every use of what is freed. */
lnt_status lnt_device_begin_reuse(lnt_device *device, lnt_error *err) {
  release_if_idle(device);
  LNT_TRY(lnt_streams_join(device, err));
  lnt_streams_sweep(device, false);
  release_all(device, &device->in_order_releases);
  return LNT_OK;
}

static void drain_entered(lnt_device *device) {
  if (lnt_streams_capturing(device))
    return;
  if (!device->in_order_releases && !lnt_streams_have_garbage(device))
    release_if_idle(device);
  else if (lnt_device_begin_reuse(device, NULL) == LNT_OK)
    lnt_device_end_reuse(device);
}

void lnt_device_drain(lnt_device *device) {
  pthread_mutex_lock(&device->mutex);
  if (!device->backend->async) {
    lnt_streams_sweep(device, false);
  } else if ((device->in_order_releases || device->idle_releases ||
              lnt_streams_have_garbage(device)) &&
             lnt_device_enter(device, NULL) == LNT_OK) {
    drain_entered(device);
    lnt_device_leave(device);
  }
  pthread_mutex_unlock(&device->mutex);
  lnt_loans_return(device, false);
}

lnt_status lnt_device_synchronize(lnt_device *device, lnt_error *err) {
  LNT_TRY(lnt_refuse_capture(device, "synchronize", err));
  LNT_TRY(lnt_streams_wait(device, err));
  lnt_device_drain(device);
  return LNT_OK;
}

lnt_status lnt_device_trim(lnt_device *device, lnt_error *err) {
  LNT_TRY(lnt_device_synchronize(device, err));
  lnt_scratch_trim(device);
  lnt_device_drain(device);
  if (!device->backend->async)
    return LNT_OK;
  LNT_TRY(lnt_device_enter(device, err));
  pthread_mutex_lock(&device->mutex);
  if (!lnt_streams_capturing(device))
    lnt_spares_free(device);
  pthread_mutex_unlock(&device->mutex);
  const lnt_status status = device->backend->async->trim(device, err);
  lnt_device_leave(device);
  return status;
}

lnt_status lnt_device_memory(lnt_memory_usage *out, lnt_device *device, lnt_error *err) {
  lnt_device_drain(device);
  const int64_t used = device->used_bytes;
  lnt_memory_usage usage = {.used = used, .reserved = used};
  if (device->backend->async) {
    LNT_TRY(lnt_device_enter(device, err));
    const lnt_status status = device->backend->async->reserved_bytes(&usage.reserved, device, err);
    lnt_device_leave(device);
    LNT_TRY(status);
  }
  *out = usage;
  return LNT_OK;
}

/* ---- Lifetime ---- */

/* Frees all that the device owns. It goes on past errors, since after a kernel fault every call to
 * the driver fails and the host's memory must still be freed. */
static void destroy_device(lnt_object *object) {
  lnt_device *device = (lnt_device *)object;
  atomic_store(&object->references, 1); /* What follows retains and releases it in passing. */
  const bool entered = lnt_device_enter(device, NULL) == LNT_OK;
  lnt_watcher *watchers = lnt_watchers_swap(NULL); /* The host must not get busy memory back. */
  if (device->current)
    (void)lnt_streams_wait(device, NULL);
  lnt_watchers_swap(watchers);
  lnt_loans_return(device, true);
  for (lnt_stream *stream = device->streams; stream; stream = stream->next)
    lnt_scratch_close(stream);
  while (device->idle_releases || device->in_order_releases) {
    release_all(device, &device->idle_releases);
    release_all(device, &device->in_order_releases);
  }
  lnt_spares_free(device);
  lnt_streams_sweep(device, true);
  if (entered)
    lnt_device_leave(device);
  if (device->backend->async)
    device->backend->async->close(device);
  pthread_mutex_destroy(&device->mutex);
  free(device);
}

static lnt_status new_device(lnt_device **out, lnt_error *err) {
  lnt_device *device = calloc(1, sizeof *device);
  if (!device)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory for a device");
  lnt_object_init(&device->object, destroy_device);
  device->info.name = device->name;
  device->info.arch = device->arch;
  *out = device;
  return LNT_OK;
}

/* Completes a device whose backend has been opened, with the given result. */
static lnt_status finish_opening(lnt_device **out, lnt_device *device, lnt_status opened,
                                 lnt_error *err) {
  if (opened != LNT_OK) {
    free(device);
    return opened;
  }
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&device->mutex, &recursive);
  pthread_mutexattr_destroy(&recursive);

  lnt_spares_open(device);
  lnt_stream *stream = NULL;
  const lnt_status status = lnt_stream_add(&stream, device, err);
  if (status != LNT_OK) {
    lnt_device_release(device);
    return status;
  }
  device->current = stream;
  *out = device;
  return LNT_OK;
}

/* The N of "cuda:N", 0 for "cuda", and -1 for any other text. */
static int cuda_ordinal(const char *name) {
  static const char prefix[] = "cuda:";
  enum { MAX_DIGITS = 9 };
  if (strcmp(name, "cuda") == 0)
    return 0;
  if (strncmp(name, prefix, strlen(prefix)) != 0)
    return -1;
  const char *number = name + strlen(prefix);
  const size_t digits = strspn(number, "0123456789");
  return digits > 0 && digits <= MAX_DIGITS && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
}

/* The ARCH of "emulator:ARCH", Hopper's for "emulator", and NULL for any other text. */
static const char *emulated_arch(const char *name) {
  static const char prefix[] = "emulator:";
  if (strcmp(name, "emulator") == 0)
    return "sm_90a";
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

lnt_status lnt_device_open(lnt_device **out, const char *name, unsigned flags, lnt_error *err) {
  const int ordinal = cuda_ordinal(name);
  const char *arch = emulated_arch(name);
  if (ordinal < 0 && !arch && strcmp(name, "cpu") != 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "unknown device \"%.60s\" (known: cpu, cuda, cuda:N, emulator, emulator:ARCH)",
                    name);
  if (flags & ~(unsigned)LNT_DEVICE_PLAIN_MEMORY)
    return LNT_FAIL(err, LNT_EINVALID, "unknown device flags %#x", flags);
  lnt_device *device;
  LNT_TRY(new_device(&device, err));
  if (ordinal >= 0)
    return finish_opening(out, device, lnt_cuda_open(device, ordinal, flags, err), err);
  if (arch)
    return finish_opening(out, device, lnt_emulator_open(device, arch, err), err);
  lnt_cpu_open(device);
  return finish_opening(out, device, LNT_OK, err);
}

lnt_status lnt_device_open_offline(lnt_device **out, const char *arch, lnt_error *err) {
  lnt_device *device;
  LNT_TRY(new_device(&device, err));
  return finish_opening(out, device, lnt_offline_open(device, arch, err), err);
}

lnt_device *lnt_device_retain(lnt_device *device) { return lnt_object_retain(&device->object); }

void lnt_device_release(lnt_device *device) { lnt_object_release((lnt_object *)device); }

const lnt_device_info *lnt_device_describe(const lnt_device *device) { return &device->info; }

lnt_stream *lnt_device_stream(const lnt_device *device) { return device->current; }
