/* Threads of the library's own, and the clock. */
#ifndef LNT_SUPPORT_THREADS_H
#define LNT_SUPPORT_THREADS_H

#include <pthread.h>
#include <stdbool.h>

/* Gives whether it started. It blocks every signal, which leaves those to the host's threads. */
bool lnt_thread_start(pthread_t *out, void *(*run)(void *context), void *context);

/* How many cores this process may use; at least 1. */
int lnt_cores(void);

static inline void lnt_unlock(pthread_mutex_t *const *mutex) { pthread_mutex_unlock(*mutex); }

/* Holds the mutex until the enclosing block is left. */
#define LNT_LOCK(mutex)                                                                            \
  pthread_mutex_t *const lnt_locked __attribute__((cleanup(lnt_unlock))) = (mutex);                \
  pthread_mutex_lock(lnt_locked)

/* Sleeps for 100 microseconds. */
void lnt_nap(void);

/* Seconds on the monotonic clock. */
double lnt_now(void);

#endif
