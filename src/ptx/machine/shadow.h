/* For each piece of memory that a launch can write: its latest write, and the accesses since. */
#ifndef LNT_PTX_MACHINE_SHADOW_H
#define LNT_PTX_MACHINE_SHADOW_H

#include "ptx/machine/machine.h"

#include <string.h>

enum { LNT_PTX_PAGE_BYTES = 512 };

/* Starts as zeros. Its cells are as wide as its narrowest access has been, up to 16 bytes. */
struct lnt_ptx_page {
  struct lnt_ptx_cell *cells;
  uint8_t shift;
  atomic_bool locked;
};

/* Bytes of an access. `data` is as lnt_ptx_move takes it. `memory` is set for those in one page. */
typedef struct lnt_ptx_touch {
  const lnt_ptx_access *access;
  lnt_ptx_kind kind;
  lnt_ptx_space space;
  uint64_t address;
  size_t bytes;
  unsigned char *data, *memory;
} lnt_ptx_touch;

/* Faults if it races with an earlier access, and otherwise notes it. */
void lnt_ptx_shadow_touch(lnt_ptx_page *page, const lnt_ptx_touch *touch);

/* Makes a page, or NULL, the only one that the worker holds. Only global memory is shared. */
void lnt_ptx_shadow_lock(lnt_ptx_worker *worker, lnt_ptx_space space, lnt_ptx_page *page);

/* Memory from the start of a page on. `pages` is NULL if nothing can write it. */
typedef struct lnt_ptx_stretch {
  lnt_ptx_space space;
  uint64_t base;
  unsigned char *memory;
  lnt_ptx_page *pages;
} lnt_ptx_stretch;

/* lnt_ptx_move_lanes, for plain and aligned accesses in a stretch by lanes that share a clock. */
void lnt_ptx_shadow_lanes(const lnt_ptx_stretch *stretch, lnt_ptx_access *access, uint32_t lanes,
                          const uint64_t *addresses, unsigned char *data, size_t bytes,
                          lnt_ptx_kind kind);

static inline void lnt_ptx_copy_bytes(void *to, const void *from, size_t bytes) {
  if (bytes == 4)
    memcpy(to, from, 4);
  else if (bytes == 16)
    memcpy(to, from, 16);
  else if (bytes == 2)
    memcpy(to, from, 2);
  else if (bytes == 8)
    memcpy(to, from, 8);
  else
    memcpy(to, from, bytes);
}

/* The block whose shared memory it touches. Faults if that is not for it to touch. */
lnt_ptx_block *lnt_ptx_owner(const lnt_ptx_touch *touch);

/* Notes a strong read of a block's shared memory, with no check. */
void lnt_ptx_shadow_note(lnt_ptx_block *block, const lnt_ptx_access *access, uint32_t address,
                         size_t bytes);

/* Forgets the accesses to a block's shared memory. With `leaving`, which stands for the block's
 * exit, first faults if another block or a bulk copy may still be using it. */
void lnt_ptx_shadow_clear(lnt_ptx_worker *worker, lnt_ptx_block *block,
                          const lnt_ptx_access *leaving);

#endif
