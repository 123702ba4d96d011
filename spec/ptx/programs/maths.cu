// The maths library, for the type Real.
#include "program.cuh"

// The first threads take special values, and the rest lie between -8 and 8.
static Real operand(U bits, unsigned place) {
  const Real special[] = {0, -Real(0), 1, -1, 0.5, 3, 1 / Real(0), -1 / Real(0)};
  return thread() < 64 ? special[place % 8] : Real(int(bits)) / (1 << 28);
}

extern "C" __global__ void run(const U *in, U *out) {
  const U bits = in[thread()];
  const Real x = operand(bits, thread()), y = operand(bits >> 32, thread() / 8), unit = x / 8;
  const Real any = from_bits<Real>(bits), three[] = {x, y, unit};
  const int n = int(bits >> 20 & 7);
  Real first, second;
  int whole;

  SAME(ceil(x));
  SAME(floor(x));
  SAME(trunc(x));
  SAME(round(x));
  SAME(rint(x));
  SAME(nearbyint(x));
  SAME(fabs(x));
  SAME(logb(x));
  SAME(llrint(x));
  SAME(llround(x));
  SAME(lrint(x));
  SAME(lround(x));
  SAME(ilogb(any));
  SAME(isnan(any));
  SAME(isinf(any));
  SAME(isfinite(any));
  SAME(signbit(any));
  SAME(sqrt(any));
  SAME(copysign(x, y));
  SAME(fdim(x, y));
  SAME(fmax(x, y));
  SAME(fmin(x, y));
  SAME(fma(x, y, unit));
  SAME(x / y);
  SAME(nextafter(x, y));
  SAME(ldexp(any, n));
  SAME(scalbn(any, -n));
  SAME(frexp(any, &whole));
  SAME(whole + 0);
  SAME(modf(x, &first));
  SAME(first + 0);

  NEAR(sin(x));
  NEAR(cos(x));
  NEAR(tan(x));
  NEAR(sinpi(x));
  NEAR(cospi(x));
  NEAR(atan(x));
  NEAR(sinh(x));
  NEAR(cosh(x));
  NEAR(tanh(x));
  NEAR(asinh(x));
  NEAR(acosh(x));
  NEAR(exp(x));
  NEAR(exp2(x));
  NEAR(exp10(x));
  NEAR(expm1(x));
  NEAR(log(x));
  NEAR(log2(x));
  NEAR(log10(x));
  NEAR(log1p(x));
  NEAR(cbrt(x));
  NEAR(rcbrt(x));
  NEAR(rsqrt(x));
  NEAR(erf(x));
  NEAR(erfc(x));
  NEAR(erfcx(x));
  NEAR(normcdf(x));
  NEAR(tgamma(x));
  NEAR(lgamma(x));
  NEAR(j0(x));
  NEAR(j1(x));
  NEAR(y0(x));
  NEAR(y1(x));
  NEAR(cyl_bessel_i0(x));
  NEAR(cyl_bessel_i1(x));
  NEAR(asin(unit));
  NEAR(acos(unit));
  NEAR(atanh(unit));
  NEAR(erfinv(unit));
  NEAR(erfcinv(unit));
  NEAR(normcdfinv(unit));
  NEAR(atan2(x, y));
  NEAR(pow(x, y));
  NEAR(pow(x, Real(n)));
  NEAR(hypot(x, y));
  SAME(fmod(x, y));
  SAME(remainder(x, y));
  SAME(remquo(x, y, &whole));
  NEAR(jn(n, x));
  NEAR(yn(n, x));
  NEAR((sincos(x, &first, &second), first - second));
  NEAR((sincospi(x, &first, &second), first - second));
  NEAR(OF(rhypot)(x, y));
  NEAR(OF(norm3d)(x, y, unit));
  NEAR(OF(rnorm3d)(x, y, unit));
  NEAR(OF(norm4d)(x, y, unit, x));
  NEAR(OF(rnorm4d)(x, y, unit, x));
  NEAR(OF(norm)(3, three));
  NEAR(OF(rnorm)(3, three));
#ifndef FAST // Over the whole range, which takes the slow paths.
  SAME(sin(any));
  SAME(cos(any));
  NEAR(tan(any));
  NEAR(log(any));
  NEAR(exp(any));
  NEAR(cbrt(any));
  SAME(fmod(any, y));
#endif
}
