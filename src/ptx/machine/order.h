/* Which accesses come before which, whatever the schedule.
 *
 * Every agent of a cluster has an entry in a clock: the latest epoch of its accesses that the clock
 * covers. Entries are in rows of 32, and a stamp names a row, some of its entries and an epoch. A
 * thread's `known` clock covers what it has synchronised with. What it knows of its own agents is
 * kept beside that, so that the threads which have met share one clock.
 *
 * A warp's epoch goes up whenever any of its lanes lets others know of its accesses. */
#ifndef LNT_PTX_MACHINE_ORDER_H
#define LNT_PTX_MACHINE_ORDER_H

#include "ptx/machine/machine.h"

enum { LNT_PTX_RUNS = 12 };

/* Clusters first to last have each made so many releases. The runs are in order. */
typedef struct lnt_ptx_releases {
  int count;
  struct lnt_ptx_run {
    uint32_t first, last, releases;
  } runs[LNT_PTX_RUNS];
} lnt_ptx_releases;

/* Only its one holder may change a clock. NULL stands for one that covers nothing. A cluster has
 * its own clocks, so none need be let go when it ends: the next takes them all as spares. */
struct lnt_ptx_clock {
  int64_t holders;
  lnt_ptx_clock *next, *next_spare;
  lnt_ptx_releases foreign;
  uint32_t epochs[];
};

/* The entries of the row `facts`, each 0 or 1. */
typedef enum lnt_ptx_fact { LNT_PTX_EARLIER_KERNELS_ENDED, LNT_PTX_CLUSTER_STARTED } lnt_ptx_fact;

void lnt_ptx_lay_out_clocks(lnt_ptx_worker *worker);
lnt_ptx_clock *lnt_ptx_new_clock(lnt_ptx_worker *worker);

void lnt_ptx_take_later(uint32_t *restrict into, const uint32_t *restrict other, size_t count);

/* Makes *holder hold `clock` in place of what it did. */
void lnt_ptx_hold(lnt_ptx_worker *worker, lnt_ptx_clock **holder, lnt_ptx_clock *clock);

/* Makes *holder's clock its own to change, and gives it. */
lnt_ptx_clock *lnt_ptx_own(lnt_ptx_worker *worker, lnt_ptx_clock **holder);

/* Makes *holder cover what `other` does too. */
void lnt_ptx_join(lnt_ptx_worker *worker, lnt_ptx_clock **holder, lnt_ptx_clock *other);

/* Those of the lanes that have the same clock as the first. */
uint32_t lnt_ptx_sharers(const lnt_ptx_warp *warp, uint32_t lanes);

/* Makes *holder cover all that the lanes have done and know. */
void lnt_ptx_release(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock **holder);

void lnt_ptx_acquire(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock *clock);

/* The same, for a clock that is known to cover all that they know. */
void lnt_ptx_adopt(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock *clock);

/* Lets lanes that act as one know what any of them has acquired, and gives their clock. */
lnt_ptx_clock *lnt_ptx_pool(lnt_ptx_warp *warp, uint32_t lanes);

void lnt_ptx_learn(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_fact fact);
void lnt_ptx_fence_proxy(lnt_ptx_warp *warp, uint32_t lanes);

static inline size_t lnt_ptx_entry_count(const lnt_ptx_grid *grid) {
  return (size_t)grid->rows.count * LNT_PTX_LANES;
}

static inline uint32_t *lnt_ptx_row_of(const lnt_ptx_clock *clock, int row) {
  return (uint32_t *)clock->epochs + (ptrdiff_t)row * LNT_PTX_LANES;
}

static inline bool lnt_ptx_knows(const lnt_ptx_access *access, lnt_ptx_fact fact) {
  return lnt_ptx_row_of(access->known, access->warp->worker->grid->rows.facts)[fact];
}

/* Makes an access by a thread, or by its agent, the same one by another lane. */
static inline void lnt_ptx_move_to(lnt_ptx_access *access, unsigned lane) {
  access->own = access->stamp.lanes = lnt_ptx_lane_bit(lane);
  access->stamp.lane = lane;
  access->known = access->warp->known[lane];
}

/* The entries of a stamp that the access does not come after. With `fenced`, a proxy fence must
 * lie between them too. */
uint32_t lnt_ptx_unordered(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp, bool fenced);

/* ---- flags.c: order through memory ---- */

/* `far` if its scope takes in other clusters. */
void lnt_ptx_fence(lnt_ptx_warp *warp, uint32_t lanes, bool far);
void lnt_ptx_acquire_observed(lnt_ptx_warp *warp, uint32_t lanes, bool far);

/* Before a volatile or atomic write by a warp whose fences have released anything: passes that on.
 */
void lnt_ptx_publish(lnt_ptx_warp *warp, lnt_ptx_space space, uint64_t address);

/* After such a read: adds what was passed on there to the warp's `observed`. */
void lnt_ptx_notice(lnt_ptx_warp *warp, lnt_ptx_space space, uint64_t address);

void lnt_ptx_unite(lnt_ptx_releases *into, const lnt_ptx_releases *other);

/* For a cluster that has ended. */
void lnt_ptx_retire_flags(lnt_ptx_worker *worker, lnt_ptx_cluster *cluster);

/* Whether the stamp's cluster has released it to others. */
bool lnt_ptx_was_released(lnt_ptx_grid *grid, const lnt_ptx_stamp *stamp);

/* Whether the access comes after a release by the stamp's cluster that covers the stamp. */
bool lnt_ptx_follows_release(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp);

#endif
