/* wmma, with the fragments of an H100. They are those of several mma.sync, one after another, each
 * of 16 rows of the tall input by 8 rows of the other. The tall one is a, except that m8n32k16 is
 * done as its transpose. An input of f16 is repeated to fill eight registers. */
#include "ptx/arithmetic/lanewise.h"
#include "ptx/matrix/product.h"

enum { SUMS, A, B };
enum { MAX_BYTES = 1024, MAX_STRIDE_ALIGN = 16 };

/* A matrix as its fragment sees it: an input's columns run along K, and the sums' rows are those of
 * the tall input. In memory it is lines, which are its rows or its columns. */
typedef struct matrix {
  int rows, columns;
  int bytes, run; /* Of an element, and the elements in a register. */
  int halves;     /* Of 8 rows, in one mma.sync. */
  int distinct, registers;
  bool is_input, has_column_lines;
} matrix;

static matrix matrix_of(const lnt_ptx_instruction *instruction, int which, lnt_ptx_type type) {
  const lnt_ptx_modifiers shape = instruction->says;
  const bool is_input = which != SUMS, is_b = which == B, swaps = shape.m < shape.n;
  const bool is_transposed = is_input ? is_b : swaps;
  const int rows = is_transposed ? shape.n : shape.m, other = is_transposed ? shape.m : shape.n;
  matrix made = {.rows = rows,
                 .columns = is_input ? shape.k : other,
                 .bytes = lnt_ptx_bits(type) / 8,
                 .run = type == LNT_PTX_F64 ? 1 : 32 / lnt_ptx_bits(type),
                 .halves = rows > 8 && (!is_input || is_b == swaps) ? 2 : 1,
                 .is_input = is_input,
                 .has_column_lines = is_transposed != instruction->says.by_column};
  made.distinct = rows * made.columns / made.run / LNT_PTX_LANES;
  made.registers = is_input && type == LNT_PTX_F16 ? 8 : made.distinct;
  return made;
}

static matrix moved_by(const lnt_ptx_instruction *instruction) {
  return matrix_of(instruction, instruction->says.input, instruction->type[0]);
}

/* Where a lane's element is among the matrix's lines, when they lie together. */
static ptrdiff_t offset_of(const matrix *of, int lane, int index) {
  const int together = of->is_input ? of->run : 2, across = of->columns / (4 * together);
  const int piece = index / together % (of->rows / 8 * across), tile = piece / of->halves;
  const int row = (tile / across * of->halves + piece % of->halves) * 8 + lane / 4;
  const int column = (tile % across * 4 + lane % 4) * together + index % together;
  return (ptrdiff_t)of->bytes *
         (of->has_column_lines ? column * of->rows + row : row * of->columns + column);
}

static uint64_t uniform(const lnt_ptx_step *step, int index, uint64_t mask, const char *what) {
  LNT_PTX_EACH_LANE(lane) {
    if ((step->in[index][lane] ^ step->in[index][0]) & mask)
      lnt_ptx_fault(step, lane, "illegal instruction", "gives another %s than lane 0 does", what);
  }
  return step->in[index][0] & mask;
}

/* PTX wants every line aligned to the size of a lane's fragment. CUDA C allows any stride that is
 * a multiple of 16 bytes, so no more is asked of that. */
static void move_lines(lnt_ptx_step *step, const matrix *of, unsigned char *lines,
                       lnt_ptx_kind kind) {
  const lnt_ptx_instruction *instruction = step->instruction;
  lnt_ptx_require_whole_warp(step);
  const lnt_ptx_access access = lnt_ptx_access_by(step, LNT_PTX_BY_WARP, 0);
  const uint64_t mask = instruction->space == LNT_PTX_SHARED ? UINT32_MAX : UINT64_MAX;
  uint64_t address = uniform(step, 0, mask, "address") + (uint64_t)instruction->offset;
  const lnt_ptx_space space = lnt_ptx_resolve(step, &address);
  if (space != LNT_PTX_GLOBAL && space != LNT_PTX_SHARED)
    lnt_ptx_fault(step, 0, "out of bounds", "gives a matrix in neither global nor shared memory");

  const int length = of->has_column_lines ? of->rows : of->columns;
  const int stride = instruction->count[2]
                         ? (int32_t)uniform(step, instruction->ins - 1, UINT32_MAX, "stride")
                         : length;
  const int align = of->registers * of->run * of->bytes;
  const int multiple = (align < MAX_STRIDE_ALIGN ? align : MAX_STRIDE_ALIGN) / of->bytes;
  lnt_ptx_require_aligned(&access, space, address, (unsigned)align);
  if (stride % multiple)
    lnt_ptx_fault(step, 0, "misaligned",
                  "has a stride of %d elements, which is not a multiple of %d", stride, multiple);

  const size_t bytes = (size_t)length * of->bytes;
  for (int line = 0; line < of->rows * of->columns / length; line++, lines += bytes) {
    lnt_ptx_move(&access, kind, space, address, lines, bytes);
    address += (uint64_t)stride * of->bytes;
  }
}

static void load(lnt_ptx_step *step) {
  const matrix of = moved_by(step->instruction);
  unsigned char lines[MAX_BYTES];
  move_lines(step, &of, lines, LNT_PTX_READ);
  for (int i = 0; i < of.registers * of.run; i++)
    LNT_PTX_EACH_LANE(lane) {
      uint64_t element = 0, *out = &step->out[i / of.run][lane];
      memcpy(&element, lines + offset_of(&of, lane, i), (size_t)of.bytes);
      *out = i % of.run ? *out | element << i % of.run * 8 * of.bytes : element;
    }
}

static void store(lnt_ptx_step *step) {
  const matrix of = moved_by(step->instruction);
  unsigned char lines[MAX_BYTES];
  for (int i = 0; i < of.registers * of.run; i++)
    LNT_PTX_EACH_LANE(lane) {
      const uint64_t element = step->in[1 + i / of.run][lane] >> i % of.run * 8 * of.bytes;
      memcpy(lines + offset_of(&of, lane, i), &element, (size_t)of.bytes);
    }
  move_lines(step, &of, lines, LNT_PTX_WRITE);
}

/* Where only one of c and d is f16, the sums are made in f32. */
static void add_mixed(lnt_ptx_product product, uint64_t *const *d, const uint64_t *const *c) {
  lnt_ptx_instruction in_f32 = *product.instruction;
  const bool narrows = in_f32.type[0] == LNT_PTX_F16;
  lnt_ptx_register wide[4];
  uint64_t *const sums[] = {wide[0], wide[1], wide[2], wide[3]};
  in_f32.type[0] = LNT_PTX_F32;
  product.instruction = &in_f32;
  if (narrows) {
    lnt_ptx_multiply_add(&product, sums, c);
    for (int i = 0; i < 4; i++)
      LNT_PTX_EACH_LANE(lane) {
        const uint64_t half = lnt_narrow_encode(lnt_f16_format, lnt_ptx_f32(wide[i][lane]));
        d[i / 2][lane] = i % 2 ? d[i / 2][lane] | half << 16 : half;
      }
  } else {
    for (int i = 0; i < 4; i++)
      LNT_PTX_EACH_LANE(lane)
        d[i][lane] = lnt_ptx_f32_bits((float)lnt_ptx_half_at(c, i, lane));
    lnt_ptx_multiply_add(&product, d, (const uint64_t *const *)d);
  }
}

/* Every shape is two mma.sync, which share one of their inputs. */
static void multiply(lnt_ptx_step *step) {
  const lnt_ptx_instruction *instruction = step->instruction;
  const uint8_t *type = instruction->type;
  const matrix a = matrix_of(instruction, A, type[1]);
  const matrix b = matrix_of(instruction, B, type[1]);
  const uint64_t *const *const in[] = {step->in, step->in + a.registers};
  const uint64_t *const *tall = in[a.rows < b.rows], *const *other = in[a.rows >= b.rows];
  const uint64_t *const *c = in[1] + b.registers;
  uint64_t *const *d = step->out;
  const int steps = a.columns / a.run / 4;
  lnt_ptx_require_whole_warp(step);
  for (ptrdiff_t i = 0; i < 2; i++) {
    const lnt_ptx_product product =
        a.rows == b.rows ? lnt_ptx_product_of(step, tall, other + i * steps, 16, steps)
                         : lnt_ptx_product_of(step, tall + i * 2 * steps, other, 16, steps);
    if (type[0] == type[3])
      lnt_ptx_multiply_add(&product, d, c);
    else
      add_mixed(product, d, c);
    d += lnt_ptx_bits(type[0]) / 8;
    c += lnt_ptx_bits(type[3]) / 8;
  }
}

static bool prepare_move(lnt_ptx_instruction *instruction) {
  return instruction->count[instruction->run == store] == moved_by(instruction).registers;
}

static bool prepare_product(lnt_ptx_instruction *instruction) {
  uint8_t *type = instruction->type;
  if (type[2] == LNT_PTX_NO_TYPE) { /* Inputs of f16 are not spelled. */
    type[3] = type[1];
    type[1] = type[2] = LNT_PTX_F16;
  }
  return instruction->count[0] == matrix_of(instruction, SUMS, type[0]).registers &&
         instruction->count[1] == matrix_of(instruction, A, type[1]).registers &&
         instruction->count[2] == matrix_of(instruction, B, type[2]).registers &&
         instruction->count[3] == matrix_of(instruction, SUMS, type[3]).registers;
}

#define WMMA "wmma.mma sync aligned row|col row|col "
#define FRAGMENT " sync aligned row|col global|" OWN_SHARED "? "
#define K16 "m16n16k16|m32n8k16|m8n32k16 "

const lnt_ptx_row lnt_ptx_wmma_rows[] = {
    {"wmma.load a|b" FRAGMENT K16 "f16|bf16|s8|u8", "Dm/a", .run = load, .prepare = prepare_move},
    {"wmma.load a|b" FRAGMENT "m16n16k8 tf32", "Dm/a", .run = load, .prepare = prepare_move},
    {"wmma.load.c" FRAGMENT K16 "f16|f32|s32", "Dm/a", .run = load, .prepare = prepare_move},
    {"wmma.load.c" FRAGMENT "m16n16k8 f32", "Dm/a", .run = load, .prepare = prepare_move},
    {"wmma.load a|b|c" FRAGMENT "m8n8k4 f64", "Dm/a", .run = load, .prepare = prepare_move},
    {"wmma.store.d" FRAGMENT K16 "f16|f32|s32", "mA/a", .run = store, .prepare = prepare_move},
    {"wmma.store.d" FRAGMENT "m16n16k8 f32", "mA/a", .run = store, .prepare = prepare_move},
    {"wmma.store.d" FRAGMENT "m8n8k4 f64", "mA/a", .run = store, .prepare = prepare_move},
    {WMMA K16 "f16|f32 f16|f32", "DAAA", .run = multiply, .prepare = prepare_product},
    {WMMA K16 "f32 bf16 bf16 f32", "DAAA", .run = multiply, .prepare = prepare_product},
    {WMMA K16 "s32 s8 s8 s32 satfinite?", "DAAA", .run = multiply, .prepare = prepare_product},
    {WMMA K16 "s32 u8 u8 s32 satfinite?", "DAAA", .run = multiply, .prepare = prepare_product},
    {WMMA "m16n16k8 f32 tf32 tf32 f32", "DAAA", .run = multiply, .prepare = prepare_product},
    {0}};
