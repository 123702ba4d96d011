/* How all that depends on a launch's extents is computed: layouts, grids, arguments, tensor maps
 * and the CPU's states. Each is a template of bytes, of which a launch patches a copy. */
#ifndef LNT_RUNTIME_PATCH_H
#define LNT_RUNTIME_PATCH_H

#include "lunatile/types.h"
#include "support/arena.h"

enum { LNT_MAX_PATCH_DEPTH = 64 };

/* What a patch writes: an lnt_type, or this for a Leaf of kernels/lunatile/layout.cuh but for its
 * stride. */
enum { LNT_PATCH_LEAF = LNT_TYPE_COUNT, LNT_LEAF_BYTES = 32 };

typedef enum lnt_opcode {
  LNT_OP_ADD,
  LNT_OP_MULTIPLY,
  LNT_OP_DIVIDE, /* Rounds down. */
  LNT_OP_MIN,
  LNT_OP_MAX,
  LNT_OP_NUMBER, /* Pushes `value`. */
  LNT_OP_EXTENT, /* Pushes the extent whose index is `value`. */
  LNT_OP_STORE   /* Pops the one value that is left, and writes it as `kind` at byte `value`. */
} lnt_opcode;

typedef struct lnt_instruction {
  lnt_opcode opcode;
  int kind;
  int64_t value;
} lnt_instruction;

/* Expressions in postfix, each followed by its store. Their maker vouches that nothing overflows,
 * and that no divisor is below 1, while the extents are within their ranges. */
typedef struct lnt_patches {
  int count;
  lnt_instruction *code;
} lnt_patches;

lnt_status lnt_patches_copy(lnt_patches *out, lnt_arena *arena, const lnt_patches *patches,
                            lnt_error *err);

void lnt_patches_apply(void *bytes, const lnt_patches *patches, const int64_t *extents);

/* The store that writes at that byte, or NULL. */
const lnt_instruction *lnt_patches_find(const lnt_patches *patches, size_t place);

/* Writes one value as a patch would. */
void lnt_patch_store(void *place, int kind, int64_t value);

#endif
