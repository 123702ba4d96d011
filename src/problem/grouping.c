/* Sorts an einsum's indices into M, N, K and the batch, and regroups each operand by them. */
#include "problem/contraction.h"

#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t extent_of(const lnt_contraction *contraction, char letter) {
  return contraction->extents[(unsigned char)letter];
}

/* Clears the contraction, and takes the types and layouts of a, b, out and c. */
static lnt_status take_operands(lnt_contraction *contraction, const lnt_operand *const operands[4],
                                lnt_error *err) {
  /* The pads are half of its bytes, and touching a page costs more than all the rest. */
  memset(contraction, 0, offsetof(lnt_contraction, grouped.inputs));
  for (int role = LNT_OPERAND_A; role <= LNT_OPERAND_B; role++)
    memset(&contraction->grouped.inputs[role], 0, offsetof(lnt_input_rules, pads));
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
static lnt_status check_extents(const lnt_contraction *contraction, int role, lnt_error *err) {
  const char *letters = contraction->letters[role];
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

/* ---- Choosing the groups ---- */

/* How far the first step of an index moves in an operand's inner layout. */
static int64_t first_stride(const lnt_contraction *contraction, int role, char letter) {
  const lnt_layout *layout = &contraction->layouts[role].inner;
  const char *letters = contraction->letters[role];
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_nesting_whole(&layout->nesting, layout->leaves));
  const lnt_part mode = modes.at[strchr(letters, letter) - letters];
  for (int leaf = mode.first; leaf < mode.end; leaf++)
    if (layout->extent[leaf] != 1)
      return llabs(layout->stride[leaf]);
  return 0;
}

/* An operand that broadcasts along an index counts as lacking it. */
static bool has(const lnt_contraction *contraction, int role, char letter) {
  const char *letters = contraction->letters[role], *at = strchr(letters, letter);
  return at && lnt_mode_size(&contraction->layouts[role].inner, (int)(at - letters)) ==
                   extent_of(contraction, letter);
}

static lnt_index_group group_of(const lnt_contraction *contraction, char letter) {
  if (!has(contraction, LNT_OPERAND_OUT, letter))
    return LNT_GROUP_K;
  if (!has(contraction, LNT_OPERAND_B, letter))
    return LNT_GROUP_M;
  return has(contraction, LNT_OPERAND_A, letter) ? LNT_GROUP_BATCH : LNT_GROUP_N;
}

/* Appends each index of an operand that no group has yet to its own, by rising stride. out
 * goes first, and leaves only K to the inputs. */
static void sort_into_groups(lnt_contraction *contraction, int role) {
  const size_t summed = strlen(contraction->groups[LNT_GROUP_K]);
  for (const char *letter = contraction->letters[role]; *letter; letter++) {
    char *members = contraction->groups[group_of(contraction, *letter)];
    if (strchr(members, *letter) || !has(contraction, role, *letter))
      continue;
    const int64_t stride = first_stride(contraction, role, *letter);
    size_t at = strlen(members);
    for (; at > summed && first_stride(contraction, role, members[at - 1]) > stride; at--)
      members[at] = members[at - 1];
    members[at] = *letter;
  }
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

lnt_status lnt_contraction_regroup(lnt_composed *out, const lnt_contraction *contraction, int role,
                                   const lnt_composed *view, lnt_error *err) {
  const char *letters = contraction->letters[role];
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

static lnt_status regroup_operand(lnt_contraction *contraction, int role, lnt_error *err) {
  return lnt_contraction_regroup(&contraction->grouped.layouts[role], contraction, role,
                                 &contraction->layouts[role], err);
}

/* Names, checks and regroups c or a side tensor. Its modes face the last of out's; those of a scale
 * of lower rank face only the ones that its input has. */
static lnt_status broadcast(lnt_contraction *contraction, int role, lnt_error *err) {
  const lnt_layout *layout = &contraction->layouts[role].inner;
  const char *all = contraction->letters[LNT_OPERAND_OUT];
  const size_t rank = lnt_layout_size(layout) == 1 ? 0 : (size_t)lnt_layout_rank(layout);
  const bool faces_all = role == LNT_OPERAND_C || role == LNT_OPERAND_BIAS || rank >= strlen(all);
  const int input = role == LNT_OPERAND_SCALE_A ? LNT_OPERAND_A : LNT_OPERAND_B;
  lnt_letters faced = {0};
  size_t count = 0;
  for (const char *letter = all; *letter; letter++)
    if (faces_all || strchr(contraction->letters[input], *letter))
      faced[count++] = *letter;
  const size_t own = rank < count ? rank : count;
  memcpy(contraction->letters[role], faced + count - own, own + 1);
  LNT_TRY(check_extents(contraction, role, err));
  return regroup_operand(contraction, role, err);
}

/* ---- The contraction ---- */

lnt_status lnt_contraction_init(lnt_contraction *contraction, const char *text,
                                const lnt_operand *const operands[4], const char *const *groups,
                                lnt_error *err) {
  LNT_TRY(take_operands(contraction, operands, err));
  lnt_composed *layouts = contraction->layouts;
  const lnt_layout *const inputs[] = {&layouts[LNT_OPERAND_A].inner, &layouts[LNT_OPERAND_B].inner};
  lnt_einsum einsum = {0};
  LNT_TRY(lnt_einsum_parse(&einsum, text, inputs, operands[LNT_OPERAND_B] ? 2 : 1, err));
  memcpy(contraction->letters, einsum.inputs, 2 * sizeof(lnt_letters));
  memcpy(contraction->letters[LNT_OPERAND_OUT], einsum.output, sizeof einsum.output);
  memcpy(contraction->extents, einsum.extents, sizeof einsum.extents);
  if (!operands[LNT_OPERAND_OUT] || !operands[LNT_OPERAND_OUT]->layout)
    LNT_TRY(infer_out_layout(contraction, err));
  if (!operands[LNT_OPERAND_C])
    lnt_composed_copy(&layouts[LNT_OPERAND_C], &layouts[LNT_OPERAND_OUT]);
  LNT_TRY(check_extents(contraction, LNT_OPERAND_OUT, err));

  static const int roles[] = {LNT_OPERAND_OUT, LNT_OPERAND_A, LNT_OPERAND_B};
  for (int i = 0; !groups && i < 3; i++)
    sort_into_groups(contraction, roles[i]);
  lnt_grouped *grouped = &contraction->grouped;
  int64_t *const sizes[] = {&grouped->m, &grouped->n, &grouped->k, &grouped->batch};
  for (int group = 0; group < LNT_GROUP_COUNT; group++) {
    if (groups)
      snprintf(contraction->groups[group], sizeof(lnt_letters), "%s", groups[group]);
    LNT_TRY(size_of(sizes[group], contraction, contraction->groups[group], err));
  }
  for (int role = 0; role <= LNT_OPERAND_OUT; role++)
    LNT_TRY(regroup_operand(contraction, role, err));
  LNT_TRY(broadcast(contraction, LNT_OPERAND_C, err));
  return lnt_contraction_settle_types(contraction, err);
}

lnt_status lnt_contraction_fuse(lnt_contraction *contraction,
                                const lnt_operand *const operands[LNT_OPERAND_COUNT],
                                lnt_activation activation, lnt_error *err) {
  for (int role = LNT_OPERAND_SCALE_A; role < LNT_OPERAND_COUNT; role++) {
    if (!operands[role] || contraction->grouped.present[role])
      continue;
    contraction->grouped.present[role] = true;
    contraction->grouped.types[role] = operands[role]->type;
    lnt_composed_copy(&contraction->layouts[role], operands[role]->layout);
    LNT_TRY(broadcast(contraction, role, err));
  }
  contraction->grouped.activation = activation;
  return lnt_contraction_settle_types(contraction, err);
}
