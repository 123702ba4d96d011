/* The grid, bodies and loops. */
#include "ir/evaluator/machine.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static lnt_status run_body(lnt_ir_machine *m, const lnt_ir_node *body);

static lnt_status run_loop(lnt_ir_machine *m, const lnt_ir_node *loop) {
  int64_t count;
  LNT_TRY(lnt_ir_loop_count(&count, m, loop));
  for (int64_t step = 0; step < count; step++) {
    memcpy(lnt_ir_tile(m, loop), &step, sizeof step);
    LNT_TRY(run_body(m, loop->body));
  }
  return LNT_OK;
}

static lnt_status run_node(lnt_ir_machine *m, const lnt_ir_node *node) {
  switch (node->opcode) {
  case LNT_IR_CONSTANT:
    memcpy(lnt_ir_tile(m, node), node->element, sizeof node->element);
    return LNT_OK;
  case LNT_IR_NUMBER:
    memcpy(lnt_ir_tile(m, node), m->launch->arguments[node->param], lnt_ir_tile_bytes(node));
    return LNT_OK;
  case LNT_IR_MAP:
    return lnt_ir_run_map(m, node);
  case LNT_IR_REDUCE:
    return lnt_ir_run_reduce(m, node);
  case LNT_IR_SCAN:
    return lnt_ir_run_scan(m, node);
  case LNT_IR_PRODUCT:
    return lnt_ir_run_product(m, node);
  case LNT_IR_DECLARE:
    memset(lnt_ir_tile(m, node), 0, lnt_ir_tile_bytes(node));
    return lnt_ir_spend(m, node->size);
  case LNT_IR_LOOP:
    return run_loop(m, node);
  case LNT_IR_WHEN:
    return lnt_ir_is_all_true(m, node->operands[0]) ? run_body(m, node->body) : LNT_OK;
  case LNT_IR_CHECK:
    if (!m->failed_check && !lnt_ir_is_all_true(m, node->operands[0]))
      m->failed_check = node;
    return LNT_OK;
  case LNT_IR_PRINT:
    return lnt_ir_run_print(m, node);
  default:
    return lnt_ir_run_access(m, node);
  }
}

static lnt_status run_body(lnt_ir_machine *m, const lnt_ir_node *body) {
  int count = 0;
  for (const lnt_ir_node *node = body; node; node = node->next, count++) {
    char *destination = node->feeds_store ? lnt_ir_destination(m, node->next) : NULL;
    const bool stores_itself = destination && lnt_ir_map_fits(m, node, destination);
    if (lnt_ir_has_tile(node))
      m->places[node->number] = stores_itself ? destination : m->tiles + node->place;
    LNT_TRY(run_node(m, node));
    if (stores_itself && lnt_ir_tile(m, node) == destination)
      node = node->next;
  }
  return lnt_ir_spend(m, count);
}

static lnt_status run_grid(lnt_ir_machine *m) {
  const int rank = m->program->grid_rank;
  for (int mode = 0; mode < rank; mode++)
    if (m->launch->sizes[mode] < 1)
      return LNT_OK;
  do
    LNT_TRY(run_body(m, m->program->body));
  while (lnt_ir_advance(m->block, m->launch->sizes, rank));
  const lnt_ir_node *check = m->failed_check;
  return check ? LNT_FAIL(m->err, LNT_EFAULT, "%s:%d: %s", check->file, check->line, check->text)
               : LNT_OK;
}

/* One evaluation at a time works here, if it fits, so that a copy or a fill allocates nothing. It
 * takes the end, where a sanitizer sees an overrun. */
static char spare[1 << 20];
static atomic_bool spare_is_taken;

lnt_status lnt_ir_evaluate(const lnt_ir_program *program, const lnt_ir_launch *launch,
                           lnt_error *err) {
  enum { ALIGN = _Alignof(lnt_ir_machine) };
  const size_t vector_bytes = (size_t)(2 * program->index_depth + 4) * LNT_IR_RUN * sizeof(int64_t);
  const size_t span_bytes = (size_t)launch->param_count * sizeof(lnt_ir_span);
  const size_t place_bytes = (size_t)program->tile_count * sizeof(char *);
  const size_t bytes = ALIGN + sizeof(lnt_ir_machine) + vector_bytes + program->tile_bytes +
                       program->scratch_bytes + span_bytes + place_bytes;
  const bool borrows = bytes <= sizeof spare && !atomic_exchange(&spare_is_taken, true);
  char *memory = borrows ? spare + sizeof spare - bytes : malloc(bytes);
  LNT_TRY(lnt_check_allocated(memory, "a block's tiles", err));

  lnt_ir_machine *m = (void *)(memory + ALIGN - (uintptr_t)memory % ALIGN);
  memset(m, 0, offsetof(lnt_ir_machine, strays));
  m->program = program, m->launch = launch, m->err = err;
  m->vectors = (int64_t *)(m + 1);
  m->tiles = (char *)m->vectors + vector_bytes;
  m->scratch = m->tiles + program->tile_bytes;
  m->spans = (void *)(m->scratch + program->scratch_bytes);
  m->places = (void *)(m->spans + launch->param_count);
  for (int param = 0; param < launch->param_count; param++)
    m->spans[param] = launch->span(launch->context, param);

  const lnt_status status = run_grid(m);
  if (borrows)
    spare_is_taken = false;
  else
    free(memory);
  return status;
}
