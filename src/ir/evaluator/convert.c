/* Conversions of many elements. The common ones go through doubles, in loops that vectorise. */
#include "ir/evaluator/machine.h"

#include "problem/scalar.h"
#include "support/vectors.h"

enum { CHUNK = 256 };

LNT_INLINED void widen_from(double *restrict out, const char *in, lnt_type from, int64_t bytes,
                            int count) {
  for (int i = 0; i < count; i++)
    out[i] = lnt_load_real(from, in + i * bytes);
}

#define WIDEN(type, bytes)                                                                         \
  case type:                                                                                       \
    widen_from(out, in, type, bytes, count);                                                       \
    break

LNT_WIDE_VECTORS static void widen(double *restrict out, const char *in, lnt_type from, int count) {
  switch (from) {
    WIDEN(LNT_F64, 8);
    WIDEN(LNT_F32, 4);
    WIDEN(LNT_F16, 2);
    WIDEN(LNT_BF16, 2);
    WIDEN(LNT_E4M3, 1);
    WIDEN(LNT_E5M2, 1);
    WIDEN(LNT_I64, 8);
    WIDEN(LNT_I32, 4);
    WIDEN(LNT_I8, 1);
    WIDEN(LNT_U8, 1);
    WIDEN(LNT_I4, 1);
    WIDEN(LNT_U4, 1);
    WIDEN(LNT_BOOL, 1);
  default:
    widen_from(out, in, from, lnt_type_bytes(from), count);
  }
}

#define NARROW(type, ctype, ...)                                                                   \
  case type:                                                                                       \
    for (int i = 0; i < count; i++) {                                                              \
      const double x = in[i];                                                                      \
      ((ctype *)out)[i] = (ctype)(__VA_ARGS__);                                                    \
    }                                                                                              \
    break

LNT_INLINED double saturated(double x, double least, double most) {
  return rint(x != x ? 0 : x < least ? least : x > most ? most : x);
}

LNT_WIDE_VECTORS static void narrow(void *restrict out, lnt_type to, const double *in, int count) {
  switch (to) {
    NARROW(LNT_F64, uint64_t, x != x ? INT64_MAX : lnt_double_bits(x));
    NARROW(LNT_F32, uint32_t, x != x ? INT32_MAX : (lnt_element_bits){.f32[0] = (float)x}.u32);
    NARROW(LNT_F16, uint16_t, lnt_narrow_encode(lnt_f16_format, x));
    NARROW(LNT_BF16, uint16_t, lnt_narrow_encode(lnt_bf16_format, x));
    NARROW(LNT_E4M3, uint8_t, lnt_narrow_encode(lnt_e4m3_format, x));
    NARROW(LNT_E5M2, uint8_t, lnt_narrow_encode(lnt_e5m2_format, x));
    NARROW(LNT_I64, int64_t, x >= 0x1p63 ? INT64_MAX : (int64_t)saturated(x, -0x1p63, 0x1p63));
    NARROW(LNT_I32, int32_t, saturated(x, INT32_MIN, INT32_MAX));
    NARROW(LNT_I8, int8_t, saturated(x, INT8_MIN, INT8_MAX));
    NARROW(LNT_U8, uint8_t, saturated(x, 0, UINT8_MAX));
    NARROW(LNT_I4, uint8_t, (int32_t)saturated(x, -8, 7) & 15);
    NARROW(LNT_U4, uint8_t, saturated(x, 0, 15));
    NARROW(LNT_BOOL, uint8_t, x != 0);
  default:
    for (int64_t i = 0, bytes = lnt_type_bytes(to); i < count; i++)
      lnt_scalar_store(to, (char *)out + i * bytes, (lnt_scalar){.real = in[i]});
  }
}

#define EXTEND(type, ctype, wide)                                                                  \
  case type:                                                                                       \
    for (int64_t i = 0; i < count; i++)                                                            \
      ((wide *)out)[i] = (wide)lnt_load_integer(type, in + i * (int64_t)sizeof(ctype));            \
    return true

/* The integers that sums and indices widen. Gives false for any other pair of types. */
LNT_WIDE_VECTORS static bool extend(void *restrict out, lnt_type to, const char *in, lnt_type from,
                                    int64_t count) {
  const bool is_unsigned = from == LNT_BOOL || from == LNT_U8 || from == LNT_U16 || from == LNT_U32;
  if (to == LNT_I64 || (to == LNT_U64 && is_unsigned))
    switch (from) {
      EXTEND(LNT_BOOL, uint8_t, int64_t);
      EXTEND(LNT_I8, int8_t, int64_t);
      EXTEND(LNT_U8, uint8_t, int64_t);
      EXTEND(LNT_I16, int16_t, int64_t);
      EXTEND(LNT_U16, uint16_t, int64_t);
      EXTEND(LNT_I32, int32_t, int64_t);
      EXTEND(LNT_U32, uint32_t, int64_t);
    default:
      return false;
    }
  if (to == LNT_I32)
    switch (from) {
      EXTEND(LNT_BOOL, uint8_t, int32_t);
      EXTEND(LNT_I8, int8_t, int32_t);
      EXTEND(LNT_U8, uint8_t, int32_t);
    default:
      return false;
    }
  return false;
}

/* Whether the doubles hold all that the elements did. */
LNT_WIDE_VECTORS static bool are_exact(const double *wide, lnt_type from, int count) {
  if (from != LNT_I64 && from != LNT_U64)
    return lnt_type_kind(from) != LNT_KIND_COMPLEX;
  int64_t rounded = 0;
  for (int i = 0; i < count; i++)
    rounded += fabs(wide[i]) >= 0x1p53;
  return rounded == 0;
}

void lnt_ir_convert(void *restrict out, lnt_type to, const void *in, lnt_type from, int64_t count) {
  const int64_t to_bytes = lnt_type_bytes(to), from_bytes = lnt_type_bytes(from);
  if (to == from) {
    memcpy(out, in, (size_t)(count * to_bytes));
    return;
  }
  if (extend(out, to, in, from, count))
    return;
  for (int64_t first = 0; first < count; first += CHUNK) {
    const int part = (int)lnt_int_min(count - first, CHUNK);
    const char *source = (const char *)in + first * from_bytes;
    char *target = (char *)out + first * to_bytes;
    double wide[CHUNK];
    widen(wide, source, from, part);
    if (are_exact(wide, from, part))
      narrow(target, to, wide, part);
    else
      for (int i = 0; i < part; i++)
        lnt_scalar_store(to, target + i * to_bytes, lnt_scalar_load(from, source + i * from_bytes));
  }
}
