/* Strided copies. */
#include "ir/evaluator/machine.h"

#include "support/vectors.h"

#include <stdlib.h>

enum { LONG_ENOUGH = 8 }; /* For a mode to be worth an inner loop. */

LNT_INLINED void move_of_width(char *to, const char *from, lnt_ir_way outer, lnt_ir_way inner,
                               int bytes) {
  char element[LNT_MAX_TYPE_BYTES];
  for (int64_t row = 0; row < outer.count; row++) {
    char *target = to + row * outer.to * bytes;
    const char *source = from + row * outer.from * bytes;
    if (inner.to == 1 && inner.from == 1) {
      memcpy(target, source, (size_t)(inner.count * bytes));
    } else if (inner.to == 1 && inner.from == 0) {
      memcpy(element, source, (size_t)bytes);
      for (int64_t i = 0; i < inner.count; i++)
        memcpy(target + i * bytes, element, (size_t)bytes);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < inner.count; i++)
        memcpy(target + i * inner.to * bytes, source + i * inner.from * bytes, (size_t)bytes);
    }
  }
}

LNT_WIDE_VECTORS static void move_rows(char *to, const char *from, lnt_ir_way outer,
                                       lnt_ir_way inner, int bytes) {
  if (bytes == 1)
    move_of_width(to, from, outer, inner, 1);
  else if (bytes == 2)
    move_of_width(to, from, outer, inner, 2);
  else if (bytes == 4)
    move_of_width(to, from, outer, inner, 4);
  else if (bytes == 8)
    move_of_width(to, from, outer, inner, 8);
  else
    move_of_width(to, from, outer, inner, 16);
}

void lnt_ir_move(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count,
                 int bytes) {
  move_rows(to, from, (lnt_ir_way){.count = 1}, (lnt_ir_way){count, to_step, from_step}, bytes);
}

/* Drops modes of one element, and joins each that continues the next on both sides. */
static int coalesce(lnt_ir_way *ways, int rank) {
  int kept = 0;
  for (int mode = 0; mode < rank; mode++) {
    lnt_ir_way way = ways[mode];
    if (way.count == 1)
      continue;
    if (kept > 0 && ways[kept - 1].to == way.to * way.count &&
        ways[kept - 1].from == way.from * way.count)
      way.count *= ways[--kept].count;
    ways[kept++] = way;
  }
  return kept;
}

/* The inner loop is best when it is long, and its longer step is short. */
static int64_t cost_of(lnt_ir_way way) {
  return way.count < LONG_ENOUGH ? INT64_MAX - way.count
                                 : lnt_int_max(llabs(way.to), llabs(way.from));
}

static lnt_ir_way take_best(lnt_ir_way *ways, int *rank) {
  if (*rank == 0)
    return (lnt_ir_way){.count = 1};
  int best = --*rank;
  for (int mode = 0; mode < *rank; mode++)
    if (cost_of(ways[mode]) < cost_of(ways[best]))
      best = mode;
  const lnt_ir_way way = ways[best];
  ways[best] = ways[*rank];
  return way;
}

static void move_planes(char *to, const char *from, const lnt_ir_way *ways, int rank,
                        const lnt_ir_way plane[2], int bytes) {
  if (rank == 0)
    move_rows(to, from, plane[0], plane[1], bytes);
  for (int64_t i = 0; rank > 0 && i < ways->count; i++)
    move_planes(to + i * ways->to * bytes, from + i * ways->from * bytes, ways + 1, rank - 1, plane,
                bytes);
}

void lnt_ir_move_box(char *to, const char *from, lnt_ir_way *ways, int rank, int bytes) {
  rank = coalesce(ways, rank);
  lnt_ir_way plane[2];
  plane[1] = take_best(ways, &rank);
  plane[0] = take_best(ways, &rank);
  move_planes(to, from, ways, rank, plane, bytes);
}
