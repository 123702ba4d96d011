#include "problem/contraction.h"

#include "algebra/error.h"
#include "problem/types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const lnt_operand_names[LNT_OPERAND_COUNT] = {"a", "b", "out", "c"};

static const char *letters_of(const lnt_contraction *contraction, int role) {
  return contraction->einsum.indices[role == LNT_OPERAND_C ? LNT_OPERAND_OUT : role];
}

static int64_t extent_of(const lnt_contraction *contraction, char letter) {
  return contraction->extents[(unsigned char)letter];
}

/* ---- Types ---- */

static lnt_type scalar_type(const lnt_type types[LNT_OPERAND_COUNT]) {
  bool all_integers = true, any_complex = false, single = true;
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    all_integers &= lnt_type_kind(types[role]) == LNT_KIND_INTEGER;
    any_complex |= lnt_type_kind(types[role]) == LNT_KIND_COMPLEX;
    single &= lnt_traits(types[role])->digits <= lnt_traits(LNT_F32)->digits;
  }
  /* A sum of integer products soon passes the 24 bits that an f32 holds exactly. */
  if (lnt_type_kind(types[LNT_OPERAND_A]) == LNT_KIND_INTEGER &&
      lnt_type_kind(types[LNT_OPERAND_B]) == LNT_KIND_INTEGER)
    single = false;
  if (any_complex)
    return single ? LNT_C64 : LNT_C128;
  return all_integers ? LNT_I64 : single ? LNT_F32 : LNT_F64;
}

static lnt_status settle_types(lnt_grouped *grouped, const lnt_operand *const *operands,
                               lnt_error *err) {
  lnt_type *types = grouped->types;
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    if (!operands[role])
      types[role] = role == LNT_OPERAND_C
                        ? types[LNT_OPERAND_OUT]
                        : lnt_type_promote(types[LNT_OPERAND_A], types[LNT_OPERAND_B]);
    else if ((unsigned)operands[role]->type < LNT_TYPE_COUNT)
      types[role] = operands[role]->type;
    else
      return LNT_FAIL(err, LNT_EINVALID, "the type of %s is not an lnt_type",
                      lnt_operand_names[role]);
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    LNT_TRY(lnt_type_check_conversion("out", types[LNT_OPERAND_OUT], lnt_operand_names[role],
                                      types[role], err));
  grouped->scalar_type = scalar_type(types);
  return LNT_OK;
}

/* ---- Extents ---- */

static lnt_status check_rank(const lnt_composed *layout, const char *letters, const char *name,
                             lnt_error *err) {
  const int count = (int)strlen(letters), rank = lnt_layout_rank(&layout->inner);
  if (lnt_layout_axes(&layout->inner) > 0)
    return LNT_FAIL(err, LNT_EINVALID, "%s has the coordinate layout %s, which gives no offsets",
                    name, lnt_composed_brief(layout).text);
  if (count == 0 && lnt_layout_size(&layout->inner) != 1)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has no indices, so its layout must have size 1, not %s",
                    name, lnt_composed_brief(layout).text);
  if (count > 0 && count != rank)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has the indices \"%s\", but its layout %s has rank %d",
                    name, letters, lnt_composed_brief(layout).text, rank);
  return LNT_OK;
}

/* Records the extent of each index that is new, and checks the others. */
static lnt_status read_extents(lnt_contraction *contraction, int role, lnt_error *err) {
  const char *letters = letters_of(contraction, role);
  const lnt_composed *layout = &contraction->layouts[role];
  LNT_TRY(check_rank(layout, letters, lnt_operand_names[role], err));
  for (int i = 0; letters[i]; i++) {
    lnt_layout mode;
    LNT_TRY(lnt_layout_mode(&mode, &layout->inner, i, err));
    const int64_t extent = lnt_layout_size(&mode), known = extent_of(contraction, letters[i]);
    if (known >= 0 && known != extent)
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "index %c has extent %" PRId64 " in %s but %" PRId64 " in %s%s", letters[i],
                      known, strchr(letters_of(contraction, LNT_OPERAND_A), letters[i]) ? "a" : "b",
                      extent, lnt_operand_names[role],
                      known == 1 || extent == 1
                          ? "; extent 1 is not broadcast: use the full extent and a stride of 0"
                          : "");
    contraction->extents[(unsigned char)letters[i]] = extent;
  }
  return LNT_OK;
}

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
  const char *letters = letters_of(contraction, LNT_OPERAND_OUT);
  const int rank = (int)strlen(letters);
  int64_t size, extents[LNT_MAX_EINSUM_INDICES] = {0};
  LNT_TRY(size_of(&size, contraction, letters, err));
  for (int i = 0; i < rank; i++)
    extents[i] = extent_of(contraction, letters[i]);

  lnt_layout layout;
  if (rank == 0) {
    LNT_TRY(lnt_layout_flat(&layout, 0, NULL, NULL, err));
  } else {
    lnt_tuple shape, stride;
    LNT_TRY(lnt_tuple_flat(&shape, rank, extents, err));
    LNT_TRY(lnt_compact_row_major(&stride, &shape, 1, err));
    LNT_TRY(lnt_layout_make(&layout, &shape, &stride, err));
  }
  lnt_composed_from_layout(&contraction->layouts[LNT_OPERAND_OUT], &layout);
  return LNT_OK;
}

/* ---- Groups ---- */

/* How far the first step of an index moves in an operand's inner layout. */
static int64_t first_stride(const lnt_contraction *contraction, int role, char letter) {
  const char *letters = letters_of(contraction, role);
  const lnt_layout *layout = &contraction->layouts[role].inner;
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_nesting_whole(&layout->nesting, layout->leaves));
  const lnt_part mode = modes.at[strchr(letters, letter) - letters];
  for (int leaf = mode.first; leaf < mode.end; leaf++)
    if (layout->extent[leaf] != 1)
      return llabs(layout->stride[leaf]);
  return 0;
}

static lnt_index_group group_of(const lnt_contraction *contraction, char letter) {
  if (!strchr(letters_of(contraction, LNT_OPERAND_OUT), letter))
    return LNT_GROUP_K;
  if (!strchr(letters_of(contraction, LNT_OPERAND_B), letter))
    return LNT_GROUP_M;
  return strchr(letters_of(contraction, LNT_OPERAND_A), letter) ? LNT_GROUP_BATCH : LNT_GROUP_N;
}

/* Appends the group's indices that an operand has and the group still lacks, by rising stride. */
static void gather_group(lnt_contraction *contraction, lnt_index_group group, int role) {
  char *members = contraction->groups[group];
  const size_t first = strlen(members);
  for (const char *letter = letters_of(contraction, role); *letter; letter++) {
    if (group_of(contraction, *letter) != group || strchr(members, *letter))
      continue;
    const int64_t stride = first_stride(contraction, role, *letter);
    size_t at = strlen(members);
    for (; at > first && first_stride(contraction, role, members[at - 1]) > stride; at--)
      members[at] = members[at - 1];
    members[at] = *letter;
  }
}

/* The layout from a group's index to the operand's 1-D index. An index that the operand lacks
 * moves nowhere, and one that it repeats moves along all those modes at once. */
static lnt_status group_coordinates(lnt_layout *out, const lnt_contraction *contraction, int role,
                                    lnt_index_group group, lnt_error *err) {
  int64_t extents[LNT_MAX_EINSUM_INDICES] = {0}, strides[LNT_MAX_EINSUM_INDICES] = {0};
  int count = 0;
  for (const char *member = contraction->groups[group]; *member; member++, count++) {
    extents[count] = extent_of(contraction, *member);
    int64_t step = 1;
    for (const char *letter = letters_of(contraction, role); *letter; letter++) {
      if (*letter == *member && extents[count] > 1)
        strides[count] += step;
      step *= extent_of(contraction, *letter);
    }
  }
  LNT_TRY(lnt_layout_flat(out, count, extents, strides, err));
  return lnt_layout_coalesce(out, out, err);
}

/* Composes each mode's coordinates with the operand. Groups use different modes of the operand, so
 * their offsets add. Fails for a diagonal of modes that are split differently. */
static lnt_status compose_modes(lnt_layout *out, const lnt_layout *operand,
                                const lnt_layout *const coordinates[3]) {
  lnt_layout modes[3];
  for (int i = 0; i < 3; i++) {
    lnt_tiler tiler;
    lnt_tiler_from_layout(&tiler, coordinates[i]);
    LNT_TRY(lnt_composition(&modes[i], operand, &tiler, NULL));
    LNT_TRY(lnt_layout_coalesce(&modes[i], &modes[i], NULL));
  }
  return lnt_layout_concat(out, (const lnt_layout *[]){&modes[0], &modes[1], &modes[2]}, 3, NULL);
}

static lnt_status group_operand(lnt_contraction *contraction, int role, lnt_error *err) {
  const lnt_index_group groups[3] = {role == LNT_OPERAND_B ? LNT_GROUP_N : LNT_GROUP_M,
                                     role >= LNT_OPERAND_OUT ? LNT_GROUP_N : LNT_GROUP_K,
                                     LNT_GROUP_BATCH};
  lnt_layout modes[3], whole, inner;
  const lnt_layout *const coordinates[3] = {&modes[0], &modes[1], &modes[2]};
  for (int i = 0; i < 3; i++)
    LNT_TRY(group_coordinates(&modes[i], contraction, role, groups[i], err));
  LNT_TRY(lnt_layout_concat(&whole, coordinates, 3, err));

  const lnt_composed *operand = &contraction->layouts[role];
  lnt_composed *grouped = &contraction->grouped.layouts[role];
  lnt_composed_from_layout(grouped, &whole);
  if (lnt_layout_size(&whole) == 0)
    return LNT_OK; /* It reaches no element, so only its extents matter. */
  if (compose_modes(&inner, &operand->inner, coordinates) == LNT_OK)
    return lnt_composed_with_inner(grouped, operand, &inner, err);
  return lnt_composed_make(grouped, operand, 0, grouped, err);
}

static lnt_status analyse(lnt_contraction *contraction, const char *einsum,
                          const lnt_operand *const *operands, lnt_error *err) {
  lnt_grouped *grouped = &contraction->grouped;
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    if (operands[role] ? !operands[role]->layout && role != LNT_OPERAND_OUT
                       : role < LNT_OPERAND_OUT)
      return LNT_FAIL(err, LNT_EINVALID, "%s needs a layout", lnt_operand_names[role]);
  LNT_TRY(lnt_einsum_parse(&contraction->einsum, einsum, err));
  LNT_TRY(settle_types(grouped, operands, err));

  for (int letter = 0; letter <= 'z'; letter++)
    contraction->extents[letter] = -1;
  for (int role = 0; role < LNT_OPERAND_COUNT; role++) {
    if (operands[role] && operands[role]->layout)
      lnt_composed_copy(&contraction->layouts[role], operands[role]->layout);
    else if (role == LNT_OPERAND_OUT)
      LNT_TRY(infer_out_layout(contraction, err));
    else
      lnt_composed_copy(&contraction->layouts[role], &contraction->layouts[LNT_OPERAND_OUT]);
    LNT_TRY(read_extents(contraction, role, err));
  }

  memset(contraction->groups, 0, sizeof contraction->groups);
  gather_group(contraction, LNT_GROUP_M, LNT_OPERAND_OUT);
  gather_group(contraction, LNT_GROUP_N, LNT_OPERAND_OUT);
  gather_group(contraction, LNT_GROUP_BATCH, LNT_OPERAND_OUT);
  gather_group(contraction, LNT_GROUP_K, LNT_OPERAND_A);
  gather_group(contraction, LNT_GROUP_K, LNT_OPERAND_B);
  LNT_TRY(size_of(&grouped->m, contraction, contraction->groups[LNT_GROUP_M], err));
  LNT_TRY(size_of(&grouped->n, contraction, contraction->groups[LNT_GROUP_N], err));
  LNT_TRY(size_of(&grouped->k, contraction, contraction->groups[LNT_GROUP_K], err));
  LNT_TRY(size_of(&grouped->batch, contraction, contraction->groups[LNT_GROUP_BATCH], err));
  for (int role = 0; role < LNT_OPERAND_COUNT; role++)
    LNT_TRY(group_operand(contraction, role, err));
  return LNT_OK;
}

lnt_status lnt_contraction_init(lnt_contraction *contraction, const char *einsum,
                                const lnt_operand *const operands[LNT_OPERAND_COUNT],
                                lnt_error *err) {
  const lnt_status status = analyse(contraction, einsum, operands, err);
  if (status != LNT_OK && err)
    lnt_error_set(err, status, "einsum \"%.80s%s\": %s", einsum,
                  strnlen(einsum, 81) > 80 ? "..." : "", err->message);
  return status;
}

/* ---- The public handle ---- */

lnt_status lnt_contraction_create(lnt_contraction **result, const char *einsum,
                                  const lnt_operand *a, const lnt_operand *b,
                                  const lnt_operand *out, const lnt_operand *c, lnt_error *err) {
  lnt_contraction *contraction = malloc(sizeof *contraction);
  if (!contraction)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory for a contraction");
  const lnt_status status =
      lnt_contraction_init(contraction, einsum, (const lnt_operand *[]){a, b, out, c}, err);
  if (status == LNT_OK)
    *result = contraction;
  else
    free(contraction);
  return status;
}

void lnt_contraction_destroy(lnt_contraction *contraction) { free(contraction); }

int64_t lnt_contraction_size(const lnt_contraction *contraction, lnt_index_group group) {
  const lnt_grouped *grouped = &contraction->grouped;
  const int64_t sizes[LNT_GROUP_COUNT] = {grouped->m, grouped->n, grouped->k, grouped->batch};
  return sizes[group];
}

lnt_type lnt_contraction_scalar_type(const lnt_contraction *contraction) {
  return contraction->grouped.scalar_type;
}

const char *lnt_contraction_indices(const lnt_contraction *contraction, lnt_index_group group) {
  return contraction->groups[group];
}

lnt_operand lnt_contraction_operand(const lnt_contraction *contraction, lnt_operand_role role) {
  return (lnt_operand){contraction->grouped.types[role], &contraction->layouts[role]};
}

const lnt_composed *lnt_contraction_grouped(const lnt_contraction *contraction,
                                            lnt_operand_role role) {
  return &contraction->grouped.layouts[role];
}
