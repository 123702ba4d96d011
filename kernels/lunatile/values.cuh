// The operations on values, as src/ir/operations.c calls them and docs/values.md defines them. The
// operands of one have the same type. Compile with --fmad=false: only lnt::fma fuses.
#pragma once
#include "lunatile/activations.h"
#include "lunatile/formulas.h"
#include "lunatile/random.h"
#include "lunatile/types.cuh"

#define LNT_VALUE __device__ __forceinline__

namespace lnt {

template <class T>
constexpr T infinity = T(1.0 / 0.0); // NVRTC 12.0 has no built-in for it.

template <class To, class From>
LNT_VALUE To bitcast(From x) {
  static_assert(sizeof(To) == sizeof(From), "lnt::bitcast keeps the width");
  To out;
  memcpy(&out, &x, sizeof out);
  return out;
}

// ---- Indices: the divisor is positive ----

template <class A, class B>
LNT_VALUE constexpr auto floor_div(A a, B b) {
  return a / b - (a % b < 0);
}
template <class A, class B>
LNT_VALUE constexpr auto floor_mod(A a, B b) {
  return a % b + (a % b < 0 ? b : 0);
}

// ---- Integers, which wrap ----

namespace detail {

template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <class T>
LNT_VALUE auto wrapping(T x) {
  if constexpr (sizeof(T) == 8)
    return (unsigned long long)x;
  else
    return unsigned(x);
}

template <class T>
LNT_VALUE bool is_negative(T x) {
  if constexpr (is_signed<T>)
    return x < 0;
  else
    return false;
}

} // namespace detail

template <class T>
LNT_VALUE T add(T a, T b) {
  return T(detail::wrapping(a) + detail::wrapping(b));
}
template <class T>
LNT_VALUE T subtract(T a, T b) {
  return T(detail::wrapping(a) - detail::wrapping(b));
}
template <class T>
LNT_VALUE T multiply(T a, T b) {
  return T(detail::wrapping(a) * detail::wrapping(b));
}
template <class T>
LNT_VALUE T negative(T a) {
  return subtract(T(0), a);
}
template <class T>
LNT_VALUE T abs(T a) {
  return detail::is_negative(a) ? negative(a) : a;
}
template <class T>
LNT_VALUE T fma(T a, T b, T c) {
  return add(multiply(a, b), c);
}
template <class T>
LNT_VALUE T pow(T a, T b) {
  return T(lnt_integer_pow(a, b, detail::is_negative(b)));
}

template <class T>
LNT_VALUE T floor_divide(T a, T b) {
  if (b == 0 || (detail::is_signed<T> && b == T(-1)))
    return multiply(a, b);
  return T(a / b - (a % b != 0 && detail::is_negative(T(a ^ b))));
}
template <class T>
LNT_VALUE T remainder(T a, T b) {
  return b == 0 ? b : subtract(a, multiply(floor_divide(a, b), b));
}

template <class T>
LNT_VALUE T shift_left(T a, T b) {
  return T(detail::wrapping(b) < 8 * sizeof(T) ? detail::wrapping(a) << b : 0);
}
template <class T>
LNT_VALUE T shift_right(T a, T b) {
  return detail::wrapping(b) < 8 * sizeof(T) ? T(a >> b) : T(-int(detail::is_negative(a)));
}

template <class T>
LNT_VALUE T where(bool condition, T a, T b) {
  return condition ? apart(a) : apart(b);
}
template <class T>
LNT_VALUE T maximum(T a, T b) {
  a = apart(a), b = apart(b);
  return a < b ? b : a;
}
template <class T>
LNT_VALUE T minimum(T a, T b) {
  return b < a ? b : a;
}

// ---- Floats ----

LNT_VALUE f32 maximum(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
LNT_VALUE f32 minimum(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
LNT_VALUE f64 maximum(f64 a, f64 b) { return a != a || b != b ? a + b : ::fmax(a, b); }
LNT_VALUE f64 minimum(f64 a, f64 b) { return a != a || b != b ? a + b : ::fmin(a, b); }

template <class T>
LNT_VALUE T relu(T x) {
  return maximum(x, T(0));
}
template <class T>
LNT_VALUE T clamp(T x, T least, T most) {
  return minimum(maximum(x, least), most);
}

LNT_VALUE f32 exp2(f32 x) {
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
LNT_VALUE f32 exp(f32 x) { return exp2(x * 1.44269504f); }
LNT_VALUE f32 sigmoid(f32 x) {
  f32 share;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(share) : "f"(1 + exp(-x)));
  return share;
}
LNT_VALUE f32 silu(f32 x) { return x * sigmoid(x); }

// The normal distribution's tail beyond |x| is 2 to the power of a polynomial of degree 6, to
// within 2e-7. Its highest terms are a cubic in `near`, which stops at 0, so the power falls for
// ever. This takes under half the instructions of the form with erff.
LNT_VALUE f32 gelu(f32 x) {
  const f32 distance = fabsf(x), near = __saturatef(fmaf(distance, -0.0260873158f, 0.317268193f));
  f32 power = fmaf(fmaf(-near, near, 0.0058938195f), near, -0.022860704f);
  power = fmaf(fmaf(power, distance, -0.459082752f), distance, -1.15111685f);
  const f32 tail = exp2(fmaf(power, distance, -1));
  return x * (x < 0 ? tail : 1 - tail);
}

LNT_VALUE f64 sigmoid(f64 x) { return 1 / (1 + ::exp(-x)); }

// ---- Complex numbers ----

template <class T>
LNT_VALUE complex<T> add(complex<T> a, complex<T> b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
template <class T>
LNT_VALUE complex<T> subtract(complex<T> a, complex<T> b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
template <class T>
LNT_VALUE complex<T> multiply(complex<T> a, complex<T> b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
template <class T>
LNT_VALUE complex<T> negative(complex<T> z) {
  return {-z.real, -z.imaginary};
}
template <class T>
LNT_VALUE complex<T> conj(complex<T> z) {
  return {z.real, -z.imaginary};
}
template <class T>
LNT_VALUE complex<T> round(complex<T> z) {
  return {::rint(z.real), ::rint(z.imaginary)};
}
template <class T>
LNT_VALUE T abs(complex<T> z) {
  return T(::hypot(f64(z.real), f64(z.imaginary)));
}
template <class T>
LNT_VALUE bool equal(complex<T> a, complex<T> b) {
  return a.real == b.real && a.imaginary == b.imaginary;
}
template <class T>
LNT_VALUE T imag(T) {
  return 0;
}

// Applies a function of formulas.h.
template <auto Formula, class T, class... Rest>
LNT_VALUE complex<T> in_f64(complex<T> z, Rest... rest) {
  const lnt_pair result = Formula({z.real, z.imaginary}, {rest.real, rest.imaginary}...);
  return {T(result.real), T(result.imaginary)};
}

} // namespace lnt
