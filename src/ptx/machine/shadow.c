#include "ptx/machine/shadow.h"

#include "ptx/machine/faults.h"
#include "ptx/machine/order.h"
#include "support/threads.h"

#include <sched.h>

enum { WIDEST_SHIFT = 4, NOTES_AT_ONCE = 256, SURPLUS_NOTES = 1 << 12, LEAST_ROOM = 16 };

/* How many of other clusters' accesses to one cell are kept, of each kind. */
enum { FOREIGN_NOTES = 4, UNRELEASED_NOTES = 32 };

enum {
  READS = 1 << LNT_PTX_READ,
  STRONG_READS = 1 << LNT_PTX_STRONG_READ,
  STRONG_WRITES = 1 << LNT_PTX_STRONG_WRITE,
  EQUAL_WRITES = 1 << LNT_PTX_EQUAL_WRITE,
  NEAR_ONES = 1 << LNT_PTX_WRITE /* No note is of that kind. */
};

/* The first of a list has the `kinds` of them all, and the `room` left before it is pruned. */
typedef struct lnt_ptx_note {
  lnt_ptx_stamp stamp;
  struct lnt_ptx_note *older;
} note;

/* A write with no lanes is none. */
typedef struct lnt_ptx_cell {
  lnt_ptx_stamp write;
  note *notes;
} cell;

/* One worker may free the notes that another makes, so a surplus goes round through the grid. */
static void give_up_spares(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  note *last = worker->spare_notes;
  while (last->older)
    last = last->older;
  pthread_mutex_lock(&grid->mutex);
  last->older = grid->spare_notes;
  grid->spare_notes = worker->spare_notes;
  pthread_mutex_unlock(&grid->mutex);
  worker->spare_notes = NULL;
  worker->notes_gained = 0;
}

static void find_spares(lnt_ptx_worker *worker) {
  lnt_ptx_grid *grid = worker->grid;
  pthread_mutex_lock(&grid->mutex);
  note **end = &grid->spare_notes;
  for (int i = 0; i < NOTES_AT_ONCE && *end; i++)
    end = &(*end)->older;
  note *rest = *end;
  *end = NULL;
  worker->spare_notes = grid->spare_notes;
  grid->spare_notes = rest;
  pthread_mutex_unlock(&grid->mutex);
  if (worker->spare_notes)
    return;
  worker->spare_notes = lnt_ptx_allocate(worker, NOTES_AT_ONCE * sizeof(note));
  for (int i = 0; i + 1 < NOTES_AT_ONCE; i++)
    worker->spare_notes[i].older = &worker->spare_notes[i + 1];
}

static inline note *new_note(lnt_ptx_worker *worker) {
  if (!worker->spare_notes)
    find_spares(worker);
  note *one = worker->spare_notes;
  worker->spare_notes = one->older;
  worker->notes_gained--;
  return one;
}

/* Takes the note out of its list. */
static inline void drop(lnt_ptx_worker *worker, note **link) {
  note *one = *link;
  *link = one->older;
  one->older = worker->spare_notes;
  worker->spare_notes = one;
  if (++worker->notes_gained > SURPLUS_NOTES)
    give_up_spares(worker);
}

static void refine(lnt_ptx_worker *worker, lnt_ptx_page *page, int shift) {
  const size_t count = LNT_PTX_PAGE_BYTES >> shift;
  cell *cells = lnt_ptx_allocate(worker, count * sizeof *cells);
  /* If fresh memory were read first, its first write would interrupt every other worker. */
  memset(cells, 0, count * sizeof *cells);
  for (size_t i = 0; page->cells && i < count; i++) {
    const cell *old = &page->cells[i >> (page->shift - shift)];
    cells[i] = *old;
    if (i % (1U << (page->shift - shift)) == 0)
      continue;
    for (note **link = &cells[i].notes; *link; link = &(*link)->older) {
      note *copy = new_note(worker);
      *copy = **link;
      *link = copy;
    }
  }
  page->cells = cells;
  page->shift = (uint8_t)shift;
}

/* An agent's later access stands for its earlier ones of that kind. Of other clusters' a few are
 * enough, since one race is all that is reported; those that no release covers are likeliest. */
static void prune(lnt_ptx_worker *worker, note *first) {
  const bool has_fences = worker->grid->kernel->uses & LNT_PTX_USES_FENCES;
  int kept = 0, foreign[LNT_PTX_WRITE] = {0}, unreleased[LNT_PTX_WRITE] = {0};
  worker->seen[first->stamp.row * LNT_PTX_WRITE + first->stamp.kind] = first->stamp.lanes;
  for (note **link = &first->older; *link;) {
    lnt_ptx_stamp *stamp = &(*link)->stamp;
    uint32_t *seen = &worker->seen[stamp->row * LNT_PTX_WRITE + stamp->kind];
    if (stamp->cluster == first->stamp.cluster) {
      stamp->lanes &= ~*seen;
      *seen |= stamp->lanes;
    } else if (foreign[stamp->kind]++ >= FOREIGN_NOTES &&
               (!has_fences || lnt_ptx_was_released(worker->grid, stamp) ||
                unreleased[stamp->kind]++ >= UNRELEASED_NOTES)) {
      stamp->lanes = 0;
    }
    kept += stamp->lanes != 0;
    if (stamp->lanes)
      link = &(*link)->older;
    else
      drop(worker, link);
  }
  for (const note *one = first; one; one = one->older)
    worker->seen[one->stamp.row * LNT_PTX_WRITE + one->stamp.kind] = 0;
  first->stamp.room = (uint16_t)(kept < LEAST_ROOM ? LEAST_ROOM : kept);
}

static inline void add_note(cell *at, const lnt_ptx_access *access, lnt_ptx_kind kind) {
  const lnt_ptx_stamp *stamp = &access->stamp;
  note *first = at->notes;
  if (first && first->stamp.row == stamp->row && first->stamp.kind == kind &&
      first->stamp.cluster == stamp->cluster && first->stamp.releases == stamp->releases) {
    lnt_ptx_stamp *latest = &first->stamp;
    if (latest->epoch == stamp->epoch &&
        (latest->place == stamp->place || !(stamp->lanes & ~latest->lanes))) {
      latest->lanes |= stamp->lanes;
      return;
    }
    if (latest->lanes == stamp->lanes) {
      latest->epoch = stamp->epoch;
      latest->place = stamp->place;
      return;
    }
  }
  note *added = at->notes = new_note(access->warp->worker);
  *added = (note){*stamp, first};
  added->stamp.kind = kind;
  added->stamp.kinds = (first ? first->stamp.kinds : 0) | 1U << kind | stamp->is_near * NEAR_ONES;
  added->stamp.room = first ? first->stamp.room - 1 : LEAST_ROOM;
  if (added->stamp.room == 0)
    prune(access->warp->worker, added);
}

static bool needs_fence(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp) {
  const unsigned generic = 1 << LNT_PTX_BY_THREAD | 1 << LNT_PTX_BY_COPY | 1 << LNT_PTX_BY_WARP;
  return !((generic | 1 << LNT_PTX_BY_ASYNC_STORE) >> access->stamp.agent & 1) &&
         (generic >> stamp->agent & 1);
}

/* The common cases of lnt_ptx_unordered, for speed. */
static inline bool is_in_clock(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp) {
  const uint32_t *row = lnt_ptx_row_of(access->known, stamp->row);
  bool covered = stamp->cluster == access->stamp.cluster;
  LNT_PTX_EACH_OF(lane, stamp->lanes)
    covered &= row[lane] >= stamp->epoch;
  return covered;
}

static inline bool is_own(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp) {
  return stamp->row == access->warp->index && !(stamp->lanes & ~access->own) &&
         stamp->cluster == access->stamp.cluster;
}

static inline bool follows(const lnt_ptx_access *access, const lnt_ptx_stamp *stamp) {
  const bool fenced = needs_fence(access, stamp);
  return (!fenced && (is_own(access, stamp) || is_in_clock(access, stamp))) ||
         !lnt_ptx_unordered(access, stamp, fenced);
}

/* The first note of one of those kinds that the access does not follow. */
static inline const lnt_ptx_stamp *find_rival(const cell *at, const lnt_ptx_access *access,
                                              unsigned kinds) {
  if (at->notes && (at->notes->stamp.kinds & kinds))
    for (const note *one = at->notes; one; one = one->older)
      if ((kinds >> one->stamp.kind & 1) && !follows(access, &one->stamp))
        return &one->stamp;
  return NULL;
}

/* Strong accesses of two clusters race if the scope of either leaves out the other. */
static const lnt_ptx_stamp *find_out_of_scope(const cell *at, const lnt_ptx_touch *touch) {
  const lnt_ptx_stamp *own = &touch->access->stamp;
  if (!at->notes || !(own->is_near || at->notes->stamp.kinds & NEAR_ONES))
    return NULL;
  for (const note *one = at->notes; one; one = one->older)
    if (one->stamp.cluster != own->cluster && (own->is_near || one->stamp.is_near) &&
        (touch->kind >= LNT_PTX_STRONG_WRITE || one->stamp.kind == LNT_PTX_STRONG_WRITE) &&
        !follows(touch->access, &one->stamp))
      return &one->stamp;
  return NULL;
}

static bool follows_equal_write(const cell *at, const lnt_ptx_access *access) {
  for (const note *one = at->notes; one; one = one->older)
    if (one->stamp.kind == LNT_PTX_EQUAL_WRITE &&
        lnt_ptx_unordered(access, &one->stamp, needs_fence(access, &one->stamp)) !=
            one->stamp.lanes)
      return true;
  return false;
}

/* The system zeroes its own part of shared memory. */
static bool starts_unwritten(const lnt_ptx_touch *touch) {
  return touch->space == LNT_PTX_SHARED &&
         lnt_ptx_offset_in_block(touch->address) >= LNT_PTX_FIRST_SHARED;
}

/* Following any one of several equal writes is enough. */
static inline void check_read(const cell *at, const lnt_ptx_touch *touch, uint64_t address) {
  const lnt_ptx_access *access = touch->access;
  const lnt_ptx_stamp *other = NULL;
  if (at->write.lanes) {
    if (!follows(access, &at->write) &&
        (touch->kind >= LNT_PTX_STRONG_WRITE || !follows_equal_write(at, access)))
      other = &at->write;
  } else if (starts_unwritten(touch) && touch->kind != LNT_PTX_STRONG_WRITE &&
             !(at->notes && (at->notes->stamp.kinds & STRONG_WRITES))) {
    lnt_ptx_note_unwritten(touch, address);
  }
  const unsigned rivals = touch->kind == LNT_PTX_READ          ? STRONG_WRITES
                          : touch->kind == LNT_PTX_STRONG_READ ? 0
                                                               : READS | EQUAL_WRITES;
  if (other || (other = find_rival(at, access, rivals)) || (other = find_out_of_scope(at, touch)))
    lnt_ptx_report_race(touch, address, other);
}

static inline void write_cell(cell *at, const lnt_ptx_touch *touch, uint64_t address,
                              size_t width) {
  const lnt_ptx_access *access = touch->access;
  const lnt_ptx_stamp *other = at->write.lanes && !follows(access, &at->write)
                                   ? &at->write
                                   : find_rival(at, access, EQUAL_WRITES);
  const size_t done = address - touch->address;
  /* Equal values do not excuse the lack of a proxy fence alone. */
  if (other && lnt_ptx_unordered(access, other, false) &&
      memcmp(touch->memory + done, touch->data + done, width) == 0 &&
      !find_rival(at, access, STRONG_WRITES)) {
    add_note(at, access, LNT_PTX_EQUAL_WRITE);
    return;
  }
  if (other || (other = find_rival(at, access, READS | STRONG_READS | STRONG_WRITES)))
    lnt_ptx_report_race(touch, address, other);
  while (at->notes)
    drop(access->warp->worker, &at->notes);
  at->write = access->stamp;
  at->write.kind = LNT_PTX_WRITE;
}

/* The first of the cells that those bytes fill exactly. */
static inline cell *cells_of(lnt_ptx_page *page, const lnt_ptx_access *access, uint64_t address,
                             size_t bytes) {
  const int needed = __builtin_ctzll(address | bytes | 1U << WIDEST_SHIFT);
  if (!page->cells || needed < page->shift)
    refine(access->warp->worker, page, needed);
  return &page->cells[address % LNT_PTX_PAGE_BYTES >> page->shift];
}

void lnt_ptx_shadow_note(lnt_ptx_block *block, const lnt_ptx_access *access, uint32_t address,
                         size_t bytes) {
  lnt_ptx_page *page = &block->pages[lnt_ptx_offset_in_block(address) / LNT_PTX_PAGE_BYTES];
  add_note(cells_of(page, access, address, bytes), access, LNT_PTX_STRONG_READ);
}

LNT_INLINED void touch_cells(lnt_ptx_page *page, const lnt_ptx_touch *touch) {
  cell *at = cells_of(page, touch->access, touch->address, touch->bytes);
  const size_t width = (size_t)1 << page->shift;
  const lnt_ptx_kind noted = touch->kind == LNT_PTX_UPDATE ? LNT_PTX_STRONG_WRITE : touch->kind;
  for (size_t done = 0; done < touch->bytes; done += width, at++)
    if (touch->kind == LNT_PTX_WRITE) {
      write_cell(at, touch, touch->address + done, width);
    } else {
      check_read(at, touch, touch->address + done);
      add_note(at, touch->access, noted);
    }
}

void lnt_ptx_shadow_touch(lnt_ptx_page *page, const lnt_ptx_touch *touch) {
  touch_cells(page, touch);
}

static bool try_lock(lnt_ptx_page *page) {
  return !atomic_exchange_explicit(&page->locked, true, memory_order_acquire);
}

/* Workers that keep wanting the same pages go fastest one at a time. */
static void wait_for_lock(lnt_ptx_worker *worker, lnt_ptx_page *page) {
  enum { COLLISION = 32, CROWDED = 8 * COLLISION };
  const bool is_crowded = worker->crowding > CROWDED;
  worker->crowding += is_crowded ? 0 : COLLISION;
  do
    if (is_crowded)
      lnt_nap();
    else
      sched_yield();
  while (!try_lock(page));
}

void lnt_ptx_shadow_lock(lnt_ptx_worker *worker, lnt_ptx_space space, lnt_ptx_page *page) {
  if (space != LNT_PTX_GLOBAL || !worker->grid->is_parallel || worker->held == page)
    return;
  if (worker->held)
    atomic_store_explicit(&worker->held->locked, false, memory_order_release);
  worker->crowding -= worker->crowding > 0;
  if (page && !try_lock(page))
    wait_for_lock(worker, page);
  worker->held = page;
}

/* Gives the first of the lanes with each address, and in `peers` all that have it. */
static inline uint32_t group_by_address(uint32_t peers[LNT_PTX_LANES], uint32_t lanes,
                                        const uint64_t *addresses) {
  enum { SLOT_BITS = 7 };
  uint8_t first_with[1 << SLOT_BITS] = {0};
  uint32_t firsts = 0;
  LNT_PTX_EACH_OF(lane, lanes) {
    uint8_t *slot = &first_with[addresses[lane] * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
    if (!(firsts >> *slot & 1) || addresses[*slot] != addresses[lane]) {
      *slot = (uint8_t)lane;
      firsts |= lnt_ptx_lane_bit(lane);
      peers[lane] = 0;
    }
    peers[*slot] |= lnt_ptx_lane_bit(lane);
  }
  return firsts;
}

/* Notes one read by all the stamp's lanes, if their clock alone shows that it is no fault. */
static inline bool read_together(lnt_ptx_page *page, const lnt_ptx_access *access,
                                 lnt_ptx_space space, uint64_t address, size_t bytes) {
  cell *first = cells_of(page, access, address, bytes), *end = first + (bytes >> page->shift);
  for (const cell *at = first; at < end; at++)
    if ((at->write.lanes ? !is_in_clock(access, &at->write) : space == LNT_PTX_SHARED) ||
        (at->notes && (at->notes->stamp.kinds & STRONG_WRITES)))
      return false;
  for (cell *at = first; at < end; at++)
    add_note(at, access, LNT_PTX_READ);
  return true;
}

void lnt_ptx_shadow_lanes(const lnt_ptx_stretch *stretch, lnt_ptx_access *access, uint32_t lanes,
                          const uint64_t *addresses, unsigned char *data, size_t bytes,
                          lnt_ptx_kind kind) {
  const bool writes = kind == LNT_PTX_WRITE;
  lnt_ptx_worker *worker = access->warp->worker;
  uint32_t peers[LNT_PTX_LANES], left = stretch->pages ? lanes : 0;
  LNT_PTX_EACH_OF(lane, writes || !left ? 0 : group_by_address(peers, lanes, addresses)) {
    lnt_ptx_page *page = &stretch->pages[(addresses[lane] - stretch->base) / LNT_PTX_PAGE_BYTES];
    access->stamp.lanes = peers[lane];
    lnt_ptx_shadow_lock(worker, stretch->space, page);
    if (!read_together(page, access, stretch->space, addresses[lane], bytes))
      continue;
    left &= ~peers[lane];
    LNT_PTX_EACH_OF(peer, peers[lane])
      lnt_ptx_copy_bytes(data + peer * bytes, stretch->memory + (addresses[lane] - stretch->base),
                         bytes);
  }
  LNT_PTX_EACH_OF(lane, stretch->pages ? 0 : lanes)
    lnt_ptx_copy_bytes(data + lane * bytes, stretch->memory + (addresses[lane] - stretch->base),
                       bytes);

  LNT_PTX_EACH_OF(lane, left) {
    const uint64_t offset = addresses[lane] - stretch->base;
    unsigned char *memory = stretch->memory + offset, *own = data + lane * bytes;
    lnt_ptx_page *page = &stretch->pages[offset / LNT_PTX_PAGE_BYTES];
    lnt_ptx_move_to(access, lane);
    lnt_ptx_shadow_lock(worker, stretch->space, page);
    touch_cells(
        page, &(lnt_ptx_touch){access, kind, stretch->space, addresses[lane], bytes, own, memory});
    lnt_ptx_copy_bytes(writes ? memory : own, writes ? own : memory, bytes);
  }
  lnt_ptx_shadow_lock(worker, stretch->space, NULL);
}

static void check_left(const lnt_ptx_access *leaving, uint64_t address,
                       const lnt_ptx_stamp *stamp) {
  const lnt_ptx_warp *warp = leaving->warp;
  const bool outlives = stamp->agent == LNT_PTX_BY_BULK_READ ||
                        stamp->agent >= LNT_PTX_BY_MBARRIER ||
                        warp->cluster->warps[stamp->warp].block != warp->block;
  if (stamp->lanes && outlives && lnt_ptx_unordered(leaving, stamp, false))
    lnt_ptx_report_early_exit(leaving, address, stamp);
}

void lnt_ptx_shadow_clear(lnt_ptx_worker *worker, lnt_ptx_block *block,
                          const lnt_ptx_access *leaving) {
  const uint64_t base = (uint64_t)block->rank << LNT_PTX_RANK_SHIFT;
  for (uint32_t first = 0; first < worker->grid->shared_end; first += LNT_PTX_PAGE_BYTES) {
    const lnt_ptx_page *page = &block->pages[first / LNT_PTX_PAGE_BYTES];
    for (uint32_t i = 0; page->cells && i << page->shift < LNT_PTX_PAGE_BYTES; i++) {
      cell *at = &page->cells[i];
      const uint64_t address = base + first + (i << page->shift);
      if (leaving)
        check_left(leaving, address, &at->write);
      for (; at->notes; drop(worker, &at->notes))
        if (leaving)
          check_left(leaving, address, &at->notes->stamp);
      at->write.lanes = 0;
    }
  }
}
