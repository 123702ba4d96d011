/* Runs a stack of linear layers at varying token counts. A script decides how, and is read again
 * before each round. Usage: embed_example SCRIPT; each line of input starts another round. */
#include <lunatile.h>

#include <stdio.h>
#include <stdlib.h>

enum { LAYERS = 4, MOST_TOKENS = 512 };

static lnt_error err;

static void check(lnt_status status) {
  if (status != LNT_OK) {
    fprintf(stderr, "embed_example: %s\n", err.message);
    exit(EXIT_FAILURE);
  }
}

static lnt_value call(lnt_context *context, const char *function, int64_t argument) {
  lnt_value result, given = {LNT_VALUE_INTEGER, .integer = argument};
  check(lnt_context_call(&result, 1, context, function, &given, 1, &err));
  if (result.kind != LNT_VALUE_TENSOR) {
    fprintf(stderr, "embed_example: %s must return a tensor\n", function);
    exit(EXIT_FAILURE);
  }
  return result;
}

/* No Lua runs here. x[0] is the input, and the layers take turns to write x[1] and x[2]. */
static void run_round(const lnt_plan *plan, const lnt_value *weights, const lnt_value *x) {
  lnt_device *device = lnt_plan_device(plan);
  lnt_buffer *workspace;
  check(lnt_buffer_create(&workspace, device, lnt_plan_workspace_bytes(plan), &err));
  for (int64_t tokens = 1; tokens <= MOST_TOKENS; tokens = 3 * tokens + 2) {
    const lnt_tensor *operands[3] = {NULL, NULL, x[0].tensor};
    const lnt_launch launch = {.size = sizeof launch,
                               .stream = lnt_device_stream(device),
                               .operands = operands,
                               .operand_count = 3,
                               .workspace = lnt_buffer_pointer(workspace),
                               .workspace_bytes = lnt_buffer_bytes(workspace),
                               .extents = &tokens,
                               .extent_count = 1};
    for (int layer = 0; layer < LAYERS; layer++) {
      operands[0] = operands[2];
      operands[1] = weights[layer].tensor;
      operands[2] = x[1 + layer % 2].tensor;
      check(lnt_plan_launch(plan, &launch, &err));
    }
    check(lnt_device_synchronize(device, &err));
    printf("ran %d layers on %d tokens\n", LAYERS, (int)tokens);
  }
  lnt_buffer_release(workspace);
}

int main(int argc, char **argv) {
  if (argc != 2)
    return fputs("usage: embed_example SCRIPT\n", stderr), EXIT_FAILURE;
  const lnt_context_options options = {
      .size = sizeof options, .flags = LNT_CONTEXT_NO_FILES, .lua_bytes = 256 << 20, .seconds = 60};
  lnt_context *context;
  check(lnt_context_create(&context, &options, &err));
  check(lnt_context_run_file(context, argv[1], &err));
  lnt_value tensors[3 + LAYERS], *x = tensors, *weights = tensors + 3;
  for (int i = 0; i < 3 + LAYERS; i++)
    tensors[i] = i < 3 ? call(context, "activations", MOST_TOKENS) : call(context, "weights", i);

  lnt_plan *plan;
  const lnt_value operands[] = {x[0], weights[0]};
  check(lnt_context_plan(&plan, context, "linear", operands, 2, &err));
  for (char line[256];;) {
    run_round(plan, weights, x);
    puts("edit the script and press Enter, or end with Ctrl-D");
    if (fflush(stdout) || !fgets(line, sizeof line, stdin))
      break;
    lnt_plan *last = plan; /* A failed call leaves `plan` as it is. */
    if (lnt_context_run_file(context, argv[1], &err) ||
        lnt_context_plan(&plan, context, "linear", operands, 2, &err))
      printf("keeping the last plan: %s\n", err.message);
    else
      lnt_plan_release(last);
  }

  for (int i = 0; i < 3 + LAYERS; i++)
    lnt_value_release(&tensors[i]);
  lnt_plan_release(plan);
  lnt_context_destroy(context);
  return EXIT_SUCCESS;
}
