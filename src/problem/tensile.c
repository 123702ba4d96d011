/* Resolves Exact entries. Both forms go the same way: a list is a map that has only sizes. */
#include "problem/tensile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { UNSET = -1, LEADING = LNT_TENSILE_LEADING_DIMENSIONS };

const char *const lnt_tensile_field_keys[] = {"stridesA", "stridesB",  "stridesC",
                                              "stridesD", "padStartA", "padStartB",
                                              "padEndA",  "padEndB",   "sizes"};
enum { PAD_START = 4, PAD_END = 6, SIZES = 8 }; /* Places in that list. */

/* ---- What is given ---- */

lnt_tensile_list *lnt_tensile_field(lnt_tensile_fields *fields, int key) {
  return key < PAD_START ? &fields->strides[key]
         : key < PAD_END ? &fields->pad_start[key - PAD_START]
         : key < SIZES   ? &fields->pad_end[key - PAD_END]
                         : &fields->sizes;
}

lnt_status lnt_tensile_check_field_name(const char *name, lnt_error *err) {
  for (int key = 0; key < LNT_TENSILE_FIELDS; key++)
    if (strcmp(name, lnt_tensile_field_keys[key]) == 0 || strcmp(name, "count") == 0)
      return LNT_OK;
  return LNT_FAIL(err, LNT_EINVALID, "specified field '%.200s' is not a valid Exact dict field",
                  name);
}

static lnt_status check_length(const void *entries, int count, const char *name, lnt_error *err) {
  if (count < 0 || (count > 0 && !entries))
    return LNT_FAIL(err, LNT_EINVALID, "%s is not a list of %d entries", name, count);
  if (count > LNT_TENSILE_MAX_LIST)
    return LNT_FAIL(err, LNT_ELIMIT, "%s has %d entries: the limit is %d", name, count,
                    LNT_TENSILE_MAX_LIST);
  return LNT_OK;
}

static lnt_status check_lists(const lnt_tensile_list *lists, int count, const char *name,
                              lnt_error *err) {
  for (int i = 0; i < count; i++)
    LNT_TRY(check_length(lists[i].values, lists[i].count, name, err));
  return LNT_OK;
}

static lnt_status check_fields(const lnt_tensile_fields *fields, lnt_error *err) {
  if (fields->size != sizeof *fields)
    return LNT_FAIL(err, LNT_EINVALID, "lnt_tensile_fields.size is %zu, not %zu", fields->size,
                    sizeof *fields);
  if (!fields->sizes.values)
    return LNT_FAIL(err, LNT_EINVALID, "the Exact entry has no sizes");
  LNT_TRY(check_lists(&fields->sizes, 1, "sizes", err));
  LNT_TRY(check_lists(fields->strides, 4, "a list of strides", err));
  LNT_TRY(check_lists(fields->pad_start, 2, "padStart", err));
  return check_lists(fields->pad_end, 2, "padEnd", err);
}

static lnt_status check_type(const lnt_tensile_type *type, lnt_error *err) {
  if (type->size != sizeof *type)
    return LNT_FAIL(err, LNT_EINVALID, "lnt_tensile_type.size is %zu, not %zu", type->size,
                    sizeof *type);
  if (type->total_indices < 0)
    return LNT_FAIL(err, LNT_EINVALID, "the ProblemType has no TotalIndices");
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++)
    LNT_TRY(
        check_length(type->zero_pad[input].entries, type->zero_pad[input].count, "ZeroPad", err));
  LNT_TRY(check_lists(type->assignments, 2, "IndexAssignments", err));
  return check_lists(&type->assignments_ld, 1, "IndexAssignmentsLD", err);
}

/* There is a size for each index, then either nothing or a GEMM's leading dimensions. */
static lnt_status check_sizes(lnt_tensile_list sizes, const lnt_tensile_type *type, bool is_map,
                              lnt_error *err) {
  const int64_t total = type->total_indices;
  const bool suits = sizes.count == total || (type->is_gemm && sizes.count - LEADING == total);
  if (!suits && is_map)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "specified size=%s does not have enough indices for problem "
                    "(expected %" PRId64 ", got %d)",
                    lnt_tensile_show_list(sizes).text, total, sizes.count);
  if (!suits)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "ExactSize %s doesn't match indices of ProblemType %s, totalIndices=%" PRId64,
                    lnt_tensile_show_list(sizes).text,
                    type->name ? type->name : lnt_tensile_show_type(type, NULL).text, total);
  for (int index = 0; index < total; index++)
    if (sizes.values[index] < 0)
      return LNT_FAIL(err, LNT_EINVALID, "ExactSize %s contains %" PRId64,
                      lnt_tensile_show_list(sizes).text, sizes.values[index]);
  return LNT_OK;
}

/* ---- Leading dimensions ---- */

/* The size at the position that entry `entry` of the type's list `key` gives. */
static lnt_status size_at(int64_t *out, lnt_tensile_list sizes, lnt_tensile_list positions,
                          int entry, const char *key, lnt_error *err) {
  if (!positions.values)
    return LNT_FAIL(err, LNT_EINVALID, "the GEMM ProblemType has no %s", key);
  if (entry >= positions.count)
    return LNT_FAIL(err, LNT_EINVALID, "%s %s has too few entries", key,
                    lnt_tensile_show_list(positions).text);
  const int64_t position = positions.values[entry];
  if (position < 0 || position >= sizes.count)
    return LNT_FAIL(err, LNT_EBOUNDS, "%s %s names position %" PRId64 ", outside the sizes %s", key,
                    lnt_tensile_show_list(positions).text, position,
                    lnt_tensile_show_list(sizes).text);
  *out = sizes.values[position];
  return LNT_OK;
}

/* A second stride is taken as it is. Otherwise the leading dimension among the sizes is raised to
 * the size of the tensor's first dimension. */
static lnt_status leading_dimension(int64_t *out, const lnt_tensile_exact *exact,
                                    const lnt_tensile_type *type, int which, lnt_error *err) {
  static const int tensors[] = {LNT_TENSILE_D, LNT_TENSILE_C, LNT_TENSILE_A, LNT_TENSILE_B};
  const int tensor = tensors[which];
  const lnt_tensile_list strides = exact->strides[tensor];
  if (strides.count > 1 && strides.values[1] != UNSET) {
    *out = strides.values[1];
    return LNT_OK;
  }

  int64_t given = 0, first = exact->sizes.values[0];
  LNT_TRY(size_at(&given, exact->sizes, type->assignments_ld, which, "IndexAssignmentsLD", err));
  if (tensor == LNT_TENSILE_A || tensor == LNT_TENSILE_B)
    LNT_TRY(size_at(&first, exact->sizes, type->assignments[tensor], 0,
                    tensor == LNT_TENSILE_A ? "IndexAssignmentsA" : "IndexAssignmentsB", err));
  *out = given > first ? given : first;
  return LNT_OK;
}

/* Keeps C's sizes and one more, then appends the leading dimensions. A consistent type has just
 * that many indices; an inconsistent one loses the others, as it does in Tensile. */
static lnt_status append_leading_dimensions(lnt_tensile_entry *entry, const lnt_tensile_type *type,
                                            lnt_error *err) {
  if (type->indices_c < 0)
    return LNT_FAIL(err, LNT_EINVALID, "the GEMM ProblemType has no NumIndicesC");
  if (type->indices_c >= type->total_indices)
    return LNT_FAIL(err, LNT_EINVALID,
                    "a GEMM's NumIndicesC, %" PRId64 ", must be below its TotalIndices, %" PRId64,
                    type->indices_c, type->total_indices);

  lnt_tensile_list *sizes = &entry->exact.sizes;
  while (sizes->count < type->total_indices + LEADING)
    entry->sizes[sizes->count++] = UNSET;
  int64_t leading[LEADING];
  for (int which = 0; which < LEADING; which++)
    LNT_TRY(leading_dimension(&leading[which], &entry->exact, type, which, err));
  const int kept = (int)type->indices_c + 1;
  memcpy(entry->sizes + kept, leading, sizeof leading);
  sizes->count = kept + LEADING;
  return LNT_OK;
}

/* ---- Pads ---- */

/* Each given pad fills a -1 of the type's, or must equal what is there. */
static lnt_status fill_pads(lnt_tensile_pad *pads, int count, lnt_tensile_list given, bool at_end,
                            int input, lnt_error *err) {
  const char *name = lnt_tensile_field_keys[(at_end ? PAD_END : PAD_START) + input];
  if (given.values && given.count != count)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "problem-specified %s==%s does not match length of problem-type pad==%s.", name,
                    lnt_tensile_show_list(given).text,
                    lnt_tensile_show_pads((lnt_tensile_pads){pads, count}).text);
  for (int i = 0; given.values && i < count; i++) {
    int64_t *pad = at_end ? &pads[i].end : &pads[i].start;
    if (*pad != UNSET && *pad != given.values[i])
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "problem-specified %s==%" PRId64 " does not match problem-type==%" PRId64 ".",
                      name, given.values[i], *pad);
    *pad = given.values[i];
  }
  return LNT_OK;
}

lnt_status lnt_tensile_check_pads_given(const lnt_tensile_pads pads[2], lnt_error *err) {
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++)
    for (int i = 0; i < pads[input].count; i++)
      if (pads[input].entries[i].start == UNSET || pads[input].entries[i].end == UNSET)
        return LNT_FAIL(err, LNT_EINVALID,
                        "padStart/padEnd for %s must be specified in problem-type or problem - "
                        "can't be left -1/TBD",
                        lnt_tensile_show_pads(pads[input]).text);
  return LNT_OK;
}

/* ---- Entries ---- */

static lnt_tensile_list copy_list(int64_t *storage, lnt_tensile_list list) {
  if (!list.values)
    return list;
  memcpy(storage, list.values, (size_t)list.count * sizeof *storage);
  return (lnt_tensile_list){storage, list.count};
}

lnt_status lnt_tensile_resolve(lnt_tensile_entry *entry, const lnt_tensile_fields *fields,
                               const lnt_tensile_type *type, bool is_map, lnt_error *err) {
  LNT_TRY(check_fields(fields, err));
  entry->exact = (lnt_tensile_exact){.sizes = copy_list(entry->sizes, fields->sizes)};
  for (int tensor = LNT_TENSILE_A; tensor <= LNT_TENSILE_D; tensor++)
    entry->exact.strides[tensor] = copy_list(entry->strides[tensor], fields->strides[tensor]);
  if (!type)
    return is_map ? LNT_OK : LNT_FAIL(err, LNT_EINVALID, "an Exact list needs a ProblemType");

  LNT_TRY(check_type(type, err));
  LNT_TRY(check_sizes(fields->sizes, type, is_map, err));
  if (type->is_gemm)
    LNT_TRY(append_leading_dimensions(entry, type, err));
  for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
    lnt_tensile_pad *pads = entry->pads[input];
    const int count = type->zero_pad[input].count;
    for (int i = 0; i < count; i++)
      pads[i] = type->zero_pad[input].entries[i];
    entry->exact.zero_pad[input] = (lnt_tensile_pads){pads, count};
    LNT_TRY(fill_pads(pads, count, fields->pad_start[input], false, input, err));
    LNT_TRY(fill_pads(pads, count, fields->pad_end[input], true, input, err));
  }
  return is_map ? lnt_tensile_check_pads_given(entry->exact.zero_pad, err) : LNT_OK;
}

static lnt_status create(lnt_tensile_exact **out, const lnt_tensile_fields *fields,
                         const lnt_tensile_type *type, bool is_map, lnt_error *err) {
  lnt_tensile_entry *entry = malloc(sizeof *entry);
  LNT_TRY(lnt_check_allocated(entry, "an Exact entry", err));
  const lnt_status status = lnt_tensile_resolve(entry, fields, type, is_map, err);
  if (status == LNT_OK)
    *out = &entry->exact;
  else
    free(entry);
  return status;
}

lnt_status lnt_tensile_exact_list(lnt_tensile_exact **out, lnt_tensile_list sizes,
                                  const lnt_tensile_type *type, lnt_error *err) {
  const lnt_tensile_fields fields = {.size = sizeof fields, .sizes = sizes};
  return create(out, &fields, type, false, err);
}

lnt_status lnt_tensile_exact_dict(lnt_tensile_exact **out, const lnt_tensile_fields *fields,
                                  const lnt_tensile_type *type, lnt_error *err) {
  return create(out, fields, type, true, err);
}

void lnt_tensile_exact_free(lnt_tensile_exact *exact) { free(exact); }
