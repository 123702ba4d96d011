/* Plans: work that is decided once and launched many times.
 *
 * A plan is a list of steps over named slots. It is immutable, so any number of threads may launch
 * it at once. It keeps its device, its kernels and any tensors that it is bound to alive, and
 * outlives the Lua state that made it. */
#ifndef LUNATILE_PLAN_H
#define LUNATILE_PLAN_H

#include "algebra.h"
#include "runtime.h"
#include "types.h"

typedef struct lnt_plan lnt_plan;

typedef enum lnt_slot_kind {
  LNT_SLOT_SCALAR, /* A number, passed by value. */
  LNT_SLOT_READ,   /* A tensor that is only read. */
  LNT_SLOT_WRITE   /* A tensor that is written, and may be read. */
} lnt_slot_kind;

/* What a plan asks of one tensor or scalar. Later versions add fields only at the end. */
typedef struct lnt_slot {
  const char *name;
  lnt_slot_kind kind;
  lnt_type type;

  /* For a tensor. */
  const lnt_composed *layout; /* NULL accepts any. */
  int align;                  /* Of the address of offset 0, in bytes; 0 means the element size. */
  bool optional;
  const char *same_as; /* NULL, or a slot whose very same view this one may be given. */

  /* For a scalar. */
  const lnt_scalar *default_value; /* NULL if a launch must give the value. */
  const char *needs;               /* NULL, or a tensor slot required unless the value is zero. */
  const lnt_scalar *default_with;  /* NULL, or the default when that tensor is given. */
} lnt_slot;

/* An index whose extent each launch of a dynamic plan chooses, from low to high inclusive. */
typedef struct lnt_extent {
  const char *name;
  int64_t low, high;
  int64_t step; /* The extent must be a multiple of this. */
} lnt_extent;

/* The arguments of one launch. Later versions add fields only at the end, with zero meaning what
 * it means to leave them out, so write `lnt_launch launch = {.size = sizeof launch, ...}`. */
typedef struct lnt_launch {
  size_t size;
  lnt_stream *stream; /* Of the plan's device. */

  /* One for each tensor slot, in order. An optional one may be NULL, or left off the end. */
  const lnt_tensor *const *operands;
  int operand_count;

  /* One for each scalar slot, in order. Those left off the end take their defaults. */
  const lnt_scalar *scalars;
  int scalar_count;

  /* Memory of the plan's device, aligned to LNT_WORKSPACE_ALIGN, which nothing else uses until the
   * work is done. It needs no initialisation, and is ignored if the plan needs none. */
  void *workspace;
  size_t workspace_bytes;

  /* For a dynamic plan: none, to read them from the operands, or one for each of its extents, in
   * order. With them, an operand may be longer in those modes, and its leading part is used. */
  const int64_t *extents;
  size_t extent_count;
} lnt_launch;

enum { LNT_WORKSPACE_ALIGN = 256 };

/* Queues the plan's steps on the stream; the CPU device runs them before returning. Runs no Lua,
 * and never compiles or synchronises. It allocates host memory only for a plan of more than 64
 * slots, for a dynamic plan on the CPU that another thread is running too, and to record what a
 * capture's graph must keep alive.
 *
 * Every check comes before any work is queued. Fails with LNT_EMISMATCH if an operand's device,
 * type, layout or alignment is not its slot's, or the workspace is too small; with LNT_EOVERLAP if
 * memory that is written may be reached twice; with LNT_EBOUNDS if an extent is out of its range;
 * and with LNT_EUNAVAILABLE on an offline device.
 *
 * The exception is an einsum of three or more integer operands whose partial results could pass 64
 * bits. It waits for them, and if one does, fails with LNT_EOVERFLOW before out is written. */
LNT_API lnt_status lnt_plan_launch(const lnt_plan *plan, const lnt_launch *launch, lnt_error *err);

/* What one slot is bound to: a tensor or a scalar, with the other NULL. */
typedef struct lnt_argument {
  const char *name;
  const lnt_tensor *tensor;
  const lnt_scalar *scalar;
} lnt_argument;

/* Makes a plan that does the same work with these arguments, and whose slots are the rest, in
 * order. It retains the tensors, and checks them now as a launch would, and never again. A launch
 * still fails with LNT_EOVERLAP if an operand overlaps a bound tensor and either is written.
 *
 * Fails with LNT_EINVALID for a slot whose layout depends on the plan's extents. */
LNT_API lnt_status lnt_plan_bind(lnt_plan **out, const lnt_plan *plan,
                                 const lnt_argument *arguments, int count, lnt_error *err);

/* Counts one more owner, and returns the plan. */
LNT_API lnt_plan *lnt_plan_retain(const lnt_plan *plan);

/* Counts one owner fewer. Accepts NULL. Work already queued is unaffected. */
LNT_API void lnt_plan_release(lnt_plan *plan);

LNT_API size_t lnt_plan_workspace_bytes(const lnt_plan *plan);
LNT_API int lnt_plan_slot_count(const lnt_plan *plan);

/* 0 unless the plan is dynamic. Its extents are in the order of their names' bytes, and the layouts
 * of its slots are those for the highest. */
LNT_API int lnt_plan_extent_count(const lnt_plan *plan);

/* These results last as long as the plan, and are NULL if the index is out of range. */
LNT_API const lnt_extent *lnt_plan_extent(const lnt_plan *plan, int index);
LNT_API const lnt_slot *lnt_plan_slot(const lnt_plan *plan, int index);
LNT_API lnt_device *lnt_plan_device(const lnt_plan *plan);

#endif
