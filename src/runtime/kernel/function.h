/* Loaded kernels. An offline device makes every check that needs no driver. */
#ifndef LNT_RUNTIME_FUNCTION_H
#define LNT_RUNTIME_FUNCTION_H

#include "lunatile/tma.h"
#include "runtime/device/backend.h"
#include "support/integer.h"

enum { LNT_MAX_BLOCK_THREADS = 1024, LNT_FIRST_MAJOR_WITH_CLUSTERS = 9 };

/* A kernel and the module that holds it. Reference-counted. */
typedef struct lnt_function {
  lnt_object object;
  lnt_device *device;
  void *module, *handle;    /* The CUmodule and CUfunction, or the emulator's kernel and NULL. */
  int allowed_shared_bytes; /* Dynamic. Guarded by the device's mutex. */
  int max_threads, static_shared_bytes;
  int compiled_cluster[3]; /* From __cluster_dims__; zeros without it. */
  char name[];
} lnt_function;

typedef struct lnt_geometry {
  int64_t grid[3]; /* In blocks, also when there are clusters. */
  int64_t block[3], cluster[3];
  int64_t shared_bytes; /* Dynamic. */
  bool programmatic;    /* May start before the stream's previous kernel ends. */
} lnt_geometry;

/* As a kernel takes it. */
typedef struct lnt_tensor_map {
  _Alignas(128) unsigned char bytes[128];
} lnt_tensor_map;

/* A function with its geometry and its parameters' values, which a plan gives to a back end. */
typedef struct lnt_kernel_launch lnt_kernel_launch;

/* Loading and launching. These enter the device themselves, but for `unload` and the last three. */
struct lnt_kernel_backend {
  /* Sets the function's handles and limits, from what lnt_compile gave for this device. */
  lnt_status (*load)(lnt_function *function, const void *image, size_t bytes, lnt_error *err);

  /* For a function that has a module, once the device has finished with it. */
  void (*unload)(const lnt_function *function);

  /* May be NULL. The allowance only ever rises, because plans made earlier rely on it. */
  lnt_status (*allow_shared)(lnt_function *function, int bytes, lnt_error *err);

  /* NULL if the count is to be estimated. */
  lnt_status (*resident_clusters)(int64_t *out, const lnt_function *function,
                                  const lnt_geometry *geometry, lnt_error *err);

  /* Writes all of a map but its address. This and the rest are NULL on an offline device. */
  lnt_status (*encode_tensor_map)(lnt_tensor_map *out, lnt_device *device, const lnt_tma *tma,
                                  lnt_type type, lnt_error *err);
  lnt_status (*address_tensor_map)(lnt_tensor_map *map, const lnt_function *function, void *address,
                                   lnt_error *err);

  lnt_status (*launch)(const lnt_kernel_launch *launch, lnt_error *err);
};

/* Fails with LNT_EINVALID unless the bytes are a whole cubin that defines the named function. The
 * driver is not told a cubin's size, so it would read past the end of one that is cut short. */
lnt_status lnt_symbols_require(const void *cubin, size_t size, const char *name, lnt_error *err);

/* Loads the named kernel from what lnt_compile gave for the device. It leaves a reference in *out
 * even if it then fails. After the last release, the module is unloaded once its work is done. */
lnt_status lnt_function_load(lnt_function **out, lnt_device *device, const void *cubin,
                             size_t cubin_bytes, const char *name, lnt_error *err);

/* Checks a geometry but for its grid, and readies the function for it. *out is that geometry, with
 * the cluster that the kernel was compiled for if it has one. */
lnt_status lnt_function_prepare(lnt_geometry *out, lnt_function *function,
                                const lnt_geometry *geometry, lnt_error *err);

/* How many clusters, or blocks if there are none, the device runs at once. The grid is ignored. An
 * offline or emulated device estimates this from threads and dynamic shared memory alone. Fails
 * with LNT_ELIMIT if none fits, since a grid sized from that would run nothing. */
lnt_status lnt_function_resident_clusters(int64_t *out, lnt_function *function,
                                          const lnt_geometry *geometry, lnt_error *err);

#endif
