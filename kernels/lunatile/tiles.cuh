// What the code that lt.kernel writes calls: vectors to and from registers, exchanges between
// threads, and atomics. Registers are `STRIDE` apart, and are only indexed by constants.
#pragma once
#include "lunatile/packed.cuh"
#include "lunatile/values.cuh"
#include "lunatile/vector.cuh"

namespace lnt {

template <class A, class B>
LNT_VALUE auto lesser(A a, B b) {
  return a < b ? a : b;
}
template <class A, class B>
LNT_VALUE auto greater(A a, B b) {
  return a > b ? a : b;
}

template <class T>
LNT_VALUE T highest() {
  if constexpr (is_integer<T>)
    return T(~0ULL >> (64 - bits_of<T> + detail::is_signed<T>));
  else
    return infinity<T>;
}
template <>
LNT_VALUE bool highest<bool>() {
  return true;
}
template <class T>
LNT_VALUE T lowest() {
  if constexpr (is_integer<T> || is_same<T, bool>)
    return T(highest<T>() ^ T(-1));
  else
    return -infinity<T>;
}

// Each narrows a word's worth of floats.
template <class Half>
LNT_VALUE void narrow(Half *pair, f32 low, f32 high) {
  const unsigned word = pack_pair<Half>(low, high);
  memcpy(pair, &word, sizeof word);
}
LNT_VALUE void narrow(e4m3 *four, f32 a, f32 b, f32 c, f32 d) {
#if __CUDA_ARCH__ >= 890
  unsigned word;
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
      "cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
      : "=r"(word)
      : "f"(a), "f"(b), "f"(c), "f"(d));
  memcpy(four, &word, sizeof word);
#else
  four[0] = convert<e4m3>(a), four[1] = convert<e4m3>(b);
  four[2] = convert<e4m3>(c), four[3] = convert<e4m3>(d);
#endif
}

// Divides each value by its divisor, of which few differ. A product with the rounded reciprocal,
// corrected once by its remainder, is the correctly rounded quotient (Brisebarre, Muller and Raina,
// 2004), provided that nothing leaves the normal range. One test of that serves a run of values.
template <int COUNT>
LNT_VALUE void divide_all(f32 (&values)[COUNT], f32 (&divisors)[COUNT]) {
  constexpr int RUN = 8;
  f32 shares[COUNT];
#pragma unroll
  for (int r = 0; r < COUNT; r++)
    shares[r] = 1 / divisors[r];
#pragma unroll
  for (int first = 0; first < COUNT; first += RUN) {
    unsigned least = ~0u; // Twice the bits of a magnitude, less 1, which leaves out the zeros.
    f32 most = 0;
    bool is_plain = true;
#pragma unroll
    for (int r = first; r < lesser(first + RUN, COUNT); r++) {
      least = lesser(least, 2 * bitcast<unsigned>(values[r]) - 1);
      most = fmaxf(most, fabsf(values[r]));
      is_plain &= (divisors[r] >= 0x1p-40f) & (divisors[r] <= 0x1p40f);
    }
    if (is_plain & (least >= 2 * bitcast<unsigned>(0x1p-80f)) & (most <= 0x1p80f)) {
#pragma unroll
      for (int r = first; r < lesser(first + RUN, COUNT); r++) {
        const f32 guess = values[r] * shares[r];
        values[r] = fmaf(-fmaf(divisors[r], guess, -values[r]), shares[r], guess);
      }
    } else { // The run turns past one division, which is much less to compile.
      const int last = lesser(first + RUN, COUNT) - 1;
#pragma unroll 1
      for (int turn = first; turn <= last; turn++) {
        const f32 quotient = values[first] / divisors[first];
#pragma unroll
        for (int r = first; r < last; r++)
          values[r] = values[r + 1], divisors[r] = divisors[r + 1];
        values[last] = quotient;
      }
    }
  }
}

// Element `i` as an f32. USE keeps the compiler from sharing the result with another use, which
// would hold twice the registers in between.
template <int USE, class Half>
LNT_VALUE f32 widen(const Half *elements, int i) {
  unsigned pair, upper;
  memcpy(&pair, elements + i / 2 * 2, sizeof pair);
  constexpr int ZEROS = 0x44 + USE % 4 + USE / 4 % 4 * 0x10; // Any two bytes of operand b.
  asm("prmt.b32 %0, %1, 0, %2;"
      : "=r"(upper)
      : "r"(pair), "r"((i % 2 == 0 ? 0x1000 : 0x3200) + ZEROS));
  return is_same<Half, bf16> ? __uint_as_float(upper) : convert<f32>(f16{u16(upper >> 16)});
}

// ---- Memory ----

// Keeps the compiler from joining three loads into one of four, which reads what nothing wrote.
template <class T>
LNT_VALUE const T *alone(const T *address) {
  asm volatile("" ::: "memory");
  return address;
}

template <int COUNT, int STRIDE = 1, class T>
LNT_VALUE void load_into(T *to, const T *from, bool inside = true, T outside = {}) {
  using Bits = decltype(detail::access<COUNT * sizeof(T)>());
  T elements[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    elements[i] = outside;
  Bits bits;
  memcpy(&bits, elements, sizeof bits);
  if (inside)
    bits = *reinterpret_cast<const Bits *>(from);
  memcpy(elements, &bits, sizeof bits);
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    to[i * STRIDE] = elements[i];
}

// The same for a vector of which only the elements from `first` up to `stop` exist. It is read
// whole, since loads of single elements would each wait for memory in turn. Another thread may be
// writing the rest, which is discarded; the emulator would still call that a race.
template <int COUNT, int STRIDE = 1, class T>
LNT_VALUE void load_part(T *to, const T *from, bool inside, int first, int stop, T outside) {
  T elements[COUNT];
#ifdef LNT_EMULATOR
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    elements[i] = inside && i >= first && i < stop ? *alone(from + i) : outside;
#else
  load_into<COUNT>(elements, from, inside && greater(first, 0) < lesser(stop, COUNT));
#endif
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    to[i * STRIDE] = inside && i >= first && i < stop ? elements[i] : outside;
}

template <int COUNT, class T>
LNT_VALUE void store_part(T *to, const Vector<T, COUNT> &vector, int first, int stop) {
  if (first <= 0 && stop >= COUNT) {
    store_vector(to, vector);
  } else if (first < stop) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      if (i >= first && i < stop)
        to[i] = vector[i];
  }
}

// Leaves in the first four words the 16 bytes that start `shift` bytes into the first WORDS.
template <int WORDS>
LNT_VALUE void shift_down(u32 (&words)[4 + WORDS], unsigned shift) {
#pragma unroll
  for (int step = WORDS / 2; step > 0; step /= 2)
#pragma unroll
    for (int i = 0; i < 4 + step; i++)
      words[i] = shift & 4 * step ? words[i + step] : words[i];
#pragma unroll
  for (int i = 0; i < 4; i++)
    words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
}

// As load_part, for 16 bytes that start `shift` bytes into an aligned piece of so many words. They
// are cut from that and the next pieces, each of which is read only if an element of it exists.
template <int COUNT, int WORDS, class T>
LNT_VALUE void load_shifted(T *to, const T *from, unsigned shift, bool inside, int first, int stop,
                            T outside) {
  const auto *aligned = reinterpret_cast<const u32 *>(reinterpret_cast<const u8 *>(from) - shift);
  u32 words[4 + WORDS];
#pragma unroll
  for (int i = 0; i <= 4; i += WORDS) {
    const int start = i * COUNT / 4 - int(shift / sizeof(T)), end = start + WORDS * COUNT / 4;
    load_into<WORDS>(words + i, aligned + i,
                     inside &&
                         greater(greater(first, 0), start) < lesser(lesser(stop, COUNT), end));
  }
  shift_down<WORDS>(words, shift);
  memcpy(to, words, 16);
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    to[i] = inside && i >= first && i < stop ? to[i] : outside;
}

template <int COUNT, int STRIDE = 1, class T, class Offset>
LNT_VALUE void load_packed(T *to, const Packed<T> *array, Offset offset, bool inside, T outside) {
  if constexpr (COUNT == 1) {
    *to = inside ? load(array, offset) : outside;
  } else {
    u8 bytes[COUNT / 2];
    load_into<COUNT / 2>(bytes, &array[offset / 2].bits, inside, u8(outside.bits * 0x11));
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      to[i * STRIDE] = {u8(bytes[i / 2] >> i % 2 * 4 & 15)};
  }
}

template <int COUNT, class T, class Offset>
LNT_VALUE void store_packed(Packed<T> *array, Offset offset, const Vector<T, COUNT> &vector) {
  if constexpr (COUNT == 1) {
    store(array, offset, vector[0]);
  } else {
    Vector<u8, COUNT / 2> bytes;
#pragma unroll
    for (int i = 0; i < COUNT; i += 2)
      bytes[i / 2] = vector[i].bits | vector[i + 1].bits << 4;
    store_vector(&array[offset / 2].bits, bytes);
  }
}

// ---- Between threads ----

namespace detail {

template <class T, class Move>
LNT_VALUE T by_words(T value, Move move) {
  if constexpr (sizeof(T) == 8) { // NVVM may keep a scalar on the stack if it is written in halves.
    const u64 bits = bitcast<u64>(value), low = move(unsigned(bits));
    return bitcast<T>(u64(move(unsigned(bits >> 32))) << 32 | low);
  } else {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (unsigned &word : words)
      word = move(word);
    memcpy(&value, words, sizeof value);
    return value;
  }
}

} // namespace detail

// The value that a thread of this warp has.
template <class T>
LNT_VALUE T shuffle(T value, int thread) {
  return detail::by_words(value,
                          [=](unsigned word) { return __shfl_sync(~0u, word, thread & 31); });
}

template <class T>
LNT_VALUE T shuffle_xor(T value, int mask) {
  return detail::by_words(value, [=](unsigned word) { return __shfl_xor_sync(~0u, word, mask); });
}

// Reductions have many of these, which compile faster with nothing between.
LNT_VALUE f32 shuffle_xor(f32 value, int mask) { return __shfl_xor_sync(~0u, value, mask); }
LNT_VALUE i32 shuffle_xor(i32 value, int mask) { return __shfl_xor_sync(~0u, value, mask); }

// Transposes each square of LANES runs of registers, across as many lanes that are UNIT apart.
template <int RUN, int LANES, int UNIT, class T, int COUNT>
LNT_VALUE void transpose_runs(T (&registers)[COUNT]) {
  decltype(detail::access<RUN * sizeof(T)>()) runs[COUNT / RUN];
  memcpy(runs, registers, sizeof runs);
#pragma unroll
  for (int bit = 1; bit < LANES; bit *= 2) {
    const bool is_upper = threadIdx.x & bit * UNIT;
#pragma unroll
    for (int i = 0; i < COUNT / RUN; i++) {
      if (!(i & bit)) {
        const auto lower = runs[i], upper = runs[i | bit];
        const auto got = shuffle_xor(is_upper ? lower : upper, bit * UNIT);
        runs[i] = is_upper ? got : lower;
        runs[i | bit] = is_upper ? upper : got;
      }
    }
  }
  memcpy(registers, runs, sizeof runs);
}

// A loop's counter, as a value that NVVM cannot relate to its value in other passes. NVVM 13.0 may
// shift a counter to start below 0 and still compare it as unsigned, so that the loop ends early.
LNT_VALUE int untraced(int counter) {
  asm("" : "+r"(counter));
  __builtin_assume(counter >= 0);
  return counter;
}
LNT_VALUE i64 untraced(i64 counter) {
  asm("" : "+l"(counter));
  __builtin_assume(counter >= 0);
  return counter;
}

// Unlike an `if`, it has every lane evaluate `value`, as a shuffle needs.
template <class T>
LNT_VALUE void take_if(T &kept, bool condition, T value) {
  kept = condition ? value : kept;
}

// Within each LANES consecutive lanes.
template <int LANES, class T, class Add>
LNT_VALUE T sum_of_lanes_before(T value, Add add) {
  const int lane = threadIdx.x % LANES;
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2)
    take_if(value, lane >= distance, add(shuffle(value, threadIdx.x - distance), value));
  value = shuffle(value, threadIdx.x - 1);
  return lane > 0 ? value : T{};
}

// ---- Atomics ----

namespace detail {

// For what the hardware has no instruction for.
template <class Bits, class T, class Change>
LNT_VALUE void atomic_change(T *place, Change change) {
  Bits *const bits = reinterpret_cast<Bits *>(place);
  for (Bits old = *const_cast<volatile Bits *>(bits), seen;; old = seen) {
    const Bits changed = bitcast<Bits>(change(bitcast<T>(old)));
    if (changed == old || (seen = atomicCAS(bits, old, changed)) == old)
      return;
  }
}

} // namespace detail

template <class T>
LNT_VALUE void atomic_add(T *place, T value) {
  if constexpr (is_same<T, f16>)
    asm volatile("red.add.noftz.f16 [%0], %1;" ::"l"(place), "h"(value.bits) : "memory");
#if __CUDA_ARCH__ >= 900
  else if constexpr (is_same<T, bf16>)
    asm volatile("red.add.noftz.bf16 [%0], %1;" ::"l"(place), "h"(value.bits) : "memory");
#endif
  else if constexpr (is_same<T, bf16>)
    detail::atomic_change<u16>(
        place, [=](T old) { return convert<T>(convert<f64>(old) + convert<f64>(value)); });
  else if constexpr (is_same<T, i64>)
    atomicAdd(reinterpret_cast<u64 *>(place), u64(value));
  else
    atomicAdd(place, value);
}

#define LNT_EXTREME(name, instruction)                                                             \
  template <class T>                                                                               \
  LNT_VALUE void atomic_##name(T *place, T value) {                                                \
    if constexpr (is_integer<T>)                                                                   \
      instruction(place, value);                                                                   \
    else                                                                                           \
      detail::atomic_change<decltype(detail::wrapping(value))>(                                    \
          place, [=](T old) { return name(old, value); });                                         \
  }
LNT_EXTREME(maximum, atomicMax)
LNT_EXTREME(minimum, atomicMin)
#undef LNT_EXTREME

} // namespace lnt
