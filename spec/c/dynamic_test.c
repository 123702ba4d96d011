/* Dynamic plans from C: stated extents, on the CPU. */
#include "host.h"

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
  OK(lnt_plan_launch(plan, &launch, &err));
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

int main(void) {
  lnt_context *context = context_with((lnt_context_options){0}, script);
  extents_can_be_stated(context);
  lnt_context_destroy(context);
  return report();
}
