#include "algebra/sum.h"

#include <string.h>

static void remove_term(lnt_sum *sum, int i) {
  sum->terms--;
  memmove(&sum->term[i], &sum->term[i + 1], (size_t)(sum->terms - i) * sizeof(lnt_term));
}

/* Whether the two terms together give every multiple of the small step up to their total. */
static bool fills_between(lnt_term small, lnt_term large) {
  return large.step <= small.step * (small.most + 1) && large.step % small.step == 0;
}

void lnt_sum_add(lnt_sum *sum, lnt_wide step, lnt_wide least, lnt_wide most) {
  sum->base += step * (step < 0 ? most : least);
  lnt_term added = {step < 0 ? -step : step, most - least};
  if (added.step == 0 || added.most == 0)
    return;
  for (int i = 0; i < sum->terms; i++) {
    const bool is_smaller = added.step < sum->term[i].step;
    const lnt_term small = is_smaller ? added : sum->term[i];
    const lnt_term large = is_smaller ? sum->term[i] : added;
    if (fills_between(small, large)) {
      added = (lnt_term){small.step, small.most + large.step / small.step * large.most};
      remove_term(sum, i);
      i = -1; /* The longer term may now join one that it could not before. */
    }
  }
  int place = sum->terms++;
  for (; place > 0 && sum->term[place - 1].step > added.step; place--)
    sum->term[place] = sum->term[place - 1];
  sum->term[place] = added;
}

void lnt_sum_add_layout(lnt_sum *sum, const lnt_layout *layout, int64_t scale) {
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    lnt_sum_add(sum, (lnt_wide)layout->stride[leaf] * scale, 0, layout->extent[leaf] - 1);
}

static lnt_wide gcd(lnt_wide a, lnt_wide b) {
  while (b != 0) {
    const lnt_wide rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* The x in 0..modulus-1 with a * x == 1 (mod modulus), for a coprime to the modulus. */
static lnt_wide inverse(lnt_wide a, lnt_wide modulus) {
  lnt_wide x = 0, next_x = 1, rest = modulus, next_rest = a % modulus;
  while (next_rest != 0) {
    const lnt_wide quotient = rest / next_rest;
    const lnt_wide later_x = x - quotient * next_x, later_rest = rest - quotient * next_rest;
    x = next_x;
    next_x = later_x;
    rest = next_rest;
    next_rest = later_rest;
  }
  return x < 0 ? x + modulus : x;
}

/* Entry k of each array is about the k smallest terms. */
typedef struct search {
  const lnt_term *term;
  lnt_wide reach[LNT_SUM_TERMS + 1], divisor[LNT_SUM_TERMS + 1];
  int *budget;
} search;

/* Whether the `terms` smallest terms make the value. Picks the largest one's x first. */
static lnt_answer find(const search *s, int terms, lnt_wide value) {
  if (value == 0)
    return LNT_YES;
  if (terms <= 0 || value < 0 || value > s->reach[terms])
    return LNT_NO;
  if (--*s->budget < 0)
    return LNT_UNKNOWN;

  /* The large terms give multiples of their gcd, so the small ones must make up the remainder. */
  lnt_wide common = 0;
  for (int small = terms; small-- > 0 && common != 1;) {
    common = gcd(s->term[small].step, common);
    if (value % common > s->reach[small])
      return LNT_NO;
  }
  if (terms == 1)
    return LNT_YES;

  const lnt_term top = s->term[terms - 1];
  const lnt_wide excess = value - s->reach[terms - 1];
  const lnt_wide last = value / top.step < top.most ? value / top.step : top.most;
  lnt_wide x = excess > 0 ? (excess + top.step - 1) / top.step : 0, skip = 1;

  /* What x leaves must be a multiple of the other terms' gcd, which fixes x modulo `period`. */
  const lnt_wide shared = s->divisor[terms], period = s->divisor[terms - 1] / shared;
  if (period > 1 && period <= INT64_MAX) {
    const lnt_wide residue = value / shared % period * inverse(top.step / shared, period) % period;
    x += ((residue - x) % period + period) % period;
    skip = period;
  }
  for (; x <= last; x += skip) {
    const lnt_answer found = find(s, terms - 1, value - x * top.step);
    if (found != LNT_NO)
      return found;
  }
  return LNT_NO;
}

lnt_answer lnt_sum_holds(const lnt_sum *sum, lnt_wide value, int *budget) {
  search s;
  s.term = sum->term;
  s.budget = budget;
  s.reach[0] = s.divisor[0] = 0;
  for (int i = 0; i < sum->terms; i++) {
    s.reach[i + 1] = s.reach[i] + sum->term[i].step * sum->term[i].most;
    s.divisor[i + 1] = gcd(sum->term[i].step, s.divisor[i]);
  }
  return find(&s, sum->terms, value - sum->base);
}
