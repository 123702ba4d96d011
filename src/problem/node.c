#include "problem/node.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_JOINED = 640 };

/* ---- Refusing ---- */

static _Noreturn void give_up(const lnt_node *node, lnt_status status) {
  lnt_reading *reading = node->reading;
  if (reading->file)
    lnt_error_context(reading->err, "%s:%d", reading->file, node->line);
  reading->status = status;
  longjmp(reading->refusal, 1);
}

void lnt_node_check(const lnt_node *node, lnt_status status) {
  if (status != LNT_OK)
    give_up(node, status);
}

void lnt_node_refuse(const lnt_node *node, lnt_status status, const char *format, ...) {
  char message[sizeof(lnt_error)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  give_up(node, LNT_FAIL(node->reading->err, status, "%s", message));
}

void lnt_node_expected(const lnt_node *node, const char *what, const char *expected) {
  const char *quote = node->kind == LNT_NODE_TEXT ? "\"" : "";
  const char *got = node->kind == LNT_NODE_LIST    ? "a list"
                    : node->kind == LNT_NODE_MAP   ? "a map"
                    : node->kind == LNT_NODE_EMPTY ? "nothing"
                                                   : node->text;
  lnt_node_refuse(node, LNT_EINVALID, "%s must be %s, got %s%.60s%s", what, expected, quote, got,
                  quote);
}

const lnt_node *lnt_node_list(const lnt_node *node, const char *what) {
  if (node->kind != LNT_NODE_LIST && node->kind != LNT_NODE_EMPTY)
    lnt_node_expected(node, what, "a list");
  return node;
}

const lnt_node *lnt_node_map(const lnt_node *node, const char *what) {
  const bool empty_list = node->kind == LNT_NODE_LIST && node->count == 0;
  if (node->kind != LNT_NODE_MAP && node->kind != LNT_NODE_EMPTY && !empty_list)
    lnt_node_expected(node, what, "a map");
  return node;
}

const lnt_node *lnt_node_short_list(const lnt_node *node, const char *what, int most) {
  if (lnt_node_list(node, what)->count > most)
    lnt_node_refuse(node, LNT_ELIMIT, "%s has %d entries: the limit is %d", what, node->count,
                    most);
  return node;
}

lnt_tensile_list lnt_node_integers(const lnt_node *node, const char *what, int most) {
  const int count = lnt_node_short_list(node, what, most)->count;
  int64_t *values = lnt_node_keep(node, NULL, (size_t)count * sizeof *values);
  for (int i = 0; i < count; i++) {
    if (node->items[i]->kind != LNT_NODE_INTEGER)
      lnt_node_expected(node->items[i], what,
                        "a list of 64-bit integers, with no quotes or leading zeros");
    values[i] = node->items[i]->integer;
  }
  return (lnt_tensile_list){values, count};
}

/* ---- Allocating ---- */

void *lnt_node_keep(const lnt_node *node, const void *source, size_t bytes) {
  void *copy = lnt_arena_copy(node->reading->arena, source, bytes, node->reading->err);
  if (!copy)
    give_up(node, LNT_ENOMEM);
  return copy;
}

/* The room is always one less than a power of two. */
void *lnt_node_grow(const lnt_node *node, void *array, int count, size_t item_bytes) {
  if (count & (count + 1))
    return array;
  void *grown = lnt_node_keep(node, NULL, (2 * (size_t)count + 1) * item_bytes);
  return count > 0 ? memcpy(grown, array, (size_t)count * item_bytes) : grown;
}

void lnt_node_join(const lnt_node *node, const char **text, const char *separator,
                   const char *format, ...) {
  char part[LONGEST_JOINED], whole[LONGEST_JOINED];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(part, sizeof part, format, arguments);
  va_end(arguments);
  lnt_text_add(&(lnt_text){whole, sizeof whole, 0}, "%s%s%s", *text ? *text : "",
               *text ? separator : "", part);
  *text = lnt_node_keep(node, whole, strlen(whole) + 1);
}

/* ---- Finding ---- */

const lnt_node *lnt_node_find_even_empty(const lnt_node *map, const char *key) {
  const size_t length = strlen(key);
  const lnt_node *found = NULL;
  for (int i = 0; map->kind == LNT_NODE_MAP && i < map->count; i += 2) {
    const lnt_node *name = map->items[i];
    if (name->kind != LNT_NODE_TEXT || strncasecmp(name->text, key, length) != 0)
      continue;
    if (name->text[length] == ':' && name->reading->file)
      lnt_node_refuse(name, LNT_EINVALID, "%s needs a space after its colon", key);
    if (name->text[length])
      continue;
    if (strcmp(name->text, key) != 0)
      lnt_node_refuse(name, LNT_EINVALID, "the key %s must be spelled %s", name->text, key);
    found = map->items[i + 1];
  }
  return found;
}

const lnt_node *lnt_node_find(const lnt_node *map, const char *key) {
  const lnt_node *found = lnt_node_find_even_empty(map, key);
  return found && found->kind != LNT_NODE_EMPTY ? found : NULL;
}

const lnt_node *lnt_node_find_list(const lnt_node *map, const char *key) {
  const lnt_node *found = lnt_node_find(map, key);
  const lnt_node empty = {.line = map->line, .reading = map->reading};
  return found ? lnt_node_list(found, key) : lnt_node_keep(map, &empty, sizeof empty);
}

const lnt_node *lnt_node_find_among(const lnt_node *list, const char *key) {
  const lnt_node *found = NULL;
  for (int i = list->count - 1; !found && i >= 0; i--)
    found = lnt_node_find(list->items[i], key);
  return found;
}

bool lnt_node_flag(const lnt_node *map, const char *key, bool by_default) {
  const lnt_node *flag = lnt_node_find_even_empty(map, key);
  if (!flag || (flag->kind == LNT_NODE_EMPTY && !by_default))
    return by_default;
  if ((flag->kind != LNT_NODE_FLAG && flag->kind != LNT_NODE_INTEGER) ||
      (flag->integer != 0 && flag->integer != 1))
    lnt_node_expected(flag, key, "true or false");
  return flag->integer;
}

bool lnt_node_is(const lnt_node *node, const char *word) {
  return node->kind == LNT_NODE_TEXT && strcasecmp(node->text, word) == 0;
}
