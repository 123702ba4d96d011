#include "runtime/emulator/operand.h"

#include "algebra/offsets.h"
#include "problem/packing.h"
#include "runtime/memory/tensor.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>

static int bits_of(const lnt_operand *operand) {
  return operand->region.is_packed ? 4 : 8 * operand->region.element_bytes;
}

static void set_span(lnt_operand *out, lnt_span span) {
  out->region.begin = out->address + (uintptr_t)span.begin;
  out->region.end = out->address + (uintptr_t)span.end;
}

static void view_through(lnt_operand *out, const lnt_owned_slot *slot, const int64_t *extents) {
  lnt_composed storage;
  lnt_composed_copy(&out->layout, lnt_slot_layout(&storage, slot, extents));
  set_span(out, lnt_slot_span(slot, extents));
}

static void view_flat(lnt_operand *out, lnt_span span) {
  set_span(out, span);
  out->address = out->region.begin;
  out->layout.stages = 0;
  const int64_t count = (int64_t)lnt_offset_of(bits_of(out), span.end - span.begin);
  (void)lnt_layout_leaf(&out->layout.inner, count, 1, NULL);
}

static const lnt_tensor *tensor_of(const lnt_supply *source, const lnt_frame *frame) {
  return source->kind == LNT_FROM_SLOT ? frame->given[source->place].tensor : source->tensor;
}

/* All the bytes of what a source supplies, from the address that the kernel is given. */
static lnt_span span_of(const lnt_supply *source, const lnt_frame *frame, uintptr_t address) {
  if (source->kind == LNT_FROM_WORKSPACE)
    return (lnt_span){(int64_t)(source->span.begin - source->shift),
                      (int64_t)(source->span.end - source->shift)};
  const lnt_tensor *tensor = tensor_of(source, frame);
  return (lnt_span){(int64_t)(tensor->begin - address), (int64_t)(tensor->end - address)};
}

/* Scratch and views have the layout of the kernel's own slot, if that is known. A tensor that is
 * longer than the stated extents has only the part that the plan uses. */
void lnt_operand_find(lnt_operand *out, const lnt_owned_slot *slot, int index,
                      const lnt_invocation *call) {
  const lnt_frame *frame = call->frame;
  const lnt_supply *source = &call->sources[index];
  out->address = (uintptr_t)call->arguments[index];
  out->region = (lnt_ptx_region){.name = slot->name,
                                 .element_bytes = lnt_type_bytes(slot->declared.type),
                                 .writable = slot->declared.kind == LNT_SLOT_WRITE,
                                 .is_packed = lnt_type_bits(slot->declared.type) < 8};
  const bool has_no_tensor = source->kind == LNT_FROM_WORKSPACE || source->is_view;
  if (has_no_tensor && slot->layout) {
    view_through(out, slot, call->extents);
  } else if (has_no_tensor) {
    view_flat(out, span_of(source, frame, out->address));
  } else if (source->kind == LNT_FROM_SLOT && frame->stated &&
             frame->plan->slots[source->place].patches.count > 0) {
    view_through(out, &frame->plan->slots[source->place], frame->extents);
  } else {
    const lnt_tensor *tensor = tensor_of(source, frame);
    out->region.begin = tensor->begin;
    out->region.end = tensor->end;
    lnt_composed_copy(&out->layout, &tensor->layout);
  }
}

/* The offset of the first element that this byte is part of. */
static int64_t offset_of(const lnt_operand *operand, uintptr_t address) {
  return (int64_t)lnt_offset_of(bits_of(operand), (int64_t)(address - operand->address));
}

/* The same offsets, without the repeats that a stride of 0 makes. */
static void drop_broadcasts(lnt_composed *out, const lnt_composed *layout) {
  lnt_composed_copy(out, layout);
  for (int leaf = 0; leaf < out->inner.leaves; leaf++)
    if (out->inner.stride[leaf] == 0 && out->inner.extent[leaf] > 1)
      out->inner.extent[leaf] = 1;
}

lnt_status lnt_operand_present(const uint64_t **out, const lnt_operand *operand, lnt_arena *arena,
                               lnt_error *err) {
  const int64_t lowest = offset_of(operand, operand->region.begin);
  const int64_t span = offset_of(operand, operand->region.end) - lowest;
  lnt_composed layout;
  drop_broadcasts(&layout, &operand->layout);
  const int64_t size = lnt_layout_size(&layout.inner);
  *out = NULL;
  if (size == 0 || (size == span && lnt_composed_injective(&layout) == LNT_YES))
    return LNT_OK;

  uint64_t *present = lnt_arena_copy(arena, NULL, ((size_t)span / 64 + 1) * sizeof *present, NULL);
  if (!present)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory to mark the gaps in %s",
                    operand->region.name);
  int64_t count = 0;
  for (int64_t index = 0; index < size && count < span; index++) {
    const int64_t at = lnt_composed_at(&layout, index) - lowest;
    count += !(present[at / 64] >> at % 64 & 1);
    present[at / 64] |= UINT64_C(1) << at % 64;
  }
  *out = count < span ? present : NULL;
  return LNT_OK;
}

/* lnt_overlap counts in any unit: here, half bytes. */
bool lnt_operands_overlap(const lnt_operand *a, const lnt_operand *b) {
  return a->region.begin < b->region.end && b->region.begin < a->region.end &&
         lnt_overlap(&a->layout, 0, bits_of(a) / 4, &b->layout,
                     (int64_t)(2 * (b->address - a->address)), bits_of(b) / 4) == LNT_YES;
}

/* Divides an offset by each stride in turn, the longest first, into an index for each leaf. Those
 * may pass their extents, and an offset in a gap belongs to the nearer side. False if something is
 * left over. */
static bool divide_by_strides(int64_t *digits, const lnt_layout *layout, int64_t offset) {
  int order[LNT_MAX_LEAVES];
  lnt_layout_sort(order, layout);
  const lnt_bounds bounds = lnt_layout_bounds(layout);
  int64_t rest = offset - bounds.lowest, inner_reach = bounds.highest - bounds.lowest;
  for (int i = layout->leaves - 1; i >= 0; i--) {
    const int leaf = order[i];
    const int64_t stride = layout->stride[leaf], step = stride < 0 ? -stride : stride;
    digits[leaf] = 0;
    if (step == 0 || layout->extent[leaf] == 1)
      continue;
    inner_reach -= (layout->extent[leaf] - 1) * step;
    const int64_t before = inner_reach > 0 && inner_reach < step ? (step - inner_reach - 1) / 2 : 0;
    const int64_t steps = (rest + before) / step - ((rest + before) % step < 0);
    rest -= steps * step;
    digits[leaf] = stride < 0 ? layout->extent[leaf] - 1 - steps : steps;
  }
  return rest == 0;
}

static bool are_in_range(const int64_t *digits, const lnt_layout *layout, int first, int end) {
  for (int leaf = first; leaf < end; leaf++)
    if (digits[leaf] < 0 || digits[leaf] >= layout->extent[leaf])
      return false;
  return true;
}

/* Sets the digits only if an element has that offset. */
static bool search(int64_t *digits, const lnt_operand *operand, int64_t offset) {
  lnt_composed layout;
  drop_broadcasts(&layout, &operand->layout);
  const int64_t size = lnt_layout_size(&layout.inner);
  int64_t index = 0;
  while (index < size && lnt_composed_at(&layout, index) != offset)
    index++;
  if (index == size)
    return false;
  for (int leaf = 0; leaf < layout.inner.leaves; leaf++) {
    digits[leaf] = index % layout.inner.extent[leaf];
    index /= layout.inner.extent[leaf];
  }
  return true;
}

/* Only a mode's last leaf may pass its extent, or the index would be another element's. */
static bool write_coordinate(char *out, size_t capacity, const int64_t *digits,
                             const lnt_layout *layout) {
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(layout));
  size_t length = 0;
  for (int mode = 0; mode < modes.count && length < capacity; mode++) {
    const lnt_part part = modes.at[mode];
    if (!are_in_range(digits, layout, part.first, part.end - 1))
      return false;
    int64_t index = 0;
    for (int leaf = part.end - 1; leaf >= part.first; leaf--)
      if (__builtin_mul_overflow(index, layout->extent[leaf], &index) ||
          __builtin_add_overflow(index, digits[leaf], &index))
        return false;
    length += (size_t)snprintf(out + length, capacity - length, "%s%" PRId64 "%s",
                               mode == 0 ? "(" : ", ", index, mode == modes.count - 1 ? ")" : "");
  }
  return length < capacity;
}

void lnt_operand_locate(char *out, size_t capacity, const lnt_operand *operand, uintptr_t address) {
  static const int64_t furthest = INT64_C(1) << 48; /* Beyond this, the address is wild. */
  const lnt_layout *inner = &operand->layout.inner;
  const int64_t offset = offset_of(operand, address);
  int64_t digits[LNT_MAX_LEAVES] = {0};
  bool found = operand->layout.stages == 0 && lnt_layout_size(inner) > 0 && offset > -furthest &&
               offset < furthest && divide_by_strides(digits, inner, offset);
  if (address >= operand->region.begin && address < operand->region.end &&
      !(found && are_in_range(digits, inner, 0, inner->leaves)))
    found |= search(digits, operand, offset);
  if (!found || !write_coordinate(out, capacity, digits, inner))
    snprintf(out, capacity, "%s", "");
}
