#include "ptx/map.h"

#include "support/hash.h"

#include <stdbool.h>
#include <string.h>

typedef struct lnt_ptx_entry {
  const void *key;
  size_t length;
  void *value; /* NULL if the entry is free. */
} entry;

static entry *probe(const lnt_ptx_map *map, const void *key, size_t length) {
  for (uint64_t i = lnt_hash(key, length) >> 20;; i++) {
    entry *one = &map->entries[i & (map->capacity - 1)];
    if (!one->value || (one->length == length && memcmp(one->key, key, length) == 0))
      return one;
  }
}

void *lnt_ptx_map_find(const lnt_ptx_map *map, const void *key, size_t length) {
  return map->count > 0 ? probe(map, key, length)->value : NULL;
}

static bool enlarge(lnt_ptx_map *map, lnt_arena *arena) {
  lnt_ptx_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 64};
  larger.entries = lnt_arena_copy(arena, NULL, larger.capacity * sizeof(entry), NULL);
  if (!larger.entries)
    return false;
  for (size_t i = 0; i < map->capacity; i++)
    if (map->entries[i].value)
      *probe(&larger, map->entries[i].key, map->entries[i].length) = map->entries[i];
  *map = larger;
  return true;
}

void *lnt_ptx_map_add(lnt_ptx_map *map, lnt_arena *arena, const void *key, size_t length,
                      size_t bytes) {
  if (2 * map->count >= map->capacity && !enlarge(map, arena))
    return NULL;
  entry *one = probe(map, key, length);
  if (!one->value) {
    one->key = lnt_arena_copy(arena, key, length, NULL);
    one->length = length;
    one->value = one->key ? lnt_arena_copy(arena, NULL, bytes, NULL) : NULL;
    map->count++;
  }
  return one->value;
}
