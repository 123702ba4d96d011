/* A launch, and the workers that share out its clusters. A worker runs one cluster to its end, and
 * doubles the number that it has only while no cluster of the grid can move. */
#include "ptx/machine/faults.h"
#include "ptx/machine/order.h"
#include "support/error.h"
#include "support/integer.h"
#include "support/threads.h"

#include <fenv.h>
#include <stdlib.h>

enum { LINE_BYTES = 64 };

/* A launch that ends sooner is not worth a thread, and reports the same fault every time. */
static const double seconds_alone = 0.002, seconds_between_questions = 0.001;

void lnt_ptx_run_out(lnt_ptx_worker *worker) {
  lnt_ptx_stop(worker, LNT_ENOMEM, "out of host memory for the emulator");
}

void *lnt_ptx_allocate(lnt_ptx_worker *worker, size_t bytes) {
  unsigned char *memory = lnt_arena_copy(&worker->arena, NULL, bytes + LINE_BYTES, NULL);
  if (!memory)
    lnt_ptx_run_out(worker);
  return memory + -(uintptr_t)memory % LINE_BYTES;
}

void lnt_ptx_stop(lnt_ptx_worker *worker, lnt_status status, const char *message) {
  lnt_ptx_grid *grid = worker->grid;
  if (worker->held)
    atomic_store(&worker->held->locked, false);
  if (!atomic_exchange(&grid->stopping, true))
    lnt_error_set(&grid->error, status, "%s", message);
  longjmp(worker->end, 1);
}

/* A worker that is not at work holds nobody up. */
static void set_at_work(lnt_ptx_worker *worker, bool is_at_work) {
  worker->stalled_at = worker->stuck_at = is_at_work ? -1 : INT64_MAX;
}

static void *help(void *context);

static void start_helpers(lnt_ptx_grid *grid) {
  grid->is_parallel = true;
  for (int i = 1; i < grid->worker_count && grid->next_cluster < grid->clusters; i++) {
    lnt_ptx_worker *helper = &grid->workers[i];
    set_at_work(helper, true);
    grid->working++;
    helper->has_thread = lnt_thread_start(&helper->thread, help, helper);
    if (!helper->has_thread) {
      set_at_work(helper, false);
      grid->working--;
    }
  }
}

void lnt_ptx_check_in(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  const lnt_ptx_host *host = &grid->launch->host;
  if (grid->stopping)
    lnt_ptx_stop(worker, LNT_EINTERRUPTED, "");
  if (worker != grid->workers)
    return;
  const double now = lnt_now();
  if (!grid->is_parallel && grid->worker_count > 1 && now - grid->started > seconds_alone)
    start_helpers(grid);
  if (host->stop && now - grid->last_asked > seconds_between_questions) {
    grid->last_asked = now;
    const char *reason = host->stop(host->context);
    if (reason)
      lnt_ptx_stop(worker, LNT_EINTERRUPTED, reason);
  }
}

static bool admit(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  const bool has_room = grid->in_flight++ < grid->launch->resident_clusters;
  const int64_t number = has_room ? grid->next_cluster++ : grid->clusters;
  if (number >= grid->clusters) {
    grid->in_flight--;
    return false;
  }
  lnt_ptx_cluster *cluster = lnt_ptx_start_cluster(worker, (uint32_t)number);
  *(worker->running ? &worker->newest->next : &worker->running) = cluster;
  worker->newest = cluster;
  worker->running_count++;
  grid->activity++;
  return true;
}

/* Gives each of the worker's clusters a turn, oldest first, and says how the liveliest fared. */
static lnt_ptx_progress run_clusters(lnt_ptx_worker *worker) {
  lnt_ptx_progress best = LNT_PTX_STUCK;
  for (lnt_ptx_cluster **link = &worker->running, *cluster; (cluster = *link);) {
    const lnt_ptx_progress progress = lnt_ptx_take_turn(worker, cluster);
    best = progress < best ? progress : best;
    if (progress == LNT_PTX_FINISHED) {
      lnt_ptx_retire_flags(worker, cluster);
      *link = cluster->next;
      cluster->next = worker->spare_clusters;
      worker->spare_clusters = cluster;
      worker->running_count--;
      worker->grid->in_flight--;
      worker->grid->activity++;
    } else {
      worker->newest = cluster;
      link = &cluster->next;
    }
  }
  return best;
}

/* Whether every worker has fared that badly since anything last happened. */
static bool all_fare(const lnt_ptx_grid *grid, lnt_ptx_progress progress, int64_t activity) {
  for (const lnt_ptx_worker *one = grid->workers; one < grid->workers + grid->worker_count; one++)
    if ((progress == LNT_PTX_STUCK ? one->stuck_at : one->stalled_at) < activity)
      return false;
  return grid->activity == activity;
}

/* The first block that cannot go on is the likeliest cause. */
static bool has_oldest(const lnt_ptx_worker *worker) {
  const lnt_ptx_grid *grid = worker->grid;
  bool is_oldest = worker->running != NULL;
  for (int i = 0; i < grid->worker_count; i++)
    is_oldest &=
        grid->workers[i].stuck_at == INT64_MAX || grid->workers[i].oldest >= worker->oldest;
  return is_oldest;
}

static void run_pass(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  const int64_t activity = grid->activity;
  const lnt_ptx_progress progress = run_clusters(worker);
  worker->oldest = worker->running ? worker->running->number : UINT32_MAX;
  if (progress >= LNT_PTX_STALLED)
    worker->stalled_at = activity;
  int wanted = !worker->running;
  if (worker->running &&
      (progress == LNT_PTX_RESTLESS || all_fare(grid, LNT_PTX_STALLED, activity)))
    wanted = worker->running_count;
  while (wanted > 0 && admit(worker))
    wanted--;
  if (progress != LNT_PTX_STUCK || grid->activity != activity)
    return;
  worker->stuck_at = activity;
  if (all_fare(grid, LNT_PTX_STUCK, activity) && has_oldest(worker) && !admit(worker))
    lnt_ptx_report_deadlock(worker, worker->current = worker->running);
  lnt_nap();
  lnt_ptx_check_in(worker);
}

static void work(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  worker->code = grid->kernel->code.at;
  worker->next_check = LNT_PTX_TURN;
  worker->blank = lnt_ptx_new_clock(worker);
  worker->blank->holders = INT64_MAX / 2; /* So that it is never changed or spared. */
  worker->meet = lnt_ptx_new_clock(worker);
  worker->seen = lnt_ptx_allocate(worker, sizeof(uint32_t) * LNT_PTX_WRITE * grid->rows.count);
  worker->results = lnt_ptx_allocate(worker, grid->kernel->most_operands * sizeof *worker->results);
  worker->gathered =
      lnt_ptx_allocate(worker, grid->kernel->most_operands * sizeof *worker->results);
  while (worker->running || grid->next_cluster < grid->clusters)
    run_pass(worker);
  set_at_work(worker, false);
}

static void *help(void *context) {
  lnt_ptx_worker *worker = context;
  if (!setjmp(worker->end))
    work(worker);
  worker->grid->working--;
  return NULL;
}

static void lead(lnt_ptx_worker *worker) {
  if (setjmp(worker->end))
    return;
  set_at_work(worker, true);
  lnt_ptx_lay_out_clocks(worker);
  lnt_ptx_map_areas(worker);
  work(worker);
  while (worker->grid->working > 0) {
    lnt_nap();
    lnt_ptx_check_in(worker);
  }
}

lnt_status lnt_ptx_run(lnt_ptx_outcome *out, const lnt_ptx_kernel *kernel,
                       const lnt_ptx_launch *launch, lnt_error *err) {
  lnt_ptx_grid grid = {.kernel = kernel,
                       .launch = launch,
                       .threads = (int)lnt_volume(launch->block),
                       .blocks = (int)lnt_volume(launch->cluster),
                       .shared_end = kernel->dynamic_shared_address + launch->shared_bytes,
                       .clusters = lnt_volume(launch->grid) / lnt_volume(launch->cluster),
                       .started = lnt_now(),
                       .mutex = PTHREAD_MUTEX_INITIALIZER};
  if (grid.clusters >= UINT32_MAX)
    return LNT_FAIL(err, LNT_ELIMIT, "the emulator runs fewer than 2^32 blocks or clusters");
  grid.block_warps = (grid.threads + LNT_PTX_LANES - 1) / LNT_PTX_LANES;
  grid.warps = grid.blocks * grid.block_warps;
  grid.worker_count = launch->workers < grid.clusters ? launch->workers : (int)grid.clusters;
  grid.worker_count = grid.worker_count > 1 ? grid.worker_count : 1;
  grid.workers = calloc((size_t)grid.worker_count, sizeof *grid.workers);
  LNT_TRY(lnt_check_allocated(grid.workers, "the emulator", err));
  for (int i = 0; i < grid.worker_count; i++) {
    grid.workers[i].grid = &grid;
    set_at_work(&grid.workers[i], false);
  }

  fenv_t host_arithmetic; /* A host may flush subnormals. The other workers inherit this. */
  fegetenv(&host_arithmetic);
  fesetenv(FE_DFL_ENV);
  lead(grid.workers);
  fesetenv(&host_arithmetic);
  lnt_ptx_outcome outcome = {0};
  for (int i = 0; i < grid.worker_count; i++) {
    if (grid.workers[i].has_thread)
      pthread_join(grid.workers[i].thread, NULL);
    outcome.instructions += grid.workers[i].thread_instructions;
  }
  for (int i = 0; i < grid.worker_count; i++)
    lnt_arena_clear(&grid.workers[i].arena);
  free(grid.workers);
  pthread_mutex_destroy(&grid.mutex);
  if (grid.stopping)
    return LNT_FAIL(err, grid.error.status, "%s", grid.error.message);
  outcome.waited = grid.waited;
  *out = outcome;
  return LNT_OK;
}
