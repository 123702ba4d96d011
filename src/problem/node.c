#include "problem/node.h"

#include "support/text.h"

#include <string.h>
#include <strings.h>

void lnt_node_blame(const lnt_node *node, lnt_error *err) {
  if (node->file)
    lnt_error_context(err, "%s:%d", node->file, node->line);
}

void lnt_node_mismatch(const lnt_node *node, const char *what, const char *expected,
                       lnt_error *err) {
  const char *quote = node->kind == LNT_NODE_TEXT ? "\"" : "";
  const char *got = node->kind == LNT_NODE_LIST    ? "a list"
                    : node->kind == LNT_NODE_MAP   ? "a map"
                    : node->kind == LNT_NODE_EMPTY ? "nothing"
                                                   : node->text;
  lnt_error_set(err, LNT_EINVALID, "%s must be %s, got %s%.60s%s", what, expected, quote, got,
                quote);
  lnt_node_blame(node, err);
}

lnt_status lnt_node_check_list(const lnt_node *node, const char *what, lnt_error *err) {
  if (node->kind != LNT_NODE_LIST && node->kind != LNT_NODE_EMPTY)
    return LNT_NODE_EXPECTED(node, what, "a list", err);
  return LNT_OK;
}

lnt_status lnt_node_check_map(const lnt_node *node, const char *what, lnt_error *err) {
  const bool empty_list = node->kind == LNT_NODE_LIST && node->count == 0;
  if (node->kind != LNT_NODE_MAP && node->kind != LNT_NODE_EMPTY && !empty_list)
    return LNT_NODE_EXPECTED(node, what, "a map", err);
  return LNT_OK;
}

lnt_status lnt_node_find_even_empty(const lnt_node **out, const lnt_node *map, const char *key,
                                    lnt_error *err) {
  const size_t length = strlen(key);
  const lnt_node *found = NULL;
  for (int i = 0; map->kind == LNT_NODE_MAP && i < map->count; i += 2) {
    const lnt_node *name = map->items[i], *value = map->items[i + 1];
    if (name->kind != LNT_NODE_TEXT || strncasecmp(name->text, key, length) != 0)
      continue;
    if (name->text[length] == ':' && name->file)
      return LNT_NODE_FAIL(name, err, LNT_EINVALID, "%s needs a space after its colon", key);
    if (name->text[length])
      continue;
    if (strcmp(name->text, key) != 0)
      return LNT_NODE_FAIL(name, err, LNT_EINVALID, "the key %s must be spelled %s", name->text,
                           key);
    found = value;
  }
  *out = found;
  return LNT_OK;
}

lnt_status lnt_node_find(const lnt_node **out, const lnt_node *map, const char *key,
                         lnt_error *err) {
  LNT_TRY(lnt_node_find_even_empty(out, map, key, err));
  *out = *out && (*out)->kind != LNT_NODE_EMPTY ? *out : NULL;
  return LNT_OK;
}

lnt_status lnt_node_find_list(const lnt_node **out, const lnt_node *map, const char *key,
                              lnt_error *err) {
  static const lnt_node empty = {.kind = LNT_NODE_EMPTY};
  LNT_TRY(lnt_node_find(out, map, key, err));
  *out = *out ? *out : &empty;
  return lnt_node_check_list(*out, key, err);
}

lnt_status lnt_node_find_among(const lnt_node **out, const lnt_node *list, const char *key,
                               lnt_error *err) {
  *out = NULL;
  for (int i = list->count - 1; !*out && i >= 0; i--)
    LNT_TRY(lnt_node_find(out, list->items[i], key, err));
  return LNT_OK;
}

lnt_status lnt_node_find_flag(bool *out, const lnt_node *map, const char *key, lnt_error *err) {
  const lnt_node *flag;
  LNT_TRY(lnt_node_find_even_empty(&flag, map, key, err));
  if (!flag || (flag->kind == LNT_NODE_EMPTY && !*out))
    return LNT_OK;
  if ((flag->kind != LNT_NODE_FLAG && flag->kind != LNT_NODE_INTEGER) ||
      (flag->integer != 0 && flag->integer != 1))
    return LNT_NODE_EXPECTED(flag, key, "true or false", err);
  *out = flag->integer;
  return LNT_OK;
}

lnt_status lnt_node_integers(int64_t *values, int *count, int capacity, const lnt_node *list,
                             const char *what, lnt_error *err) {
  LNT_TRY(lnt_node_check_list(list, what, err));
  if (list->count > capacity)
    return LNT_NODE_FAIL(list, err, LNT_ELIMIT, "%s has %d entries: the limit is %d", what,
                         list->count, capacity);
  for (int i = 0; i < list->count; i++) {
    if (list->items[i]->kind != LNT_NODE_INTEGER)
      return LNT_NODE_EXPECTED(list->items[i], what,
                               "a list of 64-bit integers, with no quotes or leading zeros", err);
    values[i] = list->items[i]->integer;
  }
  *count = list->count;
  return LNT_OK;
}
