// Integers of every width, and the intrinsics.
#include "program.cuh"

using Wide = unsigned __int128;

static U folded(Wide value) { return U(value) ^ U(value >> 64) * 3; }

// Each of these mixes the results of several intrinsics.
#define OF_ONE(f) (f##2(a)*3ull + f##4(a))
#define OF_TWO(f) (f##2(a, b) * 3ull + f##4(a, b))
#define ROUNDED(f, ...)                                                                            \
  (bits_of(f##_rn(__VA_ARGS__)) + 3 * bits_of(f##_rz(__VA_ARGS__)) +                               \
   5 * bits_of(f##_ru(__VA_ARGS__)) + 7 * bits_of(f##_rd(__VA_ARGS__)))
#define DPX(f, ...) (f##_s32(__VA_ARGS__) * 3ull + f##_s16x2(__VA_ARGS__))

extern "C" __global__ void run(const U *in, U *out) {
  const U p = in[thread()], q = in[THREADS + thread()] >> thread() % 64 | 1;
  const unsigned a = p, b = q, c = p >> 32;
  const Wide w = Wide(p) << 64 | q, v = Wide(q >> 9) << thread() % 64 | 1;
  const float x = int(a) * 0x1p-28f, y = int(c) * 0x1p-20f;
  const double r = (long long)p * 0x1p-40, s = q * 0x1p-20;
  bool low, high;

  SAME(a / b + a % b * 7);
  SAME(int(a) / int(b) + int(a) % int(b) * 7);
  SAME(p / q + p % q * 7);
  SAME((long long)p / (long long)q);
  SAME(a / 7 + int(c) / 10 + p / 1000 + (long long)p % 77);
  SAME(short(short(a) / short(b) + (signed char)c * (unsigned char)a));
  SAME((a >> c % 32) + (int(a) >> b % 32) + (p << b % 64));
  SAME(folded(w + v));
  SAME(folded(w - v));
  SAME(folded(w * v));
  SAME(folded(w / v));
  SAME(folded(w % v));
  SAME(folded(__int128(w) / __int128(v)));
  SAME(folded(w << a % 128));
  SAME(folded(__int128(w) >> a % 128));
  SAME(w < v * v);
  SAME(double(w));
  SAME(float(__int128(w)));
  SAME(folded(Wide(s * s)));
  SAME(__brev(a) + __brevll(p));
  SAME(__clz(b) + 64 * __clzll(q));
  SAME(__ffs(a << c % 32) + 64 * __ffsll(p << c % 64));
  SAME(__popc(a) + 64 * __popcll(p));
  SAME(__fns(a, b % 32, int(c) % 8));
  SAME(__byte_perm(a, b, c));
  SAME(__funnelshift_l(a, b, c) + __funnelshift_lc(a, b, c % 40));
  SAME(__funnelshift_r(a, b, c) + __funnelshift_rc(a, b, c % 40));
  SAME(__hadd(int(a), int(b)) + __rhadd(a, c) + __uhadd(a, c) + __urhadd(b, c));
  SAME(__mul24(a, b) + __umul24(a, c));
  SAME(__mulhi(a, b) + __umulhi(a, c));
  SAME(__mul64hi(p, q) + __umul64hi(p, p));
  SAME(__sad(a, b, c) + __usad(a, c, b));
  SAME(OF_ONE(__vabs));
  SAME(OF_ONE(__vabsss));
  SAME(OF_ONE(__vneg));
  SAME(OF_ONE(__vnegss));
  SAME(OF_TWO(__vabsdiffs));
  SAME(OF_TWO(__vabsdiffu));
  SAME(OF_TWO(__vadd));
  SAME(OF_TWO(__vaddss));
  SAME(OF_TWO(__vaddus));
  SAME(OF_TWO(__vavgs));
  SAME(OF_TWO(__vavgu));
  SAME(OF_TWO(__vcmpeq));
  SAME(OF_TWO(__vcmpges));
  SAME(OF_TWO(__vcmpgtu));
  SAME(OF_TWO(__vcmples));
  SAME(OF_TWO(__vcmpltu));
  SAME(OF_TWO(__vcmpne));
  SAME(OF_TWO(__vhaddu));
  SAME(OF_TWO(__vmaxs));
  SAME(OF_TWO(__vmaxu));
  SAME(OF_TWO(__vmins));
  SAME(OF_TWO(__vminu));
  SAME(OF_TWO(__vsads));
  SAME(OF_TWO(__vsadu));
  SAME(OF_TWO(__vseteq));
  SAME(OF_TWO(__vsetgeu));
  SAME(OF_TWO(__vsetgts));
  SAME(OF_TWO(__vsetleu));
  SAME(OF_TWO(__vsetlts));
  SAME(OF_TWO(__vsetne));
  SAME(OF_TWO(__vsub));
  SAME(OF_TWO(__vsubss));
  SAME(OF_TWO(__vsubus));
  SAME(DPX(__vimax3, a, b, c));
  SAME(DPX(__vimin3, a, b, c));
  SAME(DPX(__viaddmax, a, b, c));
  SAME(__viaddmin_s16x2_relu(a, b, c) + __vimax_s32_relu(a, c));
  SAME(__vibmax_u16x2(a, c, &high, &low));
  SAME(2 * high + low);
  SAME(ROUNDED(__fadd, x, y));
  SAME(ROUNDED(__fsub, x, y));
  SAME(ROUNDED(__fmul, x, y));
  SAME(ROUNDED(__fdiv, x, y));
  SAME(ROUNDED(__fmaf, x, y, x));
  SAME(ROUNDED(__fmaf_ieee, x, y, x));
  SAME(ROUNDED(__frcp, x));
  SAME(ROUNDED(__fsqrt, x));
  SAME(ROUNDED(__dadd, r, s));
  SAME(ROUNDED(__dmul, r, s));
  SAME(ROUNDED(__ddiv, r, s));
  SAME(ROUNDED(__fma, r, s, r));
  SAME(ROUNDED(__drcp, r));
  SAME(ROUNDED(__dsqrt, s));
  SAME(ROUNDED(__float2int, y));
  SAME(ROUNDED(__float2uint, y));
  SAME(ROUNDED(__float2ll, y));
  SAME(ROUNDED(__float2ull, y));
  SAME(ROUNDED(__double2float, r));
  SAME(ROUNDED(__double2int, r));
  SAME(ROUNDED(__double2uint, r));
  SAME(ROUNDED(__double2ll, r));
  SAME(ROUNDED(__double2ull, r));
  SAME(ROUNDED(__int2float, a));
  SAME(ROUNDED(__uint2float, a));
  SAME(ROUNDED(__ll2float, p));
  SAME(ROUNDED(__ull2float, p));
  SAME(ROUNDED(__ll2double, p));
  SAME(ROUNDED(__ull2double, p));
  SAME(__saturatef(x));
  SAME(__hiloint2double(__double2loint(r), __double2hiint(s)));

  NEAR(__frsqrt_rn(x));
  NEAR(__expf(x));
  NEAR(__exp10f(x));
  NEAR(__logf(y));
  NEAR(__log2f(y));
  NEAR(__log10f(y));
  NEAR(__powf(y, x));
  NEAR(__fdividef(x, y));
}
