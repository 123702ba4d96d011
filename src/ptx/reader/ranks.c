/* The order in which parted lanes run. A block ranks after all that leads to it, and what follows a
 * loop ranks after the whole loop. The text has neither property. Any order gives the same results;
 * this one gives the hardware's requests and active masks. */
#include "ptx/reader/reader.h"

enum { NONE = UINT32_MAX, MAX_LOOP_STEPS = 1 << 24 };

typedef struct block {
  uint32_t first, end;
  uint32_t next[2];     /* Blocks, or NONE. */
  uint32_t first_edge;  /* Of those that lead here, as 2 * block + which; or NONE. */
  uint32_t sibling[2];  /* For each of its own edges, the next that leads to the same block. */
  uint32_t loops, mark; /* How many hold it, and the latest header found to. */
  uint32_t position;    /* In the order, or NONE. */
  int visits;
} block;

typedef struct graph {
  block *blocks;
  uint32_t count, *stack, *order;
} graph;

/* Until it is ranked, an instruction's rank is its block. */
static graph build_graph(lnt_ptx_reader *r) {
  lnt_ptx_instruction *code = r->kernel->code.at;
  const uint32_t length = r->kernel->code.count;
  for (uint32_t i = 0; i < length; i++) {
    code[i].starts_block |= i == 0 || code[i - 1].flow >= LNT_PTX_BRANCH;
    if (code[i].flow == LNT_PTX_BRANCH || code[i].flow == LNT_PTX_CASE)
      code[code[i].target].starts_block = true;
  }
  graph g = {0};
  for (uint32_t i = 0; i < length; i++)
    code[i].rank = (g.count += code[i].starts_block) - 1;
  g.blocks = lnt_ptx_keep(r, &r->arena, NULL, g.count * sizeof *g.blocks);
  g.stack = lnt_ptx_keep(r, &r->arena, NULL, g.count * sizeof *g.stack);
  g.order = lnt_ptx_keep(r, &r->arena, NULL, g.count * sizeof *g.order);
  for (uint32_t i = 0; i < length; i++) {
    block *b = &g.blocks[code[i].rank];
    if (code[i].starts_block)
      *b = (block){.first = i, .first_edge = NONE, .mark = NONE};
    b->end = i + 1;
  }
  for (uint32_t i = 0; i < g.count; i++) {
    block *b = &g.blocks[i];
    const lnt_ptx_instruction *last = &code[b->end - 1];
    const bool branches = last->flow == LNT_PTX_BRANCH || last->flow == LNT_PTX_CASE;
    const bool stops =
        (last->flow == LNT_PTX_BRANCH || last->flow == LNT_PTX_LEAVE) && !last->guard;
    b->next[0] = branches ? code[last->target].rank : NONE;
    b->next[1] = stops ? NONE : i + 1;
    for (uint32_t which = 0; which < 2; which++)
      if (b->next[which] != NONE) {
        b->sibling[which] = g.blocks[b->next[which]].first_edge;
        g.blocks[b->next[which]].first_edge = 2 * i + which;
      }
  }
  return g;
}

/* Reverse postorder. Going first to the successor in fewer loops puts it later. */
static void order_blocks(const graph *g) {
  for (uint32_t i = 0; i < g->count; i++)
    g->blocks[i].visits = 0;
  uint32_t position = g->count;
  for (uint32_t root = 0; root < g->count; root++) {
    if (g->blocks[root].visits > 0)
      continue;
    uint32_t depth = 1;
    g->stack[0] = root;
    g->blocks[root].visits = 1;
    while (depth > 0) {
      block *b = &g->blocks[g->stack[depth - 1]];
      if (b->visits == 3) {
        g->order[b->position = --position] = g->stack[--depth];
        continue;
      }
      const bool swapped = b->next[0] != NONE && b->next[1] != NONE &&
                           g->blocks[b->next[1]].loops < g->blocks[b->next[0]].loops;
      const uint32_t next = b->next[(b->visits++ - 1) ^ swapped];
      if (next != NONE && g->blocks[next].visits == 0) {
        g->blocks[next].visits = 1;
        g->stack[depth++] = next;
      }
    }
  }
}

/* A loop is what reaches a backward edge without passing the header that the edge leads to. */
static void count_loops(const graph *g) {
  uint32_t steps = 0;
  for (uint32_t header = 0; header < g->count && steps < MAX_LOOP_STEPS; header++) {
    uint32_t depth = 0;
    for (uint32_t at = header;; at = g->stack[--depth], steps++) {
      for (uint32_t edge = g->blocks[at].first_edge; edge != NONE;) {
        block *from = &g->blocks[edge / 2];
        if (from->mark != header && from->position >= g->blocks[header].position) {
          from->mark = header;
          from->loops++;
          if (edge / 2 != header)
            g->stack[depth++] = edge / 2;
        }
        edge = from->sibling[edge % 2];
      }
      if (depth == 0)
        break;
    }
  }
}

void lnt_ptx_rank(lnt_ptx_reader *r) {
  const graph g = build_graph(r);
  order_blocks(&g);
  count_loops(&g);
  order_blocks(&g);
  uint32_t rank = 0;
  for (uint32_t i = 0; i < g.count; i++)
    for (uint32_t at = g.blocks[g.order[i]].first; at < g.blocks[g.order[i]].end; at++)
      r->kernel->code.at[at].rank = rank++;
}
