#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

void lnt_text_add(lnt_text *text, const char *format, ...) {
  const size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
  va_list arguments;
  va_start(arguments, format);
  const int added = vsnprintf(room ? text->buffer + text->length : NULL, room, format, arguments);
  va_end(arguments);
  text->length += added > 0 ? (size_t)added : 0;
}

void lnt_error_context(lnt_error *err, const char *format, ...) {
  if (!err)
    return;
  char context[sizeof err->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  lnt_error_set(err, err->status, "%s: %s", context, err->message);
}
