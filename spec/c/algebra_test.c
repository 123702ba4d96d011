/* The algebra through its public header alone. It is linked with the allocators wrapped, and
 * spec/algebra/c_api_spec.lua compares what it prints. */
#include "lunatile/algebra.h"

#include <stdio.h>
#include <stdlib.h>

static int allocations;

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);

void *__wrap_malloc(size_t bytes) {
  allocations++;
  return __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes) {
  allocations++;
  return __real_calloc(count, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

static lnt_error err;

static void must(lnt_status status) {
  if (status != LNT_OK) {
    puts(err.message);
    exit(EXIT_FAILURE);
  }
}

static void show(const char *label, const lnt_layout *layout) {
  char text[100];
  lnt_layout_print(text, sizeof text, layout);
  printf("%s %s\n", label, text);
}

int main(void) {
  lnt_layout *a = lnt_layout_new(), *b = lnt_layout_new();
  lnt_tuple *tuple = lnt_tuple_new();
  lnt_tiler *tiler = lnt_tiler_new();
  lnt_composed *tile = lnt_composed_new(), *reads = lnt_composed_new();
  printf("%d allocations for storage\n", allocations);
  allocations = 0;

  must(lnt_layout_flat(a, 2, (int64_t[]){128, 64}, (int64_t[]){64, 1}, &err));
  must(lnt_tuple_flat(tuple, 2, (int64_t[]){16, 8}, &err));
  must(lnt_tiler_from_shape(tiler, tuple, &err));
  must(lnt_tiler_concat(tiler, (const lnt_tiler *[]){tiler}, 1, &err));
  must(lnt_layout_concat(a, (const lnt_layout *[]){a}, 1, &err));
  must(lnt_zipped_divide(a, a, tiler, &err));
  show("in place", a);

  must(lnt_layout_parse(b, "(4,4):(1,10)", &err));
  must(lnt_tiler_parse(tiler, "(3,3):(1,1)", &err));
  printf("refused %d\n", lnt_composition(b, b, tiler, NULL) == LNT_EDIVIDE);
  show("untouched", b);

  char cut[5];
  const size_t length = lnt_layout_print(cut, sizeof cut, b);
  printf("cut %s of %zu\n", cut, length);

  /* Rows 0 and 1 of a matrix of f32, and then bytes that start inside row 0's last element. */
  must(lnt_composed_parse(tile, "8:1", &err));
  must(lnt_composed_parse(reads, "4:1", &err));
  printf("overlap %d %d\n", lnt_overlap(tile, 4096, 4, tile, 4128, 4),
         lnt_overlap(tile, 4096, 4, reads, 4127, 1));

  lnt_swizzle swizzle;
  lnt_bank_report report;
  must(lnt_composed_parse(tile, "(32,64):(64,1)", &err));
  must(lnt_composed_parse(reads, "(32,8):(64,1)", &err));
  const lnt_access access = {.layout = reads, .element_bytes = 2};
  must(lnt_find_swizzle(&swizzle, tile, &access, 1, &err));
  must(lnt_composed_swizzled(reads, swizzle, 0, reads, &err));
  must(lnt_banks(&report, &access, &err));
  printf("Sw<%d,%d,%d> takes %d wavefronts, injective %d\n", swizzle.bits, swizzle.base,
         swizzle.shift, (int)report.wavefronts, lnt_composed_injective(reads));
  printf("%d allocations for operations\n", allocations);

  lnt_layout_free(a);
  lnt_layout_free(b);
  lnt_tuple_free(tuple);
  lnt_tiler_free(tiler);
  lnt_composed_free(tile);
  lnt_composed_free(reads);
  return EXIT_SUCCESS;
}
