/* Public structs that start with their own size, so that versions can add fields at the end. */
#ifndef LNT_SUPPORT_EXTENSIBLE_H
#define LNT_SUPPORT_EXTENSIBLE_H

#include "support/error.h"

#include <stddef.h>

/* Fields added by a later version mean nothing while they are zero. `what` names the argument, and
 * `type` its type. */
static inline lnt_status lnt_check_extensible(const void *given, size_t known_size,
                                              const char *what, const char *type, lnt_error *err) {
  const size_t size = *(const size_t *)given;
  if (size < known_size)
    return LNT_FAIL(err, LNT_EINVALID, "%s's size is %zu: set it to sizeof(%s)", what, size, type);
  for (size_t i = known_size; i < size; i++)
    if (((const unsigned char *)given)[i] != 0)
      return LNT_FAIL(err, LNT_EINVALID,
                      "%s sets a field that Lunatile " LNT_VERSION " does not know", what);
  return LNT_OK;
}

#endif
