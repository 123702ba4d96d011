/* The product that mma.sync, wmma and wgmma are made of: 16 rows of a by 8 rows of b, over at most
 * 32 bytes of K, added to a warp's accumulators.
 *
 * Lane 4g + t holds word t of row g of an input's register. It holds columns 2t and 2t + 1 of row g
 * of the accumulators, and then the same of row g + 8. */
#ifndef LNT_PTX_MATRIX_PRODUCT_H
#define LNT_PTX_MATRIX_PRODUCT_H

#include "ptx/access.h"

enum { LNT_PTX_PANEL_ROWS = 16, LNT_PTX_PANEL_WORDS = 8, LNT_PTX_MAX_DEPTH = 64 };

/* Rows of an input, as they are stored and then as numbers. K is the first index of both. */
typedef struct lnt_ptx_panel {
  _Alignas(64) uint32_t word[LNT_PTX_PANEL_WORDS][LNT_PTX_PANEL_ROWS];
  float value[LNT_PTX_MAX_DEPTH][LNT_PTX_PANEL_ROWS];
} lnt_ptx_panel;

/* Faults unless all of the warp's lanes take part. */
void lnt_ptx_require_whole_warp(const lnt_ptx_step *step);

/* A lane's element of a fragment of f16. */
double lnt_ptx_half_at(const uint64_t *const *registers, int index, int lane);

/* Fills in the words of 8 or 16 rows. Registers go down the rows first, and then along K. */
void lnt_ptx_gather(lnt_ptx_panel *panel, const uint64_t *const *registers, int count, int rows);

/* Makes the values from the first `words` words of each row. */
void lnt_ptx_decode(lnt_ptx_panel *panel, int words, lnt_ptx_type type, bool negates);

typedef struct lnt_ptx_product {
  const lnt_ptx_instruction *instruction; /* Its first types are those of the sums, a and b. */
  const lnt_ptx_panel *a, *b;
  int rows;      /* Of a: 8 or 16. */
  int first_row; /* Of b: 0 or 8. */
  int words;
} lnt_ptx_product;

/* Of inputs in registers, of which b has `steps`. It lies in the scratch. */
lnt_ptx_product lnt_ptx_product_of(const lnt_ptx_step *step, const uint64_t *const *a,
                                   const uint64_t *const *b, int rows, int steps);

/* d = c + a * b, where d may be c. The products are exact, and are summed in f32 before c is added,
 * in the same order on every host. Integers are therefore exact. An fp8 wgmma's total
 * in f32 is cut to 14 significant bits. */
void lnt_ptx_multiply_add(const lnt_ptx_product *product, uint64_t *const *d,
                          const uint64_t *const *c);

#endif
