/* Running a program on the CPU: block by block in row-major order, and a tile at a time. */
#ifndef LNT_IR_EVALUATE_H
#define LNT_IR_EVALUATE_H

#include "ir/program.h"

typedef struct lnt_ir_span {
  int64_t begin, end; /* In bytes from an array's offset 0. */
  bool may_change;    /* The launch may write those bytes, through this param or another. */
} lnt_ir_span;

typedef struct lnt_ir_launch {
  const int64_t *sizes;
  void *const *arguments; /* For each param: offset 0 of its array, or a number's bytes. */
  int param_count;

  void *context;
  lnt_ir_span (*span)(void *context, int param);
  const char *(*stop)(void); /* NULL, or why to give up. */
  void (*print)(const char *text, size_t length);
} lnt_ir_launch;

/* Fails with LNT_EFAULT and the message of the first check that failed, once all blocks have run.
 * A program that would reach outside an array or a tile fails there and then. */
lnt_status lnt_ir_evaluate(const lnt_ir_program *program, const lnt_ir_launch *launch,
                           lnt_error *err);

#endif
