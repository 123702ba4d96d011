// The upper level of a long sum of floats. An accumulator stops growing once its terms fall under
// its last bit, so a kernel sums a run of terms at a time and carries each run into these totals.
// lua/lunatile/families/common/long_sum.lua says when, and how long a run is.
#pragma once

namespace lnt {

template <class T>
struct PartOf {
  using Type = T;
};
template <class Part>
struct PartOf<complex<Part>> {
  using Type = Part;
};

// Sums is an array, of any rank, of real or complex Elements.
template <class Element, class Sums>
class Totals {
public:
  __device__ __forceinline__ Totals() {
#pragma unroll 1
    for (int i = 0; i < COUNT; i++)
      totals[start() + i] = 0;
  }

  // Leaves in each sum what its total could not hold (Knuth's two-sum), so a carry loses nothing
  // however many there are, and the next run must add to `sums` rather than replace them.
  __device__ __forceinline__ void carry(Sums &sums) {
    Part *const parts = reinterpret_cast<Part *>(&sums);
#pragma unroll
    for (int first = 0; first < COUNT; first += GROUP) {
      Part before[GROUP]; // These loads are all in flight before the first store.
#pragma unroll
      for (int i = first; i < first + GROUP && i < COUNT; i++)
        before[i - first] = totals[start() + i];
#pragma unroll
      for (int i = first; i < first + GROUP && i < COUNT; i++) {
        const Part total = before[i - first] + parts[i], taken = total - before[i - first];
        const Part rest = (before[i - first] - (total - taken)) + (parts[i] - taken);
        totals[start() + i] = total;
        parts[i] = rest == rest ? rest : 0; // An infinite total has no rest.
      }
    }
  }

  // Gives the same bits whether or not the last run was carried.
  __device__ __forceinline__ void add_to(Sums &sums) const {
    Part *const parts = reinterpret_cast<Part *>(&sums);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      parts[i] += totals[start() + i];
  }

private:
  using Part = typename PartOf<Element>::Type;
  static constexpr int COUNT = sizeof(Sums) / sizeof(Part), GROUP = 64 / sizeof(Part);

  // Hides their alignment. A vector access would tie f32 FMAs' sums to registers in the same banks
  // as their operands, which slows the main loop by a twentieth.
  static __device__ __forceinline__ int start() { return sizeof(Part) == 4 ? blockIdx.x % 2 : 0; }

  // They are seldom touched, so they stay in local memory and take no registers from the tile.
  // Were they not volatile, their loads would bunch up and spill.
  volatile Part totals[COUNT + 1];
};

} // namespace lnt
