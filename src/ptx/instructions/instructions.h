/* What the instructions that move data, steer threads or order them give to other files. */
#ifndef LNT_PTX_INSTRUCTIONS_INSTRUCTIONS_H
#define LNT_PTX_INSTRUCTIONS_INSTRUCTIONS_H

#include "ptx/table.h"

/* For the instruction that the reader adds before a use of the clock. */
lnt_ptx_handler lnt_ptx_read_clock;

/* The handler of a call, by one lane, to the system's function of that name; or NULL. */
lnt_ptx_handler *lnt_ptx_built_in(const char *name, size_t length);

/* Opens the barriers that were waiting only for a warp that has now exited. */
void lnt_ptx_leave_barriers(lnt_ptx_warp *warp);

/* Before an instruction that is `watched`: faults if a wgmma is still using its registers. */
void lnt_ptx_watch_registers(lnt_ptx_step *step);

/* For a load, a store or an atomic. */
lnt_ptx_prepare lnt_ptx_prepare_access;

/* The bits of the vector that an instruction spells. */
static inline int lnt_ptx_vector_bits(const lnt_ptx_instruction *instruction) {
  return lnt_ptx_bits(instruction->type[0]) << instruction->says.doublings;
}

/* Bracket a strong access by the step's lanes, at the addresses of its first operand. Only one that
 * writes needs the first, and only one that reads the second. */
void lnt_ptx_before_strong(lnt_ptx_step *step);
void lnt_ptx_after_strong(lnt_ptx_step *step);

#endif
