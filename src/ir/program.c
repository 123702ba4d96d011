#include "ir/program.h"

#include "support/integer.h"

#include <string.h>

const char *const lnt_ir_opcode_names[] = {
    "constant", "number", "index",   "holds", "map",  "view",  "load",  "reduce", "scan",
    "product",  "store",  "declare", "loop",  "when", "check", "print", NULL};

bool lnt_ir_use(lnt_ir_node *used, lnt_ir_node *user) {
  while (user && user->parent != used->parent)
    user = user->parent;
  used->last_user = user;
  return user != NULL;
}

/* ---- Checking ---- */

#define REQUIRE(holds, what)                                                                       \
  do {                                                                                             \
    if (!(holds))                                                                                  \
      return LNT_FAIL(err, LNT_EINVALID, "%s", what);                                              \
  } while (0)

/* Whether an operand has an element for each of the instruction's. */
static bool covers(const lnt_ir_node *operand, const lnt_ir_node *node) {
  return operand->rank == 0 ||
         (operand->rank == node->rank &&
          memcmp(operand->shape, node->shape, (size_t)node->rank * sizeof *node->shape) == 0);
}

static bool combines(const lnt_ir_operation *op, lnt_type type) {
  return op->arity == 2 && op->rule == LNT_IR_SAME && op->forms[type].loop;
}

static lnt_status check_map(const lnt_ir_node *node, lnt_error *err) {
  const lnt_type type = node->operands[node->operand_count - 1]->type;
  for (int i = 0; i < node->operand_count; i++) {
    const bool is_condition = i == 0 && node->operation->rule == LNT_IR_CHOICE;
    REQUIRE(node->operands[i]->type == (is_condition ? LNT_BOOL : type),
            "its operands' types differ");
    REQUIRE(covers(node->operands[i], node), "an operand has another shape");
  }
  return lnt_ir_operation_check(node->operation, type, node->type, err);
}

static lnt_status check_store(const lnt_ir_node *node, lnt_error *err) {
  for (int i = 0; i < node->operand_count; i++) {
    REQUIRE(node->operands[i]->type == (i == 0 ? node->type : LNT_BOOL),
            "an operand has another type");
    REQUIRE(covers(node->operands[i], node), "an operand has another shape");
  }
  REQUIRE(!node->operation || combines(node->operation, lnt_ir_compute_type(node->type)),
          "its operation does not combine elements of that type");
  return LNT_OK;
}

static lnt_status check_along_modes(const lnt_ir_node *node, lnt_error *err) {
  const lnt_ir_node *operand = node->operands[0];
  REQUIRE(operand->type == node->type && combines(node->operation, node->type),
          "its operation does not combine elements of that type");
  REQUIRE(operand->rank == node->rank, "its operand has another rank");
  for (int mode = 0; mode < node->rank; mode++) {
    const bool shrinks = node->opcode == LNT_IR_REDUCE && node->modes >> mode & 1;
    REQUIRE(node->shape[mode] == (shrinks ? 1 : operand->shape[mode]), "it has the wrong shape");
  }
  REQUIRE(operand->size > 0 || node->size == 0 || strcmp(node->operation->name, "add") == 0,
          "only a sum is defined over no elements");
  return LNT_OK;
}

static lnt_status check_product(const lnt_ir_node *node, lnt_error *err) {
  const lnt_ir_node *a = node->operands[0], *b = node->operands[1];
  const int m = node->rank - 2;
  REQUIRE((m == 0 || m == 1) && a->rank == node->rank && b->rank == node->rank &&
              (m == 0 || (a->shape[0] == node->shape[0] && b->shape[0] == node->shape[0])) &&
              a->shape[m] == node->shape[m] && b->shape[m] == node->shape[m + 1] &&
              a->shape[m + 1] == b->shape[m + 1],
          "its shapes are not (m, k), (n, k) and (m, n)");
  REQUIRE(node->type != LNT_BOOL && lnt_ir_compute_type(node->type) == node->type,
          "nothing is summed in that type");
  LNT_TRY(lnt_ir_operation_check(&lnt_ir_convert_operation, a->type, node->type, err));
  return lnt_ir_operation_check(&lnt_ir_convert_operation, b->type, node->type, err);
}

static bool has_its_operands(const lnt_ir_node *node) {
  const int count = node->operand_count;
  switch (node->opcode) {
  case LNT_IR_MAP:
    return count == node->operation->arity;
  case LNT_IR_STORE:
    return count == 1 || count == 2;
  case LNT_IR_PRODUCT:
    return count == 2;
  case LNT_IR_VIEW:
  case LNT_IR_REDUCE:
  case LNT_IR_SCAN:
  case LNT_IR_WHEN:
  case LNT_IR_CHECK:
    return count == 1;
  default:
    return count == 0 || node->opcode == LNT_IR_PRINT;
  }
}

lnt_status lnt_ir_node_check(const lnt_ir_node *node, lnt_error *err) {
  REQUIRE(has_its_operands(node), "it has the wrong number of operands");
  REQUIRE(!node->array || node->is_packed || node->array->type == node->type,
          "it has another type than its array");
  switch (node->opcode) {
  case LNT_IR_CONSTANT:
  case LNT_IR_NUMBER:
    REQUIRE(node->rank == 0, "it is not a scalar");
    return LNT_OK;
  case LNT_IR_INDEX:
    REQUIRE(node->type == LNT_I32 || node->type == LNT_I64, "it is neither i32 nor i64");
    return LNT_OK;
  case LNT_IR_HOLDS:
    REQUIRE(node->type == LNT_BOOL, "it is not a bool");
    return LNT_OK;
  case LNT_IR_MAP:
    return check_map(node, err);
  case LNT_IR_STORE:
    return check_store(node, err);
  case LNT_IR_REDUCE:
  case LNT_IR_SCAN:
    return check_along_modes(node, err);
  case LNT_IR_PRODUCT:
    return check_product(node, err);
  case LNT_IR_WHEN:
  case LNT_IR_CHECK:
    REQUIRE(node->operands[0]->type == LNT_BOOL, "its operand is not a bool");
    REQUIRE(node->opcode == LNT_IR_CHECK || node->operands[0]->size == 1, "it tests no scalar");
    return LNT_OK;
  case LNT_IR_PRINT:
    REQUIRE(!node->is_masked || (node->operand_count > 0 &&
                                 node->operands[node->operand_count - 1]->type == LNT_BOOL),
            "its mask is no bool");
    for (int i = 0; i < node->operand_count; i++)
      REQUIRE(covers(node->operands[i], node), "its operands' shapes differ");
    return LNT_OK;
  default:
    return LNT_OK;
  }
}

/* ---- Shortcuts ---- */

enum { FIXED, AFFINE, CURVED };

/* As a polynomial in the coordinates. An index that reads the value `unknown` counts as curved. */
static int degree_of(const lnt_ir_index *index, const lnt_ir_node *unknown) {
  int most = FIXED;
  for (const lnt_ir_term *term = index->terms; term && most < CURVED; term = term->next) {
    int degree = degree_of(&term->operands[0], unknown) + degree_of(&term->operands[1], unknown);
    if (term->atom == LNT_IR_COORDINATE)
      degree = AFFINE;
    else if (term->atom != LNT_IR_TIMES && (degree > FIXED || (unknown && term->value == unknown)))
      degree = CURVED;
    most = (int)lnt_int_max(most, degree);
  }
  return most;
}

static bool is_affine(const lnt_ir_node *node) {
  const lnt_ir_node *stored = node->opcode == LNT_IR_STORE ? node->operands[0] : NULL;
  bool affine = degree_of(&node->index, stored) < CURVED;
  for (int i = 0; i < node->bound_count; i++)
    affine = affine && degree_of(&node->bounds[i], stored) < CURVED;
  return affine;
}

/* Whether only values are computed while a load's lives, which is briefly. If so, its array is made
 * to live as long. */
static bool lend_array(lnt_ir_node *load) {
  enum { MOST_INSTRUCTIONS = 64 };
  lnt_ir_node *array = (lnt_ir_node *)load->array;
  bool ends_sooner = false;
  const lnt_ir_node *node = load;
  for (int i = 0; node && lnt_ir_is_value(node) && i < MOST_INSTRUCTIONS; i++, node = node->next) {
    ends_sooner |= node == array->last_user;
    if (node == load->last_user) {
      array->last_user = ends_sooner ? load->last_user : array->last_user;
      return true;
    }
  }
  return false;
}

static void find_shortcuts(lnt_ir_node *body) {
  for (lnt_ir_node *node = body; node; node = node->next) {
    const lnt_ir_node *next = node->next;
    node->is_affine = is_affine(node);
    node->may_borrow = node->opcode == LNT_IR_LOAD && node->array && lend_array(node);
    node->feeds_store = node->opcode == LNT_IR_MAP && next && node->last_user == next &&
                        next->opcode == LNT_IR_STORE && next->operands[0] == node &&
                        next->size == node->size;
    find_shortcuts(node->body);
  }
}

/* ---- Placing ---- */

enum { LINE_BITS = 6, MAX_BLOCK_GIB = 4 };

/* A tile takes a power of two of bytes. For each, this lists the tiles whose places are free. */
typedef lnt_ir_node *free_tiles[64];

static int size_class(const lnt_ir_node *node) {
  const size_t bytes = lnt_ir_tile_bytes(node);
  return bytes <= 1 << LINE_BITS ? LINE_BITS : 64 - __builtin_clzll(bytes - 1);
}

/* As src/ir/evaluator/ uses it. */
static size_t scratch_bytes(const lnt_ir_node *node) {
  if (node->opcode == LNT_IR_REDUCE)
    return 3 * lnt_ir_tile_bytes(node->operands[0]);
  if (node->opcode != LNT_IR_PRODUCT)
    return 0;
  const int64_t count = node->operands[0]->size + 2 * node->operands[1]->size;
  return (size_t)count * (size_t)node->bytes;
}

static void place_tile(lnt_ir_program *program, lnt_ir_node *node, free_tiles spare) {
  lnt_ir_node **freed = &spare[size_class(node)], *last = node->last_user ? node->last_user : node;
  node->place = *freed ? (*freed)->place : program->tile_bytes;
  if (*freed)
    *freed = (*freed)->next_dying;
  else
    program->tile_bytes += (size_t)1 << size_class(node);
  node->number = program->tile_count++;
  node->next_dying = last->dying;
  last->dying = node;
}

static void place_body(lnt_ir_program *program, lnt_ir_node *body, free_tiles spare) {
  for (lnt_ir_node *node = body; node; node = node->next) {
    if (lnt_ir_has_tile(node))
      place_tile(program, node, spare);
    if (program->scratch_bytes < scratch_bytes(node))
      program->scratch_bytes = scratch_bytes(node);
    place_body(program, node->body, spare);
    for (lnt_ir_node *dead; (dead = node->dying);) {
      node->dying = dead->next_dying;
      dead->next_dying = spare[size_class(dead)];
      spare[size_class(dead)] = dead;
    }
  }
}

lnt_status lnt_ir_program_place(lnt_ir_program *program, lnt_error *err) {
  free_tiles spare = {0};
  find_shortcuts(program->body);
  place_body(program, program->body, spare);
  program->scratch_bytes += -program->scratch_bytes % (1 << LINE_BITS);
  if (program->tile_bytes + program->scratch_bytes > (size_t)MAX_BLOCK_GIB << 30)
    return LNT_FAIL(err, LNT_ELIMIT, "on the CPU, the tiles of a block take at most %d GiB",
                    MAX_BLOCK_GIB);
  return LNT_OK;
}
