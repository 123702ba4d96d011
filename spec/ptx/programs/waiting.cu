// Asynchronous copies, mbarriers, and the blocks of a cluster.
#include "program.cuh"

#define COPY(how, operands)                                                                        \
  ASM("cp.async." how " [%0], [%1], " operands ";", "r"(to), "l"(source), "r"(bytes))
#define HAS_PHASE(how, operand)                                                                    \
  ASM32(TRUTH("mbarrier." how ".shared.b64 p, [%1], " operand), "r"(barrier), "l"(state))

static void meet_cluster() {
  ASM("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;", );
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) run(const U *in, U *out) {
  __shared__ __align__(16) U shared[2 * THREADS];
  __shared__ U mbarrier;
  const U *const source = in + 2 * thread();
  U *const cell = shared + 2 * threadIdx.x, state = 0;
  const unsigned to = shared_address(cell), barrier = shared_address(&mbarrier);
  const unsigned bytes = thread() % 17, threads = blockDim.x;

  cell[0] = cell[1] = ~0ull;
  COPY("ca.shared.global", "4");
  ASM("cp.async.wait_all;", );
  SAME(cell[0]);
  COPY("cg.shared::cta.global.L2::128B", "16, %2");
  ASM("cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;", );
  SAME(cell[0] + 3 * cell[1]);
  ASM("{ .reg .pred p; setp.lt.u32 p, %2, 8; cp.async.ca.shared.global [%0+8], [%1], 8, p; }",
      "r"(to), "l"(source), "r"(bytes));
  ASM("cp.async.commit_group; cp.async.wait_group 0;", );
  SAME(cell[1]);

  // Phase 0 ends when every thread's copy has.
  if (threadIdx.x == 0)
    ASM("mbarrier.init.shared.b64 [%0], %1;", "r"(barrier), "r"(threads));
  ASM("fence.mbarrier_init.release.cluster; fence.proxy.async;", );
  __syncthreads();
  SAME(HAS_PHASE("test_wait.parity", "0") + 2 * HAS_PHASE("test_wait.parity", "1"));
  __syncthreads();
  COPY("ca.shared.global", "16");
  ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(barrier));
  while (!HAS_PHASE("try_wait.parity", "0"))
    continue;
  SAME(shared[2 * threads - 1 - threadIdx.x]);
  __syncthreads();

  // Phase 1 also waits for bytes, and half the threads leave for good.
  if (threadIdx.x == 0) {
    ASM("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], 24;", "r"(barrier));
    ASM("mbarrier.complete_tx.relaxed.cta.shared.b64 [%0], 24;", "r"(barrier));
  }
  cell[0] = thread();
  if (threadIdx.x % 2)
    state = ASM64("mbarrier.arrive_drop.shared.b64 %0, [%1];", "r"(barrier));
  else
    state = ASM64("mbarrier.arrive.shared.b64 %0, [%1];", "r"(barrier));
  while (!HAS_PHASE("test_wait", "%2"))
    continue;
  SAME(shared[2 * (threadIdx.x ^ 33)]);
  meet_cluster();

  const unsigned rank = SPECIAL("cluster_ctarank");
  const unsigned far = ASM32("mapa.shared::cluster.u32 %0, %1, %2;", "r"(to), "r"(rank ^ 1));
  const unsigned far_barrier =
      ASM32("mapa.shared::cluster.u32 %0, %1, %2;", "r"(barrier), "r"(rank ^ 1));
  U *const far_cell = (U *)ASM64("mapa.u64 %0, %1, %2;", "l"(cell), "r"(rank ^ 1));
  SAME(rank + 3 * SPECIAL("cluster_nctarank") + 7 * SPECIAL("clusterid.x"));
  SAME(SPECIAL("cluster_ctaid.x") + 3 * SPECIAL("cluster_nctaid.x") + 7 * SPECIAL("nclusterid.x"));
  SAME(ASM32("getctarank.shared::cluster.u32 %0, %1;", "r"(far)));
  SAME(ASM32("getctarank.u64 %0, %1;", "l"(far_cell)) + 2 * __isShared(far_cell));
  SAME(ASM64("ld.shared::cluster.u64 %0, [%1+8];", "r"(far)));
  SAME(atomicAdd(far_cell, 1000));
  ASM("fence.acq_rel.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait.acquire;", );
  SAME(cell[0]);
  meet_cluster();

  // Phase 2 ends when the other block's stores have arrived.
  if (threadIdx.x % 2 == 0)
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;", "r"(barrier));
  ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.u32 [%0], {%1, %2}, [%3];",
      "r"(far), "r"(thread()), "r"(bytes), "r"(far_barrier));
  while (!HAS_PHASE("try_wait.parity.acquire.cluster", "0"))
    continue;
  SAME(cell[0]);
  meet_cluster();
  if (threadIdx.x == 0)
    ASM("mbarrier.inval.shared.b64 [%0];", "r"(barrier));
}
