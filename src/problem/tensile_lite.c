/* What TensileLite, the Tensile of hipBLASLt, adds to a problem besides types: an epilogue, and
 * features that Lunatile refuses. A ProblemType says what its kernels can do; a group's arguments
 * then choose the bias's type, its direction and the activation. */
#include "problem/tensile.h"

#include <string.h>

/* Each changes the problem unless it is false, 0 or empty. */
static const struct {
  const char *key, *why;
} refused[] = {{"Sparse", "it needs a compressed input and its metadata"},
               {"GroupedGemm", "it runs all of a group's sizes as one launch"},
               {"Gradient", "it is a backward pass"},
               {"UseE", "E is a second output"},
               {"OutputAmaxD", "the largest magnitude is a second output"},
               {"UseScaleCD", "nothing scales the result after the activation"},
               {"UseScaleD", "nothing scales the result after the activation"},
               {"UseScaleDVec", "nothing scales the result after the activation"},
               {"UseGateResidual", "nothing scales the result after the activation"},
               {"MXBlockA", "scales cannot vary along K"},
               {"MXBlockB", "scales cannot vary along K"},
               {"ScaleBlockSizeA", "scales cannot vary along K"},
               {"SwizzleTensorA", "A is then stored in the order of AMD's instructions"},
               {"SwizzleTensorB", "B is then stored in the order of AMD's instructions"},
               {"TensorALayoutA", "A is then stored in blocks"},
               {"StochasticRounding", "results are rounded to nearest"},
               {"FusedGemmA2A", "it sends the result to other GPUs"}};

/* UseBias and UseScaleAlphaVec are 0, an lnt_tensile_side, or this. */
enum { EITHER_WAY = 3, BATCH_INDEX = 2 };

static bool is_on(const lnt_node *node) {
  if (!node || node->kind == LNT_NODE_FLAG || node->kind == LNT_NODE_INTEGER)
    return node && node->integer != 0;
  return node->text ? node->text[0] != '\0' : node->count > 0;
}

/* ---- The ProblemType ---- */

static int read_direction(const lnt_node *map, const char *key) {
  const lnt_node *node = lnt_node_find(map, key);
  if (node && ((node->kind != LNT_NODE_FLAG && node->kind != LNT_NODE_INTEGER) ||
               node->integer < 0 || node->integer > EITHER_WAY))
    lnt_node_expected(node, key, "0, 1, 2 or 3");
  return node ? (int)node->integer : 0;
}

static void read_scales(lnt_tensile_model *model) {
  lnt_tensile_side *scale = model->type.scale;
  model->alpha_direction = read_direction(model->map, "UseScaleAlphaVec");
  const lnt_node *node = lnt_node_find(model->map, "UseScaleAB");
  if (!is_on(node))
    return;
  if (lnt_node_is(node, "Vector"))
    scale[LNT_TENSILE_A] = LNT_TENSILE_ALONG_M, scale[LNT_TENSILE_B] = LNT_TENSILE_ALONG_N;
  else if (lnt_node_is(node, "Scalar") || node->integer == 1)
    scale[LNT_TENSILE_A] = scale[LNT_TENSILE_B] = LNT_TENSILE_SCALAR;
  else
    LNT_TENSILE_REFUSAL(model, "UseScaleAB is supported only as Scalar or Vector");
}

/* Unless a group chooses, the type is the first listed, else D's, else for 8 bits the sum's. Of the
 * strides, only the batch's has an effect. */
static void read_bias(lnt_tensile_model *model) {
  lnt_tensile_problem_type *type = &model->type;
  model->bias_direction = read_direction(model->map, "UseBias");
  if (!model->bias_direction)
    return;
  type->bias_data = lnt_type_bits(lnt_tensile_element(type->dest)) > 8 ? type->dest : type->compute;
  const lnt_node *types = lnt_node_find_list(model->map, "BiasDataTypeList");
  if (types->count > 0)
    type->bias_data = lnt_tensile_read_data(types->items[0], "BiasDataTypeList", true);
  const lnt_node *strides = lnt_node_find_list(model->map, "SetConstStrideBias");
  for (int i = 0; i < strides->count; i++) {
    const int64_t *pair = lnt_tensile_read_constant_stride(strides->items[i], "SetConstStrideBias");
    if (model->batched && pair[0] == BATCH_INDEX)
      type->bias_stride = pair[1];
  }
}

/* In capitals. Only letters are taken, because the word becomes part of a name. */
static const char *read_activation_word(const lnt_node *node, const char *key) {
  const char *text = node->kind == LNT_NODE_TEXT ? node->text : "";
  char word[24] = {0};
  size_t length = 0;
  for (; length < sizeof word - 1 && text[length] >= 'A' && text[length] <= 'z'; length++)
    word[length] = (char)(text[length] >= 'a' ? text[length] - 'a' + 'A' : text[length]);
  if (length == 0 || text[length])
    lnt_node_expected(node, key, "an activation's name, such as relu");
  return lnt_node_keep(node, word, length + 1);
}

/* ActivationType is one function, or "all" or "hipblaslt_all" to leave the choice to each group. */
static void read_activation(lnt_tensile_model *model) {
  model->activates = lnt_node_flag(model->map, "Activation", false);
  const lnt_node *function = lnt_node_find(model->map, "ActivationType");
  if (!function || (lnt_node_find(model->map, "Activation") && !model->activates) ||
      lnt_node_is(function, "all") || lnt_node_is(function, "hipblaslt_all"))
    return;
  model->activates |= !lnt_node_is(function, "none");
  model->activation = read_activation_word(function, "ActivationType");
}

void lnt_tensile_read_lite(lnt_tensile_model *model) {
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
    if (is_on(lnt_node_find(model->map, refused[i].key))) {
      LNT_TENSILE_SUFFIX(model, "%s", refused[i].key);
      LNT_TENSILE_REFUSAL(model, "%s is not supported: %s", refused[i].key, refused[i].why);
    }
  read_scales(model);
  read_bias(model);
  read_activation(model);
  const char *vector = model->bias_direction              ? "UseBias"
                       : model->alpha_direction           ? "UseScaleAlphaVec"
                       : model->type.scale[LNT_TENSILE_A] ? "UseScaleAB"
                                                          : NULL;
  if (vector && !model->type.is_gemm)
    LNT_TENSILE_REFUSAL(model, "%s is supported only in a GEMM", vector);
}

/* ---- One choice of a group's. Each node is an item of its arguments, or NULL for the default.
 * ---- */

static lnt_tensile_side choose_side(int direction, const lnt_node *chosen) {
  if (direction != EITHER_WAY)
    return (lnt_tensile_side)direction;
  if (chosen &&
      (chosen->kind != LNT_NODE_INTEGER || (chosen->integer != 0 && chosen->integer != 1)))
    lnt_node_expected(chosen, "an item of FactorDimArgs", "0 or 1");
  return chosen && chosen->integer ? LNT_TENSILE_ALONG_N : LNT_TENSILE_ALONG_M;
}

static void choose_bias(lnt_tensile_model *model, const lnt_node *direction, const lnt_node *data) {
  lnt_tensile_problem_type *type = &model->type;
  type->bias = choose_side(model->bias_direction, direction);
  if (!type->bias)
    return;
  if (data)
    type->bias_data = lnt_tensile_read_data(data, "BiasTypeArgs", true);
  const char *letter = lnt_tensile_letter(type->bias_data);
  if (!lnt_tensile_refuse_lacking(model, "UseBias with the type", type->bias_data) &&
      (lnt_tensile_is_pair(type->bias_data) || type->bias_data == LNT_TENSILE_INT8X4))
    LNT_TENSILE_REFUSAL(model, "UseBias cannot have the type %s", letter);
  LNT_TENSILE_SUFFIX(model, "Bias%s%s", letter, type->bias == LNT_TENSILE_ALONG_N ? "_FDN" : "");
}

/* An item of ActivationArgs is a list of maps, as in [Enum: relu]. */
static const char *read_enum(const lnt_node *item) {
  const lnt_node *word = lnt_node_find_among(item, "Enum");
  if (!word)
    lnt_node_refuse(item, LNT_EINVALID, "each item of ActivationArgs must be like [Enum: relu]");
  return read_activation_word(word, "Enum");
}

/* TensileLite's gelu is the tanh form. */
static void choose_activation(lnt_tensile_model *model, const char *word) {
  const bool is_none = !word || strcmp(word, "NONE") == 0;
  LNT_TENSILE_SUFFIX(model, "%s", is_none ? "A" : word);
  if (!word)
    LNT_TENSILE_NOTE(model, "Activation names no function, so none runs");
  else if (strcmp(word, "RELU") == 0)
    model->type.activation = "relu";
  else if (strcmp(word, "GELU") == 0)
    model->type.activation = "gelu_tanh";
  else if (strcmp(word, "SILU") == 0)
    model->type.activation = "silu";
  else if (!is_none)
    LNT_TENSILE_REFUSAL(model, "Activation %s is not supported, only relu, gelu and silu", word);
}

/* ScaleAlphaVec multiplies the sum as a scale of A or B does, so it takes the place of one. */
static void choose_scales(lnt_tensile_model *model, const lnt_node *direction) {
  lnt_tensile_side *scale = model->type.scale;
  if (scale[LNT_TENSILE_A])
    LNT_TENSILE_SUFFIX(model, scale[LNT_TENSILE_A] == LNT_TENSILE_SCALAR ? "SAB" : "SABV");
  const lnt_tensile_side vector = choose_side(model->alpha_direction, direction);
  if (!vector)
    return;
  const int input = vector == LNT_TENSILE_ALONG_M ? LNT_TENSILE_A : LNT_TENSILE_B;
  if (scale[input])
    LNT_TENSILE_NOTE(model, "scale_%c holds Scale%c times ScaleAlphaVec", 'a' + input, 'A' + input);
  scale[input] = vector;
  LNT_TENSILE_SUFFIX(model, input == LNT_TENSILE_A ? "SAV" : "SAVN");
}

static const lnt_tensile_problem_type *choose(lnt_tensile_model model, const lnt_node *direction,
                                              const lnt_node *bias, const char *activation) {
  lnt_tensile_problem_type *type = &model.type;
  choose_bias(&model, direction, bias);
  if (model.activates)
    choose_activation(&model, activation);
  choose_scales(&model, direction);
  if (!type->strided_batched)
    LNT_TENSILE_NOTE(&model, "pointer-array batches run as strided ones");
  if (lnt_tensile_is_fnuz(type->stored[LNT_TENSILE_A]) ||
      lnt_tensile_is_fnuz(type->stored[LNT_TENSILE_B]) || lnt_tensile_is_fnuz(type->dest) ||
      lnt_tensile_is_fnuz(type->bias_data))
    LNT_TENSILE_NOTE(&model, "FNUZ types run as NVIDIA's e4m3 and e5m2");
  type->note = type->refusal ? NULL : type->note;
  return lnt_node_keep(model.map, type, sizeof *type);
}

/* ---- A group's arguments ---- */

/* A list that does not apply, or is absent or empty, is one NULL: the default. */
static lnt_node find_arguments(const lnt_node *final, const char *key, bool applies) {
  static const lnt_node *just_default[] = {NULL};
  const lnt_node *list = final && applies ? lnt_node_find_among(final, key) : NULL;
  if (list && lnt_node_short_list(list, key, LNT_TENSILE_MAX_LIST)->count > 0)
    return *list;
  return (lnt_node){.count = 1, .items = just_default};
}

void lnt_tensile_vary(lnt_tensile_config *config, int first, const lnt_tensile_model *model,
                      const lnt_node *final) {
  const bool turns = model->bias_direction == EITHER_WAY || model->alpha_direction == EITHER_WAY;
  lnt_node directions = find_arguments(final, "FactorDimArgs", turns);
  if (!directions.items[0]) /* Its earlier name. */
    directions = find_arguments(final, "BiasDimArgs", turns);
  const lnt_node biases = find_arguments(final, "BiasTypeArgs", model->bias_direction);
  const lnt_node activations =
      find_arguments(final, "ActivationArgs", model->activates && !model->activation);
  const char *words[LNT_TENSILE_MAX_LIST] = {model->activation};
  for (int i = 0; i < activations.count && activations.items[i]; i++)
    words[i] = read_enum(activations.items[i]);

  const int sizes = config->count - first;
  const int choices = directions.count * biases.count * activations.count;
  for (int i = 0; sizes > 0 && i < choices; i++) {
    const lnt_tensile_problem_type *type =
        choose(*model, directions.items[i / activations.count / biases.count],
               biases.items[i / activations.count % biases.count], words[i % activations.count]);
    for (int size = 0; size < sizes; size++) {
      if (i > 0)
        lnt_tensile_append(config, config->problems[first + size].problem, final);
      config->problems[first + i * sizes + size].problem.type = type;
    }
  }
}
