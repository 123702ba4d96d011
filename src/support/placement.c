#include "support/placement.h"

#include "support/error.h"

#include <stdlib.h>

static int by_time(const void *x, const void *y) {
  const lnt_tenant *a = *(lnt_tenant *const *)x, *b = *(lnt_tenant *const *)y;
  if (a->first != b->first)
    return a->first - b->first;
  return a->last != b->last ? b->last - a->last : (a > b) - (a < b);
}

static int by_size(const void *x, const void *y) {
  const lnt_tenant *a = *(lnt_tenant *const *)x, *b = *(lnt_tenant *const *)y;
  return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : by_time(x, y);
}

static uint64_t round_down(uint64_t offset, const lnt_tenant *tenant) {
  return offset & ~tenant->align_mask;
}

/* `placed` is in order of offset. Gives the lowest offset that is free while the tenant lives. */
static uint64_t lowest_free(const lnt_tenant *tenant, const lnt_tenant *placed, int count,
                            uint64_t offset) {
  for (int i = 0; i < count && placed[i].offset < offset + tenant->bytes; i++)
    if (placed[i].first <= tenant->last && tenant->first <= placed[i].last &&
        placed[i].offset + placed[i].bytes > offset)
      offset = round_down(placed[i].offset + placed[i].bytes + tenant->align_mask, tenant);
  return offset;
}

/* Keeps those that live at that time or later, and returns how many. */
static int drop_ended(lnt_tenant *placed, int count, int time) {
  int kept = 0;
  for (int i = 0; i < count; i++)
    if (placed[i].last >= time)
      placed[kept++] = placed[i];
  return kept;
}

/* Places the tenants in that order, and returns the size. With a ceiling, the order is that of
 * time, and one that cannot lie at the bottom goes just under the ceiling if it can, which leaves
 * the free bytes in one piece. */
static uint64_t place(lnt_tenant **order, lnt_tenant *placed, int count, uint64_t ceiling) {
  uint64_t size = 0;
  for (int n = 0, held = 0; n < count; n++) {
    lnt_tenant *tenant = order[n];
    held = ceiling > 0 ? drop_ended(placed, held, tenant->first) : held;
    tenant->offset = lowest_free(tenant, placed, held, 0);
    const uint64_t top = round_down(ceiling - tenant->bytes, tenant);
    if (ceiling > 0 && tenant->offset > 0 && lowest_free(tenant, placed, held, top) == top)
      tenant->offset = top;
    if (tenant->offset + tenant->bytes > size)
      size = tenant->offset + tenant->bytes;
    int i = held++;
    for (; i > 0 && placed[i - 1].offset > tenant->offset; i--)
      placed[i] = placed[i - 1];
    placed[i] = *tenant;
  }
  return size;
}

/* `changes` has a zero for each time, and one more. */
static uint64_t find_peak(lnt_tenant **order, int count, uint64_t *changes, int time_count) {
  for (int i = 0; i < count; i++) {
    changes[order[i]->first] += order[i]->bytes;
    changes[order[i]->last + 1] -= order[i]->bytes;
  }
  uint64_t peak = 0, live = 0;
  for (int time = 0; time < time_count; time++)
    if ((live += changes[time]) > peak)
      peak = live;
  return peak;
}

/* Largest first usually reaches the peak. If not, the order of time may, as it does for a chain.
 * The first compares every pair of tenants, and the second only those that live together. */
static uint64_t place_well(lnt_tenant **order, lnt_tenant *placed, int count, uint64_t peak) {
  enum { MOST_BY_SIZE = 4096 };
  qsort(order, count, sizeof(lnt_tenant *), by_size);
  const uint64_t size = count <= MOST_BY_SIZE ? place(order, placed, count, 0) : UINT64_MAX;
  if (size == peak)
    return size;
  qsort(order, count, sizeof(lnt_tenant *), by_time);
  const uint64_t other = place(order, placed, count, peak);
  if (other <= size)
    return other;
  qsort(order, count, sizeof(lnt_tenant *), by_size);
  return place(order, placed, count, 0);
}

lnt_status lnt_place(size_t *out, lnt_tenant *tenants, int count, int time_count,
                     lnt_arena *temporary, lnt_error *err) {
  int64_t total = 0;
  for (int i = 0; i < count; i++)
    if (__builtin_add_overflow(total, tenants[i].bytes, &total))
      return LNT_FAIL(err, LNT_EOVERFLOW, "the workspace's size overflows 64 bits");

  lnt_tenant **order = lnt_arena_copy(temporary, NULL, count * sizeof(lnt_tenant *), err);
  lnt_tenant *placed = lnt_arena_copy(temporary, NULL, count * sizeof *placed, err);
  uint64_t *changes = lnt_arena_copy(temporary, NULL, (time_count + 1) * sizeof *changes, err);
  if (!order || !placed || !changes)
    return LNT_ENOMEM;
  int used = 0;
  for (int i = 0; i < count; i++)
    if (tenants[i].bytes > 0)
      order[used++] = &tenants[i];
  *out = place_well(order, placed, used, find_peak(order, used, changes, time_count));
  return LNT_OK;
}
