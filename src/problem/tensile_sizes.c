/* Turns Exact and Range items into problems whose strides are all resolved. */
#include "problem/tensile.h"
#include "support/integer.h"

enum {
  UNSET = -1,
  LEADING = LNT_TENSILE_LEADING_DIMENSIONS,
  MOST_SIZES = LNT_TENSILE_MAX_INDICES + LEADING
};

/* ---- Problems ---- */

/* The stride that the entry and the type give a dimension, or UNSET. */
static int64_t given_stride(const lnt_tensile_model *model, const lnt_tensile_exact *exact,
                            int tensor, int dimension, const lnt_node *item) {
  static const int leading_position[] = {2, 3, 1, 0};
  const lnt_tensile_list strides = exact->strides[tensor];
  int64_t stride = dimension < strides.count ? strides.values[dimension] : UNSET;
  if (stride < UNSET)
    lnt_node_refuse(item, LNT_EINVALID, "%s %s has a negative stride",
                    lnt_tensile_field_keys[tensor], lnt_tensile_show_list(strides).text);
  const bool is_leading = model->type.is_gemm && dimension == 1;
  if (is_leading)
    stride = exact->sizes.values[model->type.total_indices + leading_position[tensor]];
  const int64_t constant =
      tensor <= LNT_TENSILE_B ? model->constant_strides[tensor][dimension] : UNSET;
  if (constant != UNSET && is_leading && stride != constant)
    lnt_node_refuse(item, LNT_EMISMATCH,
                    "problem-specified ld%c(%" PRId64 ") conflicts with setConstStride%c(%" PRId64
                    ")",
                    'a' + tensor, stride, 'A' + tensor, constant);
  return constant != UNSET ? constant : stride;
}

static lnt_tensile_list resolve_strides(const lnt_tensile_model *model,
                                        const lnt_tensile_exact *exact, int tensor,
                                        const lnt_node *item) {
  const lnt_tensile_list indices = model->type.indices[tensor];
  int64_t *strides = lnt_node_keep(item, NULL, (size_t)indices.count * sizeof *strides);
  lnt_wide packed = 1;
  for (int dimension = 0; dimension < indices.count; dimension++) {
    const int64_t given = given_stride(model, exact, tensor, dimension, item);
    if (given == UNSET && !lnt_int_fits(packed))
      lnt_node_refuse(item, LNT_EOVERFLOW, "with the sizes %s, %s overflows 64 bits",
                      lnt_tensile_show_list(exact->sizes).text, lnt_tensile_field_keys[tensor]);
    strides[dimension] = given == UNSET ? (int64_t)packed : given;
    packed = (lnt_wide)strides[dimension] * exact->sizes.values[indices.values[dimension]];
  }
  return (lnt_tensile_list){strides, indices.count};
}

static lnt_tensile_pads keep_pads(lnt_tensile_pads pads, const lnt_node *item) {
  for (int i = 0; i < pads.count; i++)
    if (pads.entries[i].start < UNSET || pads.entries[i].end < UNSET)
      lnt_node_refuse(item, LNT_EINVALID, "a pad of %s is negative",
                      lnt_tensile_show_pads(pads).text);
  pads.entries = lnt_node_keep(item, pads.entries, (size_t)pads.count * sizeof *pads.entries);
  return pads;
}

static void check_room(const lnt_tensile_config *config, int64_t more, const lnt_node *cause) {
  if (more > LNT_TENSILE_MAX_PROBLEMS - config->count)
    lnt_node_refuse(cause, LNT_ELIMIT, "the sizes expand past the limit of %d problems in a config",
                    LNT_TENSILE_MAX_PROBLEMS);
}

void lnt_tensile_append(lnt_tensile_config *config, lnt_tensile_problem problem,
                        const lnt_node *cause) {
  check_room(config, 1, cause);
  config->problems =
      lnt_node_grow(cause, config->problems, config->count, sizeof *config->problems);
  config->problems[config->count] = (lnt_tensile_listed){problem, config->count};
  config->count++;
}

static void add(lnt_tensile_config *config, const lnt_tensile_model *model, const lnt_node *item,
                lnt_tensile_fields fields, bool is_map) {
  lnt_tensile_entry entry;
  fields.size = sizeof fields;
  lnt_node_check(item,
                 lnt_tensile_resolve(&entry, &fields, &model->raw, is_map, item->reading->err));
  lnt_tensile_problem problem = {.line = item->line, .sizes.count = model->type.total_indices};
  problem.sizes.values =
      lnt_node_keep(item, entry.sizes, (size_t)problem.sizes.count * sizeof(int64_t));
  for (int tensor = LNT_TENSILE_A; tensor <= LNT_TENSILE_D; tensor++)
    problem.strides[tensor] = resolve_strides(model, &entry.exact, tensor, item);
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++)
    problem.zero_pad[input] = keep_pads(entry.exact.zero_pad[input], item);
  problem.type = &model->type; /* Until lnt_tensile_vary. */
  lnt_tensile_append(config, problem, item);
}

/* ---- Exact ---- */

void lnt_tensile_add_exact(lnt_tensile_config *config, const lnt_tensile_model *model,
                           const lnt_node *exact) {
  const bool is_map = exact->kind == LNT_NODE_MAP;
  if (!is_map && exact->kind != LNT_NODE_LIST)
    lnt_node_expected(exact, "Exact sizes", "a list or a map");
  lnt_tensile_fields fields = {0};
  if (!is_map)
    fields.sizes = lnt_node_integers(exact, "Exact", LNT_TENSILE_MAX_LIST);
  for (int i = 0; is_map && i < exact->count; i += 2) {
    const lnt_node *key = exact->items[i];
    lnt_node_check(
        key, lnt_tensile_check_field_name(key->text ? key->text : "[...]", key->reading->err));
  }
  for (int i = 0; i < LNT_TENSILE_FIELDS; i++) {
    const char *key = lnt_tensile_field_keys[i];
    const lnt_node *list = lnt_node_find(exact, key);
    if (list)
      *lnt_tensile_field(&fields, i) = lnt_node_integers(list, key, LNT_TENSILE_MAX_LIST);
  }
  add(config, model, exact, fields, is_map);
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

static progression read_progression(const lnt_node *item, int index) {
  if (item->kind == LNT_NODE_INTEGER) {
    if (item->integer < 0 || item->integer >= index)
      lnt_node_refuse(item, LNT_EINVALID,
                      "dimension[%d] is a bare %" PRId64 ", which is not an earlier index; "
                      "a fixed size is written [%" PRId64 "]",
                      index, item->integer, item->integer);
    return (progression){.same_as = (int)item->integer, .first_step = 1};
  }
  const lnt_tensile_list list = lnt_node_integers(item, "a Range's item", LNT_TENSILE_MAX_LIST);
  if (list.count < 1 || list.count > 4)
    lnt_node_refuse(item, LNT_EINVALID,
                    "dimension[%d] config (%s) has %d descriptors rather than 1-4.", index,
                    lnt_tensile_show_list(list).text, list.count);
  return (progression){.same_as = UNSET,
                       .first = list.values[0],
                       .first_step = list.count == 1 ? 1 : list.values[list.count > 2],
                       .growth = list.count == 4 ? list.values[2] : 0,
                       .last = list.values[list.count - 1]};
}

/* `total` times the number of values. It gives up as soon as the config would be too long. */
static int64_t times_values(int64_t total, const lnt_tensile_config *config, progression *it,
                            int index, const lnt_node *range) {
  int64_t count = 0;
  restart(it);
  do {
    if (it->step <= 0 && it->first <= it->last)
      lnt_node_refuse(range, LNT_EINVALID,
                      "dimension[%d] never passes %" PRId64 ": its step must stay above 0", index,
                      it->last);
    check_room(config, total * ++count, range);
  } while (step_on(it));
  return total * count;
}

static int sizes_of(const lnt_tensile_model *model) {
  return model->type.total_indices + (model->type.is_gemm ? LEADING : 0);
}

/* Past the first `given` items, a size is index 0's and a leading dimension is 0. */
static void expand(lnt_tensile_config *config, const lnt_tensile_model *model,
                   progression items[MOST_SIZES], int given, const lnt_node *range) {
  const int count = sizes_of(model);
  int64_t total = 1, sizes[MOST_SIZES] = {0};
  for (int i = 0; i < count; i++) {
    if (i >= given)
      items[i] =
          (progression){.same_as = i < model->type.total_indices ? 0 : UNSET, .first_step = 1};
    total = times_values(total, config, &items[i], i, range);
  }
  for (; total > 0; total--) {
    for (int i = 0; i < count; i++)
      sizes[i] = items[i].same_as == UNSET ? (int64_t)items[i].value : sizes[items[i].same_as];
    add(config, model, range, (lnt_tensile_fields){.sizes = {sizes, count}}, false);
    for (int i = 0; i < count && !step_on(&items[i]);)
      i++;
  }
}

void lnt_tensile_add_range(lnt_tensile_config *config, const lnt_tensile_model *model,
                           const lnt_node *range) {
  if (range->kind != LNT_NODE_LIST || range->count == 0)
    lnt_node_expected(range, "Range", "a list with an item for each index");
  progression items[MOST_SIZES] = {0};
  for (int i = 0; i < range->count && i < sizes_of(model); i++)
    items[i] = read_progression(range->items[i], i);
  expand(config, model, items, range->count, range);
}

/* [[64, 64, 64, 512], 0, 0], or with a batch [[64, 64, 64, 512], 0, [1], 0]. */
void lnt_tensile_add_default(lnt_tensile_config *config, const lnt_tensile_model *model,
                             const lnt_node *group) {
  progression items[MOST_SIZES] = {
      {.same_as = UNSET, .first = 64, .first_step = 64, .growth = 64, .last = 512},
      {.same_as = 0, .first_step = 1},
      {.same_as = UNSET, .first = 1, .first_step = 1, .last = 1}};
  expand(config, model, items, model->batched ? 3 : 1, group);
}
