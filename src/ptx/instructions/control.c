/* Branches, calls and exits, and what a block asks of the hardware around it. */
#include "ptx/instructions/instructions.h"
#include "ptx/machine/order.h"
#include "ptx/machine/shadow.h"

#include <string.h>

/* A call in progress. If it is nested, it saves the callee's registers as they were, since a
 * function has one set of them however often it is active. */
typedef struct record {
  uint32_t call, function, frame, count;
  uint64_t saved[];
} record;

static record *latest_record(const lnt_ptx_warp *warp, unsigned lane) {
  return (record *)(lnt_ptx_stack_of(warp, lane + 1) - warp->records[lane]);
}

static bool agree(const lnt_ptx_signature *a, const lnt_ptx_signature *b) {
  bool same = a->results == b->results && a->count == b->count;
  for (int i = 0; same && i < a->count; i++)
    same = a->parts[i].bytes == b->parts[i].bytes;
  return same;
}

static void enter(lnt_ptx_step *step, unsigned lane, uint32_t index) {
  lnt_ptx_warp *warp = step->warp;
  const lnt_ptx_kernel *kernel = warp->worker->grid->kernel;
  const lnt_ptx_function *callee = &kernel->functions.at[index];
  const lnt_ptx_signature *given = step->instruction->detail;
  if (!agree(given, &callee->signature))
    lnt_ptx_fault(step, (int)lane, "illegal instruction", "calls a function of another type");
  const uint32_t saved = warp->depth[lane] > 0 ? callee->end_register - callee->first_register : 0;
  const uint32_t frame = warp->top[lane];
  warp->top[lane] += callee->frame_bytes;
  warp->records[lane] += sizeof(record) + saved * sizeof(uint64_t);
  if (warp->top[lane] + warp->records[lane] > kernel->stack_bytes)
    lnt_ptx_fault(step, (int)lane, "out of bounds", "overflows its stack, %u calls deep",
                  warp->depth[lane]);

  record *call = latest_record(warp, lane);
  *call = (record){lnt_ptx_index_of(step), index, (uint32_t)warp->registers[LNT_PTX_FRAME][lane],
                   saved};
  for (uint32_t i = 0; i < saved; i++)
    call->saved[i] = warp->registers[callee->first_register + i][lane];
  unsigned char *stack = lnt_ptx_stack_of(warp, lane);
  for (int i = given->results; i < given->count; i++)
    memcpy(stack + frame + callee->signature.parts[i].offset,
           stack + call->frame + given->parts[i].offset, given->parts[i].bytes);
  warp->registers[LNT_PTX_FRAME][lane] = frame;
  warp->depth[lane]++;
  warp->next[lane] = callee->first;
  warp->diverted |= lnt_ptx_lane_bit(lane);
}

static void call(lnt_ptx_step *step) {
  const lnt_ptx_kernel *kernel = step->warp->worker->grid->kernel;
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const uint64_t index = step->in[0][lane] - LNT_PTX_FIRST_FUNCTION;
    if (index == 0 || index >= kernel->functions.count)
      lnt_ptx_fault(step, (int)lane, "illegal instruction", "calls what is no function");
    step->lanes = lnt_ptx_lane_bit(lane);
    if (kernel->functions.at[index].built_in)
      kernel->functions.at[index].built_in(step);
    else
      enter(step, lane, (uint32_t)index);
  }
}

static void return_to_caller(lnt_ptx_warp *warp, unsigned lane) {
  const lnt_ptx_kernel *kernel = warp->worker->grid->kernel;
  const record *call = latest_record(warp, lane);
  unsigned char *stack = lnt_ptx_stack_of(warp, lane);
  const lnt_ptx_function *callee = &kernel->functions.at[call->function];
  const lnt_ptx_signature *given = kernel->code.at[call->call].detail;
  const uint32_t frame = warp->top[lane] -= callee->frame_bytes;
  for (int i = 0; i < given->results; i++)
    memcpy(stack + call->frame + given->parts[i].offset,
           stack + frame + callee->signature.parts[i].offset, given->parts[i].bytes);
  for (uint32_t i = 0; i < call->count; i++)
    warp->registers[callee->first_register + i][lane] = call->saved[i];
  warp->records[lane] -= sizeof *call + call->count * sizeof(uint64_t);
  warp->registers[LNT_PTX_FRAME][lane] = call->frame;
  warp->depth[lane]--;
  warp->next[lane] = call->call + 1;
  warp->diverted |= lnt_ptx_lane_bit(lane);
}

/* Later kernels start once every block has exited or has said that they may. */
static void let_later_kernels_start(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  const lnt_ptx_access access =
      lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, __builtin_ctz(step->lanes));
  if (!warp->block->has_triggered && lnt_ptx_knows(&access, LNT_PTX_EARLIER_KERNELS_ENDED))
    warp->worker->grid->waited = true;
  warp->block->has_triggered = true;
}

static void leave(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  lnt_ptx_block *block = warp->block;
  const lnt_ptx_grid *grid = warp->worker->grid;
  const bool is_lent = grid->blocks > 1 || grid->kernel->uses & LNT_PTX_USES_ASYNC_PROXY;
  if (is_lent)
    lnt_ptx_release(warp, step->lanes, &block->departed);
  warp->diverted |= step->lanes;
  warp->live &= ~step->lanes;
  if (warp->live)
    return;
  warp->cluster->live_warps--;
  if (--block->live_warps == 0) {
    lnt_ptx_access leaving = lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, 0);
    leaving.known = block->departed;
    let_later_kernels_start(step);
    lnt_ptx_shadow_clear(warp->worker, block, is_lent ? &leaving : NULL);
  }
  lnt_ptx_leave_barriers(warp);
}

static void run_ret(lnt_ptx_step *step) {
  if (lnt_ptx_index_of(step) < step->warp->worker->grid->kernel->functions.at[0].end)
    leave(step);
  else
    LNT_PTX_EACH_OF(lane, step->lanes)
      return_to_caller(step->warp, lane);
}

static void trap(lnt_ptx_step *step) {
  lnt_ptx_fault(step, __builtin_ctz(step->lanes), "trap", "stops the kernel");
}

/* A warp starts with as many as its block could have, so only a sure overspending is caught. */
static void set_registers(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  lnt_ptx_block *block = warp->block;
  const int more = (int)(step->in[0][__builtin_ctz(step->lanes)] & 0xfff) - warp->allowed_registers;
  if (more > block->spare_registers) {
    lnt_ptx_divert(warp, step->lanes, lnt_ptx_index_of(step));
    lnt_ptx_park(warp, step->lanes, LNT_PTX_FOR_REGISTERS);
    return;
  }
  warp->allowed_registers += more;
  block->spare_registers -= more;
  for (int i = 0; i < warp->worker->grid->block_warps; i++)
    lnt_ptx_wake(&block->warps[i], UINT32_MAX, LNT_PTX_FOR_REGISTERS);
}

static void wait_for_earlier_kernels(lnt_ptx_step *step) {
  lnt_ptx_learn(step->warp, step->lanes, LNT_PTX_EARLIER_KERNELS_ENDED);
}

const lnt_ptx_row lnt_ptx_control_rows[] = {
    /* The scheduler takes branches itself. */
    {"bra uni?", "l", .flow = LNT_PTX_BRANCH},
    {"brx.idx uni?", "al", .flow = LNT_PTX_CASE},
    {"call uni?", "*", .run = call, .flow = LNT_PTX_CALL},
    {"ret uni?", "", .run = run_ret, .flow = LNT_PTX_LEAVE},
    {"exit", "", .run = leave, .flow = LNT_PTX_LEAVE},
    {"trap", "", .run = trap, .flow = LNT_PTX_LEAVE},
    {"brkpt", "", .run = trap, .flow = LNT_PTX_LEAVE},
    {"setmaxnreg inc|dec sync aligned u32", "a", .run = set_registers, .since = 90},
    {"griddepcontrol.wait", "", .run = wait_for_earlier_kernels, .since = 90},
    {"griddepcontrol.launch_dependents", "", .run = let_later_kernels_start, .since = 90},
    {0}};
