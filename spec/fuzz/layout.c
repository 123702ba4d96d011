/* The notation's reader. What it accepts prints, reads back the same, and can be evaluated. */
#include "algebra/parse.h"
#include "fuzz.h"

static char printed[TEXT_BYTES];

static void check_layout(const lnt_composed *composed) {
  check_composed(composed);
  size_t length;
  answered(lnt_lower(printed, sizeof printed, &length, composed, "offset", &err));

  const int64_t size = lnt_layout_size(&composed->inner);
  if (size == 0 || lnt_layout_axes(&composed->inner) > 0)
    return;
  const int64_t indices[] = {0, size / 2, size - 1};
  for (int i = 0; i < 3; i++) {
    int64_t offset;
    LAW(composed_at(&offset, composed, indices[i]));
  }
}

static void check_tuple(const char *text) {
  lnt_tuple tuple, again;
  if (!answered(lnt_tuple_parse(&tuple, text, &err)))
    return;
  LAW(lnt_tuple_print(printed, sizeof printed, &tuple) < sizeof printed);
  LAW(lnt_tuple_parse(&again, printed, &err) == LNT_OK && lnt_tuple_equal(&tuple, &again));
}

static void check_tiler(const char *text) {
  static char printed_again[TEXT_BYTES];
  lnt_tiler tiler;
  if (!answered(lnt_tiler_parse(&tiler, text, &err)))
    return;
  LAW(lnt_tiler_print(printed, sizeof printed, &tiler) < sizeof printed);
  LAW(lnt_tiler_parse(&tiler, printed, &err) == LNT_OK);
  lnt_tiler_print(printed_again, sizeof printed_again, &tiler);
  LAW(strcmp(printed, printed_again) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = text_of(data, size);
  lnt_parsed parsed;
  if (answered(lnt_parse(&parsed, text, &err)) && parsed.kind == LNT_PARSED_COMPOSED)
    check_layout(&parsed.composed);
  check_tuple(text);
  check_tiler(text);
  free(text);
  return 0;
}
