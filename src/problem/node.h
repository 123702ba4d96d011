/* A tree of scalars, lists and maps: what a YAML file or a script's tables hold. */
#ifndef LNT_PROBLEM_NODE_H
#define LNT_PROBLEM_NODE_H

#include "support/arena.h"
#include "support/error.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum lnt_node_kind {
  LNT_NODE_EMPTY,
  LNT_NODE_FLAG,
  LNT_NODE_INTEGER,
  LNT_NODE_TEXT,
  LNT_NODE_LIST,
  LNT_NODE_MAP
} lnt_node_kind;

typedef struct lnt_node {
  lnt_node_kind kind;
  int line;         /* From 1. */
  const char *file; /* NULL if the node is not from a file. */
  const char *text; /* A scalar as it was written. */
  int64_t integer;  /* Also a flag's 0 or 1. */
  /* A map's items are keys and values in turn. Of a key that is repeated, the last counts. */
  int count;
  const struct lnt_node **items;
} lnt_node;

/* Reads one YAML document into the arena. Aliases share nodes, but count toward the limits as if
 * they were copies, so walking the whole tree takes bounded time. `file` must outlive the nodes. */
lnt_status lnt_node_read_yaml(const lnt_node **out, lnt_arena *arena, const char *text,
                              size_t bytes, const char *file, lnt_error *err);

/* Puts the node's "FILE:LINE: " before the message, if it has one. */
void lnt_node_blame(const lnt_node *node, lnt_error *err);

/* LNT_FAIL and LNT_TRY, at a node. */
#define LNT_NODE_FAIL(node, err, status, ...)                                                      \
  (lnt_error_set(err, status, __VA_ARGS__), lnt_node_blame(node, err), status)
#define LNT_NODE_TRY(node, call, err)                                                              \
  do {                                                                                             \
    const lnt_status lnt_tried = (call);                                                           \
    if (lnt_tried != LNT_OK) {                                                                     \
      lnt_node_blame(node, err);                                                                   \
      return lnt_tried;                                                                            \
    }                                                                                              \
  } while (0)

/* Says "WHAT must be EXPECTED, got ...". */
void lnt_node_mismatch(const lnt_node *node, const char *what, const char *expected,
                       lnt_error *err);
#define LNT_NODE_EXPECTED(node, what, expected, err)                                               \
  (lnt_node_mismatch(node, what, expected, err), LNT_EINVALID)

/* Fails unless the node is a list, or a map. An empty value passes for either. */
lnt_status lnt_node_check_list(const lnt_node *node, const char *what, lnt_error *err);
lnt_status lnt_node_check_map(const lnt_node *node, const char *what, lnt_error *err);

/* The key's value, or NULL. The key in another letter case is an error, since ignoring it would
 * change the meaning unnoticed. */
lnt_status lnt_node_find_even_empty(const lnt_node **out, const lnt_node *map, const char *key,
                                    lnt_error *err);

/* The same, but an empty value counts as absent. */
lnt_status lnt_node_find(const lnt_node **out, const lnt_node *map, const char *key,
                         lnt_error *err);

/* The same for a value that must be a list. One that is absent counts as empty, and is not NULL. */
lnt_status lnt_node_find_list(const lnt_node **out, const lnt_node *map, const char *key,
                              lnt_error *err);

/* lnt_node_find, in the last of a list's maps that has the key. */
lnt_status lnt_node_find_among(const lnt_node **out, const lnt_node *list, const char *key,
                               lnt_error *err);

/* Leaves *out as it is if the key is absent. Takes 0 and 1 too. An empty value could mean false or
 * the default, so it is refused where those differ. */
lnt_status lnt_node_find_flag(bool *out, const lnt_node *map, const char *key, lnt_error *err);

/* Reads a list of at most `capacity` integers. */
lnt_status lnt_node_integers(int64_t *values, int *count, int capacity, const lnt_node *list,
                             const char *what, lnt_error *err);

#endif
