/* What the tests of embedding share. */
#ifndef LNT_SPEC_HOST_H
#define LNT_SPEC_HOST_H

#include "check.h"

#include <string.h>

static _Thread_local lnt_error err;

#define OK(call) require(call, &err)

/* The call must fail with that status, and a message that holds the text. */
#define REFUSES(call, status, text) refuses(call, status, text, __LINE__)

static inline void refuses(lnt_status got, lnt_status wanted, const char *text, int line) {
  if (got != wanted || !strstr(err.message, text)) {
    printf("line %d: status %d: %s\n", line, (int)got, got == LNT_OK ? "no error" : err.message);
    failures++;
  }
}

/* Lasts until the thread's next call. */
static inline const lnt_composed *layout_of(const char *text) {
  static _Thread_local lnt_composed *layout;
  lnt_composed_free(layout);
  layout = text ? lnt_composed_new() : NULL;
  if (text)
    OK(lnt_composed_parse(layout, text, &err));
  return layout;
}

static inline lnt_tensor *borrow(lnt_device *device, lnt_type type, const char *layout,
                                 void *memory) {
  lnt_tensor *tensor;
  OK(lnt_tensor_borrow(&tensor, device, type, layout_of(layout), memory, &err));
  return tensor;
}

static inline lnt_context *context_with(lnt_context_options options, const char *script) {
  options.size = sizeof options;
  lnt_context *context;
  OK(lnt_context_create(&context, &options, &err));
  OK(lnt_context_run(context, "lt = require 'lunatile'", NULL, &err));
  OK(lnt_context_run(context, script, "test", &err));
  return context;
}

static inline lnt_status run(lnt_context *context, const char *script) {
  return lnt_context_run(context, script, "test", &err);
}

#endif
