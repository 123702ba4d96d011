/* Element types, and the one rule by which a value becomes an element. */
#ifndef LUNATILE_TYPES_H
#define LUNATILE_TYPES_H

#include "status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A complex element is its real part and then its imaginary part: two f32 in a c64. Two 4-bit
 * elements share a byte, the lower offset in the lower bits; alone, one is the low bits of a byte.
 * A bool is a byte, written as 0 or 1, and true unless it is 0. */
typedef enum lnt_type {
  LNT_F64,
  LNT_F32,
  LNT_F16,
  LNT_BF16,
  LNT_E4M3,
  LNT_E5M2,
  LNT_C64,
  LNT_C128,
  LNT_I8,
  LNT_U8,
  LNT_I32,
  LNT_I64,
  LNT_BOOL,
  LNT_I16,
  LNT_U16,
  LNT_U32,
  LNT_U64,
  LNT_I4,
  LNT_U4,
  LNT_E2M1,
  LNT_E8M0
} lnt_type;

enum { LNT_TYPE_COUNT = LNT_E8M0 + 1, LNT_MAX_TYPE_BYTES = 16 };

typedef enum lnt_kind {
  LNT_KIND_INTEGER,
  LNT_KIND_FLOAT,
  LNT_KIND_COMPLEX,
  LNT_KIND_BOOL
} lnt_kind;

/* Holds any element exactly: in `integer` if is_integer, otherwise in `real` and `imaginary`.
 * A bool is the integer 0 or 1. */
typedef struct lnt_scalar { // NOLINT(clang-analyzer-optin.performance.Padding): its order is API.
  bool is_integer;
  int64_t integer;
  double real, imaginary;
  bool is_unsigned; /* `integer` has the bits of a uint64_t. */
} lnt_scalar;

/* The name that scripts use, such as "bf16". */
LNT_API const char *lnt_type_name(lnt_type type);
LNT_API lnt_kind lnt_type_kind(lnt_type type);

/* The width of an element, and the whole bytes that hold one alone. */
LNT_API int lnt_type_bits(lnt_type type);
LNT_API int lnt_type_bytes(lnt_type type);

/* Fails with LNT_EINVALID, listing the names. */
LNT_API lnt_status lnt_type_parse(lnt_type *out, const char *name, lnt_error *err);

/* Reads one element, which need not be aligned. For an integer, `real` is the nearest double. */
LNT_API lnt_scalar lnt_scalar_load(lnt_type type, const void *element);

/* Writes one element, rounding once to nearest, ties to even. Integers and floats of up to 8 bits
 * saturate, though e5m2 keeps an infinity; other floats overflow to infinity. NaN becomes 0 in an
 * integer, and in a float has every bit set but the sign. A bool is whether the value is not 0. A
 * real type ignores the imaginary part. */
LNT_API void lnt_scalar_store(lnt_type type, void *element, lnt_scalar value);

/* The same, but fails with LNT_EINVALID if an integer type or bool does not hold the value exactly,
 * or a real type would drop an imaginary part. */
LNT_API lnt_status lnt_scalar_store_checked(lnt_type type, void *element, lnt_scalar value,
                                            lnt_error *err);

#endif
