/* The plan of one kernel launch. */
#ifndef LNT_RUNTIME_KERNEL_PLAN_H
#define LNT_RUNTIME_KERNEL_PLAN_H

#include "runtime/kernel/function.h"
#include "runtime/plan/step.h"

/* 32 tensor maps fill the 4 KiB of parameters that every GPU takes. */
enum { LNT_MAX_TENSOR_MAPS = 32 };

/* A geometry whose grid is the highest, and the patches of that grid. */
typedef struct lnt_kernel_shape {
  lnt_geometry geometry;
  lnt_patches patches;
  bool persistent; /* The grid's x is cut to the clusters that are resident at once. */
} lnt_kernel_shape;

/* One parameter of a kernel. With a slot, it is the tensor's address, a tensor map of it if `tma`
 * is set, or the scalar's value. Without one, it is `size` bytes. */
typedef struct lnt_kernel_argument {
  const char *slot;
  const lnt_tma *tma;
  const void *bytes;
  size_t size;
  lnt_patches patches; /* Of the bytes, or of the lnt_tma. */
} lnt_kernel_argument;

/* A plan that launches the kernel once, or does nothing if the grid is empty. Fails with
 * LNT_ELIMIT if the device or the kernel cannot take the geometry. The caller vouches that the
 * arguments are the kernel's parameters, in number and in size, and are at most
 * LNT_MAX_ARGUMENTS. */
lnt_status lnt_plan_kernel(lnt_plan **out, lnt_function *function, const lnt_kernel_shape *shape,
                           const lnt_signature *signature, const lnt_kernel_argument *arguments,
                           int argument_count, lnt_error *err);

/* ---- The inside ---- */

typedef struct lnt_parameter {
  enum { LNT_PASS_ADDRESS, LNT_PASS_SCALAR, LNT_PASS_TENSOR_MAP, LNT_PASS_BYTES } kind;
  int slot;
  lnt_type type; /* Of a tensor map's elements. */
  size_t size;   /* As the kernel takes it. */
  const void
      *data; /* The bytes, or the tensor map without its address, or if that varies its lnt_tma. */
  lnt_patches patches; /* Of `data`. */
} lnt_parameter;

typedef struct lnt_kernel_action {
  lnt_action base;
  lnt_function *function;
  lnt_kernel_shape shape;
  int64_t resident_width;      /* The most that the grid's x may be. */
  const lnt_owned_slot *slots; /* One for each argument. */
  int slot_count, parameter_count;
  lnt_parameter parameters[];
} lnt_kernel_action;

/* What a back end launches. */
struct lnt_kernel_launch {
  const lnt_kernel_action *kernel;
  const lnt_invocation *call;
  lnt_geometry geometry;
  const void *values[LNT_MAX_ARGUMENTS]; /* Of each parameter, until the back end returns. */
};

#endif
