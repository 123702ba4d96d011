// out = softmax(scale * q k^T) v, for each head, without ever storing the scores.
//
// A block takes CONSUMERS tiles of queries. One producer thread streams tiles of keys and values
// through shared memory; each consumer warpgroup multiplies its own queries by them. As in
// FlashAttention-3 (Shah et al., 2024), the softmax hides behind the tensor cores twice over: a
// consumer's exponentials run beside its own product with the previous values, and the consumers
// take turns to start their products.
//
// attention.lua supplies the constants, the atoms and these layouts:
//   Query, Key   (thread, accumulator) -> its row and its column in a tile of scores
//   OwnRow       accumulator -> which of the thread's ROWS rows it lies in
//   Staged       (thread, accumulator) -> the offset that stmatrix takes, in a tile of queries
#include "lunatile/fragment.cuh"
#include "lunatile/pipeline.cuh"
#include "lunatile/reduce.cuh"

using lnt::bf16;
using lnt::TensorMap;
using Tiles = lnt::Pipeline<KeyTile, STAGES>;
using Scores = float[QueryKey::accumulators];
using Sums = float[WeightValue::accumulators];

float minus_infinity() { return __uint_as_float(0xff800000); }

// A softmax over keys that arrive a tile at a time. Weights are relative to the highest score so
// far, so whatever was summed earlier fades when that rises.
struct Softmax {
  float highest[ROWS], total[ROWS] = {}, fade[ROWS];

  Softmax() {
    for (float &score : highest)
      score = minus_infinity();
  }

  // Turns scores into weights. The first tile must have a finite score in every row.
  void weigh(Scores &scores) {
    float before[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++)
      before[row] = highest[row];
#pragma unroll
    for (int i = 0; i < QueryKey::accumulators; i++)
      highest[OwnRow(i)] = fmaxf(highest[OwnRow(i)], scores[i]);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      highest[row] = lnt::warp_max<LANES_PER_ROW>(highest[row]);
      fade[row] = exp2f((before[row] - highest[row]) * float(LOG2_SCALE));
      total[row] *= fade[row];
    }
#pragma unroll
    for (int i = 0; i < QueryKey::accumulators; i++) {
      scores[i] = exp2f(fmaf(scores[i], LOG2_SCALE, highest[OwnRow(i)] * -float(LOG2_SCALE)));
      total[OwnRow(i)] += scores[i]; // This lane's share of the row.
    }
  }
};

void scale_rows(Sums &sums, const float (&factors)[ROWS]) {
#pragma unroll
  for (int i = 0; i < WeightValue::accumulators; i++)
    sums[i] *= factors[OwnRow(i)];
}

// How many keys a query sees.
int visible(int query, int length) { return CAUSAL ? min(query + 1, length) : length; }

// Hides the keys that a query does not see, in the tile of scores whose corner is (query, key).
void mask(Scores &scores, int query, int key, int length) {
  if (key + KEYS <= visible(query, length))
    return;
  const unsigned thread = threadIdx.x % 128;
#pragma unroll
  for (int i = 0; i < QueryKey::accumulators; i++)
    if (Key(thread, i) >= visible(query + Query(thread, i), length) - key)
      scores[i] = minus_infinity();
}

// One consumer's result, over the block's first `key_count` keys.
void attend(Sums &sums, unsigned queries, Tiles keys, Tiles values, int query, int key_count,
            int length, unsigned consumer) {
  // A turn opens when its consumer is ready and the one before has started its products. The lower
  // numbers belong to __syncthreads and sync_warpgroup.
  const lnt::NamedBarrier<256> my_turn{1 + CONSUMERS + consumer},
      next_turn{1 + CONSUMERS + (consumer + 1) % CONSUMERS};
  if (consumer == CONSUMERS - 1)
    next_turn.arrive();

  Softmax softmax;
  Scores scores;
  unsigned weights[WeightValue::a_words];
  QueryKey::start(scores, queries, keys.wait(), false);
  lnt::wgmma_wait<0>(scores);
  keys.release();
  mask(scores, query, 0, length);
  softmax.weigh(scores);
  lnt::pack<bf16>(weights, scores);

#pragma unroll 1
  for (int key = KEYS; key < key_count; key += KEYS) {
    // Start this tile's scores, and the previous tile's product with its values.
    const unsigned key_tile = keys.wait();
    my_turn.sync();
    QueryKey::start(scores, queries, key_tile, false);
    WeightValue::start(sums, weights, values.wait(), true);
    next_turn.arrive();

    // Weigh the scores while that product runs.
    lnt::wgmma_wait<1>(scores);
    keys.release();
    mask(scores, query, key, length);
    softmax.weigh(scores);

    // ptxas would lift the next wgmma_wait above the exponentials, but not past a barrier's loop.
    lnt::pin(scores);
    if (key + KEYS < key_count)
      keys.wait();

    lnt::wgmma_wait<0>(sums, weights);
    values.release();
    scale_rows(sums, softmax.fade);
    lnt::pack<bf16>(weights, scores);
  }
  WeightValue::start(sums, weights, values.wait(), true);

  float reciprocals[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; row++)
    reciprocals[row] = __fdividef(1, lnt::warp_sum<LANES_PER_ROW>(softmax.total[row]));
  lnt::wgmma_wait<0>(sums, weights);
  scale_rows(sums, reciprocals);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attention(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
              const __grid_constant__ TensorMap v, const __grid_constant__ TensorMap out,
              int length) {
  __shared__ Tiles::Barriers key_barriers, value_barriers;
  __shared__ unsigned long long query_barrier;
  const unsigned memory = lnt::aligned_shared_memory();
  Tiles keys(memory, key_barriers), values(memory + Tiles::bytes, value_barriers);
  const auto queries_of = [=](int consumer) {
    return memory + 2 * Tiles::bytes + consumer * QueryTile::bytes;
  };
  const lnt::Barrier queries_landed{lnt::shared_address(&query_barrier)};

  // The last queries go first: under a causal mask they have the most keys.
  const int first_query = (gridDim.x - 1 - blockIdx.x) * CONSUMERS * QUERIES;
  const int head = blockIdx.y, batch = blockIdx.z;
  const int key_count = visible(first_query + CONSUMERS * QUERIES - 1, length);
  const unsigned warpgroup = lnt::warpgroup_index(), thread = threadIdx.x % 128;

  if (threadIdx.x == 0) {
    keys.init(CONSUMERS);
    values.init(CONSUMERS);
    queries_landed.init(CONSUMERS);
    lnt::publish_barriers();
  }
  __syncthreads();

  if (warpgroup == CONSUMERS) {
    lnt::shrink_registers<PRODUCER_REGISTERS>();
    if (thread == 0) {
      for (int consumer = 0; consumer < CONSUMERS; consumer++)
        QueryTile::load(queries_of(consumer), q, queries_landed, first_query + consumer * QUERIES,
                        0, head, batch);
#pragma unroll 1
      for (int key = 0; key < key_count; key += KEYS) {
        keys.load(k, key, 0, head, batch);
        values.load(v, key, 0, head, batch);
      }
    }
  } else {
    lnt::grow_registers<CONSUMER_REGISTERS>();
    const unsigned queries = queries_of(warpgroup);
    const int query = first_query + warpgroup * QUERIES;
    Sums sums = {};
    queries_landed.wait(0);
    attend(sums, queries, keys, values, query, key_count, length, warpgroup);

    // The result leaves through the queries' tile, where a warp overwrites only its own rows.
#pragma unroll
    for (int i = 0; i < WeightValue::accumulators; i += 8)
      lnt::store_fragment<bf16, false>(queries + Staged(thread, i) * sizeof(bf16), sums + i);
    lnt::fence_shared_for_async();
    lnt::sync_warpgroup(warpgroup); // The store reads what all four warps wrote.
    if (thread == 0) {
      QueryTile::store(queries, out, query, 0, head, batch);
      lnt::tma_wait_stores_read(); // Shared memory must outlive the store.
    }
  }
}
