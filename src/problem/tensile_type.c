/* Reads a ProblemType: applies its defaults, derives its indices, checks them and names it. */
#include "problem/tensile.h"
#include "problem/tensile_text.h"
#include "support/text.h"

#include <inttypes.h>
#include <strings.h>

enum { A = LNT_TENSILE_A, B = LNT_TENSILE_B, MOST = LNT_TENSILE_MAX_INDICES };

/* A model, the storage that it points into, and the flags that only its reading needs. */
typedef struct owned_model {
  lnt_tensile_model model;
  int64_t indices[2][MOST], mirrored[2][MOST], indices_c[MOST];
  int64_t leading[LNT_TENSILE_LEADING_DIMENSIONS];
  lnt_tensile_pad pads[2][MOST];
  char name[LNT_TENSILE_MAX_TEXT], refusal[LNT_TENSILE_MAX_TEXT];
  bool transposed[2], high_precision, initial_strides_ab, initial_strides_cd, allow_no_free;
} owned_model;

static const struct {
  const char *indices, *mirrored, *constant_strides, *pads;
} keys[2] = {{"IndexAssignmentsA", "MirrorDimsA", "SetConstStrideA", "ZeroPadA"},
             {"IndexAssignmentsB", "MirrorDimsB", "SetConstStrideB", "ZeroPadB"}};

static lnt_status read_operation(bool *is_gemm, const lnt_node *map, lnt_error *err) {
  const lnt_node *node;
  LNT_TRY(lnt_node_find(&node, map, "OperationType", err));
  const char *text = !node ? "GEMM" : node->kind == LNT_NODE_TEXT ? node->text : "";
  *is_gemm = strcasecmp(text, "GEMM") == 0;
  if (!node || *is_gemm || strcasecmp(text, "TensorContraction") == 0)
    return LNT_OK;
  if (strncasecmp(text, "Convolution", sizeof "Convolution" - 1) == 0)
    return LNT_NODE_FAIL(node, err, LNT_EINVALID,
                         "OperationType %.60s is not supported: write it as a TensorContraction "
                         "with ZeroPadA, or use lt.conv",
                         text);
  return LNT_NODE_EXPECTED(node, "OperationType", "GEMM or TensorContraction", err);
}

static lnt_status read_flags(owned_model *owned, const lnt_node *map, lnt_error *err) {
  lnt_tensile_problem_type *type = &owned->model.type;
  type->use_beta = type->strided_batched = owned->transposed[B] = true;
  const struct {
    const char *key;
    bool *flag;
  } flags[] = {{"TransposeA", &owned->transposed[A]},
               {"TransposeB", &owned->transposed[B]},
               {"ComplexConjugateA", &type->conjugate[A]},
               {"ComplexConjugateB", &type->conjugate[B]},
               {"UseBeta", &type->use_beta},
               {"Batched", &owned->model.batched},
               {"StridedBatched", &type->strided_batched},
               {"HighPrecisionAccumulate", &owned->high_precision},
               {"UseInitialStridesAB", &owned->initial_strides_ab},
               {"UseInitialStridesCD", &owned->initial_strides_cd},
               {"AllowNoFreeDims", &owned->allow_no_free}};
  for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
    LNT_TRY(lnt_node_find_flag(flags[i].flag, map, flags[i].key, err));
  return LNT_OK;
}

/* ---- Indices ---- */

static void derive_gemm_indices(owned_model *owned) {
  lnt_tensile_problem_type *type = &owned->model.type;
  const int summed = owned->model.batched ? 3 : 2;
  const int64_t plain[2][2] = {{0, summed}, {summed, 1}};
  for (int input = A; input <= B; input++) {
    owned->indices[input][0] = plain[input][owned->transposed[input]];
    owned->indices[input][1] = plain[input][!owned->transposed[input]];
    owned->indices[input][2] = 2;
    type->indices[input].count = summed;
  }
  type->indices[LNT_TENSILE_C].count = summed;
  type->total_indices = summed + 1;
}

static lnt_status find_required(const lnt_node **out, const lnt_node *map, const char *key,
                                lnt_error *err) {
  LNT_TRY(lnt_node_find(out, map, key, err));
  if (!*out)
    return LNT_NODE_FAIL(map, err, LNT_EINVALID, "a TensorContraction needs %s", key);
  return LNT_OK;
}

/* Reads a list of distinct indices into `values`, which `list` points to. */
static lnt_status read_index_list(int64_t *values, lnt_tensile_list *list, const lnt_node *node,
                                  const char *key, lnt_error *err) {
  LNT_TRY(lnt_node_integers(values, &list->count, MOST, node, key, err));
  for (int i = 0; i < list->count; i++) {
    if (values[i] < 0 || values[i] >= MOST)
      return LNT_NODE_FAIL(node, err, LNT_ELIMIT,
                           "%s has index %" PRId64 ": the limit is indices from 0 to %d", key,
                           values[i], MOST - 1);
    if (lnt_tensile_find(*list, values[i]) != i)
      return LNT_NODE_FAIL(node, err, LNT_EINVALID, "index %" PRId64 " is repeated in %s %s",
                           values[i], key, lnt_tensile_show_list(*list).text);
  }
  return LNT_OK;
}

static lnt_status read_contraction_indices(owned_model *owned, const lnt_node *map,
                                           lnt_error *err) {
  lnt_tensile_problem_type *type = &owned->model.type;
  const lnt_node *node;
  LNT_TRY(find_required(&node, map, "NumIndicesC", err));
  if (node->kind != LNT_NODE_INTEGER || node->integer < 0 || node->integer > MOST)
    return LNT_NODE_EXPECTED(node, "NumIndicesC", "an integer from 0 to 18", err);
  type->total_indices = type->indices[LNT_TENSILE_C].count = (int)node->integer;
  for (int input = A; input <= B; input++) {
    LNT_TRY(find_required(&node, map, keys[input].indices, err));
    LNT_TRY(read_index_list(owned->indices[input], &type->indices[input], node, keys[input].indices,
                            err));
    for (int i = 0; i < type->indices[input].count; i++)
      if (owned->indices[input][i] >= type->total_indices)
        type->total_indices = (int)owned->indices[input][i] + 1;
  }
  return LNT_OK;
}

static bool has(const lnt_tensile_problem_type *type, int tensor, int64_t index) {
  return lnt_tensile_find(type->indices[tensor], index) >= 0;
}

static bool is_summed(const lnt_tensile_problem_type *type, int64_t index) {
  return has(type, A, index) && !has(type, LNT_TENSILE_C, index);
}

static lnt_status check_roles(const owned_model *owned, lnt_error *err) {
  const lnt_tensile_problem_type *type = &owned->model.type;
  int free_indices = 0;
  for (int index = 0; index < type->total_indices; index++) {
    const int inputs = has(type, A, index) + has(type, B, index);
    if (inputs == 0)
      return LNT_FAIL(err, LNT_EINVALID,
                      "index %d is unused: neither IndexAssignmentsA nor IndexAssignmentsB has it",
                      index);
    if (inputs == 1 && !has(type, LNT_TENSILE_C, index))
      return LNT_FAIL(err, LNT_EINVALID, "index %d is summed, so %s must have it too", index,
                      keys[has(type, A, index) ? B : A].indices);
    free_indices += inputs == 1;
  }
  if (free_indices < 2 && !owned->allow_no_free)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the ProblemType needs two free indices, or AllowNoFreeDims, but has %d",
                    free_indices);
  return LNT_OK;
}

/* ---- What each input adds ---- */

static lnt_status read_mirrors(owned_model *owned, const lnt_node *map, int input, lnt_error *err) {
  lnt_tensile_list *mirrored = &owned->model.type.mirrored[input];
  const char *key = keys[input].mirrored;
  const lnt_node *node;
  LNT_TRY(lnt_node_find_list(&node, map, key, err));
  LNT_TRY(read_index_list(owned->mirrored[input], mirrored, node, key, err));
  for (int i = 0; i < mirrored->count; i++)
    if (!is_summed(&owned->model.type, mirrored->values[i]))
      return LNT_NODE_FAIL(node, err, LNT_EINVALID, "%s: %" PRId64 " is not a summed index", key,
                           mirrored->values[i]);
  return LNT_OK;
}

/* An entry is a list of `count` values, which `form` names. */
static lnt_status read_entry(int64_t *values, int count, const lnt_node *entry, const char *key,
                             const char *form, lnt_error *err) {
  if (entry->kind != LNT_NODE_LIST || entry->count != count)
    return LNT_NODE_FAIL(entry, err, LNT_EINVALID, "each entry of %s must be %s", key, form);
  return lnt_node_integers(values, &count, count, entry, key, err);
}

lnt_status lnt_tensile_read_constant_stride(int64_t pair[2], const lnt_node *entry, const char *key,
                                            lnt_error *err) {
  LNT_TRY(read_entry(pair, 2, entry, key, "[index, stride]", err));
  if (pair[1] < -1)
    return LNT_NODE_FAIL(entry, err, LNT_EINVALID, "%s: the stride %" PRId64 " is negative", key,
                         pair[1]);
  return LNT_OK;
}

static lnt_status read_constant_stride(owned_model *owned, const lnt_node *entry, int input,
                                       lnt_error *err) {
  const char *key = keys[input].constant_strides;
  int64_t pair[2] = {0};
  LNT_TRY(lnt_tensile_read_constant_stride(pair, entry, key, err));
  const int dimension = lnt_tensile_find(owned->model.type.indices[input], pair[0]);
  if (dimension < 0)
    return LNT_NODE_FAIL(entry, err, LNT_EINVALID, "%s: index %" PRId64 " is not in %s %s", key,
                         pair[0], keys[input].indices,
                         lnt_tensile_show_list(owned->model.type.indices[input]).text);
  int64_t *stride = &owned->model.constant_strides[input][dimension];
  if (*stride != -1 && *stride != pair[1])
    return LNT_NODE_FAIL(entry, err, LNT_EINVALID, "%s gives index %" PRId64 " two strides", key,
                         pair[0]);
  *stride = pair[1];
  return LNT_OK;
}

static lnt_status read_pad(owned_model *owned, const lnt_node *entry, int input, lnt_error *err) {
  const lnt_tensile_problem_type *type = &owned->model.type;
  lnt_tensile_pads *pads = &owned->model.raw.zero_pad[input];
  int64_t values[4] = {0};
  LNT_TRY(
      read_entry(values, 4, entry, keys[input].pads, "[anchor, summation, padStart, padEnd]", err));
  const lnt_tensile_pad pad = {values[0], values[1], values[2], values[3]};
  const char *fault = NULL;
  if (!has(type, input, pad.anchor) || has(type, !input, pad.anchor))
    fault = "the anchor is not a free index of that operand";
  else if (!is_summed(type, pad.summation))
    fault = "the second value is not a summed index";
  else if (pad.start < -1 || pad.end < -1)
    fault = "a pad is negative";
  for (int i = 0; i < pads->count; i++)
    if (pads->entries[i].anchor == pad.anchor || pads->entries[i].summation == pad.summation)
      fault = "an index is used twice";
  if (fault)
    return LNT_NODE_FAIL(entry, err, LNT_EINVALID, "%s %s: %s", keys[input].pads,
                         lnt_tensile_show_list((lnt_tensile_list){values, 4}).text, fault);
  owned->pads[input][pads->count++] = pad; /* Anchors are distinct indices, so there is room. */
  return LNT_OK;
}

static lnt_status read_input(owned_model *owned, const lnt_node *map, int input, lnt_error *err) {
  const lnt_node *list;
  LNT_TRY(read_mirrors(owned, map, input, err));
  LNT_TRY(lnt_node_find_list(&list, map, keys[input].constant_strides, err));
  for (int i = 0; i < list->count; i++)
    LNT_TRY(read_constant_stride(owned, list->items[i], input, err));
  LNT_TRY(lnt_node_find_list(&list, map, keys[input].pads, err));
  for (int i = 0; i < list->count; i++)
    LNT_TRY(read_pad(owned, list->items[i], input, err));
  return LNT_OK;
}

/* ---- The whole type ---- */

static lnt_text write_name(owned_model *owned) {
  const lnt_tensile_problem_type *type = &owned->model.type;
  lnt_text name = {owned->name, sizeof owned->name, 0};
  lnt_text_add(&name, "C");
  for (int index = 0; index < type->indices[LNT_TENSILE_C].count; index++)
    lnt_text_add(&name, "%c", lnt_tensile_index_letter(index));
  for (int input = A; input <= B; input++) {
    lnt_text_add(&name, "_%c", "AB"[input]);
    for (int i = 0; i < type->indices[input].count; i++) {
      const int64_t index = type->indices[input].values[i];
      const bool mirrored = lnt_tensile_find(type->mirrored[input], index) >= 0;
      const char letter = lnt_tensile_index_letter(index);
      lnt_text_add(&name, "%c", mirrored ? letter - 'a' + 'A' : letter);
    }
    lnt_text_add(&name, "%s", type->conjugate[input] ? "C" : "");
  }
  if (type->converts)
    lnt_text_add(&name, "_%s%s", lnt_tensile_letter(type->stored[A]),
                 lnt_tensile_letter(type->stored[B]));
  lnt_text_add(&name, "_%s", lnt_tensile_letter(type->input));
  if (owned->model.math != LNT_TENSILE_SINGLE)
    lnt_text_add(&name, "_M%s_", lnt_tensile_letter(owned->model.math));
  if (lnt_tensile_is_mixed(type))
    lnt_text_add(&name, "%s%s_", lnt_tensile_letter(type->dest), lnt_tensile_letter(type->compute));
  lnt_text_add(&name, "%s%s%s%s%s", type->use_beta ? "B" : "", owned->high_precision ? "H" : "",
               owned->initial_strides_ab ? "I" : "", owned->initial_strides_cd ? "Ic" : "",
               type->strided_batched ? "" : "_GB");
  return name;
}

static void point_into_storage(owned_model *owned) {
  lnt_tensile_model *model = &owned->model;
  model->type.name = model->raw.name = owned->name;
  model->type.refusal = owned->refusal;
  model->type.indices[LNT_TENSILE_C].values = owned->indices_c;
  for (int input = A; input <= B; input++) {
    model->type.indices[input].values = owned->indices[input];
    model->type.mirrored[input].values = owned->mirrored[input];
    model->raw.zero_pad[input].entries = owned->pads[input];
  }
  for (int i = 0; i < MOST; i++) {
    owned->indices_c[i] = i;
    model->constant_strides[A][i] = model->constant_strides[B][i] = -1;
  }
}

static void derive_raw_type(owned_model *owned) {
  const lnt_tensile_problem_type *type = &owned->model.type;
  lnt_tensile_type *raw = &owned->model.raw;
  raw->size = sizeof *raw;
  raw->is_gemm = type->is_gemm;
  raw->total_indices = type->total_indices;
  raw->indices_c = type->indices[LNT_TENSILE_C].count;
  raw->assignments[A] = type->indices[A];
  raw->assignments[B] = type->indices[B];
  for (int i = 0; i < LNT_TENSILE_LEADING_DIMENSIONS; i++)
    owned->leading[i] = type->total_indices + i;
  raw->assignments_ld = (lnt_tensile_list){owned->leading, LNT_TENSILE_LEADING_DIMENSIONS};
}

lnt_status lnt_tensile_read_type(const lnt_tensile_model **out, lnt_arena *arena,
                                 const lnt_node *map, lnt_error *err) {
  LNT_TRY(lnt_node_check_map(map, "the ProblemType", err));
  owned_model *owned = lnt_arena_copy(arena, NULL, sizeof *owned, err);
  if (!owned)
    return LNT_ENOMEM;
  lnt_tensile_problem_type *type = &owned->model.type;
  point_into_storage(owned);
  LNT_TRY(read_operation(&type->is_gemm, map, err));
  LNT_TRY(read_flags(owned, map, err));
  lnt_text refusal = {owned->refusal, sizeof owned->refusal, 0};
  LNT_TRY(lnt_tensile_read_data_types(&owned->model, map, owned->high_precision, &refusal, err));
  if (type->is_gemm)
    derive_gemm_indices(owned);
  else
    LNT_TRY(read_contraction_indices(owned, map, err));
  type->indices[LNT_TENSILE_D] = type->indices[LNT_TENSILE_C];
  LNT_NODE_TRY(map, check_roles(owned, err), err);
  for (int input = A; input <= B; input++)
    LNT_TRY(read_input(owned, map, input, err));
  lnt_text name = write_name(owned);
  LNT_TRY(lnt_tensile_read_lite(&owned->model, map, &name, &refusal, err));
  derive_raw_type(owned);
  *out = &owned->model;
  return LNT_OK;
}
