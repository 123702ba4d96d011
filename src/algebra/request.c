#include "algebra/request.h"

#include "support/integer.h"

enum { SECTOR_BYTES = 32, LINE_BYTES = 128 };

/* Rounds down, for a unit that is a power of two. */
static int64_t unit_of(int64_t address, int bytes) { return (address & -(int64_t)bytes) / bytes; }

static bool takes_part(const lnt_request *r, int lane) { return r->lanes >> lane & 1; }

static bool lanes_pair_up(const lnt_request *r, int distance) {
  for (int lane = 0; lane < LNT_WARP_LANES; lane++)
    if (takes_part(r, lane) && takes_part(r, lane ^ distance) &&
        r->address[lane] != r->address[lane ^ distance])
      return false;
  return true;
}

/* How many consecutive lanes are served together: as many as fill one row of banks, or twice that
 * for a wide read in which the lanes share addresses in pairs. */
static int lanes_in_phase(const lnt_request *r) {
  if (r->width <= LNT_BANK_BYTES)
    return LNT_WARP_LANES;
  const bool is_paired = r->may_pair && (lanes_pair_up(r, 1) || lanes_pair_up(r, 2));
  return LNT_BANK_ROW_BYTES / r->width * (is_paired ? 2 : 1);
}

/* A phase takes as many wavefronts as the most distinct words that it needs from one bank. */
void lnt_request_serve(lnt_bank_report *out, const lnt_request *r) {
  const int phase = lanes_in_phase(r);
  out->lanes = __builtin_popcount(r->lanes);
  out->wavefronts = out->ideal = 0;
  for (int first = 0; first < LNT_WARP_LANES; first += phase) {
    int words[LNT_BANKS] = {0}, most = 0;
    uint32_t users[LNT_BANKS] = {0}; /* A bit for each of the lanes so far. */
    for (int lane = first; lane < first + phase; lane++) {
      if (!takes_part(r, lane))
        continue;
      const int64_t word = unit_of(r->address[lane], LNT_BANK_BYTES);
      const int bank = out->bank[lane] = (int)(word & (LNT_BANKS - 1));
      out->wavefront[lane] = -1;
      out->rivals[lane] = 0;
      for (uint32_t left = users[bank]; left != 0; left &= left - 1) {
        const int other = __builtin_ctz(left);
        if (unit_of(r->address[other], LNT_BANK_BYTES) == word) {
          out->wavefront[lane] = out->wavefront[other];
        } else {
          out->rivals[lane] |= UINT32_C(1) << other;
          out->rivals[other] |= UINT32_C(1) << lane;
        }
      }
      users[bank] |= UINT32_C(1) << lane;
      if (out->wavefront[lane] < 0)
        out->wavefront[lane] = (int)out->wavefronts + words[bank]++;
      most = words[bank] > most ? words[bank] : most;
    }
    out->wavefronts += most;
    out->ideal += most > 0;
  }
}

/* How many aligned units of this many bytes a request touches. None is narrower than its width. */
static int count_units(const lnt_request *r, int bytes) {
  int64_t seen[LNT_WARP_LANES];
  int units = 0;
  for (int lane = 0; lane < LNT_WARP_LANES; lane++) {
    if (!takes_part(r, lane))
      continue;
    seen[units] = r->address[lane] & -(int64_t)bytes;
    int first = 0;
    while (seen[first] != seen[units])
      first++;
    units += first == units;
  }
  return units;
}

void lnt_request_add_sectors(lnt_sector_report *out, const lnt_request *r) {
  out->requests++;
  out->sectors += count_units(r, SECTOR_BYTES);
  out->lines += count_units(r, LINE_BYTES);
  out->ideal += lnt_int_ceil_div((int64_t)count_units(r, r->width) * r->width, SECTOR_BYTES);
}
