/* Order through memory: a fence, then a volatile or atomic write of a flag, a read of it, and a
 * fence. Within a cluster a flag carries a clock. Between clusters it carries only how many
 * releases each had made, and the grid keeps one clock of all that each cluster has released. */
#include "ptx/machine/order.h"

#include <string.h>

/* A cluster's table of these outlives it, for the next. */
typedef struct own_flag {
  lnt_ptx_clock *clock;
  uint32_t cluster; /* Whose clock it is. */
} own_flag;

void lnt_ptx_acquire_observed(lnt_ptx_warp *warp, uint32_t lanes, bool far) {
  lnt_ptx_acquire(warp, lanes, warp->fences.observed);
  lnt_ptx_acquire(warp, lanes, far ? warp->fences.observed_far : NULL);
}

void lnt_ptx_fence(lnt_ptx_warp *warp, uint32_t lanes, bool far) {
  lnt_ptx_acquire_observed(warp, lanes, far);
  lnt_ptx_release(warp, lanes, &warp->fences.released);
  if (far)
    lnt_ptx_hold(warp->worker, &warp->fences.released_far, warp->fences.released);
}

/* Past the limit, the last run takes in the rest. That can only hide a race. */
static void append_run(lnt_ptx_releases *to, struct lnt_ptx_run run) {
  struct lnt_ptx_run *last = to->count > 0 ? &to->runs[to->count - 1] : NULL;
  if (last && (to->count == LNT_PTX_RUNS ||
               (last->last + 1 == run.first && last->releases == run.releases))) {
    last->last = run.last;
    last->releases = last->releases > run.releases ? last->releases : run.releases;
  } else {
    to->runs[to->count++] = run;
  }
}

/* The releases of cluster `at`. Lowers *end to where that number next changes. */
static uint32_t releases_at(const lnt_ptx_releases *set, uint64_t at, uint64_t *end) {
  for (const struct lnt_ptx_run *run = set->runs; run < set->runs + set->count; run++)
    if (at <= run->last) {
      const uint64_t change = at < run->first ? run->first : (uint64_t)run->last + 1;
      *end = change < *end ? change : *end;
      return at < run->first ? 0 : run->releases;
    }
  return 0;
}

void lnt_ptx_unite(lnt_ptx_releases *into, const lnt_ptx_releases *other) {
  if (other->count == 0)
    return;
  lnt_ptx_releases both = {0};
  for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
    end = UINT64_MAX;
    const uint32_t a = releases_at(into, at, &end), b = releases_at(other, at, &end);
    if (a || b)
      append_run(&both, (struct lnt_ptx_run){(uint32_t)at, (uint32_t)(end - 1), a > b ? a : b});
  }
  *into = both;
}

static size_t published_bytes(const lnt_ptx_grid *grid) {
  return lnt_ptx_entry_count(grid) * sizeof(uint32_t);
}

static void publish_far(lnt_ptx_warp *warp, uint64_t address) {
  lnt_ptx_worker *worker = warp->worker;
  lnt_ptx_grid *grid = worker->grid;
  lnt_ptx_cluster *cluster = warp->cluster;
  const lnt_ptx_clock *released = warp->fences.released_far;
  const lnt_ptx_releases own = {1, {{cluster->number, cluster->number, ++cluster->releases}}};
  if (!cluster->published)
    cluster->published = lnt_ptx_allocate(worker, published_bytes(grid));
  pthread_mutex_lock(&grid->mutex);
  uint32_t **published = lnt_ptx_map_add(&grid->published, &worker->arena, &cluster->number,
                                         sizeof cluster->number, sizeof *published);
  lnt_ptx_releases *flag =
      lnt_ptx_map_add(&grid->flags, &worker->arena, &address, sizeof address, sizeof *flag);
  if (published && flag) {
    *published = cluster->published;
    lnt_ptx_take_later(*published, released->epochs, lnt_ptx_entry_count(grid));
    lnt_ptx_unite(flag, &released->foreign);
    lnt_ptx_unite(flag, &own);
  }
  pthread_mutex_unlock(&grid->mutex);
  if (!published || !flag)
    lnt_ptx_run_out(worker);
}

/* Flags that had one clock, and are given another, go on sharing one. */
static void add_to_flag(lnt_ptx_warp *warp, own_flag *flag) {
  lnt_ptx_worker *worker = warp->worker;
  lnt_ptx_clock **latest = warp->cluster->latest_join;
  if (latest[0] != flag->clock || latest[1] != warp->fences.released) {
    lnt_ptx_hold(worker, &latest[0], flag->clock);
    lnt_ptx_hold(worker, &latest[1], warp->fences.released);
    lnt_ptx_hold(worker, &latest[2], latest[0]);
    lnt_ptx_join(worker, &latest[2], latest[1]);
  }
  lnt_ptx_hold(worker, &flag->clock, latest[2]);
}

void lnt_ptx_publish(lnt_ptx_warp *warp, lnt_ptx_space space, uint64_t address) {
  lnt_ptx_cluster *cluster = warp->cluster;
  own_flag *flag = lnt_ptx_map_add(&cluster->flags, &warp->worker->arena, &address, sizeof address,
                                   sizeof *flag);
  if (!flag)
    lnt_ptx_run_out(warp->worker);
  if (flag->cluster != cluster->number)
    *flag = (own_flag){NULL, cluster->number};
  add_to_flag(warp, flag);
  if (space == LNT_PTX_GLOBAL && warp->fences.released_far)
    publish_far(warp, address);
}

/* Most clusters of a grid release alike, so they can share what is kept. */
void lnt_ptx_retire_flags(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster) {
  lnt_ptx_grid *grid = worker->grid;
  if (cluster->releases == 0)
    return;
  const size_t bytes = published_bytes(grid);
  pthread_mutex_lock(&grid->mutex);
  uint32_t *kept = lnt_ptx_map_add(&grid->kept, &worker->arena, cluster->published, bytes, bytes);
  uint32_t **published =
      lnt_ptx_map_find(&grid->published, &cluster->number, sizeof cluster->number);
  if (kept)
    *published = memcpy(kept, cluster->published, bytes);
  pthread_mutex_unlock(&grid->mutex);
  if (!kept)
    lnt_ptx_run_out(worker);
  memset(cluster->published, 0, bytes);
}

void lnt_ptx_notice(lnt_ptx_warp *warp, lnt_ptx_space space, uint64_t address) {
  lnt_ptx_worker *worker = warp->worker;
  lnt_ptx_grid *grid = worker->grid;
  if (!(grid->kernel->uses & LNT_PTX_USES_FENCES))
    return;
  const own_flag *flag = lnt_ptx_map_find(&warp->cluster->flags, &address, sizeof address);
  if (flag && flag->cluster == warp->cluster->number)
    lnt_ptx_join(worker, &warp->fences.observed, flag->clock);
  if (space != LNT_PTX_GLOBAL)
    return;
  pthread_mutex_lock(&grid->mutex);
  const lnt_ptx_releases *found = lnt_ptx_map_find(&grid->flags, &address, sizeof address);
  const lnt_ptx_releases far = found ? *found : (lnt_ptx_releases){0};
  pthread_mutex_unlock(&grid->mutex);
  if (far.count > 0)
    lnt_ptx_unite(&lnt_ptx_own(worker, &warp->fences.observed_far)->foreign, &far);
}

bool lnt_ptx_was_released(lnt_ptx_grid *grid, const lnt_ptx_stamp *stamp) {
  pthread_mutex_lock(&grid->mutex);
  const uint32_t *const *published =
      lnt_ptx_map_find(&grid->published, &stamp->cluster, sizeof stamp->cluster);
  bool covered = published && *published;
  LNT_PTX_EACH_OF(lane, stamp->lanes)
    covered = covered && (*published)[stamp->row * LNT_PTX_LANES + lane] >= stamp->epoch;
  pthread_mutex_unlock(&grid->mutex);
  return covered;
}

bool lnt_ptx_follows_release(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp) {
  uint64_t end = UINT64_MAX;
  return releases_at(&access->known->foreign, stamp->cluster, &end) > stamp->releases &&
         lnt_ptx_was_released(access->warp->worker->grid, stamp);
}
