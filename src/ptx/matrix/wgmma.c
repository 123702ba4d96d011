/* wgmma.mma_async. Its ins are the accumulators; a's descriptor or its four registers; b's
 * descriptor; whether to accumulate; and, as far as the types have them, the signs of a and b and
 * whether each that has a descriptor is MN-major. */
#include "ptx/machine/machine.h"
#include "ptx/matrix/product.h"
#include "ptx/matrix/swizzle.h"
#include "ptx/table.h"

#include <inttypes.h>

enum { WARPS = 4, ROWS = LNT_PTX_PANEL_ROWS, WORDS = LNT_PTX_PANEL_WORDS, MAX_N = 256 };

typedef struct panels {
  lnt_ptx_panel a[WARPS], b[MAX_N / ROWS];
} panels;
_Static_assert(sizeof(panels) <= LNT_PTX_SCRATCH_BYTES, "a wgmma's inputs must fit the scratch");

/* An input in shared memory. It is made of lines as long as the swizzle's span, which run along K
 * or, if it is MN-major, across the rows. Eight lines lie together. */
typedef struct tile {
  uint32_t start;
  uint32_t next_lines; /* From one group of eight lines to the next. */
  uint32_t next_span;  /* From a line to its continuation. */
  lnt_ptx_swizzle swizzle;
  bool is_mn_major;
} tile;

static uint64_t *in_of(const lnt_ptx_step *step, int warp, int index) {
  return step->warp[warp].registers[step->instruction->in[index]];
}

static uint64_t uniform(const lnt_ptx_step *step, int index, uint64_t mask, const char *what) {
  const uint64_t first = in_of(step, 0, index)[0] & mask;
  for (int warp = 0; warp < WARPS; warp++) {
    const uint64_t *in = in_of(step, warp, index);
    LNT_PTX_EACH_LANE(lane) {
      if ((in[lane] & mask) != first)
        lnt_ptx_fault(step, 0, "illegal instruction",
                      "gives %#" PRIx64 " as %s, but thread %d of its warpgroup gives %#" PRIx64,
                      first, what, warp * LNT_PTX_LANES + lane, in[lane] & mask);
    }
  }
  return first;
}

/* An immediate, or 0 if the instruction's types have no such operand. */
static int32_t immediate(const lnt_ptx_step *step, int index) {
  return index < step->instruction->ins ? (int32_t)in_of(step, 0, index)[0] : 0;
}

static tile tile_of(const lnt_ptx_step *step, int index, bool is_mn_major, const char *what) {
  static const uint32_t spans[] = {LNT_PTX_CHUNK, 128, 64, 32};
  const uint64_t descriptor = uniform(step, index, UINT64_MAX, what);
  const uint32_t start = (descriptor & 0x3fff) * LNT_PTX_CHUNK;
  const uint32_t leading = (descriptor >> 16 & 0x3fff) * LNT_PTX_CHUNK;
  const uint32_t stride = (descriptor >> 32 & 0x3fff) * LNT_PTX_CHUNK;
  const lnt_ptx_swizzle swizzle = {spans[descriptor >> 62], descriptor >> 49 & 7};
  tile found = {start + ((uint32_t)step->warp->block->rank << LNT_PTX_RANK_SHIFT), stride, leading,
                swizzle, is_mn_major};
  if (is_mn_major && swizzle.span == LNT_PTX_CHUNK) {
    found.next_lines = leading;
    found.next_span = stride;
  }
  return found;
}

static inline void read_line(const lnt_ptx_access *access, const tile *from, uint32_t line,
                             uint32_t offset, void *to, uint32_t bytes) {
  const uint32_t span = from->swizzle.span;
  const uint32_t start = from->start + line / 8 * from->next_lines + line % 8 * span;
  for (uint32_t done = 0; done < bytes; done += span) {
    const uint32_t at = offset + done;
    const uint32_t address =
        start + (at >> __builtin_ctz(span)) * from->next_span + (at & (span - 1));
    lnt_ptx_move_swizzled(access, LNT_PTX_READ, from->swizzle, address, (char *)to + done,
                          bytes - done < span ? bytes - done : span);
  }
}

/* Fills in the words of as many panels as the rows need. */
static void read_rows(const lnt_ptx_access *access, const tile *from, int first, int rows,
                      lnt_ptx_panel *to) {
  if (from->is_mn_major) {
    for (int w = 0; w < WORDS; w++) {
      uint16_t halves[2][MAX_N];
      for (int i = 0; i < 2; i++)
        read_line(access, from, 2 * w + i, 2 * first, halves[i], 2 * rows);
      for (int group = 0; group < rows; group += 8) {
        uint32_t *word = &to[group / ROWS].word[w][group % ROWS];
        for (int i = 0; i < 8; i++)
          word[i] = (uint32_t)halves[1][group + i] << 16 | halves[0][group + i];
      }
    }
  } else {
    for (int row = 0; row < rows; row++) {
      uint32_t words[WORDS];
      read_line(access, from, first + row, 0, words, sizeof words);
      for (int w = 0; w < WORDS; w++)
        to[row / ROWS].word[w][row % ROWS] = words[w];
    }
  }
}

static void read_a(lnt_ptx_step *step, int index, bool in_registers, lnt_ptx_panel *a) {
  if (in_registers) {
    for (int warp = 0; warp < WARPS; warp++) {
      const uint64_t *registers[4];
      for (int i = 0; i < 4; i++)
        registers[i] = in_of(step, warp, index + i);
      lnt_ptx_gather(&a[warp], registers, 4, ROWS);
    }
    return;
  }
  const tile from = tile_of(step, index, immediate(step, index + 5), "a's descriptor");
  for (int warp = 0; warp < WARPS; warp++) {
    const lnt_ptx_access access = lnt_ptx_access_by_wgmma(step, warp);
    read_rows(&access, &from, warp * ROWS, ROWS, &a[warp]);
  }
}

static int sums_per_product(const lnt_ptx_instruction *instruction) {
  return lnt_ptx_bits(instruction->type[0]) / 8;
}

static void wgmma(lnt_ptx_step *step) {
  static const lnt_ptx_register zeros;
  const lnt_ptx_instruction *instruction = step->instruction;
  const bool in_registers = instruction->count[1] == 4;
  const int n = instruction->says.n, each = sums_per_product(instruction);
  const int sums = n / 8 * each, b_index = sums + (in_registers ? 4 : 1);
  lnt_ptx_require_whole_warp(step);
  lnt_ptx_begin_wgmma(step, sums, in_registers ? 4 : 0);

  panels *in = lnt_ptx_scratch(step);
  read_a(step, sums, in_registers, in->a);
  const tile b =
      tile_of(step, b_index, immediate(step, b_index + (in_registers ? 4 : 5)), "b's descriptor");
  const lnt_ptx_access access = lnt_ptx_access_by_wgmma(step, LNT_PTX_ALL_WARPS);
  read_rows(&access, &b, 0, n, in->b);
  for (int warp = 0; warp < WARPS; warp++)
    lnt_ptx_decode(&in->a[warp], WORDS, instruction->type[1], immediate(step, b_index + 2) < 0);
  for (int row = 0; row < n; row += ROWS)
    lnt_ptx_decode(&in->b[row / ROWS], WORDS, instruction->type[2],
                   immediate(step, b_index + 3) < 0);

  const bool accumulates = uniform(step, b_index + 1, 1, "scale-d");
  for (int warp = 0; warp < WARPS; warp++) {
    for (int row = 0; row < n; row += 8) {
      const lnt_ptx_product product = {instruction, &in->a[warp], &in->b[row / ROWS],
                                       ROWS,        row % ROWS,   WORDS};
      uint64_t *d[4];
      const uint64_t *c[4];
      for (int i = 0; i < each; i++) {
        d[i] = in_of(step, warp, row / 8 * each + i);
        c[i] = accumulates ? d[i] : zeros;
      }
      lnt_ptx_multiply_add(&product, d, c);
    }
  }
}

static bool prepare(lnt_ptx_instruction *instruction) {
  const lnt_ptx_modifiers shape = instruction->says;
  const int width = lnt_ptx_bits(instruction->type[1]);
  const bool in_registers = instruction->count[1] == 4;
  const int n_step = instruction->type[0] == LNT_PTX_S32 && shape.n > 32 ? 16 : 8;
  instruction->run = wgmma;
  instruction->meeting = LNT_PTX_WARPGROUP;
  instruction->uses = LNT_PTX_USES_WGMMA | LNT_PTX_USES_ASYNC_PROXY;
  return shape.k * width == WORDS * 32 && shape.n % n_step == 0 &&
         instruction->count[0] == shape.n / 8 * sums_per_product(instruction) &&
         (in_registers || instruction->count[1] == 1) &&
         instruction->count[7] == (width == 16 && !in_registers);
}

#define WGMMA "wgmma.mma_async sync aligned m64n* "

const lnt_ptx_row lnt_ptx_wgmma_rows[] = {
    {WGMMA "f16|f32 f16 f16", "AAaaaaa/a", .prepare = prepare, .since = 90},
    {WGMMA "f32 bf16 bf16", "AAaaaaa/a", .prepare = prepare, .since = 90},
    {WGMMA "f32 tf32 tf32", "AAaaaa", .prepare = prepare, .since = 90},
    {WGMMA "f16|f32 e4m3|e5m2 e4m3|e5m2", "AAaaaa", .prepare = prepare, .since = 90},
    {WGMMA "satfinite? s32 s8|u8 s8|u8", "AAaa", .prepare = prepare, .since = 90},
    {WGMMA "s32 b1 b1 and popc", "AAaa", .prepare = prepare, .since = 90},
    {0}};
