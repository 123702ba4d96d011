/* The layout algebra. */
#ifndef LUNATILE_ALGEBRA_H
#define LUNATILE_ALGEBRA_H

#include "status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A function from coordinates to offsets: a shape and a stride. */
typedef struct lnt_layout lnt_layout;

/* A layout followed by zero or more outer stages, each an offset and then a swizzle or layout. */
typedef struct lnt_composed lnt_composed;

/* The answer to a question that is too hard to settle every time. */
typedef enum lnt_answer { LNT_NO, LNT_YES, LNT_UNKNOWN } lnt_answer;

#endif
