/* Tensile's data types, and the triples of them that a GEMM may have. */
#include "problem/tensile.h"

#include <strings.h>

enum {
  S = LNT_TENSILE_SINGLE,
  H = LNT_TENSILE_HALF,
  B = LNT_TENSILE_BFLOAT16,
  F8 = LNT_TENSILE_FLOAT8,
  B8 = LNT_TENSILE_BFLOAT8,
  DATA_TYPES = LNT_TENSILE_BFLOAT8_FLOAT8 + 1
};

static const struct {
  const char *letter, *name;
} spellings[DATA_TYPES] = {{"S", "single"},
                           {"D", "double"},
                           {"C", "complexSingle"},
                           {"Z", "complexDouble"},
                           {"H", "half"},
                           {"4xi8", "int8x4"},
                           {"I", "int32"},
                           {"B", "bfloat16"},
                           {"I8", "int8"},
                           {"X", "xfloat32"},
                           {"F8", "float8"},
                           {"B8", "bfloat8"},
                           {"F8B8", "float8Bfloat8"},
                           {"B8F8", "bfloat8Float8"}};

const char *lnt_tensile_letter(lnt_tensile_data data) { return spellings[data].letter; }

static bool spells(const lnt_node *node, int data) {
  if (node->kind != LNT_NODE_TEXT)
    return node->kind == LNT_NODE_INTEGER && node->integer == data;
  return strcasecmp(node->text, spellings[data].letter) == 0 ||
         strcasecmp(node->text, spellings[data].name) == 0 ||
         (data == S && strcasecmp(node->text, "float") == 0);
}

/* Leaves *out as it is if the key is absent. */
static lnt_status find_data(lnt_tensile_data *out, const lnt_node *map, const char *key,
                            lnt_error *err) {
  const lnt_node *node;
  LNT_TRY(lnt_node_find(&node, map, key, err));
  if (!node)
    return LNT_OK;
  for (int data = 0; data < DATA_TYPES; data++)
    if (spells(node, data)) {
      *out = (lnt_tensile_data)data;
      return LNT_OK;
    }
  return LNT_NODE_EXPECTED(node, key,
                           "one of S, D, C, Z, H, 4xi8, I, B, I8, X, F8, B8, F8B8 and B8F8, "
                           "or its name or position",
                           err);
}

bool lnt_tensile_is_mixed(const lnt_tensile_problem_type *type) {
  const int input = type->input, dest = type->dest;
  if (input == LNT_TENSILE_INT8 || input == LNT_TENSILE_INT8X4)
    return dest == LNT_TENSILE_INT32 && type->compute == LNT_TENSILE_INT32;
  if (type->compute != LNT_TENSILE_SINGLE)
    return false;
  if (input == H || input == B)
    return dest == input || dest == S;
  return input >= F8 && (dest == S || dest == H || dest == (input == F8 ? F8 : B8));
}

static bool is_plain(const lnt_tensile_problem_type *type) {
  return type->input <= LNT_TENSILE_HALF && type->dest == type->input &&
         type->compute == type->input;
}

lnt_status lnt_tensile_read_data_types(lnt_tensile_problem_type *type, const lnt_node *map,
                                       bool high_precision, lnt_error *err) {
  const lnt_node *given;
  LNT_TRY(lnt_node_find(&given, map, "DataType", err));
  if (!given)
    return LNT_NODE_FAIL(map, err, LNT_EINVALID, "the ProblemType has no DataType");
  LNT_TRY(find_data(&type->input, map, "DataType", err));
  type->dest = type->input;
  LNT_TRY(find_data(&type->dest, map, "DestDataType", err));
  type->compute = type->dest;
  LNT_TRY(find_data(&type->compute, map, "ComputeDataType", err));
  const int input = type->input;
  if (high_precision && (input == H || input == B) && type->compute == type->input)
    type->compute = LNT_TENSILE_SINGLE;

  if (type->is_gemm && !is_plain(type) && !lnt_tensile_is_mixed(type))
    return LNT_NODE_FAIL(given, err, LNT_EINVALID,
                         "a GEMM cannot have DataType %s, DestDataType %s and ComputeDataType %s%s",
                         lnt_tensile_letter(type->input), lnt_tensile_letter(type->dest),
                         lnt_tensile_letter(type->compute),
                         input == B && !high_precision ? "; set HighPrecisionAccumulate" : "");
  return LNT_OK;
}
