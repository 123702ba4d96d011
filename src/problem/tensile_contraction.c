/* A Tensile problem as a contraction. */
#include "problem/contraction.h"
#include "problem/tensile.h"
#include "support/integer.h"
#include "support/text.h"

#include <stdlib.h>

/* A 4xi8 element is four i8 that are multiplied in pairs and summed: one more summed index. */
enum { LANES = 4, MOST = LNT_TENSILE_MAX_INDICES + 1 };

typedef struct operand_storage {
  int indices[MOST];
  int64_t strides[MOST];
  lnt_zero_pad pads[MOST];
} operand_storage;

static lnt_type element_type(const lnt_tensile_problem_type *type, int tensor) {
  return lnt_tensile_element(tensor > LNT_TENSILE_B ? type->dest
                             : type->converts       ? type->stored[tensor]
                                                    : lnt_tensile_half(type->input, tensor));
}

static lnt_status scale(int64_t *out, int64_t value, int factor, lnt_error *err) {
  if (__builtin_mul_overflow(value, factor, out))
    return LNT_FAIL(err, LNT_EOVERFLOW, "%" PRId64 " elements of 4xi8 overflow 64 bits", value);
  return LNT_OK;
}

static lnt_status describe(lnt_strided_operand *operand, operand_storage *storage,
                           const lnt_tensile_problem *problem, int tensor, lnt_error *err) {
  const lnt_tensile_problem_type *type = problem->type;
  const bool is_input = tensor <= LNT_TENSILE_B;
  const int lanes = is_input && type->input == LNT_TENSILE_INT8X4 ? LANES : 1;
  *operand = (lnt_strided_operand){.type = element_type(type, tensor),
                                   .indices = storage->indices,
                                   .strides = storage->strides,
                                   .pads = storage->pads};
  if (lanes > 1) {
    storage->indices[0] = type->total_indices;
    storage->strides[operand->rank++] = 1;
  }
  for (int i = 0; i < type->indices[tensor].count; i++, operand->rank++) {
    storage->indices[operand->rank] = (int)type->indices[tensor].values[i];
    LNT_TRY(
        scale(&storage->strides[operand->rank], problem->strides[tensor].values[i], lanes, err));
  }
  if (!is_input)
    return LNT_OK;

  operand->conjugate = type->conjugate[tensor];
  for (int i = 0; i < type->mirrored[tensor].count; i++)
    operand->mirrored |= UINT64_C(1) << type->mirrored[tensor].values[i];
  operand->pad_count = problem->zero_pad[tensor].count;
  for (int i = 0; i < operand->pad_count; i++) {
    const lnt_tensile_pad given = problem->zero_pad[tensor].entries[i];
    lnt_zero_pad *pad = &storage->pads[i];
    *pad = (lnt_zero_pad){.anchor = (int)given.anchor, .summation = (int)given.summation};
    LNT_TRY(scale(&pad->start, given.start, lanes, err));
    LNT_TRY(scale(&pad->end, given.end, lanes, err));
  }
  return LNT_OK;
}

/* A GEMM's side tensor, with a mode for each of D's. */
static lnt_status side_layout(lnt_composed *out, const lnt_tensile_problem *problem,
                              lnt_tensile_side side, int64_t batch_stride, lnt_error *err) {
  int64_t extents[] = {1, 1, 1}, strides[] = {0, 0, 0};
  const int index = side == LNT_TENSILE_ALONG_N;
  if (side != LNT_TENSILE_SCALAR)
    extents[index] = problem->sizes.values[index], strides[index] = 1;
  if (batch_stride > 0 && batch_stride < extents[index])
    return LNT_FAIL(err, LNT_EINVALID,
                    "SetConstStrideBias %" PRId64 " is less than the bias's length, %" PRId64,
                    batch_stride, extents[index]);
  if (batch_stride != 0) {
    extents[2] = problem->sizes.values[2];
    strides[2] = batch_stride > 0 ? batch_stride : extents[index];
  }
  out->stages = 0;
  return lnt_layout_flat(&out->inner, problem->type->indices[LNT_TENSILE_D].count, extents, strides,
                         err);
}

static lnt_status add_epilogue(lnt_contraction *contraction, const lnt_tensile_problem *problem,
                               lnt_error *err) {
  const lnt_tensile_problem_type *type = problem->type;
  const lnt_tensile_side sides[] = {type->scale[LNT_TENSILE_A], type->scale[LNT_TENSILE_B],
                                    type->bias};
  lnt_composed layouts[3];
  lnt_operand operands[3];
  const lnt_operand *given[LNT_OPERAND_COUNT] = {0};
  for (int i = 0; i < 3; i++) {
    const int role = LNT_OPERAND_SCALE_A + i;
    const bool is_bias = role == LNT_OPERAND_BIAS;
    if (!sides[i])
      continue;
    LNT_TRY(side_layout(&layouts[i], problem, sides[i], is_bias ? type->bias_stride : 0, err));
    operands[i] =
        (lnt_operand){lnt_tensile_element(is_bias ? type->bias_data : type->compute), &layouts[i]};
    given[role] = &operands[i];
  }
  if (type->is_gemm && type->compute == LNT_TENSILE_SINGLE)
    contraction->grouped.integers = LNT_INTEGERS_QUANTISED;
  else if (type->compute == LNT_TENSILE_INT32 && (sides[0] || sides[1]))
    contraction->grouped.integers = LNT_INTEGERS_EXACT;
  return lnt_contraction_fuse(contraction, given, lnt_activation_named(type->activation), err);
}

static bool is_double(lnt_type type) { return type == LNT_F64 || type == LNT_C128; }

static lnt_status convert(lnt_contraction *contraction, const lnt_tensile_problem *problem,
                          lnt_error *err) {
  const lnt_tensile_problem_type *type = problem->type;
  if (type->refusal)
    return LNT_FAIL(err, LNT_EINVALID, "%s", type->refusal);
  if (type->dest == LNT_TENSILE_INT8X4 || lnt_tensile_is_pair(type->dest))
    return LNT_FAIL(err, LNT_EINVALID, "%s describes only inputs: set DestDataType",
                    lnt_tensile_letter(type->dest));
  LNT_TRY(lnt_tensile_check_pads_given(problem->zero_pad, err));

  static const int tensors[] = {[LNT_OPERAND_A] = LNT_TENSILE_A,
                                [LNT_OPERAND_B] = LNT_TENSILE_B,
                                [LNT_OPERAND_OUT] = LNT_TENSILE_D,
                                [LNT_OPERAND_C] = LNT_TENSILE_C};
  lnt_strided_operand operands[4];
  operand_storage storage[4];
  for (int role = 0; role < 4; role++)
    LNT_TRY(describe(&operands[role], &storage[role], problem, tensors[role], err));
  int64_t extents[MOST];
  int count = 0;
  for (; count < type->total_indices; count++)
    extents[count] = problem->sizes.values[count];
  if (type->input == LNT_TENSILE_INT8X4)
    extents[count++] = LANES;
  LNT_TRY(lnt_contraction_init_strided(contraction, count, extents, operands, err));
  LNT_TRY(add_epilogue(contraction, problem, err));

  const lnt_type summed = lnt_contraction_scalar_type(contraction);
  if (is_double(lnt_tensile_element(type->compute)) && !is_double(summed))
    return LNT_FAIL(
        err, LNT_EINVALID,
        "ComputeDataType %s is not supported with these tensors, which are summed in %s",
        lnt_tensile_letter(type->compute), lnt_type_name(summed));
  return LNT_OK;
}

lnt_status lnt_tensile_contraction_init(lnt_contraction *contraction,
                                        const lnt_tensile_problem *problem, lnt_error *err) {
  LNT_TRY_IN(convert(contraction, problem, err), err, "%s", problem->type->name);
  return LNT_OK;
}

lnt_status lnt_tensile_contraction(lnt_contraction **out, const lnt_tensile_problem *problem,
                                   lnt_error *err) {
  lnt_contraction *contraction = malloc(sizeof *contraction);
  LNT_TRY(lnt_check_allocated(contraction, "a contraction", err));
  return lnt_contraction_hand_over(out, contraction,
                                   lnt_tensile_contraction_init(contraction, problem, err));
}
