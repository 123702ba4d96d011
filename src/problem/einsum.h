/* Einsum notation, such as "bmk,bnk->bmn", as NumPy reads it. */
#ifndef LNT_PROBLEM_EINSUM_H
#define LNT_PROBLEM_EINSUM_H

#include "lunatile/algebra.h"

enum { LNT_MAX_EINSUM_INDICES = 64, LNT_MAX_EINSUM_OPERANDS = 32, LNT_MAX_EINSUM_TEXT = 1024 };

/* One letter for each mode of a tensor, as a string. */
typedef char lnt_letters[LNT_MAX_EINSUM_INDICES + 1];

/* An einsum in which every mode has a letter. The output's are distinct, and each is an input's. */
typedef struct lnt_einsum {
  lnt_letters inputs[LNT_MAX_EINSUM_OPERANDS], output;
  int64_t extents['z' + 1]; /* By letter, after broadcasting; -1 for one that is unused. */
} lnt_einsum;

/* Reads the text for inputs of these layouts. Spaces are ignored. The modes that "..." stands for
 * take letters that the text does not use. Without "->", the output is those, and then the letters
 * that appear once, capitals first. Fails with LNT_EPARSE, LNT_EMISMATCH or LNT_ELIMIT. */
lnt_status lnt_einsum_parse(lnt_einsum *out, const char *text, const lnt_layout *const *layouts,
                            int count, lnt_error *err);

/* Puts the text before the message of a failure, and returns the status. */
lnt_status lnt_einsum_blame(lnt_status status, const char *text, lnt_error *err);

/* Fails unless the layout gives offsets and has a mode for each letter, or size 1 for none. */
lnt_status lnt_check_rank(const lnt_layout *layout, const char *letters, const char *name,
                          lnt_error *err);

/* The size of a mode below the layout's rank. */
int64_t lnt_mode_size(const lnt_layout *layout, int mode);

#endif
