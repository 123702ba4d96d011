/* One instruction: its guard, its opcode and its operands. */
#include "ptx/instructions/instructions.h"
#include "ptx/reader/reader.h"

#include <string.h>

enum { MAX_CALL_PARTS = 256 };

/* An instruction whose operands are still being read. */
typedef struct draft {
  lnt_ptx_instruction instruction;
  uint32_t out[LNT_PTX_MAX_OPERANDS], in[LNT_PTX_MAX_OPERANDS];
  lnt_ptx_token label;
} draft;

static void add(lnt_ptx_reader *r, uint32_t *list, uint8_t *count, uint32_t number) {
  if (*count == LNT_PTX_MAX_OPERANDS)
    lnt_ptx_refuse(r, LNT_ELIMIT, "an instruction passes the limit of %d operands",
                   LNT_PTX_MAX_OPERANDS);
  list[(*count)++] = number;
}

static lnt_ptx_instruction *append(lnt_ptx_reader *r, const lnt_ptx_instruction *instruction,
                                   const uint32_t *out, const uint32_t *in) {
  const int place = lnt_ptx_current_place(r);
  lnt_ptx_instruction *kept = LNT_PTX_APPEND(r, r->kernel->code);
  *kept = *instruction;
  kept->place = place;
  const uint32_t operands = kept->outs > kept->ins ? kept->outs : kept->ins;
  r->kernel->most_operands =
      operands > r->kernel->most_operands ? operands : r->kernel->most_operands;
  kept->out = lnt_ptx_keep(r, &r->kernel->arena, out, kept->outs * sizeof *out);
  kept->in = lnt_ptx_keep(r, &r->kernel->arena, in, kept->ins * sizeof *in);
  return kept;
}

static lnt_ptx_instruction spelled(lnt_ptx_reader *r, const char *text) {
  return lnt_ptx_spelling_of(r, (lnt_ptx_token){.text = text, .length = strlen(text)})->start;
}

/* For an operand that must be worked out: appends that work, and gives its register. */
static uint32_t computed(lnt_ptx_reader *r, lnt_ptx_instruction work, uint32_t a, uint32_t b) {
  const uint32_t out = lnt_ptx_new_registers(r, 1);
  work.outs = 1;
  work.ins = 2;
  append(r, &work, &out, (uint32_t[]){a, b});
  return out;
}

static uint32_t special_register(lnt_ptx_reader *r, lnt_ptx_token token) {
  const int special = lnt_ptx_position(token, lnt_ptx_specials);
  if (special) {
    uint32_t *number = lnt_ptx_value_of(r, &r->specials, token.text, token.length, sizeof *number);
    if (!*number) {
      *number = lnt_ptx_new_constant(r, token.text[token.length - 1] - 'x', 0);
      r->kernel->constants.at[r->kernel->constants.count - 1].special = (uint8_t)special;
    }
    return *number;
  }
  if (lnt_ptx_position(token, "%clock|%clock64|%globaltimer"))
    return computed(r, (lnt_ptx_instruction){.run = lnt_ptx_read_clock}, LNT_PTX_FRAME,
                    LNT_PTX_FRAME);
  if (lnt_ptx_spells(token, "%reserved_smem_offset_1"))
    return lnt_ptx_reserved_shared(r, token);
  if (token.text[0] == '%')
    lnt_ptx_not_emulated(r, token, "is a register that the emulator lacks");
  lnt_ptx_refuse(r, LNT_EPARSE, "%.*s is not declared", LNT_PTX_SHOW(token));
}

/* A register and a constant, whose sum is an operand. */
typedef struct sum {
  uint32_t base;
  uint64_t offset;
} sum;

static sum read_sum(lnt_ptx_reader *r, lnt_ptx_type type) {
  if (r->token.kind != LNT_PTX_WORD || lnt_ptx_spells(r->token, "WARP_SZ"))
    return (sum){lnt_ptx_literal_register(r, lnt_ptx_read_literal(r, type)), 0};
  const lnt_ptx_token token = lnt_ptx_take_name(r);
  sum found = {lnt_ptx_find_register(r, token, NULL), 0};
  if (found.base == LNT_PTX_SINK) {
    lnt_ptx_name *name = lnt_ptx_find(r, token);
    if (name && name->sort == LNT_PTX_FRAME_NAME)
      found = (sum){LNT_PTX_FRAME, name->value};
    else
      found.base = name ? lnt_ptx_address_of(r, name) : special_register(r, token);
  }
  if (lnt_ptx_accept(r, "+") || lnt_ptx_spells(r->token, "-"))
    found.offset += lnt_ptx_read_literal(r, LNT_PTX_U64);
  return found;
}

/* A literal has the instruction's last type, which is that of its sources. */
static void read_source(lnt_ptx_reader *r, draft *d) {
  int last = LNT_PTX_MAX_TYPES - 1;
  while (last > 0 && d->instruction.type[last] == LNT_PTX_NO_TYPE)
    last--;
  const bool negated = lnt_ptx_accept(r, "!");
  const sum found = read_sum(r, d->instruction.type[last]);
  uint32_t number = found.base;
  if (found.offset)
    number = computed(r, spelled(r, "add.u64"), number, lnt_ptx_literal_register(r, found.offset));
  if (negated)
    number = computed(r, spelled(r, "xor.pred"), number, lnt_ptx_literal_register(r, 1));
  add(r, d->in, &d->instruction.ins, number);
}

static uint32_t read_register(lnt_ptx_reader *r) {
  const uint32_t number = lnt_ptx_find_register(r, r->token, NULL);
  if (number == LNT_PTX_SINK)
    lnt_ptx_expected(r, "a register");
  lnt_ptx_take(r);
  return number;
}

static void read_destination(lnt_ptx_reader *r, draft *d) {
  add(r, d->out, &d->instruction.outs, lnt_ptx_accept(r, "_") ? LNT_PTX_SINK : read_register(r));
}

static void read_list(lnt_ptx_reader *r, draft *d, void (*read)(lnt_ptx_reader *r, draft *d)) {
  const bool braced = lnt_ptx_accept(r, "{");
  do
    read(r, d);
  while (braced && lnt_ptx_accept(r, ","));
  if (braced)
    lnt_ptx_expect(r, "}");
}

/* Reads "(a, b)" if it is there. */
static void read_call_parts(lnt_ptx_reader *r, lnt_ptx_signature *signature) {
  if (!lnt_ptx_accept(r, "("))
    return;
  while (!lnt_ptx_accept(r, ")")) {
    const lnt_ptx_name *name = lnt_ptx_find(r, r->token);
    if (!name || name->sort != LNT_PTX_FRAME_NAME || signature->count == MAX_CALL_PARTS)
      lnt_ptx_expected(r, "a .param variable");
    signature->parts[signature->count++] = (struct lnt_ptx_part){name->value, name->size};
    lnt_ptx_take(r);
    lnt_ptx_accept(r, ",");
  }
  lnt_ptx_accept(r, ",");
}

/* Its one in is the function's address, and its detail the signature. */
static void read_call(lnt_ptx_reader *r, draft *d) {
  struct lnt_ptx_part parts[MAX_CALL_PARTS];
  lnt_ptx_signature signature = {.parts = parts};
  read_call_parts(r, &signature);
  signature.results = signature.count;
  read_source(r, d);
  lnt_ptx_accept(r, ",");
  read_call_parts(r, &signature);
  if (r->token.kind == LNT_PTX_WORD) /* The prototype. */
    lnt_ptx_take(r);
  lnt_arena *arena = &r->kernel->arena;
  signature.parts = lnt_ptx_keep(r, arena, parts, (size_t)signature.count * sizeof *parts);
  d->instruction.detail = lnt_ptx_keep(r, arena, &signature, sizeof signature);
}

static void read_operand(lnt_ptx_reader *r, draft *d, char letter) {
  lnt_ptx_instruction *instruction = &d->instruction;
  if (strchr("mMT", letter))
    lnt_ptx_expect(r, "[");
  if (letter == 'd' || letter == 'p') {
    read_destination(r, d);
  } else if (strchr("DWAV", letter)) {
    read_list(r, d, strchr("DW", letter) ? read_destination : read_source);
  } else if (letter == '*') {
    read_call(r, d);
  } else if (letter == 'l') {
    d->label = lnt_ptx_take_name(r);
  } else if (letter == 'm') {
    const sum address = read_sum(r, LNT_PTX_U64);
    add(r, d->in, &instruction->ins, address.base);
    instruction->offset = (int64_t)address.offset;
    if (address.base == LNT_PTX_FRAME)
      instruction->space = LNT_PTX_LOCAL;
  } else {
    read_source(r, d);
  }

  if (letter == 'p' && lnt_ptx_accept(r, "|")) {
    read_destination(r, d);
  } else if (letter == 'p') {
    add(r, d->out, &instruction->outs, LNT_PTX_SINK);
  } else if (letter == 'T') {
    lnt_ptx_expect(r, ",");
    read_list(r, d, read_source);
  }
  if (strchr("mMT", letter))
    lnt_ptx_expect(r, "]");
}

/* Gives whether each vector is as long as is spelled. */
static bool read_operands(lnt_ptx_reader *r, draft *d, const char *letters) {
  int operand = 0;
  bool optional = false;
  for (const char *letter = letters; *letter; letter++) {
    optional |= *letter == '/';
    if (*letter == '/')
      continue;
    if (optional && lnt_ptx_spells(r->token, ";"))
      break;
    if (operand > 0)
      lnt_ptx_expect(r, ",");
    const int before = d->instruction.outs + d->instruction.ins;
    bool is_predicate = lnt_ptx_spells(r->token, "!");
    lnt_ptx_find_register(r, r->token, &is_predicate);
    d->instruction.predicates |= is_predicate << operand;
    read_operand(r, d, *letter);
    const int count = d->instruction.count[operand++] =
        d->instruction.outs + d->instruction.ins - before;
    if (strchr("WV", *letter) && count != 1 << d->instruction.says.doublings)
      return false;
  }
  return true;
}

static void jump_to(lnt_ptx_reader *r, lnt_ptx_token label) {
  *LNT_PTX_APPEND(r, r->jumps) = (lnt_ptx_jump){label, r->kernel->code.count - 1};
}

/* One instruction for each target. */
static void append_cases(lnt_ptx_reader *r, draft *d) {
  const lnt_ptx_name *targets = lnt_ptx_find(r, d->label);
  if (!targets || targets->sort != LNT_PTX_TARGETS_NAME)
    lnt_ptx_refuse(r, LNT_EPARSE, "%.*s is no list of targets", LNT_PTX_SHOW(d->label));
  const lnt_ptx_token resume = r->token;
  r->token = targets->declaration;
  do {
    append(r, &d->instruction, d->out, d->in);
    jump_to(r, lnt_ptx_take_name(r));
    d->instruction.offset++;
  } while (lnt_ptx_accept(r, ","));
  r->token = resume;
}

void lnt_ptx_read_statement(lnt_ptx_reader *r) {
  const bool guarded = lnt_ptx_accept(r, "@"), negated = guarded && lnt_ptx_accept(r, "!");
  const uint32_t guard = guarded ? read_register(r) : LNT_PTX_SINK;
  const lnt_ptx_token opcode = lnt_ptx_take_name(r);
  const lnt_ptx_spelling *spelling = lnt_ptx_spelling_of(r, opcode);
  draft d;
  d.instruction = spelling->start;
  d.instruction.guard = guard;
  d.instruction.negated = negated;
  d.instruction.out = d.out;
  d.label = (lnt_ptx_token){0};

  const lnt_ptx_row *row = spelling->row;
  const char *address = strpbrk(row->operands, "aAVmMT");
  d.instruction.addressed = address && *address == 'm' && !strpbrk(address + 1, "MT");
  if (!read_operands(r, &d, row->operands) || !lnt_ptx_spells(r->token, ";") ||
      !(row->prepare ? row->prepare : lnt_ptx_prepare_elementwise)(&d.instruction) ||
      (d.instruction.uses & LNT_PTX_USES_WGMMA && !(r->capability == 90 && r->specific)))
    lnt_ptx_not_emulated(r, opcode, "is not emulated with these operands on this architecture");
  r->kernel->uses |= d.instruction.uses;
  if (d.instruction.flow == LNT_PTX_CASE) {
    append_cases(r, &d);
  } else {
    append(r, &d.instruction, d.out, d.in);
    if (d.instruction.flow == LNT_PTX_BRANCH)
      jump_to(r, d.label);
  }
  lnt_ptx_take(r);
}

void lnt_ptx_end_function(lnt_ptx_reader *r) {
  const lnt_ptx_instruction ret = spelled(r, "ret");
  append(r, &ret, NULL, NULL);
}
