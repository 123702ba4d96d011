#include "runtime/cpu/offsets.h"

#include "algebra/layout.h"
#include "problem/scalar.h"

void lnt_mode_offsets(int64_t *out, const lnt_composed *layout, int mode, const int64_t *at,
                      int count) {
  if (count == 1 && at[0] == 0) { /* As for every mode of extent 1, which are many. */
    out[0] = 0;
    return;
  }
  const int64_t *extent = layout->inner.extent, *stride = layout->inner.stride;
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_nesting_whole(&layout->inner.nesting, layout->inner.leaves));
  const int first = modes.at[mode].first, last = modes.at[mode].end - 1;

  int64_t steps_left = 0; /* Along the first leaf, from the previous index. */
  for (int i = 0; i < count; i++) {
    if (steps_left > 0 && at[i] == at[i - 1] + 1) {
      out[i] = out[i - 1] + stride[first];
      steps_left--;
      continue;
    }
    int64_t rest = at[i], offset = 0;
    steps_left = extent[first] - 1 - (first < last ? rest % extent[first] : rest);
    for (int leaf = first; leaf < last; leaf++) {
      offset += rest % extent[leaf] * stride[leaf];
      rest /= extent[leaf];
    }
    out[i] = offset + rest * stride[last];
  }
}

void lnt_outer_offsets(int64_t *offsets, const lnt_composed *layout, int count) {
  for (int i = 0; layout->stages > 0 && i < count; i++)
    offsets[i] = lnt_composed_outer(layout, offsets[i]);
}

static inline void gather(double *out, lnt_type type, int bits, const void *tensor,
                          const int64_t *offsets, int count) {
  unsigned char spare;
  for (int i = 0; i < count; i++)
    out[i] = lnt_load_real(type, lnt_packed_get(&spare, bits, tensor, offsets[i]));
}

void lnt_gather_real(double *out, lnt_type type, const void *tensor, const int64_t *offsets,
                     int count) {
  /* The types of most large problems get a loop with no switch inside. */
  if (type == LNT_BF16)
    gather(out, LNT_BF16, 16, tensor, offsets, count);
  else if (type == LNT_F16)
    gather(out, LNT_F16, 16, tensor, offsets, count);
  else if (type == LNT_F32)
    gather(out, LNT_F32, 32, tensor, offsets, count);
  else
    gather(out, type, lnt_type_bits(type), tensor, offsets, count);
}
