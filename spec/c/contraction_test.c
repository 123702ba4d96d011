/* Contractions as a C host sees them. It links no Lua. */
#include "check.h"

#include <string.h>

static lnt_composed *parse(const char *text) {
  lnt_composed *layout = lnt_composed_new();
  lnt_error err;
  require(lnt_composed_parse(layout, text, &err), &err);
  return layout;
}

static bool prints(const lnt_composed *layout, const char *expected) {
  char text[128];
  lnt_composed_print(text, sizeof text, layout);
  return strcmp(text, expected) == 0;
}

static void groups_and_infers(void) {
  lnt_composed *a = parse("(2,3,4,5):(60,20,5,1)"), *b = parse("(7,4,5):(20,5,1)");
  lnt_contraction *contraction;
  lnt_error err;
  require(lnt_contraction_create(&contraction, "bshd,nhd->bsn", &(lnt_operand){LNT_F16, a},
                                 &(lnt_operand){LNT_BF16, b}, NULL, NULL, &err),
          &err);
  lnt_composed_free(a); /* It has its own copies. */
  lnt_composed_free(b);

  CHECK(lnt_contraction_size(contraction, LNT_GROUP_M) == 6);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_N) == 7);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_K) == 20);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_BATCH) == 1);
  CHECK(strcmp(lnt_contraction_indices(contraction, LNT_GROUP_M), "sb") == 0);
  CHECK(strcmp(lnt_contraction_indices(contraction, LNT_GROUP_K), "dh") == 0);
  CHECK(lnt_contraction_scalar_type(contraction) == LNT_F32);
  CHECK(prints(lnt_contraction_grouped(contraction, LNT_OPERAND_A), "(6,20,1):(20,1,0)"));
  CHECK(prints(lnt_contraction_grouped(contraction, LNT_OPERAND_OUT), "(6,7,1):(7,1,0)"));
  for (lnt_operand_role role = LNT_OPERAND_OUT; role <= LNT_OPERAND_C; role++) {
    const lnt_operand operand = lnt_contraction_operand(contraction, role);
    CHECK(operand.type == LNT_F32 && prints(operand.layout, "(2,3,7):(21,7,1)"));
  }
  lnt_contraction_destroy(contraction);
}

static bool refuses(lnt_status expected, const char *words, const char *einsum,
                    const lnt_operand *a, const lnt_operand *b, const lnt_operand *out) {
  lnt_contraction *untouched = NULL;
  lnt_error err = {0};
  return lnt_contraction_create(&untouched, einsum, a, b, out, NULL, NULL) == expected &&
         lnt_contraction_create(&untouched, einsum, a, b, out, NULL, &err) == expected &&
         strstr(err.message, words) && !untouched;
}

static void refuses_by_name(void) {
  lnt_composed *layout = parse("(2,3):(3,1)");
  const lnt_operand real = {LNT_F32, layout}, complex = {LNT_C64, layout};
  const lnt_operand untyped = {(lnt_type)99, layout}, shapeless = {LNT_F32, NULL};
  CHECK(refuses(LNT_EPARSE, "has 1 operand, but is given 2", "mk", &real, &real, NULL));
  CHECK(refuses(LNT_EMISMATCH, "extent 3 in a but 2 in b", "mk,kn", &real, &real, NULL));
  CHECK(refuses(LNT_EMISMATCH, "a is complex", "mk,nk", &complex, &real, &shapeless));
  CHECK(refuses(LNT_EINVALID, "not an lnt_type", "mk,nk", &real, &untyped, NULL));
  CHECK(refuses(LNT_EINVALID, "a needs a layout", "mk,nk", &shapeless, &real, NULL));
  CHECK(refuses(LNT_EINVALID, "b needs a layout", "mk,nk", &real, &shapeless, NULL));
  lnt_contraction_destroy(NULL);
  lnt_composed_free(layout);
}

int main(void) {
  groups_and_infers();
  refuses_by_name();
  return report();
}
