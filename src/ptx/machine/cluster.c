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

static void fill(lnt_ptx_warp *warp, uint32_t number, int64_t value) {
  lnt_ptx_fill(warp->registers[number], (uint64_t)value);
}

/* Sets the registers that are the same in every cluster. */
static void set_constants(lnt_ptx_warp *warp, int in_block) {
  const lnt_ptx_grid *grid = warp->worker->grid;
  const lnt_ptx_launch *launch = grid->launch;
  const int rank = warp->block->rank;
  for (uint32_t i = 0; i < grid->kernel->constants.count; i++) {
    const lnt_ptx_constant *constant = &grid->kernel->constants.at[i];
    const uint64_t base = constant->is_shared ? (uint64_t)rank << LNT_PTX_RANK_SHIFT : 0;
    fill(warp, constant->number, (int64_t)(constant->value + base));
  }
  int64_t within[3];
  lnt_ptx_unflatten(within, rank, launch->cluster);
  for (uint32_t axis = 0; axis < 3; axis++) {
    fill(warp, LNT_PTX_NTID + axis, launch->block[axis]);
    fill(warp, LNT_PTX_NCTAID + axis, launch->grid[axis]);
    fill(warp, LNT_PTX_NCLUSTERID + axis, launch->grid[axis] / launch->cluster[axis]);
    fill(warp, LNT_PTX_CLUSTER_CTAID + axis, within[axis]);
    fill(warp, LNT_PTX_CLUSTER_NCTAID + axis, launch->cluster[axis]);
  }
  fill(warp, LNT_PTX_WARPID, in_block);
  fill(warp, LNT_PTX_NWARPID, 64);
  fill(warp, LNT_PTX_NSMID, launch->sms);
  fill(warp, LNT_PTX_CLUSTER_CTARANK, rank);
  fill(warp, LNT_PTX_CLUSTER_NCTARANK, grid->blocks);
  fill(warp, LNT_PTX_IS_EXPLICIT_CLUSTER, grid->blocks > 1 || grid->kernel->facts.cluster[0]);
  fill(warp, LNT_PTX_DYNAMIC_SMEM_SIZE, launch->shared_bytes);
  fill(warp, LNT_PTX_TOTAL_SMEM_SIZE, grid->shared_end - LNT_PTX_FIRST_SHARED);
  LNT_PTX_EACH_LANE(lane) {
    int64_t thread[3];
    lnt_ptx_unflatten(thread, in_block * LNT_PTX_LANES + lane, launch->block);
    for (int axis = 0; axis < 3; axis++)
      warp->registers[LNT_PTX_TID + axis][lane] = (uint64_t)thread[axis];
    const uint32_t own = lnt_ptx_lane_bit((unsigned)lane), below = own - 1;
    warp->registers[LNT_PTX_LANEID][lane] = (uint64_t)lane;
    warp->registers[LNT_PTX_LANEMASK_EQ][lane] = own;
    warp->registers[LNT_PTX_LANEMASK_LE][lane] = below | own;
    warp->registers[LNT_PTX_LANEMASK_LT][lane] = below;
    warp->registers[LNT_PTX_LANEMASK_GE][lane] = ~below;
    warp->registers[LNT_PTX_LANEMASK_GT][lane] = ~(below | own);
  }
}

static void make_warp(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster, int index) {
  const lnt_ptx_grid *grid = worker->grid;
  const lnt_ptx_kernel *kernel = grid->kernel;
  const size_t groups = LNT_PTX_LANES * sizeof(lnt_ptx_groups);
  lnt_ptx_warp *warp = &cluster->warps[index];
  warp->worker = worker;
  warp->cluster = cluster;
  warp->block = &cluster->blocks[index / grid->block_warps];
  warp->index = index;
  warp->registers = lnt_ptx_allocate(worker, kernel->register_count * sizeof(lnt_ptx_register));
  warp->stacks = lnt_ptx_allocate(worker, (size_t)LNT_PTX_LANES * kernel->stack_bytes);
  if (kernel->uses & LNT_PTX_USES_COPIES)
    warp->copies = lnt_ptx_allocate(worker, groups);
  if (kernel->uses & LNT_PTX_USES_BULK_GROUPS)
    warp->bulks = lnt_ptx_allocate(worker, groups);
  if (kernel->uses & LNT_PTX_USES_WGMMA)
    warp->uses = lnt_ptx_allocate(worker, kernel->register_count * sizeof *warp->uses);
  set_constants(warp, index % grid->block_warps);
}

static lnt_ptx_cluster *make_cluster(lnt_ptx_worker *worker) {
  const lnt_ptx_grid *grid = worker->grid;
  lnt_ptx_cluster *cluster = lnt_ptx_allocate(worker, sizeof *cluster);
  cluster->blocks = lnt_ptx_allocate(worker, (size_t)grid->blocks * sizeof *cluster->blocks);
  cluster->warps = lnt_ptx_allocate(worker, (size_t)grid->warps * sizeof *cluster->warps);
  for (int rank = 0; rank < grid->blocks; rank++) {
    lnt_ptx_block *block = &cluster->blocks[rank];
    const size_t pages = grid->shared_end / LNT_PTX_PAGE_BYTES + 1;
    block->rank = rank;
    block->warps = &cluster->warps[(ptrdiff_t)rank * grid->block_warps];
    block->shared = lnt_ptx_allocate(worker, grid->shared_end);
    block->pages = lnt_ptx_allocate(worker, pages * sizeof *block->pages);
  }
  for (int index = 0; index < grid->warps; index++)
    make_warp(worker, cluster, index);
  return cluster;
}

static void start_warp(lnt_ptx_warp *warp, int in_block, const int64_t block[3]) {
  lnt_ptx_worker *worker = warp->worker;
  const lnt_ptx_grid *grid = worker->grid;
  const lnt_ptx_kernel *kernel = grid->kernel;
  const int threads = grid->threads - in_block * LNT_PTX_LANES;
  const int allowed = BLOCK_REGISTERS / (grid->block_warps * LNT_PTX_LANES) / 8 * 8;
  warp->live = threads >= LNT_PTX_LANES ? UINT32_MAX : lnt_ptx_lane_bit((unsigned)threads) - 1;
  warp->allowed_registers = allowed < MOST_THREAD_REGISTERS ? allowed : MOST_THREAD_REGISTERS;
  warp->impatient = warp->polls = warp->cluster_phase = 0;
  warp->epoch = 1;
  lnt_ptx_adopt(warp, warp->live, worker->blank);
  lnt_ptx_forget_fences(worker, &warp->fences);
  LNT_PTX_EACH_LANE(lane) {
    warp->next[lane] = warp->records[lane] = warp->depth[lane] = 0;
    warp->top[lane] = kernel->functions.at[0].frame_bytes;
  }
  if (kernel->uses) {
    memset(warp->done, 0, sizeof warp->done);
    memset(warp->fenced, 0, sizeof warp->fenced);
    for (int lane = 0; warp->copies && lane < LNT_PTX_LANES; lane++)
      warp->copies[lane].count = 0;
    for (int lane = 0; warp->bulks && lane < LNT_PTX_LANES; lane++)
      warp->bulks[lane].count = 0;
  }
  if (warp->uses) {
    memset(warp->uses, 0, kernel->register_count * sizeof *warp->uses);
    warp->wgmmas.count = warp->wgmmas_begun = warp->wgmmas_done = 0;
    warp->wgmma_fenced = false;
  }

  const int64_t number = (int64_t)warp->cluster->number * grid->blocks + warp->block->rank;
  fill(warp, LNT_PTX_FRAME, 0);
  if (kernel->reads[LNT_PTX_SMID])
    fill(warp, LNT_PTX_SMID, number % grid->launch->sms);
  for (uint32_t axis = 0; axis < 3; axis++) {
    if (kernel->reads[LNT_PTX_CTAID + axis])
      fill(warp, LNT_PTX_CTAID + axis, block[axis]);
    if (kernel->reads[LNT_PTX_CLUSTERID + axis])
      fill(warp, LNT_PTX_CLUSTERID + axis, block[axis] / grid->launch->cluster[axis]);
  }
}

void lnt_ptx_reset_barrier(lnt_ptx_worker *worker, lnt_ptx_barrier *barrier) {
  lnt_ptx_hold(worker, &barrier->pending, NULL);
  lnt_ptx_forget_fences(worker, &barrier->fences);
  lnt_ptx_hold(worker, &barrier->opened, NULL);
  *barrier = (lnt_ptx_barrier){0};
}

/* Zeros in shared memory keep a read of what is unwritten from causing some other fault. */
static void start_block(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster, lnt_ptx_block *block) {
  const lnt_ptx_grid *grid = worker->grid;
  memset(block->shared, 0, grid->shared_end);
  for (int i = 0; i < LNT_PTX_BARRIERS; i++)
    lnt_ptx_reset_barrier(worker, &block->barriers[i]);
  for (int i = 0; i < block->mbarrier_count; i++) {
    lnt_ptx_hold(worker, &block->mbarriers[i].arrivals, NULL);
    lnt_ptx_hold(worker, &block->mbarriers[i].completed, NULL);
  }
  lnt_ptx_hold(worker, &block->departed, NULL);
  block->mbarrier_count = block->mbarrier_slots = block->spare_registers = 0;
  block->has_triggered = false;
  block->live_warps = grid->block_warps;
  int64_t coordinates[3];
  lnt_ptx_block_coordinates(coordinates, grid->launch, cluster->number, block->rank);
  for (int i = 0; i < grid->block_warps; i++)
    start_warp(&block->warps[i], i, coordinates);
}

lnt_ptx_cluster *lnt_ptx_start_cluster(lnt_ptx_worker *worker, uint32_t number) {
  lnt_ptx_cluster *cluster = worker->spare_clusters ? worker->spare_clusters : make_cluster(worker);
  worker->spare_clusters = cluster->next;
  cluster->number = number;
  cluster->live_warps = worker->grid->warps;
  cluster->phase = cluster->releases = 0;
  cluster->idling = (lnt_ptx_idling){0};
  lnt_ptx_reset_barrier(worker, &cluster->barrier);
  lnt_ptx_hold(worker, &cluster->passed, NULL);
  for (int rank = 0; rank < worker->grid->blocks; rank++)
    start_block(worker, cluster, &cluster->blocks[rank]);
  return cluster;
}

void *lnt_ptx_scratch(const lnt_ptx_step *step) {
  lnt_ptx_worker *worker = step->warp->worker;
  if (!worker->scratch)
    worker->scratch = lnt_ptx_allocate(worker, LNT_PTX_SCRATCH_BYTES);
  return worker->scratch;
}
