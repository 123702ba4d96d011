/* How a handler reaches shared and global memory, and how it reports a fault. A fault does not
 * return, so a handler holds nothing that must be freed. */
#ifndef LNT_PTX_ACCESS_H
#define LNT_PTX_ACCESS_H

#include "ptx/instruction.h"

/* Who touches memory. It decides what must come before the access, and what a later one must have
 * waited for. */
typedef enum lnt_ptx_agent {
  LNT_PTX_BY_THREAD,
  LNT_PTX_BY_COPY,       /* A thread's cp.async. */
  LNT_PTX_BY_BULK_READ,  /* The source of a bulk copy in a thread's bulk group. */
  LNT_PTX_BY_BULK_WRITE, /* Its destination. */
  LNT_PTX_BY_WARP,       /* ldmatrix, stmatrix and wmma. */
  LNT_PTX_BY_WGMMA,
  LNT_PTX_BY_MBARRIER,   /* Either side of a bulk copy that completes on an mbarrier. */
  LNT_PTX_BY_ASYNC_STORE /* The same for st.async, which needs no proxy fence. */
} lnt_ptx_agent;

/* A strong access is volatile or atomic, and does not race with another such. */
typedef enum lnt_ptx_kind {
  LNT_PTX_READ,
  LNT_PTX_STRONG_READ,
  LNT_PTX_STRONG_WRITE,
  LNT_PTX_EQUAL_WRITE, /* Of the same value as another write, which it is not ordered with. */
  LNT_PTX_WRITE,
  LNT_PTX_UPDATE, /* A strong write that reads too. It is noted as the former. */
  LNT_PTX_ADDRESS /* Any, for a message. */
} lnt_ptx_kind;

/* Who made an access, and when. machine/order.h explains the first three fields. */
typedef struct lnt_ptx_stamp {
  uint32_t epoch, lanes;
  uint16_t row;
  uint16_t releases; /* That its cluster had made to others. */
  uint32_t cluster;
  uint32_t place : 23, agent : 3, lane : 5;
  uint32_t is_near : 1; /* It is strong, but its scope takes in no other cluster. */
  uint8_t warp;         /* Within the cluster. */

  /* For the shadow's lists. */
  uint8_t kind : 3, kinds : 5;
  uint16_t room;
} lnt_ptx_stamp;

/* An agent's accesses during one step. Only the functions below make one. */
typedef struct lnt_ptx_access {
  lnt_ptx_warp *warp;
  const lnt_ptx_instruction *instruction;
  const struct lnt_ptx_clock *known;
  lnt_ptx_stamp stamp;
  uint32_t own; /* The lanes of the warp whose earlier accesses it follows. */
} lnt_ptx_access;

/* For any agent before LNT_PTX_BY_WGMMA. The lane of LNT_PTX_BY_WARP is ignored. */
lnt_ptx_access lnt_ptx_access_by(lnt_ptx_step *step, lnt_ptx_agent agent, int lane);

/* For a lane's bulk copy that completes on the mbarrier at that shared address. Follow its accesses
 * with lnt_ptx_complete_bytes. */
lnt_ptx_access lnt_ptx_access_by_mbarrier(lnt_ptx_step *step, int lane, uint32_t mbarrier);
void lnt_ptx_complete_bytes(lnt_ptx_step *step, int lane, uint32_t mbarrier, uint32_t bytes);

/* For a wgmma: what one of its four warps reads, or with LNT_PTX_ALL_WARPS what each does. */
enum { LNT_PTX_ALL_WARPS = -1 };
lnt_ptx_access lnt_ptx_access_by_wgmma(lnt_ptx_step *step, int which);

/* A wgmma calls this first. Its first `sums` ins are its accumulators, and the next `operands` hold
 * its a. They may then not be touched until it has been waited for. */
void lnt_ptx_begin_wgmma(lnt_ptx_step *step, int sums, int operands);

/* A shared address is an offset in its block, with the block's rank from this bit up. */
enum { LNT_PTX_RANK_SHIFT = 24 };
static inline uint64_t lnt_ptx_offset_in_block(uint64_t address) {
  return address % (UINT64_C(1) << LNT_PTX_RANK_SHIFT);
}

/* Checks the bounds and the order, and reads or writes one or more bytes. An update is of one
 * aligned element, and has lnt_ptx_apply change it as `data` says. */
void lnt_ptx_move(const lnt_ptx_access *access, lnt_ptx_kind kind, lnt_ptx_space space,
                  uint64_t address, void *data, size_t bytes);
void lnt_ptx_apply(unsigned char *memory, void *data);

/* Combines `bytes` of elements of that type into memory, each atomically. */
void lnt_ptx_reduce(const lnt_ptx_access *access, lnt_ptx_space space, uint64_t address,
                    const void *from, size_t bytes, lnt_ptx_reduction reduction, lnt_ptx_type type);

/* Faults unless the address is a multiple of `align`. */
void lnt_ptx_require_aligned(const lnt_ptx_access *access, lnt_ptx_space space, uint64_t address,
                             unsigned align);

/* The space that an address of the step's instruction is in. A generic address is made one of that
 * space. */
lnt_ptx_space lnt_ptx_resolve(const lnt_ptx_step *step, uint64_t *address);

/* Shows a request to the launch's observer, if it has one. */
void lnt_ptx_observe(const lnt_ptx_step *step, lnt_ptx_space space, uint32_t lanes,
                     const uint64_t *addresses, int width, bool is_write);

/* Memory of the worker's, aligned to 64 bytes, which lasts until the step ends. */
enum { LNT_PTX_SCRATCH_BYTES = 1 << 18 };
void *lnt_ptx_scratch(const lnt_ptx_step *step);

/* Ends the launch with "KIND: THREAD at FILE:LINE (SPELLING) " and then the text, as in
 * "stores at row -1, but a store's coordinates may not be negative". */
_Noreturn void lnt_ptx_fault(const lnt_ptx_step *step, int lane, const char *kind,
                             const char *format, ...) __attribute__((format(printf, 4, 5)));

#endif
