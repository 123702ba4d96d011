/* Reading any value of the notation, when its kind is not known beforehand. */
#ifndef LNT_ALGEBRA_PARSE_H
#define LNT_ALGEBRA_PARSE_H

#include "algebra/layout.h"

enum { LNT_MAX_TEXT = 65536 };

typedef struct lnt_parsed {
  enum {
    LNT_PARSED_BOOLEAN,
    LNT_PARSED_TUPLE,
    LNT_PARSED_SWIZZLE,
    LNT_PARSED_TILER,
    LNT_PARSED_COMPOSED /* A plain layout has no stages. */
  } kind;
  union {
    bool boolean;
    lnt_tuple tuple;
    lnt_swizzle swizzle;
    lnt_tiler tiler;
    lnt_composed composed;
  };
} lnt_parsed;

/* Unlike the public parsers, this may write to *out when it fails. */
lnt_status lnt_parse(lnt_parsed *out, const char *text, lnt_error *err);

#endif
