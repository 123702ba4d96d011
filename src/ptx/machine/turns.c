/* A cluster's turn, and telling whether it will ever move on. It is stuck once its registers have
 * come back to what they were while no memory changed, since it must then do so for ever. */
#include "ptx/machine/faults.h"

enum {
  WARP_TURNS = 64, /* In a cluster's turn. */
  IDLE_ROUNDS = 8,
  IDLE_CYCLES = 1 << 15,
  RESTLESS_TURNS = 64,
  TURNS_AFTER_UNWRITTEN = 64
};

static bool any_waits(const lnt_ptx_grid *grid, const lnt_ptx_cluster *cluster, lnt_ptx_wait why) {
  for (int i = 0; i < grid->warps; i++)
    if (cluster->warps[i].waiting[why])
      return true;
  return false;
}

static void wake_all(const lnt_ptx_grid *grid, const lnt_ptx_cluster *cluster, lnt_ptx_wait why) {
  for (lnt_ptx_warp *warp = cluster->warps; warp < cluster->warps + grid->warps; warp++) {
    warp->impatient |= why == LNT_PTX_FOR_MBARRIER ? warp->waiting[why] : 0;
    lnt_ptx_wake(warp, UINT32_MAX, why);
  }
}

/* Gives whether any lane ran. */
static bool run_each_warp(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  bool ran = false;
  for (lnt_ptx_warp *warp = cluster->warps; warp < cluster->warps + worker->grid->warps; warp++) {
    if (!(warp->live & ~warp->parked))
      continue;
    lnt_ptx_run_warp(warp);
    ran = true;
    if (worker->warp_instructions > worker->next_check) {
      worker->next_check = worker->warp_instructions + LNT_PTX_TURN;
      lnt_ptx_check_in(worker);
    }
  }
  return ran;
}

/* Gives whether every lane has come to wait for something, or has exited. */
static bool run_until_idle(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  for (int turn = 0; turn < WARP_TURNS; turn++) {
    wake_all(worker->grid, cluster, LNT_PTX_FOR_TURN);
    while (run_each_warp(worker, cluster)) {
    }
    if (!any_waits(worker->grid, cluster, LNT_PTX_FOR_TURN))
      return true;
  }
  return false;
}

static uint64_t digest_registers(const lnt_ptx_grid *grid, const lnt_ptx_cluster *cluster) {
  uint64_t digest = 1;
  for (const lnt_ptx_warp *warp = cluster->warps; warp < cluster->warps + grid->warps; warp++)
    LNT_PTX_EACH_OF(lane, warp->live) {
      digest = lnt_ptx_mix(digest, warp->next[lane]);
      for (uint32_t i = LNT_PTX_FIXED_REGISTERS; i < grid->kernel->register_count; i++)
        digest = lnt_ptx_mix(digest, warp->registers[i][lane]);
    }
  return digest;
}

/* Brent's test for a cycle, over the turns since the grid's activity was last different. */
static bool has_come_round(const lnt_ptx_grid *grid, lnt_ptx_cluster *cluster, int64_t activity) {
  lnt_ptx_idling *idling = &cluster->idling;
  const uint64_t digest = digest_registers(grid, cluster);
  idling->turns = idling->activity == activity ? idling->turns : 0;
  idling->activity = activity;
  if (idling->turns > 0 && digest == idling->registers)
    return true;
  idling->turns++;
  idling->registers = idling->turns & (idling->turns - 1) ? idling->registers : digest;
  return false;
}

/* In each idle round the polls are repeated, and a try_wait times out. Gives whether it is idle
 * after them all. */
static bool run_rounds(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  const lnt_ptx_grid *grid = worker->grid;
  for (int round = 0; round < IDLE_ROUNDS; round++) {
    wake_all(grid, cluster, LNT_PTX_FOR_CHANGE);
    if (!any_waits(grid, cluster, LNT_PTX_FOR_TURN))
      wake_all(grid, cluster, LNT_PTX_FOR_MBARRIER);
    if (!run_until_idle(worker, cluster) || cluster->live_warps == 0)
      return false;
    if (!any_waits(grid, cluster, LNT_PTX_FOR_CHANGE) &&
        !any_waits(grid, cluster, LNT_PTX_FOR_MBARRIER))
      lnt_ptx_report_deadlock(worker, cluster);
    cluster->time += IDLE_CYCLES;
  }
  return true;
}

lnt_ptx_progress lnt_ptx_take_turn(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  lnt_ptx_grid *grid = worker->grid;
  lnt_ptx_idling *idling = &cluster->idling;
  const int64_t activity = grid->activity;
  if (idling->is_stuck && idling->activity == activity)
    return LNT_PTX_STUCK;
  worker->current = cluster;
  idling->changes = !idling->has_begun;
  idling->has_begun = run_rounds(worker, cluster);
  idling->is_stuck = false;
  if (cluster->unwritten.status != LNT_OK &&
      (cluster->live_warps == 0 || cluster->turns_since_unwritten++ > TURNS_AFTER_UNWRITTEN))
    lnt_ptx_stop(worker, LNT_EFAULT, cluster->unwritten.message);
  if (cluster->live_warps == 0)
    return LNT_PTX_FINISHED;

  const bool polls = any_waits(grid, cluster, LNT_PTX_FOR_CHANGE);
  if (idling->changes || !idling->has_begun) {
    grid->activity++;
    idling->turns = 0;
    return polls && ++idling->restless_turns > RESTLESS_TURNS ? LNT_PTX_RESTLESS : LNT_PTX_BUSY;
  }
  /* No other cluster can help one that only waits for mbarriers. */
  idling->is_stuck = has_come_round(grid, cluster, polls ? activity : -1);
  if (idling->is_stuck && !polls)
    lnt_ptx_report_deadlock(worker, cluster);
  return idling->is_stuck ? LNT_PTX_STUCK : polls ? LNT_PTX_STALLED : LNT_PTX_BUSY;
}
