#include "runtime/plan/elastic.h"

#include "algebra/error.h"
#include "runtime/device/backend.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PATCHES = 256, MAP_WORDS = 2 * LNT_TMA_MAX_RANK };

typedef struct patch {
  int word;
  bool is_leaf_extent; /* Its reciprocal is rewritten too. */
  lnt_term term;
} patch;

/* `words` holds each parameter that varies, or a host step's state, as the first sample has it. */
typedef struct elastic_action {
  lnt_action base;
  lnt_action *inner;
  int word_count, patch_count, varied_count;
  struct {
    int parameter, word;
  } varied[LNT_MAX_KERNEL_ARGUMENTS];
  patch patches[MAX_PATCHES];
  int64_t words[LNT_MAX_ELASTIC_WORDS];
} elastic_action;

/* ---- Launching ---- */

/* Completes a Leaf of kernels/lunatile/layout.cuh: extent, stride, fraction, shift. */
static void set_reciprocal(int64_t leaf[4]) {
  const uint64_t extent = (uint64_t)leaf[0];
  const int shift = extent > 1 ? 64 - __builtin_clzll(extent - 1) : 0;
  leaf[2] = (int64_t)(uint64_t)(((__uint128_t)((UINT64_C(1) << shift) - extent) << 64) / extent);
  leaf[3] = shift;
}

static void patch_words(int64_t *words, const elastic_action *elastic, const int64_t *extents) {
  memcpy(words, elastic->words, (size_t)elastic->word_count * sizeof *words);
  for (const patch *p = elastic->patches; p < elastic->patches + elastic->patch_count; p++) {
    words[p->word] = lnt_term_at(&p->term, extents);
    if (p->is_leaf_extent)
      set_reciprocal(&words[p->word]);
  }
}

void lnt_elastic_derive(lnt_elastic_parameters *out, const lnt_action *action,
                        const int64_t *extents) {
  const elastic_action *elastic = (const elastic_action *)action;
  const lnt_kernel_action *kernel = out->kernel = (const lnt_kernel_action *)elastic->inner;
  patch_words(out->words, elastic, extents);
  memcpy(out->list, kernel->parameters, (size_t)kernel->parameter_count * sizeof *out->list);
  lnt_tma *map = out->maps;
  for (int i = 0; i < elastic->varied_count; i++) {
    lnt_parameter *parameter = &out->list[elastic->varied[i].parameter];
    int64_t *words = &out->words[elastic->varied[i].word];
    if (parameter->kind == LNT_PASS_TENSOR_MAP) {
      *map = *parameter->tma;
      memcpy(map->extent, words, sizeof map->extent);
      memcpy(map->stride_bytes, words + LNT_TMA_MAX_RANK, sizeof map->stride_bytes);
      parameter->tma = map++;
      parameter->data = NULL;
    } else {
      parameter->data = words;
    }
  }
}

static const int64_t *extents_of(const lnt_action *action, const lnt_invocation *call) {
  return call->arguments[action->argument_count - 1];
}

static lnt_status run_kernel(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  lnt_elastic_parameters parameters;
  lnt_elastic_derive(&parameters, action, extents_of(action, call));
  return call->stream->device->backend->kernels->launch(parameters.kernel, parameters.list, call,
                                                        err);
}

static lnt_status run_host(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const elastic_action *elastic = (const elastic_action *)action;
  int64_t state[LNT_MAX_ELASTIC_WORDS];
  patch_words(state, elastic, extents_of(action, call));
  return lnt_host_call((const lnt_host_action *)elastic->inner, state, call->arguments, err);
}

/* ---- Fitting ---- */

/* Appends these words, and a patch for each that varies. If none does, appends nothing. Without
 * `roles`, each word is a plain value. */
static lnt_status fit_words(elastic_action *elastic, const int64_t *const *samples, int count,
                            const char *roles, const lnt_sampling *sampling, lnt_error *err) {
  const int patches_before = elastic->patch_count, first = elastic->word_count;
  for (int word = 0; word < count; word++) {
    if (roles && roles[word] == LNT_WORD_DERIVED)
      continue;
    int64_t values[LNT_MAX_SAMPLES];
    for (int s = 0; s <= sampling->count; s++)
      values[s] = samples[s][word];
    patch found = {first + word, roles && roles[word] == LNT_WORD_EXTENT, {0}};
    if (!lnt_term_fit(&found.term, values, sampling))
      return LNT_FAIL(err, LNT_EMISMATCH, "has a layout that is no product of the extents");
    if (!lnt_term_varies(&found.term))
      continue;
    if (elastic->patch_count == MAX_PATCHES || first + count > LNT_MAX_ELASTIC_WORDS)
      return LNT_FAIL(err, LNT_EMISMATCH, "has too many layouts that depend on the extents");
    elastic->patches[elastic->patch_count++] = found;
  }
  if (elastic->patch_count > patches_before) {
    memcpy(&elastic->words[first], samples[0], (size_t)count * sizeof(int64_t));
    elastic->word_count += count;
  }
  return LNT_OK;
}

static bool same_boxes(const lnt_tma *a, const lnt_tma *b) {
  bool same = a->rank == b->rank && a->swizzle_bytes == b->swizzle_bytes;
  for (int i = 0; same && i < a->rank; i++)
    same = a->box[i] == b->box[i] && a->mode[i] == b->mode[i];
  return same;
}

/* Whether two launches of one function differ at most in what an elastic one may. The function
 * fixes the sizes of the parameters. */
static bool are_alike(const lnt_kernel_action *a, const lnt_kernel_action *b) {
  const lnt_geometry *x = &a->geometry, *y = &b->geometry;
  bool alike = a->parameter_count == b->parameter_count && x->elastic == y->elastic &&
               x->shared_bytes == y->shared_bytes && !memcmp(x->block, y->block, sizeof x->block) &&
               !memcmp(x->cluster, y->cluster, sizeof x->cluster) &&
               (x->elastic || !memcmp(x->grid, y->grid, sizeof x->grid));
  for (int i = 0; alike && i < a->parameter_count; i++) {
    const lnt_parameter *p = &a->parameters[i], *q = &b->parameters[i];
    alike = p->kind == q->kind && p->slot == q->slot && p->size == q->size &&
            (p->kind != LNT_PASS_TENSOR_MAP || same_boxes(p->tma, q->tma)) &&
            (p->kind != LNT_PASS_BYTES || x->elastic || !memcmp(p->data, q->data, p->size));
  }
  return alike;
}

static lnt_status fit_parameter(elastic_action *elastic, const lnt_action *const *samples,
                                int index, const lnt_sampling *sampling, lnt_error *err) {
  const lnt_parameter *first = &((const lnt_kernel_action *)samples[0])->parameters[index];
  if (!first->tma && !first->roles)
    return LNT_OK;
  int64_t maps[LNT_MAX_SAMPLES][MAP_WORDS] = {0};
  const int64_t *words[LNT_MAX_SAMPLES] = {maps[0]};
  for (int s = 0; s <= sampling->count; s++) {
    const lnt_parameter *own = &((const lnt_kernel_action *)samples[s])->parameters[index];
    for (int i = 0; own->tma && i < own->tma->rank; i++) {
      maps[s][i] = (int64_t)own->tma->extent[i];
      maps[s][LNT_TMA_MAX_RANK + i] = (int64_t)own->tma->stride_bytes[i];
    }
    words[s] = own->tma ? maps[s] : own->data;
  }
  const int start = elastic->word_count;
  const int count = first->tma ? MAP_WORDS : (int)(first->size / sizeof(int64_t));
  LNT_TRY(fit_words(elastic, words, count, first->roles, sampling, err));
  if (elastic->word_count > start) {
    elastic->varied[elastic->varied_count].parameter = index;
    elastic->varied[elastic->varied_count++].word = start;
  }
  return LNT_OK;
}

static lnt_status fit_kernel(elastic_action *elastic, const lnt_action *const *samples,
                             const lnt_sampling *sampling, bool shrinks, lnt_error *err) {
  const lnt_kernel_action *first = (const lnt_kernel_action *)samples[0];
  const bool is_elastic = first->geometry.elastic;
  bool alike = is_elastic || !shrinks;
  for (int s = 1; s <= sampling->count; s++) {
    const lnt_kernel_action *other = (const lnt_kernel_action *)samples[s];
    alike = alike && other->function == first->function && are_alike(first, other);
  }
  for (int i = 0; alike && i < first->parameter_count; i++)
    LNT_TRY(fit_parameter(elastic, samples, i, sampling, err));
  if (!is_elastic && (!alike || elastic->patch_count > 0))
    return LNT_FAIL(err, LNT_EMISMATCH, "is not elastic");
  if (!alike)
    return LNT_FAIL(err, LNT_EMISMATCH, "is set up differently for other extents");
  if (shrinks && elastic->patch_count == 0)
    return LNT_FAIL(err, LNT_EMISMATCH, "has no layout param or tensor map to tell it the extents");
  elastic->base.run = run_kernel;
  return LNT_OK;
}

static lnt_status fit_host(elastic_action *elastic, const lnt_action *const *samples,
                           const lnt_sampling *sampling, bool shrinks, lnt_error *err) {
  const lnt_host_action *first = (const lnt_host_action *)samples[0];
  const int64_t *words[LNT_MAX_SAMPLES] = {(const int64_t *)first->state};
  bool alike = first->elastic || !shrinks;
  for (int s = 0; s <= sampling->count; s++) {
    const lnt_host_action *other = (const lnt_host_action *)samples[s];
    alike = alike && (first->elastic ? other->body == first->body : other == first);
    words[s] = (const int64_t *)other->state;
  }
  if (!alike)
    return LNT_FAIL(err, LNT_EMISMATCH, "is not elastic");
  elastic->base.run = run_host;
  const int count = first->elastic ? (int)(first->state_bytes / sizeof(int64_t)) : 0;
  return fit_words(elastic, words, count, NULL, sampling, err);
}

static void destroy_elastic(lnt_object *object) {
  lnt_object_release(&((elastic_action *)object)->inner->object);
  free(object);
}

lnt_status lnt_elastic_fit(lnt_action **out, const lnt_action *const *samples,
                           const lnt_sampling *sampling, bool shrinks, lnt_error *err) {
  const lnt_action *first = samples[0];
  const bool is_kernel = first->run == lnt_launch_kernel;
  elastic_action *elastic = calloc(1, sizeof *elastic);
  if (!elastic)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  lnt_object_init(&elastic->base.object, destroy_elastic);
  elastic->base.argument_count = first->argument_count + 1;
  elastic->inner = lnt_object_retain(&first->object);

  const lnt_status status =
      (is_kernel ? fit_kernel : fit_host)(elastic, samples, sampling, shrinks, err);
  if (status == LNT_OK)
    *out = lnt_object_retain(elastic->patch_count > 0 ? &elastic->base.object : &first->object);
  else if (err)
    lnt_error_set(err, status, "%s %s",
                  is_kernel ? ((const lnt_kernel_action *)first)->function->name : "the CPU's step",
                  err->message);
  lnt_object_release(&elastic->base.object);
  return status;
}
