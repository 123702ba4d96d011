#include "ptx/machine/order.h"

#include <string.h>

/* A kernel has rows only for the agents that it uses. */
void lnt_ptx_lay_out_clocks(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  lnt_ptx_rows *rows = &grid->rows;
  const unsigned uses = grid->kernel->uses;
  const int bulk_rows = uses & LNT_PTX_USES_BULK_GROUPS ? grid->warps : 0;
  const int mbarrier_rows = uses & LNT_PTX_USES_MBARRIERS ? grid->blocks : 0;
  const bool has_proxy = uses & LNT_PTX_USES_ASYNC_PROXY;
  const struct {
    int *first, count;
  } parts[] = {
      {&rows->agent[LNT_PTX_BY_THREAD], grid->warps},
      {&rows->agent[LNT_PTX_BY_WARP], grid->blocks},
      {&rows->agent[LNT_PTX_BY_COPY], uses & LNT_PTX_USES_COPIES ? grid->warps : 0},
      {&rows->agent[LNT_PTX_BY_BULK_READ], bulk_rows},
      {&rows->agent[LNT_PTX_BY_BULK_WRITE], bulk_rows},
      {&rows->agent[LNT_PTX_BY_WGMMA], uses & LNT_PTX_USES_WGMMA ? grid->blocks : 0},
      {&rows->agent[LNT_PTX_BY_MBARRIER], mbarrier_rows * LNT_PTX_COPY_MBARRIERS / LNT_PTX_LANES},
      {&rows->inits, mbarrier_rows},
      {&rows->facts, 1},
  };
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    *parts[i].first = rows->count;
    rows->count += parts[i].count;
  }
  rows->fenced = has_proxy ? rows->count : 0;
  rows->count += has_proxy ? rows->agent[LNT_PTX_BY_BULK_READ] : 0;
}

lnt_ptx_clock *lnt_ptx_new_clock(lnt_ptx_worker *worker) {
  return lnt_ptx_allocate(worker, sizeof(lnt_ptx_clock) +
                                      lnt_ptx_entry_count(worker->grid) * sizeof(uint32_t));
}

static void let_go(lnt_ptx_worker *worker, lnt_ptx_clock *clock, int holders) {
  if (clock && (clock->holders -= holders) == 0) {
    clock->next_spare = worker->current->spare_clocks;
    worker->current->spare_clocks = clock;
  }
}

void lnt_ptx_hold(lnt_ptx_worker *worker, lnt_ptx_clock **holder, lnt_ptx_clock *clock) {
  if (clock)
    clock->holders++;
  let_go(worker, *holder, 1);
  *holder = clock;
}

/* It has no holders yet. */
static lnt_ptx_clock *copy_of(lnt_ptx_worker *worker, const lnt_ptx_clock *old) {
  lnt_ptx_cluster *cluster = worker->current;
  lnt_ptx_clock *copy = cluster->spare_clocks;
  if (copy) {
    cluster->spare_clocks = copy->next_spare;
  } else {
    copy = lnt_ptx_new_clock(worker);
    copy->next = cluster->clocks;
    cluster->clocks = copy;
  }
  copy->holders = 0;
  copy->foreign = old->foreign;
  memcpy(copy->epochs, old->epochs, lnt_ptx_entry_count(worker->grid) * sizeof(uint32_t));
  return copy;
}

lnt_ptx_clock *lnt_ptx_own(lnt_ptx_worker *worker, lnt_ptx_clock **holder) {
  if (!*holder || (*holder)->holders > 1)
    lnt_ptx_hold(worker, holder, copy_of(worker, *holder ? *holder : worker->blank));
  return *holder;
}

LNT_WIDE_VECTORS void lnt_ptx_take_later(uint32_t *restrict into, const uint32_t *restrict other,
                                         size_t count) {
  for (size_t i = 0; i < count; i++)
    into[i] = into[i] > other[i] ? into[i] : other[i];
}

LNT_WIDE_VECTORS static void take_earlier(uint32_t *restrict into, const uint32_t *restrict other,
                                          size_t count) {
  for (size_t i = 0; i < count; i++)
    into[i] = into[i] < other[i] ? into[i] : other[i];
}

static void add(const lnt_ptx_worker *worker, lnt_ptx_clock *into, const lnt_ptx_clock *other) {
  lnt_ptx_take_later(into->epochs, other->epochs, lnt_ptx_entry_count(worker->grid));
  lnt_ptx_unite(&into->foreign, &other->foreign);
}

void lnt_ptx_join(lnt_ptx_worker *worker, lnt_ptx_clock **holder, lnt_ptx_clock *other) {
  if (!other || other == *holder || other == worker->blank)
    return;
  if (!*holder || *holder == worker->blank)
    lnt_ptx_hold(worker, holder, other);
  else
    add(worker, lnt_ptx_own(worker, holder), other);
}

LNT_WIDE_VECTORS uint32_t lnt_ptx_sharers(const lnt_ptx_warp *warp, uint32_t lanes) {
  if (!lanes)
    return 0;
  const lnt_ptx_clock *clock = warp->known[__builtin_ctz(lanes)];
  uint64_t same = 0;
  for (uint64_t lane = 0; lane < LNT_PTX_LANES; lane++)
    same |= (uint64_t)(warp->known[lane] == clock) << lane;
  return (uint32_t)same & lanes;
}

void lnt_ptx_adopt(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock *clock) {
  clock->holders += __builtin_popcount(lanes);
  for (uint32_t left = lanes, some; (some = lnt_ptx_sharers(warp, left)); left &= ~some)
    let_go(warp->worker, warp->known[__builtin_ctz(some)], __builtin_popcount(some));
  LNT_PTX_EACH_OF(lane, lanes)
    warp->known[lane] = clock;
}

/* Gives lanes that share a clock a copy, to change. */
static lnt_ptx_clock *own_known(lnt_ptx_warp *warp, uint32_t lanes) {
  lnt_ptx_adopt(warp, lanes, copy_of(warp->worker, warp->known[__builtin_ctz(lanes)]));
  return warp->known[__builtin_ctz(lanes)];
}

void lnt_ptx_acquire(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock *clock) {
  for (uint32_t left = clock ? lanes : 0, some; (some = lnt_ptx_sharers(warp, left));
       left &= ~some) {
    lnt_ptx_clock *known = warp->known[__builtin_ctz(some)];
    if (known == warp->worker->blank)
      lnt_ptx_adopt(warp, some, clock);
    else if (known != clock)
      add(warp->worker, own_known(warp, some), clock);
  }
}

void lnt_ptx_learn(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_fact fact) {
  const int row = warp->worker->grid->rows.facts;
  for (uint32_t left = lanes, some; (some = lnt_ptx_sharers(warp, left)); left &= ~some)
    if (!lnt_ptx_row_of(warp->known[__builtin_ctz(some)], row)[fact])
      lnt_ptx_row_of(own_known(warp, some), row)[fact] = 1;
}

void lnt_ptx_fence_proxy(lnt_ptx_warp *warp, uint32_t lanes) {
  const lnt_ptx_rows *rows = &warp->worker->grid->rows;
  if (!rows->fenced)
    return;
  for (uint32_t left = lanes, some; (some = lnt_ptx_sharers(warp, left)); left &= ~some) {
    lnt_ptx_clock *clock = own_known(warp, some);
    lnt_ptx_take_later(lnt_ptx_row_of(clock, rows->fenced), clock->epochs,
                       (size_t)(rows->count - rows->fenced) * LNT_PTX_LANES);
  }
  LNT_PTX_EACH_OF(lane, lanes) {
    warp->fenced[LNT_PTX_BY_THREAD][lane] = warp->epoch;
    warp->fenced[LNT_PTX_BY_COPY][lane] = warp->done[LNT_PTX_BY_COPY][lane];
  }
  warp->epoch++;
}

static void join_known(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock **holder) {
  for (uint32_t left = lanes, some; (some = lnt_ptx_sharers(warp, left)); left &= ~some)
    lnt_ptx_join(warp->worker, holder, warp->known[__builtin_ctz(some)]);
}

static void raise_row(lnt_ptx_clock *clock, int row, uint32_t lanes, const uint32_t *epochs) {
  uint32_t *entries = lnt_ptx_row_of(clock, row);
  LNT_PTX_EACH_OF(lane, lanes)
    lnt_ptx_raise(&entries[lane], epochs[lane]);
}

void lnt_ptx_release(lnt_ptx_warp *warp, uint32_t lanes, lnt_ptx_clock **holder) {
  const lnt_ptx_rows *rows = &warp->worker->grid->rows;
  const unsigned uses = warp->worker->grid->kernel->uses;
  const int own = lnt_ptx_index_in_block(warp), rank = warp->block->rank;
  join_known(warp, lanes, holder);
  lnt_ptx_clock *clock = lnt_ptx_own(warp->worker, holder);

  uint32_t *threads = lnt_ptx_row_of(clock, warp->index);
  LNT_PTX_EACH_OF(lane, lanes)
    threads[lane] = warp->epoch;
  const int warp_row = rows->agent[LNT_PTX_BY_WARP] + rank;
  lnt_ptx_row_of(clock, warp_row)[own] = warp->epoch++;
  for (int agent = LNT_PTX_BY_COPY; agent < LNT_PTX_BY_WARP; agent++)
    if (uses & (agent == LNT_PTX_BY_COPY ? LNT_PTX_USES_COPIES : LNT_PTX_USES_BULK_GROUPS))
      raise_row(clock, rows->agent[agent] + warp->index, lanes, warp->done[agent]);
  if (uses & LNT_PTX_USES_WGMMA)
    lnt_ptx_raise(
        &lnt_ptx_row_of(clock, rows->agent[LNT_PTX_BY_WGMMA] + rank)[own / LNT_PTX_GROUP_WARPS],
        warp->wgmmas_done);
  if (!rows->fenced)
    return;
  raise_row(clock, rows->fenced + warp->index, lanes, warp->fenced[LNT_PTX_BY_THREAD]);
  if (uses & LNT_PTX_USES_COPIES)
    raise_row(clock, rows->fenced + rows->agent[LNT_PTX_BY_COPY] + warp->index, lanes,
              warp->fenced[LNT_PTX_BY_COPY]);
  LNT_PTX_EACH_OF(lane, lanes)
    lnt_ptx_raise(&lnt_ptx_row_of(clock, rows->fenced + warp_row)[own],
                  warp->fenced[LNT_PTX_BY_THREAD][lane]);
}

/* ---- Accesses ---- */

lnt_ptx_clock *lnt_ptx_pool(lnt_ptx_warp *warp, uint32_t lanes) {
  if (lnt_ptx_sharers(warp, lanes) != lanes) {
    lnt_ptx_clock *all = NULL;
    lnt_ptx_own(warp->worker, &all);
    join_known(warp, lanes, &all);
    lnt_ptx_adopt(warp, lanes, all);
    lnt_ptx_hold(warp->worker, &all, NULL);
  }
  return warp->known[__builtin_ctz(lanes)];
}

lnt_ptx_access lnt_ptx_access_by(lnt_ptx_step *step, lnt_ptx_agent agent, int lane) {
  lnt_ptx_warp *warp = step->warp;
  const lnt_ptx_cluster *cluster = warp->cluster;
  const int first_row = warp->worker->grid->rows.agent[agent];
  lnt_ptx_access access = {
      .warp = warp,
      .instruction = step->instruction,
      .stamp = {.epoch = warp->epoch,
                .row = (uint16_t)(first_row + warp->index),
                .releases = cluster->releases < UINT16_MAX ? cluster->releases : UINT16_MAX,
                .cluster = cluster->number,
                .place = (uint32_t)step->instruction->place,
                .agent = agent,
                .warp = (uint8_t)warp->index}};
  if (agent == LNT_PTX_BY_WARP) {
    access.known = lnt_ptx_pool(warp, warp->live);
    access.own = UINT32_MAX;
    access.stamp.row = (uint16_t)(first_row + warp->block->rank);
    access.stamp.lanes = lnt_ptx_lane_bit((unsigned)lnt_ptx_index_in_block(warp));
  } else {
    lnt_ptx_move_to(&access, (unsigned)lane);
  }
  return access;
}

/* What all four read must be ready for each of them. */
lnt_ptx_access lnt_ptx_access_by_wgmma(lnt_ptx_step *step, int which) {
  lnt_ptx_warp *first = step->warp;
  lnt_ptx_worker *worker = first->worker;
  lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_WGMMA, 0);
  access.stamp.epoch = first->wgmmas_begun;
  access.stamp.row = (uint16_t)(worker->grid->rows.agent[LNT_PTX_BY_WGMMA] + first->block->rank);
  access.stamp.lanes =
      lnt_ptx_lane_bit((unsigned)lnt_ptx_index_in_block(first) / LNT_PTX_GROUP_WARPS);
  access.warp = first + (which == LNT_PTX_ALL_WARPS ? 0 : which);
  access.known = lnt_ptx_pool(access.warp, UINT32_MAX);
  access.own = which == LNT_PTX_ALL_WARPS ? 0 : UINT32_MAX;
  for (int i = 1; which == LNT_PTX_ALL_WARPS && i < LNT_PTX_GROUP_WARPS; i++) {
    const lnt_ptx_clock *other = lnt_ptx_pool(first + i, UINT32_MAX);
    if (other == access.known)
      continue;
    if (access.known != worker->meet)
      memcpy(worker->meet->epochs, access.known->epochs,
             lnt_ptx_entry_count(worker->grid) * sizeof(uint32_t));
    take_earlier(worker->meet->epochs, other->epochs, lnt_ptx_entry_count(worker->grid));
    access.known = worker->meet;
  }
  return access;
}

/* The entries of a stamp of the access's own warp or warpgroup that it follows in program order, or
 * has waited for. */
static uint32_t own_entries(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp, bool fenced) {
  const lnt_ptx_warp *warp = access->warp;
  const bool is_collective = stamp->agent == LNT_PTX_BY_WARP || stamp->agent == LNT_PTX_BY_WGMMA;
  const int own_row = is_collective ? warp->block->rank : warp->index;
  if (stamp->agent >= LNT_PTX_BY_MBARRIER ||
      stamp->row != warp->worker->grid->rows.agent[stamp->agent] + own_row)
    return 0;
  if (stamp->agent == LNT_PTX_BY_WGMMA)
    return (uint32_t)(warp->wgmmas_done >= stamp->epoch)
           << lnt_ptx_index_in_block(warp) / LNT_PTX_GROUP_WARPS;
  const int agent = is_collective ? LNT_PTX_BY_THREAD : stamp->agent;
  uint32_t lanes = access->own;
  if (fenced || agent != LNT_PTX_BY_THREAD) {
    const uint32_t *reached = fenced ? warp->fenced[agent] : warp->done[agent];
    LNT_PTX_EACH_OF(lane, is_collective ? lanes : lanes & stamp->lanes)
      lanes &= ~((uint32_t)(reached[lane] < stamp->epoch) << lane);
  }
  return is_collective ? (uint32_t)(lanes != 0) << lnt_ptx_index_in_block(warp) : lanes;
}

uint32_t lnt_ptx_unordered(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp, bool fenced) {
  uint32_t left = stamp->lanes;
  if (stamp->cluster == access->stamp.cluster) {
    const int twin = fenced ? access->warp->worker->grid->rows.fenced : 0;
    const uint32_t *entries = lnt_ptx_row_of(access->known, stamp->row + twin);
    LNT_PTX_EACH_OF(lane, stamp->lanes)
      left &= ~((uint32_t)(entries[lane] >= stamp->epoch) << lane);
    left &= left ? ~own_entries(access, stamp, fenced) : 0;
    if (fenced)
      return left;
  }
  return left && access->known->foreign.count && lnt_ptx_follows_release(access, stamp) ? 0 : left;
}
