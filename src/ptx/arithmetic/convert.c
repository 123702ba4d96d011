/* cvt. Its first type is that of the result, which is extended to fill its register. */
#include "ptx/arithmetic/lanewise.h"

#define SOURCE lnt_ptx_element_of(step, 1)

static inline bool rounds_away(const lnt_ptx_modifiers *says, bool is_negative) {
  return says->rounding == (is_negative ? LNT_PTX_DOWN : LNT_PTX_UP);
}

/* Rounds a magnitude to a multiple of 2^dropped, and gives how many of those it is. */
static uint64_t round_off(const lnt_ptx_modifiers *says, bool is_negative, uint64_t magnitude,
                          int dropped) {
  const uint64_t kept = magnitude >> dropped, rest = magnitude - (kept << dropped);
  if (says->rounding)
    return kept + (rest && rounds_away(says, is_negative));
  const bool ties_up = kept & 1 || says->ties_away;
  return kept + (2 * rest + ties_up > UINT64_C(1) << dropped);
}

/* To integers. */

static inline uint64_t saturate(lnt_ptx_element to, lnt_ptx_element from, uint64_t x) {
  const uint64_t value = lnt_ptx_widen(from, x), most = to.mask - to.sign;
  if (x & from.sign)
    return (int64_t)value < (int64_t)-to.sign ? -to.sign : value;
  return value > most ? most : value;
}

static double integral(const lnt_ptx_modifiers *says, double x) {
  static double (*const ways[])(double) = {rint, trunc, floor, ceil};
  return ways[says->rounding](x);
}

static uint64_t float_to_integer(lnt_ptx_element to, lnt_ptx_element from,
                                 const lnt_ptx_modifiers *says, uint64_t x) {
  const double value = integral(says, lnt_ptx_real(from, says->ftz, x));
  const uint64_t most = to.mask - to.sign;
  if (isnan(value))
    return to.bits == 64 || from.bits == 64 ? lnt_ptx_widen(to, to.mask ^ to.mask >> 1) : 0;
  if (value < 0)
    return value <= -(double)to.sign ? -to.sign : -(uint64_t)-value;
  return value >= (double)most ? most : (uint64_t)value;
}

LNT_PTX_VECTORISED(run_resize, 1, lnt_ptx_widen(t, lnt_ptx_widen(SOURCE, a)))
LNT_PTX_LANEWISE(run_saturate, 1, saturate(t, SOURCE, a))
LNT_PTX_LANEWISE(run_float_to_integer, 1, float_to_integer(t, SOURCE, &says, a))

static inline uint64_t pack(lnt_ptx_element to, lnt_ptx_element from, uint64_t a, uint64_t b) {
  return (saturate(to, from, a) & to.mask) << to.bits | (saturate(to, from, b) & to.mask);
}

LNT_PTX_LANEWISE(run_cvt_pack, 2, pack(t, SOURCE, a, b))
LNT_PTX_LANEWISE(run_cvt_pack_onto, 3, pack(t, SOURCE, a, b) | c << 2 * t.bits)

/* To floats. */

/* A directed rounding gives the nearest code or its neighbour. */
static uint64_t encode(lnt_ptx_element to, const lnt_ptx_modifiers *says, double value) {
  if (to.bits == 64)
    return lnt_double_bits(value);
  uint32_t code = lnt_narrow_encode(*to.format, value);
  if (says->rounding) {
    const double nearest = fabs(lnt_narrow_decode(*to.format, code));
    if (rounds_away(says, signbit(value)))
      code += nearest < fabs(value);
    else
      code -= nearest > fabs(value);
  }
  return code - (says->satfinite && isinf(lnt_ptx_narrow(to, false, code)));
}

static uint64_t integer_to_float(lnt_ptx_element to, lnt_ptx_element from,
                                 const lnt_ptx_modifiers *says, uint64_t x) {
  const bool is_negative = x & from.sign;
  const uint64_t magnitude = (is_negative ? -x : x) & from.mask;
  const int excess = 63 - __builtin_clzll(magnitude | 1) - __builtin_ctzll(to.least_normal);
  const int dropped = excess > 0 ? excess : 0;
  const double rounded =
      (double)round_off(says, is_negative, magnitude, dropped) * lnt_power_of_two(dropped);
  return lnt_ptx_limit(to, says, encode(to, says, is_negative ? -rounded : rounded));
}

/* To or from f64, a NaN keeps its sign and the top of its payload. */
static uint64_t convert_nan(lnt_ptx_element to, lnt_ptx_element from, uint64_t x) {
  if (to.bits < 64 && from.bits < 64)
    return to.sign - 1;
  const uint64_t payload = x << (64 - __builtin_ctzll(from.least_normal));
  return (x & from.sign ? to.sign : 0) | to.infinity | to.least_normal >> 1 |
         payload >> (64 - __builtin_ctzll(to.least_normal));
}

/* ftz flushes an f32 operand, unless the result is an f16, and an f32 result. */
static uint64_t float_to_float(lnt_ptx_element to, lnt_ptx_element from,
                               const lnt_ptx_modifiers *says, uint64_t x) {
  const bool ftz = says->ftz, to_f16 = to.bits == 16 && to.format->bias == lnt_f16_format.bias;
  double value = lnt_ptx_real(from, ftz && from.bits == 32 && !to_f16, x);
  if (says->to_integral)
    value = integral(says, value);
  if (isnan(value))
    return lnt_ptx_limit(to, says,
                         convert_nan(to, from, ftz && from.bits == 32 ? from.sign - 1 : x));
  const bool is_tiny =
      ftz && to.bits == 32 && encode(to, says, 2 * value) % to.sign < 2 * to.least_normal;
  return lnt_ptx_limit(to, says, encode(to, says, is_tiny ? copysign(0, value) : value));
}

/* A tf32 is an f32 whose low 13 bits are ignored. rna takes a NaN for a number that is too large to
 * round. */
static uint64_t to_tf32(lnt_ptx_element t, const lnt_ptx_modifiers *says, uint64_t x) {
  uint64_t code = round_off(says, x & t.sign, lnt_ptx_magnitude(t, x), 13);
  if (lnt_ptx_is_nan(t, x)) {
    x = says->ties_away ? x : t.sign - 1;
    code = lnt_ptx_magnitude(t, x) >> 13;
  }
  code -= says->satfinite && code << 13 >= t.infinity;
  return lnt_ptx_limit(t, says, (x & t.sign) | code << 13);
}

LNT_PTX_LANEWISE(run_integer_to_float, 1, integer_to_float(t, SOURCE, &says, a))
LNT_PTX_LANEWISE(run_float_to_float, 1, float_to_float(t, SOURCE, &says, a))
LNT_PTX_LANEWISE(run_to_tf32, 1, to_tf32(t, &says, a))

/* The common ones have loops of their own. */

static inline int32_t toward_zero(float x) {
  const int32_t inside = (int32_t)(fabsf(x) < 0x1p31F ? x : 0);
  return x >= 0x1p31F ? INT32_MAX : x <= -0x1p31F ? INT32_MIN : inside;
}

static inline float unit_clamp(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

LNT_PTX_VECTORISED(s32_to_f32, 1, lnt_ptx_f32_bits((float)(int32_t)a))
LNT_PTX_VECTORISED(u32_to_f32, 1, lnt_ptx_f32_bits((float)(uint32_t)a))
LNT_PTX_VECTORISED(f32_to_s32, 1, (int64_t)toward_zero(lnt_ptx_f32(a)))
LNT_PTX_VECTORISED(f32_to_f16, 1, lnt_narrow_encode(lnt_f16_format, lnt_ptx_f32(a)))
LNT_PTX_VECTORISED(f32_to_bf16, 1, lnt_narrow_encode(lnt_bf16_format, lnt_ptx_f32(a)))
LNT_PTX_VECTORISED(f16_to_f32, 1,
                   lnt_ptx_f32_bits((float)lnt_narrow_decode(lnt_f16_format, a &UINT16_MAX)))
LNT_PTX_VECTORISED(bf16_to_f32, 1, a << 16)
LNT_PTX_VECTORISED(f32_to_unit, 1, lnt_ptx_f32_bits(unit_clamp(lnt_ptx_f32(a))))
LNT_PTX_VECTORISED(f32_to_whole, 1, lnt_ptx_f32_bits(rintf(lnt_ptx_f32(a))))
LNT_PTX_LANEWISE(run_move, 1, a)

static lnt_ptx_handler *quickest(const char *spelling, lnt_ptx_handler *general) {
  static const struct {
    const char *spelling;
    lnt_ptx_handler *run;
  } common[] = {{"cvt.rn.f32.s32", s32_to_f32},    {"cvt.rn.f32.u32", u32_to_f32},
                {"cvt.rzi.s32.f32", f32_to_s32},   {"cvt.rn.f16.f32", f32_to_f16},
                {"cvt.rn.f16x2.f32", f32_to_f16},  {"cvt.f32.f16", f16_to_f32},
                {"cvt.rn.bf16.f32", f32_to_bf16},  {"cvt.rn.bf16x2.f32", f32_to_bf16},
                {"cvt.f32.bf16", bf16_to_f32},     {"cvt.sat.f32.f32", f32_to_unit},
                {"cvt.rni.f32.f32", f32_to_whole}, {"cvt.f32.f32", run_move},
                {"cvt.f64.f64", run_move}};
  for (size_t i = 0; i < sizeof common / sizeof *common; i++)
    if (strcmp(spelling, common[i].spelling) == 0)
      return common[i].run;
  return general;
}

/* The upper half of a pair comes from the first of two operands, or from the upper half of one. */
static void run_to_pair(lnt_ptx_step *step) {
  lnt_ptx_handler *convert = (lnt_ptx_handler *)step->instruction->detail;
  const uint64_t bits = lnt_ptx_element_of(step, 0).bits;
  const int ins = step->instruction->ins;
  lnt_ptx_register lower;
  lnt_ptx_run_on(step, convert, lower, step->in[ins - 1], NULL, NULL);
  lnt_ptx_run_on_upper_halves(step, convert, 1, ins == 2 ? 0 : SOURCE.bits, step->out[0]);
  LNT_PTX_EACH_LANE(lane)
    step->out[0][lane] = step->out[0][lane] << bits | lower[lane];
}

static bool prepare_cvt(lnt_ptx_instruction *instruction) {
  const lnt_ptx_type to = instruction->type[0];
  const bool from_float = lnt_ptx_elements[instruction->type[1]].infinity;
  lnt_ptx_handler *run = instruction->says.sat ? run_saturate : run_resize;
  if (to == LNT_PTX_TF32)
    run = run_to_tf32;
  else if (lnt_ptx_elements[to].infinity)
    run = from_float ? run_float_to_float : run_integer_to_float;
  else if (from_float)
    run = run_float_to_integer;
  run = quickest(instruction->spelling, run);
  instruction->detail = (const void *)run;
  instruction->run = lnt_ptx_is_pair(to) ? run_to_pair : run;
  return true;
}

#define ANY_INTEGER "u8|s8|" INTEGER
#define INTEGRAL "rni|rzi|rmi|rpi"

const lnt_ptx_row lnt_ptx_convert_rows[] = {
    {"cvt sat? " ANY_INTEGER " " ANY_INTEGER, "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL " ftz? sat? " ANY_INTEGER " f32", "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL " sat? " ANY_INTEGER " f16|f64", "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL " " ANY_INTEGER " bf16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt.pack sat u16|s16 s32", "daa", .run = run_cvt_pack},
    {"cvt.pack sat u4|s4|u8|s8 s32 b32", "daaa", .run = run_cvt_pack_onto},
    {"cvt " ROUND " ftz? sat? f32 " ANY_INTEGER "|f64", "da", .prepare = prepare_cvt},
    {"cvt " ROUND " sat? f16|f64 " ANY_INTEGER, "da", .prepare = prepare_cvt},
    {"cvt " ROUND " bf16 " INTEGER "|f64", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt " INTEGRAL "? ftz? sat? f32 f32", "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL "? sat? f64 f64", "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL "? sat? f16 f16", "da", .prepare = prepare_cvt},
    {"cvt " INTEGRAL "? bf16 bf16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt ftz? sat? f32 f16", "da", .prepare = prepare_cvt},
    {"cvt ftz? sat? f64 f32", "da", .prepare = prepare_cvt},
    {"cvt sat? f64 f16", "da", .prepare = prepare_cvt},
    {"cvt f32 bf16", "da", .prepare = prepare_cvt},
    {"cvt ftz f32 bf16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt f64 bf16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt " ROUND "? f16 bf16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt " ROUND "? bf16 f16", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt " ROUND " sat? f16 f64", "da", .prepare = prepare_cvt},
    {"cvt rn|rz relu? satfinite? f16|bf16 f32", "da", .prepare = prepare_cvt},
    {"cvt rm|rp f16|bf16 f32", "da", .prepare = prepare_cvt},
    {"cvt " ROUND " ftz f16|bf16 f32", "da", .prepare = prepare_cvt},
    {"cvt " ROUND " ftz? sat f16 f32", "da", .prepare = prepare_cvt},
    {"cvt rn|rz relu? satfinite? f16x2|bf16x2 f32", "daa", .prepare = prepare_cvt},
    {"cvt rna satfinite? tf32 f32", "da", .prepare = prepare_cvt},
    {"cvt rn|rz relu? tf32 f32", "da", .prepare = prepare_cvt, .since = 90},
    {"cvt rn satfinite relu? e4m3x2|e5m2x2 f32", "daa", .prepare = prepare_cvt, .since = 89},
    {"cvt rn satfinite relu? e4m3x2|e5m2x2 f16x2", "da", .prepare = prepare_cvt, .since = 89},
    {"cvt rn relu? f16x2 e4m3x2|e5m2x2", "da", .prepare = prepare_cvt, .since = 89},
    {0}};
