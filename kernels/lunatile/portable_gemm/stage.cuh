// What every part of portable_gemm.cu knows of a stage in shared memory, and of a thread's sums.
#pragma once

// A thread holds the sum for each pair of one of its rows of a and one of its rows of b.
using Sums = Sum[TileA::HELD][TileB::HELD];

// The address of a thread's value, where Access::offset maps (thread, value) into a stage and
// Access::SWIZZLED has the bits that its swizzle changes. A swizzle is linear over XOR, so the
// thread's share is computed once, and most of a constant value's goes into the instruction.
template <class Access, class Byte>
__device__ __forceinline__ Byte *locate(Byte *stage, int value) {
  constexpr int BYTES = sizeof(typename Access::Element), SWIZZLED = Access::SWIZZLED * BYTES;
  const int of_thread = Access::offset(threadIdx.x, 0) * BYTES;
  const int of_value = Access::offset(0, value) * BYTES;
  unsigned line = __cvta_generic_to_shared(stage) + (of_thread ^ (of_value & SWIZZLED));
  asm("" : "+r"(line)); // Or the compiler regroups the sum, and spends registers on the constants.
  return static_cast<Byte *>(__cvta_shared_to_generic(line)) + (of_value & ~SWIZZLED);
}
