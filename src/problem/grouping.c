#include "problem/grouping.h"

#include "support/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t extent_of(const lnt_contraction *contraction, char letter) {
  return contraction->extents[(unsigned char)letter];
}

lnt_status lnt_grouping_begin(lnt_contraction *contraction, const lnt_operand *const operands[4],
                              lnt_error *err) {
  /* The pads are half of its bytes, and touching a page costs more than all the rest. */
  memset(contraction, 0, offsetof(lnt_contraction, grouped.inputs));
  for (int role = LNT_OPERAND_A; role <= LNT_OPERAND_B; role++)
    memset(&contraction->grouped.inputs[role], 0, offsetof(lnt_input_rules, pads));
  for (int letter = 0; letter <= 'z'; letter++)
    contraction->extents[letter] = -1;
  lnt_layout one;
  LNT_TRY(lnt_layout_flat(&one, 0, NULL, NULL, err));
  for (int role = 0; role <= LNT_OPERAND_C; role++) {
    const lnt_operand *operand = operands[role];
    lnt_composed_from_layout(&contraction->layouts[role], &one);
    if (operand ? !operand->layout && role != LNT_OPERAND_OUT : role == LNT_OPERAND_A)
      return LNT_FAIL(err, LNT_EINVALID, "%s needs a layout", lnt_operand_names[role]);
    if (!operand)
      continue;
    if ((unsigned)operand->type >= LNT_TYPE_COUNT)
      return LNT_FAIL(err, LNT_EINVALID, "the type of %s is not an lnt_type",
                      lnt_operand_names[role]);
    contraction->grouped.present[role] = true;
    contraction->grouped.types[role] = operand->type;
    if (operand->layout)
      lnt_composed_copy(&contraction->layouts[role], operand->layout);
  }
  contraction->infers_type = !operands[LNT_OPERAND_OUT];
  contraction->grouped.present[LNT_OPERAND_OUT] = true;
  return LNT_OK;
}

/* ---- Extents ---- */

/* The product of the indices' extents. Those that are not 0 must have a product that fits. */
static lnt_status size_of(int64_t *out, const lnt_contraction *contraction, const char *letters,
                          lnt_error *err) {
  int64_t product = 1;
  bool is_empty = false;
  for (const char *letter = letters; *letter; letter++) {
    const int64_t extent = extent_of(contraction, *letter);
    is_empty |= extent == 0;
    if (extent > 0 && __builtin_mul_overflow(product, extent, &product))
      return LNT_FAIL(err, LNT_EOVERFLOW,
                      "the product of the extents of \"%s\" does not fit 64 bits", letters);
  }
  *out = is_empty ? 0 : product;
  return LNT_OK;
}

static lnt_status infer_out_layout(lnt_contraction *contraction, lnt_error *err) {
  const char *letters = contraction->letters[LNT_OPERAND_OUT];
  const int rank = (int)strlen(letters);
  int64_t size, extents[LNT_MAX_EINSUM_INDICES] = {0};
  LNT_TRY(size_of(&size, contraction, letters, err));
  if (rank == 0)
    return LNT_OK;
  for (int i = 0; i < rank; i++)
    extents[i] = extent_of(contraction, letters[i]);
  lnt_tuple shape, stride;
  LNT_TRY(lnt_tuple_flat(&shape, rank, extents, err));
  LNT_TRY(lnt_compact_row_major(&stride, &shape, 1, err));
  return lnt_layout_make(&contraction->layouts[LNT_OPERAND_OUT].inner, &shape, &stride, err);
}

/* Only out must have every extent in full. */
static lnt_status check_extents(const lnt_contraction *contraction, int role, const char *letters,
                                lnt_error *err) {
  const lnt_layout *layout = &contraction->layouts[role].inner;
  LNT_TRY(lnt_check_rank(layout, letters, lnt_operand_names[role], err));
  for (int mode = 0; letters[mode]; mode++) {
    const int64_t extent = lnt_mode_size(layout, mode);
    const int64_t known = extent_of(contraction, letters[mode]);
    if (extent != known && (extent != 1 || role == LNT_OPERAND_OUT))
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "index %c has extent %" PRId64 " in the result but %" PRId64
                      " in %s, as mode %d of %s",
                      letters[mode], known, extent, lnt_operand_names[role], mode,
                      lnt_layout_brief(layout).text);
  }
  return LNT_OK;
}

lnt_status lnt_grouping_results(lnt_contraction *contraction, const lnt_operand *const operands[4],
                                lnt_error *err) {
  if (!operands[LNT_OPERAND_OUT] || !operands[LNT_OPERAND_OUT]->layout)
    LNT_TRY(infer_out_layout(contraction, err));
  if (!operands[LNT_OPERAND_C])
    lnt_composed_copy(&contraction->layouts[LNT_OPERAND_C], &contraction->layouts[LNT_OPERAND_OUT]);
  return check_extents(contraction, LNT_OPERAND_OUT, contraction->letters[LNT_OPERAND_OUT], err);
}

/* ---- Choosing the groups ---- */

/* How far the first step of an index moves in a view's inner layout. */
static int64_t first_stride(const lnt_layout *layout, const char *letters, char letter) {
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_nesting_whole(&layout->nesting, layout->leaves));
  const lnt_part mode = modes.at[strchr(letters, letter) - letters];
  for (int leaf = mode.first; leaf < mode.end; leaf++)
    if (layout->extent[leaf] != 1)
      return llabs(layout->stride[leaf]);
  return 0;
}

/* An operand that broadcasts along an index counts as lacking it. */
static bool has(const lnt_contraction *contraction, const lnt_composed views[3], int role,
                char letter) {
  const char *letters = contraction->letters[role], *at = strchr(letters, letter);
  return at &&
         lnt_mode_size(&views[role].inner, (int)(at - letters)) == extent_of(contraction, letter);
}

static lnt_index_group group_of(const lnt_contraction *contraction, const lnt_composed views[3],
                                char letter) {
  if (!has(contraction, views, LNT_OPERAND_OUT, letter))
    return LNT_GROUP_K;
  if (!has(contraction, views, LNT_OPERAND_B, letter))
    return LNT_GROUP_M;
  return has(contraction, views, LNT_OPERAND_A, letter) ? LNT_GROUP_BATCH : LNT_GROUP_N;
}

/* Appends the group's indices that an operand has and the group still lacks, by rising stride. */
static void gather_group(lnt_contraction *contraction, const lnt_composed views[3],
                         lnt_index_group group, int role) {
  char *members = contraction->groups[group];
  const char *letters = contraction->letters[role];
  const size_t first = strlen(members);
  for (const char *letter = letters; *letter; letter++) {
    if (strchr(members, *letter) || !has(contraction, views, role, *letter) ||
        group_of(contraction, views, *letter) != group)
      continue;
    const int64_t stride = first_stride(&views[role].inner, letters, *letter);
    size_t at = strlen(members);
    for (; at > first && first_stride(&views[role].inner, letters, members[at - 1]) > stride; at--)
      members[at] = members[at - 1];
    members[at] = *letter;
  }
}

void lnt_grouping_choose(lnt_contraction *contraction, const lnt_composed views[3]) {
  gather_group(contraction, views, LNT_GROUP_M, LNT_OPERAND_OUT);
  gather_group(contraction, views, LNT_GROUP_N, LNT_OPERAND_OUT);
  gather_group(contraction, views, LNT_GROUP_BATCH, LNT_OPERAND_OUT);
  gather_group(contraction, views, LNT_GROUP_K, LNT_OPERAND_A);
  gather_group(contraction, views, LNT_GROUP_K, LNT_OPERAND_B);
}

/* ---- Regrouping ---- */

/* The layout from a group's index to the view's 1-D index. An index that the view lacks moves
 * nowhere, and one that it repeats moves along all those modes at once. */
static lnt_status group_coordinates(lnt_layout *out, const lnt_contraction *contraction,
                                    lnt_index_group group, const char *letters,
                                    const lnt_layout *view, lnt_error *err) {
  int64_t extents[LNT_MAX_EINSUM_INDICES] = {0}, strides[LNT_MAX_EINSUM_INDICES] = {0};
  int count = 0;
  for (const char *member = contraction->groups[group]; *member; member++, count++) {
    extents[count] = extent_of(contraction, *member);
    int64_t step = 1;
    for (int mode = 0; letters[mode]; mode++) {
      const int64_t size = lnt_mode_size(view, mode);
      if (letters[mode] == *member && size > 1)
        strides[count] += step;
      step *= size;
    }
  }
  LNT_TRY(lnt_layout_flat(out, count, extents, strides, err));
  return lnt_layout_coalesce(out, out, err);
}

/* Composes each mode's coordinates with the view. Groups use different modes of the view, so their
 * offsets add. Fails for a diagonal of modes that are split differently. */
static lnt_status compose_modes(lnt_layout *out, const lnt_layout *view,
                                const lnt_layout *const coordinates[3]) {
  lnt_layout modes[3];
  for (int i = 0; i < 3; i++) {
    lnt_tiler tiler;
    lnt_tiler_from_layout(&tiler, coordinates[i]);
    LNT_TRY(lnt_composition(&modes[i], view, &tiler, NULL));
    LNT_TRY(lnt_layout_coalesce(&modes[i], &modes[i], NULL));
  }
  return lnt_layout_concat(out, (const lnt_layout *[]){&modes[0], &modes[1], &modes[2]}, 3, NULL);
}

lnt_status lnt_grouping_apply(lnt_composed *out, const lnt_contraction *contraction, int role,
                              const char *letters, const lnt_composed *view, lnt_error *err) {
  const lnt_index_group groups[3] = {role == LNT_OPERAND_B ? LNT_GROUP_N : LNT_GROUP_M,
                                     role >= LNT_OPERAND_OUT ? LNT_GROUP_N : LNT_GROUP_K,
                                     LNT_GROUP_BATCH};
  lnt_layout modes[3], whole, inner;
  const lnt_layout *const coordinates[3] = {&modes[0], &modes[1], &modes[2]};
  for (int i = 0; i < 3; i++)
    LNT_TRY(group_coordinates(&modes[i], contraction, groups[i], letters, &view->inner, err));
  LNT_TRY(lnt_layout_concat(&whole, coordinates, 3, err));

  lnt_composed_from_layout(out, &whole);
  if (lnt_layout_size(&whole) == 0)
    return LNT_OK; /* It reaches no element, so only its extents matter. */
  if (compose_modes(&inner, &view->inner, coordinates) == LNT_OK)
    return lnt_composed_with_inner(out, view, &inner, err);
  return lnt_composed_make(out, view, 0, out, err);
}

lnt_status lnt_grouping_broadcast(lnt_contraction *contraction, int role, const char *letters,
                                  lnt_error *err) {
  const lnt_composed *layout = &contraction->layouts[role];
  const int spare = (int)strlen(letters) - lnt_layout_rank(&layout->inner);
  const char *own = lnt_layout_size(&layout->inner) == 1 ? "" : letters + (spare > 0 ? spare : 0);
  LNT_TRY(check_extents(contraction, role, own, err));
  memcpy(contraction->letters[role], own, strlen(own) + 1);
  return lnt_grouping_apply(&contraction->grouped.layouts[role], contraction, role, own, layout,
                            err);
}

lnt_status lnt_grouping_finish(lnt_contraction *contraction, const lnt_composed views[2],
                               lnt_error *err) {
  lnt_grouped *grouped = &contraction->grouped;
  LNT_TRY(size_of(&grouped->m, contraction, contraction->groups[LNT_GROUP_M], err));
  LNT_TRY(size_of(&grouped->n, contraction, contraction->groups[LNT_GROUP_N], err));
  LNT_TRY(size_of(&grouped->k, contraction, contraction->groups[LNT_GROUP_K], err));
  LNT_TRY(size_of(&grouped->batch, contraction, contraction->groups[LNT_GROUP_BATCH], err));
  for (int role = 0; role <= LNT_OPERAND_OUT; role++)
    LNT_TRY(lnt_grouping_apply(
        &grouped->layouts[role], contraction, role, contraction->letters[role],
        role < LNT_OPERAND_OUT ? &views[role] : &contraction->layouts[role], err));
  LNT_TRY(lnt_grouping_broadcast(contraction, LNT_OPERAND_C, contraction->letters[LNT_OPERAND_OUT],
                                 err));
  return lnt_grouping_settle_types(contraction, err);
}

/* ---- Views by strides ---- */

lnt_status lnt_grouping_view(lnt_composed *out, const lnt_contraction *contraction, int role,
                             const int64_t *strides, lnt_error *err) {
  int64_t extents[LNT_MAX_EINSUM_INDICES] = {0};
  int rank = 0;
  for (const char *letter = contraction->letters[role]; *letter; letter++)
    extents[rank++] = extent_of(contraction, *letter);
  out->stages = 0;
  return lnt_layout_flat(&out->inner, rank, extents, strides, err);
}

static bool fits(__int128 value) { return value > INT64_MIN && value <= INT64_MAX; }

lnt_status lnt_grouping_shift(lnt_composed *view, __int128 offset, lnt_error *err) {
  if (!fits(offset))
    return LNT_FAIL(err, LNT_EOVERFLOW, "an operand's first offset does not fit 64 bits");
  return offset == 0 ? LNT_OK
                     : lnt_composed_swizzled(view, (lnt_swizzle){0}, (int64_t)offset, view, err);
}

lnt_status lnt_grouping_pad(lnt_contraction *contraction, int role, const int64_t *strides,
                            __int128 low, __int128 high, lnt_error *err) {
  lnt_composed position;
  int64_t lowest, highest;
  LNT_TRY(lnt_grouping_view(&position, contraction, role, strides, err));
  LNT_TRY(lnt_composed_range(&position, &lowest, &highest, err));
  if (highest < lowest || (lowest >= low && highest < high))
    return LNT_OK;
  if (!fits(low) || !fits(high))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the padding of %s does not fit 64 bits",
                    lnt_operand_names[role]);
  lnt_input_rules *rules = &contraction->grouped.inputs[role];
  lnt_padding *pad = &rules->pads[rules->pad_count++];
  pad->low = (int64_t)low;
  pad->high = (int64_t)(high > low ? high : low);
  return lnt_grouping_apply(&pad->position, contraction, role, contraction->letters[role],
                            &position, err);
}
