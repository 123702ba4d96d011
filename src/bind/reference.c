/* The CPU's reference contraction, and the checker that shares its arithmetic. */
#include "runtime/cpu/reference.h"
#include "bind/operations.h"
#include "bind/plan.h"
#include "bind/reader.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "runtime/cpu/checker.h"

enum { DEVICE = 1, SLOTS, FIRST, SECOND };

/* A host step that is being read. */
typedef struct step {
  lnt_lua_reader reader;
  lnt_patches patches;
  lnt_lua_template state;
  size_t state_bytes;
} step;

/* Returns the state, zeroed. */
static void *start(step *s, lua_State *L, size_t state_bytes) {
  *s = (step){lnt_lua_reader_new(L), .state.patches = &s->patches, .state_bytes = state_bytes};
  return s->state.bytes = lnt_lua_anchored(&s->reader, state_bytes);
}

static void read_slots(step *s, int count) {
  lnt_lua_slots(&s->reader, SLOTS, &s->reader.signature);
  if (s->reader.signature.count != count)
    lnt_lua_raise(s->reader.L, "this reference operation takes %d slots", count);
}

static int finish(const step *s, lnt_host_function *body) {
  lua_State *L = s->reader.L;
  lnt_plan **plan = lnt_lua_new_plan(L);
  LNT_LUA_CALL(L, lnt_plan_host, plan, lnt_lua_device(L, DEVICE), &s->reader.signature, body,
               s->state.bytes, s->state_bytes, &s->patches);
  return 1;
}

/* Pops the layout. */
static void read_layout(step *s, lnt_composed *out) {
  lnt_lua_sized_layout(&s->reader, "a reference operation's layout", s->state, out);
  if (lnt_layout_rank(&out->inner) != 3)
    lnt_lua_raise(s->reader.L, "this reference operation takes layouts of rank 3");
}

static void read_size(step *s, int table, const char *key, int64_t *out) {
  lua_getfield(s->reader.L, table, key);
  lnt_lua_size(&s->reader, key, s->state, out, LNT_I64);
}

/* Reads the list on top of the stack. */
static void read_pads(step *s, lnt_input_rules *rules) {
  lua_State *L = s->reader.L;
  rules->pad_count = lnt_lua_list_length(L, -1, "an input's pads", LNT_MAX_PADS);
  for (int i = 0; i < rules->pad_count; i++) {
    lua_geti(L, -1, i + 1);
    lua_getfield(L, -1, "position");
    read_layout(s, &rules->pads[i].position);
    read_size(s, -1, "low", &rules->pads[i].low);
    read_size(s, -1, "high", &rules->pads[i].high);
    lua_pop(L, 1);
  }
}

/* Pushes problem[field][key], and returns whether it is there. */
static bool push_part(lua_State *L, int problem, const char *field, const char *key) {
  return lua_getfield(L, problem, field) != LUA_TNIL && lua_getfield(L, -1, key) != LUA_TNIL;
}

static lnt_type operand_type(lua_State *L, int problem, const char *name) {
  push_part(L, problem, "operands", name);
  lua_getfield(L, -1, "type");
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  return lnt_lua_type(L, -1, name);
}

/* Starts a step whose state is the contraction at index, and that many bytes more. */
static lnt_grouped *read_problem(step *s, lua_State *L, int problem, size_t more_bytes) {
  lnt_grouped *grouped = start(s, L, sizeof *grouped + more_bytes);
  const int top = lua_gettop(L);
  read_size(s, problem, "m", &grouped->m);
  read_size(s, problem, "n", &grouped->n);
  read_size(s, problem, "k", &grouped->k);
  read_size(s, problem, "batch", &grouped->batch);
  lua_getfield(L, problem, "scalar_type");
  grouped->scalar_type = lnt_lua_type(L, -1, "the scalar type");
  for (int role = 0; role <= LNT_OPERAND_C; role++, lua_settop(L, top)) {
    const char *name = lnt_operand_names[role];
    push_part(L, problem, "grouped", name);
    read_layout(s, &grouped->layouts[role]);
    grouped->types[role] = operand_type(L, problem, name);
    grouped->present[role] = role != LNT_OPERAND_B || lua_getfield(L, problem, "unary") == LUA_TNIL;
    if (role <= LNT_OPERAND_B && push_part(L, problem, "conjugate", name))
      grouped->inputs[role].conjugate = lua_toboolean(L, -1);
    if (role <= LNT_OPERAND_B && push_part(L, problem, "padding", name))
      read_pads(s, &grouped->inputs[role]);
  }
  return grouped;
}

/* Of a list in the table at index, either of which may be nil. */
static int length_of(lua_State *L, int table, const char *key) {
  const int top = lua_gettop(L);
  const int length = !lua_isnoneornil(L, table) && lua_getfield(L, table, key) != LUA_TNIL
                         ? lnt_lua_list_length(L, -1, key, LNT_MOST_EPILOGUE_STEPS)
                         : 0;
  lua_settop(L, top);
  return length;
}

/* Reads the table on top of the stack as steps[index]. */
static void read_epilogue_step(lua_State *L, lnt_epilogue_step *steps, int index) {
  const int table = lua_gettop(L);
  lnt_epilogue_step *it = &steps[index];
  lua_getfield(L, table, "type");
  it->type = lnt_lua_type(L, -1, "a step's type");
  it->input = lua_getfield(L, table, "input") != LUA_TNIL ? (int)lua_tointeger(L, -1) - 1 : -1;
  if (lua_getfield(L, table, "value") != LUA_TNIL)
    lnt_lua_constant(L, lua_gettop(L), it->type, &it->constant);
  if (lua_getfield(L, table, "operation") == LUA_TNIL)
    return;
  it->operation = lnt_lua_operation(L, -1);
  it->spread = lnt_spread_rule_of(it->operation);
  for (int i = 0; i < LNT_IR_MAX_ARITY; i++)
    it->operands[i] =
        (int)lnt_lua_integer_at(L, table, i < it->operation->arity ? i + 1 : 1, "an operand") - 1;
}

/* The same, followed by its epilogue. `traced` is that function, or nil for a plain product. */
static const lnt_grouped *read_fused(step *s, lua_State *L, int problem, int traced) {
  const int sides = length_of(L, problem, "sides"), count = length_of(L, traced, "steps");
  lnt_grouped *grouped = read_problem(s, L, problem,
                                      sizeof(lnt_epilogue) + sides * sizeof(lnt_side) +
                                          count * sizeof(lnt_epilogue_step));
  lnt_epilogue *epilogue = (lnt_epilogue *)(grouped + 1);
  epilogue->side_count = sides, epilogue->step_count = count, epilogue->exact_bias = -1;
  const int top = lua_gettop(L);
  for (int i = 0; i < sides; i++, lua_settop(L, top)) {
    lua_getfield(L, problem, "sides");
    lua_geti(L, -1, i + 1);
    const char *name = lnt_lua_string(L, -1, "a side's name");
    push_part(L, problem, "grouped", name);
    read_layout(s, &epilogue->sides[i].layout);
    epilogue->sides[i].type = operand_type(L, problem, name);
    if (grouped->scalar_type == LNT_I64 && strcmp(name, "bias") == 0)
      epilogue->exact_bias = i;
  }
  for (int i = 0; i < count; i++, lua_settop(L, top)) {
    lua_getfield(L, traced, "steps");
    lua_geti(L, -1, i + 1);
    read_epilogue_step(L, (lnt_epilogue_step *)(epilogue->sides + sides), i);
  }
  return grouped;
}

static int reference_contraction(lua_State *L) {
  step s;
  lua_settop(L, SECOND);
  read_fused(&s, L, FIRST, SECOND);
  read_slots(&s, 6 + length_of(L, FIRST, "sides") + length_of(L, FIRST, "numbers"));
  return finish(&s, lnt_reference_contraction);
}

/* ---- Verifying ---- */

static void push_verdict(lua_State *L, const lnt_verdict *verdict, const lnt_grouped *grouped) {
  lua_newtable(L);
  lnt_lua_set_integer(L, "checked", verdict->checked);
  lnt_lua_set_integer(L, "wrong", verdict->wrong);
  lnt_lua_set_number(L, "error", verdict->error);
  lnt_lua_set_number(L, "peak_share", verdict->peak_share);
  lnt_lua_set_number(L, "whole_share", verdict->whole_share);
  if (verdict->wrong == 0)
    return;
  lua_newtable(L);
  lnt_lua_set_integer(L, "m", verdict->first_wrong.m);
  lnt_lua_set_integer(L, "n", verdict->first_wrong.n);
  lnt_lua_set_integer(L, "batch", verdict->first_wrong.batch);
  lnt_lua_set_number(L, "tolerance", verdict->tolerance);
  lnt_lua_push_scalar(L, grouped->types[LNT_OPERAND_OUT], verdict->got);
  lua_setfield(L, -2, "got");
  const lnt_scalar expected = verdict->first_wrong.value;
  const lnt_type out = grouped->types[LNT_OPERAND_OUT];
  lnt_lua_push_scalar(
      L, expected.is_integer || lnt_type_kind(out) == LNT_KIND_COMPLEX ? out : LNT_F64, expected);
  lua_setfield(L, -2, "expected");
  lua_setfield(L, -2, "first_wrong");
}

/* The value that a launch would pass: checked, and rounded to the scalar type. */
static lnt_scalar scalar_argument(lua_State *L, int index, const char *what, lnt_type type) {
  char element[LNT_MAX_TYPE_BYTES];
  lnt_lua_encode(L, index, what, type, element);
  return lnt_scalar_load(type, element);
}

static lnt_compute compute_of(lua_State *L, int problem) {
  static const char *const computes[] = {"exact", "tf32", "bf16", "f16", NULL};
  lua_getfield(L, problem, "compute");
  return (lnt_compute)luaL_checkoption(L, -1, "exact", computes);
}

/* The list at index has a tensor for each side, and then the numbers. */
static void *const *read_arguments(step *s, int list, int sides) {
  lua_State *L = s->reader.L;
  const int count = lnt_lua_list_length(L, list, "the arguments", LNT_MAX_SLOTS);
  void **arguments = lnt_lua_anchored(&s->reader, count * sizeof *arguments);
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_geti(L, list, i + 1);
    arguments[i] = i < sides ? lnt_tensor_pointer(lnt_lua_tensor(L, -1, "a side"))
                             : lnt_lua_anchored(&s->reader, LNT_MAX_TYPE_BYTES);
    if (i >= sides)
      lnt_lua_encode(L, lua_gettop(L), "a number", lua_isinteger(L, -1) ? LNT_I64 : LNT_F64,
                     arguments[i]);
  }
  return arguments;
}

/* core.verify_contraction(problem, tensors, alpha, beta, samples, seed, edges, tiles, arguments,
 * traced). The caller has checked that the tensors, by role, are on the CPU and hold what the
 * problem reaches. */
static int verify_contraction(lua_State *L) {
  step s;
  lua_settop(L, 10);
  const lnt_grouped *grouped = read_fused(&s, L, 1, 10);
  const lnt_epilogue *epilogue = (const lnt_epilogue *)(grouped + 1);
  lnt_contraction_data data = {.grouped = grouped,
                               .epilogue = epilogue,
                               .arguments = read_arguments(&s, 9, epilogue->side_count),
                               .alpha =
                                   scalar_argument(L, 3, "verify: alpha", grouped->scalar_type),
                               .beta = scalar_argument(L, 4, "verify: beta", grouped->scalar_type)};
  const lnt_verify_options options = {.samples = lnt_lua_integer(L, 5, "verify: samples"),
                                      .seed = lnt_lua_integer(L, 6, "verify: seed"),
                                      .edges = lua_toboolean(L, 7),
                                      .tiles = lua_toboolean(L, 8),
                                      .compute = compute_of(L, 1)};
  if (options.samples < 0)
    lnt_lua_expected(L, 5, "verify: samples", "an integer of at least 0");
  for (int role = 0; role <= LNT_OPERAND_C; role++)
    if (lua_getfield(L, 2, lnt_operand_names[role]) != LUA_TNIL)
      data.tensors[role] = lnt_tensor_pointer(lnt_lua_tensor(L, -1, lnt_operand_names[role]));
    else if (role == LNT_OPERAND_C && (data.beta.real != 0 || data.beta.imaginary != 0))
      lnt_lua_raise(L, "verify: beta is not 0, so c is needed");

  lnt_verdict verdict;
  LNT_LUA_WAIT(L, lnt_verify, &verdict, &data, &options);
  push_verdict(L, &verdict, grouped);
  return 1;
}

/* core.sum_error(problem, sum, norm, magnitude) -> likely, worst */
static int sum_error(lua_State *L) {
  step s;
  const lnt_grouped *grouped = read_problem(&s, L, 1, 0);
  const lnt_arithmetic arithmetic = lnt_arithmetic_of(grouped, compute_of(L, 1));
  const lnt_sum_sizes sizes = {luaL_checknumber(L, 2), luaL_checknumber(L, 3),
                               luaL_checknumber(L, 4)};
  lua_pushnumber(L, lnt_likely_error(&arithmetic, sizes));
  lua_pushnumber(L, lnt_worst_error(&arithmetic, sizes));
  return 2;
}

void lnt_lua_open_reference(lua_State *L) {
  lnt_lua_set_function(L, "reference_contraction", reference_contraction);
  lnt_lua_set_function(L, "verify_contraction", verify_contraction);
  lnt_lua_set_function(L, "sum_error", sum_error);
  lnt_lua_set_integer(L, "most_epilogue_steps", LNT_MOST_EPILOGUE_STEPS);
  lnt_lua_set_integer(L, "peak_ratio", LNT_PEAK_RATIO);
}
