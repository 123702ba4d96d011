/* The reference arithmetic of a contraction, one small block of results at a time. Floats are
 * summed in double, in order of k; integers are summed exactly. */
#ifndef LNT_RUNTIME_CPU_BLOCK_H
#define LNT_RUNTIME_CPU_BLOCK_H

#include "lunatile/exact_sum.h"
#include "problem/contraction.h"

enum { LNT_BLOCK = 32 };

/* A grouped contraction and its data: the addresses of offset 0. c may be NULL if beta is 0. */
typedef struct lnt_contraction_data {
  const lnt_grouped *grouped;
  const void *tensors[LNT_OPERAND_COUNT];
  lnt_scalar alpha, beta;
} lnt_contraction_data;

/* Some coordinates of one mode, in any order. */
typedef struct lnt_selection {
  int count;
  int64_t at[LNT_BLOCK];
} lnt_selection;

/* The results at every pair of a row and a column, in one batch. */
typedef struct lnt_block {
  lnt_selection rows, columns;
  int64_t batch;
} lnt_block;

/* Indexed [row][column], as positions in a block's selections. */
typedef union lnt_block_sums {
  struct {
    double real[LNT_BLOCK][LNT_BLOCK], imaginary[LNT_BLOCK][LNT_BLOCK];
    double magnitude[LNT_BLOCK][LNT_BLOCK]; /* The sum of |a| |b|, if asked for. */
  };
  lnt_exact_sum exact[LNT_BLOCK][LNT_BLOCK];
} lnt_block_sums;

/* The element offsets of one operand's block, indexed [row][column]. */
typedef int64_t lnt_block_offsets[LNT_BLOCK][LNT_BLOCK];

/* Selects from `first` on: a block's worth, or up to `end`. */
void lnt_select_run(lnt_selection *out, int64_t first, int64_t end);

/* For a layout of three modes: the block's rows, columns and batch. */
void lnt_block_locate(lnt_block_offsets out, const lnt_composed *layout, const lnt_block *block);

void lnt_block_sum(lnt_block_sums *out, const lnt_contraction_data *data, const lnt_block *block,
                   bool with_magnitude);

/* The element of c at an offset; 0, without reading, if beta is 0. */
lnt_scalar lnt_block_addend(const lnt_contraction_data *data, int64_t offset);

/* alpha * sum + beta * addend: not yet rounded, or for integers saturated to 64 bits. */
lnt_scalar lnt_block_result(const lnt_contraction_data *data, const lnt_block_sums *sums, int row,
                            int column, lnt_scalar addend);

/* Calls `visit` on blocks that cover the output once, until it returns false. */
void lnt_block_cover(const lnt_grouped *grouped, bool (*visit)(void *context, const lnt_block *),
                     void *context);

#endif
