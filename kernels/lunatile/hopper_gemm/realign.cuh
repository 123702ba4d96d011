// Part of hopper_gemm.cu: writes staged blocks to lines that TMA cannot take, because they do not
// start or end on 16 bytes. The producer's spare warps do it, so the consumers go straight on.
// The body of a line is still stored 16 aligned bytes at a time, and only its ends singly.
#pragma once

class Realigner {
  static constexpr int THREAD_COUNT = 32 * DRAINING_WARPS;
  static constexpr int CHUNK = 16 / sizeof(Output);
  static constexpr int LENGTH = OUT_CONTIGUOUS == 1 ? STAGED_N : 64;
  static constexpr int LINES = 64 * STAGED_N / LENGTH, CHUNKS = LENGTH / CHUNK;

public:
  __device__ __forceinline__ Realigner(const Result &result, const Output *staged, Corner corner)
      : layout(result.out_layout), staged(staged),
        first_line(OUT_CONTIGUOUS == 1 ? corner.row : corner.column) {
    const int start = OUT_CONTIGUOUS == 1 ? corner.column : corner.row;
    origin = result.out + layout.mode<2>(corner.batch) + start;
    length = min(LENGTH, static_cast<int>(layout.size<OUT_CONTIGUOUS>()) - start);
    lines = min(LINES, static_cast<int>(layout.size<1 - OUT_CONTIGUOUS>()) - first_line);
  }

  __device__ __forceinline__ void write_bodies(unsigned thread) const {
#pragma unroll 2
    for (unsigned i = thread; i - thread < LINES * CHUNKS; i += THREAD_COUNT) {
      const int line = i / CHUNKS, place = i % CHUNKS * CHUNK;
      Output *const to = start_of(line);
      const int head = head_of(to);
      const uint4 low = *reinterpret_cast<const uint4 *>(at(line, place));
      const uint4 high = *reinterpret_cast<const uint4 *>(at(line, place + CHUNK));
      const uint4 chunk = shifted(low, high, head * sizeof(Output));
      if (line < lines && head + place + CHUNK <= length)
        *reinterpret_cast<uint4 *>(to + head + place) = chunk;
    }
  }

  __device__ __forceinline__ void write_ends(unsigned thread) const {
#pragma unroll 2
    for (unsigned i = thread; i - thread < LINES * CHUNK; i += THREAD_COUNT) {
      const int line = i / CHUNK, early = i % CHUNK;
      Output *const to = start_of(line);
      const int head = min(head_of(to), length);
      const int late = head + (length - head & -CHUNK) + early;
      const Output first = *at(line, early), last = *at(line, max(late, 0));
      if (line < lines && early < head)
        to[early] = first;
      if (line < lines && length > 0 && late < length)
        to[late] = last;
    }
  }

private:
  __device__ __forceinline__ Output *start_of(int line) const {
    return origin + layout.mode<1 - OUT_CONTIGUOUS>(first_line + line);
  }

  // The elements before the first 16-byte boundary.
  static __device__ __forceinline__ int head_of(const Output *line) {
    return (-static_cast<unsigned>(reinterpret_cast<unsigned long long>(line)) & 15) /
           sizeof(Output);
  }

  // Coordinates past the block go to its start, so that loads need no branch.
  __device__ __forceinline__ const Output *at(unsigned line, unsigned place) const {
    line = line < LINES ? line : 0, place = place < LENGTH ? place : 0;
    return staged + (OUT_CONTIGUOUS == 1 ? TileOut(line, place) : TileOut(place, line));
  }

  // The 16 bytes that start so many bytes into `low`.
  static __device__ __forceinline__ uint4 shifted(uint4 low, uint4 high, unsigned bytes) {
    unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
      words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
      words[i] = bytes & 4 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < 4; i++)
      words[i] = __funnelshift_r(words[i], words[i + 1], bytes % 4 * 8);
    return {words[0], words[1], words[2], words[3]};
  }

  const out_layout_t &layout;
  const Output *const staged;
  const int first_line;
  Output *origin;
  int length, lines; // What of the block lies inside the result; either may be negative.
};

// Takes the staged blocks in the order that the consumers fill them.
__device__ __forceinline__ void drain(const Result &result, Shared shared, Schedule schedule,
                                      unsigned thread) {
  constexpr int PASSES = TILE_N / STAGED_N;
  lnt::Ring<BUFFERS> ring;
  for (unsigned tile = schedule.first(); tile < schedule.count; tile += schedule.step()) {
    const Corner corner = schedule.corner(tile);
#pragma unroll 1
    for (int turn = 0; turn < BLOCKS * PASSES; turn++, ring.advance())
#pragma unroll 1
      for (int consumer = 0; consumer < CONSUMERS; consumer++) {
        const unsigned block = consumer * BUFFERS + ring.stage;
        const Realigner realigner(result, shared.staged<Output>(block),
                                  {corner.row + consumer * CONSUMER_ROWS + turn / PASSES * 64,
                                   corner.column + turn % PASSES * STAGED_N, corner.batch});
        shared.filled[block].wait(ring.parity);
        realigner.write_bodies(thread);
        realigner.write_ends(thread);
        __syncwarp(); // One lane's arrival says that the whole warp has read the block.
        if (thread % 32 == 0)
          shared.drained[block].arrive();
      }
  }
}
