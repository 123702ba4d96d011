/* Dynamic plans from C. Usage: dynamic_test [FAMILY]
 *
 * Without a family: stated extents, on the CPU. With one: on an offline device, what a launch would
 * give each kernel must be what the family's own static plan for those extents has. */
#include "host.h"
#include "runtime/plan/dynamic.h"
#include "runtime/plan/elastic.h"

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
    "end\n"
    "local function large(m) return request({arch = 'sm_90a'}, 'bf16', m, 256, 4096) end\n"
    "function dynamic(family)\n"
    "  local r = large(600)\n"
    "  r.dynamic, r.family = {m = {1, 600}}, family\n"
    "  plan = lt.plan(r)\n"
    "  return plan\n"
    "end\n"
    "function static(m)\n"
    "  for _, piece in ipairs(plan:info().pieces) do\n"
    "    if m <= piece.up_to.m then\n"
    "      local r = large(m)\n"
    "      r.family, r.config = piece.family, piece.config\n"
    "      return lt.plan(r)\n"
    "    end\n"
    "  end\n"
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

static void compare_step(const lnt_action *elastic, const lnt_action *fixed, int64_t m) {
  static lnt_elastic_parameters derived;
  lnt_elastic_derive(&derived, elastic, &m);
  const lnt_kernel_action *kernel = (const lnt_kernel_action *)fixed;
  for (int i = 0; i < kernel->parameter_count; i++) {
    const lnt_parameter *got = &derived.list[i], *wanted = &kernel->parameters[i];
    CHECK(got->size == wanted->size && !got->tma == !wanted->tma);
    CHECK(!wanted->roles || memcmp(got->data, wanted->data, wanted->size) == 0);
    for (int d = 0; got->tma && wanted->tma && d < wanted->tma->rank; d++)
      CHECK(got->tma->extent[d] == wanted->tma->extent[d] &&
            (wanted->tma->extent[d] == 1 ||
             got->tma->stride_bytes[d] == wanted->tma->stride_bytes[d]));
  }
}

static void launches_match_static_plans(lnt_context *context, const char *family) {
  lnt_plan *plan, *fixed;
  OK(lnt_context_plan(&plan, context, "dynamic", &(lnt_value){LNT_VALUE_STRING, .string = family},
                      1, &err));
  for (int64_t m = 2; m <= 600; m += 1 + m / 8) {
    OK(lnt_context_plan(&fixed, context, "static", &(lnt_value){LNT_VALUE_INTEGER, .integer = m}, 1,
                        &err));
    const lnt_plan *piece = lnt_dynamic_choose(plan, (lnt_given[LNT_MAX_SLOTS]){0}, &m);
    CHECK(piece->step_count == fixed->step_count);
    for (int n = 0; n < fixed->step_count && failures == 0; n++)
      compare_step(piece->steps[n].action, fixed->steps[n].action, m);
    lnt_plan_release(fixed);
  }
  lnt_plan_release(plan);
}

int main(int argc, char **argv) {
  lnt_context *context = context_with((lnt_context_options){0}, script);
  if (argc > 1)
    launches_match_static_plans(context, argv[1]);
  else
    extents_can_be_stated(context);
  lnt_context_destroy(context);
  return report();
}
