// cp.async: copies from global to shared memory that go on while the thread does. sm_80.
#pragma once

namespace lnt {

// Starts a copy of 4, 8 or 16 aligned bytes, of which it reads the first `read` and makes the rest
// zeros. Only 16 can bypass L1.
template <int BYTES, bool THROUGH_L1 = (BYTES < 16)>
__device__ __forceinline__ void cp_async_part(void *shared, const void *global, unsigned read) {
  static_assert(BYTES == 16 || (THROUGH_L1 && (BYTES == 4 || BYTES == 8)), "no such cp.async");
  const unsigned address = __cvta_generic_to_shared(shared);
  if constexpr (THROUGH_L1)
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :
                 : "r"(address), "l"(global), "n"(BYTES), "r"(read)
                 : "memory");
  else
    asm volatile("cp.async.cg.shared.global [%0], [%1], %2, %3;"
                 :
                 : "r"(address), "l"(global), "n"(BYTES), "r"(read)
                 : "memory");
}

// The same for all of the bytes or, unless `valid`, none. That takes fewer instructions. PREFETCH
// brings the 256 bytes around them into L2.
template <int BYTES, bool THROUGH_L1 = (BYTES < 16), bool PREFETCH = false>
__device__ __forceinline__ void cp_async(void *shared, const void *global, bool valid = true) {
  static_assert(BYTES == 16 || (THROUGH_L1 && (BYTES == 4 || BYTES == 8)), "no such cp.async");
  const unsigned address = __cvta_generic_to_shared(shared);
#define LNT_CP_ASYNC(form)                                                                         \
  asm volatile("{ .reg .pred ignore; setp.eq.u32 ignore, %3, 0;"                                   \
               " cp.async." form " [%0], [%1], %2, ignore; }"                                      \
               :                                                                                   \
               : "r"(address), "l"(global), "n"(BYTES), "r"(unsigned(valid))                       \
               : "memory")
  if constexpr (THROUGH_L1 && PREFETCH)
    LNT_CP_ASYNC("ca.shared.global.L2::256B");
  else if constexpr (THROUGH_L1)
    LNT_CP_ASYNC("ca.shared.global");
  else if constexpr (PREFETCH)
    LNT_CP_ASYNC("cg.shared.global.L2::256B");
  else
    LNT_CP_ASYNC("cg.shared.global");
#undef LNT_CP_ASYNC
}

// Ends a group: the copies that this thread has started since the last, which may be none.
__device__ __forceinline__ void cp_async_fence() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this thread's groups but the latest PENDING. Other threads see the data only
// after a barrier.
template <int PENDING>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

} // namespace lnt
