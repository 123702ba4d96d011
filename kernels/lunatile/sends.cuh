// What takes the result of a product from a Lua kernel's registers to global memory, on sm_90a.
#pragma once
#include "lunatile/tiles.cuh"

namespace lnt {

// COUNT elements in whole words. Kept across passes of a loop, each narrow element of a plain array
// would get a register of its own.
template <class T, int COUNT>
struct Words {
  static constexpr int EACH = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  using Word = decltype(detail::access<EACH * sizeof(T)>());
  Word words[COUNT / EACH];

  template <class Element>
  LNT_VALUE void fill(Element element) {
#pragma unroll
    for (int i = 0; i < COUNT / EACH; i++) {
      Vector<T, EACH> some;
#pragma unroll
      for (int j = 0; j < EACH; j++)
        some[j] = element(i * EACH + j);
      words[i] = bitcast<Word>(some);
    }
  }

  LNT_VALUE T operator[](int i) const {
    return bitcast<Vector<T, EACH>>(words[i / EACH])[i % EACH];
  }
};

// The last PARTS parts of a thread's result, of COUNT elements each, while they wait to be sent.
template <class T, int PARTS, int COUNT>
class Backlog {
public:
  int left = 0;

  template <class Element>
  LNT_VALUE void fill(Element element) {
#pragma unroll
    for (int part = 0; part < PARTS; part++)
      parts[part].fill([&](int i) { return element(part * COUNT + i); });
    left = PARTS;
  }

  LNT_VALUE T operator[](int i) const { return parts[0][i]; }

  // The others move up, since registers are only indexed by constants.
  LNT_VALUE void drop_first() {
#pragma unroll
    for (int part = 1; part < PARTS; part++)
#pragma unroll
      for (int i = 0; i < COUNT / Words<T, COUNT>::EACH; i++)
        parts[part - 1].words[i] = parts[part].words[i];
    left--;
  }

private:
  Words<T, COUNT> parts[PARTS];
};

namespace detail {

// Stores the first BYTES of some words. A branch would keep later loads from starting before it.
template <int BYTES>
LNT_VALUE void store_if(bool is_wanted, void *to, const u32 (&words)[8]) {
#define LNT_STORE(form, values)                                                                    \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global." form " [%1], " values ";}"     \
               :                                                                                   \
               : "r"(int(is_wanted)), "l"(__cvta_generic_to_global(to)), "r"(words[0]),            \
                 "r"(words[1]), "r"(words[2]), "r"(words[3]))
  if constexpr (BYTES == 16)
    LNT_STORE("v4.b32", "{%2, %3, %4, %5}");
  else if constexpr (BYTES == 8)
    LNT_STORE("v2.b32", "{%2, %3}");
  else if constexpr (BYTES == 4)
    LNT_STORE("b32", "%2");
  else if constexpr (BYTES == 2)
    LNT_STORE("b16", "%2");
  else
    LNT_STORE("b8", "%2");
#undef LNT_STORE
}

} // namespace detail

// A warp's store of ROWS rows from shared memory, where TMA cannot take them. `at(row, column)` is
// an element's address there. Only the first `length` elements of the first `rows` rows exist.
// A row's body leaves in aligned vectors, and its two ends an element at a time.
template <unsigned ROWS, unsigned WIDTH, class T, class At>
LNT_VALUE void store_rows(T *to, i64 pitch, int rows, int length, At at) {
  constexpr int RUN = 16 / sizeof(T), LANES = 8; // That share a row.
  const int place = threadIdx.x % LANES, top = threadIdx.x % 32 / LANES;
  const unsigned start = reinterpret_cast<u64>(to) / sizeof(T);
  to += top * pitch;
  __syncwarp(); // Lanes read what others laid out.
#pragma unroll
  for (int down = 0; down < ROWS; down += 32 / LANES) {
    const int row = top + down, stop = row < rows ? length : 0;
    const int head = -(start + (top + down % RUN) * unsigned(pitch)) % RUN;
    const int tail = head + greater(stop - head, 0) / RUN * RUN;
    T *const line = to + down * pitch, *const body = line + (head + place * RUN);
#pragma unroll
    for (int along = 0; along < WIDTH; along += LANES * RUN) {
      const unsigned column = along + place * RUN;
      u32 words[8];
      load_into<4>(words, reinterpret_cast<const u32 *>(at(row, column % WIDTH)));
      load_into<4>(words + 4, reinterpret_cast<const u32 *>(at(row, (column + RUN) % WIDTH)));
      shift_down<4>(words, head * sizeof(T));
      detail::store_if<16>(head + column < tail, body + along, words);
    }
    const auto store_one = [&](unsigned column, int end) {
      const T element = *at(row, column % WIDTH);
      u32 words[8] = {};
      memcpy(words, &element, sizeof element);
      detail::store_if<sizeof(T)>(int(column) < end, line + column, words);
    };
#pragma unroll
    for (int i = 0; i < RUN; i += LANES)
      store_one(i + place, lesser(head, stop)), store_one(tail + i + place, stop);
  }
  __syncwarp(); // The rows may now be laid out again.
}

} // namespace lnt
