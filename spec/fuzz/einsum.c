/* The einsum reader and the grouping behind it. An input is the text and then, a line each, the
 * layouts of a, b and out. The grouped product must visit the elements that the indices do. */
#include "problem/einsum.h"
#include "fuzz.h"
#include "lunatile/contraction.h"

enum { OPERANDS = 3, MOST_TERMS = 512 };

/* Summed over the terms, this does not depend on their order. */
static uint64_t fingerprint(const lnt_composed *const *layouts, const int64_t *indices) {
  uint64_t state = 1;
  for (int role = 0; role < OPERANDS; role++) {
    int64_t offset;
    LAW(composed_at(&offset, layouts[role], indices[role]));
    state = (state ^ state >> 29 ^ (uint64_t)offset) * 0x9e3779b97f4a7c15 + 1;
  }
  return state ^ state >> 31;
}

static uint64_t by_letters(const lnt_contraction *contraction, const lnt_einsum *einsum, bool has_b,
                           int64_t terms) {
  const char *letters[] = {einsum->inputs[0], has_b ? einsum->inputs[1] : "", einsum->output};
  const lnt_composed *layouts[OPERANDS];
  for (int role = 0; role < OPERANDS; role++)
    layouts[role] = lnt_contraction_operand(contraction, (lnt_operand_role)role).layout;

  uint64_t sum = 0;
  for (int64_t term = 0; term < terms; term++) {
    int64_t value['z' + 1], rest = term, indices[OPERANDS] = {0};
    for (int letter = 'A'; letter <= 'z'; letter++) {
      const int64_t extent = einsum->extents[letter] < 0 ? 1 : einsum->extents[letter];
      LAW(extent > 0);
      value[letter] = rest % extent;
      rest /= extent;
    }
    LAW(rest == 0);
    for (int role = 0; role < OPERANDS; role++) {
      for (int mode = (int)strlen(letters[role]) - 1; mode >= 0; mode--) {
        const int64_t extent = lnt_mode_size(&layouts[role]->inner, mode);
        indices[role] = indices[role] * extent + (extent > 1 ? value[(int)letters[role][mode]] : 0);
      }
    }
    sum += fingerprint(layouts, indices);
  }
  return sum;
}

static void check_grouping(const lnt_contraction *contraction, const lnt_einsum *einsum,
                           bool has_b) {
  const lnt_composed *layouts[OPERANDS];
  for (int role = 0; role < OPERANDS; role++)
    check_composed(layouts[role] = lnt_contraction_grouped(contraction, (lnt_operand_role)role));
  int64_t sizes[4], terms = 1;
  for (int group = 0; group < 4; group++) {
    sizes[group] = lnt_contraction_size(contraction, (lnt_index_group)group);
    if (__builtin_mul_overflow(terms, sizes[group], &terms) || terms > MOST_TERMS)
      return;
  }

  const int64_t rows = sizes[LNT_GROUP_M], columns = sizes[LNT_GROUP_N], depth = sizes[LNT_GROUP_K];
  uint64_t sum = 0;
  for (int64_t term = 0; term < terms; term++) {
    const int64_t m = term % rows, n = term / rows % columns, k = term / rows / columns % depth;
    const int64_t batch = term / rows / columns / depth;
    sum += fingerprint(layouts, (const int64_t[]){m + rows * (k + depth * batch),
                                                  n + columns * (k + depth * batch),
                                                  m + rows * (n + columns * batch)});
  }
  LAW(sum == by_letters(contraction, einsum, has_b, terms));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static lnt_composed layouts[OPERANDS];
  char *input = text_of(data, size), *rest = input;
  const char *text = strsep(&rest, "\n");
  lnt_operand operands[OPERANDS];
  const lnt_operand *given[OPERANDS] = {NULL};
  for (int role = 0; role < OPERANDS && rest; role++) {
    operands[role] = (lnt_operand){(lnt_type)((size >> role) % LNT_TYPE_COUNT), &layouts[role]};
    if (lnt_composed_parse(&layouts[role], strsep(&rest, "\n"), NULL) == LNT_OK)
      given[role] = &operands[role];
  }

  lnt_contraction *contraction = NULL;
  if (given[0] && answered(lnt_contraction_create(&contraction, text, given[0], given[1], given[2],
                                                  NULL, &err))) {
    lnt_einsum einsum;
    const lnt_layout *inputs[] = {&layouts[0].inner, &layouts[1].inner};
    LAW(lnt_einsum_parse(&einsum, text, inputs, given[1] ? 2 : 1, &err) == LNT_OK);
    check_grouping(contraction, &einsum, given[1]);
  }
  lnt_contraction_destroy(contraction);
  free(input);
  return 0;
}
