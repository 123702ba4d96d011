#include "runtime/plan/term.h"

/* An extent and its predecessor share no factor, so their ratio's power shows in the values. */
bool lnt_term_fit(lnt_term *out, const int64_t *values, const lnt_sampling *sampling) {
  lnt_term term = {.coefficient = values[0]};
  for (int i = 0; i < sampling->count; i++) {
    const int64_t extent = sampling->extent[i];
    for (int64_t value = values[0]; value != values[1 + i]; term.power[i]++) {
      if (extent < 2 || value == 0 || term.coefficient % extent != 0)
        return false;
      term.coefficient /= extent;
      value = value / extent * (extent - 1);
    }
  }
  *out = term;
  return true;
}
