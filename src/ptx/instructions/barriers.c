/* The barriers of a warp, a block and a cluster, and fences. */
#include "ptx/instructions/instructions.h"
#include "ptx/machine/order.h"

static void sync_warp(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  lnt_ptx_clock *all = NULL;
  lnt_ptx_release(warp, step->lanes, &all);
  lnt_ptx_adopt(warp, step->lanes, all);
  lnt_ptx_hold(warp->worker, &all, NULL);
}

/* ---- A block's ---- */

static uint64_t verdict(const lnt_ptx_barrier *barrier, const lnt_ptx_instruction *instruction) {
  if (instruction->says.reduction == LNT_PTX_AND)
    return barrier->ayes == barrier->voters;
  return instruction->says.reduction == LNT_PTX_OR ? barrier->ayes > 0 : (uint64_t)barrier->ayes;
}

static bool is_full(const lnt_ptx_barrier *barrier, int live_warps) {
  return barrier->arrived > 0 &&
         barrier->arrived >= (barrier->expected ? barrier->expected : live_warps);
}

static void forget_fences(lnt_ptx_worker *worker, lnt_ptx_fences *fences) {
  lnt_ptx_hold(worker, &fences->released, NULL);
  lnt_ptx_hold(worker, &fences->released_far, NULL);
  lnt_ptx_hold(worker, &fences->observed, NULL);
  lnt_ptx_hold(worker, &fences->observed_far, NULL);
}

/* A barrier does this for its warps, so a fence and its flag may be in different threads. */
static void join_fences(lnt_ptx_worker *worker, lnt_ptx_fences *into, const lnt_ptx_fences *other) {
  lnt_ptx_join(worker, &into->released, other->released);
  lnt_ptx_join(worker, &into->released_far, other->released_far);
  lnt_ptx_join(worker, &into->observed, other->observed);
  lnt_ptx_join(worker, &into->observed_far, other->observed_far);
}

static void pass(lnt_ptx_warp *warp, uint32_t lanes, const lnt_ptx_barrier *barrier) {
  lnt_ptx_adopt(warp, lanes, barrier->pending);
  forget_fences(warp->worker, &warp->fences);
  join_fences(warp->worker, &warp->fences, &barrier->fences);
}

static void open_barrier(lnt_ptx_worker *worker, lnt_ptx_block *block, uint64_t number) {
  lnt_ptx_barrier *barrier = &block->barriers[number];
  for (lnt_ptx_warp *warp = block->warps; warp < block->warps + worker->grid->block_warps; warp++) {
    const uint32_t lanes = warp->waiting[LNT_PTX_FOR_BARRIER];
    if (!lanes || warp->awaited[__builtin_ctz(lanes)] != number)
      continue;
    lnt_ptx_wake(warp, lanes, LNT_PTX_FOR_BARRIER);
    pass(warp, lanes, barrier);
    LNT_PTX_EACH_OF(lane, barrier->voters ? lanes : 0) {
      const lnt_ptx_instruction *instruction = &worker->code[warp->next[lane] - 1];
      if (instruction->outs > 0)
        warp->registers[instruction->out[0]][lane] = verdict(barrier, instruction);
    }
  }
  lnt_ptx_hold(worker, &barrier->opened, barrier->passing ? barrier->pending : NULL);
  lnt_ptx_hold(worker, &barrier->pending, NULL);
  forget_fences(worker, &barrier->fences);
  *barrier = (lnt_ptx_barrier){.passed = barrier->passing, .opened = barrier->opened};
}

/* Whether the lanes come after every other warp's arrival in the barrier's latest phase. */
static bool follows_opening(const lnt_ptx_step *step, const lnt_ptx_barrier *barrier) {
  const lnt_ptx_warp *warp = step->warp;
  const lnt_ptx_grid *grid = warp->worker->grid;
  const int row = grid->rows.agent[LNT_PTX_BY_WARP] + warp->block->rank;
  for (int other = 0; other < grid->block_warps; other++) {
    uint32_t known = 0;
    LNT_PTX_EACH_OF(lane, step->lanes)
      lnt_ptx_raise(&known, lnt_ptx_row_of(warp->known[lane], row)[other]);
    if (&warp->block->warps[other] != warp && known < lnt_ptx_row_of(barrier->opened, row)[other])
      return false;
  }
  return true;
}

/* A warp that did not wait could otherwise be counted twice in one phase. */
static void count_once(const lnt_ptx_step *step, lnt_ptx_barrier *barrier, uint32_t number) {
  const uint32_t own = UINT32_C(1) << lnt_ptx_index_in_block(step->warp);
  if (barrier->passing & own || (barrier->passed & own && !follows_opening(step, barrier)))
    lnt_ptx_fault(step, __builtin_ctz(step->lanes), "race",
                  "comes to barrier %u again, which may not have opened since it last arrived",
                  number);
  barrier->passing |= step->instruction->says.arrives ? own : 0;
}

static lnt_ptx_barrier *arrive(lnt_ptx_step *step, uint32_t number) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const int first = __builtin_ctz(step->lanes);
  const uint32_t threads =
      instruction->ins - instruction->outs > 1 ? (uint32_t)step->in[1][first] : 0;
  if (number >= LNT_PTX_BARRIERS || threads % LNT_PTX_LANES != 0)
    lnt_ptx_fault(step, first, "illegal instruction",
                  "names barrier %u and %u threads, but there are %d barriers, of whole warps",
                  number, threads, LNT_PTX_BARRIERS);
  lnt_ptx_barrier *barrier = &step->warp->block->barriers[number];
  const int expected = (int)(threads / LNT_PTX_LANES), all = step->warp->worker->grid->block_warps;
  if (barrier->arrived++ > 0 &&
      (expected ? expected : all) != (barrier->expected ? barrier->expected : all))
    lnt_ptx_fault(step, first, "illegal instruction",
                  "counts %d warps at barrier %u, where others are counting %d",
                  expected ? expected : all, number, barrier->expected ? barrier->expected : all);
  barrier->expected = expected;
  count_once(step, barrier, number);
  lnt_ptx_release(step->warp, step->lanes, &barrier->pending);
  join_fences(step->warp->worker, &barrier->fences, &step->warp->fences);
  LNT_PTX_EACH_OF(lane, instruction->outs > 0 ? step->lanes : 0) {
    barrier->voters++;
    barrier->ayes += (int)(step->in[instruction->ins - 1][lane] & 1);
  }
  return barrier;
}

static void sync_block(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  const uint32_t number = (uint32_t)step->in[0][__builtin_ctz(step->lanes)];
  const lnt_ptx_barrier *barrier = arrive(step, number);
  const bool waits = !step->instruction->says.arrives;
  if (is_full(barrier, warp->block->live_warps)) {
    if (waits)
      pass(warp, step->lanes, barrier);
    LNT_PTX_EACH_OF(lane, step->instruction->outs > 0 ? step->lanes : 0)
      step->out[0][lane] = verdict(barrier, step->instruction);
    open_barrier(warp->worker, warp->block, number);
  } else if (waits) {
    LNT_PTX_EACH_LANE(lane)
      warp->awaited[lane] = number;
    lnt_ptx_park(warp, step->lanes, LNT_PTX_FOR_BARRIER);
  }
}

/* ---- A cluster's ---- */

static void pass_cluster_barrier(lnt_ptx_warp *warp, uint32_t lanes) {
  lnt_ptx_acquire(warp, lanes, warp->cluster->passed);
  lnt_ptx_learn(warp, lanes, LNT_PTX_CLUSTER_STARTED);
  warp->cluster_phase = 0;
}

static void open_cluster_barrier(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  if (!is_full(&cluster->barrier, cluster->live_warps))
    return;
  cluster->phase++;
  lnt_ptx_join(worker, &cluster->passed, cluster->barrier.pending);
  lnt_ptx_hold(worker, &cluster->barrier.pending, NULL);
  cluster->barrier.arrived = 0;
  for (lnt_ptx_warp *warp = cluster->warps; warp < cluster->warps + worker->grid->warps; warp++) {
    const uint32_t lanes = warp->waiting[LNT_PTX_FOR_CLUSTER];
    if (lanes && warp->cluster_phase) {
      lnt_ptx_wake(warp, lanes, LNT_PTX_FOR_CLUSTER);
      pass_cluster_barrier(warp, lanes);
    }
  }
}

static void arrive_at_cluster(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  lnt_ptx_cluster *cluster = warp->cluster;
  if (warp->cluster_phase)
    lnt_ptx_fault(step, __builtin_ctz(step->lanes), "illegal instruction",
                  "arrives again, but has not waited since it last did");
  if (step->instruction->says.relaxed)
    lnt_ptx_join(warp->worker, &cluster->barrier.pending, warp->fences.released);
  else
    lnt_ptx_release(warp, step->lanes, &cluster->barrier.pending);
  cluster->barrier.arrived++;
  warp->cluster_phase = cluster->phase + 1;
  open_cluster_barrier(warp->worker, cluster);
}

/* A warp that has not arrived waits for itself. */
static void wait_for_cluster(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  if (warp->cluster_phase && warp->cluster_phase <= warp->cluster->phase)
    pass_cluster_barrier(warp, step->lanes);
  else
    lnt_ptx_park(warp, step->lanes, LNT_PTX_FOR_CLUSTER);
}

void lnt_ptx_leave_barriers(lnt_ptx_warp *warp) {
  lnt_ptx_cluster *cluster = warp->cluster;
  for (uint64_t number = 0; number < LNT_PTX_BARRIERS; number++)
    if (is_full(&warp->block->barriers[number], warp->block->live_warps))
      open_barrier(warp->worker, warp->block, number);
  cluster->barrier.arrived -= warp->cluster_phase > cluster->phase;
  open_cluster_barrier(warp->worker, cluster);
}

/* ---- Fences ---- */

static void fence(lnt_ptx_step *step) {
  lnt_ptx_fence(step->warp, step->lanes, !step->instruction->says.near);
}

static void fence_proxy(lnt_ptx_step *step) { lnt_ptx_fence_proxy(step->warp, step->lanes); }

/* It releases the warp's mbarrier.init, and nothing else. */
static void fence_inits(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  const int row = warp->worker->grid->rows.inits + warp->block->rank;
  lnt_ptx_row_of(lnt_ptx_own(warp->worker, &warp->fences.released),
                 row)[lnt_ptx_index_in_block(warp)] = warp->epoch++;
}

const lnt_ptx_row lnt_ptx_barrier_rows[] = {
    {"bar.warp.sync", "a", .run = sync_warp, .meeting = LNT_PTX_MEMBERS},
    {"bar cta? sync|arrive", "a/a", .run = sync_block, .meeting = LNT_PTX_WARP},
    {"bar cta? red popc|and|or u32|pred", "daa/a", .run = sync_block, .meeting = LNT_PTX_WARP},
    {"barrier cta? sync|arrive aligned?", "a/a", .run = sync_block, .meeting = LNT_PTX_LIVE},
    {"barrier cta? red popc|and|or aligned? u32|pred", "daa/a", .run = sync_block,
     .meeting = LNT_PTX_LIVE},
    {"barrier.cluster.arrive release|relaxed? aligned?", "", .run = arrive_at_cluster,
     .meeting = LNT_PTX_LIVE, .since = 90},
    {"barrier.cluster.wait acquire? aligned?", "", .run = wait_for_cluster, .meeting = LNT_PTX_LIVE,
     .since = 90},
    {"membar cta|gl|sys", "", .run = fence, .uses = LNT_PTX_USES_FENCES},
    {"fence sc|acq_rel|acquire|release? " SCOPES, "", .run = fence, .uses = LNT_PTX_USES_FENCES},
    {"fence.proxy.async global|shared::cta|shared::cluster?", "", .run = fence_proxy, .since = 90},
    {"fence.proxy.tensormap::generic release cta|cluster|gpu|sys", "", .run = fence_proxy,
     .since = 90},
    {"fence.mbarrier_init.release.cluster", "", .run = fence_inits, .uses = LNT_PTX_USES_MBARRIERS,
     .since = 90},
    {0}};
