/* What the C tests share. Each prints the checks that fail, and then their count. */
#ifndef LNT_SPEC_CHECK_H
#define LNT_SPEC_CHECK_H

#include "lunatile.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_int failures;

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char *condition, int line) {
  if (!holds) {
    printf("line %d: %s\n", line, condition);
    failures++;
  }
}

static void require(lnt_status status, const lnt_error *err) {
  if (status != LNT_OK) {
    printf("%s\n", err->message);
    exit(EXIT_FAILURE);
  }
}

static int report(void) {
  printf("%d checks failed\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
