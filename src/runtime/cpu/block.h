/* The reference arithmetic of a contraction, one small block of results at a time. Floats are
 * summed in double, in order of k; integers are summed exactly. */
#ifndef LNT_RUNTIME_CPU_BLOCK_H
#define LNT_RUNTIME_CPU_BLOCK_H

#include "problem/contraction.h"
#include "runtime/cpu/epilogue.h"

#include <math.h>

enum { LNT_BLOCK = LNT_LONGEST_LINE };

/* A grouped contraction and its data: the addresses of offset 0. c may be NULL if beta is 0. */
typedef struct lnt_contraction_data {
  const lnt_grouped *grouped;
  const void *tensors[LNT_OPERAND_C + 1];
  lnt_scalar alpha, beta;
  const lnt_epilogue *epilogue;
  void *const *arguments; /* The epilogue's. */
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

/* `count` coordinates of one mode, `step` apart. */
typedef struct lnt_steps {
  int64_t first, step, count;
} lnt_steps;

/* Part of one operand, widened, and indexed [k][row]. */
typedef union lnt_panel {
  struct {
    double real[LNT_BLOCK][LNT_BLOCK], imaginary[LNT_BLOCK][LNT_BLOCK];
  };
  int64_t integer[LNT_BLOCK][LNT_BLOCK];
} lnt_panel;

/* The element offsets of one operand's block, indexed [row][column]. */
typedef int64_t lnt_block_offsets[LNT_BLOCK][LNT_BLOCK];

typedef struct lnt_result {
  int64_t m, n, batch, offset; /* Its place in out. */
  lnt_scalar sum;              /* Of floats, as are the next two. */
  double magnitude, squares;   /* The sums of |a| |b| and of its square, if asked for. */
  lnt_scalar value;            /* Not yet converted to out's type. */
  const lnt_line *line;        /* It lasts only while the result is being taken. */
  int place;                   /* In that line. */
} lnt_result;

static inline double lnt_larger(double x, double y) { return x > y ? x : y; }

static inline double lnt_scalar_modulus(lnt_scalar x) {
  return x.imaginary == 0 ? fabs(x.real) : hypot(x.real, x.imaginary);
}

/* For a layout of three modes: the block's rows, columns and batch. */
void lnt_block_locate(lnt_block_offsets out, const lnt_composed *layout, const lnt_block *block);

lnt_scalar lnt_block_element(const lnt_contraction_data *data, int role, int64_t offset);

/* Reads rows of a or b as they enter the products: conjugated, and with zeros for padding. Returns
 * for how many values of k, from `first` on. */
int lnt_block_load(lnt_panel *out, const lnt_contraction_data *data, int role,
                   const lnt_selection *rows, int64_t first, int64_t batch);

/* The element of c at a block's first result, or 0 if beta is. */
lnt_scalar lnt_block_addend(const lnt_contraction_data *data, const lnt_block *block);

/* Hands each of a block's results to `take`. With a `floor` of 0 or more, magnitudes are summed
 * too, each raised by that much. Returns false if the thread is interrupted. */
bool lnt_block_compute(const lnt_contraction_data *data, const lnt_block *block, double floor,
                       void (*take)(void *context, const lnt_result *), void *context);

/* Whether the thread is interrupted. It asks only now and then, so a short step may call it. */
bool lnt_block_should_stop(void);

/* These visit blocks that cover some rows and columns, or the whole output, once. They stop when a
 * visit returns false or the thread is interrupted, and the first then returns false. */
typedef bool lnt_block_visitor(void *context, const lnt_block *block);
bool lnt_block_cover_part(lnt_steps rows, lnt_steps columns, int64_t batch,
                          lnt_block_visitor *visit, void *context);
void lnt_block_cover(const lnt_grouped *grouped, lnt_block_visitor *visit, void *context);

#endif
