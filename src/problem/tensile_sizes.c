/* Turns Exact and Range items into problems whose strides are all resolved. */
#include "problem/tensile.h"
#include "problem/tensile_text.h"
#include "support/integer.h"

#include <stdlib.h>

enum {
  UNSET = -1,
  LEADING = LNT_TENSILE_LEADING_DIMENSIONS,
  MOST_SIZES = LNT_TENSILE_MAX_INDICES + LEADING
};

/* ---- Problems ---- */

/* The stride that the entry and the type give a dimension, or UNSET. */
static lnt_status given_stride(int64_t *out, const lnt_tensile_model *model,
                               const lnt_tensile_exact *exact, int tensor, int dimension,
                               lnt_error *err) {
  static const int leading_position[] = {2, 3, 1, 0};
  const lnt_tensile_list strides = exact->strides[tensor];
  *out = dimension < strides.count ? strides.values[dimension] : UNSET;
  if (*out < UNSET)
    return LNT_FAIL(err, LNT_EINVALID, "%s %s has a negative stride",
                    lnt_tensile_field_keys[tensor], lnt_tensile_show_list(strides).text);
  const bool is_leading = model->type.is_gemm && dimension == 1;
  if (is_leading)
    *out = exact->sizes.values[model->type.total_indices + leading_position[tensor]];
  const int64_t constant =
      tensor <= LNT_TENSILE_B ? model->constant_strides[tensor][dimension] : UNSET;
  if (constant == UNSET)
    return LNT_OK;
  if (is_leading && *out != constant)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "problem-specified ld%c(%" PRId64 ") conflicts with setConstStride%c(%" PRId64
                    ")",
                    'a' + tensor, *out, 'A' + tensor, constant);
  *out = constant;
  return LNT_OK;
}

static lnt_status resolve_strides(int64_t *strides, const lnt_tensile_model *model,
                                  const lnt_tensile_exact *exact, int tensor, lnt_error *err) {
  const lnt_tensile_list indices = model->type.indices[tensor];
  lnt_wide packed = 1;
  for (int dimension = 0; dimension < indices.count; dimension++) {
    int64_t *stride = &strides[dimension];
    LNT_TRY(given_stride(stride, model, exact, tensor, dimension, err));
    if (*stride == UNSET && !lnt_int_fits(packed))
      return LNT_FAIL(err, LNT_EOVERFLOW, "with the sizes %s, %s overflows 64 bits",
                      lnt_tensile_show_list(exact->sizes).text, lnt_tensile_field_keys[tensor]);
    *stride = *stride == UNSET ? (int64_t)packed : *stride;
    packed = (lnt_wide)*stride * exact->sizes.values[indices.values[dimension]];
  }
  return LNT_OK;
}

static lnt_status keep_pads(lnt_tensile_pads *out, lnt_arena *arena, lnt_tensile_pads pads,
                            lnt_error *err) {
  for (int i = 0; i < pads.count; i++)
    if (pads.entries[i].start < UNSET || pads.entries[i].end < UNSET)
      return LNT_FAIL(err, LNT_EINVALID, "a pad of %s is negative",
                      lnt_tensile_show_pads(pads).text);
  out->entries =
      lnt_arena_copy(arena, pads.entries, (size_t)pads.count * sizeof *pads.entries, err);
  out->count = pads.count;
  return out->entries ? LNT_OK : LNT_ENOMEM;
}

static lnt_status keep_list(lnt_tensile_list *out, lnt_arena *arena, const int64_t *values,
                            int count, lnt_error *err) {
  out->values = lnt_arena_copy(arena, values, (size_t)count * sizeof *values, err);
  out->count = count;
  return out->values ? LNT_OK : LNT_ENOMEM;
}

static lnt_status check_room(const lnt_tensile_config *config, int64_t more, lnt_error *err) {
  if (more > LNT_TENSILE_MAX_PROBLEMS - config->count)
    return LNT_FAIL(err, LNT_ELIMIT, "the sizes expand past the limit of %d problems in a config",
                    LNT_TENSILE_MAX_PROBLEMS);
  return LNT_OK;
}

lnt_status lnt_tensile_append(lnt_tensile_config *config, const lnt_tensile_problem *problem,
                              lnt_error *err) {
  LNT_TRY(check_room(config, 1, err));
  if (config->count == config->capacity) {
    const int capacity = 2 * config->capacity + 1;
    lnt_tensile_listed *grown = realloc(config->problems, (size_t)capacity * sizeof *grown);
    if (!grown)
      return LNT_FAIL(err, LNT_ENOMEM, "out of memory for %d problems", capacity);
    config->problems = grown, config->capacity = capacity;
  }
  config->problems[config->count] = (lnt_tensile_listed){*problem, config->count};
  config->count++;
  return LNT_OK;
}

static lnt_status append(lnt_tensile_config *config, const lnt_tensile_model *model,
                         const lnt_tensile_exact *exact, int line, lnt_error *err) {
  lnt_arena *arena = &config->arena;
  lnt_tensile_problem problem = {.type = &model->type, .line = line};
  LNT_TRY(keep_list(&problem.sizes, arena, exact->sizes.values, model->type.total_indices, err));
  for (int tensor = LNT_TENSILE_A; tensor <= LNT_TENSILE_D; tensor++) {
    int64_t strides[LNT_TENSILE_MAX_INDICES] = {0};
    LNT_TRY(resolve_strides(strides, model, exact, tensor, err));
    LNT_TRY(keep_list(&problem.strides[tensor], arena, strides, model->type.indices[tensor].count,
                      err));
  }
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++)
    LNT_TRY(keep_pads(&problem.zero_pad[input], arena, exact->zero_pad[input], err));
  return lnt_tensile_append(config, &problem, err);
}

/* The entry is the map `fields` if there is one, and otherwise the list `sizes`. */
static lnt_status add(lnt_tensile_config *config, const lnt_tensile_model *model,
                      const lnt_node *item, lnt_tensile_list sizes,
                      const lnt_tensile_fields *fields, lnt_error *err) {
  lnt_tensile_exact *exact = NULL;
  lnt_status status = fields ? lnt_tensile_exact_dict(&exact, fields, &model->raw, err)
                             : lnt_tensile_exact_list(&exact, sizes, &model->raw, err);
  if (status == LNT_OK)
    status = append(config, model, exact, item->line, err);
  lnt_tensile_exact_free(exact);
  if (status != LNT_OK)
    lnt_node_blame(item, err);
  return status;
}

/* ---- Exact ---- */

static lnt_status add_exact_map(lnt_tensile_config *config, const lnt_tensile_model *model,
                                const lnt_node *map, lnt_error *err) {
  for (int i = 0; i < map->count; i += 2) {
    const lnt_node *key = map->items[i];
    LNT_NODE_TRY(key, lnt_tensile_check_field_name(key->text ? key->text : "[...]", err), err);
  }
  lnt_tensile_fields fields = {.size = sizeof fields};
  int64_t storage[LNT_TENSILE_FIELDS][LNT_TENSILE_MAX_LIST];
  for (int i = 0; i < LNT_TENSILE_FIELDS; i++) {
    const char *key = lnt_tensile_field_keys[i];
    lnt_tensile_list *list = lnt_tensile_field(&fields, i);
    const lnt_node *node;
    LNT_TRY(lnt_node_find(&node, map, key, err));
    list->values = node ? storage[i] : NULL;
    if (node)
      LNT_TRY(lnt_node_integers(storage[i], &list->count, LNT_TENSILE_MAX_LIST, node, key, err));
  }
  return add(config, model, map, fields.sizes, &fields, err);
}

lnt_status lnt_tensile_add_exact(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *exact, lnt_error *err) {
  if (exact->kind == LNT_NODE_MAP)
    return add_exact_map(config, model, exact, err);
  if (exact->kind != LNT_NODE_LIST)
    return LNT_NODE_EXPECTED(exact, "Exact sizes", "a list or a map", err);
  int64_t values[LNT_TENSILE_MAX_LIST];
  lnt_tensile_list sizes = {values, 0};
  LNT_TRY(lnt_node_integers(values, &sizes.count, LNT_TENSILE_MAX_LIST, exact, "Exact", err));
  return add(config, model, exact, sizes, NULL, err);
}

/* ---- Range ---- */

/* One item of a Range, and the place that the walk over it has reached. */
typedef struct progression {
  int same_as; /* An earlier index, or UNSET. */
  int64_t first, first_step, growth, last;
  lnt_wide value, step;
} progression;

static void restart(progression *it) { it->value = it->first, it->step = it->first_step; }

/* Returns false, having started again, after the last value. */
static bool step_on(progression *it) {
  it->value += it->step;
  it->step += it->growth;
  if (it->value <= it->last && it->first <= it->last)
    return true;
  restart(it);
  return false;
}

/* A NULL item is a missing one: a size is then index 0's, and a leading dimension is 0. */
static lnt_status read_progression(progression *out, const lnt_node *item, int index, bool is_size,
                                   lnt_error *err) {
  *out = (progression){.same_as = !item && is_size ? 0 : UNSET, .first_step = 1};
  if (item && item->kind == LNT_NODE_INTEGER) {
    if (item->integer < 0 || item->integer >= index)
      return LNT_NODE_FAIL(item, err, LNT_EINVALID,
                           "dimension[%d] is a bare %" PRId64 ", which is not an earlier index; "
                           "a fixed size is written [%" PRId64 "]",
                           index, item->integer, item->integer);
    out->same_as = (int)item->integer;
  } else if (item) {
    int64_t values[LNT_TENSILE_MAX_LIST];
    int count;
    LNT_TRY(lnt_node_integers(values, &count, LNT_TENSILE_MAX_LIST, item, "a Range's item", err));
    if (count < 1 || count > 4)
      return LNT_NODE_FAIL(item, err, LNT_EINVALID,
                           "dimension[%d] config (%s) has %d descriptors rather than 1-4.", index,
                           lnt_tensile_show_list((lnt_tensile_list){values, count}).text, count);
    out->first = values[0];
    out->first_step = count == 1 ? 1 : values[count > 2];
    out->growth = count == 4 ? values[2] : 0;
    out->last = values[count - 1];
  }
  restart(out);
  return LNT_OK;
}

/* Multiplies *total by the number of values, giving up as soon as the config would be too long. */
static lnt_status count_values(int64_t *total, const lnt_tensile_config *config, progression *it,
                               int index, lnt_error *err) {
  int64_t count = 0;
  do {
    if (it->step <= 0 && it->first <= it->last)
      return LNT_FAIL(err, LNT_EINVALID,
                      "dimension[%d] never passes %" PRId64 ": its step must stay above 0", index,
                      it->last);
    LNT_TRY(check_room(config, *total * ++count, err));
  } while (step_on(it));
  *total *= count;
  return LNT_OK;
}

lnt_status lnt_tensile_add_range(lnt_tensile_config *config, const lnt_tensile_model *model,
                                 const lnt_node *range, lnt_error *err) {
  if (range->kind != LNT_NODE_LIST || range->count == 0)
    return LNT_NODE_EXPECTED(range, "Range", "a list with an item for each index", err);
  const int indices = model->type.total_indices;
  const int count = indices + (model->type.is_gemm ? LEADING : 0);
  progression items[MOST_SIZES];
  int64_t total = 1;
  for (int i = 0; i < count; i++) {
    const lnt_node *item = i < range->count ? range->items[i] : NULL;
    LNT_TRY(read_progression(&items[i], item, i, i < indices, err));
    LNT_NODE_TRY(range, count_values(&total, config, &items[i], i, err), err);
  }

  int64_t sizes[MOST_SIZES] = {0};
  for (; total > 0; total--) {
    for (int i = 0; i < count; i++)
      sizes[i] = items[i].same_as == UNSET ? (int64_t)items[i].value : sizes[items[i].same_as];
    LNT_TRY(add(config, model, range, (lnt_tensile_list){sizes, count}, NULL, err));
    for (int i = 0; i < count && !step_on(&items[i]);)
      i++;
  }
  return LNT_OK;
}
