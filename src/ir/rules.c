/* The types that operations take and give. */
#include "ir/operations.h"

#include "problem/types.h"

static bool is_integer(lnt_type type) { return lnt_type_kind(type) == LNT_KIND_INTEGER; }

static bool is_signed(lnt_type type) { return lnt_traits(type)->least < 0; }

lnt_type lnt_ir_compute_type(lnt_type type) {
  if (lnt_type_kind(type) == LNT_KIND_FLOAT && lnt_type_bits(type) < 32)
    return LNT_F32;
  return is_integer(type) && lnt_type_bits(type) < 8 ? LNT_I32 : type;
}

/* The narrowest that holds both. */
static bool common_integer(lnt_type *out, lnt_type a, lnt_type b) {
  const lnt_type candidates[] = {a, b, LNT_I16, LNT_I32, LNT_I64};
  for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
    const int digits = lnt_traits(*out = candidates[i])->digits;
    if (digits >= lnt_traits(a)->digits && digits >= lnt_traits(b)->digits &&
        is_signed(*out) == (is_signed(a) || is_signed(b)))
      return true;
  }
  return false;
}

bool lnt_ir_common_type(lnt_type *out, lnt_type a, lnt_type b) {
  if (a == b || a == LNT_BOOL || b == LNT_BOOL)
    *out = a == LNT_BOOL ? b : a;
  else if (is_integer(a) && is_integer(b))
    return common_integer(out, lnt_ir_compute_type(a), lnt_ir_compute_type(b));
  else
    *out = is_integer(a) ? b : is_integer(b) ? a : lnt_type_promote(a, b);
  return true;
}

static lnt_type result_of(const lnt_ir_operation *op, lnt_type type) {
  if (op->rule == LNT_IR_PART && lnt_type_kind(type) == LNT_KIND_COMPLEX)
    return type == LNT_C64 ? LNT_F32 : LNT_F64;
  return op->rule == LNT_IR_TRUTH ? LNT_BOOL : op->rule == LNT_IR_DOUBLE ? LNT_F64 : type;
}

static lnt_status refuse(const lnt_ir_operation *op, lnt_type type, lnt_error *err) {
  return LNT_FAIL(err, LNT_EMISMATCH, "%s is not defined on %s%s", op->name, lnt_type_name(type),
                  type == LNT_BOOL ? ": convert it to a number's type with :to" : "");
}

lnt_status lnt_ir_operation_type(lnt_type *computed, lnt_type *seen, const lnt_ir_operation *op,
                                 lnt_type type, lnt_error *err) {
  if (op->rule == LNT_IR_STATED)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s gives the type that it is asked for", op->name);
  *computed = is_integer(type) && op->rule == LNT_IR_FLOATING ? LNT_F32 : lnt_ir_compute_type(type);
  *seen = result_of(op, is_integer(type) ? *computed : type);
  return op->forms[*computed].loop ? LNT_OK : refuse(op, type, err);
}

static bool can_give(const lnt_ir_operation *op, lnt_type from, lnt_type to) {
  if (op == &lnt_ir_convert_operation)
    return lnt_type_kind(from) != LNT_KIND_COMPLEX || lnt_type_kind(to) == LNT_KIND_COMPLEX;
  if (op == &lnt_ir_bitcast_operation) /* Most bytes are no bool. */
    return lnt_type_bits(from) == lnt_type_bits(to) && (to != LNT_BOOL || from == to);
  return to == result_of(op, from);
}

lnt_status lnt_ir_operation_check(const lnt_ir_operation *op, lnt_type computed, lnt_type result,
                                  lnt_error *err) {
  if (!op->forms[computed].cuda)
    return refuse(op, computed, err);
  if (!can_give(op, computed, result))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s cannot take %s to %s", op->name,
                    lnt_type_name(computed), lnt_type_name(result));
  return LNT_OK;
}
