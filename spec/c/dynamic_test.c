/* Dynamic plans from C: stated extents and threads, on the CPU. */
#include "host.h"

#include <pthread.h>

static _Thread_local long allocations;

/* The linker sends malloc through its wrapper, by these names. */
// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size) {
  allocations++;
  return __real_malloc(size);
}
// NOLINTEND(bugprone-reserved-identifier)

static const char script[] =
    "local function request(device, element, m, n, k)\n"
    "  local function spec(...) return lt.spec(element, lt.row_major{...}, {align = k > 2 and 16 "
    "or 4}) end\n"
    "  return {'mk,nk->mn', spec(m, k), spec(n, k), out = spec(m, n), device = device}\n"
    "end\n"
    "function small()\n"
    "  local r = request('cpu', 'f32', 8, 1, 2)\n"
    "  r.dynamic = {m = {2, 8}}\n"
    "  return lt.plan(r)\n"
    "end";

static void extents_can_be_stated(lnt_context *context) {
  lnt_plan *plan;
  OK(lnt_context_plan(&plan, context, "small", NULL, 0, &err));
  const lnt_extent *range = lnt_plan_extent(plan, 0);
  CHECK(lnt_plan_extent_count(plan) == 1 && !lnt_plan_extent(plan, 1));
  CHECK(strcmp(range->name, "m") == 0 && range->low == 2 && range->high == 8);

  lnt_device *cpu = lnt_plan_device(plan);
  float a[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, b[2] = {1, 10}, out[6] = {0};
  lnt_tensor *operands[] = {borrow(cpu, LNT_F32, "(6,2):(2,1)", a),
                            borrow(cpu, LNT_F32, "(1,2):(2,1)", b),
                            borrow(cpu, LNT_F32, "(6,1):(1,1)", out)};
  int64_t m = 3;
  lnt_launch launch = {.size = sizeof launch,
                       .stream = lnt_device_stream(cpu),
                       .operands = (const lnt_tensor *const *)operands,
                       .operand_count = 3,
                       .workspace = aligned_alloc(256, lnt_plan_workspace_bytes(plan)),
                       .workspace_bytes = lnt_plan_workspace_bytes(plan),
                       .extents = &m,
                       .extent_count = 1};
  const long before = allocations;
  OK(lnt_plan_launch(plan, &launch, &err));
  CHECK(allocations == before);
  CHECK(out[0] == 21 && out[2] == 65 && out[3] == 0);
  m = 7;
  REFUSES(lnt_plan_launch(plan, &launch, &err), LNT_EMISMATCH, "with m = 7");
  m = 9;
  REFUSES(lnt_plan_launch(plan, &launch, &err), LNT_EBOUNDS, "range of 2 to 8");
  launch.extent_count = 2;
  REFUSES(lnt_plan_launch(plan, &launch, &err), LNT_EINVALID, "has 2 extents");
  launch.extent_count = 0;
  REFUSES(lnt_plan_launch(plan, &launch, &err), LNT_EINVALID, "or neither");
  CHECK(out[3] == 0);
  launch.extents = NULL;
  OK(lnt_plan_launch(plan, &launch, &err));
  CHECK(out[5] == 131);

  for (int i = 0; i < 3; i++)
    lnt_tensor_release(operands[i]);
  free(launch.workspace);
  lnt_plan_release(plan);
}

static void *launch_at_each_extent(void *plan) {
  lnt_device *cpu = lnt_plan_device(plan);
  float a[16] = {1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0}, b[2] = {1, 0}, out[8];
  lnt_tensor *operands[] = {borrow(cpu, LNT_F32, "(8,2):(2,1)", a),
                            borrow(cpu, LNT_F32, "(1,2):(2,1)", b),
                            borrow(cpu, LNT_F32, "(8,1):(1,1)", out)};
  for (int i = 0; i < 2000; i++) {
    const int64_t m = 2 + i % 7;
    const lnt_launch launch = {.size = sizeof launch,
                               .stream = lnt_device_stream(cpu),
                               .operands = (const lnt_tensor *const *)operands,
                               .operand_count = 3,
                               .extents = &m,
                               .extent_count = 1};
    memset(out, 0, sizeof out);
    OK(lnt_plan_launch(plan, &launch, &err));
    for (int row = 0; row < 8; row++)
      CHECK(out[row] == (row < m));
  }
  for (int i = 0; i < 3; i++)
    lnt_tensor_release(operands[i]);
  layout_of(NULL);
  return NULL;
}

static void threads_keep_their_own_extents(lnt_context *context) {
  enum { THREADS = 4 };
  pthread_t threads[THREADS];
  lnt_plan *plan;
  OK(lnt_context_plan(&plan, context, "small", NULL, 0, &err));
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, launch_at_each_extent, plan) != 0)
      exit(EXIT_FAILURE);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  lnt_plan_release(plan);
}

int main(void) {
  lnt_context *context = context_with((lnt_context_options){0}, script);
  extents_can_be_stated(context);
  threads_keep_their_own_extents(context);
  lnt_context_destroy(context);
  return report();
}
