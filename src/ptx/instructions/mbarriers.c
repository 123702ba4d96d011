/* mbarriers. The eight bytes of one in shared memory hold only a mark and its place in its block's
 * table, so that anything else written there is noticed. */
#include "ptx/instructions/instructions.h"
#include "ptx/machine/faults.h"
#include "ptx/machine/order.h"

#include <string.h>

enum { BYTES = 8, MARK = 0x7261626d, MOST = (1 << 20) - 1 };

enum { ARRIVE_AND_DROP = 2 };

typedef struct handle {
  uint32_t mark, index;
} handle;

/* An mbarrier that a lane is using. */
typedef struct target {
  lnt_ptx_step *step;
  int lane;
  lnt_ptx_block *block;
  lnt_ptx_mbarrier *barrier;
} target;

static uint64_t address_of(const lnt_ptx_step *step, unsigned lane) {
  uint64_t address = step->in[0][lane] + (uint64_t)step->instruction->offset;
  if (lnt_ptx_resolve(step, &address) != LNT_PTX_SHARED)
    lnt_ptx_fault(step, (int)lane, "out of bounds", "names an mbarrier outside shared memory");
  return address;
}

static lnt_ptx_mbarrier *lookup(const lnt_ptx_block *block, uint64_t address) {
  handle found;
  memcpy(&found, block->shared + lnt_ptx_offset_in_block(address), sizeof found);
  const bool is_known = found.mark == MARK && found.index < (uint32_t)block->mbarrier_count;
  return is_known && block->mbarriers[found.index].address == address
             ? &block->mbarriers[found.index]
             : NULL;
}

static bool follows_init(const lnt_ptx_access *access, const lnt_ptx_stamp *init) {
  const lnt_ptx_grid *grid = access->warp->worker->grid;
  const int row = grid->rows.inits + init->warp / grid->block_warps;
  return lnt_ptx_row_of(access->known, row)[init->warp % grid->block_warps] >= init->epoch ||
         !lnt_ptx_unordered(access, init, false);
}

/* If it has not been initialised, an init that comes later shows the race. Until then it is a
 * barrier that never opens. */
static target find(lnt_ptx_step *step, unsigned lane, uint64_t address) {
  const lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, (int)lane);
  const lnt_ptx_touch touch = {&access, LNT_PTX_STRONG_READ, LNT_PTX_SHARED, address, BYTES, NULL,
                               NULL};
  lnt_ptx_require_aligned(&access, LNT_PTX_SHARED, address, BYTES);
  target found = {step, (int)lane, lnt_ptx_owner(&touch), NULL};
  found.barrier = lookup(found.block, address);
  if (!found.barrier) {
    lnt_ptx_move(&access, LNT_PTX_STRONG_READ, LNT_PTX_SHARED, address, &(handle){0}, BYTES);
    if (step->warp->cluster->unwritten.status == LNT_OK)
      lnt_ptx_report(&touch, NULL, "uninitialised", ", which holds no mbarrier");
  } else if (!follows_init(&access, &found.barrier->init)) {
    lnt_ptx_report_race(&touch, address, &found.barrier->init);
  }
  return found;
}

/* Its entry among all the mbarriers' in a clock, if it has a slot. */
static uint32_t *entry_in(const lnt_ptx_clock *clock, const target *t) {
  const lnt_ptx_rows *rows = &t->step->warp->worker->grid->rows;
  return lnt_ptx_row_of(clock, rows->agent[LNT_PTX_BY_MBARRIER]) +
         (ptrdiff_t)t->block->rank * LNT_PTX_COPY_MBARRIERS + t->barrier->slot - 1;
}

static void end_phase_if_done(const target *t) {
  lnt_ptx_mbarrier *barrier = t->barrier;
  lnt_ptx_worker *worker = t->step->warp->worker;
  lnt_ptx_idling *idling = &t->step->warp->cluster->idling;
  idling->changes = lnt_ptx_mix(idling->changes, 1);
  if (barrier->pending < 0 || barrier->pending > MOST || barrier->bytes < -MOST ||
      barrier->bytes > MOST)
    lnt_ptx_fault(t->step, t->lane, "illegal instruction",
                  "leaves an mbarrier of %d arrivals waiting for %d arrivals and %d bytes",
                  barrier->count, barrier->pending, barrier->bytes);
  if (barrier->pending > 0 || barrier->bytes != 0)
    return;
  if (barrier->slot)
    *entry_in(lnt_ptx_own(worker, &barrier->arrivals), t) = barrier->epoch;
  lnt_ptx_join(worker, &barrier->completed, barrier->arrivals);
  lnt_ptx_hold(worker, &barrier->arrivals, NULL);
  barrier->phase++;
  barrier->epoch++;
  barrier->pending = barrier->count;
  for (int i = 0; i < worker->grid->block_warps; i++) {
    lnt_ptx_warp *warp = &t->block->warps[i];
    LNT_PTX_EACH_OF(lane, warp->waiting[LNT_PTX_FOR_MBARRIER])
      if (warp->awaited[lane] == barrier->address)
        lnt_ptx_wake(warp, lnt_ptx_lane_bit(lane), LNT_PTX_FOR_MBARRIER);
  }
}

static int32_t count_of(const target *t, uint64_t operand) {
  if ((uint32_t)operand > MOST)
    lnt_ptx_fault(t->step, t->lane, "illegal instruction", "counts %u, but the most is %d",
                  (uint32_t)operand, MOST);
  return (int32_t)operand;
}

/* ---- Beginning and ending ---- */

static lnt_ptx_mbarrier *add_entry(const target *t, uint64_t address) {
  lnt_ptx_block *block = t->block;
  if (block->mbarrier_count == LNT_PTX_MAX_MBARRIERS)
    lnt_ptx_fault(t->step, t->lane, "limit", "passes the emulator's %d mbarriers in a block",
                  LNT_PTX_MAX_MBARRIERS);
  if (!block->mbarriers)
    block->mbarriers =
        lnt_ptx_allocate(t->step->warp->worker, LNT_PTX_MAX_MBARRIERS * sizeof *block->mbarriers);
  lnt_ptx_mbarrier *added = &block->mbarriers[block->mbarrier_count++];
  *added = (lnt_ptx_mbarrier){.address = (uint32_t)address, .epoch = 1};
  if (block->mbarrier_slots < LNT_PTX_COPY_MBARRIERS / 2)
    added->slot = ++block->mbarrier_slots;
  return added;
}

static void init(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const uint64_t address = address_of(step, lane);
    const lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, (int)lane);
    const target t = {step, (int)lane, step->warp->block, NULL};
    lnt_ptx_mbarrier *barrier = lnt_ptx_mbarrier_at(t.block, address);
    barrier = barrier ? barrier : add_entry(&t, address);
    handle own = {MARK, (uint32_t)(barrier - t.block->mbarriers)};
    lnt_ptx_require_aligned(&access, LNT_PTX_SHARED, address, BYTES);
    lnt_ptx_move(&access, LNT_PTX_WRITE, LNT_PTX_SHARED, address, &own, BYTES);
    barrier->count = barrier->pending = count_of(&t, step->in[1][lane]);
    barrier->bytes = 0;
    barrier->phase = 0;
    barrier->init = access.stamp;
    barrier->init.kind = LNT_PTX_WRITE;
    lnt_ptx_hold(step->warp->worker, &barrier->arrivals, NULL);
    lnt_ptx_hold(step->warp->worker, &barrier->completed, NULL);
  }
}

static void invalidate(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, (int)lane);
    lnt_ptx_move(&access, LNT_PTX_WRITE, LNT_PTX_SHARED, address_of(step, lane), &(handle){0},
                 BYTES);
  }
}

/* ---- Arriving ---- */

/* The lanes from `first` on that use the same mbarrier as it does, and know the same. */
static uint32_t alike(const lnt_ptx_step *step, uint32_t lanes) {
  const int first = __builtin_ctz(lanes);
  uint32_t same = 0;
  LNT_PTX_EACH_OF(lane, lanes)
    same |= (uint32_t)(step->in[0][lane] == step->in[0][first] &&
                       step->warp->known[lane] == step->warp->known[first])
            << lane;
  return same;
}

/* Whatever takes the mbarrier's place must come after this, and so must its block's exit. */
static void note_use(const target *t, uint32_t lanes) {
  lnt_ptx_access access = lnt_ptx_access_by(t->step, LNT_PTX_BY_THREAD, t->lane);
  access.stamp.lanes = lanes;
  lnt_ptx_shadow_note(t->block, &access, t->barrier->address, BYTES);
}

/* Unless it is known that the last phase has ended, an arrival could as well count towards that. */
static void check_phase(const target *t) {
  const lnt_ptx_mbarrier *barrier = t->barrier;
  const lnt_ptx_warp *warp = t->step->warp;
  if (barrier->phase > 0 && barrier->slot &&
      !(warp->worker->grid->kernel->uses & LNT_PTX_USES_RELAXED_MBARRIERS) &&
      *entry_in(warp->known[t->lane], t) + 1 < barrier->epoch)
    lnt_ptx_fault(
        t->step, t->lane, "race",
        "arrives in phase %u of an mbarrier of %d arrivals, but nothing orders that after "
        "the end of phase %u: the count is too low, or a wait is missing",
        barrier->phase, barrier->count, barrier->phase - 1);
}

/* Its state is the phase that it arrived in. */
static void arrive(lnt_ptx_step *step) {
  const lnt_ptx_instruction *instruction = step->instruction;
  lnt_ptx_warp *warp = step->warp;
  for (uint32_t left = step->lanes, some; left; left &= ~some) {
    some = alike(step, left);
    target t = find(step, __builtin_ctz(some), address_of(step, __builtin_ctz(some)));
    if (!t.barrier)
      continue;
    lnt_ptx_clock *released = NULL;
    if (instruction->says.relaxed) {
      lnt_ptx_hold(warp->worker, &released, warp->fences.released);
    } else {
      note_use(&t, some);
      lnt_ptx_release(warp, some, &released);
    }
    uint32_t joined = 0;
    LNT_PTX_EACH_OF(lane, some) {
      const int32_t given = instruction->ins > 1 ? count_of(&t, step->in[1][lane]) : 1;
      const int32_t arrivals = instruction->says.expects ? 1 : given;
      t.lane = (int)lane;
      check_phase(&t);
      if (joined != t.barrier->epoch)
        lnt_ptx_join(warp->worker, &t.barrier->arrivals, released);
      joined = t.barrier->epoch;
      step->out[0][lane] = t.barrier->phase;
      t.barrier->bytes += instruction->says.expects ? given : 0;
      t.barrier->count -= instruction->says.arrives == ARRIVE_AND_DROP ? arrivals : 0;
      t.barrier->pending -= arrivals;
      end_phase_if_done(&t);
    }
    lnt_ptx_hold(warp->worker, &released, NULL);
  }
}

static void count_bytes(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const target t = find(step, lane, address_of(step, lane));
    if (t.barrier) {
      const int32_t bytes = count_of(&t, step->in[1][lane]);
      t.barrier->bytes += step->instruction->says.expects ? bytes : -bytes;
      end_phase_if_done(&t);
    }
  }
}

/* A copy passes on which phases its thread knew to have ended, and none of its accesses. */
static void pass_on_phases(const target *t) {
  const lnt_ptx_warp *warp = t->step->warp;
  const lnt_ptx_grid *grid = warp->worker->grid;
  const int row = grid->rows.agent[LNT_PTX_BY_MBARRIER];
  lnt_ptx_take_later(lnt_ptx_row_of(lnt_ptx_own(warp->worker, &t->barrier->arrivals), row),
                     lnt_ptx_row_of(warp->known[t->lane], row),
                     (size_t)grid->blocks * LNT_PTX_COPY_MBARRIERS);
}

/* The thread's copies so far are done by the end of this phase. */
static void arrive_for_copies(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  const int row = warp->worker->grid->rows.agent[LNT_PTX_BY_COPY] + warp->index;
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const target t = find(step, lane, address_of(step, lane));
    if (t.barrier) {
      lnt_ptx_row_of(lnt_ptx_own(warp->worker, &t.barrier->arrivals), row)[lane] = warp->epoch;
      pass_on_phases(&t);
      t.barrier->pending -= step->instruction->says.noinc;
      end_phase_if_done(&t);
    }
  }
  warp->epoch++;
}

/* ---- Bulk copies ---- */

/* With no mbarrier there, the copy belongs to a phase that never ends. */
lnt_ptx_access lnt_ptx_access_by_mbarrier(lnt_ptx_step *step, int lane, uint32_t mbarrier) {
  const target t = find(step, (unsigned)lane, mbarrier);
  if (t.barrier && !t.barrier->slot) {
    if (t.block->mbarrier_slots == LNT_PTX_COPY_MBARRIERS)
      lnt_ptx_fault(step, lane, "limit", "passes the emulator's %d mbarriers for a block's copies",
                    LNT_PTX_COPY_MBARRIERS);
    t.barrier->slot = ++t.block->mbarrier_slots;
  }
  const int entry = t.block->rank * LNT_PTX_COPY_MBARRIERS + (t.barrier ? t.barrier->slot - 1 : 0);
  lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_MBARRIER, lane);
  access.stamp.row =
      (uint16_t)(step->warp->worker->grid->rows.agent[LNT_PTX_BY_MBARRIER] + entry / LNT_PTX_LANES);
  access.stamp.lanes = lnt_ptx_lane_bit((unsigned)entry % LNT_PTX_LANES);
  access.stamp.epoch = t.barrier ? t.barrier->epoch : UINT32_MAX;
  return access;
}

void lnt_ptx_complete_bytes(lnt_ptx_step *step, int lane, uint32_t mbarrier, uint32_t bytes) {
  const target t = find(step, (unsigned)lane, mbarrier);
  if (t.barrier) {
    pass_on_phases(&t);
    t.barrier->bytes -= count_of(&t, bytes);
    end_phase_if_done(&t);
  }
}

static void store_async(lnt_ptx_step *step) {
  const int count = step->instruction->ins - 2;
  const size_t width = (size_t)lnt_ptx_bits(step->instruction->type[0]) / 8;
  LNT_PTX_EACH_OF(lane, step->lanes) {
    unsigned char data[16];
    for (int i = 0; i < count; i++)
      memcpy(data + (size_t)i * width, &step->in[1 + i][lane], width);
    const uint32_t mbarrier = (uint32_t)step->in[1 + count][lane], bytes = count * width;
    lnt_ptx_access access = lnt_ptx_access_by_mbarrier(step, (int)lane, mbarrier);
    access.stamp.agent = LNT_PTX_BY_ASYNC_STORE;
    lnt_ptx_require_aligned(&access, LNT_PTX_SHARED, address_of(step, lane), bytes);
    lnt_ptx_move(&access, LNT_PTX_WRITE, LNT_PTX_SHARED, address_of(step, lane), data, bytes);
    lnt_ptx_complete_bytes(step, (int)lane, mbarrier, bytes);
  }
}

/* ---- Waiting ---- */

/* A try_wait fails only when nothing else in the cluster can run. The state that an arrival gave is
 * its phase, so either operand tells a parity. */
static void try_phase(lnt_ptx_step *step) {
  const lnt_ptx_modifiers *says = &step->instruction->says;
  lnt_ptx_warp *warp = step->warp;
  uint32_t failed = 0;
  for (uint32_t left = step->lanes, some; left; left &= ~some) {
    some = alike(step, left);
    const uint64_t address = address_of(step, __builtin_ctz(some));
    const target t = find(step, __builtin_ctz(some), address);
    if (t.block != warp->block)
      lnt_ptx_fault(step, t.lane, "illegal instruction", "waits for another block's mbarrier");
    uint32_t passed = 0;
    LNT_PTX_EACH_OF(lane, some) {
      step->out[0][lane] = t.barrier && ((t.barrier->phase ^ step->in[1][lane]) & 1);
      passed |= (uint32_t)step->out[0][lane] << lane;
      warp->awaited[lane] = address;
    }
    if (passed)
      note_use(&t, passed);
    if (passed && says->relaxed)
      lnt_ptx_join(warp->worker, &warp->fences.observed, t.barrier->completed);
    else if (passed)
      lnt_ptx_acquire(warp, passed, t.barrier->completed);
    failed |= some & ~passed;
  }
  const uint32_t suspended = says->suspends ? failed & ~warp->impatient : 0;
  warp->impatient &= ~step->lanes;
  if (suspended) {
    lnt_ptx_divert(warp, suspended, lnt_ptx_index_of(step));
    lnt_ptx_park(warp, suspended, LNT_PTX_FOR_MBARRIER);
  } else if (!says->suspends) {
    lnt_ptx_park(warp, failed, LNT_PTX_FOR_CHANGE);
  }
}

static bool prepare(lnt_ptx_instruction *instruction) {
  instruction->uses |= LNT_PTX_USES_MBARRIERS;
  if (instruction->says.relaxed && instruction->outs > 0)
    instruction->uses |= LNT_PTX_USES_RELAXED_MBARRIERS;
  return lnt_ptx_vector_bits(instruction) <= 128;
}

#define ARRIVAL " release|relaxed? cta|cluster? " SHARED "? b64"
#define WAITING " parity? acquire|relaxed? cta|cluster? " OWN_SHARED "? b64"

const lnt_ptx_row lnt_ptx_mbarrier_rows[] = {
    {"mbarrier.init " OWN_SHARED "? b64", "ma", .run = init, .prepare = prepare},
    {"mbarrier.inval " OWN_SHARED "? b64", "m", .run = invalidate, .prepare = prepare},
    {"mbarrier arrive|arrive_drop noComplete?" ARRIVAL, "dm/a", .run = arrive, .prepare = prepare},
    {"mbarrier arrive|arrive_drop expect_tx" ARRIVAL, "dma", .run = arrive, .prepare = prepare,
     .since = 90},
    {"mbarrier expect_tx|complete_tx" ARRIVAL, "ma", .run = count_bytes, .prepare = prepare,
     .since = 90},
    {"mbarrier.test_wait" WAITING, "dma", .run = try_phase, .prepare = prepare},
    {"mbarrier.try_wait" WAITING, "dma/a", .run = try_phase, .prepare = prepare, .since = 90},
    {"st.async weak? shared::cluster mbarrier::complete_tx::bytes v2|v4? "
     "b32|b64|u32|u64|s32|s64|f32|f64",
     "mVM", .run = store_async, .prepare = prepare, .since = 90},
    {"cp.async.mbarrier.arrive noinc? " OWN_SHARED "? b64", "m", .run = arrive_for_copies,
     .prepare = prepare, .uses = LNT_PTX_USES_COPIES},
    {0}};
