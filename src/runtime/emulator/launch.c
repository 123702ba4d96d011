/* A launch on the emulator: written down whole, so that a graph can keep it, and then run. */
#include "runtime/device/interrupt.h"
#include "runtime/emulator/earlier.h"
#include "runtime/emulator/profile.h"
#include "runtime/plan/kernel_plan.h"
#include "support/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The arguments, and then their bytes, follow the operands in the same block. */
typedef struct launch {
  lnt_emulated_work base;
  const lnt_kernel_action *kernel;
  lnt_geometry geometry;
  lnt_ptx_argument *arguments;
  int operand_count;
  lnt_operand operands[];
} launch;

/* ---- Running ---- */

typedef struct running {
  const launch *launch;
  lnt_tally *tallies;
  lnt_ptx_region *regions; /* These two have an item for each operand. */
  lnt_earlier_names *earlier;
} running;

static const char *stop(void *context) {
  (void)context;
  return lnt_interrupted();
}

static void locate(void *context, int region, uintptr_t address, char *out, size_t capacity) {
  lnt_operand_locate(out, capacity, &((running *)context)->launch->operands[region], address);
}

static void print(void *context, const char *text, size_t length) {
  (void)context;
  (void)fwrite(text, 1, length, stdout);
  (void)fflush(stdout);
}

static void observe(void *context, const lnt_ptx_request *request) {
  lnt_tallies_count(((running *)context)->tallies, request);
}

static lnt_status make_regions(running *self, lnt_emulated_stream *stream, lnt_error *err) {
  for (int i = 0; i < self->launch->operand_count; i++) {
    const lnt_operand *operand = &self->launch->operands[i];
    lnt_ptx_region *region = &self->regions[i];
    lnt_earlier_names *earlier = &self->earlier[i];
    *region = operand->region;
    lnt_earlier_find(earlier, stream, operand);
    region->earlier_writer = *earlier->writer ? earlier->writer : NULL;
    region->earlier_reader = *earlier->reader ? earlier->reader : NULL;
    LNT_TRY(lnt_operand_present(&region->present, operand, err));
  }
  return LNT_OK;
}

static lnt_status interpret(lnt_ptx_outcome *out, running *self, lnt_error *err) {
  const launch *work = self->launch;
  lnt_function *function = work->kernel->function;
  const lnt_geometry *geometry = &work->geometry;
  lnt_ptx_launch order = {
      .shared_bytes = (int)geometry->shared_bytes,
      .sms = function->device->info.sms,
      .workers = ((const lnt_emulator *)function->device->context)->workers,
      .arguments = work->arguments,
      .regions = self->regions,
      .region_count = work->operand_count,
      .host = {self, stop, locate, print, self->tallies ? observe : NULL},
  };
  memcpy(order.grid, geometry->grid, sizeof order.grid);
  memcpy(order.block, geometry->block, sizeof order.block);
  memcpy(order.cluster, geometry->cluster, sizeof order.cluster);
  LNT_TRY(lnt_function_resident_clusters(&order.resident_clusters, function, geometry, err));
  const lnt_status status = lnt_ptx_run(out, function->module, &order, err);
  if (status == LNT_EFAULT && err) /* Last, where a long name displaces nothing. */
    lnt_error_set(err, status, "%s\n  in kernel %s", err->message, function->name);
  return status;
}

static lnt_status run_and_note(running *self, lnt_emulated_stream *stream, lnt_error *err) {
  const launch *work = self->launch;
  const lnt_function *function = work->kernel->function;
  lnt_device *device = function->device;
  if (!work->geometry.programmatic)
    lnt_earlier_forget(stream);
  LNT_TRY(make_regions(self, stream, err));
  LNT_TRY(lnt_tallies_create(&self->tallies, device, function->module, err));
  lnt_ptx_outcome outcome;
  LNT_TRY(interpret(&outcome, self, err));

  ((lnt_emulator *)device->context)->instructions += outcome.instructions;
  if (self->tallies)
    LNT_TRY(lnt_profile_add(device, function->name, function->module, self->tallies,
                            outcome.instructions, err));
  if (outcome.waited)
    lnt_earlier_forget(stream);
  for (int i = 0; i < work->operand_count; i++)
    LNT_TRY(lnt_earlier_add(stream, function->name, &work->operands[i], err));
  return LNT_OK;
}

static lnt_status run(const lnt_emulated_work *work, lnt_stream *stream, lnt_error *err) {
  running self = {.launch = (const launch *)work};
  const int count = self.launch->operand_count;
  self.regions = calloc(count + 1, sizeof *self.regions);
  self.earlier = calloc(count + 1, sizeof *self.earlier);
  const lnt_status status = self.regions && self.earlier
                                ? run_and_note(&self, stream->handle, err)
                                : lnt_check_allocated(NULL, "a launch", err);
  for (int i = 0; self.regions && i < count; i++)
    free((void *)self.regions[i].present);
  free(self.regions);
  free(self.earlier);
  free(self.tallies);
  if (status != LNT_OK)
    lnt_earlier_forget(stream->handle);
  return status;
}

/* ---- Writing down ---- */

/* `regions` has the region of each slot, or -1. */
static void write_arguments(launch *work, const lnt_kernel_launch *order, const int *regions) {
  const lnt_kernel_action *kernel = work->kernel;
  char *next = (char *)(work->arguments + kernel->parameter_count);
  for (int i = 0; i < kernel->parameter_count; i++) {
    const lnt_parameter *parameter = &kernel->parameters[i];
    memcpy(next, order->values[i], parameter->size);
    work->arguments[i] =
        (lnt_ptx_argument){next, parameter->kind == LNT_PASS_BYTES ? -1 : regions[parameter->slot]};
    next += parameter->size;
  }
}

/* Where a GPU would be given whatever follows the arguments, the emulator would crash. */
static lnt_status measure_arguments(size_t *out, const lnt_kernel_action *kernel, lnt_error *err) {
  const lnt_ptx_facts *facts = lnt_ptx_describe(kernel->function->module);
  bool match = facts->parameter_count == kernel->parameter_count;
  *out = 0;
  for (int i = 0; match && i < kernel->parameter_count; i++) {
    match = facts->parameter_bytes[i] == kernel->parameters[i].size;
    *out += sizeof(lnt_ptx_argument) + facts->parameter_bytes[i];
  }
  return match ? LNT_OK
               : LNT_FAIL(err, LNT_EMISMATCH,
                          "kernel %s: its parameters are not its arguments in number and size",
                          kernel->function->name);
}

lnt_status lnt_emulator_launch(const lnt_kernel_launch *order, lnt_error *err) {
  const lnt_kernel_action *kernel = order->kernel;
  const lnt_invocation *call = order->call;
  size_t argument_bytes;
  LNT_TRY(measure_arguments(&argument_bytes, kernel, err));
  int regions[LNT_MAX_ARGUMENTS] = {0}, count = 0;
  for (int i = 0; i < kernel->slot_count; i++)
    regions[i] = lnt_slot_is_tensor(&kernel->slots[i]) && call->arguments[i] ? count++ : -1;
  launch *work = malloc(sizeof *work + (size_t)count * sizeof(lnt_operand) + argument_bytes);
  LNT_TRY(lnt_check_allocated(work, "a launch", err));
  *work = (launch){
      {.run = run}, kernel, order->geometry, (lnt_ptx_argument *)(work->operands + count), count};
  for (int i = 0; i < kernel->slot_count; i++)
    if (regions[i] >= 0)
      lnt_operand_find(&work->operands[regions[i]], &kernel->slots[i], i, call);
  write_arguments(work, order, regions);
  return lnt_emulator_queue(&work->base, call->frame->stream, err);
}
