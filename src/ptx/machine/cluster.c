/* Making a cluster's blocks and warps, and readying them to run. */
#include "ptx/machine/order.h"
#include "ptx/machine/shadow.h"

#include <string.h>

enum { BLOCK_REGISTERS = 1 << 16, MOST_THREAD_REGISTERS = 256 };

void lnt_ptx_unflatten(int64_t out[3], int64_t index, const int64_t extents[3]) {
  out[0] = index % extents[0];
  out[1] = index / extents[0] % extents[1];
  out[2] = index / extents[0] / extents[1];
}

void lnt_ptx_block_coordinates(int64_t out[3], const lnt_ptx_launch *launch, uint32_t cluster,
                               int rank) {
  int64_t clusters[3], within[3];
  for (int axis = 0; axis < 3; axis++)
    clusters[axis] = launch->grid[axis] / launch->cluster[axis];
  lnt_ptx_unflatten(out, cluster, clusters);
  lnt_ptx_unflatten(within, rank, launch->cluster);
  for (int axis = 0; axis < 3; axis++)
    out[axis] = out[axis] * launch->cluster[axis] + within[axis];
}

static int64_t coordinate(int64_t index, const int64_t extents[3], uint64_t axis) {
  int64_t all[3];
  lnt_ptx_unflatten(all, index, extents);
  return all[axis];
}

/* X(NAME, "spelling", value). Only the first three differ from one cluster to the next. */
#define XYZ(name) name ".x/" name ".y/" name ".z"
#define SPECIALS(X)                                                                                \
  X(CTAID, XYZ("%ctaid"), block->at[axis])                                                         \
  X(CLUSTERID, XYZ("%clusterid"), block->at[axis] / launch->cluster[axis])                         \
  X(SMID, "%smid", ((int64_t)warp->cluster->number * grid->blocks + block->rank) % launch->sms)    \
  X(TID, XYZ("%tid"), coordinate(in_block *LNT_PTX_LANES + lane, launch->block, axis))             \
  X(NTID, XYZ("%ntid"), launch->block[axis])                                                       \
  X(NCTAID, XYZ("%nctaid"), launch->grid[axis])                                                    \
  X(NCLUSTERID, XYZ("%nclusterid"), launch->grid[axis] / launch->cluster[axis])                    \
  X(CLUSTER_CTAID, XYZ("%cluster_ctaid"), coordinate(block->rank, launch->cluster, axis))          \
  X(CLUSTER_NCTAID, XYZ("%cluster_nctaid"), launch->cluster[axis])                                 \
  X(LANEID, "%laneid", lane)                                                                       \
  X(WARPID, "%warpid", in_block)                                                                   \
  X(NWARPID, "%nwarpid", 64)                                                                       \
  X(NSMID, "%nsmid", launch->sms)                                                                  \
  X(CLUSTER_CTARANK, "%cluster_ctarank", block->rank)                                              \
  X(CLUSTER_NCTARANK, "%cluster_nctarank", grid->blocks)                                           \
  X(IS_EXPLICIT, "%is_explicit_cluster", grid->blocks > 1 || grid->kernel->facts.cluster[0])       \
  X(LANEMASK_EQ, "%lanemask_eq", own)                                                              \
  X(LANEMASK_LE, "%lanemask_le", below | own)                                                      \
  X(LANEMASK_LT, "%lanemask_lt", below)                                                            \
  X(LANEMASK_GE, "%lanemask_ge", ~below)                                                           \
  X(LANEMASK_GT, "%lanemask_gt", ~(below | own))                                                   \
  X(DYNAMIC_SMEM_SIZE, "%dynamic_smem_size", launch->shared_bytes)                                 \
  X(TOTAL_SMEM_SIZE, "%total_smem_size", grid->shared_end - LNT_PTX_FIRST_SHARED)

#define NAME(name, spelling, value) name,
#define SPELLING(name, spelling, value) spelling "|"
#define CASE(name, spelling, value)                                                                \
  case name:                                                                                       \
    return (uint64_t)(value);
enum { NOT_SPECIAL, SPECIALS(NAME) };
const char lnt_ptx_specials[] = SPECIALS(SPELLING);

static uint64_t value_of(const lnt_ptx_constant *constant, const lnt_ptx_warp *warp, int lane) {
  const lnt_ptx_grid *grid = warp->worker->grid;
  const lnt_ptx_launch *launch = grid->launch;
  const lnt_ptx_block *block = warp->block;
  const uint64_t axis = constant->value;
  const int64_t in_block = lnt_ptx_index_in_block(warp);
  const uint32_t own = lnt_ptx_lane_bit((unsigned)lane), below = own - 1;
  switch (constant->special) {
    SPECIALS(CASE)
  default:
    return constant->value +
           (constant->is_shared ? (uint64_t)block->rank << LNT_PTX_RANK_SHIFT : 0);
  }
}

static void set_constants(lnt_ptx_warp *warp, bool is_new) {
  const lnt_ptx_kernel *kernel = warp->worker->grid->kernel;
  lnt_ptx_fill(warp->registers[LNT_PTX_FRAME], 0);
  for (uint32_t i = 0; i < kernel->constants.count; i++) {
    const lnt_ptx_constant *constant = &kernel->constants.at[i];
    if (is_new && constant->special > SMID)
      LNT_PTX_EACH_LANE(lane)
        warp->registers[constant->number][lane] = value_of(constant, warp, lane);
    else if (is_new || (constant->special && constant->special <= SMID))
      lnt_ptx_fill(warp->registers[constant->number], value_of(constant, warp, 0));
  }
}

/* A cluster takes over the memory of a spare one, as it was left or made zeros again. */
static void *reuse(lnt_ptx_worker *worker, void *old, size_t bytes) {
  return old ? old : lnt_ptx_allocate(worker, bytes);
}

static void *renew(lnt_ptx_worker *worker, void *old, size_t bytes) {
  return old ? memset(old, 0, bytes) : lnt_ptx_allocate(worker, bytes);
}

static void start_warp(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster, lnt_ptx_block *block,
                       int in_block) {
  const lnt_ptx_grid *grid = worker->grid;
  const lnt_ptx_kernel *kernel = grid->kernel;
  const int threads = grid->threads - in_block * LNT_PTX_LANES;
  const int allowed = BLOCK_REGISTERS / (grid->block_warps * LNT_PTX_LANES) / 8 * 8;
  const size_t groups = LNT_PTX_LANES * sizeof(lnt_ptx_groups);
  const size_t uses = kernel->uses & LNT_PTX_USES_WGMMA ? kernel->register_count : 0;
  lnt_ptx_warp *warp = &block->warps[in_block];
  const bool is_new = !warp->registers;
  *warp = (lnt_ptx_warp){
      .registers = reuse(worker, warp->registers, kernel->register_count * sizeof *warp->registers),
      .worker = worker,
      .cluster = cluster,
      .block = block,
      .index = (int)(warp - cluster->warps),
      .live = threads >= LNT_PTX_LANES ? UINT32_MAX : lnt_ptx_lane_bit((unsigned)threads) - 1,
      .allowed_registers = allowed < MOST_THREAD_REGISTERS ? allowed : MOST_THREAD_REGISTERS,
      .stacks = reuse(worker, warp->stacks, (size_t)LNT_PTX_LANES * kernel->stack_bytes),
      .epoch = 1,
      .copies = renew(worker, warp->copies, kernel->uses & LNT_PTX_USES_COPIES ? groups : 0),
      .bulks = renew(worker, warp->bulks, kernel->uses & LNT_PTX_USES_BULK_GROUPS ? groups : 0),
      .uses = renew(worker, warp->uses, uses * sizeof *warp->uses)};
  LNT_PTX_EACH_LANE(lane) {
    warp->known[lane] = worker->blank;
    warp->top[lane] = kernel->functions.at[0].frame_bytes;
  }
  set_constants(warp, is_new);
}

/* Zeros in shared memory keep a read of what is unwritten from causing some other fault. */
static void start_block(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster, int rank) {
  const lnt_ptx_grid *grid = worker->grid;
  const size_t pages = grid->shared_end / LNT_PTX_PAGE_BYTES + 1;
  lnt_ptx_block *block = &cluster->blocks[rank];
  *block = (lnt_ptx_block){.rank = rank,
                           .live_warps = grid->block_warps,
                           .warps = &cluster->warps[(ptrdiff_t)rank * grid->block_warps],
                           .shared = renew(worker, block->shared, grid->shared_end),
                           .pages = reuse(worker, block->pages, pages * sizeof *block->pages),
                           .mbarriers = block->mbarriers};
  lnt_ptx_block_coordinates(block->at, grid->launch, cluster->number, rank);
  for (int i = 0; i < grid->block_warps; i++)
    start_warp(worker, cluster, block, i);
}

lnt_ptx_cluster *lnt_ptx_start_cluster(lnt_ptx_worker *worker, uint32_t number) {
  const lnt_ptx_grid *grid = worker->grid;
  lnt_ptx_cluster *cluster = reuse(worker, worker->spare_clusters, sizeof *cluster);
  worker->spare_clusters = cluster->next;
  *cluster = (lnt_ptx_cluster){
      .number = number,
      .live_warps = grid->warps,
      .blocks = reuse(worker, cluster->blocks, (size_t)grid->blocks * sizeof *cluster->blocks),
      .warps = reuse(worker, cluster->warps, (size_t)grid->warps * sizeof *cluster->warps),
      .clocks = cluster->clocks,
      .spare_clocks = cluster->clocks,
      .flags = cluster->flags,
      .published = cluster->published,
      .time = cluster->time};
  for (lnt_ptx_clock *clock = cluster->clocks; clock; clock = clock->next)
    clock->next_spare = clock->next;
  for (int rank = 0; rank < grid->blocks; rank++)
    start_block(worker, cluster, rank);
  return cluster;
}

void *lnt_ptx_scratch(const lnt_ptx_step *step) {
  lnt_ptx_worker *worker = step->warp->worker;
  if (!worker->scratch)
    worker->scratch = lnt_ptx_allocate(worker, LNT_PTX_SCRATCH_BYTES);
  return worker->scratch;
}
