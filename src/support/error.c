#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lnt_error_set(lnt_error *err, lnt_status status, const char *format, ...) {
  if (!err)
    return;
  char message[sizeof err->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  err->status = status;
  memcpy(err->message, message, strlen(message) + 1);
}
