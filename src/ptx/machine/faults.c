#include "ptx/machine/faults.h"

#include "support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS_SHOWN = 2, FILE_BYTES_SHOWN = 96, WAITS_SHOWN = 5 };

/* A message under construction. */
typedef struct report {
  lnt_ptx_worker *worker;
  lnt_text text;
  lnt_error error;
} report;

static void begin(report *r, lnt_ptx_worker *worker, const char *kind) {
  r->worker = worker;
  r->text = (lnt_text){r->error.message, sizeof r->error.message, 0};
  lnt_text_add(&r->text, "%s: ", kind);
}

#define SAY(r, ...) lnt_text_add(&(r)->text, __VA_ARGS__)

/* What was read from unwritten memory may be the cause of anything but a race. */
static _Noreturn void finish(report *r) {
  const lnt_ptx_cluster *cluster = r->worker->current;
  const bool is_later = cluster && cluster->unwritten.status != LNT_OK &&
                        strncmp(r->error.message, "race", strlen("race")) != 0;
  lnt_ptx_stop(r->worker, LNT_EFAULT, (is_later ? &cluster->unwritten : &r->error)->message);
}

static void add_line(lnt_text *text, const char *before, const lnt_ptx_source_line *at) {
  const size_t length = strlen(at->file);
  const size_t cut = length > FILE_BYTES_SHOWN ? length - FILE_BYTES_SHOWN : 0;
  lnt_text_add(text, "%s%s%s:%d", before, cut ? "..." : "", at->file + cut, at->line);
}

lnt_ptx_where lnt_ptx_where_is(const lnt_ptx_grid *grid, int place) {
  const lnt_ptx_source_line *places = grid->kernel->places.at;
  const lnt_ptx_source_line *at = &places[place];
  lnt_ptx_where where;
  lnt_text text = {where.text, sizeof where.text, 0};
  const lnt_ptx_source_line *latest = NULL;
  int shown = 0;
  for (; at && shown <= CALLERS_SHOWN; at = at->caller >= 0 ? &places[at->caller] : NULL) {
    const bool is_new = !latest || latest->line != at->line || latest->file != at->file;
    if ((!at->is_library && at->line > 0 && is_new) || (at->caller < 0 && shown == 0))
      add_line(&text, shown++ == 0 ? "" : shown == 2 ? " (called from " : ", from ", latest = at);
  }
  if (shown > 1)
    lnt_text_add(&text, ")");
  return where;
}

/* A number if there is one dimension, and otherwise as many coordinates as there are. */
static void say_position(report *r, const int64_t at[3], const int64_t extents[3]) {
  if (extents[2] > 1)
    SAY(r, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", at[0], at[1], at[2]);
  else if (extents[1] > 1)
    SAY(r, "(%" PRId64 ", %" PRId64 ")", at[0], at[1]);
  else
    SAY(r, "%" PRId64, at[0]);
}

static void say_thread(report *r, int thread) {
  const int64_t *block = r->worker->grid->launch->block;
  int64_t at[3];
  lnt_ptx_unflatten(at, thread, block);
  say_position(r, at, block);
}

static void say_block(report *r, uint32_t cluster, int rank) {
  int64_t at[3];
  lnt_ptx_block_coordinates(at, r->worker->grid->launch, cluster, rank);
  SAY(r, "block ");
  say_position(r, at, r->worker->grid->launch->grid);
}

/* `entry` is one of the stamp's lanes: a lane, a warp or a warpgroup. */
static void say_who(report *r, const lnt_ptx_stamp *stamp, int entry) {
  static const char *const agents[] = {
      [LNT_PTX_BY_THREAD] = "thread",
      [LNT_PTX_BY_COPY] = "a cp.async by thread",
      [LNT_PTX_BY_BULK_READ] = "a bulk copy by thread",
      [LNT_PTX_BY_BULK_WRITE] = "a bulk copy by thread",
      [LNT_PTX_BY_WARP] = "warp",
      [LNT_PTX_BY_WGMMA] = "a wgmma by warpgroup",
      [LNT_PTX_BY_MBARRIER] = "a bulk copy by thread",
      [LNT_PTX_BY_ASYNC_STORE] = "a st.async by thread",
  };
  const int block_warps = r->worker->grid->block_warps, warp = stamp->warp % block_warps;
  SAY(r, "%s ", agents[stamp->agent]);
  if (stamp->agent == LNT_PTX_BY_WARP || stamp->agent == LNT_PTX_BY_WGMMA)
    SAY(r, "%d", entry);
  else
    say_thread(r,
               warp * LNT_PTX_LANES + (stamp->agent >= LNT_PTX_BY_MBARRIER ? stamp->lane : entry));
  SAY(r, " of ");
  say_block(r, stamp->cluster, stamp->warp / block_warps);
}

/* A shared address, by the nearest of the variables that it may derive from. */
typedef struct shared_place {
  const lnt_ptx_variable *variable; /* NULL if there is none. */
  int64_t byte;
  int rank;
} shared_place;

static shared_place place_shared(const lnt_ptx_warp *warp, uint64_t origins, uint64_t address) {
  const lnt_ptx_grid *grid = warp->worker->grid;
  const uint32_t rank =
      ((uint32_t)address + (1U << (LNT_PTX_RANK_SHIFT - 1))) >> LNT_PTX_RANK_SHIFT;
  shared_place found = {.rank = rank < (uint32_t)grid->blocks ? (int)rank : warp->block->rank};
  const int64_t offset = (int32_t)(address - ((uint64_t)found.rank << LNT_PTX_RANK_SHIFT));
  uint64_t least = UINT64_MAX;
  for (uint32_t i = 0; i < grid->kernel->shared.count; i++) {
    const lnt_ptx_variable *one = &grid->kernel->shared.at[i];
    const uint64_t gap = lnt_ptx_distance(offset < 0 ? 0 : (uint64_t)offset, one->address,
                                          lnt_ptx_shared_end(grid, one));
    if ((one->origin & lnt_ptx_candidates(origins, grid->shared_origins)) && gap < least) {
      found.variable = one;
      found.byte = offset - (int64_t)one->address;
      least = gap;
    }
  }
  return found;
}

static void say_shared(report *r, const lnt_ptx_warp *warp, uint64_t origins, uint64_t address) {
  const shared_place place = place_shared(warp, origins, address);
  if (!place.variable)
    SAY(r, "shared address %#" PRIx64, address);
  else if (place.variable->is_dynamic)
    SAY(r, "byte %" PRId64 " of dynamic shared memory", place.byte);
  else
    SAY(r, "byte %" PRId64 " of shared %s", place.byte, place.variable->name);
  if (place.rank != warp->block->rank) {
    SAY(r, " in ");
    say_block(r, warp->cluster->number, place.rank);
  }
}

static void say_global(report *r, const lnt_ptx_area *area, uint64_t origins, uint64_t address) {
  const lnt_ptx_grid *grid = r->worker->grid;
  const lnt_ptx_host *host = &grid->launch->host;
  area = area ? area : lnt_ptx_nearest_area(grid, origins, address);
  if (!area) {
    SAY(r, "address %#" PRIx64, address);
    return;
  }
  char coordinate[128] = "";
  if (area->index >= 0 && host->locate)
    host->locate(host->context, area->index, address, coordinate, sizeof coordinate);
  if (*coordinate)
    SAY(r, "%s%s", area->region.name, coordinate);
  else
    SAY(r, "byte %" PRId64 " of %s", (int64_t)(address - area->region.begin), area->region.name);
}

static const char *verb_of(lnt_ptx_kind kind) {
  if (kind >= LNT_PTX_UPDATE)
    return kind == LNT_PTX_UPDATE ? "updates" : "addresses";
  return kind >= LNT_PTX_STRONG_WRITE ? "writes" : "reads";
}

static void say_touch(report *r, const lnt_ptx_touch *touch, const lnt_ptx_area *area,
                      uint64_t address) {
  const lnt_ptx_access *access = touch->access;
  say_who(r, &access->stamp, __builtin_ctz(access->stamp.lanes));
  SAY(r, " %s ", verb_of(touch->kind));
  if (touch->space == LNT_PTX_SHARED)
    say_shared(r, access->warp, access->instruction->origins, address);
  else if (touch->space == LNT_PTX_GLOBAL)
    say_global(r, area, access->instruction->origins, address);
  else
    SAY(r, "byte %" PRId64 " of %s", (int64_t)address,
        touch->space == LNT_PTX_LOCAL ? "local memory" : "the kernel's parameters");
  SAY(r, " at %s", lnt_ptx_where_is(r->worker->grid, access->stamp.place).text);
}

static void say_list(report *r, const char *format, va_list arguments) {
  char text[sizeof r->error.message];
  vsnprintf(text, sizeof text, format, arguments);
  SAY(r, "%s", text);
}

void lnt_ptx_report(const lnt_ptx_touch *touch, const lnt_ptx_area *area, const char *kind,
                    const char *format, ...) {
  report r;
  begin(&r, touch->access->warp->worker, kind);
  say_touch(&r, touch, area, touch->address);
  va_list arguments;
  va_start(arguments, format);
  say_list(&r, format, arguments);
  va_end(arguments);
  finish(&r);
}

void lnt_ptx_report_outside_shared(const lnt_ptx_touch *touch) {
  const lnt_ptx_warp *warp = touch->access->warp;
  const lnt_ptx_variable *meant =
      place_shared(warp, touch->access->instruction->origins, touch->address).variable;
  if (!meant)
    lnt_ptx_report(touch, NULL, "out of bounds", ", but the kernel declares no shared memory");
  lnt_ptx_report(touch, NULL, "out of bounds",
                 ": it takes %zu bytes there, and the array has %" PRIu64 "%s", touch->bytes,
                 lnt_ptx_shared_end(warp->worker->grid, meant) - meant->address,
                 meant->is_dynamic ? ", as the launch's smem says" : " in all");
}

void lnt_ptx_fault(const lnt_ptx_step *step, int lane, const char *kind, const char *format, ...) {
  const lnt_ptx_warp *warp = step->warp;
  report r;
  begin(&r, warp->worker, kind);
  say_who(&r, &(lnt_ptx_stamp){.cluster = warp->cluster->number, .warp = (uint8_t)warp->index},
          lane);
  SAY(&r, " at %s ", lnt_ptx_where_is(warp->worker->grid, step->instruction->place).text);
  if (step->instruction->flow != LNT_PTX_CALL)
    SAY(&r, "(%s) ", step->instruction->spelling);
  va_list arguments;
  va_start(arguments, format);
  say_list(&r, format, arguments);
  va_end(arguments);
  finish(&r);
}

static void say_other(report *r, const lnt_ptx_stamp *other, uint32_t lanes) {
  say_who(r, other, __builtin_ctz(lanes));
  SAY(r, " %s it at %s", verb_of(other->kind),
      lnt_ptx_where_is(r->worker->grid, other->place).text);
}

static const char *what_is_missing(const lnt_ptx_stamp *own, const lnt_ptx_stamp *other) {
  switch (other->agent) {
  case LNT_PTX_BY_COPY:
    return "that copy has not been waited for, or no barrier follows the wait";
  case LNT_PTX_BY_BULK_READ:
  case LNT_PTX_BY_BULK_WRITE:
    return "that copy's group has not been waited for, or no barrier follows the wait";
  case LNT_PTX_BY_MBARRIER:
  case LNT_PTX_BY_ASYNC_STORE:
    return "that copy's mbarrier has not been waited for";
  case LNT_PTX_BY_WGMMA:
    return "that wgmma has not been waited for, or no barrier follows the wait";
  default:
    if (own->agent >= LNT_PTX_BY_MBARRIER && own->cluster == other->cluster)
      return "that access neither waits for the copy's mbarrier nor comes before the copy";
    if (own->cluster != other->cluster && (own->is_near || other->is_near))
      return "the scope of one of them leaves out the other block";
    return own->cluster == other->cluster ? "no barrier orders the two"
                                          : "nothing orders the two blocks";
  }
}

void lnt_ptx_report_race(const lnt_ptx_touch *touch, uint64_t address, const lnt_ptx_stamp *other,
                         uint32_t lanes, bool lacks_fence) {
  report r;
  begin(&r, touch->access->warp->worker, "race");
  say_touch(&r, touch, NULL, address);
  SAY(&r, ", and ");
  say_other(&r, other, lanes);
  SAY(&r, ": %s",
      lacks_fence ? "no proxy fence (fence.proxy.async) lies between the two"
                  : what_is_missing(&touch->access->stamp, other));
  finish(&r);
}

void lnt_ptx_report_early_exit(const lnt_ptx_access *leaving, uint64_t address,
                               const lnt_ptx_stamp *other, uint32_t lanes) {
  const lnt_ptx_warp *warp = leaving->warp;
  report r;
  begin(&r, warp->worker, "race");
  say_block(&r, warp->cluster->number, warp->block->rank);
  SAY(&r, " exits at %s and gives up ",
      lnt_ptx_where_is(warp->worker->grid, leaving->stamp.place).text);
  say_shared(&r, warp, 0, address);
  SAY(&r, ", and ");
  say_other(&r, other, lanes);
  SAY(&r, ": %s", what_is_missing(&leaving->stamp, other));
  finish(&r);
}

void lnt_ptx_note_unwritten(const lnt_ptx_touch *touch, uint64_t address) {
  lnt_ptx_warp *warp = touch->access->warp;
  if (warp->cluster->unwritten.status != LNT_OK)
    return;
  report r;
  begin(&r, warp->worker, "uninitialised");
  say_touch(&r, touch, NULL, address);
  SAY(&r, ", which nothing has written");
  r.error.status = LNT_EFAULT;
  warp->cluster->unwritten = r.error;
  warp->worker->next_check = 0;
}

/* ---- Deadlocks ---- */

/* Threads first to last of a block wait at one instruction for one thing. */
typedef struct waiters {
  const lnt_ptx_warp *warp; /* The first's. */
  int first, last, count;
  lnt_ptx_wait why;
  uint32_t instruction;
  uint64_t awaited;
} waiters;

static void say_mbarrier(report *r, const waiters *w) {
  SAY(r, "the mbarrier at ");
  say_shared(r, w->warp, 0, w->awaited);
  const lnt_ptx_block *block = w->warp->block;
  for (int i = 0; i < block->mbarrier_count; i++) {
    const lnt_ptx_mbarrier *one = &block->mbarriers[i];
    if (one->address != w->awaited)
      continue;
    SAY(r, ", whose phase %u lacks %d of %d arrivals", one->phase, one->pending, one->count);
    if (one->bytes)
      SAY(r, " and has had %d bytes %s than expected", abs(one->bytes),
          one->bytes < 0 ? "more" : "fewer");
  }
}

static void say_awaited(report *r, const waiters *w) {
  const lnt_ptx_instruction *instruction = &r->worker->code[w->instruction];
  const lnt_ptx_block *block = w->warp->block;
  if (w->why == LNT_PTX_FOR_LANES) {
    SAY(r, "the rest of the %s to reach that %s",
        instruction->meeting == LNT_PTX_WARPGROUP ? "warpgroup" : "warp", instruction->spelling);
  } else if (w->why == LNT_PTX_FOR_BARRIER) {
    const lnt_ptx_barrier *barrier = &block->barriers[w->awaited];
    SAY(r, "barrier %d, which %d of %d warps have reached", (int)w->awaited, barrier->arrived,
        barrier->expected ? barrier->expected : block->live_warps);
  } else if (w->why == LNT_PTX_FOR_CLUSTER) {
    SAY(r, "the cluster's barrier, which %d of %d warps have reached",
        w->warp->cluster->barrier.arrived, w->warp->cluster->live_warps);
  } else if (w->why == LNT_PTX_FOR_MBARRIER) {
    say_mbarrier(r, w);
  } else if (w->why == LNT_PTX_FOR_REGISTERS) {
    SAY(r, "registers that no warp gives up");
  } else {
    SAY(r, "a change to ");
    if (w->awaited >> 32)
      say_global(r, NULL, instruction->origins, w->awaited);
    else
      say_shared(r, w->warp, instruction->origins, w->awaited);
  }
}

/* A lane that will repeat its instruction is still at it. */
static waiters waiters_of(const lnt_ptx_warp *warp, lnt_ptx_wait why, unsigned lane) {
  const bool repeats =
      why == LNT_PTX_FOR_LANES || why == LNT_PTX_FOR_MBARRIER || why == LNT_PTX_FOR_REGISTERS;
  const bool is_named = why == LNT_PTX_FOR_BARRIER || why == LNT_PTX_FOR_MBARRIER;
  const int thread = lnt_ptx_index_in_block(warp) * LNT_PTX_LANES + (int)lane;
  return (waiters){warp,
                   thread,
                   thread,
                   1,
                   why,
                   warp->next[lane] - !repeats,
                   is_named || why == LNT_PTX_FOR_CHANGE ? warp->awaited[lane] : 0};
}

static int gather_waiters(waiters *groups, int count, const lnt_ptx_warp *warp) {
  for (int why = 0; why < LNT_PTX_FOR_TURN; why++)
    LNT_PTX_EACH_OF(lane, warp->waiting[why]) {
      const waiters one = waiters_of(warp, why, lane);
      waiters *group = groups;
      while (group < groups + count &&
             (group->warp->block != warp->block || group->instruction != one.instruction ||
              (group->awaited != one.awaited && why != LNT_PTX_FOR_CHANGE)))
        group++;
      if (group < groups + count) {
        group->last = one.last;
        group->count++;
      } else if (count <= WAITS_SHOWN) {
        groups[count++] = one;
      }
    }
  return count;
}

void lnt_ptx_report_deadlock(lnt_ptx_worker *worker, const lnt_ptx_cluster *cluster) {
  waiters groups[WAITS_SHOWN + 1];
  int count = 0;
  for (int i = 0; i < worker->grid->warps; i++)
    count = gather_waiters(groups, count, &cluster->warps[i]);
  report r;
  begin(&r, worker, "deadlock");
  bool any_polls = false;
  for (const waiters *w = groups; w < groups + count && w < groups + WAITS_SHOWN; w++) {
    SAY(&r, "%s", w > groups ? "; " : "");
    if (w->count > 1 && w->count <= w->last - w->first)
      SAY(&r, "%d of ", w->count);
    SAY(&r, "thread%s ", w->count > 1 ? "s" : "");
    say_thread(&r, w->first);
    if (w->count > 1) {
      SAY(&r, " to ");
      say_thread(&r, w->last);
    }
    SAY(&r, " of ");
    say_block(&r, cluster->number, w->warp->block->rank);
    SAY(&r, " wait%s at %s for ", w->count > 1 ? "" : "s",
        lnt_ptx_where_is(worker->grid, worker->code[w->instruction].place).text);
    say_awaited(&r, w);
    any_polls |= w->why == LNT_PTX_FOR_CHANGE;
  }
  if (count > WAITS_SHOWN)
    SAY(&r, "; and others wait too");
  const lnt_ptx_grid *grid = worker->grid;
  if (any_polls && grid->next_cluster < grid->clusters)
    SAY(&r, "; the device holds only %" PRId64 " of the grid's %" PRId64 " blocks at once",
        grid->launch->resident_clusters * grid->blocks, grid->clusters * grid->blocks);
  finish(&r);
}
