/* Memory runs out at each allocation of a context's calls in turn. Every call must return a status,
 * the context must work afterwards, and nothing may leak. */
#include "host.h"

#include <limits.h>

static long remaining = LONG_MAX; /* Once it is spent, every allocation fails. */
static long live;

/* The linker sends each allocator through its wrapper, by these names. */
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define STARVE(type, name, parameters, arguments, is_new)                                          \
  type *__real_##name parameters;                                                                  \
  type *__wrap_##name parameters {                                                                 \
    type *block = remaining-- > 0 ? __real_##name arguments : NULL;                                \
    live += block && (is_new);                                                                     \
    return block;                                                                                  \
  }
STARVE(void, malloc, (size_t size), (size), true)
STARVE(void, calloc, (size_t count, size_t size), (count, size), true)
STARVE(void, realloc, (void *memory, size_t size), (memory, size), !memory)
STARVE(void, aligned_alloc, (size_t align, size_t size), (align, size), true)
STARVE(char, strdup, (const char *text), (text), true)
void __real_free(void *memory);
void __wrap_free(void *memory) {
  live -= memory != NULL;
  __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

static const char script[] =
    "local lt = require 'lunatile'\n"
    "function work(spec)\n"
    "  local dev = lt.device 'cpu'\n"
    "  local t = dev:from_dlpack(dev:tensor(spec:type(), spec:layout()):to_dlpack())\n"
    "  local plan = lt.plan{'mk,kn->mn', t, t, out = spec}\n"
    "  local d = dev:tensor(spec:type(), spec:layout())\n"
    "  plan{t, t, out = d}\n"
    "  return plan, d, 'text', spec\n"
    "end";

static lnt_status work(lnt_context *context, const lnt_composed *layout) {
  lnt_value results[4];
  const lnt_value spec = {LNT_VALUE_SPEC, .spec = {LNT_F32, 0, layout}};
  const lnt_status status = lnt_context_call(results, 4, context, "work", &spec, 1, &err);
  for (int i = 0; i < 4 && status == LNT_OK; i++)
    lnt_value_release(&results[i]);
  return status;
}

/* Says whether it succeeded. Any failure must be blamed on memory. */
static bool ends_starving(lnt_status status) {
  remaining = LONG_MAX;
  if (status != LNT_OK)
    REFUSES(status, status == LNT_ESCRIPT ? status : LNT_ENOMEM, "memory");
  return status == LNT_OK;
}

int main(void) {
  const lnt_composed *layout = layout_of("(2,2):(2,1)");
  const long before = live;
  const lnt_context_options options = {
      .size = sizeof options, .flags = LNT_CONTEXT_NO_FILES, .tensor_bytes = 1 << 20};

  /* A cold start makes tens of thousands of allocations, so the later ones are sampled. */
  bool done = false;
  for (long allowed = 0; !done; allowed += 1 + allowed / 64) {
    remaining = allowed;
    lnt_context *context = NULL;
    lnt_status status = lnt_context_create(&context, &options, &err);
    status = status ? status : run(context, script);
    done = ends_starving(status ? status : work(context, layout));
    if (context) {
      OK(run(context, script));
      OK(work(context, layout));
    }
    lnt_context_destroy(context);
    CHECK(live == before);
  }

  lnt_context *context = context_with(options, script);
  OK(work(context, layout));
  long allowed = 0;
  do
    remaining = allowed++;
  while (!ends_starving(work(context, layout)));
  CHECK(allowed > 10);
  lnt_context_destroy(context);
  CHECK(live == before);
  return report();
}
