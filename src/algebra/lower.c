/* Lowering a layout to index code. Every extent and stride is a literal and indices are unsigned,
 * so the compiler folds the arithmetic to shifts and masks. */
#include "algebra/internal.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME = 200 };

/* The integer types of the generated code. */
typedef struct types {
  const char *offset, *index, *signed_suffix, *unsigned_suffix;
  const char *cast; /* From an index to an offset, as the name of a function-style cast. */
} types;

static const types narrow = {"int", "unsigned", "", "u", "int"};
static const types wide = {"long long", "unsigned long long", "ll", "ull",
                           "static_cast<long long>"};

static bool literals_fit_32(const lnt_layout *layout) {
  const lnt_bounds bounds = lnt_layout_bounds(layout);
  int64_t size = 1;
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    size *= lnt_int_max(layout->extent[leaf], 1);
  return bounds.lowest >= -INT32_MAX && bounds.highest <= INT32_MAX && size <= INT32_MAX;
}

static const types *choose_types(const lnt_composed *composed) {
  bool fits = literals_fit_32(&composed->inner);
  for (int i = 0; fits && i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    const lnt_swizzle *swizzle = &stage->swizzle;
    fits = (stage->is_swizzle ? swizzle->bits + swizzle->base + lnt_int_abs(swizzle->shift) < 32
                              : literals_fit_32(&stage->layout)) &&
           lnt_stage_stays_within(composed, i, INT32_MAX);
  }
  return fits ? &narrow : &wide;
}

/* Whether the offset depends on the index at all. */
static bool uses_index(const lnt_layout *radix) {
  return radix->leaves > 1 || radix->stride[0] != 0;
}

/* Adds a term for each leaf of a radix list. Returns how many terms the sum now has. */
static int add_terms(lnt_text *text, int terms, const lnt_layout *radix, const char *index,
                     bool is_signed, const types *type) {
  const char *suffix = is_signed ? type->signed_suffix : type->unsigned_suffix;
  int64_t weight = 1;
  for (int leaf = 0; leaf < radix->leaves; leaf++) {
    const int64_t stride = radix->stride[leaf];
    if (stride != 0) {
      if (terms++ > 0)
        lnt_text_add(text, "\n      %c ", stride < 0 ? '-' : '+');
      else if (stride < 0)
        lnt_text_add(text, "-");
      lnt_text_add(text, "%s(%s", type->cast, index);
      if (weight > 1)
        lnt_text_add(text, " / %" PRId64 "%s", weight, suffix);
      if (leaf < radix->leaves - 1)
        lnt_text_add(text, " %% %" PRId64 "%s", radix->extent[leaf], suffix);
      lnt_text_add(text, ")");
      if (lnt_int_abs(stride) != 1)
        lnt_text_add(text, " * %" PRId64 "%s", lnt_int_abs(stride), type->signed_suffix);
    }
    if (leaf < radix->leaves - 1)
      weight *= radix->extent[leaf];
  }
  return terms;
}

/* The radix list of a part. */
static void radix_of(lnt_layout *radix, const lnt_layout *layout, lnt_part part) {
  lnt_layout mode;
  lnt_layout_part(&mode, layout, part);
  lnt_layout_radix(radix, &mode);
}

static void add_stages(lnt_text *text, const lnt_composed *composed, const types *type) {
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    if (stage->offset != 0)
      lnt_text_add(text, "  offset += %" PRId64 "%s;\n", stage->offset, type->signed_suffix);
    if (!stage->is_swizzle) {
      /* Signed division rounds towards zero, which gives A(-i) == -A(i). */
      const bool is_signed = (lnt_wide)lnt_composed_bounds(composed, i).lowest + stage->offset < 0;
      char index[48];
      snprintf(index, sizeof index, is_signed ? "offset" : "static_cast<%s>(offset)", type->index);
      lnt_layout radix;
      lnt_layout_radix(&radix, &stage->layout);
      lnt_text_add(text, "  offset = ");
      lnt_text_add(text, add_terms(text, 0, &radix, index, is_signed, type) ? ";\n" : "0;\n");
    } else if (stage->swizzle.bits > 0) {
      const lnt_swizzle swizzle = stage->swizzle;
      const uint64_t source = ((UINT64_C(1) << swizzle.bits) - 1)
                              << (lnt_swizzle_target(swizzle) + swizzle.shift);
      lnt_text_add(text, "  offset ^= (offset & 0x%" PRIx64 "%s) %s %" PRId64 ";\n", source,
                   type->signed_suffix, swizzle.shift < 0 ? "<<" : ">>",
                   lnt_int_abs(swizzle.shift));
    }
  }
}

/* One overload, with an index for each of the parts. */
static void add_function(lnt_text *text, const lnt_composed *composed, const char *name,
                         const lnt_modes *parts, const types *type) {
  lnt_layout radix;
  lnt_text_add(text, "__device__ constexpr inline %s %s(", type->offset, name);
  for (int mode = 0; mode < parts->count; mode++) {
    radix_of(&radix, &composed->inner, parts->at[mode]);
    lnt_text_add(text, uses_index(&radix) ? "%s%s i%d" : "%s%s /* i%d */", mode > 0 ? ", " : "",
                 type->index, mode);
  }
  if (composed->stages == 0)
    lnt_text_add(text, ") {\n  return ");
  else
    lnt_text_add(text, ") {\n  %s offset = ", type->offset);
  int terms = 0;
  for (int mode = 0; mode < parts->count; mode++) {
    char index[16];
    snprintf(index, sizeof index, "i%d", mode);
    radix_of(&radix, &composed->inner, parts->at[mode]);
    terms = add_terms(text, terms, &radix, index, false, type);
  }
  lnt_text_add(text, terms > 0 ? ";\n" : "0;\n");
  add_stages(text, composed, type);
  lnt_text_add(text, composed->stages > 0 ? "  return offset;\n}\n" : "}\n");
}

static bool is_identifier(const char *name) {
  static const char word[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  static const char keywords[] =
      " auto bool break case catch char class const constexpr continue default delete do double"
      " else enum extern false float for friend goto if inline int long namespace new operator"
      " private protected public register return short signed sizeof static struct switch template"
      " this throw true try typedef typename union unsigned using virtual void volatile while ";
  const size_t length = strlen(name);
  if (length == 0 || length > MAX_NAME || strspn(name, word) != length ||
      (*name >= '0' && *name <= '9'))
    return false;
  char spaced[MAX_NAME + 3];
  snprintf(spaced, sizeof spaced, " %s ", name);
  return strstr(keywords, spaced) == NULL;
}

lnt_status lnt_lower(char *out, size_t capacity, size_t *length, const lnt_composed *composed,
                     const char *name, lnt_error *err) {
  if (!is_identifier(name))
    return LNT_FAIL(err, LNT_EINVALID,
                    "lower: the name \"%.60s\" is not a C identifier of at most %d characters",
                    name, MAX_NAME);
  LNT_TRY(lnt_layout_need_offsets(&composed->inner, err));
  const bool is_empty = lnt_layout_size(&composed->inner) == 0;
  lnt_composed plain;
  lnt_text text = {out, capacity, 0};
  lnt_text_add(&text, "// ");
  lnt_text_add_composed(&text, composed);
  lnt_text_add(&text, "\n");
  if (is_empty) { /* No offset reaches the stages, which may not even be defined. */
    lnt_composed_from_layout(&plain, &composed->inner);
    composed = &plain;
  }

  const types *type = choose_types(composed);
  lnt_modes parts;
  lnt_part_modes(&parts, lnt_layout_whole(&composed->inner));
  add_function(&text, composed, name, &parts, type);
  if (parts.count > 1) {
    parts.count = 1;
    parts.at[0] = lnt_layout_whole(&composed->inner);
    add_function(&text, composed, name, &parts, type);
  }
  *length = text.length;
  return LNT_OK;
}
