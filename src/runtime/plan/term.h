/* Integers that depend on a dynamic plan's extents: a constant times a power of each. */
#ifndef LNT_RUNTIME_TERM_H
#define LNT_RUNTIME_TERM_H

#include <stdbool.h>
#include <stdint.h>

enum { LNT_MAX_EXTENTS = 4 };

typedef struct lnt_term {
  int64_t coefficient;
  uint8_t power[LNT_MAX_EXTENTS];
} lnt_term;

/* Where something is sampled. Sample 0 has these extents, and sample 1 + i has extent i one less,
 * unless that extent cannot vary, in which case it repeats sample 0. */
typedef struct lnt_sampling {
  int count;
  int64_t extent[LNT_MAX_EXTENTS];
} lnt_sampling;

enum { LNT_MAX_SAMPLES = 1 + LNT_MAX_EXTENTS };

/* Finds the one term that has these values at the samples. Returns false if there is none. */
bool lnt_term_fit(lnt_term *out, const int64_t *values, const lnt_sampling *sampling);

static inline bool lnt_term_varies(const lnt_term *term) {
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    if (term->power[i] > 0)
      return true;
  return false;
}

/* Cannot overflow at extents from 1 to the sampled ones. */
static inline int64_t lnt_term_at(const lnt_term *term, const int64_t *extents) {
  int64_t value = term->coefficient;
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    for (int power = 0; power < term->power[i]; power++)
      value *= extents[i];
  return value;
}

#endif
