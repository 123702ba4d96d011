/* The reader's tables: lists, maps, names in scope, and registers. */
#include "ptx/reader/reader.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LIST = 1 << 22 };

static void *obtained(lnt_ptx_reader *r, void *memory) {
  if (!memory)
    lnt_ptx_refuse(r, LNT_ENOMEM, "out of memory for PTX");
  return memory;
}

void *lnt_ptx_keep(lnt_ptx_reader *r, lnt_arena *arena, const void *source, size_t bytes) {
  return obtained(r, lnt_arena_copy(arena, source, bytes, NULL));
}

char *lnt_ptx_keep_text(lnt_ptx_reader *r, const char *text, size_t length) {
  return memcpy(lnt_ptx_keep(r, &r->kernel->arena, NULL, length + 1), text, length);
}

void *lnt_ptx_grow(lnt_ptx_reader *r, void *at, uint32_t *count, uint32_t *capacity, size_t size) {
  char *elements;
  memcpy(&elements, at, sizeof elements);
  if (*count == *capacity) {
    if (*count >= MAX_LIST)
      lnt_ptx_refuse(r, LNT_ELIMIT, "the instructions or names pass the limit of %d", MAX_LIST);
    const uint32_t larger = *capacity ? 2 * *capacity : 16;
    elements = obtained(r, realloc(elements, larger * size));
    memcpy(at, &elements, sizeof elements);
    *capacity = larger;
  }
  return memset(elements + (*count)++ * size, 0, size);
}

void *lnt_ptx_value_of(lnt_ptx_reader *r, lnt_ptx_map *map, const void *key, size_t length,
                       size_t bytes) {
  return obtained(r, lnt_ptx_map_add(map, &r->arena, key, length, bytes));
}

lnt_ptx_name *lnt_ptx_declare(lnt_ptx_reader *r, lnt_ptx_token token, lnt_ptx_sort sort) {
  lnt_ptx_map *map = sort == LNT_PTX_RANGE_NAME ? &r->ranges : &r->plain_names;
  uint32_t *latest = lnt_ptx_value_of(r, map, token.text, token.length, sizeof *latest);
  lnt_ptx_name *name = LNT_PTX_APPEND(r, r->names);
  *name = (lnt_ptx_name){.sort = sort, .token = token, .latest = latest, .shadowed = *latest};
  *latest = r->names.count;
  return name;
}

static lnt_ptx_name *find(lnt_ptx_reader *r, const lnt_ptx_map *map, lnt_ptx_token token) {
  const uint32_t *latest = lnt_ptx_map_find(map, token.text, token.length);
  return latest && *latest ? &r->names.at[*latest - 1] : NULL;
}

lnt_ptx_name *lnt_ptx_find(lnt_ptx_reader *r, lnt_ptx_token token) {
  return find(r, &r->plain_names, token);
}

void lnt_ptx_forget(lnt_ptx_reader *r, uint32_t names_to_keep) {
  while (r->names.count > names_to_keep) {
    const lnt_ptx_name *name = &r->names.at[--r->names.count];
    *name->latest = name->shadowed;
  }
}

uint32_t lnt_ptx_find_register(lnt_ptx_reader *r, lnt_ptx_token token, bool *is_predicate) {
  const lnt_ptx_name *found = lnt_ptx_find(r, token);
  lnt_ptx_token prefix = token;
  uint32_t index = 0;
  for (uint32_t weight = 1; weight < MAX_LIST && prefix.length > 1; weight *= 10) {
    const char digit = prefix.text[--prefix.length];
    if (digit < '0' || digit > '9')
      break;
    index += weight * (uint32_t)(digit - '0');
    const char before = prefix.text[prefix.length - 1];
    const lnt_ptx_name *range = before >= '0' && before <= '9' ? NULL : find(r, &r->ranges, prefix);
    if (range && index < range->size && (!found || range > found))
      found = range;
  }
  if (!found || (found->sort != LNT_PTX_REGISTER_NAME && found->sort != LNT_PTX_RANGE_NAME))
    return LNT_PTX_SINK;
  if (is_predicate)
    *is_predicate = found->is_predicate;
  return found->value + (found->sort == LNT_PTX_RANGE_NAME ? index : 0);
}

uint32_t lnt_ptx_new_registers(lnt_ptx_reader *r, uint32_t count) {
  if (count > MAX_LIST - r->kernel->register_count)
    lnt_ptx_refuse(r, LNT_ELIMIT, "the registers pass the limit of %d", MAX_LIST);
  r->kernel->register_count += count;
  return r->kernel->register_count - count;
}

uint32_t lnt_ptx_new_constant(lnt_ptx_reader *r, uint64_t value, uint64_t origin) {
  const uint32_t number = lnt_ptx_new_registers(r, 1);
  *LNT_PTX_APPEND(r, r->kernel->constants) =
      (lnt_ptx_constant){.value = value, .origin = origin, .number = number};
  return number;
}

uint32_t lnt_ptx_literal_register(lnt_ptx_reader *r, uint64_t value) {
  uint32_t *number = lnt_ptx_value_of(r, &r->literals, &value, sizeof value, sizeof *number);
  if (!*number)
    *number = lnt_ptx_new_constant(r, value, 0);
  return *number;
}
