/* A hash table from bytes to values that never move, all in an arena. */
#ifndef LNT_PTX_MAP_H
#define LNT_PTX_MAP_H

#include "support/arena.h"

/* Starts as all zero. */
typedef struct lnt_ptx_map {
  struct lnt_ptx_entry *entries;
  size_t count, capacity;
} lnt_ptx_map;

/* NULL if the key is not there. */
void *lnt_ptx_map_find(const lnt_ptx_map *map, const void *key, size_t length);

/* The key's value, which is `bytes` of zeros if it is new. NULL only if memory runs out. */
void *lnt_ptx_map_add(lnt_ptx_map *map, lnt_arena *arena, const void *key, size_t length,
                      size_t bytes);

#endif
