/* Writing text into a caller's buffer, and adding context to an error. */
#ifndef LNT_SUPPORT_TEXT_H
#define LNT_SUPPORT_TEXT_H

#include "support/error.h"

#include <stddef.h>

/* `length` counts all that was added, whether or not it fitted. */
typedef struct lnt_text {
  char *buffer;
  size_t capacity, length;
} lnt_text;

void lnt_text_add(lnt_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the message, if there is an error record. */
void lnt_error_context(lnt_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The status of a call, whose error gains a context. The arguments after `err` are evaluated only
 * on failure. */
#define LNT_IN(call, err, ...)                                                                     \
  __extension__({                                                                                  \
    const lnt_status lnt_called = (call);                                                          \
    if (lnt_called != LNT_OK)                                                                      \
      lnt_error_context(err, __VA_ARGS__);                                                         \
    lnt_called;                                                                                    \
  })

#define LNT_TRY_IN(...) LNT_TRY(LNT_IN(__VA_ARGS__))

#endif
