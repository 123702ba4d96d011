/* The Stream, Event and Graph classes, and the Device methods that make them. */
#include "bind/runtime.h"
#include "runtime/device/backend.h"

#define EVENT "lunatile.Event"
#define GRAPH "lunatile.Graph"

enum { GRAPH_DEVICE = 1 }; /* A graph's user value. */

/* ---- Streams ---- */

lnt_stream *lnt_lua_stream(lua_State *L, int index, const char *what) {
  return lnt_lua_owned(L, index, LNT_LUA_STREAM, what, "stream");
}

/* Making the value may run a finalizer that switches streams, so a temporary owner comes first. */
static int return_stream(lua_State *L, lnt_stream **temporary) {
  lnt_lua_push_stream(L, *temporary);
  lnt_stream_release(*temporary);
  *temporary = NULL;
  return 1;
}

void lnt_lua_push_stream(lua_State *L, lnt_stream *stream) {
  lnt_stream **owner = lnt_lua_push_unique(L, stream, LNT_LUA_STREAM, 0);
  if (!*owner)
    *owner = lnt_stream_retain(stream);
}

static int device_stream(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  lnt_stream **temporary = lnt_lua_new_owner(L, LNT_LUA_STREAM, 0);
  LNT_LUA_CALL(L, lnt_stream_create, temporary, device);
  return return_stream(L, temporary);
}

static int device_current_stream(lua_State *L) {
  const lnt_device *device = lnt_lua_device(L, 1);
  lnt_stream **temporary = lnt_lua_new_owner(L, LNT_LUA_STREAM, 0);
  *temporary = lnt_stream_retain(lnt_device_stream(device));
  return return_stream(L, temporary);
}

static int device_use(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  LNT_LUA_CALL(L, lnt_device_use, device, lnt_lua_stream(L, 2, "what is used"));
  return 0;
}

static int stream_synchronize(lua_State *L) {
  lnt_stream *stream = lnt_lua_stream(L, 1, "self");
  LNT_LUA_WAIT(L, lnt_stream_synchronize, stream);
  return 0;
}

/* Taking the handle counts as work, so what the script queues on it next is ordered like a launch.
 */
static int stream_handle(lua_State *L) {
  lnt_stream *stream = lnt_lua_stream(L, 1, "self");
  if (stream->device->backend->async) {
    LNT_LUA_CALL(L, lnt_stream_begin_work, stream);
    lnt_stream_end_work(stream);
  }
  lua_pushinteger(L, (lua_Integer)(uintptr_t)lnt_stream_handle(stream));
  return 1;
}

static int stream_device(lua_State *L) {
  lnt_lua_push_device(L, lnt_lua_stream(L, 1, "self")->device);
  return 1;
}

static int stream_tostring(lua_State *L) {
  const lnt_stream *stream = lnt_lua_stream(L, 1, "self");
  lua_pushfstring(L, "stream %p on %s", stream, lnt_device_label_of(stream->device).text);
  return 1;
}

static int stream_release(lua_State *L) {
  lnt_stream_release(lnt_lua_disown(L, 1, LNT_LUA_STREAM, "stream"));
  return 0;
}

/* ---- Events ---- */

static lnt_event *event_at(lua_State *L, int index, const char *what) {
  return lnt_lua_owned(L, index, EVENT, what, "event");
}

/* dev:event(stream?) */
static int device_event(lua_State *L) {
  const lnt_device *device = lnt_lua_device(L, 1);
  lnt_stream *stream = lua_isnoneornil(L, 2) ? NULL : lnt_lua_stream(L, 2, "an event's stream");
  if (stream && !lnt_device_same(stream->device, device))
    lnt_lua_raise(L, "the stream belongs to another device (%s)",
                  lnt_device_label_of(stream->device).text);
  lnt_event **owner = lnt_lua_new_owner(L, EVENT, 0);
  LNT_LUA_CALL(L, lnt_event_record, owner, stream ? stream : lnt_device_stream(device));
  return 1;
}

static int event_synchronize(lua_State *L) {
  const lnt_event *event = event_at(L, 1, "self");
  LNT_LUA_WAIT(L, lnt_event_synchronize, event);
  return 0;
}

static int event_since(lua_State *L) {
  const lnt_event *later = event_at(L, 1, "self"), *earlier = event_at(L, 2, "the earlier event");
  double seconds = 0;
  LNT_LUA_WAIT(L, lnt_event_since, &seconds, later, earlier);
  lua_pushnumber(L, seconds);
  return 1;
}

/* ---- Graphs ---- */

/* The body cannot yield across this call, so a capture never outlasts it. */
static int device_capture(lua_State *L) {
  lnt_device *device = lnt_lua_device(L, 1);
  if (!lua_isfunction(L, 2))
    lnt_lua_expected(L, 2, "what is captured", "a function");
  lnt_graph **owner = lnt_lua_new_owner(L, GRAPH, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, GRAPH_DEVICE);
  lua_pushvalue(L, 2);

  LNT_LUA_CALL(L, lnt_capture_begin, device);
  if (lua_pcall(L, 0, 0, 0) != LUA_OK) {
    (void)lnt_capture_end(NULL, device, NULL); /* The body's error is the one to report. */
    return lua_error(L);
  }
  LNT_LUA_CALL(L, lnt_capture_end, owner, device);
  return 1;
}

static lnt_device *graph_device(lua_State *L) {
  lua_getiuservalue(L, 1, GRAPH_DEVICE);
  return lnt_lua_device(L, -1);
}

/* Always on the current stream, whose order protects the workspace that the graph captured. */
static int graph_launch(lua_State *L) {
  const lnt_graph *graph = lnt_lua_owned(L, 1, GRAPH, "self", "graph");
  lnt_stream *stream = lnt_device_stream(graph_device(L));
  LNT_LUA_WAIT(L, lnt_graph_launch, graph, stream); /* The emulator runs it now. */
  return 0;
}

static int graph_free(lua_State *L) {
  lnt_graph_release(lnt_lua_disown(L, 1, GRAPH, "graph"));
  lnt_device_drain(graph_device(L));
  return 0;
}

void lnt_lua_open_stream(lua_State *L) {
  static const lnt_lua_function device_methods[] = {
      {"stream", device_stream, 0},   {"current_stream", device_current_stream, 0},
      {"use", device_use, 1},         {"event", device_event, 1},
      {"capture", device_capture, 1}, {0}};
  lnt_lua_class(L, "Device", device_methods, NULL);

  static const lnt_lua_function stream_methods[] = {{"synchronize", stream_synchronize, 0},
                                                    {"handle", stream_handle, 0},
                                                    {"device", stream_device, 0},
                                                    {0}};
  static const luaL_Reg stream_metamethods[] = {
      {"__gc", stream_release}, {"__tostring", stream_tostring}, {NULL, NULL}};
  lnt_lua_class(L, "Stream", stream_methods, stream_metamethods);

  static const lnt_lua_function event_methods[] = {
      {"synchronize", event_synchronize, 0}, {"since", event_since, 1}, {0}};
  lnt_lua_object_class(L, "Event", event_methods, NULL);

  static const lnt_lua_function graph_methods[] = {
      {"launch", graph_launch, 0}, {"free", graph_free, 0}, {0}};
  static const luaL_Reg graph_metamethods[] = {{"__close", graph_free}, {NULL, NULL}};
  lnt_lua_object_class(L, "Graph", graph_methods, graph_metamethods);
}
