/* Grouping a contraction, and verifying its result. */
#include "bind/layout.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "runtime/cpu/verify.h"

static const char *const group_names[LNT_GROUP_COUNT] = {"m", "n", "k", "batch"};

static void set_integer(lua_State *L, const char *key, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static void set_number(lua_State *L, const char *key, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static void push_grouping(lua_State *L, const lnt_contraction *contraction) {
  lua_newtable(L);
  set_string(L, "scalar_type", lnt_type_name(contraction->grouped.scalar_type));
  for (int group = 0; group < LNT_GROUP_COUNT; group++)
    set_integer(L, group_names[group], lnt_contraction_size(contraction, (lnt_index_group)group));

  lua_newtable(L);
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    lnt_lua_push_composed(L, &contraction->grouped.layouts[role]);
    lua_setfield(L, -2, lnt_operand_names[role]);
  }
  lua_setfield(L, -2, "grouped");

  lua_newtable(L);
  for (int group = 0; group < LNT_GROUP_COUNT; group++)
    set_string(L, group_names[group], contraction->groups[group]);
  for (int role = 0; role <= LNT_OPERAND_OUT; role++)
    set_string(L, lnt_operand_names[role], contraction->einsum.indices[role]);
  lua_setfield(L, -2, "indices");

  lua_newtable(L);
  for (int letter = 'A'; letter <= 'z'; letter++)
    if (contraction->extents[letter] >= 0)
      set_integer(L, (char[]){(char)letter, '\0'}, contraction->extents[letter]);
  lua_setfield(L, -2, "extents");
}

/* contraction(text, a, b, out?, c?) -> grouping, out's type, out's layout */
static int contraction_group(lua_State *L) {
  const char *text = lnt_lua_string(L, 1, "the einsum");
  lnt_composed layouts[LNT_OPERAND_COUNT];
  lnt_operand operands[LNT_OPERAND_COUNT] = {0};
  const lnt_operand *given[LNT_OPERAND_COUNT] = {0};
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    if (lua_isnoneornil(L, 2 + role))
      continue;
    lnt_lua_keys(L, 2 + role, lnt_operand_names[role], (const char *[]){"type", "layout", NULL});
    lua_getfield(L, 2 + role, "type");
    operands[role].type = lnt_lua_type(L, -1, "einsum: type");
    if (lua_getfield(L, 2 + role, "layout") != LUA_TNIL) {
      lnt_lua_composed(L, -1, lnt_operand_names[role], &layouts[role]);
      operands[role].layout = &layouts[role];
    }
    lua_pop(L, 2);
    given[role] = &operands[role];
  }

  lnt_contraction contraction;
  lnt_error err;
  lnt_lua_check(L, lnt_contraction_init(&contraction, text, given, &err), &err);
  push_grouping(L, &contraction);
  lua_pushstring(L, lnt_type_name(contraction.grouped.types[LNT_OPERAND_OUT]));
  lnt_lua_push_composed(L, &contraction.layouts[LNT_OPERAND_OUT]);
  return 3;
}

static void push_verdict(lua_State *L, const lnt_verdict *verdict, const lnt_grouped *grouped) {
  lua_newtable(L);
  set_integer(L, "checked", verdict->checked);
  set_integer(L, "wrong", verdict->wrong);
  set_number(L, "error", verdict->error);
  if (verdict->wrong == 0)
    return;
  lua_newtable(L);
  set_integer(L, "m", verdict->m);
  set_integer(L, "n", verdict->n);
  set_integer(L, "batch", verdict->batch);
  set_number(L, "tolerance", verdict->tolerance);
  lnt_lua_push_scalar(L, grouped->types[LNT_OPERAND_OUT], verdict->got);
  lua_setfield(L, -2, "got");
  lnt_lua_push_scalar(L, grouped->scalar_type, verdict->expected);
  lua_setfield(L, -2, "expected");
  lua_setfield(L, -2, "first_wrong");
}

/* The value that a launch would pass: checked, and rounded to the scalar type. */
static lnt_scalar scalar_argument(lua_State *L, int index, const char *what, lnt_type type) {
  char element[LNT_MAX_TYPE_BYTES];
  lnt_lua_encode(L, index, what, type, element);
  return lnt_scalar_load(type, element);
}

/* verify(text, a, b, out, c?, alpha, beta, samples, seed, edges) -> verdict */
static int contraction_verify(lua_State *L) {
  const char *text = lnt_lua_string(L, 1, "verify: the einsum");
  lnt_contraction contraction;
  lnt_contraction_data data = {.grouped = &contraction.grouped};
  lnt_operand operands[LNT_OPERAND_COUNT];
  const lnt_operand *given[LNT_OPERAND_COUNT] = {0};
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    if (role == LNT_OPERAND_C && lua_isnoneornil(L, 2 + role))
      continue;
    const lnt_tensor *tensor = lnt_lua_tensor(L, 2 + role, lnt_operand_names[role]);
    if (lnt_device_describe(tensor->device)->kind != LNT_DEVICE_CPU)
      lnt_lua_raise(L, "verify: %s must be on the CPU", lnt_operand_names[role]);
    operands[role] = (lnt_operand){tensor->type, &tensor->layout};
    given[role] = &operands[role];
    data.tensors[role] = lnt_tensor_pointer(tensor);
  }
  lnt_error err;
  lnt_lua_check(L, lnt_contraction_init(&contraction, text, given, &err), &err);

  data.alpha = scalar_argument(L, 6, "verify: alpha", contraction.grouped.scalar_type);
  data.beta = scalar_argument(L, 7, "verify: beta", contraction.grouped.scalar_type);
  if (!given[LNT_OPERAND_C] && (data.beta.real != 0 || data.beta.imaginary != 0))
    lnt_lua_raise(L, "verify: beta is not 0, so c is needed");
  const lnt_verify_options options = {.samples = lnt_lua_integer(L, 8, "verify: samples"),
                                      .seed = lnt_lua_integer(L, 9, "verify: seed"),
                                      .edges = lua_toboolean(L, 10)};
  if (options.samples < 0)
    lnt_lua_expected(L, 8, "verify: samples", "an integer of at least 0");

  lnt_verdict verdict;
  lnt_lua_check(L, lnt_verify(&verdict, &data, &options, &err), &err);
  push_verdict(L, &verdict, &contraction.grouped);
  return 1;
}

void lnt_lua_open_contraction(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"contraction", contraction_group}, {"verify", contraction_verify}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
