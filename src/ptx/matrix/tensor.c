/* Bulk copies through a tensor map. A box is a list of rows along the innermost dimension, which
 * follow each other in shared memory. */
#include "ptx/kernel.h"
#include "ptx/matrix/bulk.h"
#include "ptx/matrix/swizzle.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_RANK = 5, MAX_BOX = 256, MAX_PIXELS = 1024, MAX_ELEMENT = 8 };
enum { MAP_ALIGN = 64, BOX_ALIGN = 128, HOST_LINE = 64 };
enum { MAX_ROW_WORDS = MAX_BOX * MAX_ELEMENT / 4 };

typedef struct box {
  lnt_ptx_transfer transfer;
  lnt_ptx_instruction untraced; /* Stands for the instruction, if its map is in global memory. */
  lnt_ptx_tensor_map map;
  int64_t origin[MAX_RANK];
  int64_t at[MAX_RANK];     /* The current row, before any offset. */
  int64_t offset[MAX_RANK]; /* For im2col: of the pixel within its window. */
  uint32_t rows, row_bytes;
  uint32_t shared;
  lnt_ptx_swizzle swizzle;
} box;

#define REFUSE(of, ...)                                                                            \
  lnt_ptx_fault((of)->transfer.step, (of)->transfer.lane, "illegal instruction", __VA_ARGS__)

/* Whether the device could have made these bytes. */
static bool is_well_formed(const lnt_ptx_tensor_map *map) {
  const unsigned size = map->element_bytes, span = map->swizzle_bytes;
  const unsigned row_bytes = map->box[0] * size;
  bool valid = map->mark == LNT_PTX_MAP_MARK && map->rank >= (map->im2col ? 3 : 1) &&
               map->rank <= MAX_RANK && map->kind <= LNT_PTX_MAP_TF32 &&
               (size == 1 || size == 2 || size == 4 || size == MAX_ELEMENT) &&
               (span == 0 || ((span == 32 || span == 64 || span == 128) && row_bytes == span)) &&
               row_bytes % LNT_PTX_CHUNK == 0 && map->address % LNT_PTX_CHUNK == 0;
  for (int i = 0; valid && i < (map->im2col ? 2 : map->rank); i++)
    valid = map->box[i] >= 1 && map->box[i] <= (map->im2col && i == 1 ? MAX_PIXELS : MAX_BOX);
  for (int i = 1; valid && i < map->rank; i++)
    valid = map->stride_bytes[i] % LNT_PTX_CHUNK == 0;
  return valid;
}

static void read_map(box *self, uint64_t address) {
  lnt_ptx_transfer *transfer = &self->transfer;
  const int rank = transfer->step->instruction->says.rank;
  const bool im2col = transfer->step->instruction->says.im2col;
  const lnt_ptx_space space = lnt_ptx_resolve(transfer->step, &address);
  if (space != LNT_PTX_GLOBAL && space != LNT_PTX_PARAM)
    REFUSE(self,
           "is given a tensor map in %s memory: it must be in global memory, or be a "
           "const __grid_constant__ param",
           space == LNT_PTX_SHARED ? "shared" : "local");
  lnt_ptx_require_aligned(&transfer->source, space, address, MAP_ALIGN);
  lnt_ptx_move(&transfer->source, LNT_PTX_READ, space, address, &self->map, sizeof self->map);
  if (!is_well_formed(&self->map))
    REFUSE(self, "is given bytes that are not a tensor map");
  if (self->map.rank != rank)
    REFUSE(self, "gives %d coordinates, but its tensor map has %d dimensions", rank,
           self->map.rank);
  if ((bool)self->map.im2col != im2col)
    REFUSE(self, "needs %s tensor map, but is given %s one", im2col ? "an im2col" : "a tiled",
           im2col ? "a tiled" : "an im2col");

  /* A map that is a param names its tensor. One that was in memory may describe any. */
  if (space == LNT_PTX_GLOBAL) {
    self->untraced = *transfer->step->instruction;
    self->untraced.origins |= LNT_PTX_ANY_ORIGIN;
    transfer->source.instruction = transfer->destination.instruction = &self->untraced;
  }
}

/* `first` is the in that holds the map. The coordinates follow it. */
static void open_box(box *self, const lnt_ptx_transfer *transfer, int first, uint32_t shared) {
  const uint64_t *const *in = transfer->step->in + first;
  const lnt_ptx_tensor_map *map = &self->map;
  *self = (box){.transfer = *transfer, .shared = shared};
  read_map(self, in[0][transfer->lane]);
  for (int i = 0; i < map->rank; i++)
    self->at[i] = self->origin[i] = (int32_t)in[1 + i][transfer->lane];
  if (self->origin[0] * map->element_bytes % LNT_PTX_CHUNK)
    REFUSE(self,
           "starts at element %" PRId64 " of the innermost dimension, which is not a multiple of "
           "%d bytes",
           self->origin[0], LNT_PTX_CHUNK);
  lnt_ptx_require_aligned(&transfer->source, LNT_PTX_SHARED, shared, BOX_ALIGN);

  self->row_bytes = (uint32_t)map->box[0] * map->element_bytes;
  self->swizzle.span = map->swizzle_bytes ? map->swizzle_bytes : LNT_PTX_CHUNK;
  uint64_t rows = 1;
  for (int i = 1; i < (map->im2col ? 2 : map->rank); i++)
    rows *= map->box[i];
  if (rows * self->row_bytes > LNT_PTX_SCRATCH_BYTES)
    REFUSE(self, "has a box of %" PRIu64 " bytes, which no block has room for",
           rows * self->row_bytes);
  self->rows = (uint32_t)rows;
}

/* The last place, in a spatial dimension, where a window may start. */
static int64_t last_window(const lnt_ptx_tensor_map *map, int dimension) {
  return (int64_t)map->last[dimension] + map->upper[dimension - 1];
}

/* The offsets follow the mbarrier. They share 16 bits, and the hardware lets one that is too large
 * spill into the next. */
static void open_windows(box *self) {
  const lnt_ptx_tensor_map *map = &self->map;
  const uint64_t *const *offsets = self->transfer.step->in + 3 + map->rank;
  const int limit = 1 << 16 / (map->rank - 2);
  for (int i = 1; i < map->rank - 1; i++) {
    self->offset[i] = (uint16_t)offsets[i - 1][self->transfer.lane];
    if (self->offset[i] >= limit)
      REFUSE(self, "has the offset %" PRId64 " in dimension %d, but offsets must be below %d",
             self->offset[i], i, limit);
    if (self->at[i] < map->lower[i - 1] || self->at[i] > last_window(map, i))
      REFUSE(self,
             "starts at pixel %" PRId64 " of dimension %d, but windows start from %d to %" PRId64,
             self->at[i], i, map->lower[i - 1], last_window(map, i));
  }
}

static void next_row(box *self) {
  const lnt_ptx_tensor_map *map = &self->map;
  int i = 1;
  if (map->im2col) {
    for (; i < map->rank - 1 && self->at[i] + map->step[i - 1] > last_window(map, i); i++)
      self->at[i] = map->lower[i - 1];
    self->at[i] += i < map->rank - 1 ? map->step[i - 1] : 1;
  } else {
    for (; i < map->rank && ++self->at[i] == self->origin[i] + map->box[i]; i++)
      self->at[i] = self->origin[i];
  }
}

/* The part of the current row that is inside the tensor. */
typedef struct part {
  uint64_t address;
  uint32_t skipped, bytes;
} part;

static part part_inside(const box *self) {
  const lnt_ptx_tensor_map *map = &self->map;
  const int64_t extent = (int64_t)map->last[0] + 1, stop = self->at[0] + map->box[0];
  const int64_t begin = self->at[0] < 0 ? 0 : self->at[0], end = stop < extent ? stop : extent;
  if (begin >= end)
    return (part){0};
  uint64_t address = map->address + (uint64_t)begin * map->element_bytes;
  for (int i = 1; i < map->rank; i++) {
    const uint64_t at = (uint64_t)(self->at[i] + self->offset[i]);
    if (at > map->last[i])
      return (part){0};
    address += at * map->stride_bytes[i];
  }
  return (part){address, (uint32_t)(begin - self->at[0]) * map->element_bytes,
                (uint32_t)(end - begin) * map->element_bytes};
}

/* Rows lie far apart, so the host's cache is asked for all of them before any is moved. */
static const part *list_parts(box *self) {
  _Static_assert(sizeof(part) <= LNT_PTX_CHUNK,
                 "the parts of the largest box must fit the scratch");
  part *parts = lnt_ptx_scratch(self->transfer.step);
  for (uint32_t i = 0; i < self->rows; i++, next_row(self)) {
    parts[i] = part_inside(self);
    for (uint32_t done = 0; done < parts[i].bytes; done += HOST_LINE)
      __builtin_prefetch(lnt_ptx_host_address(parts[i].address + done));
  }
  return parts;
}

/* To nearest, ties to even. */
static void round_to_tf32(uint32_t *words, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t rounded = words[i] + 0xfff + (words[i] >> 13 & 1);
    words[i] = ((words[i] & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : rounded) & 0xffffe000;
  }
}

uint32_t lnt_ptx_load_box(const lnt_ptx_transfer *transfer) {
  box self;
  open_box(&self, transfer, 1, (uint32_t)transfer->to);
  if (self.map.im2col)
    open_windows(&self);
  const part *parts = list_parts(&self);
  uint32_t row[MAX_ROW_WORDS];
  for (uint32_t i = 0; i < self.rows; i++) {
    const part inside = parts[i];
    if (inside.bytes < self.row_bytes)
      memset(row, 0, self.row_bytes);
    if (inside.bytes)
      lnt_ptx_move(&self.transfer.source, LNT_PTX_READ, LNT_PTX_GLOBAL, inside.address,
                   (char *)row + inside.skipped, inside.bytes);
    if (self.map.kind == LNT_PTX_MAP_TF32)
      round_to_tf32(row, self.row_bytes / sizeof *row);
    lnt_ptx_move_swizzled(&transfer->destination, LNT_PTX_WRITE, self.swizzle,
                          self.shared + i * self.row_bytes, row, self.row_bytes);
  }
  return self.rows * self.row_bytes;
}

/* LNT_PTX_NO_TYPE where nothing reduces it. */
static lnt_ptx_type element_type(const lnt_ptx_tensor_map *map) {
  static const uint8_t types[][MAX_ELEMENT + 1] = {
      [LNT_PTX_MAP_UNSIGNED] = {[4] = LNT_PTX_U32, [8] = LNT_PTX_U64},
      [LNT_PTX_MAP_SIGNED] = {[4] = LNT_PTX_S32, [8] = LNT_PTX_S64},
      [LNT_PTX_MAP_FLOAT] = {[2] = LNT_PTX_F16, [4] = LNT_PTX_F32, [8] = LNT_PTX_F64},
      [LNT_PTX_MAP_BFLOAT] = {[2] = LNT_PTX_BF16},
      [LNT_PTX_MAP_TF32] = {[4] = LNT_PTX_F32}};
  return types[map->kind][map->element_bytes];
}

/* A row that ends inside a chunk is stored to the end of that chunk. */
uint32_t lnt_ptx_store_box(const lnt_ptx_transfer *transfer) {
  const lnt_ptx_step *step = transfer->step;
  const int rank = step->instruction->says.rank;
  box self;
  open_box(&self, transfer, 0, (uint32_t)step->in[1 + rank][transfer->lane]);
  for (int i = 0; i < self.map.rank; i++)
    if (self.origin[i] < 0)
      REFUSE(&self,
             "stores at %" PRId64 " in dimension %d, but a store's coordinates may not be negative",
             self.origin[i], i);
  const lnt_ptx_type type = element_type(&self.map);
  if (!lnt_ptx_can_deliver(step->instruction, type))
    REFUSE(&self, "has no such reduction for the type of its tensor map's elements");

  const part *parts = list_parts(&self);
  uint32_t row[MAX_ROW_WORDS];
  for (uint32_t i = 0; i < self.rows; i++) {
    const part inside = parts[i];
    const uint32_t bytes = (inside.bytes + LNT_PTX_CHUNK - 1) / LNT_PTX_CHUNK * LNT_PTX_CHUNK;
    if (bytes) {
      lnt_ptx_move_swizzled(&transfer->source, LNT_PTX_READ, self.swizzle,
                            self.shared + i * self.row_bytes, row, bytes);
      lnt_ptx_deliver(&self.transfer, LNT_PTX_GLOBAL, inside.address, row, bytes, type);
    }
  }
  return 0;
}
