/* Loaded kernels, and the plans that launch one. */
#ifndef LNT_RUNTIME_KERNEL_H
#define LNT_RUNTIME_KERNEL_H

#include "lunatile/tma.h"
#include "runtime/plan/plan.h"

/* 32 tensor maps fill the 4 KiB of parameters that every GPU takes. */
enum { LNT_MAX_KERNEL_ARGUMENTS = 256, LNT_MAX_TENSOR_MAPS = 32 };

/* A kernel and the module that holds it. Reference-counted. */
typedef struct lnt_function lnt_function;

typedef struct lnt_geometry {
  int64_t grid[3]; /* In blocks, also when there are clusters. */
  int64_t block[3], cluster[3];
  int64_t shared_bytes; /* Dynamic. */
  bool programmatic;    /* May start before the stream's previous kernel ends. */
  bool elastic;         /* Stays right for smaller extents; see runtime/plan/dynamic.h. */
} lnt_geometry;

/* One parameter of a kernel. With a slot, it is the tensor's address, a tensor map of it if `tma`
 * is set, or the scalar's value. Without one, it is `size` fixed bytes. */
typedef struct lnt_kernel_argument {
  const char *slot;
  const lnt_tma *tma;
  const void *bytes;
  size_t size;
  const char *roles; /* If the bytes are a run-time layout: a letter for each 64-bit word. */
} lnt_kernel_argument;

/* A leaf's extent is followed by its stride, and then by two words that derive from the extent. */
enum { LNT_WORD_VALUE = 'v', LNT_WORD_EXTENT = 'e', LNT_WORD_DERIVED = '-' };

/* Loads the named kernel from what lnt_compile gave for the device. */
lnt_status lnt_function_load(lnt_function **out, lnt_device *device, const void *cubin,
                             size_t cubin_bytes, const char *name, lnt_error *err);

/* Accepts NULL. The module is unloaded once the work queued on it is done. */
void lnt_function_release(lnt_function *function);

/* How many clusters, or blocks if there are none, the device runs at once. The grid is ignored. An
 * offline or emulated device estimates this from threads and dynamic shared memory alone. Fails
 * with LNT_ELIMIT if none fits, since a grid sized from that would run nothing. */
lnt_status lnt_function_resident_clusters(int64_t *out, lnt_function *function,
                                          const lnt_geometry *geometry, lnt_error *err);

/* A plan that launches the kernel once, or does nothing if the grid is empty. Fails with
 * LNT_ELIMIT if the device or the kernel cannot take the geometry. The caller vouches that the
 * arguments are the kernel's parameters, in number and in size. */
lnt_status lnt_plan_kernel(lnt_plan **out, lnt_function *function, const lnt_geometry *geometry,
                           const lnt_slot *slots, int count, const lnt_kernel_argument *arguments,
                           int argument_count, lnt_error *err);

#endif
