#include "runtime/plan/kernel_plan.h"

#include <stdlib.h>
#include <string.h>

enum { TMA_ADDRESS_ALIGN = 16, MAX_PARAMETER_BYTES = 32764, MAX_TEMPLATE_BYTES = 16384 };

static lnt_status name_kernel(const lnt_function *function, lnt_status status, lnt_error *err) {
  if (status != LNT_OK && err)
    lnt_error_set(err, status, "kernel %s: %s", function->name, err->message);
  return status;
}

static lnt_status check_cluster(const lnt_geometry *geometry, int axis, lnt_error *err) {
  if (geometry->grid[axis] % geometry->cluster[axis] == 0)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EINVALID,
                  "cluster %c is %" PRId64 ", which does not divide grid %c, %" PRId64 " blocks",
                  'x' + axis, geometry->cluster[axis], 'x' + axis, geometry->grid[axis]);
}

/* ---- Launching ---- */

static void find_geometry(lnt_geometry *out, const lnt_kernel_action *kernel,
                          const int64_t *extents) {
  *out = kernel->shape.geometry;
  if (kernel->shape.patches.count == 0)
    return;
  lnt_patches_apply(out->grid, &kernel->shape.patches, extents);
  out->grid[0] = lnt_int_min(out->grid[0], kernel->resident_width);
}

static lnt_status check(const lnt_action *action, const int64_t *extents, lnt_error *err) {
  const lnt_kernel_action *kernel = (const lnt_kernel_action *)action;
  lnt_geometry geometry;
  find_geometry(&geometry, kernel, extents);
  for (int axis = 0; axis < 3; axis++)
    LNT_TRY(name_kernel(kernel->function, check_cluster(&geometry, axis, err), err));
  return LNT_OK;
}

/* The map of a tensor that is absent is all zeros. */
static lnt_status write_map(lnt_tensor_map *out, lnt_function *function,
                            const lnt_parameter *parameter, const char *patched, void *address,
                            lnt_error *err) {
  const lnt_kernel_backend *kernels = function->device->backend->kernels;
  if (!address) {
    *out = (lnt_tensor_map){0};
    return LNT_OK;
  }
  if (parameter->data)
    *out = *(const lnt_tensor_map *)parameter->data;
  else
    LNT_TRY(kernels->encode_tensor_map(out, function->device,
                                       (const lnt_tma *)(patched + parameter->place),
                                       parameter->type, err));
  return kernels->address_tensor_map(out, function, address, err);
}

static lnt_status launch(const lnt_kernel_action *kernel, const lnt_invocation *call,
                         const char *patched, lnt_error *err) {
  lnt_kernel_launch order; /* Not zeroed: only the kernel's own values are touched. */
  order.kernel = kernel;
  order.call = call;
  find_geometry(&order.geometry, kernel, call->extents);
  if (lnt_volume(order.geometry.grid) == 0)
    return LNT_OK;

  lnt_tensor_map maps[LNT_MAX_TENSOR_MAPS], *map = maps;
  for (int i = 0; i < kernel->parameter_count; i++) {
    const lnt_parameter *parameter = &kernel->parameters[i];
    void *const *argument = &call->arguments[parameter->slot];
    switch (parameter->kind) {
    case LNT_PASS_ADDRESS:
      order.values[i] = argument;
      break;
    case LNT_PASS_SCALAR:
      order.values[i] = *argument;
      break;
    case LNT_PASS_BYTES:
      order.values[i] = parameter->data ? parameter->data : patched + parameter->place;
      break;
    case LNT_PASS_TENSOR_MAP:
      LNT_TRY(write_map(map, kernel->function, parameter, patched, *argument, err));
      order.values[i] = map++;
      break;
    }
  }
  return kernel->function->device->backend->kernels->launch(&order, err);
}

static lnt_status run(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  return launch((const lnt_kernel_action *)action, call, "", err);
}

static lnt_status run_patched(const lnt_action *action, const lnt_invocation *call,
                              lnt_error *err) {
  const lnt_kernel_action *kernel = (const lnt_kernel_action *)action;
  _Alignas(max_align_t) char patched[MAX_TEMPLATE_BYTES];
  memcpy(patched, kernel->template, kernel->template_bytes);
  lnt_patches_apply(patched, &kernel->patches, call->extents);
  return launch(kernel, call, patched, err);
}

/* ---- Making ---- */

static lnt_status settle_grid(lnt_kernel_action *kernel, lnt_error *err) {
  static const int64_t most[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  lnt_geometry *geometry = &kernel->shape.geometry;
  for (int axis = 0; axis < 3; axis++) {
    const int64_t blocks = geometry->grid[axis];
    if (blocks < 0 ||
        (axis == 0 ? lnt_int_min(blocks, kernel->resident_width) : blocks) > most[axis])
      return LNT_FAIL(err, LNT_ELIMIT, "grid %c is %" PRId64 ", but must be from 0 to %" PRId64,
                      'x' + axis, blocks, most[axis]);
    if (!lnt_patches_find(&kernel->shape.patches, axis * sizeof blocks))
      LNT_TRY(check_cluster(geometry, axis, err));
    else if (geometry->cluster[axis] > 1)
      kernel->base.check = check;
  }
  geometry->grid[0] = lnt_int_min(geometry->grid[0], kernel->resident_width);
  return LNT_OK;
}

/* The hardware trusts a map, so it must describe nothing beyond what a launch checks. */
static lnt_status check_tensor_map(const lnt_tma *tma, const lnt_owned_slot *slot,
                                   const int64_t *extents, lnt_error *err) {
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
  const lnt_span span = lnt_slot_span(slot, extents);
  if (overflow || span.begin > 0 || end > span.end)
    return LNT_FAIL(err, LNT_EBOUNDS, "the tensor map of %s reaches outside its layout",
                    slot->name);
  return LNT_OK;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static lnt_status keep_fixed(lnt_parameter *parameter, const void *bytes, lnt_error *err) {
  const size_t unit = _Alignof(lnt_tensor_map);
  parameter->data = aligned_alloc(unit, round_up(parameter->size, unit));
  LNT_TRY(lnt_check_allocated(parameter->data, "a plan", err));
  memcpy(parameter->data, bytes, parameter->size);
  return LNT_OK;
}

static lnt_status keep_varying(lnt_parameter *parameter, lnt_kernel_action *kernel,
                               const void *bytes, size_t size, const lnt_patches *patches,
                               lnt_error *err) {
  parameter->place = round_up(kernel->template_bytes, _Alignof(max_align_t));
  if (parameter->place + size > MAX_TEMPLATE_BYTES)
    return LNT_FAIL(err, LNT_ELIMIT, "the arguments that depend on extents have over %d bytes",
                    MAX_TEMPLATE_BYTES);
  char *template = realloc(kernel->template, parameter->place + size);
  if (!template)
    return lnt_check_allocated(NULL, "a plan", err);
  memcpy(template + parameter->place, bytes, size);
  kernel->template = template;
  kernel->template_bytes = parameter->place + size;
  kernel->base.run = run_patched;
  return lnt_patches_append(&kernel->patches, patches, parameter->place, err);
}

/* Checks the map at each corner of the ranges, and has the device try it at the first. */
static lnt_status make_map(lnt_parameter *out, lnt_kernel_action *kernel, const lnt_plan *plan,
                           const lnt_kernel_argument *argument, lnt_error *err) {
  const lnt_kernel_backend *kernels = plan->device->backend->kernels;
  lnt_tensor_map map = {0};
  int64_t extents[LNT_MAX_EXTENTS];
  for (int corner = 0; lnt_extents_corner(extents, &plan->extents, corner); corner++) {
    lnt_tma tma = *argument->tma;
    lnt_patches_apply(&tma, &argument->patches, extents);
    LNT_TRY(check_tensor_map(&tma, &plan->slots[out->slot], extents, err));
    if (corner == 0 && kernels->encode_tensor_map)
      LNT_TRY(kernels->encode_tensor_map(&map, plan->device, &tma, out->type, err));
  }
  return argument->patches.count > 0
             ? keep_varying(out, kernel, argument->tma, sizeof(lnt_tma), &argument->patches, err)
             : keep_fixed(out, &map, err);
}

static lnt_status make_parameter(lnt_parameter *out, lnt_kernel_action *kernel,
                                 const lnt_plan *plan, const lnt_kernel_argument *argument,
                                 lnt_error *err) {
  if (!argument->slot) {
    if (argument->size == 0 || argument->size > MAX_PARAMETER_BYTES)
      return LNT_FAIL(err, LNT_ELIMIT, "an argument has %zu bytes, but must have from 1 to %d",
                      argument->size, MAX_PARAMETER_BYTES);
    *out = (lnt_parameter){LNT_PASS_BYTES, .size = argument->size};
    return argument->patches.count > 0
               ? keep_varying(out, kernel, argument->bytes, out->size, &argument->patches, err)
               : keep_fixed(out, argument->bytes, err);
  }

  const int index = lnt_slots_find(plan->slots, plan->slot_count, argument->slot);
  if (index < 0)
    return LNT_FAIL(err, LNT_EINVALID, "an argument names %s, which is not a slot", argument->slot);
  const lnt_slot *slot = &plan->slots[index].declared;
  if (argument->tma) {
    *out = (lnt_parameter){LNT_PASS_TENSOR_MAP, index, slot->type, .size = sizeof(lnt_tensor_map)};
    return make_map(out, kernel, plan, argument, err);
  }
  *out = slot->kind == LNT_SLOT_SCALAR
             ? (lnt_parameter){LNT_PASS_SCALAR, index, .size = lnt_type_bytes(slot->type)}
             : (lnt_parameter){LNT_PASS_ADDRESS, index, .size = sizeof(void *)};
  return LNT_OK;
}

static void destroy(lnt_object *object) {
  lnt_kernel_action *kernel = (lnt_kernel_action *)object;
  for (int i = 0; i < kernel->parameter_count; i++)
    free(kernel->parameters[i].data);
  free(kernel->shape.patches.code);
  free(kernel->template);
  free(kernel->patches.code);
  if (kernel->slots)
    lnt_slots_destroy(kernel->slots, kernel->slot_count);
  lnt_function_release(kernel->function);
  free(kernel);
}

static lnt_status append(lnt_plan **plan, lnt_kernel_action *kernel, const lnt_kernel_shape *shape,
                         const lnt_signature *signature, const lnt_kernel_argument *arguments,
                         lnt_error *err) {
  lnt_function *function = kernel->function;
  LNT_TRY(lnt_plan_create(plan, function->device, signature, err));
  LNT_TRY(lnt_function_prepare(&kernel->shape.geometry, function, &shape->geometry, err));
  LNT_TRY(lnt_patches_append(&kernel->shape.patches, &shape->patches, 0, err));
  if (shape->persistent)
    kernel->resident_width *= kernel->shape.geometry.cluster[0];
  LNT_TRY(settle_grid(kernel, err));
  for (int i = 0, maps = 0; i < kernel->parameter_count; i++) {
    if (arguments[i].tma && ++maps > LNT_MAX_TENSOR_MAPS)
      return LNT_FAIL(err, LNT_ELIMIT, "a kernel takes at most %d tensor maps",
                      LNT_MAX_TENSOR_MAPS);
    LNT_TRY(make_parameter(&kernel->parameters[i], kernel, *plan, &arguments[i], err));
  }
  if (function->device->info.kind == LNT_DEVICE_EMULATOR)
    LNT_TRY(lnt_slots_create(&kernel->slots, signature, err));
  return lnt_volume(kernel->shape.geometry.grid) > 0
             ? lnt_plan_append_action(*plan, &kernel->base, err)
             : LNT_OK;
}

lnt_status lnt_plan_kernel(lnt_plan **out, lnt_function *function, const lnt_kernel_shape *shape,
                           const lnt_signature *signature, const lnt_kernel_argument *arguments,
                           int argument_count, lnt_error *err) {
  int64_t clusters = INT64_MAX;
  if (shape->persistent)
    LNT_TRY(lnt_function_resident_clusters(&clusters, function, &shape->geometry, err));
  lnt_kernel_action *kernel = calloc(1, sizeof *kernel + argument_count * sizeof(lnt_parameter));
  LNT_TRY(lnt_check_allocated(kernel, "a plan", err));
  lnt_object_init(&kernel->base.object, destroy);
  kernel->base.run = run;
  kernel->function = lnt_object_retain(&function->object);
  kernel->resident_width = clusters;
  kernel->slot_count = signature->count;
  kernel->parameter_count = argument_count;

  lnt_plan *plan = NULL;
  const lnt_status status = append(&plan, kernel, shape, signature, arguments, err);
  lnt_object_release(&kernel->base.object);
  return lnt_plan_finish(out, plan, name_kernel(function, status, err));
}
