/* Walks a config: its entries, their groups, and each group's sizes. */
#include "problem/tensile.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 10000 };

/* ---- A group's sizes ---- */

static void check_item(const lnt_node *item) {
  lnt_node_map(item, "an item of ProblemSizes");
  for (int i = 0; i < item->count; i += 2) {
    const lnt_node *key = item->items[i];
    const char *name = key->text ? key->text : "";
    if (strcmp(name, "Exact") != 0 && strcmp(name, "Range") != 0 && strcmp(name, "MinStride") != 0)
      lnt_node_expected(key, "an item of ProblemSizes", "Exact, Range or MinStride");
  }
}

static const lnt_node *find_sizes(const lnt_node *item, const char *key) {
  const lnt_node *sizes = lnt_node_find_even_empty(item, key);
  if (sizes && sizes->kind == LNT_NODE_EMPTY)
    lnt_node_refuse(sizes, LNT_EINVALID, "%s has no sizes", key);
  return sizes;
}

static void add_sizes(lnt_tensile_config *config, const lnt_tensile_model *model,
                      const lnt_node *final) {
  const lnt_node *first = final->count > 0 ? final->items[0] : final;
  /* A list whose items are all commented out is an empty value. */
  const lnt_node *items = lnt_node_find_even_empty(first, "ProblemSizes");
  if (!items)
    lnt_node_refuse(first, LNT_EINVALID,
                    "the first item of BenchmarkFinalParameters has no ProblemSizes");
  lnt_node_list(items, "ProblemSizes");
  for (int i = 0; i < items->count; i++) {
    check_item(items->items[i]);
    const lnt_node *range = find_sizes(items->items[i], "Range");
    if (range)
      lnt_tensile_add_range(config, model, range);
  }
  for (int i = 0; i < items->count; i++) {
    const lnt_node *exact = find_sizes(items->items[i], "Exact");
    if (exact)
      lnt_tensile_add_exact(config, model, exact);
  }
}

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* By Tensile's tuple, which for a GEMM ends with ldd, ldc, lda and ldb; then in file order. */
static int compare_problems(const void *left, const void *right) {
  static const int leading[] = {LNT_TENSILE_D, LNT_TENSILE_C, LNT_TENSILE_A, LNT_TENSILE_B};
  const lnt_tensile_listed *a = left, *b = right;
  int order = 0;
  for (int i = 0; order == 0 && i < a->problem.sizes.count; i++)
    order = compare(a->problem.sizes.values[i], b->problem.sizes.values[i]);
  for (int i = 0; order == 0 && a->problem.type->is_gemm && i < LNT_TENSILE_LEADING_DIMENSIONS; i++)
    order =
        compare(a->problem.strides[leading[i]].values[1], b->problem.strides[leading[i]].values[1]);
  return order != 0 ? order : compare(a->position, b->position);
}

static void add_group(lnt_tensile_config *config, const lnt_tensile_model *model,
                      const lnt_node *group, bool sorted) {
  const int first = config->count;
  const lnt_node *final = lnt_node_find(lnt_node_map(group, "a group"), "BenchmarkFinalParameters");
  if (final)
    add_sizes(config, model, lnt_node_list(final, "BenchmarkFinalParameters"));
  else
    lnt_tensile_add_default(config, model, group);
  if (sorted && config->count > first)
    qsort(config->problems + first, (size_t)(config->count - first), sizeof *config->problems,
          compare_problems);
  lnt_tensile_vary(config, first, model, final);
}

/* ---- The file ---- */

static void add_entry(lnt_tensile_config *config, const lnt_node *entry, int position,
                      bool sorted) {
  if (entry->kind != LNT_NODE_LIST || entry->count == 0)
    lnt_node_expected(entry, "an entry of BenchmarkProblems",
                      "a list of a ProblemType and its groups");
  const lnt_tensile_model model = lnt_tensile_read_type(entry->items[0]);
  const lnt_node empty_group = {.line = entry->line, .reading = entry->reading};
  for (int group = 0; group == 0 || group < entry->count - 1; group++) {
    const int first = config->count;
    add_group(config, &model, entry->count > 1 ? entry->items[group + 1] : &empty_group, sorted);
    for (int i = first; i < config->count; i++)
      config->problems[i].problem.entry = position, config->problems[i].problem.group = group;
  }
}

static void add_file(lnt_tensile_config *config, const lnt_node *root) {
  const lnt_node *global = lnt_node_find(root, "GlobalParameters");
  const bool sorted =
      global && lnt_node_flag(lnt_node_map(global, "GlobalParameters"), "SortProblems", false);
  const lnt_node *entries = lnt_node_find(root, "BenchmarkProblems");
  if (!entries)
    lnt_node_refuse(root, LNT_EINVALID, "the file has no BenchmarkProblems");
  lnt_node_short_list(entries, "BenchmarkProblems", MAX_ENTRIES);
  for (int i = 0; i < entries->count; i++)
    add_entry(config, entries->items[i], i, sorted);
}

lnt_status lnt_tensile_config_read(lnt_tensile_config **out, const lnt_node *root,
                                   const lnt_node *exact, lnt_error *err) {
  lnt_tensile_config *const config = calloc(1, sizeof *config);
  LNT_TRY(lnt_check_allocated(config, "a config", err));
  root->reading->arena = &config->arena;
  root->reading->err = err;
  if (setjmp(root->reading->refusal)) {
    lnt_tensile_config_destroy(config);
    return root->reading->status;
  }
  if (exact) {
    const lnt_tensile_model model = lnt_tensile_read_type(root);
    lnt_tensile_add_exact(config, &model, exact);
    lnt_tensile_vary(config, 0, &model, NULL);
  } else {
    add_file(config, root);
  }
  *out = config;
  return LNT_OK;
}

lnt_status lnt_tensile_config_parse(lnt_tensile_config **out, const char *text, size_t bytes,
                                    const char *file, lnt_error *err) {
  if (!text || !file)
    return LNT_FAIL(err, LNT_EINVALID, "a config needs its text and a file name");
  if (bytes > LNT_TENSILE_MAX_CONFIG_BYTES)
    return LNT_FAIL(err, LNT_ELIMIT, "%s passes the limit of %d bytes for a config", file,
                    LNT_TENSILE_MAX_CONFIG_BYTES);
  lnt_arena nodes = {0};
  lnt_reading reading = {.file = file, .arena = &nodes, .err = err};
  const lnt_node *root;
  lnt_status status = lnt_node_read_yaml(&root, &reading, text, bytes);
  if (status == LNT_OK)
    status = lnt_tensile_config_read(out, root, NULL, err);
  lnt_arena_clear(&nodes);
  return status;
}

void lnt_tensile_config_destroy(lnt_tensile_config *config) {
  if (config)
    lnt_arena_clear(&config->arena);
  free(config);
}

int lnt_tensile_config_count(const lnt_tensile_config *config) { return config->count; }

const lnt_tensile_problem *lnt_tensile_config_problem(const lnt_tensile_config *config,
                                                      int position) {
  return position >= 0 && position < config->count ? &config->problems[position].problem : NULL;
}
