/* Loading a kernel. A first pass notes what the module declares. Then the kernel is read, and
 * whatever it reaches, so nothing else in the module can get it refused. */
#include "ptx/instructions/instructions.h"
#include "ptx/reader/reader.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, MAX_PARTS = 256, MAX_TEXT_BYTES = 1 << 28 };

/* What calls may take beyond one frame for each function. */
enum { RECURSION_BYTES = 64 << 10, MAX_STACK_BYTES = 1 << 20 };

static const char variable_spaces[] = ".global|.const|.shared";

static bool is_directive(const lnt_ptx_reader *r) {
  return r->token.kind == LNT_PTX_WORD && r->token.text[0] == '.';
}

/* ---- The first pass ---- */

static void read_target(lnt_ptx_reader *r) {
  const lnt_ptx_token target = r->token;
  if (target.length < 4 || target.length > 8 || memcmp(target.text, "sm_", 3) != 0)
    lnt_ptx_expected(r, "an architecture");
  r->capability = (int)strtol(lnt_ptx_keep_text(r, target.text, target.length) + 3, NULL, 10);
  r->specific = target.text[target.length - 1] == 'a';
  do
    lnt_ptx_take(r);
  while (lnt_ptx_accept(r, ","));
}

/* A definition takes the place of a declaration. `size` tells which the name has. */
static void note_function(lnt_ptx_reader *r, lnt_ptx_sort sort) {
  const lnt_ptx_token start = r->token;
  if (lnt_ptx_accept(r, "("))
    lnt_ptx_skip_past(r, ")");
  const lnt_ptx_token token = lnt_ptx_take_name(r);
  while (!lnt_ptx_spells(r->token, "{") && !lnt_ptx_spells(r->token, ";"))
    if (lnt_ptx_accept(r, ".pragma"))
      lnt_ptx_skip_past(r, ";");
    else if (lnt_ptx_take(r).kind == LNT_PTX_END)
      lnt_ptx_expected(r, "a function's body");
  const bool is_defined = lnt_ptx_spells(lnt_ptx_take(r), "{");
  if (is_defined)
    lnt_ptx_skip_past(r, "}");
  if (is_defined || !lnt_ptx_find(r, token)) {
    lnt_ptx_name *name = lnt_ptx_declare(r, token, sort);
    name->declaration = start;
    name->size = is_defined;
  }
}

static void note_declarations(lnt_ptx_reader *r) {
  while (r->token.kind != LNT_PTX_END) {
    if (lnt_ptx_accept(r, ".version")) {
      lnt_ptx_take(r);
    } else if (lnt_ptx_accept(r, ".target")) {
      read_target(r);
    } else if (lnt_ptx_accept(r, ".address_size")) {
      lnt_ptx_expect(r, "64");
    } else if (lnt_ptx_accept(r, ".file")) {
      lnt_ptx_read_file(r);
    } else if (lnt_ptx_accept(r, ".section")) {
      lnt_ptx_take(r);
      lnt_ptx_expect(r, "{");
      lnt_ptx_skip_past(r, "}");
    } else if (lnt_ptx_accept(r, ".pragma") || lnt_ptx_accept(r, ".alias")) {
      lnt_ptx_skip_past(r, ";");
    } else if (lnt_ptx_accept(r, ".entry")) {
      note_function(r, LNT_PTX_KERNEL_NAME);
    } else if (lnt_ptx_accept(r, ".func")) {
      note_function(r, LNT_PTX_FUNCTION_NAME);
    } else if (lnt_ptx_position(r->token, variable_spaces)) {
      lnt_ptx_declare_variable(r);
    } else if (!lnt_ptx_accept(r, ".visible") && !lnt_ptx_accept(r, ".extern") &&
               !lnt_ptx_accept(r, ".weak") && !lnt_ptx_accept(r, ".common")) {
      lnt_ptx_expected(r, "a directive");
    }
  }
}

/* ---- Bodies ---- */

static void declare_registers(lnt_ptx_reader *r) {
  const lnt_ptx_token type = r->token;
  if (!is_directive(r))
    lnt_ptx_expected(r, "a type");
  if (lnt_ptx_type_named(type.text + 1, type.length - 1) == LNT_PTX_NO_TYPE)
    lnt_ptx_not_emulated(r, type, "is a kind of register that the emulator lacks");
  lnt_ptx_take(r);
  do {
    const lnt_ptx_token token = lnt_ptx_take_name(r);
    const bool is_range = lnt_ptx_accept(r, "<");
    const uint32_t count = is_range ? lnt_ptx_read_count(r, INT32_MAX, "a range") : 1;
    if (is_range)
      lnt_ptx_expect(r, ">");
    const uint32_t first = lnt_ptx_new_registers(r, count);
    lnt_ptx_name *name =
        lnt_ptx_declare(r, token, is_range ? LNT_PTX_RANGE_NAME : LNT_PTX_REGISTER_NAME);
    name->value = first;
    name->size = count;
    name->is_predicate = lnt_ptx_spells(type, ".pred");
  } while (lnt_ptx_accept(r, ","));
  lnt_ptx_expect(r, ";");
}

static bool read_label(lnt_ptx_reader *r) {
  const lnt_ptx_token token = lnt_ptx_take(r);
  if (token.kind != LNT_PTX_WORD || !lnt_ptx_accept(r, ":")) {
    r->token = token;
    return false;
  }
  if (lnt_ptx_accept(r, ".branchtargets")) {
    lnt_ptx_declare(r, token, LNT_PTX_TARGETS_NAME)->declaration = r->token;
    lnt_ptx_skip_past(r, ";");
  } else if (lnt_ptx_accept(r, ".callprototype") || lnt_ptx_accept(r, ".calltargets")) {
    lnt_ptx_skip_past(r, ";");
  } else {
    lnt_ptx_declare(r, token, LNT_PTX_LABEL_NAME)->value = r->kernel->code.count;
  }
  return true;
}

/* Settles the jumps, from `first` on, to the labels that were declared from `first_name` on. */
static void settle_jumps(lnt_ptx_reader *r, uint32_t first, uint32_t first_name) {
  uint32_t left = first;
  for (uint32_t i = first; i < r->jumps.count; i++) {
    const lnt_ptx_jump jump = r->jumps.at[i];
    const lnt_ptx_name *name = lnt_ptx_find(r, jump.label);
    if (name && name->sort == LNT_PTX_LABEL_NAME && name >= r->names.at + first_name)
      r->kernel->code.at[jump.instruction].target = name->value;
    else
      r->jumps.at[left++] = jump;
  }
  r->jumps.count = left;
}

static void read_scope(lnt_ptx_reader *r) {
  const uint32_t names = r->names.count, jumps = r->jumps.count, frame_top = r->frame_top;
  lnt_ptx_nest(r);
  lnt_ptx_expect(r, "{");
  while (!lnt_ptx_accept(r, "}")) {
    if (lnt_ptx_spells(r->token, "{")) {
      read_scope(r);
    } else if (lnt_ptx_accept(r, ".loc")) {
      lnt_ptx_read_location(r);
    } else if (lnt_ptx_accept(r, ".reg")) {
      declare_registers(r);
    } else if (lnt_ptx_accept(r, ".local") || lnt_ptx_accept(r, ".param")) {
      lnt_ptx_declare_in_frame(r);
      lnt_ptx_expect(r, ";");
    } else if (lnt_ptx_position(r->token, variable_spaces)) {
      lnt_ptx_declare_variable(r);
    } else if (lnt_ptx_accept(r, ".pragma")) {
      lnt_ptx_skip_past(r, ";");
    } else if (!lnt_ptx_accept(r, ";") && !read_label(r)) {
      lnt_ptx_read_statement(r);
    }
  }
  settle_jumps(r, jumps, names);
  lnt_ptx_forget(r, names);
  r->frame_top = frame_top;
  lnt_ptx_unnest(r);
}

/* ---- Functions ---- */

/* Reads "(.param ..., .param ...)" if it is there. A kernel's have no signature. */
static void read_parameters(lnt_ptx_reader *r, lnt_ptx_signature *signature) {
  if (!lnt_ptx_accept(r, "(") || lnt_ptx_accept(r, ")"))
    return;
  do {
    lnt_ptx_expect(r, ".param");
    if (!signature)
      lnt_ptx_declare_parameter(r);
    else if (signature->count == MAX_PARTS)
      lnt_ptx_refuse(r, LNT_ELIMIT, "a function passes the limit of %d params", MAX_PARTS);
    else
      signature->parts[signature->count++] = lnt_ptx_declare_in_frame(r);
  } while (lnt_ptx_accept(r, ","));
  lnt_ptx_expect(r, ")");
}

/* Those that only guide the assembler are passed over. */
static void read_launch_directives(lnt_ptx_reader *r) {
  lnt_ptx_facts *facts = &r->kernel->facts;
  while (is_directive(r)) {
    const lnt_ptx_token directive = lnt_ptx_take(r);
    int values[3] = {1, 1, 1};
    for (int i = 0; i < 3 && r->token.kind == LNT_PTX_NUMBER; i++) {
      values[i] = (int)lnt_ptx_read_count(r, MAX_THREADS, "a launch bound");
      lnt_ptx_accept(r, ",");
    }
    const int volume = values[0] * values[1] * values[2];
    if (lnt_ptx_spells(directive, ".maxntid") || lnt_ptx_spells(directive, ".reqntid"))
      facts->max_threads = volume < MAX_THREADS ? volume : MAX_THREADS;
    else if (lnt_ptx_spells(directive, ".reqnctapercluster"))
      memcpy(facts->cluster, values, sizeof values);
    else if (lnt_ptx_spells(directive, ".pragma"))
      lnt_ptx_skip_past(r, ";");
  }
}

static lnt_ptx_function read_function(lnt_ptx_reader *r, lnt_ptx_name name) {
  lnt_ptx_function function = {.first = r->kernel->code.count, .end = r->kernel->code.count};
  r->token = name.declaration;
  r->place = -1;
  if (!name.size) {
    function.built_in = lnt_ptx_built_in(name.token.text, name.token.length);
    if (!function.built_in)
      lnt_ptx_refuse(r, LNT_EUNAVAILABLE, "%.*s is a function that the emulator lacks",
                     LNT_PTX_SHOW(name.token));
    return function;
  }

  const uint32_t names = r->names.count;
  struct lnt_ptx_part parts[MAX_PARTS];
  lnt_ptx_signature signature = {.parts = parts};
  r->frame_top = r->frame_bytes = 0;
  read_parameters(r, &signature);
  signature.results = signature.count;
  lnt_ptx_take_name(r);
  read_parameters(r, name.sort == LNT_PTX_KERNEL_NAME ? NULL : &signature);
  read_launch_directives(r);
  read_scope(r);
  if (r->jumps.count > 0)
    lnt_ptx_refuse(r, LNT_EPARSE, "there is no label %.*s", LNT_PTX_SHOW(r->jumps.at[0].label));
  lnt_ptx_end_function(r);
  lnt_ptx_forget(r, names);

  function.end = r->kernel->code.count;
  function.frame_bytes = r->frame_bytes;
  function.signature = signature;
  function.signature.parts =
      lnt_ptx_keep(r, &r->kernel->arena, parts, (size_t)signature.count * sizeof *parts);
  return function;
}

static void state_facts(lnt_ptx_reader *r) {
  lnt_ptx_kernel *kernel = r->kernel;
  uint64_t stack_bytes = 0;
  for (uint32_t i = 0; i < kernel->functions.count; i++) {
    const lnt_ptx_function *function = &kernel->functions.at[i];
    const uint64_t saved = i > 0 ? function->end_register - function->first_register : 0;
    stack_bytes += function->frame_bytes + saved * sizeof(uint64_t);
  }
  stack_bytes += kernel->functions.count > 1 ? RECURSION_BYTES : 0;
  stack_bytes = (stack_bytes + 15) / 16 * 16;
  kernel->stack_bytes = stack_bytes < MAX_STACK_BYTES ? (uint32_t)stack_bytes : MAX_STACK_BYTES;

  uint32_t *sizes = lnt_ptx_keep(r, &kernel->arena, NULL, kernel->parameters.count * sizeof *sizes);
  for (uint32_t i = 0; i < kernel->parameters.count; i++)
    sizes[i] =
        (uint32_t)(kernel->parameters.at[i].region.end - kernel->parameters.at[i].region.begin);
  kernel->facts.parameter_bytes = sizes;
  kernel->facts.parameter_count = (int)kernel->parameters.count;
  kernel->facts.place_count = (int)kernel->places.count;
}

static void read_kernel(lnt_ptx_reader *r, const char *kernel_name) {
  lnt_ptx_kernel *kernel = r->kernel;
  kernel->register_count = LNT_PTX_FIXED_REGISTERS;
  kernel->facts.max_threads = MAX_THREADS;
  lnt_ptx_take(r);
  note_declarations(r);
  lnt_ptx_name *name =
      lnt_ptx_find(r, (lnt_ptx_token){.text = kernel_name, .length = strlen(kernel_name)});
  if (!name || name->sort != LNT_PTX_KERNEL_NAME || !name->size)
    lnt_ptx_refuse(r, LNT_EINVALID, "the PTX has no kernel named %s", kernel_name);

  /* A function may want more variables, and a variable's initial value more of either. */
  lnt_ptx_function_of(r, name);
  for (uint32_t functions = 0, globals = 0;;) {
    if (functions < r->wanted.count) {
      const lnt_ptx_function function = read_function(r, r->names.at[r->wanted.at[functions]]);
      kernel->functions.at[functions++] = function;
    } else if (globals < kernel->globals.count) {
      lnt_ptx_fill_global(r, globals++);
    } else {
      break;
    }
  }
  lnt_ptx_place_dynamic_shared(r);
  lnt_ptx_rank(r);
  lnt_ptx_settle_registers(r);
  state_facts(r);
}

static lnt_status try_reading(lnt_ptx_reader *r, const char *name) {
  if (setjmp(r->refusal))
    return r->error.status;
  read_kernel(r, name);
  return LNT_OK;
}

lnt_status lnt_ptx_load(lnt_ptx_kernel **out, const char *text, size_t length, const char *name,
                        lnt_ptx_is_library *is_library, lnt_error *err) {
  if (length > MAX_TEXT_BYTES)
    return LNT_FAIL(err, LNT_ELIMIT, "the PTX passes the limit of 256 MiB");
  lnt_ptx_reader r = {.kernel = calloc(1, sizeof *r.kernel),
                      .is_library = is_library,
                      .end = text + strnlen(text, length),
                      .token = {.text = text, .line = 1},
                      .shared_top = LNT_PTX_FIRST_SHARED,
                      .dynamic_align = 1};
  if (!r.kernel)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for PTX");
  const lnt_status status = try_reading(&r, name);
  void *const lists[] = {r.names.at, r.wanted.at, r.initial_values.at, r.jumps.at};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    free(lists[i]);
  lnt_arena_clear(&r.arena);
  if (status != LNT_OK) {
    lnt_ptx_free(r.kernel);
    return LNT_FAIL(err, status, "%s", r.error.message);
  }
  *out = r.kernel;
  return LNT_OK;
}

void lnt_ptx_free(lnt_ptx_kernel *kernel) {
  if (!kernel)
    return;
  void *const lists[] = {kernel->code.at,       kernel->functions.at, kernel->constants.at,
                         kernel->parameters.at, kernel->shared.at,    kernel->globals.at,
                         kernel->places.at};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    free(lists[i]);
  lnt_arena_clear(&kernel->arena);
  free(kernel);
}

const lnt_ptx_facts *lnt_ptx_describe(const lnt_ptx_kernel *kernel) { return &kernel->facts; }
