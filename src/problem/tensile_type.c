/* Reads a ProblemType: applies its defaults, derives its indices, checks them and names it. */
#include "problem/tensile.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { A = LNT_TENSILE_A, B = LNT_TENSILE_B, C = LNT_TENSILE_C, MOST = LNT_TENSILE_MAX_INDICES };

static const struct {
  const char *indices, *conjugate, *mirrored, *constant_strides, *pads;
} keys[2] = {
    {"IndexAssignmentsA", "ComplexConjugateA", "MirrorDimsA", "SetConstStrideA", "ZeroPadA"},
    {"IndexAssignmentsB", "ComplexConjugateB", "MirrorDimsB", "SetConstStrideB", "ZeroPadB"}};

static bool is_gemm(const lnt_node *map) {
  const lnt_node *node = lnt_node_find(map, "OperationType");
  if (!node || lnt_node_is(node, "GEMM") || lnt_node_is(node, "TensorContraction"))
    return !node || lnt_node_is(node, "GEMM");
  if (node->kind == LNT_NODE_TEXT &&
      strncasecmp(node->text, "Convolution", strlen("Convolution")) == 0)
    lnt_node_refuse(node, LNT_EINVALID,
                    "OperationType %.60s is not supported: write it as a TensorContraction "
                    "with ZeroPadA, or use lt.conv",
                    node->text);
  lnt_node_expected(node, "OperationType", "GEMM or TensorContraction");
}

/* ---- Indices ---- */

static lnt_tensile_list counting_from(const lnt_node *map, int first, int count) {
  int64_t *values = lnt_node_keep(map, NULL, (size_t)count * sizeof *values);
  for (int i = 0; i < count; i++)
    values[i] = first + i;
  return (lnt_tensile_list){values, count};
}

static const lnt_node *find_required(const lnt_node *map, const char *key) {
  const lnt_node *node = lnt_node_find(map, key);
  if (!node)
    lnt_node_refuse(map, LNT_EINVALID, "a TensorContraction needs %s", key);
  return node;
}

static lnt_tensile_list read_distinct_indices(const lnt_node *node, const char *key) {
  const lnt_tensile_list list = lnt_node_integers(node, key, MOST);
  for (int i = 0; i < list.count; i++) {
    const int64_t index = list.values[i];
    if (index < 0 || index >= MOST)
      lnt_node_refuse(node, LNT_ELIMIT,
                      "%s has index %" PRId64 ": the limit is indices from 0 to %d", key, index,
                      MOST - 1);
    if (lnt_tensile_find(list, index) != i)
      lnt_node_refuse(node, LNT_EINVALID, "index %" PRId64 " is repeated in %s %s", index, key,
                      lnt_tensile_show_list(list).text);
  }
  return list;
}

static int indices_of_c(const lnt_tensile_model *model) {
  if (model->type.is_gemm)
    return model->batched ? 3 : 2;
  const lnt_node *node = find_required(model->map, "NumIndicesC");
  if (node->kind != LNT_NODE_INTEGER || node->integer < 0 || node->integer > MOST)
    lnt_node_expected(node, "NumIndicesC", "an integer from 0 to 18");
  return (int)node->integer;
}

/* A GEMM sums the index after C's. Its A is [0, summed], its B [summed, 1], and its batch is 2. */
static lnt_tensile_list indices_of_input(const lnt_tensile_model *model, int input) {
  const bool transposed = model->transposed[input];
  if (!model->type.is_gemm)
    return read_distinct_indices(find_required(model->map, keys[input].indices),
                                 keys[input].indices);
  const int summed = model->type.indices[C].count;
  const int64_t plain[2][2] = {{0, summed}, {summed, 1}};
  const int64_t indices[] = {plain[input][transposed], plain[input][!transposed], 2};
  return (lnt_tensile_list){lnt_node_keep(model->map, indices, sizeof indices), summed};
}

static void read_indices(lnt_tensile_model *model) {
  lnt_tensile_problem_type *type = &model->type;
  type->total_indices = indices_of_c(model);
  type->indices[C] = type->indices[LNT_TENSILE_D] =
      counting_from(model->map, 0, type->total_indices);
  for (int input = A; input <= B; input++) {
    const lnt_tensile_list indices = type->indices[input] = indices_of_input(model, input);
    for (int i = 0; i < indices.count; i++)
      if (indices.values[i] >= type->total_indices)
        type->total_indices = (int)indices.values[i] + 1;
  }
  model->raw = (lnt_tensile_type){.size = sizeof model->raw,
                                  .is_gemm = type->is_gemm,
                                  .total_indices = type->total_indices,
                                  .indices_c = type->indices[C].count,
                                  .assignments = {type->indices[A], type->indices[B]},
                                  .assignments_ld = counting_from(model->map, type->total_indices,
                                                                  LNT_TENSILE_LEADING_DIMENSIONS)};
}

static bool has(const lnt_tensile_model *model, int tensor, int64_t index) {
  return lnt_tensile_find(model->type.indices[tensor], index) >= 0;
}

static bool is_summed(const lnt_tensile_model *model, int64_t index) {
  return has(model, A, index) && !has(model, C, index);
}

static void check_roles(const lnt_tensile_model *model) {
  int free_indices = 0;
  for (int index = 0; index < model->type.total_indices; index++) {
    const int inputs = has(model, A, index) + has(model, B, index);
    if (inputs == 0)
      lnt_node_refuse(model->map, LNT_EINVALID,
                      "index %d is unused: neither IndexAssignmentsA nor IndexAssignmentsB has it",
                      index);
    if (inputs == 1 && !has(model, C, index))
      lnt_node_refuse(model->map, LNT_EINVALID, "index %d is summed, so %s must have it too", index,
                      keys[has(model, A, index) ? B : A].indices);
    free_indices += inputs == 1;
  }
  if (!lnt_node_flag(model->map, "AllowNoFreeDims", false) && free_indices < 2)
    lnt_node_refuse(model->map, LNT_EINVALID,
                    "the ProblemType needs two free indices, or AllowNoFreeDims, but has %d",
                    free_indices);
}

/* ---- What each input adds ---- */

static lnt_tensile_list read_mirrors(const lnt_tensile_model *model, const char *key) {
  const lnt_node *node = lnt_node_find_list(model->map, key);
  const lnt_tensile_list mirrored = read_distinct_indices(node, key);
  for (int i = 0; i < mirrored.count; i++)
    if (!is_summed(model, mirrored.values[i]))
      lnt_node_refuse(node, LNT_EINVALID, "%s: %" PRId64 " is not a summed index", key,
                      mirrored.values[i]);
  return mirrored;
}

/* An entry is a list of `count` values, which `form` names. */
static const int64_t *read_entry(const lnt_node *entry, const char *key, int count,
                                 const char *form) {
  if (entry->kind != LNT_NODE_LIST || entry->count != count)
    lnt_node_refuse(entry, LNT_EINVALID, "each entry of %s must be %s", key, form);
  return lnt_node_integers(entry, key, count).values;
}

const int64_t *lnt_tensile_read_constant_stride(const lnt_node *entry, const char *key) {
  const int64_t *pair = read_entry(entry, key, 2, "[index, stride]");
  if (pair[1] < -1)
    lnt_node_refuse(entry, LNT_EINVALID, "%s: the stride %" PRId64 " is negative", key, pair[1]);
  return pair;
}

static void read_constant_strides(lnt_tensile_model *model, int input) {
  const char *key = keys[input].constant_strides;
  const lnt_tensile_list indices = model->type.indices[input];
  const lnt_node *list = lnt_node_find_list(model->map, key);
  int64_t *strides = model->constant_strides[input];
  for (int i = 0; i < MOST; i++)
    strides[i] = -1;
  for (int i = 0; i < list->count; i++) {
    const int64_t *pair = lnt_tensile_read_constant_stride(list->items[i], key);
    const int dimension = lnt_tensile_find(indices, pair[0]);
    if (dimension < 0)
      lnt_node_refuse(list->items[i], LNT_EINVALID, "%s: index %" PRId64 " is not in %s %s", key,
                      pair[0], keys[input].indices, lnt_tensile_show_list(indices).text);
    if (strides[dimension] != -1 && strides[dimension] != pair[1])
      lnt_node_refuse(list->items[i], LNT_EINVALID, "%s gives index %" PRId64 " two strides", key,
                      pair[0]);
    strides[dimension] = pair[1];
  }
}

static lnt_tensile_pads read_pads(const lnt_tensile_model *model, int input) {
  const char *key = keys[input].pads;
  const lnt_node *list = lnt_node_find_list(model->map, key);
  lnt_tensile_pad *pads = lnt_node_keep(list, NULL, (size_t)list->count * sizeof *pads);
  for (int i = 0; i < list->count; i++) {
    const int64_t *values =
        read_entry(list->items[i], key, 4, "[anchor, summation, padStart, padEnd]");
    const lnt_tensile_pad pad = pads[i] =
        (lnt_tensile_pad){values[0], values[1], values[2], values[3]};
    const char *fault = NULL;
    if (!has(model, input, pad.anchor) || has(model, !input, pad.anchor))
      fault = "the anchor is not a free index of that operand";
    else if (!is_summed(model, pad.summation))
      fault = "the second value is not a summed index";
    else if (pad.start < -1 || pad.end < -1)
      fault = "a pad is negative";
    for (int earlier = 0; earlier < i; earlier++)
      if (pads[earlier].anchor == pad.anchor || pads[earlier].summation == pad.summation)
        fault = "an index is used twice";
    if (fault)
      lnt_node_refuse(list->items[i], LNT_EINVALID, "%s %s: %s", key,
                      lnt_tensile_show_list((lnt_tensile_list){values, 4}).text, fault);
  }
  return (lnt_tensile_pads){pads, list->count};
}

/* ---- The whole type ---- */

static void write_name(lnt_tensile_model *model) {
  const lnt_tensile_problem_type *type = &model->type;
  char buffer[sizeof(lnt_tensile_text)];
  lnt_text name = {buffer, sizeof buffer, 0};
  lnt_text_add(&name, "%s", lnt_tensile_show_type(&model->raw, type).text);
  if (type->converts)
    lnt_text_add(&name, "_%s%s", lnt_tensile_letter(type->stored[A]),
                 lnt_tensile_letter(type->stored[B]));
  lnt_text_add(&name, "_%s", lnt_tensile_letter(type->input));
  if (model->math != LNT_TENSILE_SINGLE)
    lnt_text_add(&name, "_M%s_", lnt_tensile_letter(model->math));
  if (lnt_tensile_is_mixed(type))
    lnt_text_add(&name, "%s%s_", lnt_tensile_letter(type->dest), lnt_tensile_letter(type->compute));
  LNT_TENSILE_SUFFIX(model, "%s%s%s%s%s%s", buffer, type->use_beta ? "B" : "",
                     model->high_precision ? "H" : "",
                     lnt_node_flag(model->map, "UseInitialStridesAB", false) ? "I" : "",
                     lnt_node_flag(model->map, "UseInitialStridesCD", false) ? "Ic" : "",
                     type->strided_batched ? "" : "_GB");
}

lnt_tensile_model lnt_tensile_read_type(const lnt_node *map) {
  lnt_tensile_model model = {.map = lnt_node_map(map, "the ProblemType")};
  model.type.is_gemm = is_gemm(map);
  model.transposed[A] = lnt_node_flag(map, "TransposeA", false);
  model.transposed[B] = lnt_node_flag(map, "TransposeB", true);
  model.type.use_beta = lnt_node_flag(map, "UseBeta", true);
  model.batched = lnt_node_flag(map, "Batched", false);
  model.type.strided_batched = lnt_node_flag(map, "StridedBatched", true);
  model.high_precision = lnt_node_flag(map, "HighPrecisionAccumulate", false);
  lnt_tensile_read_data_types(&model);
  read_indices(&model);
  check_roles(&model);
  for (int input = A; input <= B; input++) {
    model.type.conjugate[input] = lnt_node_flag(map, keys[input].conjugate, false);
    model.type.mirrored[input] = read_mirrors(&model, keys[input].mirrored);
    read_constant_strides(&model, input);
    model.raw.zero_pad[input] = read_pads(&model, input);
  }
  write_name(&model);
  lnt_tensile_read_lite(&model);
  model.raw.name = model.type.name;
  return model;
}
