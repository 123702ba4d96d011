/* Committing and waiting for groups of copies and wgmmas, and the registers that a wgmma holds. */
#include "ptx/instructions/instructions.h"
#include "ptx/machine/faults.h"

static lnt_ptx_groups *groups_of(const lnt_ptx_step *step, unsigned lane) {
  lnt_ptx_warp *warp = step->warp;
  return &(step->instruction->says.bulk ? warp->bulks : warp->copies)[lane];
}

static void add_group(lnt_ptx_groups *groups, uint32_t epoch) {
  groups->epochs[groups->count++ % LNT_PTX_GROUPS] = epoch;
}

/* The epoch up to which all is done, if only so many groups are pending. */
static uint32_t epoch_before(const lnt_ptx_groups *groups, uint64_t pending) {
  pending = pending < LNT_PTX_GROUPS ? pending : LNT_PTX_GROUPS - 1;
  return groups->count > pending ? groups->epochs[(groups->count - 1 - pending) % LNT_PTX_GROUPS]
                                 : 0;
}

static void commit_copies(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes)
    add_group(groups_of(step, lane), step->warp->epoch);
  step->warp->epoch++;
}

/* With no operand it is cp.async.wait_all, which commits first. Waiting for a bulk copy's writes
 * waits for its reads too. */
static void wait_for_copies(lnt_ptx_step *step) {
  const lnt_ptx_modifiers *says = &step->instruction->says;
  const lnt_ptx_agent agent = !says->bulk        ? LNT_PTX_BY_COPY
                              : says->only_reads ? LNT_PTX_BY_BULK_READ
                                                 : LNT_PTX_BY_BULK_WRITE;
  if (step->instruction->ins == 0)
    commit_copies(step);
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const uint32_t epoch =
        epoch_before(groups_of(step, lane), step->instruction->ins ? step->in[0][lane] : 0);
    lnt_ptx_raise(&step->warp->done[agent][lane], epoch);
    if (agent == LNT_PTX_BY_BULK_WRITE)
      lnt_ptx_raise(&step->warp->done[LNT_PTX_BY_BULK_READ][lane], epoch);
  }
}

static void commit_wgmmas(lnt_ptx_step *step) {
  add_group(&step->warp->wgmmas, step->warp->wgmmas_begun);
}

static void wait_for_wgmmas(lnt_ptx_step *step) {
  lnt_ptx_warp *warp = step->warp;
  const uint32_t epoch = epoch_before(&warp->wgmmas, step->in[0][__builtin_ctz(step->lanes)]);
  warp->wgmma_fenced &= epoch <= warp->wgmmas_done;
  lnt_ptx_raise(&warp->wgmmas_done, epoch);
}

/* ---- A wgmma's registers ---- */

static void fence_registers(lnt_ptx_step *step) { step->warp->wgmma_fenced = true; }

/* The compiler may move arithmetic on its registers past a wgmma.fence, so all that can be asked is
 * that there was one since they were last free to be used. */
void lnt_ptx_begin_wgmma(lnt_ptx_step *step, int sums, int operands) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const uint32_t number = step->warp->wgmmas_begun + 1;
  for (lnt_ptx_warp *warp = step->warp; warp < step->warp + LNT_PTX_GROUP_WARPS; warp++) {
    bool is_touched = false;
    for (int i = 0; i < sums + operands; i++) {
      lnt_ptx_use *use = &warp->uses[instruction->in[i]];
      is_touched |= !use->is_untouched;
      *use = (lnt_ptx_use){number, instruction->place, i < sums, true};
    }
    if (is_touched && !warp->wgmma_fenced)
      lnt_ptx_fault(&(lnt_ptx_step){.instruction = instruction, .warp = warp}, 0, "race",
                    "takes registers that other instructions have used, with no wgmma.fence since");
    warp->wgmmas_begun = number;
  }
}

static void check_free(const lnt_ptx_step *step, lnt_ptx_use *use, bool writes) {
  if (use->wgmma > step->warp->wgmmas_done && (writes || use->is_sum))
    lnt_ptx_fault(step, __builtin_ctz(step->lanes), "race",
                  "%s %s of the wgmma at %s: that wgmma has not been waited for",
                  writes ? "writes" : "reads", use->is_sum ? "an accumulator" : "an operand",
                  lnt_ptx_where_is(step->warp->worker->grid, use->place).text);
  use->is_untouched &= !writes;
}

/* A mov only gives a value another name: the assembler keeps it in one register. */
void lnt_ptx_watch_registers(lnt_ptx_step *step) {
  const lnt_ptx_instruction *instruction = step->instruction;
  lnt_ptx_use *uses = step->warp->uses;
  if (instruction->flow == LNT_PTX_COPY) {
    uses[instruction->out[0]] = uses[instruction->in[0]];
    return;
  }
  for (int i = 0; i < instruction->ins; i++)
    check_free(step, &uses[instruction->in[i]], false);
  for (int i = 0; i < instruction->outs; i++)
    check_free(step, &uses[instruction->out[i]], true);
}

const lnt_ptx_row lnt_ptx_group_rows[] = {
    {"cp.async.commit_group", "", .run = commit_copies, .uses = LNT_PTX_USES_COPIES},
    {"cp.async.wait_group", "a", .run = wait_for_copies, .uses = LNT_PTX_USES_COPIES},
    {"cp.async.wait_all", "", .run = wait_for_copies, .uses = LNT_PTX_USES_COPIES},
    {"cp.async.bulk.commit_group", "", .run = commit_copies, .uses = LNT_PTX_USES_BULK_GROUPS,
     .since = 90},
    {"cp.async.bulk.wait_group read?", "a", .run = wait_for_copies,
     .uses = LNT_PTX_USES_BULK_GROUPS, .since = 90},
    {"wgmma.fence.sync.aligned", "", .run = fence_registers, .uses = LNT_PTX_USES_WGMMA,
     .since = 90},
    {"wgmma.commit_group.sync.aligned", "", .run = commit_wgmmas, .uses = LNT_PTX_USES_WGMMA,
     .since = 90},
    {"wgmma.wait_group.sync.aligned", "a", .run = wait_for_wgmmas, .uses = LNT_PTX_USES_WGMMA,
     .since = 90},
    {0}};
