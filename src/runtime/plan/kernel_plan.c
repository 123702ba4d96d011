/* The plan of one kernel launch. */
#include "algebra/error.h"
#include "runtime/device/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { TMA_ADDRESS_ALIGN = 16, MAX_PARAMETER_BYTES = 32764 };

static lnt_status check_grid(const lnt_geometry *geometry, lnt_error *err) {
  static const int64_t most[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  for (int axis = 0; axis < 3; axis++) {
    const int axis_name = 'x' + axis;
    const int64_t blocks = geometry->grid[axis];
    if (blocks < 0 || blocks > most[axis])
      return LNT_FAIL(err, LNT_ELIMIT, "grid %c is %" PRId64 ", but must be from 0 to %" PRId64,
                      axis_name, blocks, most[axis]);
    if (blocks % geometry->cluster[axis] != 0)
      return LNT_FAIL(err, LNT_EINVALID,
                      "cluster %c is %" PRId64 ", which does not divide grid %c, %" PRId64
                      " blocks",
                      axis_name, geometry->cluster[axis], axis_name, blocks);
  }
  return LNT_OK;
}

/* The hardware trusts a map, so it must describe nothing beyond what a launch checks. */
static lnt_status check_tensor_map(const lnt_tma *tma, const lnt_owned_slot *slot, lnt_error *err) {
  if (!slot->layout)
    return LNT_FAIL(err, LNT_EINVALID, "%s has a tensor map, so it must be a tensor with a layout",
                    slot->name);
  if (slot->declared.align < TMA_ADDRESS_ALIGN)
    return LNT_FAIL(err, LNT_EINVALID,
                    "%s has a tensor map, so it must be aligned to %d bytes, not %d", slot->name,
                    TMA_ADDRESS_ALIGN, slot->declared.align);
  if (slot->declared.type == LNT_C128)
    return LNT_FAIL(err, LNT_EINVALID,
                    "%s is c128, but a tensor map's elements have at most 8 bytes", slot->name);
  if (tma->element_bytes != lnt_type_bytes(slot->declared.type))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is %s, but its tensor map has elements of %d bytes",
                    slot->name, lnt_type_name(slot->declared.type), tma->element_bytes);

  int64_t end = tma->element_bytes;
  bool overflow = false;
  for (int i = 0; i < tma->rank; i++) {
    const uint64_t stride = i == 0 ? (uint64_t)tma->element_bytes : tma->stride_bytes[i];
    int64_t reach;
    overflow |= __builtin_mul_overflow(tma->extent[i] - 1, stride, &reach);
    overflow |= __builtin_add_overflow(end, reach, &end);
  }
  if (overflow || slot->begin > 0 || end > slot->end)
    return LNT_FAIL(err, LNT_EBOUNDS, "the tensor map of %s reaches outside its layout",
                    slot->name);
  return LNT_OK;
}

static lnt_status reserve_data(lnt_parameter *parameter, size_t size, lnt_error *err) {
  const size_t unit = LNT_TENSOR_MAP_BYTES;
  parameter->data = aligned_alloc(unit, (size + unit - 1) / unit * unit);
  return parameter->data ? LNT_OK : LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
}

static lnt_status keep_roles(lnt_parameter *parameter, const char *roles, lnt_error *err) {
  bool valid = strlen(roles) * sizeof(int64_t) == parameter->size;
  for (const char *leaf = roles; valid && (leaf = strchr(leaf, LNT_WORD_EXTENT)); leaf++)
    valid = strlen(leaf) >= 4;
  if (!valid)
    return LNT_FAIL(err, LNT_EINVALID, "an argument's roles do not describe its bytes");
  parameter->roles = strdup(roles);
  return parameter->roles ? LNT_OK : LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
}

static lnt_status keep_tma(lnt_parameter *parameter, const lnt_tma *tma, lnt_error *err) {
  parameter->tma = malloc(sizeof *tma);
  if (!parameter->tma)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  *parameter->tma = *tma;
  return reserve_data(parameter, LNT_TENSOR_MAP_BYTES, err);
}

static lnt_status make_parameter(lnt_parameter *out, const lnt_plan *plan,
                                 const lnt_kernel_argument *argument, lnt_error *err) {
  if (!argument->slot) {
    if (argument->size == 0 || argument->size > MAX_PARAMETER_BYTES)
      return LNT_FAIL(err, LNT_ELIMIT, "an argument has %zu bytes, but must have from 1 to %d",
                      argument->size, MAX_PARAMETER_BYTES);
    out->kind = LNT_PASS_BYTES;
    LNT_TRY(reserve_data(out, argument->size, err));
    memcpy(out->data, argument->bytes, argument->size);
    out->size = argument->size;
    return argument->roles ? keep_roles(out, argument->roles, err) : LNT_OK;
  }

  out->slot = lnt_slots_find(plan->slots, plan->slot_count, argument->slot);
  if (out->slot < 0)
    return LNT_FAIL(err, LNT_EINVALID, "an argument names %s, which is not a slot", argument->slot);
  const lnt_owned_slot *slot = &plan->slots[out->slot];
  const lnt_type type = slot->declared.type;
  if (argument->tma) {
    out->kind = LNT_PASS_TENSOR_MAP;
    LNT_TRY(check_tensor_map(argument->tma, slot, err));
    out->type = type;
    LNT_TRY(keep_tma(out, argument->tma, err));
    const lnt_kernel_backend *kernels = plan->device->backend->kernels;
    return kernels->encode_tensor_map
               ? kernels->encode_tensor_map(out->data, plan->device, argument->tma, type, err)
               : LNT_OK;
  }
  out->kind = slot->declared.kind == LNT_SLOT_SCALAR ? LNT_PASS_SCALAR : LNT_PASS_ADDRESS;
  return LNT_OK;
}

static lnt_status make_parameters(lnt_kernel_action *kernel, const lnt_plan *plan,
                                  const lnt_kernel_argument *arguments, lnt_error *err) {
  int maps = 0;
  for (int i = 0; i < kernel->parameter_count; i++) {
    LNT_TRY(make_parameter(&kernel->parameters[i], plan, &arguments[i], err));
    if (kernel->parameters[i].kind == LNT_PASS_TENSOR_MAP && ++maps > LNT_MAX_TENSOR_MAPS)
      return LNT_FAIL(err, LNT_ELIMIT, "a kernel takes at most %d tensor maps",
                      LNT_MAX_TENSOR_MAPS);
  }
  return LNT_OK;
}

lnt_status lnt_launch_kernel(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const lnt_kernel_action *kernel = (const lnt_kernel_action *)action;
  return call->stream->device->backend->kernels->launch(kernel, kernel->parameters, call, err);
}

static void destroy_kernel(lnt_object *object) {
  lnt_kernel_action *kernel = (lnt_kernel_action *)object;
  for (int i = 0; i < kernel->parameter_count; i++) {
    free(kernel->parameters[i].data);
    free(kernel->parameters[i].roles);
    free(kernel->parameters[i].tma);
  }
  if (kernel->slots)
    lnt_slots_destroy(kernel->slots, kernel->base.argument_count);
  lnt_function_release(kernel->function);
  free(kernel);
}

static lnt_status append_kernel(lnt_plan *plan, const lnt_slot *slots, lnt_function *function,
                                const lnt_geometry *requested, const lnt_kernel_argument *arguments,
                                int count, lnt_error *err) {
  if (count > LNT_MAX_KERNEL_ARGUMENTS)
    return LNT_FAIL(err, LNT_ELIMIT, "a kernel takes at most %d arguments",
                    LNT_MAX_KERNEL_ARGUMENTS);
  lnt_geometry geometry;
  LNT_TRY(lnt_function_prepare(&geometry, function, requested, err));
  LNT_TRY(check_grid(&geometry, err));

  lnt_kernel_action *kernel = calloc(1, sizeof *kernel + count * sizeof(lnt_parameter));
  if (!kernel)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  kernel->base = (lnt_action){.argument_count = plan->slot_count, .run = lnt_launch_kernel};
  lnt_object_init(&kernel->base.object, destroy_kernel);
  kernel->function = lnt_object_retain(&function->object);
  kernel->geometry = geometry;
  kernel->parameter_count = count;

  lnt_status status = make_parameters(kernel, plan, arguments, err);
  if (status == LNT_OK && plan->device->info.kind == LNT_DEVICE_EMULATOR)
    status = lnt_slots_create(&kernel->slots, slots, plan->slot_count, err);
  if (status == LNT_OK && lnt_volume(geometry.grid) > 0)
    status = lnt_plan_append(plan, &kernel->base, NULL, err);
  lnt_object_release(&kernel->base.object);
  return status;
}

lnt_status lnt_plan_kernel(lnt_plan **out, lnt_function *function, const lnt_geometry *geometry,
                           const lnt_slot *slots, int count, const lnt_kernel_argument *arguments,
                           int argument_count, lnt_error *err) {
  lnt_plan *plan = NULL;
  lnt_status status = lnt_plan_create(&plan, function->device, slots, count, err);
  if (status == LNT_OK)
    status = append_kernel(plan, slots, function, geometry, arguments, argument_count, err);
  if (status == LNT_OK) {
    *out = plan;
    return LNT_OK;
  }
  lnt_plan_release(plan);
  if (err)
    lnt_error_set(err, status, "kernel %s: %s", function->name, err->message);
  return status;
}
