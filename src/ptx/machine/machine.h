/* The state of a launch. A worker thread runs whole clusters, a warp at a time, and only the grid
 * is shared between workers. All that a worker allocates lasts until the launch ends, so a fault
 * can jump straight out. */
#ifndef LNT_PTX_MACHINE_MACHINE_H
#define LNT_PTX_MACHINE_MACHINE_H

#include "ptx/access.h"
#include "ptx/kernel.h"
#include "ptx/map.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

typedef struct lnt_ptx_clock lnt_ptx_clock;
typedef struct lnt_ptx_page lnt_ptx_page;
typedef struct lnt_ptx_worker lnt_ptx_worker;
typedef struct lnt_ptx_cluster lnt_ptx_cluster;

enum {
  LNT_PTX_BARRIERS = 16,
  LNT_PTX_MAX_MBARRIERS = 4096, /* In a block. */
  LNT_PTX_COPY_MBARRIERS = 128, /* Those of them that bulk copies may complete on. */
  LNT_PTX_GROUPS = 64,          /* How many of a thread's latest groups a wait can tell apart. */
  LNT_PTX_TURN = 1 << 14,       /* Instructions, after which a warp makes way. */
  LNT_PTX_GROUP_WARPS = 4
};

/* Generic addresses of the spaces that are not the host's memory. */
#define LNT_PTX_WINDOW(space) ((UINT64_C(0x7a) << 56) + ((uint64_t)(space) << 32))

/* Why lanes cannot run. */
typedef enum lnt_ptx_wait {
  LNT_PTX_FOR_LANES, /* At an instruction that has a meeting. */
  LNT_PTX_FOR_BARRIER,
  LNT_PTX_FOR_CLUSTER,
  LNT_PTX_FOR_MBARRIER,
  LNT_PTX_FOR_REGISTERS,
  LNT_PTX_FOR_CHANGE, /* They may be polling, so others should run first. */
  LNT_PTX_FOR_TURN,
  LNT_PTX_WAITS
} lnt_ptx_wait;

/* The epochs at which a thread or a warpgroup committed its latest groups. */
typedef struct lnt_ptx_groups {
  uint32_t count, epochs[LNT_PTX_GROUPS];
} lnt_ptx_groups;

/* What a wgmma is doing with one register. */
typedef struct lnt_ptx_use {
  uint32_t wgmma; /* The latest to use it, and where that is. */
  int place;
  bool is_sum, is_untouched; /* By anything else since. */
} lnt_ptx_use;

/* What passes between a warp's fences and its volatile or atomic accesses. */
typedef struct lnt_ptx_fences {
  lnt_ptx_clock *released, *released_far; /* By a fence, for a later write to pass on. */
  lnt_ptx_clock *observed, *observed_far; /* By a read, for a later fence to acquire. */
} lnt_ptx_fences;

struct lnt_ptx_warp {
  lnt_ptx_register *registers;
  lnt_ptx_worker *worker;
  lnt_ptx_cluster *cluster;
  struct lnt_ptx_block *block;
  int index; /* Within the cluster. */

  uint32_t live, parked, waiting[LNT_PTX_WAITS];
  uint32_t diverted;  /* Lanes whose next instruction the running handler has chosen. */
  uint32_t impatient; /* Lanes whose next try_wait fails rather than waits. */
  uint32_t next[LNT_PTX_LANES];
  uint64_t awaited[LNT_PTX_LANES]; /* A barrier's number, or an address. */
  uint32_t polls;                  /* How many volatile or atomic reads it has made. */
  uint32_t cluster_phase; /* From 1: that in which it has arrived at the cluster's barrier. */
  int allowed_registers;

  /* Each lane's stack has frames from its start to `top`, and the records of calls at its end. */
  unsigned char *stacks;
  uint32_t top[LNT_PTX_LANES], records[LNT_PTX_LANES], depth[LNT_PTX_LANES];

  /* See order.h. The arrays are by agent. */
  uint32_t epoch;
  lnt_ptx_clock *known[LNT_PTX_LANES];
  uint32_t done[LNT_PTX_BY_WARP][LNT_PTX_LANES], fenced[LNT_PTX_BY_COPY + 1][LNT_PTX_LANES];
  lnt_ptx_fences fences;
  lnt_ptx_groups *copies, *bulks; /* For each lane. */

  lnt_ptx_groups wgmmas;
  uint32_t wgmmas_begun, wgmmas_done;
  bool wgmma_fenced;
  lnt_ptx_use *uses; /* For each register. */
};

typedef struct lnt_ptx_barrier {
  int arrived, expected; /* In warps. It expects every live one if that is 0. */
  int voters, ayes;
  lnt_ptx_fences fences;
  lnt_ptx_clock *pending;

  /* The warps that have arrived without waiting: now, and when it last opened. If there were any
   * then, `opened` is what it had gathered. */
  uint32_t passing, passed;
  lnt_ptx_clock *opened;
} lnt_ptx_barrier;

typedef struct lnt_ptx_mbarrier {
  uint32_t address;
  int32_t count, pending, bytes;
  uint32_t phase, epoch; /* Only the first starts again at an init. */
  int slot; /* Among the block's agents, from 1; the later ones get one only for a copy. */
  lnt_ptx_stamp init;
  lnt_ptx_clock *arrivals, *completed;
} lnt_ptx_mbarrier;

typedef struct lnt_ptx_block {
  int rank, live_warps;
  int64_t at[3];
  lnt_ptx_warp *warps;
  unsigned char *shared;
  lnt_ptx_page *pages;
  lnt_ptx_barrier barriers[LNT_PTX_BARRIERS];
  lnt_ptx_mbarrier *mbarriers;
  int mbarrier_count, mbarrier_slots;
  int spare_registers;
  lnt_ptx_clock *departed; /* All that the threads which have exited knew. */
  bool has_triggered;      /* It has let later kernels start. */
} lnt_ptx_block;

/* See turns.c. */
typedef struct lnt_ptx_idling {
  bool has_begun, is_stuck;
  uint64_t changes;   /* Once it has begun: 0 if this turn's writes have left memory as it was. */
  uint64_t registers; /* A digest of them, from an earlier turn. */
  int64_t activity;
  uint32_t turns, restless_turns;
} lnt_ptx_idling;

struct lnt_ptx_cluster {
  lnt_ptx_cluster *next;
  uint32_t number;
  int live_warps;
  lnt_ptx_block *blocks;
  lnt_ptx_warp *warps;
  lnt_ptx_clock *clocks, *spare_clocks; /* See order.h. */
  lnt_ptx_barrier barrier;
  lnt_ptx_clock *passed; /* What the barrier's latest phase gathered. */
  uint32_t phase, releases;
  lnt_ptx_map flags;             /* From an address to what was released through it. */
  lnt_ptx_clock *latest_join[3]; /* Two clocks, and what publishing made of them. */
  uint32_t *published;           /* All that it has released to others. */
  lnt_ptx_idling idling;
  uint64_t time;

  /* The first read of unwritten shared memory. It is held back, since a later write may show that
   * the cause is a race. */
  lnt_error unwritten;
  int turns_since_unwritten;
};

/* Where each kind of entry starts in a clock, in rows of 32. */
typedef struct lnt_ptx_rows {
  int agent[LNT_PTX_BY_MBARRIER + 1], inits, facts;
  int fenced; /* The rows before LNT_PTX_BY_BULK_READ's have twins, this many rows on. */
  int count;
} lnt_ptx_rows;

typedef struct lnt_ptx_grid {
  const lnt_ptx_kernel *kernel;
  const lnt_ptx_launch *launch;
  unsigned char *parameters;
  lnt_ptx_areas areas;                     /* Of global memory. */
  int threads, block_warps, blocks, warps; /* The last two are of a cluster. */
  uint32_t shared_end;
  int64_t clusters;
  lnt_ptx_rows rows;

  lnt_ptx_worker *workers; /* The caller's thread is the first. */
  double started, last_asked;
  int worker_count;
  bool is_parallel; /* Set before a second worker starts. */
  atomic_llong next_cluster, in_flight, activity;
  atomic_int working;
  atomic_bool stopping, waited;

  lnt_error error; /* Set by whoever sets `stopping`. */

  pthread_mutex_t mutex; /* Guards the rest. */
  lnt_ptx_map flags;     /* From an address to the clusters that have released through it. */
  lnt_ptx_map published; /* From a cluster to the address of its `published`. */
  lnt_ptx_map kept;      /* One copy of each `published` that a cluster ended with. */
  struct lnt_ptx_note *spare_notes;
} lnt_ptx_grid;

struct lnt_ptx_worker {
  lnt_ptx_grid *grid;
  const lnt_ptx_instruction *code;
  lnt_ptx_cluster *running, *newest, *spare_clusters, *current;
  int running_count;
  int64_t thread_instructions, warp_instructions, next_check;

  /* The grid's activity when its clusters last fared so, and the number of the first of them. */
  atomic_llong stalled_at, stuck_at;
  atomic_uint oldest;

  const lnt_ptx_area *latest_area;
  lnt_ptx_page *held;
  int crowding; /* Rises when another worker has a page that it wants, and falls otherwise. */
  lnt_ptx_clock *blank, *meet;
  struct lnt_ptx_note *spare_notes;
  int64_t notes_gained; /* Freed, less those taken, since it last gave up its spares. */
  uint32_t *seen;       /* For pruning notes: zeros between uses. */

  lnt_ptx_step step;
  lnt_ptx_register *results, *gathered;
  void *scratch;
  lnt_arena arena;
  pthread_t thread;
  bool has_thread;
  jmp_buf end;
};

static inline uint32_t lnt_ptx_lane_bit(unsigned lane) { return UINT32_C(1) << lane; }

static inline void lnt_ptx_raise(uint32_t *value, uint32_t least) {
  *value = *value > least ? *value : least;
}

static inline uint64_t lnt_ptx_mix(uint64_t digest, uint64_t value) {
  digest = (digest ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return digest ^ digest >> 29;
}

static inline int lnt_ptx_index_in_block(const lnt_ptx_warp *warp) {
  return (int)(warp - warp->block->warps);
}

static inline unsigned char *lnt_ptx_stack_of(const lnt_ptx_warp *warp, unsigned lane) {
  return warp->stacks + (size_t)lane * warp->worker->grid->kernel->stack_bytes;
}

/* NULL if none was ever initialised there. */
static inline lnt_ptx_mbarrier *lnt_ptx_mbarrier_at(const lnt_ptx_block *block, uint64_t address) {
  for (int i = 0; i < block->mbarrier_count; i++)
    if (block->mbarriers[i].address == address)
      return &block->mbarriers[i];
  return NULL;
}

/* ---- launch.c ---- */

/* Zeros, aligned to 64 bytes. */
void *lnt_ptx_allocate(lnt_ptx_worker *worker, size_t bytes);

/* Ends the launch. The first worker to do so gives the error. */
_Noreturn void lnt_ptx_stop(lnt_ptx_worker *worker, lnt_status status, const char *message);

_Noreturn void lnt_ptx_run_out(lnt_ptx_worker *worker);

/* To be called now and then: stops if asked to, and starts the other workers when it is worth it.
 */
void lnt_ptx_check_in(lnt_ptx_worker *worker);

/* ---- cluster.c ---- */

/* The first coordinate varies fastest. */
void lnt_ptx_unflatten(int64_t out[3], int64_t index, const int64_t extents[3]);
void lnt_ptx_block_coordinates(int64_t out[3], const lnt_ptx_launch *launch, uint32_t cluster,
                               int rank);

/* Readies a spare or a new cluster. */
lnt_ptx_cluster *lnt_ptx_start_cluster(lnt_ptx_worker *worker, uint32_t number);

/* ---- turns.c ---- */

typedef enum lnt_ptx_progress {
  LNT_PTX_FINISHED,
  LNT_PTX_BUSY,
  LNT_PTX_RESTLESS, /* It has polled for long, though it changes memory too. */
  LNT_PTX_STALLED,  /* It may be waiting for another cluster. */
  LNT_PTX_STUCK     /* It certainly is. */
} lnt_ptx_progress;

lnt_ptx_progress lnt_ptx_take_turn(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster);

/* Call it both before and after a write, which cancels out if that changes nothing. */
static inline void lnt_ptx_digest_bytes(lnt_ptx_cluster *cluster, const unsigned char *memory,
                                        size_t bytes) {
  for (size_t i = 0; cluster->idling.has_begun && i < bytes; i++)
    cluster->idling.changes ^= lnt_ptx_mix(0, (uintptr_t)(memory + i) << 8 | memory[i]);
}

/* ---- schedule.c ---- */

/* For a handler: its lanes go on at that instruction. */
void lnt_ptx_divert(lnt_ptx_warp *warp, uint32_t lanes, uint32_t next);

/* They wait, and once woken go on after the instruction, unless they were diverted. */
void lnt_ptx_park(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_wait why);
void lnt_ptx_wake(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_wait why);

void lnt_ptx_run_warp(lnt_ptx_warp *warp);

static inline uint32_t lnt_ptx_index_of(const lnt_ptx_step *step) {
  return (uint32_t)(step->instruction - step->warp->worker->code);
}

/* ---- memory.c ---- */

void lnt_ptx_map_areas(lnt_ptx_worker *worker);

/* Of those that the address may derive from; NULL if none is near. */
const lnt_ptx_area *lnt_ptx_nearest_area(const lnt_ptx_areas *areas, uint64_t origins,
                                         uint64_t address);

static inline uint64_t lnt_ptx_address_mask(lnt_ptx_space space) {
  return space == LNT_PTX_GENERIC || space == LNT_PTX_GLOBAL ? UINT64_MAX : UINT32_MAX;
}

/* Makes a generic address one of its space. */
lnt_ptx_space lnt_ptx_space_of(uint64_t *generic);

/* Reads or writes `bytes` for each lane, which must be aligned to that. Lane i's lie i * bytes into
 * `data`. The access is by a thread or by its agent. */
void lnt_ptx_move_lanes(lnt_ptx_access *access, lnt_ptx_kind kind, lnt_ptx_space space,
                        uint32_t lanes, const uint64_t *addresses, unsigned char *data,
                        size_t bytes);

#endif
