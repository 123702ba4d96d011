/* Tensile's data types, the keys that give them, and the triples of them that a GEMM may have. */
#include "problem/tensile.h"
#include "problem/types.h"

#include <inttypes.h>

enum {
  S = LNT_TENSILE_SINGLE,
  H = LNT_TENSILE_HALF,
  B = LNT_TENSILE_BFLOAT16,
  I8 = LNT_TENSILE_INT8,
  I32 = LNT_TENSILE_INT32,
  X = LNT_TENSILE_XFLOAT32,
  F8 = LNT_TENSILE_FLOAT8,
  F8N = LNT_TENSILE_FLOAT8_FNUZ,
  DATA_TYPES = LNT_TENSILE_INT4 + 1
};

/* `element` is for the types that Lunatile has, other than pairs. */
static const struct {
  const char *letter, *name, *other_name;
  lnt_type element;
} spellings[DATA_TYPES] = {{"S", "single", "float", LNT_F32},
                           {"D", "double", NULL, LNT_F64},
                           {"C", "complexSingle", "complexFloat", LNT_C64},
                           {"Z", "complexDouble", NULL, LNT_C128},
                           {"H", "half", NULL, LNT_F16},
                           {"4xi8", "int8x4", NULL, LNT_I8},
                           {"I", "int32", NULL, LNT_I32},
                           {"B", "bfloat16", NULL, LNT_BF16},
                           {"I8", "int8", NULL, LNT_I8},
                           {"X", "xfloat32", NULL, LNT_F32},
                           {"F8", "float8", NULL, LNT_E4M3},
                           {"B8", "bfloat8", NULL, LNT_E5M2},
                           {.letter = "F8B8", .name = "float8Bfloat8"},
                           {.letter = "B8F8", .name = "bfloat8Float8"},
                           {"F8N", "float8_fnuz", NULL, LNT_E4M3},
                           {"B8N", "bfloat8_fnuz", NULL, LNT_E5M2},
                           {.letter = "F8B8N", .name = "float8Bfloat8_fnuz"},
                           {.letter = "B8F8N", .name = "bfloat8Float8_fnuz"},
                           {.letter = "F6", .name = "float6"},
                           {.letter = "B6", .name = "bfloat6"},
                           {.letter = "F4", .name = "float4"},
                           {.letter = "I4", .name = "int4"}};

const char *lnt_tensile_letter(lnt_tensile_data data) { return spellings[data].letter; }

/* The 8-bit floats come in two runs of four, in the order F8, B8, F8B8, B8F8. This is the first of
 * the type's run, or 0 for any other type. */
static int run_of(int data) { return data < F8 || data >= F8N + 4 ? 0 : data < F8N ? F8 : F8N; }

bool lnt_tensile_is_fnuz(lnt_tensile_data data) { return run_of(data) == F8N; }

bool lnt_tensile_is_pair(lnt_tensile_data data) {
  return run_of(data) && (int)data - run_of(data) >= 2;
}

lnt_tensile_data lnt_tensile_half(lnt_tensile_data data, int input) {
  const int run = run_of(data);
  return lnt_tensile_is_pair(data) ? (lnt_tensile_data)(run + ((int)data - run + input) % 2) : data;
}

lnt_type lnt_tensile_element(lnt_tensile_data data) {
  return spellings[lnt_tensile_half(data, LNT_TENSILE_A)].element;
}

/* ---- Reading one ---- */

static bool spells(const lnt_node *node, int data) {
  if (node->kind != LNT_NODE_TEXT)
    return node->kind == LNT_NODE_INTEGER && node->integer == data && data < F8N;
  return lnt_node_is(node, spellings[data].letter) || lnt_node_is(node, spellings[data].name) ||
         (spellings[data].other_name && lnt_node_is(node, spellings[data].other_name));
}

lnt_tensile_data lnt_tensile_read_data(const lnt_node *node, const char *key, bool is_lite) {
  if (is_lite && node->kind == LNT_NODE_INTEGER && node->integer >= X)
    lnt_node_refuse(node, LNT_EINVALID,
                    "%s %" PRId64 " is ambiguous, since TensileLite's versions number the "
                    "types from 9 on differently: write its letter",
                    key, node->integer);
  for (int data = 0; data < DATA_TYPES; data++)
    if (spells(node, data))
      return (lnt_tensile_data)data;
  lnt_node_expected(node, key,
                    "one of S, D, C, Z, H, 4xi8, I, B, I8, X, F8, B8, F8B8, B8F8, F8N, B8N, "
                    "F8B8N and B8F8N, or its name or position");
}

bool lnt_tensile_refuse_lacking(lnt_tensile_model *model, const char *key, lnt_tensile_data data) {
  if (data >= LNT_TENSILE_FLOAT6)
    LNT_TENSILE_REFUSAL(model, "%s %s is not supported: no type has under 8 bits", key,
                        lnt_tensile_letter(data));
  return data >= LNT_TENSILE_FLOAT6;
}

/* ---- Triples ---- */

bool lnt_tensile_is_mixed(const lnt_tensile_problem_type *type) {
  const int input = type->input, dest = type->dest, compute = type->compute;
  if (compute == I32)
    return (input == I8 && dest == I8) ||
           ((input == I8 || input == LNT_TENSILE_INT8X4) && dest == I32);
  if (compute != S)
    return false;
  if (input == I8)
    return dest == I8 || dest == I32 || dest == H || dest == B;
  if (input == H)
    return dest == S || dest == H || dest == F8 || dest == F8N;
  const int run = run_of(input);
  return (input == B || input >= F8) &&
         (dest == S || dest == H || dest == B || (run && (dest == run || dest == run + 1)));
}

static bool is_plain(const lnt_tensile_problem_type *type) {
  return type->input <= LNT_TENSILE_HALF && type->dest == type->input &&
         type->compute == type->input;
}

/* ---- A ProblemType's ---- */

/* Whether it has a key that only TensileLite has. */
static bool is_lite(const lnt_node *map) {
  static const char *const keys[] = {"UseBias",   "Activation",   "UseScaleAB",  "DataTypeA",
                                     "DataTypeB", "MacDataTypeA", "MacDataTypeB"};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    if (lnt_node_find(map, keys[i]))
      return true;
  return false;
}

static lnt_tensile_data find_data(lnt_tensile_model *model, const char *key,
                                  lnt_tensile_data by_default) {
  const lnt_node *node = lnt_node_find(model->map, key);
  if (!node)
    return by_default;
  const lnt_tensile_data data = lnt_tensile_read_data(node, key, is_lite(model->map));
  lnt_tensile_refuse_lacking(model, key, data);
  return data;
}

static const char *rounding_to(int data) {
  return data == X ? "tf32" : data == H ? "f16" : data == B ? "bf16" : NULL;
}

/* An input lies in memory as `stored`, and is converted to `product` to be multiplied. */
static void convert_input(lnt_tensile_model *model, int input, lnt_tensile_data product) {
  const lnt_tensile_data stored = model->type.stored[input];
  const lnt_type from = lnt_tensile_element(stored), to = lnt_tensile_element(product);
  const bool packed = stored == LNT_TENSILE_INT8X4 || product == LNT_TENSILE_INT8X4;
  if (stored == product || (!packed && (from == to || lnt_type_promote(from, to) == to)))
    return;
  if (rounding_to(product) && lnt_type_kind(from) == LNT_KIND_FLOAT)
    model->type.rounding = rounding_to(product);
  else
    LNT_TENSILE_REFUSAL(model, "DataType%c %s is not supported: inputs cannot be rounded to %s",
                        'A' + input, lnt_tensile_letter(stored), lnt_tensile_letter(product));
}

/* MacDataTypeA and B replace the halves of DataType, and DataTypeA and B default to them. */
static void read_inputs(lnt_tensile_model *model) {
  static const char *const product_keys[] = {"MacDataTypeA", "MacDataTypeB"};
  static const char *const stored_keys[] = {"DataTypeA", "DataTypeB"};
  lnt_tensile_problem_type *type = &model->type;
  lnt_tensile_data products[2];
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
    products[input] = lnt_tensile_half(find_data(model, product_keys[input], type->input), input);
    type->stored[input] =
        lnt_tensile_half(find_data(model, stored_keys[input], products[input]), input);
  }
  const int a = products[LNT_TENSILE_A], b = products[LNT_TENSILE_B];
  const bool is_pair = a != b && run_of(a) && run_of(a) == run_of(b), lacks_one = type->refusal;
  type->input = (lnt_tensile_data)(is_pair ? a + 2 : a);
  type->rounding = a == X ? rounding_to(X) : NULL;
  if (a != b && !is_pair && !lacks_one)
    LNT_TENSILE_REFUSAL(model, "MacDataTypeA %s with MacDataTypeB %s is not supported",
                        spellings[a].letter, spellings[b].letter);
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
    type->converts |= type->stored[input] != lnt_tensile_half(type->input, input);
    if (!lacks_one)
      convert_input(model, input, products[input]);
  }
}

/* It applies only to single precision. Whichever of 9 and 10 a version calls X, it means X here. */
static void read_math(lnt_tensile_model *model) {
  const lnt_node *node = lnt_node_find(model->map, "F32XdlMathOp");
  if (!node || model->type.input != LNT_TENSILE_SINGLE)
    return;
  const bool is_x =
      node->kind == LNT_NODE_INTEGER && (node->integer == X || node->integer == X + 1);
  model->math = is_x ? LNT_TENSILE_XFLOAT32 : lnt_tensile_read_data(node, "F32XdlMathOp", true);
  model->type.rounding = rounding_to(model->math);
  if (model->math != LNT_TENSILE_SINGLE && !model->type.rounding)
    LNT_TENSILE_REFUSAL(model, "F32XdlMathOp %s is not supported", lnt_tensile_letter(model->math));
}

void lnt_tensile_read_data_types(lnt_tensile_model *model) {
  lnt_tensile_problem_type *type = &model->type;
  const lnt_node *given = lnt_node_find(model->map, "DataType");
  if (!given)
    lnt_node_refuse(model->map, LNT_EINVALID, "the ProblemType has no DataType");
  type->input = find_data(model, "DataType", LNT_TENSILE_SINGLE);
  type->dest = find_data(model, "DestDataType", type->input);
  type->compute = find_data(model, "ComputeDataType", type->dest);
  read_inputs(model);
  read_math(model);
  const int input = type->input;
  if (model->high_precision && (input == H || input == B || input == I8) &&
      type->compute == type->input)
    type->compute = input == I8 ? LNT_TENSILE_INT32 : LNT_TENSILE_SINGLE;

  if (type->is_gemm && !type->refusal && !is_plain(type) && !lnt_tensile_is_mixed(type))
    lnt_node_refuse(given, LNT_EINVALID,
                    "a GEMM cannot have DataType %s, DestDataType %s and ComputeDataType %s%s",
                    lnt_tensile_letter(type->input), lnt_tensile_letter(type->dest),
                    lnt_tensile_letter(type->compute),
                    input == B && !model->high_precision ? "; set HighPrecisionAccumulate" : "");
}
