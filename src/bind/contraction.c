/* The Contraction class: making one, describing it, and verifying a result. */
#include "bind/contraction.h"

#include "bind/layout.h"
#include "bind/plan.h"
#include "bind/runtime.h"
#include "bind/scalar.h"
#include "problem/types.h"
#include "runtime/cpu/verify.h"

#define CONTRACTION "lunatile.Contraction"

static const char *const group_names[LNT_GROUP_COUNT] = {"m", "n", "k", "batch"};

lnt_contraction *lnt_lua_new_contraction(lua_State *L) {
  lnt_contraction *contraction = lua_newuserdatauv(L, sizeof *contraction, 0);
  luaL_setmetatable(L, CONTRACTION);
  return contraction;
}

const lnt_contraction *lnt_lua_contraction(lua_State *L, int index) {
  const lnt_contraction *contraction = luaL_testudata(L, index, CONTRACTION);
  if (!contraction)
    lnt_lua_expected(L, index, "the problem", "a contraction");
  return contraction;
}

/* ---- Describing ---- */

static void set_layout(lua_State *L, const char *key, const lnt_composed *layout) {
  lnt_lua_push_composed(L, layout);
  lua_setfield(L, -2, key);
}

static void set_extents(lua_State *L, const int64_t *extents) {
  lua_newtable(L);
  for (int letter = 'A'; letter <= 'z'; letter++)
    if (extents[letter] >= 0)
      lnt_lua_set_integer(L, (char[]){(char)letter, '\0'}, extents[letter]);
  lua_setfield(L, -2, "extents");
}

static void set_input_rules(lua_State *L, const lnt_input_rules inputs[2]) {
  if (inputs[0].conjugate || inputs[1].conjugate) {
    lua_newtable(L);
    for (int role = 0; role < 2; role++)
      lnt_lua_set_boolean(L, lnt_operand_names[role], inputs[role].conjugate);
    lua_setfield(L, -2, "conjugate");
  }
  for (int role = 0; role < 2; role++)
    for (int i = 0; i < inputs[role].pad_count; i++) {
      luaL_getsubtable(L, -1, "padding");
      luaL_getsubtable(L, -1, lnt_operand_names[role]);
      lua_newtable(L);
      set_layout(L, "position", &inputs[role].pads[i].position);
      lnt_lua_set_integer(L, "low", inputs[role].pads[i].low);
      lnt_lua_set_integer(L, "high", inputs[role].pads[i].high);
      lua_rawseti(L, -2, i + 1);
      lua_pop(L, 2);
    }
}

/* contraction:describe() -> grouping, {type=, layout=} by role */
static int contraction_describe(lua_State *L) {
  const lnt_contraction *contraction = lnt_lua_contraction(L, 1);
  const lnt_grouped *grouped = &contraction->grouped;
  lua_newtable(L);
  lnt_lua_set_string(L, "scalar_type", lnt_type_name(grouped->scalar_type));
  for (int group = 0; group < LNT_GROUP_COUNT; group++)
    lnt_lua_set_integer(L, group_names[group],
                        lnt_contraction_size(contraction, (lnt_index_group)group));
  set_extents(L, contraction->extents);
  set_input_rules(L, grouped->inputs);

  lua_newtable(L);
  for (int group = 0; group < LNT_GROUP_COUNT; group++)
    lnt_lua_set_string(L, group_names[group], contraction->groups[group]);
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    lnt_lua_set_string(L, lnt_operand_names[role], contraction->letters[role]);
  lua_setfield(L, -2, "indices");

  lua_newtable(L);
  luaL_getsubtable(L, -2, "grouped");
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    if (role > LNT_OPERAND_C && !grouped->present[role])
      continue;
    set_layout(L, lnt_operand_names[role], &grouped->layouts[role]);
    lua_newtable(L);
    lnt_lua_set_string(L, "type", lnt_type_name(grouped->types[role]));
    set_layout(L, "layout", &contraction->layouts[role]);
    lua_setfield(L, -3, lnt_operand_names[role]);
  }
  lua_pop(L, 1);
  return 2;
}

/* ---- Making ---- */

typedef struct operands {
  lnt_composed layouts[LNT_OPERAND_COUNT];
  lnt_operand values[LNT_OPERAND_COUNT];
  const lnt_operand *given[LNT_OPERAND_COUNT];
} operands;

/* Reads a table of {type=, layout=} by role. Only out may lack a layout. */
static void read_operands(lua_State *L, int table, operands *out) {
  luaL_checktype(L, table, LUA_TTABLE);
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    const int top = lua_gettop(L);
    out->given[role] = NULL;
    if (lua_getfield(L, table, lnt_operand_names[role]) != LUA_TNIL) {
      lua_getfield(L, top + 1, "type");
      out->values[role] = (lnt_operand){lnt_lua_type(L, -1, "einsum: type"), NULL};
      if (lua_getfield(L, top + 1, "layout") != LUA_TNIL || role != LNT_OPERAND_OUT) {
        lnt_lua_composed(L, -1, lnt_operand_names[role], &out->layouts[role]);
        out->values[role].layout = &out->layouts[role];
      }
      out->given[role] = &out->values[role];
    }
    lua_settop(L, top);
  }
}

/* core.contraction(text, operands) */
static int make_einsum(lua_State *L) {
  const char *text = lnt_lua_string(L, 1, "the einsum");
  operands read;
  read_operands(L, 2, &read);
  LNT_LUA_CALL(L, lnt_contraction_init, lnt_lua_new_contraction(L), text, read.given);
  return 1;
}

static int read_spatial_list(lua_State *L, const char *key, int64_t *out) {
  lua_getfield(L, 1, key);
  const int count = lnt_lua_list_length(L, -1, key, LNT_MAX_CONV_RANK);
  for (int i = 0; i < count; i++)
    out[i] = lnt_lua_integer_at(L, -1, i + 1, key);
  return count;
}

/* core.convolution({stride=, padding=, dilation=}, operands) */
static int make_convolution(lua_State *L) {
  operands read;
  read_operands(L, 2, &read);
  lnt_convolution conv = {0};
  read_spatial_list(L, "padding", conv.padding);
  read_spatial_list(L, "dilation", conv.dilation);
  conv.rank = read_spatial_list(L, "stride", conv.stride);
  LNT_LUA_CALL(L, lnt_contraction_init_conv, lnt_lua_new_contraction(L), &conv, read.given);
  return 1;
}

/* contraction:fuse(operands, activation?) -> another */
static int contraction_fuse(lua_State *L) {
  const lnt_contraction *plain = lnt_lua_contraction(L, 1);
  const lnt_activation activation = lnt_activation_named(luaL_optstring(L, 3, NULL));
  operands read;
  read_operands(L, 2, &read);
  lnt_contraction *fused = lnt_lua_new_contraction(L);
  *fused = *plain;
  LNT_LUA_CALL(L, lnt_contraction_fuse, fused, read.given, activation);
  return 1;
}

/* core.einsum_terms(text, layout...) -> {inputs..., output=, extents=} */
static int einsum_terms(lua_State *L) {
  const char *text = lnt_lua_string(L, 1, "the einsum");
  const int count = lua_gettop(L) - 1;
  const lnt_layout *layouts[LNT_MAX_EINSUM_OPERANDS] = {0};
  for (int i = 0; i < count && i < LNT_MAX_EINSUM_OPERANDS; i++)
    layouts[i] = lnt_lua_layout(L, 2 + i, "an operand's layout");
  lnt_einsum einsum;
  lnt_error err;
  const lnt_status status = lnt_einsum_parse(&einsum, text, layouts, count, &err);
  lnt_lua_check(L, lnt_einsum_blame(status, text, &err), &err);
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushstring(L, einsum.inputs[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lnt_lua_set_string(L, "output", einsum.output);
  set_extents(L, einsum.extents);
  return 1;
}

/* core.promote(a, b) */
static int promote(lua_State *L) {
  const lnt_type a = lnt_lua_type(L, 1, "a type"), b = lnt_lua_type(L, 2, "a type");
  lua_pushstring(L, lnt_type_name(lnt_type_promote(a, b)));
  return 1;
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
  lnt_lua_set_integer(L, "m", verdict->m);
  lnt_lua_set_integer(L, "n", verdict->n);
  lnt_lua_set_integer(L, "batch", verdict->batch);
  lnt_lua_set_number(L, "tolerance", verdict->tolerance);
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

static lnt_compute compute_argument(lua_State *L, int index) {
  static const char *const computes[] = {"exact", "tf32", "bf16", "f16", NULL};
  return (lnt_compute)luaL_checkoption(L, index, "exact", computes);
}

/* contraction:verify(tensors, alpha, beta, samples, seed, edges, tiles, compute?) -> verdict. The
 * caller has checked that the tensors, by role, are on the CPU and hold what the contraction
 * reaches. */
static int contraction_verify(lua_State *L) {
  const lnt_grouped *grouped = &lnt_lua_contraction(L, 1)->grouped;
  lnt_contraction_data data = {.grouped = grouped,
                               .alpha =
                                   scalar_argument(L, 3, "verify: alpha", grouped->scalar_type),
                               .beta = scalar_argument(L, 4, "verify: beta", grouped->scalar_type)};
  const lnt_verify_options options = {.samples = lnt_lua_integer(L, 5, "verify: samples"),
                                      .seed = lnt_lua_integer(L, 6, "verify: seed"),
                                      .edges = lua_toboolean(L, 7),
                                      .tiles = lua_toboolean(L, 8),
                                      .compute = compute_argument(L, 9)};
  if (options.samples < 0)
    lnt_lua_expected(L, 5, "verify: samples", "an integer of at least 0");
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    if (lua_getfield(L, 2, lnt_operand_names[role]) != LUA_TNIL)
      data.tensors[role] = lnt_tensor_pointer(lnt_lua_tensor(L, -1, lnt_operand_names[role]));
    else if (role == LNT_OPERAND_C && (data.beta.real != 0 || data.beta.imaginary != 0))
      lnt_lua_raise(L, "verify: beta is not 0, so c is needed");

  lnt_verdict verdict;
  LNT_LUA_WAIT(L, lnt_verify, &verdict, &data, &options);
  push_verdict(L, &verdict, grouped);
  return 1;
}

/* contraction:sum_error(sum, norm, magnitude, compute?) -> likely, worst */
static int contraction_sum_error(lua_State *L) {
  const lnt_arithmetic arithmetic =
      lnt_arithmetic_of(&lnt_lua_contraction(L, 1)->grouped, compute_argument(L, 5));
  const lnt_sum_sizes sizes = {luaL_checknumber(L, 2), luaL_checknumber(L, 3),
                               luaL_checknumber(L, 4)};
  lua_pushnumber(L, lnt_likely_error(&arithmetic, sizes));
  lua_pushnumber(L, lnt_worst_error(&arithmetic, sizes));
  return 2;
}

/* core.precision(type) -> epsilon, smallest, largest */
static int precision(lua_State *L) {
  const lnt_type type = lnt_lua_type(L, 1, "a type");
  lua_pushnumber(L, lnt_type_kind(type) == LNT_KIND_INTEGER ? 0 : lnt_type_epsilon(type));
  lua_pushnumber(L, lnt_traits(type)->smallest);
  lua_pushnumber(L, lnt_traits(type)->most);
  return 3;
}

void lnt_lua_open_contraction(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"contraction", make_einsum},   {"convolution", make_convolution},
      {"einsum_terms", einsum_terms}, {"precision", precision},
      {"promote", promote},           {NULL, NULL}};
  static const lnt_lua_function methods[] = {{"describe", contraction_describe, 0},
                                             {"fuse", contraction_fuse, 2},
                                             {"sum_error", contraction_sum_error, 4},
                                             {"verify", contraction_verify, 8},
                                             {0}};
  luaL_setfuncs(L, functions, 0);
  lnt_lua_set_integer(L, "peak_ratio", LNT_PEAK_RATIO);
  lnt_lua_open_recall(L);
  lnt_lua_class(L, "Contraction", methods, (const luaL_Reg[]){{NULL, NULL}});
}
