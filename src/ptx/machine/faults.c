#include "ptx/machine/faults.h"

#include "ptx/machine/order.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS_SHOWN = 2, FILE_BYTES_SHOWN = 96, WAITS_SHOWN = 5 };

typedef lnt_ptx_words words;

__attribute__((format(printf, 1, 2))) static words say(const char *format, ...) {
  words said;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(said.text, sizeof said.text, format, arguments);
  va_end(arguments);
  return said;
}

/* What was read from unwritten memory may be the cause of anything but a race. */
static _Noreturn void fail(lnt_ptx_worker *worker, const char *kind, words what) {
  const lnt_ptx_cluster *cluster = worker->current;
  if (cluster && cluster->unwritten.status != LNT_OK && strcmp(kind, "race") != 0)
    lnt_ptx_stop(worker, LNT_EFAULT, cluster->unwritten.message);
  lnt_ptx_stop(worker, LNT_EFAULT, say("%s: %s", kind, what.text).text);
}

static void add_line(lnt_text *text, const char *before, const lnt_ptx_source_line *at) {
  const size_t length = strlen(at->file);
  const size_t cut = length > FILE_BYTES_SHOWN ? length - FILE_BYTES_SHOWN : 0;
  lnt_text_add(text, "%s%s%s:%d", before, cut ? "..." : "", at->file + cut, at->line);
}

words lnt_ptx_where_is(const lnt_ptx_grid *grid, int place) {
  const lnt_ptx_source_line *places = grid->kernel->places.at;
  const lnt_ptx_source_line *at = &places[place];
  words where;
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
static words position(const int64_t at[3], const int64_t extents[3]) {
  if (extents[2] > 1)
    return say("(%" PRId64 ", %" PRId64 ", %" PRId64 ")", at[0], at[1], at[2]);
  return extents[1] > 1 ? say("(%" PRId64 ", %" PRId64 ")", at[0], at[1]) : say("%" PRId64, at[0]);
}

static words thread_name(const lnt_ptx_grid *grid, int thread) {
  int64_t at[3];
  lnt_ptx_unflatten(at, thread, grid->launch->block);
  return position(at, grid->launch->block);
}

static words block_name(const lnt_ptx_grid *grid, uint32_t cluster, int rank) {
  int64_t at[3];
  lnt_ptx_block_coordinates(at, grid->launch, cluster, rank);
  return say("block %s", position(at, grid->launch->grid).text);
}

#define NO_BARRIER " has not been waited for, or no barrier follows the wait"

/* What each agent is called, and what a race with it lacks if it must be waited for. */
static const struct {
  const char *name, *wait;
} agents[] = {
    [LNT_PTX_BY_THREAD] = {"thread", NULL},
    [LNT_PTX_BY_COPY] = {"a cp.async by thread", "that copy" NO_BARRIER},
    [LNT_PTX_BY_BULK_READ] = {"a bulk copy by thread", "that copy's group" NO_BARRIER},
    [LNT_PTX_BY_BULK_WRITE] = {"a bulk copy by thread", "that copy's group" NO_BARRIER},
    [LNT_PTX_BY_WARP] = {"warp", NULL},
    [LNT_PTX_BY_WGMMA] = {"a wgmma by warpgroup", "that wgmma" NO_BARRIER},
    [LNT_PTX_BY_MBARRIER] = {"a bulk copy by thread",
                             "that copy's mbarrier has not been waited for"},
    [LNT_PTX_BY_ASYNC_STORE] = {"a st.async by thread",
                                "that copy's mbarrier has not been waited for"},
};

/* `entry` is one of the stamp's lanes: a lane, a warp or a warpgroup. */
static words who(const lnt_ptx_grid *grid, const lnt_ptx_stamp *stamp, int entry) {
  const bool is_group = stamp->agent == LNT_PTX_BY_WARP || stamp->agent == LNT_PTX_BY_WGMMA;
  const int lane = stamp->agent >= LNT_PTX_BY_MBARRIER ? stamp->lane : entry;
  const int thread = stamp->warp % grid->block_warps * LNT_PTX_LANES + lane;
  return say("%s %s of %s", agents[stamp->agent].name,
             (is_group ? say("%d", entry) : thread_name(grid, thread)).text,
             block_name(grid, stamp->cluster, stamp->warp / grid->block_warps).text);
}

/* A shared address, by the nearest of the variables that it may derive from. */
typedef struct shared_place {
  const lnt_ptx_region *variable; /* NULL if there is none. */
  int64_t byte;
  int rank;
} shared_place;

static shared_place place_shared(const lnt_ptx_warp *warp, uint64_t origins, uint64_t address) {
  const lnt_ptx_grid *grid = warp->worker->grid;
  const uint32_t rank =
      ((uint32_t)address + (1U << (LNT_PTX_RANK_SHIFT - 1))) >> LNT_PTX_RANK_SHIFT;
  const int meant = rank < (uint32_t)grid->blocks ? (int)rank : warp->block->rank;
  const int64_t offset = (int32_t)(address - ((uint64_t)meant << LNT_PTX_RANK_SHIFT));
  const lnt_ptx_area *area =
      lnt_ptx_nearest_area(&grid->kernel->shared, origins, offset < 0 ? 0 : (uint64_t)offset);
  return (shared_place){area ? &area->region : NULL,
                        area ? offset - (int64_t)area->region.begin : 0, meant};
}

static words shared_name(const lnt_ptx_warp *warp, uint64_t origins, uint64_t address) {
  const shared_place place = place_shared(warp, origins, address);
  words name = say("shared address %#" PRIx64, address);
  if (place.variable && place.variable->end == LNT_PTX_OPEN_END)
    name = say("byte %" PRId64 " of dynamic shared memory", place.byte);
  else if (place.variable)
    name = say("byte %" PRId64 " of shared %s", place.byte, place.variable->name);
  if (place.rank == warp->block->rank)
    return name;
  return say("%s in %s", name.text,
             block_name(warp->worker->grid, warp->cluster->number, place.rank).text);
}

static words global_name(const lnt_ptx_grid *grid, const lnt_ptx_area *area, uint64_t origins,
                         uint64_t address) {
  const lnt_ptx_host *host = &grid->launch->host;
  area = area ? area : lnt_ptx_nearest_area(&grid->areas, origins, address);
  if (!area)
    return say("address %#" PRIx64, address);
  char coordinate[128] = "";
  if (area->index >= 0 && host->locate)
    host->locate(host->context, area->index, address, coordinate, sizeof coordinate);
  if (*coordinate)
    return say("%s%s", area->region.name, coordinate);
  return say("byte %" PRId64 " of %s", (int64_t)(address - area->region.begin), area->region.name);
}

static const char *verb_of(lnt_ptx_kind kind) {
  if (kind >= LNT_PTX_UPDATE)
    return kind == LNT_PTX_UPDATE ? "updates" : "addresses";
  return kind >= LNT_PTX_STRONG_WRITE ? "writes" : "reads";
}

static words touching(const lnt_ptx_touch *touch, const lnt_ptx_area *area, uint64_t address) {
  const lnt_ptx_access *access = touch->access;
  const lnt_ptx_grid *grid = access->warp->worker->grid;
  const uint64_t origins = access->instruction->origins;
  const char *other = touch->space == LNT_PTX_LOCAL ? "local memory" : "the kernel's parameters";
  const words what = touch->space == LNT_PTX_SHARED ? shared_name(access->warp, origins, address)
                     : touch->space == LNT_PTX_GLOBAL
                         ? global_name(grid, area, origins, address)
                         : say("byte %" PRId64 " of %s", (int64_t)address, other);
  return say("%s %s %s at %s", who(grid, &access->stamp, __builtin_ctz(access->stamp.lanes)).text,
             verb_of(touch->kind), what.text, lnt_ptx_where_is(grid, access->stamp.place).text);
}

void lnt_ptx_report(const lnt_ptx_touch *touch, const lnt_ptx_area *area, const char *kind,
                    const char *format, ...) {
  words rest;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(rest.text, sizeof rest.text, format, arguments);
  va_end(arguments);
  fail(touch->access->warp->worker, kind,
       say("%s%s", touching(touch, area, touch->address).text, rest.text));
}

void lnt_ptx_report_outside_shared(const lnt_ptx_touch *touch) {
  const lnt_ptx_warp *warp = touch->access->warp;
  const lnt_ptx_region *meant =
      place_shared(warp, touch->access->instruction->origins, touch->address).variable;
  if (!meant)
    lnt_ptx_report(touch, NULL, "out of bounds", ", but the kernel declares no shared memory");
  const bool is_dynamic = meant->end == LNT_PTX_OPEN_END;
  lnt_ptx_report(touch, NULL, "out of bounds",
                 ": it takes %zu bytes there, and the array has %" PRIu64 "%s", touch->bytes,
                 (is_dynamic ? warp->worker->grid->shared_end : meant->end) - meant->begin,
                 is_dynamic ? ", as the launch's smem says" : " in all");
}

void lnt_ptx_fault(const lnt_ptx_step *step, int lane, const char *kind, const char *format, ...) {
  const lnt_ptx_warp *warp = step->warp;
  const lnt_ptx_grid *grid = warp->worker->grid;
  const lnt_ptx_instruction *instruction = step->instruction;
  const lnt_ptx_stamp stamp = {.cluster = warp->cluster->number, .warp = (uint8_t)warp->index};
  words rest;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(rest.text, sizeof rest.text, format, arguments);
  va_end(arguments);
  if (instruction->flow != LNT_PTX_CALL)
    rest = say("(%s) %s", instruction->spelling, rest.text);
  fail(warp->worker, kind,
       say("%s at %s %s", who(grid, &stamp, lane).text,
           lnt_ptx_where_is(grid, instruction->place).text, rest.text));
}

static const char *what_is_missing(const lnt_ptx_stamp *own, const lnt_ptx_stamp *other) {
  if (agents[other->agent].wait)
    return agents[other->agent].wait;
  if (own->cluster != other->cluster)
    return own->is_near || other->is_near ? "the scope of one of them leaves out the other block"
                                          : "nothing orders the two blocks";
  if (own->agent >= LNT_PTX_BY_MBARRIER)
    return "that access neither waits for the copy's mbarrier nor comes before the copy";
  return "no barrier orders the two";
}

/* With no unordered entries in the other's stamp, all that can be missing is a proxy fence. */
static _Noreturn void race(const lnt_ptx_access *access, words first, const lnt_ptx_stamp *other) {
  const lnt_ptx_grid *grid = access->warp->worker->grid;
  const uint32_t unordered = lnt_ptx_unordered(access, other, false);
  const uint32_t lanes = unordered ? unordered : lnt_ptx_unordered(access, other, true);
  fail(access->warp->worker, "race",
       say("%s, and %s %s it at %s: %s", first.text, who(grid, other, __builtin_ctz(lanes)).text,
           verb_of(other->kind), lnt_ptx_where_is(grid, other->place).text,
           unordered ? what_is_missing(&access->stamp, other)
                     : "no proxy fence (fence.proxy.async) lies between the two"));
}

void lnt_ptx_report_race(const lnt_ptx_touch *touch, uint64_t address, const lnt_ptx_stamp *other) {
  race(touch->access, touching(touch, NULL, address), other);
}

void lnt_ptx_report_early_exit(const lnt_ptx_access *leaving, uint64_t address,
                               const lnt_ptx_stamp *other) {
  const lnt_ptx_warp *warp = leaving->warp;
  const lnt_ptx_grid *grid = warp->worker->grid;
  race(leaving,
       say("%s exits at %s and gives up %s",
           block_name(grid, warp->cluster->number, warp->block->rank).text,
           lnt_ptx_where_is(grid, leaving->stamp.place).text, shared_name(warp, 0, address).text),
       other);
}

void lnt_ptx_note_unwritten(const lnt_ptx_touch *touch, uint64_t address) {
  lnt_ptx_warp *warp = touch->access->warp;
  if (warp->cluster->unwritten.status != LNT_OK)
    return;
  lnt_error_set(&warp->cluster->unwritten, LNT_EFAULT,
                "uninitialised: %s, which nothing has written",
                touching(touch, NULL, address).text);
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

static words awaited_mbarrier(const waiters *w) {
  const lnt_ptx_mbarrier *one = lnt_ptx_mbarrier_at(w->warp->block, w->awaited);
  words said = say("the mbarrier at %s", shared_name(w->warp, 0, w->awaited).text);
  if (one)
    said = say("%s, whose phase %u lacks %d of %d arrivals", said.text, one->phase, one->pending,
               one->count);
  if (one && one->bytes)
    said = say("%s and has had %d bytes %s than expected", said.text, abs(one->bytes),
               one->bytes < 0 ? "more" : "fewer");
  return said;
}

static words awaited(const waiters *w) {
  const lnt_ptx_warp *warp = w->warp;
  const lnt_ptx_instruction *instruction = &warp->worker->code[w->instruction];
  if (w->why == LNT_PTX_FOR_LANES)
    return say("the rest of the %s to reach that %s",
               instruction->meeting == LNT_PTX_WARPGROUP ? "warpgroup" : "warp",
               instruction->spelling);
  if (w->why == LNT_PTX_FOR_BARRIER) {
    const lnt_ptx_barrier *barrier = &warp->block->barriers[w->awaited];
    return say("barrier %d, which %d of %d warps have reached", (int)w->awaited, barrier->arrived,
               barrier->expected ? barrier->expected : warp->block->live_warps);
  }
  if (w->why == LNT_PTX_FOR_CLUSTER)
    return say("the cluster's barrier, which %d of %d warps have reached",
               warp->cluster->barrier.arrived, warp->cluster->live_warps);
  if (w->why == LNT_PTX_FOR_MBARRIER)
    return awaited_mbarrier(w);
  if (w->why == LNT_PTX_FOR_REGISTERS)
    return say("registers that no warp gives up");
  if (w->awaited >> 32)
    return say("a change to %s",
               global_name(warp->worker->grid, NULL, instruction->origins, w->awaited).text);
  return say("a change to %s", shared_name(warp, instruction->origins, w->awaited).text);
}

static words threads_of(const lnt_ptx_grid *grid, const waiters *w) {
  if (w->count == 1)
    return say("thread %s", thread_name(grid, w->first).text);
  const words range =
      say("threads %s to %s", thread_name(grid, w->first).text, thread_name(grid, w->last).text);
  return w->count <= w->last - w->first ? say("%d of %s", w->count, range.text) : range;
}

/* A lane that will repeat its instruction is still at it. */
static waiters waiters_of(const lnt_ptx_warp *warp, lnt_ptx_wait why, unsigned lane) {
  const bool repeats =
      why == LNT_PTX_FOR_LANES || why == LNT_PTX_FOR_MBARRIER || why == LNT_PTX_FOR_REGISTERS;
  const bool is_named = why == LNT_PTX_FOR_BARRIER || why == LNT_PTX_FOR_MBARRIER;
  const int thread = lnt_ptx_index_in_block(warp) * LNT_PTX_LANES + (int)lane;
  const uint64_t what = is_named || why == LNT_PTX_FOR_CHANGE ? warp->awaited[lane] : 0;
  return (waiters){warp, thread, thread, 1, why, warp->next[lane] - !repeats, what};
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
  const lnt_ptx_grid *grid = worker->grid;
  waiters groups[WAITS_SHOWN + 1];
  int count = 0;
  for (int i = 0; i < grid->warps; i++)
    count = gather_waiters(groups, count, &cluster->warps[i]);
  words said = {""};
  lnt_text text = {said.text, sizeof said.text, 0};
  bool any_polls = false;
  for (const waiters *w = groups; w < groups + count && w < groups + WAITS_SHOWN; w++) {
    lnt_text_add(
        &text, "%s%s of %s wait%s at %s for %s", w > groups ? "; " : "", threads_of(grid, w).text,
        block_name(grid, cluster->number, w->warp->block->rank).text, w->count > 1 ? "" : "s",
        lnt_ptx_where_is(grid, worker->code[w->instruction].place).text, awaited(w).text);
    any_polls |= w->why == LNT_PTX_FOR_CHANGE;
  }
  if (count > WAITS_SHOWN)
    lnt_text_add(&text, "; and others wait too");
  if (any_polls && grid->next_cluster < grid->clusters)
    lnt_text_add(&text,
                 "; the device holds only %" PRId64 " of the grid's %" PRId64 " blocks at once",
                 grid->launch->resident_clusters * grid->blocks, grid->clusters * grid->blocks);
  fail(worker, "deadlock", said);
}
