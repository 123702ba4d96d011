/* The tokens of the notation, with white space allowed between any two, and errors that give a
 * column. To look ahead, scan a copy. */
#ifndef LNT_ALGEBRA_SCAN_H
#define LNT_ALGEBRA_SCAN_H

#include "algebra/internal.h"

typedef struct lnt_scan {
  const char *text, *at;
  lnt_error *err;
} lnt_scan;

/* Skips white space, and gives the next byte. */
char lnt_scan_peek(lnt_scan *s);

bool lnt_scan_accept(lnt_scan *s, const char *token);
lnt_status lnt_scan_expect(lnt_scan *s, const char *token);

bool lnt_scan_at_integer(lnt_scan *s);
lnt_status lnt_scan_integer(lnt_scan *s, int64_t *out);
lnt_status lnt_scan_swizzle(lnt_scan *s, lnt_swizzle *out);

/* The first byte that is in `stops` and outside any brackets opened on the way, or the text's end.
 */
const char *lnt_scan_find(const lnt_scan *s, const char *stops);

/* Gives the scanner's place to a failure, such as that of a call that made a value of the text from
 * there on. */
void lnt_scan_locate(const lnt_scan *s);
static inline lnt_status lnt_scan_made(const lnt_scan *start, lnt_status status) {
  if (status != LNT_OK)
    lnt_scan_locate(start);
  return status;
}

/* Each fails at the scanner's place. */
lnt_status lnt_scan_expected(lnt_scan *s, const char *what);
#define LNT_SCAN_FAIL(s, status, ...) lnt_scan_made(s, LNT_FAIL((s)->err, status, __VA_ARGS__))

/* The start of a text, as one line of printable ASCII with a character for each of the text's. */
lnt_brief lnt_scan_quote(const char *text);

#endif
