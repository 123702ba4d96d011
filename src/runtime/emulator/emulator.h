/* The emulator as a device: what its files share. src/ptx/ runs the kernels. */
#ifndef LNT_RUNTIME_EMULATOR_EMULATOR_H
#define LNT_RUNTIME_EMULATOR_EMULATOR_H

#include "runtime/kernel/function.h"

/* A device's `context`. */
typedef struct lnt_emulator {
  int workers;
  int64_t capacity;          /* Bytes of memory: the card's or the host's, whichever is less. */
  atomic_llong instructions; /* Counted for each thread, in launches that ran to their end. */
  struct lnt_profile *_Atomic profile; /* NULL unless one is being taken. */
} lnt_emulator;

/* A piece of work that needs nothing but the memory and the plan that it uses, so that a graph can
 * keep it and run it again. It heads a larger struct of its own kind, in one block from malloc. */
typedef struct lnt_emulated_work lnt_emulated_work;
struct lnt_emulated_work {
  lnt_status (*run)(const lnt_emulated_work *work, lnt_stream *stream, lnt_error *err);
  lnt_emulated_work *next;
};

/* A stream's `handle`. What it records is guarded by the device's mutex. */
typedef struct lnt_emulated_stream {
  lnt_device *device;
  lnt_emulated_work *recorded, **recorded_end; /* The end is NULL unless it is being captured. */
  struct lnt_earlier_use *_Atomic earlier;     /* A running launch takes them for itself. */
} lnt_emulated_stream;

/* Runs the work and frees it, or hands it to the stream's capture. */
lnt_status lnt_emulator_queue(lnt_emulated_work *work, lnt_stream *stream, lnt_error *err);

/* No kernel that the stream has run can overlap a later one. */
void lnt_earlier_forget(lnt_emulated_stream *stream);

extern const lnt_kernel_backend lnt_emulator_kernels;

/* The `launch` of that table. */
lnt_status lnt_emulator_launch(const lnt_kernel_launch *order, lnt_error *err);

lnt_status lnt_emulator_open(lnt_device *device, const char *arch, lnt_error *err);

#endif
