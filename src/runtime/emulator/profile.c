#include "runtime/emulator/profile.h"

#include "algebra/request.h"
#include "runtime/emulator/emulator.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>

lnt_status lnt_profile_begin(lnt_device *device, lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_EMULATOR)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "only the emulator can profile, not %s",
                    lnt_device_label_of(device).text);
  lnt_emulator *emulator = device->context;
  lnt_status status = LNT_OK;
  pthread_mutex_lock(&device->mutex);
  if (emulator->profile)
    status = LNT_FAIL(err, LNT_EINVALID, "%s is already being profiled",
                      lnt_device_label_of(device).text);
  else
    status =
        lnt_check_allocated(emulator->profile = calloc(1, sizeof(lnt_profile)), "a profile", err);
  pthread_mutex_unlock(&device->mutex);
  return status;
}

lnt_profile *lnt_profile_end(lnt_device *device) {
  lnt_emulator *emulator = device->context;
  pthread_mutex_lock(&device->mutex);
  lnt_profile *profile = emulator->profile;
  emulator->profile = NULL;
  pthread_mutex_unlock(&device->mutex);
  return profile;
}

void lnt_profile_free(lnt_profile *profile) {
  for (lnt_profile_row *row = profile ? profile->rows : NULL, *next; row; row = next) {
    next = row->next;
    free(row);
  }
  free(profile);
}

lnt_status lnt_tallies_create(lnt_tally **out, lnt_device *device, const lnt_ptx_kernel *kernel,
                              lnt_error *err) {
  pthread_mutex_lock(&device->mutex);
  const bool wanted = ((const lnt_emulator *)device->context)->profile;
  pthread_mutex_unlock(&device->mutex);
  *out = wanted ? calloc((size_t)lnt_ptx_describe(kernel)->place_count + 1, sizeof **out) : NULL;
  return wanted ? lnt_check_allocated(*out, "a profile", err) : LNT_OK;
}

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

/* Adds the row if it is new; NULL if memory ran out. */
static lnt_profile_row *find_row(lnt_profile *profile, const char *kernel, const char *file,
                                 int line, bool is_shared) {
  lnt_profile_row **link = &profile->rows, *row;
  for (; (row = *link); link = &row->next)
    if (row->line == line && row->is_shared == is_shared && strcmp(row->file, file) == 0 &&
        strcmp(row->kernel, kernel) == 0)
      return row;
  const size_t kernel_bytes = strlen(kernel) + 1, file_bytes = strlen(file) + 1;
  row = *link = calloc(1, sizeof *row + kernel_bytes + file_bytes);
  if (row) {
    row->kernel = memcpy(row->names, kernel, kernel_bytes);
    row->file = memcpy(row->names + kernel_bytes, file, file_bytes);
    row->line = line;
    row->is_shared = is_shared;
  }
  return row;
}

static lnt_status add_rows(lnt_profile *profile, const char *name, const lnt_ptx_kernel *kernel,
                           const lnt_tally *tallies, lnt_error *err) {
  for (int place = 0; place < lnt_ptx_describe(kernel)->place_count; place++)
    for (int is_shared = 0; is_shared < 2; is_shared++) {
      const atomic_llong *counts = tallies[place].counts[is_shared];
      if (counts[LNT_PROFILE_REQUESTS] == 0)
        continue;
      int line = 0;
      const char *file = lnt_ptx_place(&line, kernel, place);
      lnt_profile_row *row = find_row(profile, name, file, line, is_shared);
      LNT_TRY(lnt_check_allocated(row, "a profile", err));
      for (int i = 0; i < LNT_PROFILE_COUNTS; i++)
        row->counts[i] += counts[i];
    }
  return LNT_OK;
}

lnt_status lnt_profile_add(lnt_device *device, const char *name, const lnt_ptx_kernel *kernel,
                           const lnt_tally *tallies, int64_t instructions, lnt_error *err) {
  lnt_status status = LNT_OK;
  pthread_mutex_lock(&device->mutex);
  lnt_profile *profile = ((lnt_emulator *)device->context)->profile;
  if (profile) {
    profile->instructions += instructions;
    status = add_rows(profile, name, kernel, tallies, err);
  }
  pthread_mutex_unlock(&device->mutex);
  return status;
}
