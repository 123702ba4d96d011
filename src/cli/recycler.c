#include "cli/recycler.h"

#include <stdlib.h>

/* At most 20 MiB is kept in all. */
enum { WORD = sizeof(void *), MOST_WORDS = 12, MOST_BLOCKS = 1 << 15 };

/* Freed blocks of one size. Each came from malloc, and starts with the address of the next. */
typedef struct bin {
  void **first;
  int count;
} bin;

static bin bins[MOST_WORDS];

/* NULL if blocks of this size, which is not 0, are not kept. */
static bin *bin_for(size_t bytes) {
  return bytes % WORD == 0 && bytes / WORD <= MOST_WORDS ? &bins[bytes / WORD - 1] : NULL;
}

static void *take(bin *from) {
  void **block = from->first;
  from->first = *block;
  from->count--;
  __builtin_prefetch(from->first, 1); /* It has lain unused since the last collection. */
  return block;
}

static void keep_or_free(void **block, size_t bytes) {
  bin *into = bin_for(bytes);
  if (!into || into->count == MOST_BLOCKS) {
    free(block);
    return;
  }
  *block = into->first;
  into->first = block;
  into->count++;
}

/* What is kept must never be the cause of a failure. Inlined, this would slow every call. */
__attribute__((noinline)) static void *resize(void *block, size_t bytes) {
  void *resized = realloc(block, bytes);
  if (resized)
    return resized;
  for (int i = 0; i < MOST_WORDS; i++)
    while (bins[i].count > 0)
      free(take(&bins[i]));
  return realloc(block, bytes);
}

static void *allocate(void *user, void *block, size_t old_bytes, size_t bytes) {
  (void)user;
  if (bytes == 0) {
    if (block)
      keep_or_free(block, old_bytes);
    return NULL;
  }
  bin *from = block ? NULL : bin_for(bytes);
  return from && from->count > 0 ? take(from) : resize(block, bytes);
}

void lnt_cli_recycle_blocks(lua_State *L) { lua_setallocf(L, allocate, NULL); }
