/* What is worked out about registers once a kernel has been read. */
#include "ptx/reader/reader.h"

enum { MAX_PASSES = 64, MAX_REGISTERS = 1 << 18 };

typedef struct facts {
  uint64_t origins;
  uint32_t block; /* Where it is first mentioned, from 1. */
  uint32_t last;  /* The last instruction that mentions it. */
  uint32_t number;
  bool watched, lasting, numbered;
} facts;

/* An address may derive from whatever any operand does. What was loaded could be any pointer if it
 * has 64 bits, unless it is a param. Only a copy passes on being a wgmma's register. */
static bool spread(facts *of, lnt_ptx_instruction *instruction) {
  uint64_t origins = 0;
  bool watched = false, changed = false;
  for (int i = 0; i < instruction->ins; i++) {
    facts *in = &of[instruction->in[i]];
    origins |= in->origins;
    changed |= instruction->meeting == LNT_PTX_WARPGROUP && !in->watched && !in->numbered;
    in->watched |= instruction->meeting == LNT_PTX_WARPGROUP && !in->numbered;
    watched |= in->watched;
  }
  instruction->origins = instruction->addressed ? of[instruction->in[0]].origins : origins;
  if (instruction->flow == LNT_PTX_LOAD && instruction->space != LNT_PTX_PARAM) {
    const lnt_ptx_type type = instruction->type[0];
    origins = lnt_ptx_bits(type) == 64 && type != LNT_PTX_F64 ? LNT_PTX_ANY_ORIGIN : 0;
  }
  instruction->watched = watched && instruction->meeting != LNT_PTX_WARPGROUP;
  for (int i = 0; i < instruction->outs; i++) {
    facts *out = &of[instruction->out[i]];
    const bool is_watched = out->watched || (watched && instruction->flow == LNT_PTX_COPY);
    changed |= (origins & ~out->origins) || is_watched != out->watched;
    out->origins |= origins;
    out->watched = is_watched;
    instruction->watched |= is_watched;
  }
  return changed;
}

/* Each pass follows values through one more backward branch. */
static void spread_all(lnt_ptx_kernel *kernel, facts *of) {
  bool changed = true;
  for (int pass = 0; changed && pass < MAX_PASSES; pass++) {
    changed = false;
    for (uint32_t i = 0; i < kernel->code.count; i++)
      changed |= spread(of, &kernel->code.at[i]);
  }
  for (uint32_t i = 0; changed && i < kernel->code.count; i++)
    kernel->code.at[i].origins = LNT_PTX_ANY_ORIGIN;
}

static void mention(facts *one, uint32_t block, uint32_t instruction, bool defines) {
  one->lasting |= one->watched || (one->block ? one->block != block : !defines);
  one->block = block;
  one->last = instruction;
}

/* A register lasts unless one basic block has all its mentions, and defines it first. */
static void find_lasting(lnt_ptx_reader *r, facts *of) {
  for (uint32_t i = 0, block = 0; i < r->kernel->code.count; i++) {
    const lnt_ptx_instruction *instruction = &r->kernel->code.at[i];
    block += instruction->starts_block;
    mention(&of[instruction->guard], block, i, false);
    for (int n = 0; n < instruction->ins; n++)
      mention(&of[instruction->in[n]], block, i, false);
    for (int n = 0; n < instruction->outs; n++)
      mention(&of[instruction->out[n]], block, i, !instruction->guard);
  }
}

/* Numbers that short-lived registers have finished with. */
typedef struct numbering {
  facts *of;
  uint32_t next, *spare, spare_count;
} numbering;

static void take_number(numbering *n, uint32_t old) {
  facts *one = &n->of[old];
  if (!one->numbered)
    one->number = one->lasting || n->spare_count == 0 ? n->next++ : n->spare[--n->spare_count];
  one->numbered = true;
}

static void renumber(numbering *n, uint32_t *operand, uint32_t instruction) {
  facts *one = &n->of[*operand];
  *operand = one->number;
  if (!one->lasting && one->last == instruction) {
    one->lasting = true; /* So that it is spared once. */
    n->spare[n->spare_count++] = one->number;
  }
}

static void renumber_instruction(numbering *n, lnt_ptx_instruction *instruction, uint32_t index) {
  take_number(n, instruction->guard);
  for (int i = 0; i < instruction->ins; i++)
    take_number(n, instruction->in[i]);
  for (int i = 0; i < instruction->outs; i++)
    take_number(n, instruction->out[i]);
  renumber(n, &instruction->guard, index);
  for (int i = 0; i < instruction->ins; i++)
    renumber(n, &instruction->in[i], index);
  for (int i = 0; i < instruction->outs; i++) {
    renumber(n, &instruction->out[i], index);
    for (int j = 0; j < instruction->ins; j++)
      instruction->aliased |= instruction->out[i] == instruction->in[j];
  }
}

/* PTX gives nearly every value a register of its own. Sharing them keeps a warp in the cache. */
void lnt_ptx_settle_registers(lnt_ptx_reader *r) {
  lnt_ptx_kernel *kernel = r->kernel;
  numbering n = {lnt_ptx_keep(r, &r->arena, NULL, kernel->register_count * sizeof *n.of), 0,
                 lnt_ptx_keep(r, &r->arena, NULL, kernel->register_count * sizeof *n.spare), 0};
  for (; n.next < LNT_PTX_FIXED_REGISTERS; n.next++)
    n.of[n.next] = (facts){.number = n.next, .lasting = true, .numbered = true};
  for (uint32_t i = 0; i < kernel->constants.count; i++) {
    lnt_ptx_constant *constant = &kernel->constants.at[i];
    n.of[constant->number] =
        (facts){.origins = constant->origin, .number = n.next, .lasting = true, .numbered = true};
    constant->number = n.next++;
  }
  spread_all(kernel, n.of);
  find_lasting(r, n.of);
  for (uint32_t f = 0; f < kernel->functions.count; f++) {
    lnt_ptx_function *function = &kernel->functions.at[f];
    function->first_register = n.next;
    n.spare_count = 0;
    for (uint32_t i = function->first; i < function->end; i++)
      renumber_instruction(&n, &kernel->code.at[i], i);
    function->end_register = n.next;
  }
  if (n.next > MAX_REGISTERS)
    lnt_ptx_refuse(r, LNT_ELIMIT, "the registers in use pass the limit of %d", MAX_REGISTERS);
  kernel->register_count = n.next;
}
