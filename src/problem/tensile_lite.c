/* What TensileLite, the Tensile of hipBLASLt, adds to a problem besides types: an epilogue, and
 * features that Lunatile refuses. A ProblemType says what its kernels can do; a group's arguments
 * then choose the bias's type, its direction and the activation. */
#include "problem/contraction.h"
#include "problem/tensile.h"

#include <string.h>
#include <strings.h>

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

static bool is_word(const lnt_node *node, const char *word) {
  return node->kind == LNT_NODE_TEXT && strcasecmp(node->text, word) == 0;
}

/* ---- The ProblemType ---- */

lnt_status lnt_tensile_is_lite(bool *out, const lnt_node *map, lnt_error *err) {
  static const char *const keys[] = {"UseBias",   "Activation",   "UseScaleAB",  "DataTypeA",
                                     "DataTypeB", "MacDataTypeA", "MacDataTypeB"};
  const lnt_node *node = NULL;
  for (size_t i = 0; !node && i < sizeof keys / sizeof *keys; i++)
    LNT_TRY(lnt_node_find(&node, map, keys[i], err));
  *out = node;
  return LNT_OK;
}

static lnt_status read_direction(int *out, const lnt_node *map, const char *key, lnt_error *err) {
  const lnt_node *node;
  LNT_TRY(lnt_node_find(&node, map, key, err));
  if (node && ((node->kind != LNT_NODE_FLAG && node->kind != LNT_NODE_INTEGER) ||
               node->integer < 0 || node->integer > EITHER_WAY))
    return LNT_NODE_EXPECTED(node, key, "0, 1, 2 or 3", err);
  *out = node ? (int)node->integer : 0;
  return LNT_OK;
}

static lnt_status read_scales(lnt_tensile_model *model, const lnt_node *map, lnt_text *refusal,
                              lnt_error *err) {
  lnt_tensile_side *scale = model->type.scale;
  const lnt_node *node;
  LNT_TRY(read_direction(&model->alpha_direction, map, "UseScaleAlphaVec", err));
  LNT_TRY(lnt_node_find(&node, map, "UseScaleAB", err));
  if (!is_on(node))
    return LNT_OK;
  if (is_word(node, "Vector"))
    scale[LNT_TENSILE_A] = LNT_TENSILE_ALONG_M, scale[LNT_TENSILE_B] = LNT_TENSILE_ALONG_N;
  else if (is_word(node, "Scalar") || node->integer == 1)
    scale[LNT_TENSILE_A] = scale[LNT_TENSILE_B] = LNT_TENSILE_SCALAR;
  else
    lnt_text_add(lnt_tensile_clause(refusal), "UseScaleAB is supported only as Scalar or Vector");
  return LNT_OK;
}

/* Only the batch's entry has an effect. */
static lnt_status read_bias_stride(lnt_tensile_model *model, const lnt_node *map, lnt_error *err) {
  static const char key[] = "SetConstStrideBias";
  const lnt_node *list;
  LNT_TRY(lnt_node_find_list(&list, map, key, err));
  for (int i = 0; i < list->count; i++) {
    int64_t pair[2] = {0};
    LNT_TRY(lnt_tensile_read_constant_stride(pair, list->items[i], key, err));
    if (model->batched && pair[0] == BATCH_INDEX)
      model->type.bias_stride = pair[1];
  }
  return LNT_OK;
}

/* Unless a group chooses, the type is the first listed, else D's, else for 8 bits the sum's. */
static lnt_status read_bias(lnt_tensile_model *model, const lnt_node *map, lnt_error *err) {
  static const char key[] = "BiasDataTypeList";
  lnt_tensile_problem_type *type = &model->type;
  LNT_TRY(read_direction(&model->bias_direction, map, "UseBias", err));
  if (!model->bias_direction)
    return LNT_OK;
  type->bias_data = lnt_type_bits(lnt_tensile_element(type->dest)) > 8 ? type->dest : type->compute;
  const lnt_node *list;
  LNT_TRY(lnt_node_find_list(&list, map, key, err));
  if (list->count > 0)
    LNT_TRY(lnt_tensile_read_data(&type->bias_data, list->items[0], key, true, err));
  return read_bias_stride(model, map, err);
}

/* In capitals. Only letters are taken, because the word becomes part of a name. */
static lnt_status read_activation_word(lnt_tensile_word *out, const lnt_node *node, const char *key,
                                       lnt_error *err) {
  const char *text = node->kind == LNT_NODE_TEXT ? node->text : "";
  size_t length = 0;
  *out = (lnt_tensile_word){0};
  for (; length < sizeof out->text - 1 && text[length] >= 'A' && text[length] <= 'z'; length++)
    out->text[length] = (char)(text[length] >= 'a' ? text[length] - 'a' + 'A' : text[length]);
  if (length == 0 || text[length])
    return LNT_NODE_EXPECTED(node, key, "an activation's name, such as relu", err);
  return LNT_OK;
}

/* ActivationType is one function, or "all" or "hipblaslt_all" to leave the choice to each group. */
static lnt_status read_activation(lnt_tensile_model *model, const lnt_node *map, lnt_error *err) {
  const lnt_node *flag, *function;
  LNT_TRY(lnt_node_find(&flag, map, "Activation", err));
  LNT_TRY(lnt_node_find_flag(&model->activates, map, "Activation", err));
  LNT_TRY(lnt_node_find(&function, map, "ActivationType", err));
  if (!function || (flag && !model->activates))
    return LNT_OK;
  if (is_word(function, "all") || is_word(function, "hipblaslt_all"))
    return LNT_OK;
  model->activates |= !is_word(function, "none");
  return read_activation_word(&model->activation, function, "ActivationType", err);
}

lnt_status lnt_tensile_read_lite(lnt_tensile_model *model, const lnt_node *map, lnt_text *name,
                                 lnt_text *refusal, lnt_error *err) {
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
    const lnt_node *node;
    LNT_TRY(lnt_node_find(&node, map, refused[i].key, err));
    if (is_on(node)) {
      lnt_text_add(name, "_%s", refused[i].key);
      lnt_text_add(lnt_tensile_clause(refusal), "%s is not supported: %s", refused[i].key,
                   refused[i].why);
    }
  }
  LNT_TRY(read_scales(model, map, refusal, err));
  LNT_TRY(read_bias(model, map, err));
  LNT_TRY(read_activation(model, map, err));
  const char *vector = model->bias_direction              ? "UseBias"
                       : model->alpha_direction           ? "UseScaleAlphaVec"
                       : model->type.scale[LNT_TENSILE_A] ? "UseScaleAB"
                                                          : NULL;
  if (vector && !model->type.is_gemm)
    lnt_text_add(lnt_tensile_clause(refusal), "%s is supported only in a GEMM", vector);
  return LNT_OK;
}

/* ---- One choice of a group's ---- */

typedef struct choice {
  const lnt_node *direction, *bias; /* Items of the group's arguments, or NULL for the default. */
  lnt_tensile_word activation;
} choice;

typedef struct variant {
  lnt_tensile_problem_type type;
  lnt_text name, refusal, note;
} variant;

static lnt_status choose_side(lnt_tensile_side *out, int direction, const lnt_node *chosen,
                              lnt_error *err) {
  if (direction == EITHER_WAY && chosen &&
      (chosen->kind != LNT_NODE_INTEGER || (chosen->integer != 0 && chosen->integer != 1)))
    return LNT_NODE_EXPECTED(chosen, "an item of FactorDimArgs", "0 or 1", err);
  *out = direction != EITHER_WAY     ? (lnt_tensile_side)direction
         : chosen && chosen->integer ? LNT_TENSILE_ALONG_N
                                     : LNT_TENSILE_ALONG_M;
  return LNT_OK;
}

static lnt_status choose_bias(variant *v, const lnt_tensile_model *model, choice chosen,
                              lnt_error *err) {
  lnt_tensile_problem_type *type = &v->type;
  LNT_TRY(choose_side(&type->bias, model->bias_direction, chosen.direction, err));
  if (!type->bias)
    return LNT_OK;
  if (chosen.bias)
    LNT_TRY(lnt_tensile_read_data(&type->bias_data, chosen.bias, "BiasTypeArgs", true, err));
  if (!lnt_tensile_refuse_lacking(&v->refusal, "UseBias with the type", type->bias_data) &&
      (lnt_tensile_is_pair(type->bias_data) || type->bias_data == LNT_TENSILE_INT8X4))
    lnt_text_add(lnt_tensile_clause(&v->refusal), "UseBias cannot have the type %s",
                 lnt_tensile_letter(type->bias_data));
  lnt_text_add(&v->name, "_Bias%s%s", lnt_tensile_letter(type->bias_data),
               type->bias == LNT_TENSILE_ALONG_N ? "_FDN" : "");
  return LNT_OK;
}

/* An item of ActivationArgs is a list of maps, as in [Enum: relu]. */
static lnt_status read_enum(lnt_tensile_word *out, const lnt_node *item, lnt_error *err) {
  const lnt_node *word;
  LNT_TRY(lnt_node_find_among(&word, item, "Enum", err));
  if (!word)
    return LNT_NODE_FAIL(item, err, LNT_EINVALID,
                         "each item of ActivationArgs must be like [Enum: relu]");
  return read_activation_word(out, word, "Enum", err);
}

/* TensileLite's gelu is the tanh form. */
static void choose_activation(variant *v, lnt_tensile_word word) {
  const lnt_activation activation = strcmp(word.text, "RELU") == 0   ? LNT_ACTIVATION_RELU
                                    : strcmp(word.text, "GELU") == 0 ? LNT_ACTIVATION_GELU_TANH
                                    : strcmp(word.text, "SILU") == 0 ? LNT_ACTIVATION_SILU
                                                                     : LNT_ACTIVATION_NONE;
  const bool is_none = !word.text[0] || strcmp(word.text, "NONE") == 0;
  v->type.activation = lnt_activation_names[activation];
  lnt_text_add(&v->name, "_%s", is_none ? "A" : word.text);
  if (!word.text[0])
    lnt_text_add(lnt_tensile_clause(&v->note), "Activation names no function, so none runs");
  else if (!is_none && !v->type.activation)
    lnt_text_add(lnt_tensile_clause(&v->refusal),
                 "Activation %s is not supported, only relu, gelu and silu", word.text);
}

/* ScaleAlphaVec multiplies the sum as a scale of A or B does, so it takes the place of one. */
static lnt_status choose_scales(variant *v, const lnt_tensile_model *model,
                                const lnt_node *direction, lnt_error *err) {
  lnt_tensile_side *scale = v->type.scale, vector;
  if (scale[LNT_TENSILE_A])
    lnt_text_add(&v->name, scale[LNT_TENSILE_A] == LNT_TENSILE_SCALAR ? "_SAB" : "_SABV");
  LNT_TRY(choose_side(&vector, model->alpha_direction, direction, err));
  if (!vector)
    return LNT_OK;
  const int input = vector == LNT_TENSILE_ALONG_M ? LNT_TENSILE_A : LNT_TENSILE_B;
  if (scale[input])
    lnt_text_add(lnt_tensile_clause(&v->note), "scale_%c holds Scale%c times ScaleAlphaVec",
                 'a' + input, 'A' + input);
  scale[input] = vector;
  lnt_text_add(&v->name, input == LNT_TENSILE_A ? "_SAV" : "_SAVN");
  return LNT_OK;
}

static void note_stand_ins(variant *v) {
  const lnt_tensile_problem_type *type = &v->type;
  if (!type->strided_batched)
    lnt_text_add(lnt_tensile_clause(&v->note), "pointer-array batches run as strided ones");
  if (lnt_tensile_is_fnuz(type->stored[LNT_TENSILE_A]) ||
      lnt_tensile_is_fnuz(type->stored[LNT_TENSILE_B]) || lnt_tensile_is_fnuz(type->dest) ||
      lnt_tensile_is_fnuz(type->bias_data))
    lnt_text_add(lnt_tensile_clause(&v->note), "FNUZ types run as NVIDIA's e4m3 and e5m2");
}

/* An empty text is kept as NULL. */
static lnt_status keep_text(const char **out, lnt_arena *arena, const lnt_text *text,
                            lnt_error *err) {
  *out = text->length ? lnt_arena_copy(arena, text->buffer, strlen(text->buffer) + 1, err) : NULL;
  return *out || !text->length ? LNT_OK : LNT_ENOMEM;
}

static lnt_status choose(const lnt_tensile_problem_type **out, lnt_arena *arena,
                         const lnt_tensile_model *model, choice chosen, lnt_error *err) {
  char name[LNT_TENSILE_MAX_TEXT], refusal[LNT_TENSILE_MAX_TEXT], note[LNT_TENSILE_MAX_TEXT];
  variant v = {
      model->type, {name, sizeof name, 0}, {refusal, sizeof refusal, 0}, {note, sizeof note, 0}};
  lnt_text_add(&v.name, "%s", model->type.name);
  lnt_text_add(&v.refusal, "%s", model->type.refusal);
  LNT_TRY(choose_bias(&v, model, chosen, err));
  if (model->activates)
    choose_activation(&v, chosen.activation);
  LNT_TRY(choose_scales(&v, model, chosen.direction, err));
  note_stand_ins(&v);
  LNT_TRY(keep_text(&v.type.name, arena, &v.name, err));
  LNT_TRY(keep_text(&v.type.refusal, arena, &v.refusal, err));
  if (!v.type.refusal)
    LNT_TRY(keep_text(&v.type.note, arena, &v.note, err));
  *out = lnt_arena_copy(arena, &v.type, sizeof v.type, err);
  return *out ? LNT_OK : LNT_ENOMEM;
}

/* ---- A group's arguments ---- */

/* A list that does not apply, or is absent or empty, is one NULL: the default. */
static lnt_status find_arguments(lnt_node *out, const lnt_node *final, const char *key,
                                 bool applies, lnt_error *err) {
  static const lnt_node *just_default[] = {NULL};
  const lnt_node *list = NULL;
  if (final && applies)
    LNT_TRY(lnt_node_find_among(&list, final, key, err));
  if (list)
    LNT_TRY(lnt_node_check_list(list, key, err));
  if (list && list->count > LNT_TENSILE_MAX_LIST)
    return LNT_NODE_FAIL(list, err, LNT_ELIMIT, "%s has %d entries: the limit is %d", key,
                         list->count, LNT_TENSILE_MAX_LIST);
  *out = list && list->count > 0 ? *list : (lnt_node){.count = 1, .items = just_default};
  return LNT_OK;
}

lnt_status lnt_tensile_vary(lnt_tensile_config *config, int first, const lnt_tensile_model *model,
                            const lnt_node *final, lnt_error *err) {
  const bool turns = model->bias_direction == EITHER_WAY || model->alpha_direction == EITHER_WAY;
  lnt_node directions, biases, activations;
  LNT_TRY(find_arguments(&directions, final, "FactorDimArgs", turns, err));
  if (!directions.items[0]) /* Its earlier name. */
    LNT_TRY(find_arguments(&directions, final, "BiasDimArgs", turns, err));
  LNT_TRY(find_arguments(&biases, final, "BiasTypeArgs", model->bias_direction, err));
  LNT_TRY(find_arguments(&activations, final, "ActivationArgs",
                         model->activates && !model->activation.text[0], err));
  lnt_tensile_word words[LNT_TENSILE_MAX_LIST] = {model->activation};
  for (int i = 0; i < activations.count && activations.items[i]; i++)
    LNT_TRY(read_enum(&words[i], activations.items[i], err));

  const int sizes = config->count - first;
  const int choices = directions.count * biases.count * activations.count;
  for (int i = 0; sizes > 0 && i < choices; i++) {
    const choice chosen = {directions.items[i / activations.count / biases.count],
                           biases.items[i / activations.count % biases.count],
                           words[i % activations.count]};
    const lnt_tensile_problem_type *type;
    LNT_TRY(choose(&type, &config->arena, model, chosen, err));
    for (int size = 0; size < sizes; size++) {
      lnt_tensile_problem problem = config->problems[first + size].problem;
      problem.type = type;
      if (i == 0)
        config->problems[first + size].problem = problem;
      else
        LNT_NODE_TRY(final, lnt_tensile_append(config, &problem, err), err);
    }
  }
  return LNT_OK;
}
