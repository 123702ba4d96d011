/* The emulator's memory, streams, events and graphs. It keeps a GPU's rules about them, but does
 * each piece of work as it is queued. runtime/device/backend.h says what each function does. */
#include "runtime/cpu/backend.h"
#include "runtime/device/backend.h"
#include "runtime/emulator/emulator.h"
#include "runtime/memory/tensor.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>

/* Bytes of 0xFF are a NaN in every float type. Filling all of a vast buffer would commit memory
 * that a script may never touch. */
enum { POISON = 0xFF, MOST_POISONED_BYTES = 64 << 20 };

enum { MAX_WORKERS = 1024 };

/* ---- Memory ---- */

static lnt_status allocate(uintptr_t *out, lnt_device *device, size_t bytes, lnt_error *err) {
  const lnt_emulator *emulator = device->context;
  LNT_TRY(lnt_host_allocate(out, device, bytes, emulator->capacity, err));
  memset(lnt_pointer(*out), POISON, bytes < MOST_POISONED_BYTES ? bytes : MOST_POISONED_BYTES);
  return LNT_OK;
}

static void free_plain(uintptr_t address) { lnt_host_free(NULL, address); }

static lnt_status reserved_bytes(int64_t *out, lnt_device *device, lnt_error *err) {
  (void)err;
  *out = device->used_bytes;
  return LNT_OK;
}

/* ---- Work ---- */

lnt_status lnt_emulator_queue(lnt_emulated_work *work, lnt_stream *stream, lnt_error *err) {
  lnt_emulated_stream *own = stream->handle;
  pthread_mutex_lock(&own->device->mutex);
  const bool recording = own->recorded_end;
  if (recording) {
    *own->recorded_end = work;
    own->recorded_end = &work->next;
  }
  pthread_mutex_unlock(&own->device->mutex);
  if (recording)
    return LNT_OK;
  const lnt_status status = work->run(work, stream, err);
  free(work);
  return status;
}

typedef struct byte_copy {
  lnt_emulated_work base;
  uintptr_t destination, source; /* Without a source, it writes zeros. */
  size_t bytes;
} byte_copy;

static lnt_status run_copy(const lnt_emulated_work *work, lnt_stream *stream, lnt_error *err) {
  (void)err;
  const byte_copy *self = (const byte_copy *)work;
  lnt_earlier_forget(stream->handle);
  if (self->source)
    memmove(lnt_pointer(self->destination), lnt_pointer(self->source), self->bytes);
  else
    memset(lnt_pointer(self->destination), 0, self->bytes);
  return LNT_OK;
}

static lnt_status copy(lnt_stream *stream, uintptr_t destination, uintptr_t source, size_t bytes,
                       lnt_direction direction, lnt_error *err) {
  (void)direction;
  byte_copy *work = malloc(sizeof *work);
  LNT_TRY(lnt_check_allocated(work, "a copy", err));
  *work = (byte_copy){{.run = run_copy}, destination, source, bytes};
  return lnt_emulator_queue(&work->base, stream, err);
}

/* ---- Streams and events ---- */

static lnt_status create_stream(void **out, lnt_device *device, lnt_error *err) {
  lnt_emulated_stream *stream = calloc(1, sizeof *stream);
  LNT_TRY(lnt_check_allocated(stream, "a stream", err));
  stream->device = device;
  *out = stream;
  return LNT_OK;
}

static void destroy_stream(void *stream) {
  lnt_earlier_forget(stream);
  free(stream);
}

static lnt_status query_event(bool *done, lnt_device *device, void *event, lnt_error *err) {
  (void)device, (void)event, (void)err;
  *done = true;
  return LNT_OK;
}

static lnt_status query_stream(bool *done, lnt_device *device, void *stream, lnt_error *err) {
  lnt_earlier_forget(stream);
  return query_event(done, device, NULL, err);
}

/* A host has no handle by which to capture a stream. */
static bool is_capturing(void *stream) {
  (void)stream;
  return false;
}

/* An event has nothing to remember, so the device stands for all of them. */
static lnt_status create_event(void **out, lnt_device *device, bool timed, lnt_error *err) {
  (void)timed, (void)err;
  *out = device;
  return LNT_OK;
}

static void destroy_event(void *event) { (void)event; }

/* Kernels overlap only if nothing comes between them. */
static lnt_status pass_event(lnt_stream *stream, void *event, lnt_error *err) {
  (void)event, (void)err;
  lnt_earlier_forget(stream->handle);
  return LNT_OK;
}

static lnt_status elapsed(double *seconds, lnt_device *device, void *later, void *earlier,
                          lnt_error *err) {
  (void)seconds, (void)later, (void)earlier;
  return LNT_FAIL(err, LNT_EUNAVAILABLE, "nothing can be timed on %s: its speed is no GPU's",
                  lnt_device_label_of(device).text);
}

/* ---- Graphs. One is the list of its work. ---- */

static void destroy_graph(void *graph) {
  for (lnt_emulated_work *work = graph, *next; work; work = next) {
    next = work->next;
    free(work);
  }
}

static lnt_status begin_capture(lnt_stream *stream, lnt_error *err) {
  (void)err;
  lnt_emulated_stream *own = stream->handle;
  own->recorded = NULL;
  own->recorded_end = &own->recorded;
  return LNT_OK;
}

static lnt_status end_capture(void **out, lnt_stream *stream, lnt_error *err) {
  (void)err;
  lnt_emulated_stream *own = stream->handle;
  own->recorded_end = NULL;
  if (out)
    *out = own->recorded;
  else
    destroy_graph(own->recorded);
  return LNT_OK;
}

/* Its kernels may overlap each other, but none outside it. */
static lnt_status launch_graph(lnt_stream *stream, void *graph, lnt_error *err) {
  lnt_status status = LNT_OK;
  lnt_earlier_forget(stream->handle);
  for (const lnt_emulated_work *work = graph; work && status == LNT_OK; work = work->next)
    status = work->run(work, stream, err);
  lnt_earlier_forget(stream->handle);
  return status;
}

/* ---- Opening ---- */

static lnt_status do_nothing(lnt_device *device, lnt_error *err) {
  (void)device, (void)err;
  return LNT_OK;
}

static void leave(void) {}

static void close_device(lnt_device *device) { free(device->context); }

static const lnt_async_backend async_backend = {
    .enter = do_nothing,
    .leave = leave,
    .close = close_device,
    .allocate_plain = allocate,
    .free_plain = free_plain,
    .reserved_bytes = reserved_bytes,
    .trim = do_nothing,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .query_stream = query_stream,
    .is_capturing = is_capturing,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .query_event = query_event,
    .record_event = pass_event,
    .await_event = pass_event,
    .elapsed = elapsed,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .launch_graph = launch_graph,
    .destroy_graph = destroy_graph,
};

static const lnt_backend backend = {
    .allocate = allocate,
    .free = lnt_host_free,
    .copy = copy,
    .async = &async_backend,
    .kernels = &lnt_emulator_kernels,
};

static lnt_status count_workers(int *out, lnt_error *err) {
  const char *text = getenv("LUNATILE_EMULATOR_THREADS");
  if (!text || !*text) {
    *out = lnt_cores();
    return LNT_OK;
  }
  const long count = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);
  if (count < 1 || count > MAX_WORKERS)
    return LNT_FAIL(err, LNT_EINVALID,
                    "LUNATILE_EMULATOR_THREADS is \"%.60s\", but must be a count from 1 to %d",
                    text, MAX_WORKERS);
  *out = (int)count;
  return LNT_OK;
}

lnt_status lnt_emulator_open(lnt_device *device, const char *arch, lnt_error *err) {
  int workers = 0;
  LNT_TRY(count_workers(&workers, err));
  LNT_TRY(lnt_offline_open(device, arch, err));
  lnt_emulator *emulator = calloc(1, sizeof *emulator);
  LNT_TRY(lnt_check_allocated(emulator, "a device", err));
  const int64_t host_bytes = lnt_host_memory_bytes(), card_bytes = device->info.memory_bytes;
  emulator->capacity = host_bytes < card_bytes ? host_bytes : card_bytes;
  emulator->workers = workers;
  device->context = emulator;
  device->backend = &backend;
  device->info.kind = LNT_DEVICE_EMULATOR;
  return LNT_OK;
}
