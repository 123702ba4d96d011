/* The capacity behind lunatile/tensile.h. */
#ifndef LNT_PROBLEM_TENSILE_H
#define LNT_PROBLEM_TENSILE_H

#include "lunatile/tensile.h"

/* The most entries in any one list of a type or of an Exact entry. */
enum { LNT_TENSILE_MAX_LIST = 64 };

/* ldd, ldc, lda and ldb. */
enum { LNT_TENSILE_LEADING_DIMENSIONS = 4 };

#endif
