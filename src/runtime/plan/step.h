/* The inside of a plan, shared by its constructors and the launch. */
#ifndef LNT_RUNTIME_STEP_H
#define LNT_RUNTIME_STEP_H

#include "runtime/device/device.h"
#include "runtime/plan/slot.h"

enum { LNT_MAX_ARGUMENTS = 256 }; /* Of one step. */

/* A launch of a plan with no more slots than this allocates nothing. */
enum { LNT_FEW_SLOTS = 64 };

/* What a launch gives one slot: a tensor, a scalar or nothing. */
typedef struct lnt_given {
  const lnt_tensor *tensor;
  const lnt_scalar *scalar;
  lnt_scalar number; /* Where `scalar` may point. */

  /* The launch writes these, as a step takes them. */
  lnt_element encoded;
  void *argument;
} lnt_given;

/* A tensor in a slot, or with no tensor, the workspace. */
typedef struct lnt_use {
  const lnt_tensor *tensor;
  const char *name;
  uint64_t serial, twin; /* As the slot's. */
  bool written;
  uintptr_t begin, end;
  uintptr_t reach[2]; /* In an index: the last end in its subtree, of the written and of all. */
} lnt_use;

/* The types of the slots that a scalar passes through, from the first. No two in a row are equal.
 */
typedef struct lnt_conversion {
  uint8_t count, types[15];
} lnt_conversion;

/* Checks and stores the element as each of those slots would in turn. The error names `what`. */
lnt_status lnt_convert_scalar(lnt_element *element, const lnt_conversion *conversion,
                              const char *what, lnt_error *err);

/* Where one argument of a step comes from. */
typedef struct lnt_supply {
  enum {
    LNT_FROM_NOWHERE,
    LNT_FROM_SLOT,
    LNT_FROM_WORKSPACE,
    LNT_FROM_CONSTANT,
    LNT_FROM_TENSOR,
    LNT_FROM_CONVERTED /* A scalar slot of another type. */
  } kind;
  bool is_view;    /* Some call on the way took a part of the tensor, or gave it another type. */
  uintptr_t shift; /* What is added to a tensor's address, modulo 2^64. */
  size_t place;    /* The slot's index, or the offset in bytes into the workspace. */
  union {
    lnt_element constant;
    const lnt_tensor *tensor; /* One that the plan holds. */
    lnt_span span;            /* Of a scratch tensor, from `place`. */
    lnt_conversion conversion;
  };
} lnt_supply;

/* One launch of a plan. */
typedef struct lnt_frame {
  const lnt_plan *plan;
  lnt_stream *stream;
  lnt_given *given;
  uintptr_t workspace;
  bool stated; /* The extents were not read from the tensors, which may then be longer. */
  int64_t extents[LNT_MAX_EXTENTS];
  uint64_t digest; /* A hash of those two. */
} lnt_frame;

/* One step of one launch. */
typedef struct lnt_invocation {
  const lnt_frame *frame;
  void *const *arguments;           /* As those of lnt_host_function. */
  const lnt_supply *sources;        /* What lies behind each. */
  int64_t extents[LNT_MAX_EXTENTS]; /* In the action's own order. */
} lnt_invocation;

/* One kernel launch or host call. It heads a larger struct of its own kind, which lives in the
 * arena of the plan of just that step. Every other plan that includes it retains that one. */
typedef struct lnt_action lnt_action;
struct lnt_action {
  const lnt_plan *plan; /* Whose slots and extents are the action's. */
  lnt_status (*run)(const lnt_action *action, const lnt_invocation *call, lnt_error *err);

  /* NULL, or what is to be asked of the extents before any step of the launch runs. */
  lnt_status (*check)(const lnt_action *action, const int64_t *extents, lnt_error *err);
};

/* A plan is flat. A choice is its calls' steps, with others around them that skip. */
typedef struct lnt_step {
  enum {
    LNT_STEP_RUN,
    LNT_STEP_SKIP,
    LNT_STEP_SKIP_OUTSIDE, /* Unless its first extent is in `range`. */
    LNT_STEP_SKIP_WITHOUT, /* Unless its one source is given. */
    LNT_STEP_REFUSE
  } kind;
  int skipped; /* How many of the steps after it. */
  int source_count;
  bool converts;                              /* Some source is LNT_FROM_CONVERTED. */
  lnt_extent_source extents[LNT_MAX_EXTENTS]; /* Of each of the step's own. */
  lnt_range range;
  const lnt_action *action;
  lnt_supply *sources;
} lnt_step;

/* An extent as a launch sees it. */
typedef struct lnt_listed_extent {
  lnt_extent declared;
  int index;
  int slot, mode; /* Where a launch reads it. The slot is -1 if there is none. */
} lnt_listed_extent;

struct lnt_plan {
  lnt_object object;
  lnt_device *device;
  lnt_object *tool;     /* NULL, or the kernel or plan that its own action runs. */
  lnt_object *messages; /* NULL, or those of the faults that its own kernel may raise. */
  lnt_arena arena;      /* All its memory, but for the lists of steps and of held tensors. */
  lnt_arena temporary;  /* Its constructor's, until it is finished. */
  size_t workspace_bytes;
  bool waits;    /* A launch may take as long as its work does. */
  bool may_balk; /* Some step refuses, converts, or has a check. */
  int slot_count, step_count, held_count;
  lnt_owned_slot *slots;
  int *roots; /* NULL unless some name is a path. Else the first slot with each root. */
  int root_count;
  lnt_step *steps;
  lnt_use *held; /* The tensors that are bound, which it owns. Once finished, an index. */
  lnt_extents extents;
  lnt_listed_extent listed[LNT_MAX_EXTENTS]; /* In the order of their names. */
};

/* A plan of no steps, which its constructor may change until it finishes it. */
lnt_status lnt_plan_create(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                           lnt_error *err);

/* Appends a copy of a step, retaining its action. Without sources, argument i is slot i. */
lnt_status lnt_plan_append(lnt_plan *plan, const lnt_step *step, lnt_error *err);

/* Appends a step that gives the action all of the plan's slots and extents, and finishes the plan.
 */
lnt_status lnt_plan_finish_with(lnt_plan *plan, lnt_action *action, lnt_error *err);

/* Has the plan hold the tensor. The use's name must last until the plan is finished. */
lnt_status lnt_plan_hold(lnt_plan *plan, lnt_use use, lnt_error *err);

/* Appends the steps of another plan, and holds what it does. Its slot i comes from sources[i], its
 * extent i from extents[i], and its workspace starts at that offset. */
lnt_status lnt_plan_append_all(lnt_plan *plan, const lnt_plan *inner, const lnt_supply *sources,
                               const lnt_extent_source *extents, size_t workspace, lnt_error *err);

lnt_status lnt_plan_finish(lnt_plan *plan, lnt_error *err);

/* Whether the plan's `roots` have that of the path. */
bool lnt_plan_has_root(const lnt_plan *plan, const char *path);

/* Does what lnt_plan_launch does, with an item of `given` for each slot. `stated` is NULL unless
 * the extents are stated. */
lnt_status lnt_plan_run(const lnt_plan *plan, lnt_stream *stream, lnt_given *given, void *workspace,
                        size_t workspace_bytes, const int64_t *stated, lnt_error *err);

/* The constructor behind lnt_plan_bind. */
lnt_status lnt_plan_bind_given(lnt_plan **out, const lnt_plan *inner, const lnt_given *given,
                               lnt_error *err);

/* Checks what a launch gives one tensor slot, which may be NULL. */
lnt_status lnt_check_tensor(const lnt_frame *frame, const lnt_owned_slot *slot,
                            const lnt_tensor *tensor, lnt_error *err);

lnt_use lnt_use_of(const lnt_owned_slot *slot, const lnt_tensor *tensor);

/* Sorts uses into an index: a search tree, in which the root of any run is its middle. */
void lnt_uses_index(lnt_use *uses, int count);

/* Fails with LNT_EOVERLAP if one of the tensors may share a byte with another, or with one that the
 * plan holds, and either is written; or if any of them meets the workspace, unless that is 0. */
lnt_status lnt_check_overlap(const lnt_plan *plan, const lnt_given *given, uintptr_t workspace,
                             lnt_error *err);

#endif
