#include "support/threads.h"

#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

/* NVRTC recurses deeply, and a thread's default stack may be much smaller than the main one. */
enum { STACK_BYTES = 16 << 20 };

bool lnt_thread_start(pthread_t *out, void *(*run)(void *context), void *context) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0)
    return false;
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigset_t every, before;
  sigfillset(&every);
  pthread_sigmask(SIG_SETMASK, &every, &before);
  const bool started = pthread_create(out, &attributes, run, context) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return started;
}

int lnt_cores(void) {
  cpu_set_t allowed;
  const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : sysconf(_SC_NPROCESSORS_ONLN);
  return cores < 1 ? 1 : (int)cores;
}

void lnt_nap(void) { nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL); }

double lnt_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
