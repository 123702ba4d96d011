/* The values that pass between a C host and a script. Both lunatile::host and lunatile::bind have
 * these. */
#ifndef LUNATILE_VALUE_H
#define LUNATILE_VALUE_H

#include "plan.h"

typedef enum lnt_value_kind {
  LNT_VALUE_NIL,
  LNT_VALUE_BOOLEAN,
  LNT_VALUE_INTEGER,
  LNT_VALUE_NUMBER,
  LNT_VALUE_STRING,
  LNT_VALUE_LAYOUT,
  LNT_VALUE_SPEC,
  LNT_VALUE_TENSOR,
  LNT_VALUE_PLAN,
  LNT_VALUE_DEVICE,
  LNT_VALUE_STREAM
} lnt_value_kind;

/* A tensor without memory. An `align` of 0 means 16 bytes. */
typedef struct lnt_spec {
  lnt_type type;
  int align;
  const lnt_composed *layout;
} lnt_spec;

/* Written as in `{LNT_VALUE_INTEGER, .integer = 4096}`. A script copies or retains what it is
 * given, so the host may free an argument as soon as the call returns. */
typedef struct lnt_value {
  lnt_value_kind kind;
  union {
    bool boolean;
    int64_t integer;
    double number;
    const char *string;
    const lnt_composed *layout;
    lnt_spec spec;
    lnt_tensor *tensor;
    lnt_plan *plan;
    lnt_device *device;
    lnt_stream *stream;
  };
} lnt_value;

/* Frees or releases what a value that came from a script holds, and makes it nil. */
LNT_API void lnt_value_release(lnt_value *value);

#endif
