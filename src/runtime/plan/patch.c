#include "runtime/plan/patch.h"

#include "problem/scalar.h"
#include "support/integer.h"

#include <string.h>

lnt_status lnt_patches_copy(lnt_patches *out, lnt_arena *arena, const lnt_patches *patches,
                            lnt_error *err) {
  out->count = patches->count;
  out->code = lnt_arena_copy(arena, patches->code, patches->count * sizeof *out->code, err);
  return out->code ? LNT_OK : LNT_ENOMEM;
}

const lnt_instruction *lnt_patches_find(const lnt_patches *patches, size_t place) {
  for (int i = 0; i < patches->count; i++)
    if (patches->code[i].opcode == LNT_OP_STORE && patches->code[i].value == (int64_t)place)
      return &patches->code[i];
  return NULL;
}

/* A Leaf is its extent, its stride, and then these two. */
static void store_reciprocal(char *leaf, uint64_t extent) {
  const uint64_t shift = extent > 1 ? 64 - __builtin_clzll(extent - 1) : 0;
  const __uint128_t excess = (__uint128_t)((UINT64_C(1) << shift) - extent) << 64;
  const uint64_t words[] = {extent > 1 ? (uint64_t)(excess / extent) : 0, shift};
  memcpy(leaf + LNT_LEAF_BYTES - sizeof words, words, sizeof words);
}

void lnt_patch_store(void *place, int kind, int64_t value) {
  if (kind == LNT_PATCH_LEAF)
    store_reciprocal(place, (uint64_t)value);
  if (kind == LNT_PATCH_LEAF || kind == LNT_I64)
    memcpy(place, &value, sizeof value);
  else
    lnt_scalar_store((lnt_type)kind, place, lnt_integer_scalar(value));
}

static int64_t combine(lnt_opcode opcode, int64_t a, int64_t b) {
  switch (opcode) {
  case LNT_OP_ADD:
    return a + b;
  case LNT_OP_MULTIPLY:
    return a * b;
  case LNT_OP_DIVIDE:
    return a / b - (a % b < 0);
  case LNT_OP_MIN:
    return lnt_int_min(a, b);
  default:
    return lnt_int_max(a, b);
  }
}

void lnt_patches_apply(void *bytes, const lnt_patches *patches, const int64_t *extents) {
  int64_t below[LNT_MAX_PATCH_DEPTH], top = 0;
  int depth = 0;
  const lnt_instruction *next = patches->code;
  for (int left = patches->count; left > 0; left--, next++) {
    if (next->opcode == LNT_OP_STORE) {
      lnt_patch_store((char *)bytes + next->value, next->kind, top);
      depth = 0;
    } else if (next->opcode >= LNT_OP_NUMBER) {
      below[depth++] = top;
      top = next->opcode == LNT_OP_EXTENT ? extents[next->value] : next->value;
    } else {
      top = combine(next->opcode, below[--depth], top); // NOLINT(clang-analyzer-*): well formed.
    }
  }
}
