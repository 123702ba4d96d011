/* A program after its passes, as the evaluator runs it. lua/lunatile/kernel/ir/program.lua says
 * what each instruction means. Every tile, and every array of a block, is row-major, with whole
 * bytes for each element. */
#ifndef LNT_IR_PROGRAM_H
#define LNT_IR_PROGRAM_H

#include "ir/operations.h"

enum {
  LNT_IR_MAX_RANK = 32,
  LNT_IR_MAX_DEPTH = 100,       /* Of bodies in bodies, and of indices in indices. */
  LNT_IR_MAX_SIZES = 256,       /* Different ones, with the grid's. */
  LNT_IR_MAX_ELEMENTS = 1 << 26 /* Of one tile. */
};

typedef struct lnt_ir_node lnt_ir_node;

/* The constant, plus each term. */
typedef struct lnt_ir_index {
  int64_t constant;
  struct lnt_ir_term *terms;
} lnt_ir_index;

typedef enum lnt_ir_atom {
  LNT_IR_TIMES, /* These six are of both operands. Division rounds down. */
  LNT_IR_OVER,
  LNT_IR_MODULO,
  LNT_IR_MIN,
  LNT_IR_MAX,
  LNT_IR_XOR,
  LNT_IR_COORDINATE, /* These three are number `which` of their kind. */
  LNT_IR_BLOCK,
  LNT_IR_SIZE,
  LNT_IR_ELEMENT /* Of `value`, at the first operand. A loop's one element is its step. */
} lnt_ir_atom;

typedef struct lnt_ir_term {
  lnt_ir_atom atom;
  int which;
  int64_t scale;
  const lnt_ir_node *value;
  lnt_ir_index operands[2];
  struct lnt_ir_term *next;
} lnt_ir_term;

typedef enum lnt_ir_opcode {
  LNT_IR_CONSTANT,
  LNT_IR_NUMBER,
  LNT_IR_INDEX,
  LNT_IR_HOLDS,
  LNT_IR_MAP,
  LNT_IR_VIEW,
  LNT_IR_LOAD,
  LNT_IR_REDUCE,
  LNT_IR_SCAN,
  LNT_IR_PRODUCT,
  LNT_IR_STORE,
  LNT_IR_DECLARE,
  LNT_IR_LOOP,
  LNT_IR_WHEN,
  LNT_IR_CHECK,
  LNT_IR_PRINT
} lnt_ir_opcode;

/* In that order, and then NULL. */
extern const char *const lnt_ir_opcode_names[];

/* An instruction. One that writes or declares an array has the array's type. */
struct lnt_ir_node {
  lnt_ir_opcode opcode;
  const char *file;
  int line;
  lnt_ir_node *next, *parent, *body;

  lnt_type type;
  int bytes; /* Of an element. */
  int rank, operand_count, bound_count;
  int64_t *shape, size;
  lnt_ir_node **operands;
  lnt_ir_index *bounds;

  lnt_ir_index index;       /* Also a loop's count, and where in an array or a tile. */
  const lnt_ir_node *array; /* Its declaration, or what a view sees; NULL if global. */
  bool is_packed; /* `index` is an offset in the bytes of that array, as in a global one. */
  int param;      /* Of a number or a global array. */
  const lnt_ir_operation *operation; /* Also an atomic's. */
  uint32_t modes;                    /* A bit for each that is reduced or scanned. */
  const char *text;                  /* A message or a label. */
  bool is_masked;                    /* A print's last operand says which elements are printed. */
  _Alignas(8) unsigned char element[LNT_MAX_TYPE_BYTES]; /* A constant, or what is outside. */

  /* Its tile lives until this instruction of its own body is over. */
  lnt_ir_node *last_user;
  lnt_ir_node *dying, *next_dying; /* Those whose last user it is. */
  size_t place;                    /* Of its tile, in a block's memory. */
  int number;                      /* Among the instructions that have a tile. */

  bool is_affine;   /* Its index and bounds are affine in its coordinates. */
  bool may_borrow;  /* A load from a block's array, which stays as it is while the value lives. */
  bool feeds_store; /* A map whose only use is to be stored, by the next instruction. */
};

typedef struct lnt_ir_program {
  lnt_ir_node *body;
  int grid_rank;
  int size_count; /* A launch gives them. The grid's come first. */
  int index_depth, tile_count;
  size_t tile_bytes,
      scratch_bytes; /* What a block keeps, and the most that an instruction needs. */
} lnt_ir_program;

/* Notes that `user` uses an earlier instruction. Gives false if that one's body has ended. */
bool lnt_ir_use(lnt_ir_node *used, lnt_ir_node *user);

/* Fails with LNT_EINVALID unless the instruction's types and shapes suit its operands', so that
 * running it stays within their tiles. */
lnt_status lnt_ir_node_check(const lnt_ir_node *node, lnt_error *err);

/* Gives each tile its place. Those that never live together may share one. It also finds which
 * instructions may do without a copy. */
lnt_status lnt_ir_program_place(lnt_ir_program *program, lnt_error *err);

static inline bool lnt_ir_is_value(const lnt_ir_node *node) {
  return node->opcode < LNT_IR_PRODUCT || (node->opcode == LNT_IR_PRODUCT && !node->array);
}

static inline bool lnt_ir_has_tile(const lnt_ir_node *node) {
  return lnt_ir_is_value(node) || node->opcode == LNT_IR_DECLARE || node->opcode == LNT_IR_LOOP;
}

static inline size_t lnt_ir_tile_bytes(const lnt_ir_node *node) {
  return (size_t)node->size * (size_t)node->bytes;
}

#endif
