/* Einsum notation, such as "bmk,bnk->bmn". */
#ifndef LNT_PROBLEM_EINSUM_H
#define LNT_PROBLEM_EINSUM_H

#include "lunatile/status.h"

enum { LNT_MAX_EINSUM_INDICES = 64, LNT_MAX_EINSUM_TEXT = 1024 };

/* The letters of a, b and the output, as strings. The output's are distinct, and each is one of
 * a's or b's. */
typedef struct lnt_einsum {
  char indices[3][LNT_MAX_EINSUM_INDICES + 1];
} lnt_einsum;

/* Spaces are ignored. Without "->", the output is the letters that appear once, capitals first.
 * Fails with LNT_EPARSE or LNT_ELIMIT. */
lnt_status lnt_einsum_parse(lnt_einsum *out, const char *text, lnt_error *err);

#endif
