/* The operations that take a tiler: composition, division and product, and their regroupings. */
#include "algebra/internal.h"

/* An operation on two layouts, which a tiler applies mode by mode. */
typedef struct operation {
  lnt_status (*add)(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b, lnt_error *err);
  bool keeps_rest;     /* Whether modes beyond the tiler stay. If so, the integer 1 means 1:0. */
  bool free_is_second; /* Whether regrouping puts a mode under `_` in Y rather than in X. */
} operation;

typedef enum grouping { LOGICAL, ZIPPED, TILED, FLAT } grouping;

/* Where the copies of b start, if they are to cover the indices of a. */
static lnt_status place_tiles(lnt_layout *rest, const lnt_layout *a, const lnt_layout *b,
                              lnt_error *err) {
  lnt_layout flat;
  int64_t gap;
  LNT_TRY(lnt_layout_coalesce(&flat, a, err));
  LNT_TRY(lnt_complement_to(rest, &gap, b, flat.extent, flat.leaves, err));
  if (gap < lnt_layout_size(&flat))
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "copies of the tile %s leave holes, so they do not cover the %" PRId64
                    " indices: the first hole is at index %" PRId64,
                    lnt_layout_brief(b).text, lnt_layout_size(&flat), gap);
  return LNT_OK;
}

/* The same for a coordinate layout b, in the entry of its values that indexes a. Each axis covers
 * its own mode, and a mode with no axis has a tile at every index. */
static lnt_status add_places(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                             lnt_basis entry, lnt_error *err) {
  const int first = draft->leaves, axis = lnt_layout_find_axis(b, entry);
  lnt_layout part, rest;
  if (!lnt_layout_nests_at(b, entry)) {
    LNT_TRY(axis < 0 ? lnt_layout_leaf(&part, 1, 0, err) : lnt_layout_axis(&part, b, axis, err));
    LNT_TRY(place_tiles(&rest, a, &part, err));
    for (int leaf = 0; leaf < rest.leaves; leaf++)
      lnt_draft_push(draft, rest.extent[leaf], rest.stride[leaf], entry);
    lnt_draft_pack(draft, first);
    lnt_draft_add_axis(draft, entry);
    return LNT_OK;
  }
  const int rank = lnt_layout_rank(a);
  if (rank > LNT_MAX_AXES)
    return LNT_FAIL(err, LNT_ELIMIT, "%d modes pass the limit of %d axes", rank, LNT_MAX_AXES);
  for (int mode = 0; mode < rank; mode++) {
    LNT_TRY(lnt_layout_mode(&part, a, mode, err));
    LNT_TRY_IN(add_places(draft, &part, b, lnt_basis_entry(entry, mode), err), err, "mode %d",
               mode);
  }
  lnt_draft_wrap(draft, first);
  return LNT_OK;
}

static lnt_status add_divide(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                             lnt_error *err) {
  lnt_layout rest, both;
  if (b->axes == 0) {
    LNT_TRY(place_tiles(&rest, a, b, err));
  } else {
    rest.leaves = 0;
    LNT_TRY(add_places(&rest, a, b, 0, err));
    LNT_TRY(lnt_draft_finish(&rest, &rest, err));
  }
  LNT_TRY(lnt_layout_concat(&both, (const lnt_layout *[]){b, &rest}, 2, err));
  const lnt_status status = LNT_IN(lnt_draft_composition(draft, a, &both, err), err,
                                   "composing with (tile,rest) = %s", lnt_layout_brief(&both).text);
  if (status == LNT_EDIVIDE && err && b->axes == 0)
    lnt_error_set(err, status,
                  "%s; a by-mode tiler such as {m, n} divides each mode on its own, and lets each "
                  "overhang",
                  err->message);
  return status;
}

/* The complement keeps copies apart at its own indices. Its values at indices of both signs are
 * differences of those, which are only as safe if it has a single stride. */
static lnt_status check_copies(const lnt_layout *a, const lnt_layout *b, const lnt_layout *rest,
                               const lnt_layout *places, lnt_error *err) {
  const lnt_bounds bounds = lnt_layout_bounds(b);
  if (bounds.lowest == 0 || bounds.highest == 0 || rest->leaves == 1)
    return LNT_OK;
  lnt_layout copies;
  LNT_TRY(lnt_layout_concat(&copies, (const lnt_layout *[]){a, places}, 2, err));
  lnt_filter_zeros(&copies, &copies);
  if (lnt_layout_injective(&copies) != LNT_YES)
    return LNT_FAIL(err, LNT_EOVERLAP,
                    "with strides of both signs, the copies at %s may share an offset",
                    lnt_layout_brief(places).text);
  return LNT_OK;
}

/* Where the product puts its copies of a: the complement of a, composed with b. */
static lnt_status place_copies(lnt_layout *places, const lnt_layout *a, const lnt_layout *b,
                               lnt_error *err) {
  int64_t target;
  LNT_TRY(lnt_layout_cosize(&target, b, err));
  if (__builtin_mul_overflow(target, lnt_layout_size(a), &target))
    return LNT_FAIL(err, LNT_EOVERFLOW,
                    "the size of the first times the cosize of the second "
                    "overflows 64 bits");
  lnt_layout rest;
  LNT_TRY(lnt_complement_to(&rest, NULL, a, &target, 1, err));
  places->leaves = 0;
  LNT_TRY_IN(lnt_draft_composition(places, &rest, b, err), err,
             "composing the complement %s with %s", lnt_layout_brief(&rest).text,
             lnt_layout_brief(b).text);
  LNT_TRY(lnt_draft_finish(places, places, err));
  return check_copies(a, b, &rest, places, err);
}

static lnt_status add_product(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                              lnt_error *err) {
  lnt_layout places;
  LNT_TRY(place_copies(&places, a, b, err));
  const int first = draft->leaves;
  lnt_draft_add(draft, a);
  lnt_draft_add(draft, &places);
  lnt_draft_wrap(draft, first);
  return LNT_OK;
}

static const operation compose = {lnt_draft_composition, false, false};
static const operation divide = {add_divide, true, true};
static const operation multiply = {add_product, true, false};

static lnt_status add_by_mode(lnt_layout *draft, const operation *op, const lnt_layout *a,
                              lnt_part part, const lnt_tiler *tiler, lnt_part entry,
                              lnt_error *err) {
  if (!lnt_tiler_is_list(tiler, entry)) {
    if (tiler->entry[entry.first] == LNT_ENTRY_FREE) {
      lnt_draft_add_part(draft, a, part);
      return LNT_OK;
    }
    lnt_layout mode, b;
    lnt_layout_part(&mode, a, part);
    lnt_tiler_entry(&b, tiler, entry);
    if (op->keeps_rest && tiler->entry[entry.first] == LNT_ENTRY_INTEGER && b.extent[0] == 1)
      b.stride[0] = 0;
    return op->add(draft, &mode, &b, err);
  }
  lnt_modes parts, entries;
  lnt_part_modes(&parts, part);
  lnt_part_modes(&entries, entry);
  if (entries.count > parts.count)
    return LNT_FAIL(err, LNT_EMISMATCH, "a tiler of %d entries faces a layout of rank %d",
                    entries.count, parts.count);
  const int first = draft->leaves;
  for (int mode = 0; mode < entries.count; mode++)
    LNT_TRY_IN(add_by_mode(draft, op, a, parts.at[mode], tiler, entries.at[mode], err), err,
               "mode %d", mode);
  for (int mode = entries.count; op->keeps_rest && mode < parts.count; mode++)
    lnt_draft_add_part(draft, a, parts.at[mode]);
  lnt_draft_wrap(draft, first);
  return LNT_OK;
}

/* Adds the first halves (X) or the second halves (Y) of a logical divide or product. */
static void add_halves(lnt_layout *draft, bool second, const operation *op,
                       const lnt_layout *logical, lnt_part part, const lnt_tiler *tiler,
                       lnt_part entry) {
  lnt_modes parts;
  lnt_part_modes(&parts, part);
  if (!lnt_tiler_is_list(tiler, entry)) {
    if (tiler->entry[entry.first] != LNT_ENTRY_FREE)
      lnt_draft_add_part(draft, logical, parts.at[second]);
    else if (second == op->free_is_second)
      lnt_draft_add_part(draft, logical, part);
    else
      lnt_draft_push(draft, 1, 0, 0);
    return;
  }
  lnt_modes entries;
  lnt_part_modes(&entries, entry);
  const int first = draft->leaves;
  for (int mode = 0; mode < entries.count; mode++)
    add_halves(draft, second, op, logical, parts.at[mode], tiler, entries.at[mode]);
  for (int mode = entries.count; second && mode < parts.count; mode++)
    lnt_draft_add_part(draft, logical, parts.at[mode]);
  lnt_draft_wrap(draft, first);
}

static lnt_status apply(lnt_layout *out, const operation *op, grouping form, const lnt_layout *a,
                        const lnt_tiler *tiler, lnt_error *err) {
  const lnt_part entry = lnt_layout_whole(&tiler->entries);
  lnt_layout logical, half, draft;
  draft.leaves = 0;
  LNT_TRY(add_by_mode(&draft, op, a, lnt_layout_whole(a), tiler, entry, err));
  if (form == LOGICAL)
    return lnt_draft_finish(out, &draft, err);
  LNT_TRY(lnt_draft_finish(&logical, &draft, err));
  draft.leaves = 0;
  for (int second = 0; second <= 1; second++) {
    half.leaves = 0;
    half.nesting = (lnt_nesting){{0}, {0}};
    add_halves(&half, second, op, &logical, lnt_layout_whole(&logical), tiler, entry);
    LNT_TRY(lnt_draft_finish(&half, &half, err));
    if (form >= (second ? TILED : FLAT) && lnt_layout_rank(&half) > 1)
      lnt_draft_add_modes(&draft, &half);
    else
      lnt_draft_add(&draft, &half);
  }
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

static lnt_status apply_named(const char *name, lnt_layout *out, const operation *op, grouping form,
                              const lnt_layout *a, const lnt_tiler *b, lnt_error *err) {
  return LNT_IN(apply(out, op, form, a, b, err), err, "%s(%s, %s)", name, lnt_layout_brief(a).text,
                lnt_tiler_brief(b).text);
}

lnt_status lnt_composition(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                           lnt_error *err) {
  return apply_named("composition", out, &compose, LOGICAL, a, b, err);
}

lnt_status lnt_with_shape(lnt_layout *out, const lnt_layout *layout, const lnt_tuple *shape,
                          lnt_error *err) {
  lnt_layout indices;
  lnt_tiler tiler;
  LNT_TRY(lnt_layout_make(&indices, shape, NULL, err));
  lnt_tiler_from_layout(&tiler, &indices);
  return LNT_IN(apply(out, &compose, LOGICAL, layout, &tiler, err), err, "with_shape(%s, %s)",
                lnt_layout_brief(layout).text, lnt_tuple_brief(shape).text);
}

lnt_status lnt_logical_divide(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                              lnt_error *err) {
  return apply_named("logical_divide", out, &divide, LOGICAL, a, b, err);
}

lnt_status lnt_zipped_divide(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                             lnt_error *err) {
  return apply_named("zipped_divide", out, &divide, ZIPPED, a, b, err);
}

lnt_status lnt_tiled_divide(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                            lnt_error *err) {
  return apply_named("tiled_divide", out, &divide, TILED, a, b, err);
}

lnt_status lnt_flat_divide(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                           lnt_error *err) {
  return apply_named("flat_divide", out, &divide, FLAT, a, b, err);
}

lnt_status lnt_logical_product(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                               lnt_error *err) {
  return apply_named("logical_product", out, &multiply, LOGICAL, a, b, err);
}

lnt_status lnt_zipped_product(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                              lnt_error *err) {
  return apply_named("zipped_product", out, &multiply, ZIPPED, a, b, err);
}

lnt_status lnt_tiled_product(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                             lnt_error *err) {
  return apply_named("tiled_product", out, &multiply, TILED, a, b, err);
}

lnt_status lnt_flat_product(lnt_layout *out, const lnt_layout *a, const lnt_tiler *b,
                            lnt_error *err) {
  return apply_named("flat_product", out, &multiply, FLAT, a, b, err);
}

/* The layout as a tuple of `rank` modes, the added ones being 1:0. */
static lnt_status pad_to_rank(lnt_layout *out, const lnt_layout *layout, int rank, lnt_error *err) {
  out->leaves = 0;
  lnt_draft_add_modes(out, layout);
  for (int mode = lnt_layout_rank(layout); mode < rank; mode++)
    lnt_draft_push(out, 1, 0, 0);
  lnt_draft_wrap(out, 0);
  return lnt_draft_finish(out, out, err);
}

static lnt_status zip_product(lnt_layout *out, const lnt_layout *a, const lnt_layout *b, bool raked,
                              lnt_error *err) {
  const int rank = (int)lnt_int_max(lnt_layout_rank(a), lnt_layout_rank(b));
  lnt_layout block, grid, places, draft;
  LNT_TRY(pad_to_rank(&block, a, rank, err));
  LNT_TRY(pad_to_rank(&grid, b, rank, err));
  LNT_TRY(place_copies(&places, &block, &grid, err));
  const lnt_layout *inner = raked ? &places : &block, *outer = raked ? &block : &places;
  lnt_modes inners, outers;
  lnt_part_modes(&inners, lnt_layout_whole(inner));
  lnt_part_modes(&outers, lnt_layout_whole(outer));
  draft.leaves = 0;
  for (int mode = 0; mode < rank; mode++) {
    const int first = draft.leaves;
    lnt_draft_add_part(&draft, inner, inners.at[mode]);
    lnt_draft_add_part(&draft, outer, outers.at[mode]);
    lnt_draft_wrap(&draft, first);
  }
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_blocked_product(lnt_layout *out, const lnt_layout *a, const lnt_layout *b,
                               lnt_error *err) {
  return LNT_IN(zip_product(out, a, b, false, err), err, "blocked_product(%s, %s)",
                lnt_layout_brief(a).text, lnt_layout_brief(b).text);
}

lnt_status lnt_raked_product(lnt_layout *out, const lnt_layout *a, const lnt_layout *b,
                             lnt_error *err) {
  return LNT_IN(zip_product(out, a, b, true, err), err, "raked_product(%s, %s)",
                lnt_layout_brief(a).text, lnt_layout_brief(b).text);
}

static lnt_status tile_to_shape(lnt_layout *out, const lnt_layout *block, const lnt_tuple *shape,
                                const lnt_tuple *order, lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  lnt_modes blocks, targets;
  lnt_part_modes(&blocks, lnt_layout_whole(block));
  lnt_part_modes(&targets, lnt_tuple_whole(shape));
  if (blocks.count > targets.count)
    return LNT_FAIL(err, LNT_EMISMATCH, "the block has %d modes and the shape only %d",
                    blocks.count, targets.count);
  int64_t counts[LNT_MAX_LEAVES];
  for (int mode = 0; mode < targets.count; mode++) {
    const int64_t size = mode < blocks.count ? lnt_part_size(blocks.at[mode], block->extent) : 1;
    const int64_t target = lnt_part_size(targets.at[mode], shape->value);
    if (size == 0 || target % size != 0)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "in mode %d, the block's size %" PRId64 " does not divide %" PRId64, mode,
                      size, target);
    counts[mode] = target / size;
  }
  lnt_tuple repeats;
  lnt_layout grid;
  LNT_TRY(lnt_tuple_flat(&repeats, targets.count, counts, err));
  LNT_TRY(order ? lnt_make_ordered_layout(&grid, &repeats, order, err)
                : lnt_layout_make(&grid, &repeats, NULL, err));
  return zip_product(out, block, &grid, false, err);
}

lnt_status lnt_tile_to_shape(lnt_layout *out, const lnt_layout *block, const lnt_tuple *shape,
                             const lnt_tuple *order, lnt_error *err) {
  return LNT_IN(tile_to_shape(out, block, shape, order, err), err, "tile_to_shape(%s, %s)",
                lnt_layout_brief(block).text, lnt_tuple_brief(shape).text);
}

static bool divides_part(const lnt_tuple *shape, lnt_part part, const lnt_tiler *tiler,
                         lnt_part entry) {
  if (lnt_tiler_is_list(tiler, entry)) {
    lnt_modes parts, entries;
    lnt_part_modes(&parts, part);
    lnt_part_modes(&entries, entry);
    bool divides = entries.count <= parts.count;
    for (int mode = 0; divides && mode < entries.count; mode++)
      divides = divides_part(shape, parts.at[mode], tiler, entries.at[mode]);
    return divides;
  }
  if (tiler->entry[entry.first] == LNT_ENTRY_FREE)
    return true;
  const int64_t size = lnt_part_size(part, shape->value), *extents = &shape->value[part.first];
  const int count = part.end - part.first;
  if (tiler->entry[entry.first] == LNT_ENTRY_INTEGER) {
    const int64_t divisor = tiler->entries.extent[entry.first];
    return divisor > 0 && (lnt_wide)divisor * lnt_ceil_div_size(extents, count, divisor) == size;
  }
  lnt_layout tile, rest;
  int64_t gap;
  lnt_tiler_entry(&tile, tiler, entry);
  return lnt_complement_to(&rest, &gap, &tile, extents, count, NULL) == LNT_OK &&
         lnt_layout_bounds(&tile).lowest == 0 && gap >= size &&
         (lnt_wide)lnt_layout_size(&tile) * lnt_layout_size(&rest) == size;
}

lnt_status lnt_evenly_divides(bool *out, const lnt_tuple *shape, const lnt_tiler *tiler,
                              lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  LNT_TRY(lnt_layout_need_offsets(&tiler->entries, err));
  *out = divides_part(shape, lnt_tuple_whole(shape), tiler, lnt_layout_whole(&tiler->entries));
  return LNT_OK;
}
