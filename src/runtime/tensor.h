/* Buffers and tensors from the inside. No field changes after construction. */
#ifndef LNT_RUNTIME_TENSOR_H
#define LNT_RUNTIME_TENSOR_H

#include "algebra/layout.h"
#include "runtime/device.h"

struct lnt_buffer {
  lnt_object object;
  lnt_device *device;
  uintptr_t address; /* Made up, but distinct from every other buffer's, on an offline device. */
  size_t bytes;
};

struct lnt_tensor {
  lnt_object object;
  lnt_device *device;
  lnt_buffer *buffer;
  lnt_type type;
  int align;               /* The largest power of two, up to 256, that divides `address`. */
  uintptr_t address;       /* Of offset 0, which need not lie in the buffer. */
  int64_t offset;          /* The same, in elements from the start of the buffer. */
  int64_t lowest, highest; /* Bounds of the layout's offsets; 0 and -1 if it is empty. */
  uintptr_t begin, end;    /* The span: every element is in [begin, end). Equal if empty. */
  lnt_composed layout;
};

/* Addresses are integers, since a GPU's are not the host's and offset 0 may lie outside a buffer.
 */
static inline void *lnt_pointer(uintptr_t address) {
  return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* A buffer that does not hold its device, for the device's own use. */
lnt_status lnt_buffer_create_internal(lnt_buffer **out, lnt_device *device, size_t bytes,
                                      lnt_error *err);

/* How much memory lnt_tensor_create allocates. */
lnt_status lnt_tensor_allocation_bytes(size_t *out, lnt_type type, const lnt_composed *layout,
                                       lnt_error *err);

/* Copy one element, at an offset that the layout reaches, after the device's earlier work.
 * Setting does not wait, so the element must be in ordinary memory, not pinned. */
lnt_status lnt_tensor_get(void *element, const lnt_tensor *tensor, int64_t offset, lnt_error *err);
lnt_status lnt_tensor_set(const lnt_tensor *tensor, int64_t offset, const void *element,
                          lnt_error *err);

#endif
