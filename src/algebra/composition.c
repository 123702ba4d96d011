/* Composition: the layout R with R(i) == A(B(i)), or the proof that there is none.
 *
 * Along one leaf of B, A(B(i)) steps evenly for a while and then breaks. A coalesced R must end a
 * leaf exactly there, so each leaf of B forces its own part of R: a list of runs. What is left to
 * check is that the runs add up, A(x + y) == A(x) + A(y). They do if no digit of A's mixed radix
 * can carry, which costs nothing per element. If one can, a probe usually finds an index where the
 * sum fails, and a bounded enumeration decides the rest. */
#include "algebra/internal.h"

/* `count` offsets of B, `step` apart, which A sends to offsets `stride` apart. */
typedef struct run {
  int64_t count, step, stride;
  int64_t weight; /* The index of B that takes one step. */
} run;

typedef struct composer {
  lnt_layout radix; /* Of A. */
  const lnt_layout *b;
  bool is_coordinate;
  int64_t budget;
  int runs; /* Each has a count of 2 or more, so a 64-bit size has room for no more. */
  run run[LNT_MAX_LEAVES];
  lnt_error *err;
} composer;

static lnt_wide a_at(const composer *c, int64_t index) {
  return lnt_part_at(&c->radix, lnt_layout_whole(&c->radix), index);
}

static int mode_of(const composer *c, int leaf) {
  return lnt_part_mode_of(lnt_layout_whole(c->b), leaf);
}

static lnt_status fail_overflow(const composer *c) {
  return LNT_FAIL(c->err, LNT_EOVERFLOW, "an offset of the result overflows 64 bits");
}

static lnt_status fail_budget(const composer *c) {
  return LNT_FAIL(c->err, LNT_ELIMIT,
                  "undecided within the enumeration limit of %d offsets; an unevaluated "
                  "composition always exists",
                  LNT_ENUMERATION_BUDGET);
}

/* How many multiples of a positive step, counting 0, go by before a digit carries. */
static int64_t count_before_carry(const lnt_layout *radix, int64_t step) {
  int64_t count = INT64_MAX;
  for (int leaf = 0; leaf < radix->leaves - 1 && step != 0; leaf++) {
    const int64_t digit = step % radix->extent[leaf];
    if (digit != 0)
      count = lnt_int_min(count, (radix->extent[leaf] - 1) / digit + 1);
    step /= radix->extent[leaf];
  }
  return count;
}

/* After this many positive steps, all digits but the last repeat. */
static int64_t period_of(const lnt_layout *radix, int64_t step) {
  int64_t weight = 1;
  for (int leaf = 0; leaf < radix->leaves - 1; leaf++)
    weight *= radix->extent[leaf];
  return weight / lnt_int_gcd(weight, step);
}

/* Sets r->count to how many of `most` offsets step evenly. Carries can cancel, so look past them.
 */
static lnt_status measure_run(composer *c, run *r, int64_t most) {
  const int64_t step = lnt_int_abs(r->step);
  r->count = lnt_int_min(count_before_carry(&c->radix, step), most);
  while (r->count < most && !c->is_coordinate &&
         a_at(c, r->count * r->step) == (lnt_wide)r->count * r->stride) {
    if (--c->budget < 0)
      return fail_budget(c);
    r->count = r->count >= period_of(&c->radix, step) ? most : r->count + 1;
  }
  return LNT_OK;
}

/* The one basis along which a step moves a coordinate layout, or -1 if there are several. */
static lnt_basis basis_of(const lnt_layout *radix, int64_t step) {
  lnt_basis basis = 0;
  for (int leaf = 0; leaf < radix->leaves && step != 0; leaf++) {
    const bool moves = leaf == radix->leaves - 1 || step % radix->extent[leaf] != 0;
    if (moves && radix->basis[leaf] != 0) {
      if (basis != 0 && basis != radix->basis[leaf])
        return -1;
      basis = radix->basis[leaf];
    }
    step /= radix->extent[leaf];
  }
  return basis;
}

/* A leaf of extent 0 or 1 takes no step, so any stride is right. This is the one CuTe prints. */
static void add_idle_leaf(lnt_layout *draft, const lnt_layout *radix, int64_t extent,
                          int64_t step) {
  const int last = radix->leaves - 1;
  int64_t steps = lnt_int_abs(step);
  for (int leaf = 0; leaf < last; leaf++)
    steps = lnt_int_ceil_div(steps, radix->extent[leaf]);
  const lnt_wide stride = (lnt_wide)(step < 0 ? -steps : steps) * radix->stride[last];
  lnt_draft_push(draft, extent, lnt_int_fits(stride) ? (int64_t)stride : 0, radix->basis[last]);
}

static lnt_status fail_uneven(const composer *c, int leaf, const run *r, int64_t left) {
  const int64_t extent = c->b->extent[leaf], stride = c->b->stride[leaf];
  if (c->is_coordinate)
    return LNT_FAIL(c->err, LNT_EDIVIDE,
                    "the leaf %" PRId64 ":%" PRId64 " in mode %d crosses unevenly from one mode of "
                    "the coordinate layout into the next, at index %" PRId64,
                    extent, stride, mode_of(c, leaf), r->count * r->weight);
  const lnt_wide reached = a_at(c, r->count * r->step);
  if (!lnt_int_fits(reached))
    return fail_overflow(c);
  return LNT_FAIL(c->err, LNT_EDIVIDE,
                  "no layout exists: along the leaf %" PRId64 ":%" PRId64 " in mode %d, %" PRId64
                  " offsets lie %" PRId64 " apart and then index %" PRId64 " jumps to %" PRId64
                  ", but %" PRId64 " does not divide %" PRId64,
                  extent, stride, mode_of(c, leaf), r->count, r->stride, r->count * r->weight,
                  (int64_t)reached, r->count, left);
}

/* Adds the part of R that one leaf of B forces. */
static lnt_status add_runs(lnt_layout *draft, composer *c, int leaf, int64_t weight) {
  int64_t left = c->b->extent[leaf], step = c->b->stride[leaf];
  if (left <= 1 || step == 0) {
    add_idle_leaf(draft, &c->radix, left, step);
    return LNT_OK;
  }
  const int first = draft->leaves;
  for (;;) {
    const lnt_wide stride = a_at(c, step);
    const lnt_basis basis = c->is_coordinate ? basis_of(&c->radix, step) : 0;
    if (!lnt_int_fits(stride))
      return fail_overflow(c);
    if (basis < 0)
      return LNT_FAIL(c->err, LNT_EDIVIDE, "a step of %" PRId64 " in mode %d moves along two axes",
                      step, mode_of(c, leaf));
    run *r = &c->run[c->runs++];
    *r = (run){.step = step, .stride = (int64_t)stride, .weight = weight};
    LNT_TRY(measure_run(c, r, left));
    lnt_draft_push(draft, r->count, r->stride, basis);
    if (r->count == left)
      break;
    if (left % r->count != 0)
      return fail_uneven(c, leaf, r, left);
    left /= r->count;
    step *= r->count;
    weight *= r->count;
  }
  lnt_draft_pack(draft, first);
  return LNT_OK;
}

static bool has_mixed_signs(const composer *c) {
  for (int i = 1; i < c->runs; i++)
    if ((c->run[i].step < 0) != (c->run[0].step < 0))
      return true;
  return false;
}

/* Whether no sum of the runs carries. With steps of both signs a difference could also borrow,
 * unless they all move the same single digit. */
static bool never_carries(const composer *c) {
  const int last = c->radix.leaves - 1;
  int64_t steps[LNT_MAX_LEAVES];
  for (int i = 0; i < c->runs; i++)
    steps[i] = c->run[i].step;
  int digits_moved = 0;
  for (int leaf = 0; leaf <= last; leaf++) {
    lnt_wide up = 0, down = 0;
    for (int i = 0; i < c->runs; i++) {
      if (steps[i] == 0)
        continue;
      const int64_t digit = leaf == last ? steps[i] : steps[i] % c->radix.extent[leaf];
      *(digit < 0 ? &down : &up) += (lnt_wide)(c->run[i].count - 1) * lnt_int_abs(digit);
      steps[i] /= c->radix.extent[leaf];
    }
    if (leaf < last && (up >= c->radix.extent[leaf] || down >= c->radix.extent[leaf]))
      return false;
    digits_moved += up != 0 || down != 0;
  }
  return digits_moved <= 1 || !has_mixed_signs(c);
}

/* One element of B, given as a number of steps along each run. */
typedef struct sample {
  int64_t index;
  lnt_wide wanted, summed;
} sample;

static sample sample_at(const composer *c, const int64_t *steps) {
  sample at = {0, 0, 0};
  int64_t offset = 0;
  for (int i = 0; i < c->runs; i++) {
    at.index += steps[i] * c->run[i].weight;
    offset += steps[i] * c->run[i].step;
    at.summed += (lnt_wide)steps[i] * c->run[i].stride;
  }
  at.wanted = a_at(c, offset);
  return at;
}

static bool adds_up(const composer *c, const int64_t *steps) {
  const sample at = sample_at(c, steps);
  return at.wanted == at.summed;
}

/* Reports a sum that fails, after moving it to a low index, where it is easier to follow. */
static lnt_status fail_witness(const composer *c, int64_t *steps) {
  for (int i = c->runs - 1; i >= 0; i--) {
    int64_t good = -1, bad = steps[i];
    while (bad - good > 1) {
      steps[i] = good < 1 ? good + 1 : good + (bad - good) / 2;
      *(adds_up(c, steps) ? &good : &bad) = steps[i];
    }
    steps[i] = bad;
  }
  const sample at = sample_at(c, steps);
  if (!lnt_int_fits(at.wanted) || !lnt_int_fits(at.summed))
    return fail_overflow(c);
  int leaf = 0;
  for (int64_t rest = at.index; rest >= c->b->extent[leaf]; leaf++)
    rest /= c->b->extent[leaf];
  return LNT_FAIL(c->err, LNT_EDIVIDE,
                  "no layout exists: index %" PRId64 " must have the offset %" PRId64
                  ", but the strides that each leaf forces add up to %" PRId64
                  " there, because mode %d crosses from one mode of the outer layout into another",
                  at.index, (int64_t)at.wanted, (int64_t)at.summed, mode_of(c, leaf));
}

/* Tries the far corner, and each pair of runs at their first and last steps. */
static bool probe_fails(const composer *c, int64_t *steps) {
  for (int i = 0; i < c->runs; i++)
    steps[i] = c->run[i].count - 1;
  if (!adds_up(c, steps))
    return true;
  for (int i = 0; i < c->runs; i++)
    steps[i] = 0;
  for (int i = 0; i < c->runs; i++)
    for (int j = 0; j < i; j++) {
      for (int corner = 0; corner < 4; corner++) {
        steps[i] = corner & 1 ? c->run[i].count - 1 : 1;
        steps[j] = corner & 2 ? c->run[j].count - 1 : 1;
        if (!adds_up(c, steps))
          return true;
      }
      steps[i] = steps[j] = 0;
    }
  return false;
}

static lnt_status check_sums(composer *c) {
  if (never_carries(c))
    return LNT_OK;
  if (c->is_coordinate)
    return LNT_FAIL(c->err, LNT_EDIVIDE,
                    "the modes together cross from one mode of the coordinate layout into another");
  int64_t steps[LNT_MAX_LEAVES] = {0}, counts[LNT_MAX_LEAVES];
  if (probe_fails(c, steps))
    return fail_witness(c, steps);

  /* With steps of one sign, the difference between the two sides repeats with each period. */
  const bool repeats = !has_mixed_signs(c);
  for (int i = 0; i < c->runs; i++)
    counts[i] = lnt_int_min(
        c->run[i].count, repeats ? period_of(&c->radix, lnt_int_abs(c->run[i].step)) : INT64_MAX);
  while (--c->budget >= 0) {
    if (!adds_up(c, steps))
      return fail_witness(c, steps);
    int i = 0;
    while (i < c->runs && ++steps[i] == counts[i])
      steps[i++] = 0;
    if (i == c->runs)
      return LNT_OK;
  }
  return fail_budget(c);
}

/* Gives the leaves added since `first` the parentheses that stand around one leaf of B. */
static lnt_status nest_like_leaf(lnt_layout *draft, int first, const lnt_layout *b, int leaf,
                                 lnt_error *err) {
  if (draft->leaves > LNT_MAX_LEAVES)
    return lnt_nesting_check(&draft->nesting, draft->leaves, "result", err);
  draft->nesting.opens[first] += b->nesting.opens[leaf];
  draft->nesting.closes[draft->leaves - 1] += b->nesting.closes[leaf];
  return LNT_OK;
}

static lnt_status add_by_index(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                               lnt_error *err) {
  composer c;
  lnt_layout_radix(&c.radix, a);
  c.b = b;
  c.is_coordinate = lnt_layout_axes(a) > 0;
  c.budget = LNT_ENUMERATION_BUDGET;
  c.runs = 0;
  c.err = err;

  const bool is_empty = lnt_layout_size(b) == 0;
  for (int leaf = 0; leaf < a->leaves - 1 && !is_empty; leaf++)
    if (a->extent[leaf] == 0)
      return LNT_FAIL(err, LNT_EBOUNDS, "mode %d of the outer layout is empty",
                      lnt_part_mode_of(lnt_layout_whole(a), leaf));

  int64_t weight = 1;
  for (int leaf = 0; leaf < b->leaves; leaf++) {
    const int first = draft->leaves;
    if (!is_empty) {
      LNT_TRY(add_runs(draft, &c, leaf, weight));
    } else {
      /* The law asks nothing of an empty result, but a tile of it should keep its strides. */
      c.err = NULL;
      if (add_runs(draft, &c, leaf, weight) != LNT_OK) {
        draft->leaves = first;
        lnt_draft_push(draft, b->extent[leaf], 0, 0);
      }
    }
    LNT_TRY(nest_like_leaf(draft, first, b, leaf, err));
    weight *= b->extent[leaf];
  }
  return is_empty ? LNT_OK : check_sums(&c);
}

/* The mode of A, or the mode of a mode, that one axis of B indexes. */
static lnt_status mode_at(lnt_layout *out, const lnt_layout *a, lnt_basis basis, lnt_error *err) {
  lnt_layout_copy(out, a);
  for (int level = 0; level < lnt_basis_depth(basis); level++)
    LNT_TRY(lnt_layout_mode(out, out, lnt_basis_index(basis, level), err));
  return LNT_OK;
}

/* For a coordinate layout B. A adds up its modes, so each composes with its own axis of B, and a
 * leaf of B becomes what it does along its axis. */
static lnt_status add_by_axis(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                              lnt_error *err) {
  for (int leaf = 0; leaf < b->leaves; leaf++) {
    const int first = draft->leaves, axis = lnt_layout_find_axis(b, b->basis[leaf]);
    if (axis < 0) {
      lnt_draft_push(draft, b->extent[leaf], 0, 0);
    } else {
      lnt_layout mode, along, result = {.leaves = 0};
      lnt_modes faced;
      LNT_TRY(lnt_layout_axis(&along, b, axis, err));
      LNT_TRY_IN(mode_at(&mode, a, b->axis[axis], err), err, "axis %d", axis);
      LNT_TRY_IN(add_by_index(&result, &mode, &along, err), err, "axis %d", axis);
      lnt_part_face(&faced, lnt_layout_whole(b), lnt_layout_whole(&result));
      lnt_draft_add_part(draft, &result, faced.at[leaf]);
    }
    LNT_TRY(nest_like_leaf(draft, first, b, leaf, err));
  }
  return LNT_OK;
}

lnt_status lnt_draft_composition(lnt_layout *draft, const lnt_layout *a, const lnt_layout *b,
                                 lnt_error *err) {
  LNT_TRY((b->axes > 0 ? add_by_axis : add_by_index)(draft, a, b, err));
  lnt_draft_share_axes(draft, a);
  return LNT_OK;
}
