/* The words in which faults are reported. */
#ifndef LNT_PTX_MACHINE_FAULTS_H
#define LNT_PTX_MACHINE_FAULTS_H

#include "ptx/machine/shadow.h"

/* Ends the launch with "KIND: WHO VERB WHAT at WHERE", and then the text. `area` may be NULL, and
 * is otherwise the one to name a global address by. */
_Noreturn void lnt_ptx_report(const lnt_ptx_touch *touch, const lnt_ptx_area *area,
                              const char *kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

_Noreturn void lnt_ptx_report_outside_shared(const lnt_ptx_touch *touch);

/* The access must be one that does not follow the other's stamp. */
_Noreturn void lnt_ptx_report_race(const lnt_ptx_touch *touch, uint64_t address,
                                   const lnt_ptx_stamp *other);
_Noreturn void lnt_ptx_report_early_exit(const lnt_ptx_access *leaving, uint64_t address,
                                         const lnt_ptx_stamp *other);

/* Keeps the report in the cluster, and lets other warps run. */
void lnt_ptx_note_unwritten(const lnt_ptx_touch *touch, uint64_t address);

/* Says who waits for what, in a cluster none of whose lanes can run. */
_Noreturn void lnt_ptx_report_deadlock(lnt_ptx_worker *worker, const lnt_ptx_cluster *cluster);

/* Part of a message. */
typedef struct lnt_ptx_words {
  char text[sizeof((lnt_error *)NULL)->message];
} lnt_ptx_words;

/* "FILE:LINE", with what it was inlined at or into. */
lnt_ptx_words lnt_ptx_where_is(const lnt_ptx_grid *grid, int place);

#endif
