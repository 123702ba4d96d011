/* The inside of a loaded kernel. An offline device makes every check that needs no driver. */
#ifndef LNT_RUNTIME_FUNCTION_H
#define LNT_RUNTIME_FUNCTION_H

#include "algebra/integer.h"
#include "runtime/kernel/kernel.h"
#include "runtime/plan/step.h"

enum {
  LNT_MAX_BLOCK_THREADS = 1024,
  LNT_TENSOR_MAP_BYTES = 128,
  LNT_FIRST_MAJOR_WITH_CLUSTERS = 9
};

struct lnt_function {
  lnt_object object;
  lnt_device *device;
  void *module, *handle;    /* The CUmodule and CUfunction, or the emulator's kernel and NULL. */
  int allowed_shared_bytes; /* Dynamic. Guarded by the device's mutex. */
  int max_threads, static_shared_bytes;
  int compiled_cluster[3]; /* From __cluster_dims__; zeros without it. */
  char name[];
};

typedef struct lnt_parameter {
  enum { LNT_PASS_ADDRESS, LNT_PASS_SCALAR, LNT_PASS_TENSOR_MAP, LNT_PASS_BYTES } kind;
  int slot;
  lnt_type type; /* Of a tensor map's elements. */
  void *data;    /* The fixed bytes, or the tensor map without its address. Aligned as a map is. */
  size_t size;   /* Of the fixed bytes. */
  char *roles;   /* Of their words, if they are a run-time layout. */
  lnt_tma *tma;  /* What the tensor map encodes. A launch does that itself if `data` is NULL. */
} lnt_parameter;

typedef struct lnt_kernel_action {
  lnt_action base;
  lnt_function *function;
  lnt_geometry geometry;
  lnt_owned_slot *slots; /* One for each argument. Only the emulator keeps them. */
  int parameter_count;
  lnt_parameter parameters[];
} lnt_kernel_action;

/* Checks a geometry but for its grid, and readies the function for it. *out is that geometry, with
 * the cluster that the kernel was compiled for if it has one. */
lnt_status lnt_function_prepare(lnt_geometry *out, lnt_function *function,
                                const lnt_geometry *geometry, lnt_error *err);

/* The `run` of a kernel's action. */
lnt_status lnt_launch_kernel(const lnt_action *action, const lnt_invocation *call, lnt_error *err);

#endif
