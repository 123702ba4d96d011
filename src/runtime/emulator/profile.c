#include "runtime/emulator/profile.h"

#include "algebra/request.h"
#include "runtime/emulator/emulator.h"
#include "support/error.h"

#include <string.h>

void lnt_tallies_count(lnt_tally *tallies, const lnt_ptx_request *seen) {
  lnt_request request = {
      .lanes = seen->lanes, .width = seen->width, .may_pair = !seen->is_write && !seen->is_matrix};
  memcpy(request.address, seen->address, sizeof request.address);
  lnt_bank_report banks;
  lnt_sector_report sectors = {0};
  if (seen->is_shared)
    lnt_request_serve(&banks, &request);
  else
    lnt_request_add_sectors(&sectors, &request);
  atomic_llong *counts = tallies[seen->place].counts[seen->is_shared];
  counts[LNT_PROFILE_REQUESTS]++;
  counts[LNT_PROFILE_COST] += seen->is_shared ? banks.wavefronts : sectors.sectors;
  counts[LNT_PROFILE_IDEAL] += seen->is_shared ? banks.ideal : sectors.ideal;
}

/* Adds a copy of `wanted` if there is no row like it; NULL if memory ran out. */
static lnt_profile_row *find_row(lnt_profile *profile, lnt_profile_row wanted) {
  for (lnt_profile_row *row = profile->rows; row; row = row->next)
    if (row->line == wanted.line && row->is_shared == wanted.is_shared &&
        strcmp(row->file, wanted.file) == 0 && strcmp(row->kernel, wanted.kernel) == 0)
      return row;
  wanted.next = profile->rows;
  wanted.kernel = lnt_arena_copy(&profile->arena, wanted.kernel, strlen(wanted.kernel) + 1, NULL);
  wanted.file = lnt_arena_copy(&profile->arena, wanted.file, strlen(wanted.file) + 1, NULL);
  lnt_profile_row *added = lnt_arena_copy(&profile->arena, &wanted, sizeof wanted, NULL);
  return wanted.kernel && wanted.file && added ? profile->rows = added : NULL;
}

static lnt_status add_rows(lnt_profile *profile, const lnt_function *function,
                           const lnt_tally *tallies, lnt_error *err) {
  for (int place = 0; place < lnt_ptx_describe(function->module)->place_count; place++)
    for (int is_shared = 0; is_shared < 2; is_shared++) {
      const atomic_llong *counts = tallies[place].counts[is_shared];
      if (counts[LNT_PROFILE_REQUESTS] == 0)
        continue;
      lnt_profile_row wanted = {.kernel = function->name, .is_shared = is_shared};
      wanted.file = lnt_ptx_place(&wanted.line, function->module, place);
      lnt_profile_row *row = find_row(profile, wanted);
      LNT_TRY(lnt_check_allocated(row, "a profile", err));
      for (int i = 0; i < LNT_PROFILE_COUNTS; i++)
        row->counts[i] += counts[i];
    }
  return LNT_OK;
}

lnt_status lnt_profile_add(const lnt_function *function, const lnt_tally *tallies,
                           int64_t instructions, lnt_error *err) {
  LNT_LOCK(&function->device->mutex);
  lnt_profile *profile = ((lnt_emulator *)function->device->context)->profile;
  if (!profile)
    return LNT_OK;
  profile->instructions += instructions;
  return add_rows(profile, function, tallies, err);
}
