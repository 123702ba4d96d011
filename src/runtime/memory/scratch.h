/* The default workspace: memory that a stream keeps from one launch to the next.
 *
 * A launch takes it from the stream, and puts it back once its work is queued. So another thread
 * may free what the stream holds at any time, and the release is ordered after every use. */
#ifndef LNT_RUNTIME_SCRATCH_H
#define LNT_RUNTIME_SCRATCH_H

#include "runtime/device/device.h"

/* At least `bytes` of memory for work on this stream alone. A capture of the stream keeps it. Call
 * before lnt_stream_begin_work. */
lnt_status lnt_scratch_take(lnt_buffer **out, lnt_stream *stream, size_t bytes, lnt_error *err);

/* Makes the buffer, or none if NULL, the one that the stream keeps. */
void lnt_scratch_put(lnt_stream *stream, lnt_buffer *buffer);

#endif
