/* Raising and passing on errors inside the library. */
#ifndef LNT_SUPPORT_ERROR_H
#define LNT_SUPPORT_ERROR_H

#include "lunatile/status.h"

/* Fills *err, if there is one. The arguments may quote err->message, to add context to it. */
void lnt_error_set(lnt_error *err, lnt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills *err and has the value `status`. A macro, so that analysers see which value that is. */
#define LNT_FAIL(err, status, ...) (lnt_error_set(err, status, __VA_ARGS__), status)

/* Fails with LNT_ENOMEM if the host's allocator gave NULL. */
static inline lnt_status lnt_check_allocated(const void *memory, const char *what, lnt_error *err) {
  return memory ? LNT_OK : LNT_FAIL(err, LNT_ENOMEM, "out of host memory for %s", what);
}

/* Returns from the calling function if `call` fails. */
#define LNT_TRY(call)                                                                              \
  do {                                                                                             \
    const lnt_status lnt_tried = (call);                                                           \
    if (lnt_tried != LNT_OK)                                                                       \
      return lnt_tried;                                                                            \
  } while (0)

#endif
