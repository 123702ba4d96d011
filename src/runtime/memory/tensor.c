/* Tensors: allocating them, and viewing buffers within their bounds. */
#include "runtime/memory/tensor.h"

#include "problem/packing.h"

#include <inttypes.h>
#include <stdlib.h>

static lnt_status find_range(int64_t *lowest, int64_t *highest, lnt_type type,
                             const lnt_composed *layout, lnt_error *err) {
  if ((unsigned)type >= LNT_TYPE_COUNT)
    return LNT_FAIL(err, LNT_EINVALID, "unknown element type %d", (int)type);
  return lnt_composed_range(layout, lowest, highest, err);
}

static lnt_status refuse_size(lnt_type type, const lnt_composed *layout, lnt_error *err) {
  return LNT_FAIL(err, LNT_EOVERFLOW, "the size in bytes of a %s tensor %s overflows 64 bits",
                  lnt_type_name(type), lnt_composed_brief(layout).text);
}

/* The buffer covers offset 0 as well as the layout's offsets, and is padded at the front to put
 * offset 0 on a boundary. */
lnt_status lnt_tensor_measure(lnt_footprint *out, lnt_type type, const lnt_composed *layout,
                              lnt_error *err) {
  int64_t lowest, highest;
  LNT_TRY(find_range(&lowest, &highest, type, layout, err));
  const int bits = lnt_type_bits(type);
  const int64_t boundary = (int64_t)lnt_offset_of(bits, LNT_BUFFER_ALIGN);
  const lnt_wide before = lowest < 0 ? (lnt_wide)lnt_int_ceil_div(-lowest, boundary) * boundary : 0;
  const lnt_wide count = before + lnt_int_max(highest, -1) + 1,
                 total = lnt_bytes_before(bits, count);
  if (!lnt_int_fits(count) || !lnt_int_fits(total))
    return refuse_size(type, layout, err);
  *out = (lnt_footprint){
      .lowest = lowest, .highest = highest, .origin = (int64_t)before, .bytes = (size_t)total};
  return LNT_OK;
}

static void destroy_tensor(lnt_object *object) {
  lnt_buffer_release(((lnt_tensor *)object)->buffer);
  free(object);
}

static int alignment_of(uintptr_t address) {
  return 1 << __builtin_ctzll(address | LNT_BUFFER_ALIGN);
}

/* A view that is known to be in bounds. It takes over a reference to the buffer if it succeeds. */
static lnt_status new_tensor(lnt_tensor **out, lnt_buffer *buffer, lnt_type type,
                             const lnt_composed *layout, int64_t lowest, int64_t highest,
                             int64_t offset, lnt_error *err) {
  lnt_tensor *tensor = malloc(sizeof *tensor);
  LNT_TRY(lnt_check_allocated(tensor, "a tensor", err));
  const int bits = lnt_type_bits(type);
  const bool empty = highest < lowest;
  lnt_object_init(&tensor->object, destroy_tensor);
  tensor->device = buffer->device;
  tensor->buffer = buffer;
  tensor->type = type;
  tensor->address = buffer->address + (uintptr_t)lnt_byte_of(bits, offset);
  tensor->align = alignment_of(tensor->address);
  tensor->offset = offset;
  tensor->lowest = lowest;
  tensor->highest = highest;
  tensor->begin = empty ? buffer->address : tensor->address + (uintptr_t)lnt_byte_of(bits, lowest);
  tensor->end = empty ? buffer->address
                      : tensor->address + (uintptr_t)lnt_bytes_before(bits, (lnt_wide)highest + 1);
  atomic_init(&tensor->hash, 0);
  atomic_init(&tensor->last_fit, 0);
  lnt_composed_copy(&tensor->layout, layout);
  *out = tensor;
  return LNT_OK;
}

lnt_status lnt_tensor_allocate(lnt_tensor **out, lnt_device *device, lnt_type type,
                               const lnt_composed *layout, const lnt_footprint *footprint,
                               unsigned flags, lnt_error *err) {
  lnt_buffer *buffer;
  LNT_TRY(lnt_buffer_create(&buffer, device, footprint->bytes, err));
  lnt_status status = flags & LNT_TENSOR_UNINITIALIZED ? LNT_OK : lnt_buffer_zero(buffer, err);
  if (status == LNT_OK)
    status = new_tensor(out, buffer, type, layout, footprint->lowest, footprint->highest,
                        footprint->origin, err);
  if (status != LNT_OK)
    lnt_buffer_release(buffer);
  return status;
}

lnt_status lnt_tensor_create(lnt_tensor **out, lnt_device *device, lnt_type type,
                             const lnt_composed *layout, unsigned flags, lnt_error *err) {
  if (flags & ~(unsigned)LNT_TENSOR_UNINITIALIZED)
    return LNT_FAIL(err, LNT_EINVALID, "unknown tensor flags %#x", flags);
  lnt_footprint footprint;
  LNT_TRY(lnt_tensor_measure(&footprint, type, layout, err));
  return lnt_tensor_allocate(out, device, type, layout, &footprint, flags, err);
}

lnt_status lnt_tensor_view(lnt_tensor **out, lnt_buffer *buffer, lnt_type type,
                           const lnt_composed *layout, int64_t offset, lnt_error *err) {
  int64_t lowest, highest;
  LNT_TRY(find_range(&lowest, &highest, type, layout, err));
  const int bits = lnt_type_bits(type), element_bytes = lnt_type_bytes(type);
  if (alignment_of(buffer->address) < element_bytes)
    return LNT_FAIL(err, LNT_EINVALID, "the buffer is aligned to %d bytes, but %s needs %d",
                    alignment_of(buffer->address), lnt_type_name(type), element_bytes);
  if (lnt_bit_of(bits, offset) != 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "a view must start on a byte, which element %" PRId64 " of %s does not", offset,
                    lnt_type_name(type));

  int64_t first, last;
  if (__builtin_add_overflow(offset, lowest, &first) ||
      __builtin_add_overflow(offset, highest, &last) || !lnt_int_fits(lnt_byte_of(bits, offset)))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the view %s at offset %" PRId64 " overflows 64 bits",
                    lnt_composed_brief(layout).text, offset);
  const bool empty = highest < lowest;
  const lnt_wide capacity = lnt_offset_of(bits, buffer->bytes);
  if (!empty && (first < 0 || last >= capacity))
    return LNT_FAIL(err, LNT_EBOUNDS,
                    "the view %s is out of bounds: it reaches elements %" PRId64 " to %" PRId64
                    " of a buffer that holds %" PRId64,
                    lnt_composed_brief(layout).text, first, last, (int64_t)capacity);

  LNT_TRY(new_tensor(out, buffer, type, layout, lowest, highest, offset, err));
  lnt_buffer_retain(buffer);
  return LNT_OK;
}

lnt_status lnt_tensor_retype(lnt_tensor **out, const lnt_tensor *tensor, lnt_type type,
                             const lnt_composed *layout, lnt_error *err) {
  if (tensor->align < lnt_type_bytes(type))
    return LNT_FAIL(err, LNT_EINVALID, "the tensor is aligned to %d bytes, but %s needs %d",
                    tensor->align, lnt_type_name(type), lnt_type_bytes(type));
  const lnt_wide offset =
      lnt_offset_of(lnt_type_bits(type), (int64_t)(tensor->address - tensor->buffer->address));
  return lnt_int_fits(offset)
             ? lnt_tensor_view(out, tensor->buffer, type, layout, (int64_t)offset, err)
             : refuse_size(type, layout, err);
}

lnt_status lnt_tensor_borrow(lnt_tensor **out, lnt_device *device, lnt_type type,
                             const lnt_composed *layout, void *pointer, lnt_error *err) {
  int64_t lowest, highest;
  LNT_TRY(find_range(&lowest, &highest, type, layout, err));
  if (!pointer && lowest <= highest)
    return LNT_FAIL(err, LNT_EINVALID, "cannot borrow the tensor %s at a null pointer",
                    lnt_composed_brief(layout).text);
  const int bits = lnt_type_bits(type);
  const lnt_wide below = lnt_byte_of(bits, lowest), offset = lnt_offset_of(bits, -below);
  const lnt_wide bytes = lnt_bytes_before(bits, (lnt_wide)highest + 1) - below;
  if (!lnt_int_fits(below) || !lnt_int_fits(offset) || !lnt_int_fits(bytes))
    return refuse_size(type, layout, err);
  lnt_buffer *buffer;
  LNT_TRY(lnt_buffer_borrow(&buffer, device, lnt_pointer((uintptr_t)pointer + (uintptr_t)below),
                            (size_t)bytes, err));
  const lnt_status status = lnt_tensor_view(out, buffer, type, layout, (int64_t)offset, err);
  lnt_buffer_release(buffer);
  return status;
}

lnt_status lnt_tensor_check_mutable(const lnt_tensor *tensor, const char *name, lnt_error *err) {
  if (tensor->buffer->read_only)
    return LNT_FAIL(err, LNT_EINVALID, "%s is written, but its memory was lent read-only", name);
  return LNT_OK;
}

/* lnt_overlap counts in any unit. This one divides the distance and both elements. */
lnt_answer lnt_views_overlap(const lnt_composed *a, lnt_type a_type, const lnt_composed *b,
                             lnt_type b_type, int64_t bytes_apart) {
  const int a_bits = lnt_type_bits(a_type), b_bits = lnt_type_bits(b_type);
  const int unit =
      (int)lnt_int_min(INT64_C(8) * alignment_of(bytes_apart), lnt_int_min(a_bits, b_bits));
  const lnt_wide apart = lnt_offset_of(unit, bytes_apart);
  if (!lnt_int_fits(apart))
    return LNT_UNKNOWN;
  return lnt_overlap(a, 0, a_bits / unit, b, (int64_t)apart, b_bits / unit);
}

lnt_answer lnt_tensors_overlap(const lnt_tensor *a, const lnt_tensor *b) {
  return lnt_views_overlap(&a->layout, a->type, &b->layout, b->type,
                           (int64_t)(b->address - a->address));
}

lnt_tensor *lnt_tensor_retain(const lnt_tensor *tensor) {
  return lnt_object_retain(&tensor->object);
}

void lnt_tensor_release(lnt_tensor *tensor) { lnt_object_release((lnt_object *)tensor); }

lnt_device *lnt_tensor_device(const lnt_tensor *tensor) { return tensor->device; }

lnt_buffer *lnt_tensor_buffer(const lnt_tensor *tensor) { return tensor->buffer; }

const lnt_composed *lnt_tensor_layout(const lnt_tensor *tensor) { return &tensor->layout; }

lnt_type lnt_tensor_type(const lnt_tensor *tensor) { return tensor->type; }

int64_t lnt_tensor_offset(const lnt_tensor *tensor) { return tensor->offset; }

void *lnt_tensor_pointer(const lnt_tensor *tensor) { return lnt_pointer(tensor->address); }

size_t lnt_tensor_span_bytes(const lnt_tensor *tensor) { return tensor->end - tensor->begin; }
