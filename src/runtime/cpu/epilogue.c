#include "runtime/cpu/epilogue.h"

#include "ir/evaluator/machine.h"
#include "runtime/cpu/offsets.h"

int lnt_line_room(const lnt_epilogue *epilogue) {
  return epilogue->step_count * LNT_LONGEST_LINE <= LNT_MOST_EPILOGUE_STEPS
             ? LNT_LONGEST_LINE
             : LNT_MOST_EPILOGUE_STEPS / epilogue->step_count;
}

static void locate(int64_t *out, const lnt_line *line, const lnt_composed *layout) {
  int64_t row, batch;
  lnt_mode_offsets(&row, layout, 0, &line->row, 1);
  lnt_mode_offsets(&batch, layout, 2, &line->batch, 1);
  lnt_mode_offsets(out, layout, 1, line->columns, line->count);
  for (int i = 0; i < line->count; i++)
    out[i] += row + batch;
  lnt_outer_offsets(out, layout, line->count);
}

void lnt_line_read_integers(int64_t *out, const lnt_line *line, int side) {
  const lnt_side *it = &line->epilogue->sides[side];
  locate(out, line, &it->layout);
  for (int i = 0; i < line->count; i++)
    out[i] = lnt_scalar_get(it->type, line->arguments[side], out[i]).integer;
}

/* A side keeps its bits, which `recast` can show. */
static void fill_input(char *out, const lnt_line *line, const lnt_epilogue_step *step) {
  const int argument = step->input - LNT_INPUT_SIDES;
  const int64_t bytes = lnt_type_bytes(step->type);
  if (step->input >= 0 && argument < 0) {
    const lnt_scalar *values = line->inputs[step->input];
    for (int i = 0; i < line->count; i++)
      if (step->type == LNT_F64)
        memcpy(out + i * sizeof(double), &values[i].real, sizeof(double));
      else
        lnt_scalar_store(step->type, out + i * bytes, values[i]);
    return;
  }
  const char *from = argument < 0 ? (const char *)&step->constant : line->arguments[argument];
  int64_t offsets[LNT_LONGEST_LINE] = {0};
  if (argument >= 0 && argument < line->epilogue->side_count)
    locate(offsets, line, &line->epilogue->sides[argument].layout);
  for (int i = 0; i < line->count; i++)
    if (step->type == LNT_BOOL)
      out[i] = (char)(from[offsets[i]] != 0);
    else
      memcpy(out + i * bytes, from + offsets[i] * bytes, (size_t)bytes);
}

static void run_operation(void *out, const lnt_epilogue_step *steps, int index,
                          const void *const in[LNT_IR_MAX_ARITY], int count) {
  const lnt_ir_operation *op = steps[index].operation;
  const lnt_type computed = steps[steps[index].operands[op->arity - 1]].type;
  if (op->rule == LNT_IR_STATED)
    lnt_ir_convert(out, op == &lnt_ir_bitcast_operation ? computed : steps[index].type, in[0],
                   computed, count);
  else
    op->forms[computed].loop(out, in, count);
}

void lnt_line_run(lnt_line *line) {
  const lnt_epilogue_step *steps = lnt_epilogue_steps(line->epilogue);
  const int64_t count = line->count;
  for (int i = 0; i < line->epilogue->step_count; i++) {
    const void *in[LNT_IR_MAX_ARITY];
    for (int j = 0; j < LNT_IR_MAX_ARITY; j++)
      in[j] = line->cells + steps[i].operands[j] * count;
    if (steps[i].operation)
      run_operation(line->cells + i * count, steps, i, in, line->count);
    else
      fill_input((char *)(line->cells + i * count), line, &steps[i]);
  }
}

lnt_scalar lnt_line_value(const lnt_line *line, int step, int place) {
  return lnt_scalar_get(lnt_epilogue_steps(line->epilogue)[step].type,
                        line->cells + (int64_t)step * line->count, place);
}

lnt_scalar lnt_epilogue_apply(const lnt_epilogue *epilogue, int step,
                              const lnt_scalar operands[LNT_IR_MAX_ARITY]) {
  const lnt_epilogue_step *steps = lnt_epilogue_steps(epilogue);
  lnt_element_bits in[LNT_IR_MAX_ARITY] = {0}, out;
  for (int i = 0; i < steps[step].operation->arity; i++)
    lnt_scalar_store(steps[steps[step].operands[i]].type, &in[i], operands[i]);
  run_operation(&out, steps, step, (const void *[]){&in[0], &in[1], &in[2]}, 1);
  return lnt_scalar_load(steps[step].type, &out);
}
