/* Graphs: work that is captured once and replayed, with everything it uses kept alive. */
#include "runtime/device/stream.h"
#include "support/arena.h"

#include <stdlib.h>

struct lnt_graph {
  lnt_object object;
  lnt_device *device;
  void *handle; /* The CUgraphExec; NULL until the capture ends. */
  lnt_object **kept;
  size_t kept_count;
};

static void free_graph(lnt_device *device, lnt_object *object) {
  lnt_graph *graph = (lnt_graph *)object;
  if (graph->handle)
    device->backend->async->destroy_graph(graph->handle);
  free(graph);
}

/* What it kept can go at once: those releases are themselves ordered after the last replay. */
static void destroy_graph(lnt_object *object) {
  lnt_graph *graph = (lnt_graph *)object;
  lnt_device *device = graph->device;
  for (size_t i = 0; i < graph->kept_count; i++)
    lnt_object_release(graph->kept[i]);
  free(graph->kept);
  lnt_device_defer(device, object, LNT_RELEASE_WHEN_IDLE, free_graph);
  lnt_device_release(device);
}

void lnt_graph_release(lnt_graph *graph) { lnt_object_release((lnt_object *)graph); }

lnt_status lnt_stream_keep(lnt_stream *stream, const lnt_object *object, lnt_error *err) {
  if (!stream->capturing)
    return LNT_OK;
  LNT_LOCK(&stream->device->mutex);
  lnt_graph *graph = stream->device->capture;
  if (!graph)
    return LNT_OK;
  lnt_object **kept = lnt_list_grow(graph->kept, graph->kept_count, sizeof(lnt_object *));
  LNT_TRY(lnt_check_allocated(kept, "a graph", err));
  graph->kept = kept;
  graph->kept[graph->kept_count++] = lnt_object_retain(object);
  return LNT_OK;
}

/* Side streams are joined first, since they cannot be during the capture. */
static lnt_status start_recording(lnt_graph *graph, lnt_error *err) {
  lnt_device *device = graph->device;
  LNT_LOCK(&device->mutex);
  lnt_stream *stream = device->current;
  LNT_TRY(lnt_refuse_capture(device, "start another capture", err));
  LNT_WORK_ON(stream, err);
  LNT_TRY(device->backend->async->begin_capture(stream, err));
  device->capture = graph;
  stream->capturing = true;
  return LNT_OK;
}

lnt_status lnt_capture_begin(lnt_device *device, lnt_error *err) {
  if (!device->backend->async)
    return LNT_FAIL(err, LNT_EUNAVAILABLE,
                    "capturing a graph needs a CUDA device or the emulator, not %s",
                    lnt_device_label_of(device).text);
  lnt_graph *graph = lnt_object_new(sizeof *graph, destroy_graph);
  LNT_TRY(lnt_check_allocated(graph, "a graph", err));
  graph->device = lnt_device_retain(device);
  const lnt_status status = start_recording(graph, err);
  if (status != LNT_OK)
    lnt_graph_release(graph);
  return status;
}

/* Gives the graph, if there is one, even if this fails. */
static lnt_status stop_recording(lnt_graph **out, lnt_device *device, bool wanted, lnt_error *err) {
  LNT_LOCK(&device->mutex);
  lnt_graph *graph = *out = device->capture;
  if (!graph)
    return LNT_FAIL(err, LNT_EINVALID, "no graph is being captured");
  lnt_stream *stream = device->current;
  device->capture = NULL;
  stream->capturing = false;
  LNT_ENTER(device, err);
  return device->backend->async->end_capture(wanted ? &graph->handle : NULL, stream, err);
}

lnt_status lnt_capture_end(lnt_graph **out, lnt_device *device, lnt_error *err) {
  lnt_graph *graph;
  const lnt_status status = stop_recording(&graph, device, out != NULL, err);
  if (status == LNT_OK && out)
    *out = graph;
  else
    lnt_graph_release(graph);
  return status;
}

lnt_status lnt_graph_launch(const lnt_graph *graph, lnt_stream *stream, lnt_error *err) {
  if (stream->device != graph->device)
    return LNT_FAIL(err, LNT_EMISMATCH, "the stream belongs to another device (%s) than the graph",
                    lnt_device_label_of(stream->device).text);
  if (stream->capturing)
    return LNT_FAIL(err, LNT_EINVALID, "cannot launch a graph while a graph is being captured");
  LNT_WORK_ON(stream, err);
  return graph->device->backend->async->launch_graph(stream, graph->handle, err);
}
