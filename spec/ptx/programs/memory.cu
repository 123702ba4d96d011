// Loads, stores, moves and addresses. The results of the first lines, which have none, serve as
// global memory.
#include "program.cuh"

__constant__ short constants[] = {-1, 2, -300, 4};

// Loads into a wider register, which shows how the value is extended.
#define LOAD(how, address) ASM64("ld." how " %0, [%1+8];", "l"(address))

// Loads a vector, and mixes its ends.
#define LOAD2(how, address)                                                                        \
  ASM64("{ .reg .b64 y; ld." how " {%0, y}, [%1]; mad.lo.u64 %0, y, 3, %0; }", "l"(address))
#define LOAD4(how, address)                                                                        \
  ASM32("{ .reg .b32 w; ld." how " {%0, _, _, w}, [%1]; mad.lo.u32 %0, w, 3, %0; }", "l"(address))

// Stores over 16 bytes of ones, and mixes what they then hold.
#define STORE(how, value, cell, address)                                                           \
  [&] {                                                                                            \
    cell[0] = cell[1] = ~0ull;                                                                     \
    ASM("st." how " [%0], " value ";", "l"(address), "l"(p), "r"(a), "r"(b));                      \
    return cell[0] + 3 * cell[1];                                                                  \
  }()

#define REORDER(part, whole)                                                                       \
  "{ .reg ." part " q<4>; mov." whole " {q0, q1, q2, q3}, %1; mov." whole " %0, {q2, q0, q3, "     \
  "q1}; }"

#define IS_IN(space, pointer) ASM32(TRUTH("isspacep." space " p, %1"), "l"(pointer))

extern "C" __global__ void run(const U *in, U *out) {
  __shared__ __align__(16) U shared[2 * THREADS];
  __align__(16) U own[2];
  const U *const source = in + 2 * thread(), p = source[0];
  const unsigned a = source[1], b = source[1] >> 32;
  U *const global = out + 2 * thread(), *const near = shared + 2 * threadIdx.x;
  const U near_address = __cvta_generic_to_shared(near), own_address = __cvta_generic_to_local(own);
  const U policy = ASM64("createpolicy.fractional.L2::evict_last.L2::evict_first.b64 %0, 0.5;", );
  near[0] = own[0] = p, near[1] = own[1] = ~p;
  ASM("prefetch.global.L2 [%0]; prefetch.tensormap [%1];", "l"(source), "l"(in));

  SAME(LOAD("global.s8", source));
  SAME(LOAD("global.ca.u8", source));
  SAME(LOAD("global.cg.s16", source));
  SAME(LOAD("global.cs.b16", source));
  SAME(LOAD("global.lu.s32", source));
  SAME(LOAD("global.cv.u32", source));
  SAME(LOAD("global.nc.L1::no_allocate.L2::128B.f64", source));
  SAME(LOAD("volatile.s8", near));
  SAME(LOAD("relaxed.gpu.global.s64", source));
  SAME(LOAD("acquire.cta.shared::cta.s16", near_address));
  SAME(LOAD("weak.local.s32", own_address));
  SAME(LOAD("u16", own));
  SAME(LOAD2("global.v2.s32", source));
  SAME(LOAD2("shared.v2.u64", near_address));
  SAME(LOAD4("global.nc.v4.s8", source));
  SAME(LOAD4("v4.f32", near));
  SAME(LOAD4("local.v4.u16", own_address));
  SAME(ASM32("ld.global.L2::cache_hint.u32 %0, [%1], %2;", "l"(source), "l"(policy)));
  SAME(ASM32("ld.const.s16 %0, [%1];", "l"(__cvta_generic_to_constant(constants + a % 4))));
  SAME(ASM32("ldu.global.u32 %0, [%1+4];", "l"(in)));

  SAME(STORE("global.u8", "%1", global, global));
  SAME(STORE("global.wb.s16", "%2", global, global));
  SAME(STORE("global.cs.v2.u32", "{%2, %3}", global, global));
  SAME(STORE("global.wt.v4.b8", "{%2, %3, %3, %2}", global, global));
  SAME(STORE("release.sys.global.f64", "%1", global, global));
  SAME(STORE("volatile.shared.b32", "-5", near, near_address));
  SAME(STORE("v4.u32", "{%2, %3, %3, %2}", near, near));
  SAME(STORE("local.v2.b32", "{%3, 7}", own, own_address));
  SAME(STORE("v2.b64", "{%1, %1}", own, own));

  SAME(ASM64("mov.b64 %0, {%1, %2};", "r"(a), "r"(b)));
  SAME(ASM32("mov.b64 {_, %0}, %1;", "l"(p)));
  SAME(ASM64(REORDER("b16", "b64"), "l"(p)));
  SAME(ASM32(REORDER("b8", "b32"), "r"(a)));
  SAME(ASM32("mov.f32 %0, 0fC0490FDB;", ) + ASM64("mov.f64 %0, -1.5e3;", ));
  SAME(ASM32("add.f32 %0, %1, 0.1;", "r"(a)) + ASM32("add.s32 %0, %1, -0x10;", "r"(a)));
  SAME(ASM32(TRUTH("mov.pred p, 1; xor.pred p, p, -1"), ));

  const U *const anywhere[] = {source, near, own};
  SAME(IS_IN("global", anywhere[a % 3]) + 2 * IS_IN("shared", anywhere[a % 3]));
  SAME(IS_IN("local", anywhere[a % 3]) + 2 * IS_IN("shared::cluster", anywhere[a % 3]));
  SAME(ASM64("cvta.shared.u64 %0, %1;", "l"(near_address)) - U(shared));
  SAME(ASM64("cvta.local.u64 %0, %1;", "l"(own_address + a % 8)) - U(own));
  const unsigned chosen = ASM32("{ targets: .branchtargets even, odd; mov.u32 %0, 5; brx.idx %1, "
                                "targets; odd: mov.u32 %0, 9; even: }",
                                "r"(a % 2));
  SAME(chosen);
  if (a % 3 == 0)
    ASM("exit;", );
  SAME(thread() + 1);
}
