// The toolkit's narrow floats. Half and Pair are f16's types or bf16's.
#include "program.cuh"
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

extern "C" __global__ void run(const U *in, U *out) {
  const U bits = in[thread()];
  const float f = int(bits) * 0x1p-28f, g = int(bits >> 32) * 0x1p-21f;
  const Half x = f, y = g, any = from_bits<Half>(bits);
  const Pair p = {x, any}, q = {y, x};

  SAME(x + y);
  SAME(x - any);
  SAME(x * any);
  SAME(-any);
  SAME(__habs(any));
  SAME(__hfma(x, y, any));
  SAME(__hfma_relu(x, y, any));
  SAME(__hfma_sat(x, x, any));
  SAME(__hadd_sat(x, any));
  SAME(__hmax(x, any));
  SAME(__hmin_nan(x, any));
  SAME((x < any) + 2 * (x >= y) + 4 * __hneu(x, any) + 8 * __hisnan(any) + 16 * __hisinf(any));
  SAME(hceil(any));
  SAME(hfloor(any));
  SAME(hrint(any));
  SAME(htrunc(any));
  SAME(p + q);
  SAME(p - q);
  SAME(p * q);
  SAME(-p);
  SAME(__habs2(p));
  SAME(__hfma2(p, q, p));
  SAME(__hfma2_relu(p, q, p));
  SAME(__hcmadd(p, q, p));
  SAME(__hmul2_sat(p, q));
  SAME(__hmax2(p, q));
  SAME(__hmin2_nan(p, q));
  SAME(__hlt2(p, q));
  SAME(__hgeu2_mask(p, q));
  SAME(__hbne2(p, q));
  SAME(__hisnan2(p));
  SAME(__lowhigh2highlow(p));
  SAME(h2rint(p));
  SAME(__shfl_xor_sync(~0u, p, 5));
  SAME(float(any));
  SAME(Half(double(g) / 3));
  SAME(Half(int(bits)));
  SAME(Half(bits));
  SAME(Half(short(bits)));
  SAME(int(any));
  SAME((unsigned short)any);
  SAME((long long)any);
  SAME((signed char)any);
  SAME(__nv_fp8_e4m3(g));
  SAME(__nv_fp8_e5m2(any));
  SAME(__nv_fp8x2_e4m3(p));
  SAME(__nv_fp8x4_e5m2(make_float4(f, g, -f, f * g)));
  SAME(__nv_cvt_float_to_fp8(g, __NV_NOSAT, __NV_E4M3));
  SAME(__nv_fp8_e5m2(double(g)));
  SAME(float(from_bits<__nv_fp8_e4m3>(bits)));
  SAME(float2(from_bits<__nv_fp8x2_e5m2>(bits)));

  NEAR(float(hsqrt(x)));
  NEAR(float(hrsqrt(x)));
  NEAR(float(hrcp(x)));
  NEAR(float(hexp(x)));
  NEAR(float(hexp2(x)));
  NEAR(float(hexp10(x)));
  NEAR(float(hlog(x)));
  NEAR(float(hlog2(x)));
  NEAR(float(hlog10(x)));
  NEAR(float(hsin(x)));
  NEAR(float(hcos(x)));
  NEAR(float(x / y));
  NEAR(float(h2exp(q).y));
  NEAR(float(h2log(q).x));
  NEAR(float((q / p).x));
}
