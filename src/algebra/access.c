/* What a warp's accesses cost in shared and global memory, and the search for a swizzle. */
#include "algebra/internal.h"
#include "algebra/request.h"

#include <string.h>

enum { WIDEST_BYTES = 16 };

/* An access that has passed its checks, seen through a swizzle that is on trial. */
typedef struct pattern {
  lnt_access access;
  int64_t threads, values;
  lnt_swizzle trial;
  int64_t first_warp[LNT_WARP_LANES]; /* Its first offsets, at which most trials fail. */
} pattern;

static int64_t unswizzled(const pattern *p, int64_t thread, int64_t value) {
  const lnt_composed *layout = p->access.layout;
  return lnt_composed_outer(layout, lnt_layout_at(&layout->inner, thread + p->threads * value));
}

static int64_t offset_of(const pattern *p, int64_t thread, int64_t value) {
  const bool is_kept = value == 0 && thread < LNT_WARP_LANES;
  const int64_t offset = is_kept ? p->first_warp[thread] : unswizzled(p, thread, value);
  return lnt_swizzle_apply(p->trial, offset) + p->access.offset;
}

static lnt_status fail_too_large(const pattern *p, lnt_error *err) {
  return LNT_FAIL(err, LNT_ELIMIT,
                  "its %" PRId64 " elements pass the enumeration limit of %d; analyse one tile",
                  p->threads * p->values, LNT_ENUMERATION_BUDGET);
}

static lnt_status start_pattern(pattern *p, const lnt_access *access, lnt_error *err) {
  const lnt_layout *inner = &access->layout->inner;
  if (!lnt_int_is_power_of_two(access->element_bytes) || access->element_bytes > WIDEST_BYTES)
    return LNT_FAIL(err, LNT_EINVALID, "an element has 1, 2, 4, 8 or 16 bytes, not %d",
                    access->element_bytes);
  int64_t lowest, highest;
  LNT_TRY(lnt_composed_range(access->layout, &lowest, &highest, err));
  const lnt_wide furthest = (lnt_wide)lnt_int_max(-lowest, highest) + LNT_BANK_ROW_BYTES +
                            (access->offset < 0 ? -(lnt_wide)access->offset : access->offset);
  if (!lnt_int_fits(furthest * access->element_bytes))
    return LNT_FAIL(err, LNT_EOVERFLOW, "a byte address overflows 64 bits");
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(inner));
  *p = (pattern){.access = *access, .threads = lnt_part_size(modes.at[0], inner->extent)};
  p->values = p->threads == 0 ? 0 : lnt_layout_size(inner) / p->threads;
  for (int lane = 0; p->values > 0 && lane < lnt_int_min(p->threads, LNT_WARP_LANES); lane++)
    p->first_warp[lane] = unswizzled(p, lane, 0);
  return LNT_OK;
}

/* Whether the inner layout alone moves whole aligned vectors: its values start with a unit stride,
 * and every other step is a multiple of the vector. */
static bool modes_allow(const pattern *p, int vector) {
  const lnt_layout *inner = &p->access.layout->inner;
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(inner));
  lnt_layout steps;
  steps.leaves = 0;
  for (int leaf = modes.at[0].end; leaf < inner->leaves; leaf++)
    lnt_draft_merge(&steps, 0, inner->extent[leaf], inner->stride[leaf], 0);
  if (steps.leaves == 0 || steps.stride[0] != 1 || steps.extent[0] % vector != 0)
    return false;
  for (int leaf = 0; leaf < modes.at[0].end; leaf++)
    lnt_draft_merge(&steps, steps.leaves, inner->extent[leaf], inner->stride[leaf], 0);
  for (int leaf = 1; leaf < steps.leaves; leaf++)
    if (steps.stride[leaf] % vector != 0)
      return false;
  return true;
}

/* Whether each stage moves aligned runs of `vector` offsets as wholes. */
static bool stages_keep(const pattern *p, int vector) {
  const lnt_composed *layout = p->access.layout;
  for (int i = 0; i < layout->stages; i++) {
    const lnt_stage *stage = &layout->stage[i];
    if (!stage->is_swizzle || stage->offset % vector != 0 ||
        (stage->swizzle.bits > 0 && (INT64_C(1) << stage->swizzle.base) < vector))
      return false;
  }
  return p->access.offset % vector == 0;
}

/* Checks the vector of one thread that starts at one value. */
static lnt_status check_run(const pattern *p, int vector, int64_t thread, int64_t value,
                            lnt_error *err) {
  const int64_t start = offset_of(p, thread, value);
  if (start % vector != 0)
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "thread %" PRId64 ", value %" PRId64 " is at offset %" PRId64
                    ", which is not aligned for a vector of %d",
                    thread, value, start, vector);
  for (int step = 1; step < vector; step++)
    if (offset_of(p, thread, value + step) != start + step)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "thread %" PRId64 ", value %" PRId64 " is at offset %" PRId64
                      ", but a contiguous vector of %d needs it at %" PRId64,
                      thread, value + step, offset_of(p, thread, value + step), vector,
                      start + step);
  return LNT_OK;
}

/* LNT_EDIVIDE, naming a thread and value, if the pattern cannot move vectors this wide. */
static lnt_status check_vector(const pattern *p, int vector, lnt_error *err) {
  if (vector == 1 || p->values == 0 || (stages_keep(p, vector) && modes_allow(p, vector)))
    return LNT_OK;
  if (p->values % vector != 0)
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "a vector of %d does not divide a thread's %" PRId64 " values", vector,
                    p->values);
  const int64_t each = p->values / vector, runs = p->threads * each;
  const int64_t checked = lnt_int_min(runs, LNT_ENUMERATION_BUDGET / vector);
  for (int64_t run = 0; run < checked; run++)
    LNT_TRY(check_run(p, vector, run % p->threads, run / p->threads * vector, err));
  if (checked == runs)
    return LNT_OK;

  /* Too many to list. The modes decide if the stages do not interfere; if they do, the first
   * threads' later values may still show a break. */
  if (stages_keep(p, vector))
    return LNT_FAIL(err, LNT_EDIVIDE, "its strides do not keep vectors of %d whole", vector);
  for (int64_t run = 0; run < checked; run++)
    LNT_TRY(check_run(p, vector, run / each, run % each * vector, err));
  return fail_too_large(p, err);
}

static lnt_status find_widest(int *out, const pattern *p, lnt_error *err) {
  int vector = WIDEST_BYTES / p->access.element_bytes;
  lnt_status status = check_vector(p, vector, NULL);
  while (status == LNT_EDIVIDE) {
    vector /= 2;
    status = check_vector(p, vector, NULL);
  }
  if (status != LNT_OK)
    return fail_too_large(p, err);
  *out = vector;
  return LNT_OK;
}

static lnt_status widest_vector(int *out, const lnt_access *access, lnt_error *err) {
  pattern p;
  LNT_TRY(start_pattern(&p, access, err));
  return find_widest(out, &p, err);
}

lnt_status lnt_widest_vector(int *out, const lnt_access *access, lnt_error *err) {
  return LNT_IN(widest_vector(out, access, err), err, "widest_vector(%s)",
                lnt_composed_brief(access->layout).text);
}

static lnt_status check_pattern(pattern *p, const lnt_access *access, lnt_error *err) {
  LNT_TRY(start_pattern(p, access, err));
  if (p->threads * p->values > LNT_ENUMERATION_BUDGET)
    return fail_too_large(p, err);
  if (access->vector == 0)
    return find_widest(&p->access.vector, p, err);
  if (!lnt_int_is_power_of_two(access->vector) ||
      access->vector > WIDEST_BYTES / access->element_bytes)
    return LNT_FAIL(err, LNT_EINVALID,
                    "a vector is a power of two of at most %d bytes, not %d elements of %d",
                    WIDEST_BYTES, access->vector, access->element_bytes);
  return check_vector(p, access->vector, err);
}

static void load_request(lnt_request *r, const pattern *p, int64_t first_thread, int64_t value) {
  const int lanes = (int)lnt_int_min(p->threads - first_thread, LNT_WARP_LANES);
  r->lanes = (uint32_t)((UINT64_C(1) << lanes) - 1);
  r->may_pair = !p->access.is_write;
  r->width = p->access.vector * p->access.element_bytes;
  for (int lane = 0; lane < lanes; lane++)
    r->address[lane] = offset_of(p, first_thread + lane, value) * p->access.element_bytes;
}

/* Stops early, with a partial count, once conflicts have cost `enough` wavefronts. */
static void count_banks(lnt_bank_report *out, const pattern *p, int64_t enough) {
  int64_t requests = 0, wavefronts = 0, ideal = 0, worst = -1;
  memset(out, 0, sizeof *out);
  for (int64_t value = 0; value < p->values && wavefronts - ideal < enough;
       value += p->access.vector)
    for (int64_t thread = 0; thread < p->threads && wavefronts - ideal < enough;
         thread += LNT_WARP_LANES) {
      lnt_request r;
      lnt_bank_report one = {.first_thread = thread, .first_value = value};
      load_request(&r, p, thread, value);
      lnt_request_serve(&one, &r);
      if (one.wavefronts - one.ideal > worst) {
        worst = one.wavefronts - one.ideal;
        *out = one;
      }
      requests++;
      wavefronts += one.wavefronts;
      ideal += one.ideal;
    }
  out->vector = p->access.vector;
  out->requests = requests;
  out->wavefronts = wavefronts;
  out->ideal = ideal;
}

lnt_status lnt_banks(lnt_bank_report *out, const lnt_access *access, lnt_error *err) {
  pattern p;
  LNT_TRY_IN(check_pattern(&p, access, err), err, "banks(%s)",
             lnt_composed_brief(access->layout).text);
  count_banks(out, &p, INT64_MAX);
  return LNT_OK;
}

lnt_status lnt_sectors(lnt_sector_report *out, const lnt_access *access, lnt_error *err) {
  pattern p;
  LNT_TRY_IN(check_pattern(&p, access, err), err, "sectors(%s)",
             lnt_composed_brief(access->layout).text);
  *out = (lnt_sector_report){.vector = p.access.vector};
  for (int64_t value = 0; value < p.values; value += p.access.vector)
    for (int64_t thread = 0; thread < p.threads; thread += LNT_WARP_LANES) {
      lnt_request r;
      load_request(&r, &p, thread, value);
      lnt_request_add_sectors(out, &r);
    }
  return LNT_OK;
}

static bool stays_in_range(lnt_swizzle swizzle, const lnt_composed *tile, int64_t lowest,
                           int64_t highest) {
  lnt_composed swizzled;
  int64_t low, high;
  return lnt_composed_swizzled(&swizzled, swizzle, 0, tile, NULL) == LNT_OK &&
         lnt_composed_range(&swizzled, &low, &high, NULL) == LNT_OK && low >= lowest &&
         high <= highest;
}

/* The wavefronts that all patterns lose to conflicts under a swizzle; at least `enough` if that is
 * reached. The ideal is the same under every swizzle. */
static int64_t total_lost(pattern *patterns, int count, lnt_swizzle swizzle, int64_t enough) {
  int64_t lost = 0;
  for (int i = 0; i < count && lost < enough; i++) {
    lnt_bank_report report;
    patterns[i].trial = swizzle;
    count_banks(&report, &patterns[i], enough - lost);
    lost += report.wavefronts - report.ideal;
  }
  return lost;
}

/* Only a change to the bits that pick a bank can matter, and only one that depends on other bits.
 * So the candidates are the target fields between the widest vector and one row of banks, each with
 * every source field above it that the tile's offsets reach, and every one below it that starts
 * inside a word. */
static lnt_status find_swizzle(lnt_swizzle *out, const lnt_composed *tile,
                               const lnt_access *accesses, int count, lnt_error *err) {
  if (count < 1 || count > LNT_MAX_PATTERNS)
    return LNT_FAIL(err, count < 1 ? LNT_EINVALID : LNT_ELIMIT,
                    "it takes from 1 pattern to the limit of %d, not %d", LNT_MAX_PATTERNS, count);
  int64_t lowest, highest;
  LNT_TRY(lnt_composed_range(tile, &lowest, &highest, err));
  pattern patterns[LNT_MAX_PATTERNS];
  const int bytes = accesses[0].element_bytes;
  int widest = 1;
  bool is_long = false;
  for (int i = 0; i < count; i++) {
    LNT_TRY_IN(check_pattern(&patterns[i], &accesses[i], err), err, "the access %s",
               lnt_composed_brief(accesses[i].layout).text);
    if (accesses[i].element_bytes != bytes || accesses[i].offset % patterns[i].access.vector != 0)
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "the accesses need one element size, and offsets aligned to their vectors");
    widest = (int)lnt_int_max(widest, patterns[i].access.vector);
    is_long |=
        patterns[i].threads > LNT_WARP_LANES || patterns[i].values > patterns[i].access.vector;
  }
  const int vector_bit = __builtin_ctz((unsigned)widest);
  const int first_bit = __builtin_ctz((unsigned)lnt_int_max(widest, LNT_BANK_BYTES / bytes));
  const int row_bit = __builtin_ctz((unsigned)(LNT_BANK_ROW_BYTES / bytes));
  const int end_bit = 64 - __builtin_clzll((uint64_t)lnt_int_max(-lowest, highest) | 1);

  /* The first round accepts no conflict, so it drops each candidate at its first. That saves
   * nothing if each pattern is one request. */
  lnt_swizzle best = {0, first_bit, row_bit - first_bit};
  int64_t least = 1;
  for (int round = is_long ? 0 : 1; round < 2 && least > 0; round++) {
    const int64_t enough = round == 0 ? 1 : INT64_MAX;
    least = lnt_int_min(total_lost(patterns, count, best, enough), enough);
    for (int bits = 1; bits <= row_bit - first_bit; bits++)
      for (int target = first_bit; target + bits <= row_bit; target++)
        for (int source = vector_bit; least > 0 && source + bits <= end_bit; source++) {
          if (source < target + bits && (source >= first_bit || source + bits > target))
            continue;
          const lnt_swizzle trial = {bits, source < target ? source : target, source - target};
          const int64_t lost = total_lost(patterns, count, trial, least);
          if (lost < least && stays_in_range(trial, tile, lowest, highest)) {
            least = lost;
            best = trial;
          }
        }
  }
  *out = best;
  return LNT_OK;
}

lnt_status lnt_find_swizzle(lnt_swizzle *out, const lnt_composed *tile, const lnt_access *accesses,
                            int count, lnt_error *err) {
  return LNT_IN(find_swizzle(out, tile, accesses, count, err), err, "find_swizzle(%s)",
                lnt_composed_brief(tile).text);
}
