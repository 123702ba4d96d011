/* Reading what a plan is made from: slots, and sizes and layouts that may be over extents. */
#ifndef LNT_BIND_READER_H
#define LNT_BIND_READER_H

#include "algebra/layout.h"
#include "bind/bind.h"
#include "runtime/plan/plan.h"

/* All that is read lives in a list on the stack, which must stay there until the plan is made. */
typedef struct lnt_lua_reader {
  lua_State *L;
  int anchors;
  lnt_signature signature; /* Its extents grow as they are mentioned. */
} lnt_lua_reader;

/* Pushes that list. */
lnt_lua_reader lnt_lua_reader_new(lua_State *L);

/* Pops a value into the list. */
void lnt_lua_anchor(const lnt_lua_reader *reader);

/* Zeroed memory that lives as long. */
void *lnt_lua_anchored(const lnt_lua_reader *reader, size_t bytes);

/* Reads the list of slots at index, all but their extents, into out. */
void lnt_lua_slots(lnt_lua_reader *plan, int index, lnt_signature *out);
void lnt_lua_slots_up_to(lnt_lua_reader *plan, int index, int most, lnt_signature *out);

/* A template that is being read. */
typedef struct lnt_lua_template {
  void *bytes;
  lnt_patches *patches;
} lnt_lua_template;

bool lnt_lua_is_extent(lua_State *L, int index);

/* Pops a size, and gives its bounds. An integer is written as `kind` at `place`, which is within
 * the template. An extent becomes a patch that will be. */
lnt_range lnt_lua_size(lnt_lua_reader *reader, const char *what, lnt_lua_template into, void *place,
                       int kind);

/* Pops a list of that many sizes, for an array of 64-bit integers. None may be below `least`. */
void lnt_lua_sizes(lnt_lua_reader *reader, const char *what, lnt_lua_template into, void *array,
                   int count, int64_t least);

/* Pops a layout. One over extents is written at its highest, with patches. */
void lnt_lua_sized_layout(lnt_lua_reader *reader, const char *what, lnt_lua_template into,
                          lnt_composed *place);

#endif
