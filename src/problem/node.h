/* A tree of scalars, lists and maps: what a YAML file or a script's tables hold. */
#ifndef LNT_PROBLEM_NODE_H
#define LNT_PROBLEM_NODE_H

#include "lunatile/tensile.h"
#include "support/arena.h"
#include "support/error.h"

#include <setjmp.h>

/* What the nodes of one tree share. All that is made from them lives in the arena, so any function
 * that takes a node and returns no status may give up by jumping to `refusal`. */
typedef struct lnt_reading {
  const char *file; /* NULL if the tree is not from a file. */
  lnt_arena *arena;
  lnt_error *err;
  lnt_status status;
  jmp_buf refusal;
} lnt_reading;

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
  int line; /* From 1. */
  lnt_reading *reading;
  const char *text; /* A scalar as it was written. */
  int64_t integer;  /* Also a flag's 0 or 1. */
  /* A map's items are keys and values in turn. Of a key that is repeated, the last counts. */
  int count;
  const struct lnt_node **items;
} lnt_node;

/* Reads one YAML document. Aliases share nodes, but count toward the limits as if they were copies,
 * so walking the whole tree takes bounded time. */
lnt_status lnt_node_read_yaml(const lnt_node **out, lnt_reading *reading, const char *text,
                              size_t bytes);

/* ---- Refusing. Messages start with the node's "FILE:LINE: ", if it has one. ---- */

_Noreturn void lnt_node_refuse(const lnt_node *node, lnt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Says "WHAT must be EXPECTED, got ...". */
_Noreturn void lnt_node_expected(const lnt_node *node, const char *what, const char *expected);

/* Passes on the failure of a call that was given the reading's `err`. */
void lnt_node_check(const lnt_node *node, lnt_status status);

/* Each returns the node, or refuses another kind. An empty value passes for either. */
const lnt_node *lnt_node_list(const lnt_node *node, const char *what);
const lnt_node *lnt_node_map(const lnt_node *node, const char *what);

/* A list of at most `most` entries, and one of integers. */
const lnt_node *lnt_node_short_list(const lnt_node *node, const char *what, int most);
lnt_tensile_list lnt_node_integers(const lnt_node *node, const char *what, int most);

/* ---- Allocating, in the arena of the node's reading ---- */

/* A copy of `bytes` at `source`, or zeroes if that is NULL. */
void *lnt_node_keep(const lnt_node *node, const void *source, size_t bytes);

/* An array of `count` items that came from here, or a copy of it, with room for one more. */
void *lnt_node_grow(const lnt_node *node, void *array, int count, size_t item_bytes);

/* Replaces *text by a longer one. The separator is left out if it was NULL. A text of more than a
 * few lines is cut short. */
void lnt_node_join(const lnt_node *node, const char **text, const char *separator,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* ---- Finding ---- */

/* The key's value, or NULL. The key in another letter case is an error, since ignoring it would
 * change the meaning unnoticed. */
const lnt_node *lnt_node_find_even_empty(const lnt_node *map, const char *key);

/* The same, but an empty value counts as absent. */
const lnt_node *lnt_node_find(const lnt_node *map, const char *key);

/* The same for a value that must be a list. One that is absent counts as empty, and is not NULL. */
const lnt_node *lnt_node_find_list(const lnt_node *map, const char *key);

/* lnt_node_find, in the last of a list's maps that has the key. */
const lnt_node *lnt_node_find_among(const lnt_node *list, const char *key);

/* Takes 0 and 1 too. An empty value could mean false or the default, so it is refused where those
 * differ. */
bool lnt_node_flag(const lnt_node *map, const char *key, bool by_default);

/* Whether the node is that text, in any letter case. */
bool lnt_node_is(const lnt_node *node, const char *word);

#endif
