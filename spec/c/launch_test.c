/* The launch contract as a C host sees it, on the CPU device.
 * Usage: launch_test [MODULE]. With the path of lunatile.so, that makes the plan. */
#include "check.h"
#include "lunatile/lua.h"

#include <lauxlib.h>
#include <pthread.h>
#include <string.h>

static atomic_long allocations;

/* The linker sends each allocator through its wrapper, by these names. */
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define COUNT_CALLS(name, parameters, arguments)                                                   \
  void *__real_##name parameters;                                                                  \
  void *__wrap_##name parameters {                                                                 \
    allocations++;                                                                                 \
    return __real_##name arguments;                                                                \
  }
COUNT_CALLS(malloc, (size_t size), (size))
COUNT_CALLS(calloc, (size_t count, size_t size), (count, size))
COUNT_CALLS(realloc, (void *memory, size_t size), (memory, size))
COUNT_CALLS(aligned_alloc, (size_t align, size_t size), (align, size))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

/* out = alpha * a b + beta * c for 2 x 2 matrices, with a staged through the workspace. */
static const char script[] = "local lt, core = require 'lunatile', require 'lunatile.core'\n"
                             "local dev, x = lt.device 'cpu', lt.spec('f32', lt.row_major{2, 2})\n"
                             "local copy = lt.plan{'copy', x, out = x, device = dev}\n"
                             "local product = lt.plan{'mk,kn->mn', x, x, out = x, device = dev}\n"
                             "local staged = {name = 'staged', type = 'f32', layout = x:layout()}\n"
                             "return core.sequence(dev, product:slots(), {staged},\n"
                             "  {{copy, {src = 'a', out = 'staged'}}, {product, {a = 'staged'}}})";

static const char use_module[] =
    "package.preload.lunatile = assert(package.loadlib(module, 'luaopen_lunatile'))";

/* The Lua state is gone by the time the plan is used. */
static lnt_plan *make_plan(const char *module) {
  lua_State *L;
  lnt_error err;
  require(lnt_host_create(&L, &err), &err);
  lua_pushstring(L, module);
  lua_setglobal(L, "module");
  if ((module && luaL_dostring(L, use_module)) || luaL_dostring(L, script)) {
    printf("%s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
  }
  lnt_plan *plan = lnt_plan_retain(lnt_lua_to_plan(L, -1));
  lua_pushliteral(L, "not a plan");
  CHECK(lnt_lua_to_plan(L, -1) == NULL);
  lua_close(L);
  return plan;
}

enum { A, B, OUT, C, TENSORS, ELEMENTS = 4 };

/* A launch that succeeds, over the host's own memory. */
typedef struct fixture {
  _Alignas(LNT_WORKSPACE_ALIGN) float data[TENSORS][ELEMENTS];
  const lnt_tensor *operands[TENSORS];
  lnt_launch launch;
  _Alignas(LNT_WORKSPACE_ALIGN) char workspace[2 * LNT_WORKSPACE_ALIGN];
} fixture;

static void set_up(fixture *f, const lnt_plan *plan) {
  *f = (fixture){.data = {{1, 2, 3, 4}, {5, 6, 7, 8}, {-1, -1, -1, -1}, {100, 200, 300, 400}}};
  lnt_device *device = lnt_plan_device(plan);
  lnt_error err;
  lnt_buffer *buffer;
  require(lnt_buffer_borrow(&buffer, device, f->data, sizeof f->data, &err), &err);
  for (int i = 0; i < TENSORS; i++) {
    const lnt_slot *slot = lnt_plan_slot(plan, i);
    lnt_tensor *view;
    require(lnt_tensor_view(&view, buffer, slot->type, slot->layout, (int64_t)i * ELEMENTS, &err),
            &err);
    f->operands[i] = view;
  }
  lnt_buffer_release(buffer);
  f->launch = (lnt_launch){.size = sizeof f->launch,
                           .stream = lnt_device_stream(device),
                           .operands = f->operands,
                           .operand_count = OUT + 1,
                           .workspace = f->workspace,
                           .workspace_bytes = sizeof f->workspace};
}

static void tear_down(fixture *f) {
  for (int i = 0; i < TENSORS; i++)
    lnt_tensor_release((lnt_tensor *)f->operands[i]);
}

static bool out_is(const fixture *f, float w, float x, float y, float z) {
  const float *out = f->data[OUT];
  return out[0] == w && out[1] == x && out[2] == y && out[3] == z;
}

static void describes_itself(const lnt_plan *plan) {
  CHECK(lnt_plan_slot_count(plan) == 6);
  CHECK(lnt_plan_workspace_bytes(plan) == LNT_WORKSPACE_ALIGN);
  CHECK(lnt_plan_slot(plan, OUT)->kind == LNT_SLOT_WRITE);
  CHECK(lnt_plan_slot(plan, C)->optional);
  CHECK(strcmp(lnt_plan_slot(plan, 5)->name, "beta") == 0);
  CHECK(lnt_plan_slot(plan, -1) == NULL && lnt_plan_slot(plan, 6) == NULL);
}

static void runs_without_allocating(const lnt_plan *plan) {
  fixture f;
  const long before_set_up = allocations;
  set_up(&f, plan);
  const long before = allocations;
  CHECK(before > before_set_up);

  CHECK(lnt_plan_launch(plan, &f.launch, NULL) == LNT_OK);
  CHECK(out_is(&f, 19, 22, 43, 50));

  const lnt_scalar scalars[] = {{.is_integer = true, .integer = 2}, {.real = 0.5}};
  f.launch.operand_count = TENSORS;
  f.launch.scalars = scalars;
  f.launch.scalar_count = 1;
  CHECK(lnt_plan_launch(plan, &f.launch, NULL) == LNT_OK);
  CHECK(out_is(&f, 138, 244, 386, 500));
  f.launch.scalar_count = 2;
  CHECK(lnt_plan_launch(plan, &f.launch, NULL) == LNT_OK);
  CHECK(out_is(&f, 88, 144, 236, 300));

  CHECK(allocations == before);
  tear_down(&f);
}

/* Launches with one field changed. Neither step may have run. */
#define REFUSES(change, expected, words)                                                           \
  do {                                                                                             \
    lnt_launch launch = f.launch;                                                                  \
    lnt_error err = {0};                                                                           \
    (change);                                                                                      \
    CHECK(lnt_plan_launch(plan, &launch, NULL) == (expected));                                     \
    CHECK(lnt_plan_launch(plan, &launch, &err) == (expected) && err.status == (expected));         \
    CHECK(strstr(err.message, words) != NULL);                                                     \
    CHECK(out_is(&f, -1, -1, -1, -1) && memcmp(f.workspace, untouched, sizeof untouched) == 0);    \
  } while (0)

static void refuses_before_any_work(const lnt_plan *plan) {
  static const char untouched[LNT_WORKSPACE_ALIGN];
  fixture f;
  set_up(&f, plan);
  const lnt_tensor *aliased[] = {f.operands[A], f.operands[OUT], f.operands[OUT]};
  const lnt_scalar ones[] = {{.real = 1}, {.real = 1}};

  REFUSES(launch.size = 0, LNT_EINVALID, "sizeof(lnt_launch)");
  REFUSES(launch.stream = NULL, LNT_EINVALID, "no stream");
  REFUSES(launch.operands = NULL, LNT_EINVALID, "lists none");
  REFUSES(launch.operand_count = 2, LNT_EINVALID, "out is missing");
  REFUSES(launch.operand_count = 5, LNT_EINVALID, "at most 4");
  REFUSES(launch.operands = aliased, LNT_EOVERLAP, "overlaps b");
  REFUSES((launch.scalars = ones, launch.scalar_count = 2), LNT_EINVALID, "needs c");
  REFUSES(launch.workspace = NULL, LNT_EMISMATCH, "has 0 bytes");
  REFUSES(launch.workspace_bytes = 255, LNT_EMISMATCH, "needs 256");
  REFUSES(launch.workspace = f.workspace + 16, LNT_EMISMATCH, "aligned");
  REFUSES(launch.workspace = f.data, LNT_EOVERLAP, "workspace overlaps a");
  tear_down(&f);
}

static void binds_some_arguments(const lnt_plan *plan) {
  fixture f;
  set_up(&f, plan);
  lnt_plan *bound = NULL;
  lnt_error err;
  const lnt_scalar two = {.real = 2};
  const lnt_argument good = {"b", .tensor = f.operands[B]};
  const lnt_argument bad[] = {good, {"x", .scalar = &two}, {"a", .scalar = &two}, {.name = "beta"}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    CHECK(lnt_plan_bind(&bound, plan, (lnt_argument[]){good, bad[i]}, 2, &err) == LNT_EINVALID &&
          strstr(err.message, bad[i].name) && !bound);
  CHECK(lnt_plan_bind(&bound, plan, NULL, 1, NULL) == LNT_EINVALID);

  require(lnt_plan_bind(&bound, plan, (lnt_argument[]){good, {"alpha", .scalar = &two}}, 2, &err),
          &err);
  CHECK(lnt_plan_slot_count(bound) == 4 && strcmp(lnt_plan_slot(bound, 1)->name, "out") == 0);
  f.launch.operand_count = 2;
  f.launch.operands = (const lnt_tensor *[]){f.operands[A], f.operands[B]};
  CHECK(lnt_plan_launch(bound, &f.launch, &err) == LNT_EOVERLAP && strstr(err.message, "laps b"));
  f.launch.operands = (const lnt_tensor *[]){f.operands[A], f.operands[OUT]};
  const long before = allocations;
  CHECK(lnt_plan_launch(bound, &f.launch, NULL) == LNT_OK);
  CHECK(allocations == before && out_is(&f, 38, 44, 86, 100));
  tear_down(&f);
  lnt_plan_release(bound);
}

static void takes_a_later_versions_struct(const lnt_plan *plan) {
  fixture f;
  set_up(&f, plan);
  struct {
    lnt_launch launch;
    int64_t added;
  } later = {f.launch, 1};
  later.launch.size = sizeof later;
  CHECK(lnt_plan_launch(plan, &later.launch, NULL) == LNT_EINVALID);
  later.added = 0;
  CHECK(lnt_plan_launch(plan, &later.launch, NULL) == LNT_OK);
  CHECK(out_is(&f, 19, 22, 43, 50));
  tear_down(&f);
}

/* Owns one reference to the plan. */
static void *launch_repeatedly(void *plan) {
  fixture f;
  set_up(&f, plan);
  for (int i = 1; i <= 500; i++) {
    const float scale = (float)i;
    f.launch.scalars = &(lnt_scalar){.real = scale};
    f.launch.scalar_count = 1;
    CHECK(lnt_plan_launch(plan, &f.launch, NULL) == LNT_OK);
    CHECK(out_is(&f, 19 * scale, 22 * scale, 43 * scale, 50 * scale));
  }
  tear_down(&f);
  lnt_plan_release(plan);
  return NULL;
}

int main(int argc, char **argv) {
  lnt_plan *plan = make_plan(argc > 1 ? argv[1] : NULL);
  describes_itself(plan);
  runs_without_allocating(plan);
  refuses_before_any_work(plan);
  binds_some_arguments(plan);
  takes_a_later_versions_struct(plan);

  /* Whichever thread finishes last frees the plan. */
  enum { THREADS = 4 };
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, launch_repeatedly, lnt_plan_retain(plan)) != 0)
      return EXIT_FAILURE;
  lnt_plan_release(plan);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);

  return report();
}
