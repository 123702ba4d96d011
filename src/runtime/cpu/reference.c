#include "runtime/cpu/reference.h"

#include "problem/scalar.h"
#include "runtime/cpu/block.h"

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
