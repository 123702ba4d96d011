// Multiplies with mma.sync. A warp takes its rows of each operand in blocks of 16, which is one
// instruction's a or two instructions' b. In a step, a thread holds a word for each half of a
// block's rows and each of the HALVES of the step's k.
//
// A Tile's `offset` gives each load of each step, and its READ says what the load is.
#pragma once
#include "lunatile/ldmatrix.cuh"
#include "lunatile/portable_gemm/stage.cuh"

enum Read { ELEMENTS, MATRICES, TRANSPOSED_MATRICES, TRANSPOSED_BYTES };

using Word = decltype(+Mma::WordsB{}[0]);
constexpr int HALVES = sizeof(Mma::WordsB) / sizeof(Word);

// The words of a are in the instruction's order, rows fastest. Those of b have k fastest.
template <class Tile, bool ROWS_FASTEST>
__device__ __forceinline__ void load_block(Word (&words)[2 * HALVES], const char *stage,
                                           int block) {
  if constexpr (Tile::READ == ELEMENTS) {
#pragma unroll
    for (int i = 0; i < 2 * HALVES; i++)
      words[i] = *reinterpret_cast<const Word *>(locate<Tile>(stage, 2 * HALVES * block + i));
  } else if constexpr (Tile::READ == TRANSPOSED_BYTES) {
    // ldmatrix transposes pairs of bytes, so each word has two values of k for two neighbouring
    // rows. Those rows then stand for the two halves of the block.
    unsigned pairs[4];
    lnt::ldmatrix<true>(pairs, locate<Tile>(stage, block));
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int rows = ROWS_FASTEST ? i % 2 : i / 2, k = ROWS_FASTEST ? i / 2 : i % 2;
      words[i] = __byte_perm(pairs[2 * k], pairs[2 * k + 1], rows ? 0x7531 : 0x6420);
    }
  } else {
    lnt::ldmatrix<Tile::READ == TRANSPOSED_MATRICES>(words, locate<Tile>(stage, block));
  }
  if constexpr (lnt::is_same<typename Tile::Element, float>) {
#pragma unroll
    for (int i = 0; i < 2 * HALVES; i++)
      words[i] = lnt::mma::round_to_tf32(words[i]);
  }
}

// Adds a 16 x 8 product to two pairs of sums, one in each half of a's rows.
template <class Atom>
__device__ __forceinline__ void multiply_block(Sum *upper, Sum *lower, const Word (&a)[2 * HALVES],
                                               const Word *b) {
  typename Atom::WordsB column;
  memcpy(column, b, sizeof column);
  if constexpr (sizeof(typename Atom::WordsC) == 2 * sizeof(Sum)) { // The instruction has 8 rows.
    Sum sums[2][2] = {{upper[0], upper[1]}, {lower[0], lower[1]}};
    Atom::run(sums[0], {a[0]}, column);
    Atom::run(sums[1], {a[1]}, column);
    upper[0] = sums[0][0], upper[1] = sums[0][1], lower[0] = sums[1][0], lower[1] = sums[1][1];
  } else {
    Sum sums[4] = {upper[0], upper[1], lower[0], lower[1]};
    Atom::run(sums, a, column);
    upper[0] = sums[0], upper[1] = sums[1], lower[0] = sums[2], lower[1] = sums[3];
  }
}

struct Fragments {
  static constexpr int BLOCKS_A = TileA::HELD / 2, BLOCKS_B = TileB::HELD / 4;
  Word a[BLOCKS_A][2 * HALVES], b[BLOCKS_B][2 * HALVES];

  __device__ __forceinline__ void load(const char *stage_a, const char *stage_b, int step) {
#pragma unroll
    for (int i = 0; i < BLOCKS_A; i++)
      load_block<TileA, true>(a[i], stage_a, step * BLOCKS_A + i);
#pragma unroll
    for (int j = 0; j < BLOCKS_B; j++)
      load_block<TileB, false>(b[j], stage_b, step * BLOCKS_B + j);
  }

  // Goes back and forth, so that each instruction shares an operand with the one before.
  __device__ __forceinline__ void multiply(Sums &sums) const {
#pragma unroll
    for (int j = 0; j < 2 * BLOCKS_B; j++)
#pragma unroll
      for (int turn = 0; turn < BLOCKS_A; turn++) {
        const int i = j % 2 ? BLOCKS_A - 1 - turn : turn;
        multiply_block<Mma>(&sums[2 * i][2 * j], &sums[2 * i + 1][2 * j], a[i],
                            &b[j / 2][j % 2 * HALVES]);
      }
  }
};
