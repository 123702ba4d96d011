/* The notation of the table in operations.c:
 *
 *     OPERATION(name, arity, rule, (TYPES, cuda, meaning), ...)
 *
 * defines `name_operation`, with a loop for each type of each class. The meaning is an expression
 * in the operands a, b and c, of type T. U is an unsigned type that holds an integer T. */
#ifndef LNT_IR_FORMS_H
#define LNT_IR_FORMS_H

#include "ir/operations.h"
#include "support/vectors.h"

typedef struct lnt_ir_c64 {
  float real, imaginary;
} lnt_ir_c64;

typedef struct lnt_ir_c128 {
  double real, imaginary;
} lnt_ir_c128;

/* The classes. X takes the type, its C type, U, the type of a part, and attributes of its loops. */
#define BOOL(X, ...) X(BOOL, uint8_t, uint32_t, uint8_t, LNT_WIDE_VECTORS, __VA_ARGS__)
#define SHORTS(X, ...)                                                                             \
  X(I8, int8_t, uint32_t, int8_t, LNT_WIDE_VECTORS, __VA_ARGS__)                                   \
  X(U8, uint8_t, uint32_t, uint8_t, LNT_WIDE_VECTORS, __VA_ARGS__)                                 \
  X(I16, int16_t, uint32_t, int16_t, , __VA_ARGS__)                                                \
  X(U16, uint16_t, uint32_t, uint16_t, , __VA_ARGS__)
#define I64(X, ...) X(I64, int64_t, uint64_t, int64_t, LNT_WIDE_VECTORS, __VA_ARGS__)
#define WORDS(X, ...)                                                                              \
  X(I32, int32_t, uint32_t, int32_t, LNT_WIDE_VECTORS, __VA_ARGS__)                                \
  X(U32, uint32_t, uint32_t, uint32_t, , __VA_ARGS__)                                              \
  I64(X, __VA_ARGS__)                                                                              \
  X(U64, uint64_t, uint64_t, uint64_t, LNT_WIDE_VECTORS, __VA_ARGS__)
#define F32(X, ...) X(F32, float, uint32_t, float, LNT_WIDE_VECTORS, __VA_ARGS__)
#define F64(X, ...) X(F64, double, uint64_t, double, LNT_WIDE_VECTORS, __VA_ARGS__)
#define COMPLEX(X, ...)                                                                            \
  X(C64, lnt_ir_c64, uint32_t, float, , __VA_ARGS__)                                               \
  X(C128, lnt_ir_c128, uint64_t, double, , __VA_ARGS__)
#define NARROW(X, ...)                                                                             \
  X(F16, uint16_t, uint32_t, uint16_t, , __VA_ARGS__)                                              \
  X(BF16, uint16_t, uint32_t, uint16_t, , __VA_ARGS__)                                             \
  X(E4M3, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)                                               \
  X(E5M2, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)                                               \
  X(E2M1, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)                                               \
  X(E8M0, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)                                               \
  X(I4, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)                                                 \
  X(U4, uint8_t, uint32_t, uint8_t, , __VA_ARGS__)
#define INTEGERS(...) SHORTS(__VA_ARGS__) WORDS(__VA_ARGS__)
#define FLOATS(...) F32(__VA_ARGS__) F64(__VA_ARGS__)
#define REALS(...) INTEGERS(__VA_ARGS__) FLOATS(__VA_ARGS__)
#define ORDERED(...) BOOL(__VA_ARGS__) REALS(__VA_ARGS__)
#define ALL(...) ORDERED(__VA_ARGS__) COMPLEX(__VA_ARGS__) NARROW(__VA_ARGS__)

/* The types of the result and of the first operand, under each rule. */
#define ENDS_SAME(part) typedef T Result, First
#define ENDS_FLOATING ENDS_SAME
#define ENDS_PART(part)                                                                            \
  typedef part Result;                                                                             \
  typedef T First
#define ENDS_TRUTH(part) ENDS_PART(uint8_t)
#define ENDS_DOUBLE(part) ENDS_PART(double)
#define ENDS_CHOICE(part)                                                                          \
  typedef T Result;                                                                                \
  typedef uint8_t First

#define LOOP(type, ctype, wrapping, part, attributes, name, rule, cuda, ...)                       \
  attributes static void name##_##type(void *out, const void *const in[LNT_IR_MAX_ARITY],          \
                                       int64_t count) {                                            \
    typedef ctype T;                                                                               \
    typedef wrapping U __attribute__((unused));                                                    \
    ENDS_##rule(part);                                                                             \
    const First *firsts = in[0];                                                                   \
    const T *seconds = in[1], *thirds = in[2];                                                     \
    LNT_INDEPENDENT for (int64_t i = 0; i < count; i++) {                                          \
      const First a = firsts[i];                                                                   \
      const T b = seconds[i], c = thirds[i];                                                       \
      (void)a, (void)b, (void)c;                                                                   \
      ((Result *)out)[i] = __VA_ARGS__;                                                            \
    }                                                                                              \
  }

#define ENTRY(type, ctype, wrapping, part, attributes, name, rule, cuda, ...)                      \
  [LNT_##type] = {name##_##type, cuda},

/* Expands X for each type of up to four forms. */
#define NONE(...)
#define UNBRACKET(...) __VA_ARGS__
#define APPLY(X, name, rule, types, ...) types(X, name, rule, __VA_ARGS__)
#define FORM(...) APPLY(__VA_ARGS__)
#define FORMS(X, name, rule, first, second, third, fourth, ...)                                    \
  FORM(X, name, rule, UNBRACKET first)                                                             \
  FORM(X, name, rule, UNBRACKET second)                                                            \
  FORM(X, name, rule, UNBRACKET third) FORM(X, name, rule, UNBRACKET fourth)

#define OPERATION(name, arity, rule, ...)                                                          \
  FORMS(LOOP, name, rule, __VA_ARGS__, (NONE, ), (NONE, ), (NONE, ), )                             \
  static const lnt_ir_operation name##_operation = {                                               \
      #name,                                                                                       \
      arity,                                                                                       \
      LNT_IR_##rule,                                                                               \
      {FORMS(ENTRY, name, rule, __VA_ARGS__, (NONE, ), (NONE, ), (NONE, ), )}};

#endif
