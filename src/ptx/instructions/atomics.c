/* atom, red and redux, and the reductions of bulk copies. */
#include "ptx/arithmetic/lanewise.h"
#include "ptx/instructions/instructions.h"
#include "ptx/machine/order.h"

#include <string.h>

/* One element's change. `old` is what it held. */
typedef struct change {
  lnt_ptx_reduction reduction;
  lnt_ptx_type type;
  bool flushes; /* Subnormal f32, as a thread's addition in global memory does. */
  bool quiets;  /* A signalling f64, as a thread's addition in shared memory does. */
  uint64_t operand, replacement, old;
} change;

static double combine_numbers(lnt_ptx_reduction reduction, double a, double b) {
  if (reduction == LNT_PTX_ADD)
    return a + b;
  if (isnan(a) || isnan(b))
    return isnan(a) ? b : a;
  const bool is_less = a < b || (a == b && signbit(a));
  return is_less == (reduction == LNT_PTX_MIN) ? a : b;
}

/* A sum of two narrow floats, rounded to a double first, rounds as the exact one would. */
static uint64_t combine_halves(const change *c, lnt_ptx_element t) {
  uint64_t result = 0;
  for (int shift = 0; shift < lnt_ptx_bits(c->type); shift += 16) {
    const double a = lnt_ptx_narrow(t, false, c->old >> shift);
    const double b = lnt_ptx_narrow(t, false, c->operand >> shift);
    result |= lnt_ptx_nearest(t, false, combine_numbers(c->reduction, a, b)) << shift;
  }
  return result;
}

static uint64_t combine_integers(const change *c, lnt_ptx_element t) {
  const uint64_t a = lnt_ptx_widen(t, c->old), b = lnt_ptx_widen(t, c->operand);
  const bool is_less = lnt_ptx_integer_rank(t, a) < lnt_ptx_integer_rank(t, b);
  const uint64_t results[] = {[LNT_PTX_ADD] = a + b,
                              [LNT_PTX_MIN] = is_less ? a : b,
                              [LNT_PTX_MAX] = is_less ? b : a,
                              [LNT_PTX_INC] = a >= b ? 0 : a + 1,
                              [LNT_PTX_DEC] = a == 0 || a > b ? b : a - 1,
                              [LNT_PTX_AND] = a & b,
                              [LNT_PTX_OR] = a | b,
                              [LNT_PTX_XOR] = a ^ b,
                              [LNT_PTX_EXCH] = b,
                              [LNT_PTX_CAS] = a == b ? c->replacement : a};
  return results[c->reduction];
}

static uint64_t combine(const change *c) {
  const lnt_ptx_element t = lnt_ptx_elements[c->type];
  if (c->type == LNT_PTX_F64) {
    const double old = lnt_double_from_bits(c->old), operand = lnt_double_from_bits(c->operand);
    if (!c->quiets && (isnan(operand) || isnan(old)))
      return isnan(operand) ? c->operand : c->old;
    return lnt_ptx_f64_result(old + operand, c->operand, c->old, 0);
  }
  if (c->type == LNT_PTX_F32) {
    const float old = lnt_ptx_f32(lnt_ptx_flush(t, c->flushes, c->old));
    const float operand = lnt_ptx_f32(lnt_ptx_flush(t, c->flushes, c->operand));
    return lnt_ptx_flush(t, c->flushes, lnt_ptx_f32_bits(old + operand));
  }
  return t.infinity ? combine_halves(c, t) : combine_integers(c, t);
}

static void reduce(lnt_ptx_step *step) {
  change c = {step->instruction->says.reduction, step->instruction->type[0],
              .old = step->in[0][__builtin_ctz(step->lanes)]};
  LNT_PTX_EACH_OF(lane, step->lanes & (step->lanes - 1)) {
    c.operand = step->in[0][lane];
    c.old = combine(&c);
  }
  lnt_ptx_fill(step->out[0], c.old);
}

void lnt_ptx_apply(unsigned char *memory, void *data) {
  change *c = data;
  const size_t bytes = (size_t)lnt_ptx_bits(c->type) / 8;
  c->old = 0;
  memcpy(&c->old, memory, bytes);
  memcpy(memory, &(uint64_t){combine(c)}, bytes);
}

void lnt_ptx_reduce(const lnt_ptx_access *access, lnt_ptx_space space, uint64_t address,
                    const void *from, size_t bytes, lnt_ptx_reduction reduction,
                    lnt_ptx_type type) {
  const size_t width = (size_t)lnt_ptx_bits(type) / 8;
  for (size_t done = 0; done + width <= bytes; done += width) {
    change c = {.reduction = reduction, .type = type};
    memcpy(&c.operand, (const unsigned char *)from + done, width);
    lnt_ptx_move(access, LNT_PTX_UPDATE, space, address + done, &c, width);
  }
}

static void run_atomic(lnt_ptx_step *step) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const int count = 1 << instruction->says.doublings;
  const unsigned width = (unsigned)lnt_ptx_bits(instruction->type[0]) / 8;
  change c = {.reduction = instruction->says.reduction, .type = instruction->type[0]};
  lnt_ptx_before_strong(step);
  lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_THREAD, 0);
  access.stamp.is_near = instruction->says.near;
  uint64_t addresses[LNT_PTX_LANES];
  uint32_t lanes_in[LNT_PTX_PARAM + 1] = {0};
  LNT_PTX_EACH_OF(lane, step->lanes) {
    addresses[lane] = step->in[0][lane] + (uint64_t)instruction->offset;
    const lnt_ptx_space space = lnt_ptx_resolve(step, &addresses[lane]);
    lanes_in[space] |= lnt_ptx_lane_bit(lane);
    lnt_ptx_move_to(&access, lane);
    lnt_ptx_require_aligned(&access, space, addresses[lane], width * (unsigned)count);
    c.flushes = space == LNT_PTX_GLOBAL;
    c.quiets = space == LNT_PTX_SHARED;
    c.replacement = c.reduction == LNT_PTX_CAS ? step->in[2][lane] : 0;
    for (int i = 0; i < count; i++) {
      c.operand = step->in[1 + i][lane];
      lnt_ptx_move(&access, LNT_PTX_UPDATE, space, addresses[lane] + (uint64_t)i * width, &c,
                   width);
      if (instruction->outs > 0)
        step->out[i][lane] = c.old;
    }
  }
  for (int space = LNT_PTX_GLOBAL; space <= LNT_PTX_SHARED; space++)
    lnt_ptx_observe(step, space, lanes_in[space], addresses, (int)width * count, true);
  if (instruction->outs > 0)
    lnt_ptx_after_strong(step);
}

static bool prepare(lnt_ptx_instruction *instruction) {
  instruction->run = run_atomic;
  instruction->flow = LNT_PTX_LOAD;
  return lnt_ptx_prepare_access(instruction) && lnt_ptx_vector_bits(instruction) <= 128;
}

#define ATOMIC " relaxed|acquire|release|acq_rel? " SCOPES "? global|" SHARED "? L2::cache_hint? "
#define HALVES "noftz f16|f16x2|bf16|bf16x2"

const lnt_ptx_row lnt_ptx_atomic_rows[] = {
    {"atom" ATOMIC "cas b16|b32|b64", "dmaa", .prepare = prepare},
    {"atom" ATOMIC "and|or|xor|exch b32|b64", "dma/a", .prepare = prepare},
    {"atom" ATOMIC "add|min|max|inc|dec u32|u64|s32|s64", "dma/a", .prepare = prepare},
    {"atom" ATOMIC "add v2|v4? f32|f64", "WmV/a", .prepare = prepare},
    {"atom" ATOMIC "add|min|max v2|v4|v8? " HALVES, "WmV/a", .prepare = prepare},
    {"red" ATOMIC "and|or|xor b32|b64", "ma/a", .prepare = prepare},
    {"red" ATOMIC "add|min|max|inc|dec u32|u64|s32|s64", "ma/a", .prepare = prepare},
    {"red" ATOMIC "add v2|v4? f32|f64", "mV/a", .prepare = prepare},
    {"red" ATOMIC "add|min|max v2|v4|v8? " HALVES, "mV/a", .prepare = prepare},
    {"redux.sync add|min|max u32|s32", "daa", .run = reduce, .meeting = LNT_PTX_MEMBERS},
    {"redux.sync and|or|xor b32", "daa", .run = reduce, .meeting = LNT_PTX_MEMBERS},
    {0}};
