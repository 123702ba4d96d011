/* Tensors to and from DLPack, as far as the header that the system provides goes. */
#include "lunatile/dlpack.h"

#include "runtime/memory/tensor.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>

/* The codes that older headers lack. DLPack never changes one. */
enum { CODE_BOOL = 6, CODE_E4M3 = 10, CODE_E5M2 = 12, CODE_E8M0 = 14, CODE_E2M1 = 17 };

static const int codes[] = {
    [LNT_F64] = kDLFloat,   [LNT_F32] = kDLFloat,   [LNT_F16] = kDLFloat,   [LNT_BF16] = kDLBfloat,
    [LNT_E4M3] = CODE_E4M3, [LNT_E5M2] = CODE_E5M2, [LNT_C64] = kDLComplex, [LNT_C128] = kDLComplex,
    [LNT_I8] = kDLInt,      [LNT_U8] = kDLUInt,     [LNT_I32] = kDLInt,     [LNT_I64] = kDLInt,
    [LNT_BOOL] = CODE_BOOL, [LNT_I16] = kDLInt,     [LNT_U16] = kDLUInt,    [LNT_U32] = kDLUInt,
    [LNT_U64] = kDLUInt,    [LNT_I4] = kDLInt,      [LNT_U4] = kDLUInt,     [LNT_E2M1] = CODE_E2M1,
    [LNT_E8M0] = CODE_E8M0};
_Static_assert(sizeof codes / sizeof *codes == LNT_TYPE_COUNT, "each type needs a code");

/* What an exported struct lives in. */
typedef struct exported {
  union {
    DLManagedTensor plain;
#ifdef DLPACK_MAJOR_VERSION
    DLManagedTensorVersioned versioned;
#endif
  };
  lnt_tensor *tensor;
  int64_t shape[LNT_MAX_LEAVES], strides[LNT_MAX_LEAVES];
} exported;

/* ---- Exporting ---- */

static lnt_status export_layout(exported *owner, const lnt_composed *layout, lnt_error *err) {
  if (layout->stages > 0)
    return LNT_FAIL(err, LNT_EINVALID, "DLPack has only strides, which cannot describe %s",
                    lnt_composed_brief(layout).text);
  const bool empty = lnt_layout_size(&layout->inner) == 0;
  for (int i = 0; i < lnt_layout_rank(&layout->inner); i++) {
    lnt_layout mode;
    LNT_TRY(lnt_layout_mode(&mode, &layout->inner, i, err));
    if (mode.leaves != 1)
      LNT_TRY(lnt_layout_coalesce(&mode, &mode, err));
    if (mode.leaves != 1 && !empty)
      return LNT_FAIL(err, LNT_EINVALID,
                      "DLPack has one stride for each dimension, but mode %d of %s needs several: "
                      "export a view with the flattened layout",
                      i, lnt_composed_brief(layout).text);
    owner->shape[i] = lnt_layout_size(&mode);
    owner->strides[i] = mode.stride[0];
  }
  return LNT_OK;
}

static lnt_status export_tensor(exported **out, DLTensor *description, const lnt_tensor *tensor,
                                lnt_error *err) {
  const lnt_device_info *info = &tensor->device->info;
  if (info->kind == LNT_DEVICE_OFFLINE)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "a tensor of an offline device has no memory to export");
  exported *owner = calloc(1, sizeof *owner);
  LNT_TRY(lnt_check_allocated(owner, "a DLPack tensor", err));
  const lnt_status status = export_layout(owner, &tensor->layout, err);
  if (status != LNT_OK) {
    free(owner);
    return status;
  }
  owner->tensor = lnt_tensor_retain(tensor);
  *description = (DLTensor){
      .data = lnt_pointer(tensor->address),
      .device = {info->kind == LNT_DEVICE_CUDA ? kDLCUDA : kDLCPU, info->ordinal},
      .ndim = lnt_layout_rank(&tensor->layout.inner),
      .dtype = {.code = codes[tensor->type], .bits = lnt_type_bits(tensor->type), .lanes = 1},
      .shape = owner->shape,
      .strides = owner->strides,
  };
  *out = owner;
  return LNT_OK;
}

static void free_exported(exported *owner) {
  lnt_tensor_release(owner->tensor);
  free(owner);
}

static void delete_plain(DLManagedTensor *managed) { free_exported(managed->manager_ctx); }

lnt_status lnt_tensor_to_dlpack(DLManagedTensor **out, const lnt_tensor *tensor, lnt_error *err) {
  if (tensor->buffer->read_only)
    return LNT_FAIL(err, LNT_EINVALID, "the tensor is read-only, which only versioned DLPack says");
  exported *owner;
  DLTensor description;
  LNT_TRY(export_tensor(&owner, &description, tensor, err));
  owner->plain =
      (DLManagedTensor){.dl_tensor = description, .manager_ctx = owner, .deleter = delete_plain};
  *out = &owner->plain;
  return LNT_OK;
}

/* ---- Importing ---- */

/* PyTorch counts 4-bit elements by the byte. */
static bool is_paired(DLDataType type) { return type.bits == 4 && type.lanes == 2; }

static lnt_status import_type(lnt_type *out, DLDataType type, lnt_error *err) {
  for (*out = 0; (int)*out < LNT_TYPE_COUNT && (type.lanes == 1 || is_paired(type)); ++*out)
    if (codes[*out] == type.code && lnt_type_bits(*out) == type.bits)
      return LNT_OK;
  return LNT_FAIL(err, LNT_EINVALID,
                  "no element type matches DLPack's code %d with %d bits and %d lanes", type.code,
                  type.bits, type.lanes);
}

static lnt_status check_device(const lnt_device *device, DLDevice given, lnt_error *err) {
  const DLDeviceType type = given.device_type;
  const bool reachable = lnt_device_is_host(device)
                             ? type == kDLCPU || type == kDLCUDAHost
                             : device->info.kind == LNT_DEVICE_CUDA &&
                                   (type == kDLCUDAManaged ||
                                    (type == kDLCUDA && given.device_id == device->info.ordinal));
  if (reachable)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EMISMATCH, "the DLPack tensor is on %s (type %d, id %d), not on %s",
                  type == kDLCPU    ? "the CPU"
                  : type == kDLCUDA ? "a CUDA device"
                                    : "another kind of device",
                  (int)type, (int)given.device_id, lnt_device_label_of(device).text);
}

/* A tensor without strides is row-major. */
static lnt_status import_layout(lnt_composed *out, const DLTensor *given, lnt_error *err) {
  if (given->ndim < 0 || given->ndim > LNT_MAX_LEAVES)
    return LNT_FAIL(err, LNT_ELIMIT, "the DLPack tensor has %d dimensions, not from 0 to %d",
                    (int)given->ndim, LNT_MAX_LEAVES);
  if (given->ndim > 0 && !given->shape)
    return LNT_FAIL(err, LNT_EINVALID, "the DLPack tensor has no shape");
  out->stages = 0;
  if (given->strides || given->ndim == 0)
    return lnt_layout_flat(&out->inner, given->ndim, given->shape, given->strides, err);
  lnt_tuple shape, stride;
  LNT_TRY(lnt_tuple_flat(&shape, given->ndim, given->shape, err));
  LNT_TRY(lnt_compact_row_major(&stride, &shape, 1, err));
  return lnt_layout_make(&out->inner, &shape, &stride, err);
}

/* Turns a flat layout of pairs into one of their elements, whose last mode is twice as long. */
static lnt_status split_pairs(lnt_layout *layout, lnt_error *err) {
  const int last = layout->leaves - 1;
  if (layout->extent[last] > 1 && layout->stride[last] != 1)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the DLPack tensor has pairs of 4-bit elements, so its last stride must be 1");
  int64_t shape[LNT_MAX_LEAVES], strides[LNT_MAX_LEAVES];
  for (int i = 0; i <= last; i++) {
    shape[i] = layout->extent[i], strides[i] = i == last ? 1 : layout->stride[i];
    int64_t *doubled = i == last ? &shape[i] : &strides[i];
    if (__builtin_mul_overflow(*doubled, 2, doubled))
      return LNT_FAIL(err, LNT_EOVERFLOW, "the DLPack tensor's pairs overflow 64 bits");
  }
  return lnt_layout_flat(layout, last + 1, shape, strides, err);
}

/* Takes what the two structs have in common. `ours` is NULL unless Lunatile exported it. */
static lnt_status import_tensor(lnt_tensor **out, lnt_device *device, const DLTensor *description,
                                const exported *ours, bool read_only,
                                void (*release)(void *managed), void *managed, lnt_error *err) {
  lnt_type type;
  lnt_composed layout;
  LNT_TRY(check_device(device, description->device, err));
  LNT_TRY(import_type(&type, description->dtype, err));
  LNT_TRY(import_layout(&layout, description, err));
  if (is_paired(description->dtype))
    LNT_TRY(split_pairs(&layout.inner, err));
  const uintptr_t address = (uintptr_t)description->data + description->byte_offset;

  /* A device that waited to give back its own tensor would keep itself alive. */
  const lnt_tensor *own = ours ? ours->tensor : NULL;
  if (own && own->device == device && own->address == address && own->type == type &&
      own->buffer->read_only == read_only) {
    LNT_TRY(lnt_tensor_view(out, own->buffer, type, &layout, own->offset, err));
    release(managed);
    return LNT_OK;
  }

  LNT_TRY(lnt_tensor_borrow(out, device, type, &layout, lnt_pointer(address), err));
  (*out)->buffer->read_only = read_only;
  lnt_buffer_take_over((*out)->buffer, release, managed);
  return LNT_OK;
}

static void release_plain(void *pointer) {
  DLManagedTensor *managed = pointer;
  if (managed->deleter)
    managed->deleter(managed);
}

lnt_status lnt_tensor_from_dlpack(lnt_tensor **out, lnt_device *device, DLManagedTensor *managed,
                                  lnt_error *err) {
  if (!managed)
    return LNT_FAIL(err, LNT_EINVALID, "the DLPack tensor is a null pointer");
  const exported *ours = managed->deleter == delete_plain ? managed->manager_ctx : NULL;
  return import_tensor(out, device, &managed->dl_tensor, ours, false, release_plain, managed, err);
}

/* ---- The versioned struct ---- */

#ifdef DLPACK_MAJOR_VERSION

static void delete_versioned(DLManagedTensorVersioned *managed) {
  free_exported(managed->manager_ctx);
}

lnt_status lnt_tensor_to_dlpack_versioned(DLManagedTensorVersioned **out, const lnt_tensor *tensor,
                                          lnt_error *err) {
  exported *owner;
  DLTensor description;
  LNT_TRY(export_tensor(&owner, &description, tensor, err));
  owner->versioned = (DLManagedTensorVersioned){
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = owner,
      .deleter = delete_versioned,
      .flags = tensor->buffer->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = description,
  };
  *out = &owner->versioned;
  return LNT_OK;
}

static void release_versioned(void *pointer) {
  DLManagedTensorVersioned *managed = pointer;
  if (managed->deleter)
    managed->deleter(managed);
}

lnt_status lnt_tensor_from_dlpack_versioned(lnt_tensor **out, lnt_device *device,
                                            DLManagedTensorVersioned *managed, lnt_error *err) {
  if (!managed)
    return LNT_FAIL(err, LNT_EINVALID, "the DLPack tensor is a null pointer");
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    return LNT_FAIL(err, LNT_EINVALID, "the tensor is of DLPack %u, but Lunatile knows only %d",
                    (unsigned)managed->version.major, DLPACK_MAJOR_VERSION);
  const uint64_t padded = 1 << 2; /* DLPack 1.1 names this flag. */
  if (managed->flags & padded && managed->dl_tensor.dtype.bits < 8)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the DLPack tensor pads each element to a byte, but Lunatile packs them");
  const exported *ours = managed->deleter == delete_versioned ? managed->manager_ctx : NULL;
  return import_tensor(out, device, &managed->dl_tensor, ours,
                       managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY, release_versioned, managed,
                       err);
}

#else

static lnt_status refuse_versioned(lnt_error *err) {
  return LNT_FAIL(err, LNT_EUNAVAILABLE,
                  "versioned tensors need DLPack 1.0, but Lunatile was built with an older header");
}

lnt_status lnt_tensor_to_dlpack_versioned(struct DLManagedTensorVersioned **out,
                                          const lnt_tensor *tensor, lnt_error *err) {
  (void)out, (void)tensor;
  return refuse_versioned(err);
}

lnt_status lnt_tensor_from_dlpack_versioned(lnt_tensor **out, lnt_device *device,
                                            struct DLManagedTensorVersioned *managed,
                                            lnt_error *err) {
  (void)out, (void)device, (void)managed;
  return refuse_versioned(err);
}

#endif
