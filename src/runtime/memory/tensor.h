/* Buffers and tensors from the inside. No field changes after construction, but for a tensor's
 * memos. */
#ifndef LNT_RUNTIME_TENSOR_H
#define LNT_RUNTIME_TENSOR_H

#include "algebra/layout.h"
#include "runtime/device/device.h"

struct lnt_buffer {
  lnt_object object;
  lnt_device *device;
  uintptr_t address; /* Made up, but distinct from every other buffer's, on an offline device. */
  size_t bytes;
  bool read_only;
  bool plain; /* From neither a pool nor the host's allocator, so in no stream's order. */
  struct lnt_quota *quota; /* What it was charged to, or NULL. */

  /* For the host's memory. */
  struct {
    void (*release)(void *user);
    void *user;
  } loan;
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
  uintptr_t begin, end;    /* The span: the whole bytes that hold its elements. Equal if empty. */

  /* Memos of what follows from the rest, or 0. Any thread may write one, in relaxed order. */
  _Atomic uint64_t hash; /* Of all that chooses a plan. */
  _Atomic uint64_t
      last_fit; /* Of the slot, and the extents, that its layout was last found to fit. */

  lnt_composed layout;
};

/* Addresses are integers, since a GPU's are not the host's and offset 0 may lie outside a buffer.
 */
static inline void *lnt_pointer(uintptr_t address) {
  return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* A buffer with no memory yet, which does not hold its device. */
lnt_status lnt_buffer_new(lnt_buffer **out, lnt_device *device, size_t bytes,
                          void (*destroy)(lnt_object *object), lnt_error *err);

/* Turns a buffer that was just borrowed into one that is adopted. */
void lnt_buffer_take_over(lnt_buffer *buffer, void (*release)(void *user), void *user);

/* Fails with LNT_EINVALID, calling the tensor `name`, if its memory may not be written. */
lnt_status lnt_tensor_check_mutable(const lnt_tensor *tensor, const char *name, lnt_error *err);

/* Whether two views share a bit, if the second's offset 0 is so many bytes past the first's. */
lnt_answer lnt_views_overlap(const lnt_composed *a, lnt_type a_type, const lnt_composed *b,
                             lnt_type b_type, int64_t bytes_apart);

/* A view with the same offset 0, as another type. */
lnt_status lnt_tensor_retype(lnt_tensor **out, const lnt_tensor *tensor, lnt_type type,
                             const lnt_composed *layout, lnt_error *err);

/* Whether two tensors of one device share a bit. */
lnt_answer lnt_tensors_overlap(const lnt_tensor *a, const lnt_tensor *b);

/* As lnt_buffer_create. Scratch is for a stream to keep: it does not hold its device, and may be
 * made during a capture. */
lnt_status lnt_buffer_allocate(lnt_buffer **out, lnt_device *device, size_t bytes, bool is_scratch,
                               lnt_error *err);

/* The default workspace: at least `bytes` of memory for work on this stream alone, which a capture
 * of the stream keeps. A launch takes it before lnt_stream_begin_work, and gives it to
 * lnt_stream_put_scratch once its work is queued. So another thread may free what the stream holds
 * at any time, and the release is ordered after every use. */
lnt_status lnt_scratch_take(lnt_buffer **out, lnt_stream *stream, size_t bytes, lnt_error *err);

lnt_status lnt_buffer_zero(const lnt_buffer *buffer, lnt_error *err);

/* The memory that a new tensor needs. */
typedef struct lnt_footprint {
  int64_t lowest, highest; /* As a tensor's. */
  int64_t origin;          /* Where offset 0 is, in elements from the start of the buffer. */
  size_t bytes;
} lnt_footprint;

/* lnt_tensor_create in two halves. The second takes what the first gave for that type and layout,
 * and only known flags. */
lnt_status lnt_tensor_measure(lnt_footprint *out, lnt_type type, const lnt_composed *layout,
                              lnt_error *err);
lnt_status lnt_tensor_allocate(lnt_tensor **out, lnt_device *device, lnt_type type,
                               const lnt_composed *layout, const lnt_footprint *footprint,
                               unsigned flags, lnt_error *err);

/* Copy one element, at an offset that the layout reaches, after the device's earlier work.
 * Setting need not wait, so the element must be in ordinary memory, not pinned. */
lnt_status lnt_tensor_get(void *element, const lnt_tensor *tensor, int64_t offset, lnt_error *err);
lnt_status lnt_tensor_set(const lnt_tensor *tensor, int64_t offset, const void *element,
                          lnt_error *err);

#endif
