#ifndef LNT_RUNTIME_CORES_H
#define LNT_RUNTIME_CORES_H

/* How many cores this process may use; at least 1. */
int lnt_cores(void);

#endif
