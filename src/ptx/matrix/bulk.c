#include "ptx/matrix/bulk.h"

#include "ptx/machine/machine.h"
#include "ptx/table.h"

enum { ALIGN = 16 };

bool lnt_ptx_can_deliver(const lnt_ptx_instruction *instruction, lnt_ptx_type type) {
  const lnt_ptx_reduction reduction = instruction->says.reduction;
  const bool is_half = type == LNT_PTX_F16 || type == LNT_PTX_BF16;
  const bool is_integer = type == LNT_PTX_U32 || type == LNT_PTX_S32 || type == LNT_PTX_U64;
  if (reduction == LNT_PTX_ADD)
    return is_integer || is_half || type == LNT_PTX_F32 || type == LNT_PTX_F64;
  if (reduction == LNT_PTX_MIN || reduction == LNT_PTX_MAX)
    return is_integer || is_half || type == LNT_PTX_S64;
  if (reduction == LNT_PTX_INC || reduction == LNT_PTX_DEC)
    return type == LNT_PTX_U32;
  return !reduction || is_integer || type == LNT_PTX_B32 || type == LNT_PTX_B64;
}

void lnt_ptx_deliver(const lnt_ptx_transfer *transfer, lnt_ptx_space space, uint64_t address,
                     void *from, size_t bytes, lnt_ptx_type type) {
  const lnt_ptx_reduction reduction = transfer->step->instruction->says.reduction;
  if (reduction)
    lnt_ptx_reduce(&transfer->destination, space, address, from, bytes, reduction, type);
  else
    lnt_ptx_move(&transfer->destination, LNT_PTX_WRITE, space, address, from, bytes);
}

static uint32_t move_bytes(const lnt_ptx_transfer *transfer) {
  const lnt_ptx_step *step = transfer->step;
  const lnt_ptx_instruction *instruction = step->instruction;
  const bool reads_global = instruction->says.global && !instruction->says.in_group;
  const lnt_ptx_space source = reads_global ? LNT_PTX_GLOBAL : LNT_PTX_SHARED;
  const uint64_t given = step->in[1][transfer->lane], from = reads_global ? given : (uint32_t)given;
  const uint32_t bytes = (uint32_t)step->in[2][transfer->lane];
  if (bytes % ALIGN)
    lnt_ptx_fault(step, transfer->lane, "misaligned",
                  "copies %u bytes, which is not a multiple of %d", bytes, ALIGN);
  lnt_ptx_require_aligned(&transfer->source, source, from, ALIGN);
  lnt_ptx_require_aligned(&transfer->destination, instruction->space, transfer->to, ALIGN);

  /* No block has as much shared memory as the scratch, so a longer copy faults in its first part.
   */
  const uint32_t part = bytes < LNT_PTX_SCRATCH_BYTES ? bytes : LNT_PTX_SCRATCH_BYTES;
  if (part) {
    void *data = lnt_ptx_scratch(step);
    lnt_ptx_move(&transfer->source, LNT_PTX_READ, source, from, data, part);
    lnt_ptx_deliver(transfer, instruction->space, transfer->to, data, part, instruction->type[0]);
  }
  return bytes;
}

/* The ins are the two ends; the size, unless an end is a map and its coordinates; the mbarrier; the
 * offsets of im2col; the multicast mask; and the cache policy. */
static int mbarrier_index(const lnt_ptx_modifiers *says) { return says->rank ? 2 + says->rank : 3; }

static int mask_index(const lnt_ptx_modifiers *says) {
  return mbarrier_index(says) + !says->in_group + (says->im2col ? says->rank - 2 : 0);
}

static void move_to_block(lnt_ptx_step *step, int lane, uint32_t to, uint32_t mbarrier) {
  const lnt_ptx_access access = lnt_ptx_access_by_mbarrier(step, lane, mbarrier);
  const lnt_ptx_transfer transfer = {step, lane, access, access, to};
  lnt_ptx_complete_bytes(step, lane, mbarrier,
                         (step->instruction->says.rank ? lnt_ptx_load_box : move_bytes)(&transfer));
}

static void multicast(lnt_ptx_step *step, int lane, uint32_t to, uint32_t mbarrier) {
  const uint32_t mask = (uint16_t)step->in[mask_index(&step->instruction->says)][lane];
  const int blocks = step->warp->worker->grid->blocks;
  if (mask >> blocks)
    lnt_ptx_fault(step, lane, "illegal instruction",
                  "multicasts with the mask %#x, but its cluster has %d block%s", mask, blocks,
                  blocks == 1 ? "" : "s");
  LNT_PTX_EACH_OF(rank, mask)
    move_to_block(step, lane, rank << LNT_PTX_RANK_SHIFT | lnt_ptx_offset_in_block(to),
                  rank << LNT_PTX_RANK_SHIFT | lnt_ptx_offset_in_block(mbarrier));
}

static void transfer_on_mbarrier(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const uint32_t to = (uint32_t)step->in[0][lane];
    const uint32_t mbarrier = (uint32_t)step->in[mbarrier_index(&step->instruction->says)][lane];
    if (step->instruction->says.multicasts)
      multicast(step, (int)lane, to, mbarrier);
    else if (to >> LNT_PTX_RANK_SHIFT == mbarrier >> LNT_PTX_RANK_SHIFT)
      move_to_block(step, (int)lane, to, mbarrier);
    else
      lnt_ptx_fault(step, (int)lane, "illegal instruction",
                    "copies to the block of rank %u, but its mbarrier is in that of rank %u",
                    to >> LNT_PTX_RANK_SHIFT, mbarrier >> LNT_PTX_RANK_SHIFT);
  }
}

static void transfer_in_group(lnt_ptx_step *step) {
  LNT_PTX_EACH_OF(lane, step->lanes) {
    const lnt_ptx_transfer transfer = {
        step, (int)lane, lnt_ptx_access_by(step, LNT_PTX_BY_BULK_READ, (int)lane),
        lnt_ptx_access_by(step, LNT_PTX_BY_BULK_WRITE, (int)lane), step->in[0][lane]};
    (step->instruction->says.rank ? lnt_ptx_store_box : move_bytes)(&transfer);
  }
}

static bool prepare(lnt_ptx_instruction *instruction) {
  const lnt_ptx_modifiers *says = &instruction->says;
  instruction->run = says->in_group ? transfer_in_group : transfer_on_mbarrier;
  instruction->uses = LNT_PTX_USES_ASYNC_PROXY |
                      (says->in_group ? LNT_PTX_USES_BULK_GROUPS : LNT_PTX_USES_MBARRIERS);
  if (says->rank) /* The space that is resolved is the map's. */
    instruction->space = LNT_PTX_GENERIC;
  return instruction->ins == mask_index(says) + says->multicasts + says->hinted &&
         (says->rank ? instruction->count[!says->in_group] == 1 + says->rank
                     : lnt_ptx_can_deliver(instruction, instruction->type[0])) &&
         (!says->im2col || says->rank >= 3) &&
         !(says->multicasts && lnt_ptx_has(instruction, "shared::cta"));
}

#define RANK " 1d|2d|3d|4d|5d "
#define ON_MBARRIER " mbarrier::complete_tx::bytes "
#define HINT " L2::cache_hint?"
#define REDUCTION "add|min|max|inc|dec|and|or|xor"

const lnt_ptx_row lnt_ptx_bulk_rows[] = {
    {"cp.async.bulk shared::cta|shared::cluster global" ON_MBARRIER "multicast::cluster?" HINT,
     "MMaM/aa", .prepare = prepare, .since = 90},
    {"cp.async.bulk shared::cluster shared::cta mbarrier::complete_tx::bytes", "MMaM",
     .prepare = prepare, .since = 90},
    {"cp.async.bulk global shared::cta bulk_group" HINT, "MMa/a", .prepare = prepare, .since = 90},
    {"cp.reduce.async.bulk shared::cluster shared::cta" ON_MBARRIER REDUCTION " b32|u32|s32|u64",
     "MMaM", .prepare = prepare, .since = 90},
    {"cp.reduce.async.bulk global shared::cta bulk_group " REDUCTION
     " noftz? b32|b64|u32|u64|s32|s64|f16|bf16|f32|f64" HINT,
     "MMa/a", .prepare = prepare, .since = 90},
    {"cp.async.bulk.tensor" RANK "shared::cta|shared::cluster global tile|im2col?" ON_MBARRIER
     "multicast::cluster?" HINT,
     "MTM/Aaa", .prepare = prepare, .since = 90},
    {"cp.async.bulk.tensor" RANK "global shared::cta tile? bulk_group" HINT, "TM/a",
     .prepare = prepare, .since = 90},
    {"cp.reduce.async.bulk.tensor" RANK "global shared::cta " REDUCTION " tile? bulk_group" HINT,
     "TM/a", .prepare = prepare, .since = 90},
    {0}};
