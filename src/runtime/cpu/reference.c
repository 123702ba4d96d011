#include "runtime/cpu/reference.h"

#include "lunatile/random.h"
#include "problem/scalar.h"
#include "runtime/cpu/block.h"
#include "runtime/cpu/offsets.h"

/* The context is the data, whose out may be written. */
static void store_result(void *context, const lnt_result *one) {
  const lnt_contraction_data *data = context;
  lnt_scalar_set(data->grouped->types[LNT_OPERAND_OUT], (void *)data->tensors[LNT_OPERAND_OUT],
                 one->offset, one->value);
}

static bool contract_block(void *data, const lnt_block *block) {
  return lnt_block_compute(data, block, -1, store_result, data);
}

void lnt_reference_contraction(const void *state, void *const *arguments) {
  const lnt_grouped *grouped = state;
  lnt_contraction_data data = {.grouped = grouped,
                               .tensors = {arguments[0], arguments[1], arguments[2], arguments[3]},
                               .alpha = lnt_scalar_load(grouped->scalar_type, arguments[4]),
                               .beta = lnt_scalar_load(grouped->scalar_type, arguments[5]),
                               .epilogue = (const lnt_epilogue *)(grouped + 1),
                               .arguments = arguments + 6};
  lnt_block_cover(grouped, contract_block, &data);
}

enum { CHUNK = 256 };

/* Gives the offsets of a one-mode layout from index `first` on, and returns how many: at most a
 * chunk, and 0 at the end. */
static int next_offsets(int64_t out[CHUNK], const lnt_composed *layout, int64_t first) {
  const int64_t left = lnt_layout_size(&layout->inner) - first;
  const int count = left < CHUNK ? (int)left : CHUNK;
  int64_t at[CHUNK] = {0};
  for (int i = 0; i < count; i++)
    at[i] = first + i;
  lnt_mode_offsets(out, layout, 0, at, count);
  lnt_outer_offsets(out, layout, count);
  return count;
}

/* The same, but ends early if the thread is interrupted. */
static int next_chunk(int64_t out[CHUNK], const lnt_composed *layout, int64_t first) {
  return lnt_block_should_stop() ? 0 : next_offsets(out, layout, first);
}

void lnt_reference_copy(const void *state, void *const *arguments) {
  const lnt_elementwise *copy = state;
  const int source_bits = lnt_type_bits(copy->source_type),
            out_bits = lnt_type_bits(copy->out_type);
  int64_t from[CHUNK], to[CHUNK];
  for (int64_t first = 0, count; (count = next_chunk(to, &copy->out, first)); first += count) {
    next_offsets(from, &copy->source, first);
    for (int i = 0; i < count; i++) {
      unsigned char spare;
      const void *source = lnt_packed_get(&spare, source_bits, arguments[0], from[i]);
      if (copy->source_type == copy->out_type)
        lnt_packed_set(arguments[1], out_bits, to[i], source);
      else
        lnt_scalar_set(copy->out_type, arguments[1], to[i],
                       lnt_scalar_load(copy->source_type, source));
    }
  }
}

void lnt_reference_fill(const void *state, void *const *arguments) {
  const lnt_elementwise *fill = state;
  const int bits = lnt_type_bits(fill->out_type);
  int64_t to[CHUNK];
  for (int64_t first = 0, count; (count = next_chunk(to, &fill->out, first)); first += count)
    for (int i = 0; i < count; i++)
      lnt_packed_set(arguments[0], bits, to[i], arguments[1]);
}

void lnt_reference_randn(const void *state, void *const *arguments) {
  const lnt_elementwise *fill = state;
  const bool is_complex = lnt_type_kind(fill->out_type) == LNT_KIND_COMPLEX;
  const int64_t seed = lnt_load_integer(LNT_I64, arguments[1]);
  int64_t index[CHUNK], to[CHUNK];
  for (int64_t first = 0, count; (count = next_chunk(to, &fill->out, first)); first += count) {
    next_offsets(index, &fill->source, first);
    for (int i = 0; i < count; i++) {
      const lnt_scalar value = {.real = lnt_random_normal(seed, index[i], 0),
                                .imaginary = is_complex ? lnt_random_normal(seed, index[i], 1) : 0};
      lnt_scalar_set(fill->out_type, arguments[0], to[i], value);
    }
  }
}
