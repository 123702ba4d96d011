// Part of hopper_gemm.cu: writes staged blocks to lines that TMA cannot take, because they do not
// start or end on 16 bytes. The producer's spare warps do it, so the consumers go straight on.
// The body of a line is still stored 16 aligned bytes at a time, and only its ends singly.
#pragma once

class Realigner {
  static constexpr int THREAD_COUNT = 32 * DRAINING_WARPS;
  static constexpr int CHUNK = 16 / sizeof(Output);
  static constexpr int LENGTH = OUT_CONTIGUOUS == 1 ? STAGED_N : 64;
  static constexpr int LINES = 64 * STAGED_N / LENGTH, CHUNKS = LENGTH / CHUNK;

  // Lines this far apart are misaligned and swizzled alike, so a thread takes all of them.
  static constexpr int PERIOD = CHUNK > 8 ? CHUNK : 8;
  static_assert(LINES % PERIOD == 0, "a block holds whole periods");

public:
  __device__ __forceinline__ Realigner(const Result &result, const Output *staged, Corner corner)
      : staged(staged), pitch(result.out_layout.leaf<1 - OUT_CONTIGUOUS>(0).stride) {
    const out_layout_t &layout = result.out_layout;
    const int along = OUT_CONTIGUOUS == 1 ? corner.column : corner.row;
    const int across = OUT_CONTIGUOUS == 1 ? corner.row : corner.column;
    origin = result.out + layout.mode<2>(corner.batch) + across * pitch + along;
    length = min(LENGTH, static_cast<int>(layout.size<OUT_CONTIGUOUS>()) - along);
    lines = static_cast<int>(layout.size<1 - OUT_CONTIGUOUS>()) - across;
  }

  __device__ __forceinline__ void write_bodies(unsigned thread) const {
#pragma unroll 1
    for (unsigned i = thread; i < PERIOD * CHUNKS; i += THREAD_COUNT) {
      const int line = i / CHUNKS, place = i % CHUNKS * CHUNK;
      const int head = head_of(origin + line * pitch);
      Output *to = origin + line * pitch + head + place;
      const Output *const low = at(line, place), *const high = at(line, place + CHUNK);
      const int left = head + place + CHUNK <= length ? lines - line : 0;
#pragma unroll 4
      for (int ahead = 0; ahead < LINES; ahead += PERIOD, to += PERIOD * pitch) {
        const int offset = ahead / PERIOD * period_offset();
        const uint4 chunk =
            shifted(*reinterpret_cast<const uint4 *>(low + offset),
                    *reinterpret_cast<const uint4 *>(high + offset), head * sizeof(Output));
        if (ahead < left)
          *reinterpret_cast<uint4 *>(to) = chunk;
      }
    }
  }

  // Taken from the last thread down, since the bodies leave those with the least to do.
  __device__ __forceinline__ void write_ends(unsigned thread) const {
#pragma unroll 1
    for (unsigned i = THREAD_COUNT - 1 - thread; i < PERIOD * CHUNK; i += THREAD_COUNT) {
      const int line = i / CHUNK, early = i % CHUNK;
      Output *to = origin + line * pitch;
      const int head = min(head_of(to), length);
      const int late = head + (length - head & -CHUNK) + early;
      const Output *const first = at(line, early), *const last = at(line, late);
      const int early_left = early < head ? lines - line : 0;
      const int late_left = length > 0 && late < length ? lines - line : 0;
#pragma unroll 4
      for (int ahead = 0; ahead < LINES; ahead += PERIOD, to += PERIOD * pitch) {
        const int offset = ahead / PERIOD * period_offset();
        const Output early_value = first[offset], late_value = last[offset];
        if (ahead < early_left)
          to[early] = early_value;
        if (ahead < late_left)
          to[late] = late_value;
      }
    }
  }

private:
  static __device__ __forceinline__ int period_offset() {
    return OUT_CONTIGUOUS == 1 ? TileOut(PERIOD % LINES, 0) : TileOut(0, PERIOD % LINES);
  }

  // The elements before the first 16-byte boundary.
  static __device__ __forceinline__ int head_of(const Output *line) {
    return (-static_cast<unsigned>(reinterpret_cast<unsigned long long>(line)) & 15) /
           sizeof(Output);
  }

  // A place outside the line goes to its start, so that loads need no branch.
  __device__ __forceinline__ const Output *at(unsigned line, unsigned place) const {
    place = place < LENGTH ? place : 0;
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

  const Output *const staged;
  const long long pitch;
  Output *origin;
  int length, lines; // What of the result lies in the block's lines, and from its first line on.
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
