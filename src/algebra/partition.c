/* Handing a layout's elements to blocks and threads. */
#include "algebra/internal.h"

/* Drops the modes of a tiler, and of the coordinate that goes with it, that face a `_`. */
static lnt_status project(lnt_tiler *tiler, lnt_tuple *coordinate, const lnt_tuple *projection,
                          lnt_error *err) {
  const lnt_tiler all_entries = *tiler;
  const lnt_tuple all_indices = *coordinate;
  const lnt_part whole = lnt_layout_whole(&all_entries.entries);
  lnt_modes entries, indices;
  lnt_part_modes(&entries, whole);
  lnt_part_modes(&indices, lnt_tuple_whole(&all_indices));
  if (!lnt_tiler_is_list(&all_entries, whole) || lnt_tuple_depth(projection) != 1 ||
      projection->leaves != entries.count || projection->leaves != indices.count)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "the projection %s needs one entry for each mode of the tiler %s and of the "
                    "coordinate %s",
                    lnt_tuple_brief(projection).text, lnt_tiler_brief(tiler).text,
                    lnt_tuple_brief(coordinate).text);
  tiler->entries.leaves = coordinate->leaves = 0;
  for (int mode = 0; mode < entries.count; mode++)
    if (!projection->is_free[mode]) {
      lnt_tiler_add_part(tiler, &all_entries, entries.at[mode]);
      lnt_tuple_add_part(coordinate, &all_indices, indices.at[mode]);
    }
  if (coordinate->leaves == 0)
    return LNT_FAIL(err, LNT_EINVALID, "the projection %s keeps no mode",
                    lnt_tuple_brief(projection).text);
  lnt_draft_wrap(&tiler->entries, 0);
  lnt_nesting_wrap(&coordinate->nesting, 0, coordinate->leaves);
  return LNT_OK;
}

/* Adds a coordinate for one half of a zipped divide: the given one, if any, then a `_` for each
 * mode that is left. */
static void add_coordinate(lnt_tuple *draft, const lnt_tuple *given, lnt_part half) {
  const int first = draft->leaves;
  if (given)
    lnt_tuple_add_part(draft, given, lnt_part_inside(lnt_tuple_whole(given)));
  if (given && !lnt_part_is_tuple(lnt_tuple_whole(given)))
    return;
  for (int mode = given ? lnt_tuple_rank(given) : 0; mode < lnt_part_rank(half); mode++)
    lnt_tuple_push(draft, 0, true);
  if (lnt_part_is_tuple(half))
    lnt_nesting_wrap(&draft->nesting, first, draft->leaves);
}

/* Divides the layout, fixes the coordinate in one half (0: in the tile; 1: among the tiles), and
 * keeps the other half. */
static lnt_status divide_and_fix(lnt_composed *out, lnt_tuple *origin, const lnt_composed *layout,
                                 lnt_tiler tiler, lnt_tuple coordinate, const lnt_tuple *projection,
                                 int fixed_half, lnt_error *err) {
  if (projection)
    LNT_TRY(project(&tiler, &coordinate, projection, err));
  lnt_layout zipped;
  LNT_TRY(lnt_zipped_divide(&zipped, &layout->inner, &tiler, err));
  lnt_modes halves;
  lnt_part_modes(&halves, lnt_layout_whole(&zipped));
  lnt_tuple both;
  both.leaves = 0;
  for (int half = 0; half < 2; half++)
    add_coordinate(&both, half == fixed_half ? &coordinate : NULL, halves.at[half]);
  lnt_nesting_wrap(&both.nesting, 0, both.leaves);
  LNT_TRY(lnt_tuple_finish(&both, &both, err));
  lnt_modes faced;
  LNT_TRY(lnt_layout_face(&faced, &zipped, &both, err));
  for (int entry = 0; entry < both.leaves; entry++) {
    const int64_t count = lnt_part_size(faced.at[entry], zipped.extent);
    if (!both.is_free[entry] && (both.value[entry] < 0 || both.value[entry] >= count))
      return LNT_FAIL(err, LNT_EBOUNDS,
                      "the coordinate %s asks for tile %" PRId64 " of a mode that has %" PRId64,
                      lnt_tuple_brief(&coordinate).text, both.value[entry], count);
  }
  lnt_composed divided;
  LNT_TRY(lnt_composed_with_inner(&divided, layout, &zipped, err));
  return lnt_composed_slice(out, origin, &both, &divided, err);
}

lnt_status lnt_local_tile(lnt_composed *out, lnt_tuple *origin, const lnt_composed *layout,
                          const lnt_tiler *tiler, const lnt_tuple *coordinate,
                          const lnt_tuple *projection, lnt_error *err) {
  return LNT_IN(divide_and_fix(out, origin, layout, *tiler, *coordinate, projection, 1, err), err,
                "local_tile(%s, %s)", lnt_composed_brief(layout).text, lnt_tiler_brief(tiler).text);
}

static lnt_status mode_sizes(lnt_tuple *out, const lnt_layout *layout, lnt_error *err) {
  lnt_tuple shape;
  lnt_layout_shape(&shape, layout);
  return lnt_product_each(out, &shape, err);
}

/* The inverse of a layout that numbers its places 0..size-1. */
static lnt_status invert_numbering(lnt_layout *out, const lnt_layout *layout, const char *what,
                                   lnt_error *err) {
  LNT_TRY(lnt_right_inverse(out, layout, err));
  if (lnt_layout_size(layout) == 0 || lnt_layout_size(out) != lnt_layout_size(layout))
    return LNT_FAIL(err, LNT_EINVALID, "%s must number its %s from 0 up, each once",
                    lnt_layout_brief(layout).text, what);
  return LNT_OK;
}

static lnt_status local_partition(lnt_composed *out, lnt_tuple *origin, const lnt_composed *layout,
                                  const lnt_layout *threads, int64_t thread,
                                  const lnt_tuple *projection, lnt_error *err) {
  lnt_layout inverse;
  LNT_TRY(invert_numbering(&inverse, threads, "threads", err));
  if (thread < 0 || thread >= lnt_layout_size(threads))
    return LNT_FAIL(err, LNT_EBOUNDS, "there is no thread %" PRId64 " among %" PRId64, thread,
                    lnt_layout_size(threads));
  lnt_tuple tile, place;
  lnt_tiler tiler;
  LNT_TRY(mode_sizes(&tile, threads, err));
  LNT_TRY(lnt_tiler_from_shape(&tiler, &tile, err));
  lnt_tuple_integer(&place, lnt_layout_at(&inverse, thread));
  LNT_TRY(lnt_idx2crd(&place, &place, &tile, NULL, err));
  return divide_and_fix(out, origin, layout, tiler, place, projection, 0, err);
}

lnt_status lnt_local_partition(lnt_composed *out, lnt_tuple *origin, const lnt_composed *layout,
                               const lnt_layout *threads, int64_t thread,
                               const lnt_tuple *projection, lnt_error *err) {
  return LNT_IN(local_partition(out, origin, layout, threads, thread, projection, err), err,
                "local_partition(%s, %s)", lnt_composed_brief(layout).text,
                lnt_layout_brief(threads).text);
}

/* The raked product sends a place in the tile to thread + threads * value; this is its inverse. */
static lnt_status make_layout_tv(lnt_tuple *tile, lnt_layout *tv, const lnt_layout *threads,
                                 const lnt_layout *values, lnt_error *err) {
  lnt_layout owners, inverse;
  LNT_TRY(invert_numbering(&inverse, threads, "threads", err));
  LNT_TRY(invert_numbering(&inverse, values, "values", err));
  LNT_TRY(lnt_raked_product(&owners, threads, values, err));
  LNT_TRY(lnt_right_inverse(&inverse, &owners, err));
  const int64_t counts[] = {lnt_layout_size(threads), lnt_layout_size(values)};
  lnt_tuple shape;
  LNT_TRY(lnt_tuple_flat(&shape, 2, counts, err));
  LNT_TRY(lnt_with_shape(tv, &inverse, &shape, err));
  return mode_sizes(tile, &owners, err);
}

lnt_status lnt_make_layout_tv(lnt_tuple *tile, lnt_layout *tv, const lnt_layout *threads,
                              const lnt_layout *values, lnt_error *err) {
  return LNT_IN(make_layout_tv(tile, tv, threads, values, err), err, "make_layout_tv(%s, %s)",
                lnt_layout_brief(threads).text, lnt_layout_brief(values).text);
}
