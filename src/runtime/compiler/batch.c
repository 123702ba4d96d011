/* Many compilations at once. Each thread takes the next job until none is left. */
#include "lunatile/compiler.h"

#include "support/threads.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MAX_WORKERS = 64, BYTES_FOR_A_WORKER = 1 << 30 };

typedef struct batch {
  lnt_compile_job *jobs;
  size_t count;
  const lnt_device *device;
  atomic_size_t next;
} batch;

int lnt_compile_workers(void) {
  const long cores = lnt_cores();
  const long fit = sysconf(_SC_PHYS_PAGES) / (BYTES_FOR_A_WORKER / sysconf(_SC_PAGESIZE));
  const long workers = cores < fit ? cores : fit;
  return workers < 1 ? 1 : workers > MAX_WORKERS ? MAX_WORKERS : (int)workers;
}

static void *work(void *context) {
  batch *all = context;
  for (size_t i = all->next++; i < all->count; i = all->next++) {
    lnt_compile_job *job = &all->jobs[i];
    job->cubin = NULL;
    job->failure_log = NULL;
    job->status =
        lnt_compile(&job->cubin, all->device, job->source, &job->failure_log, &job->error);
  }
  return NULL;
}

void lnt_compile_batch(lnt_compile_job *jobs, size_t count, const lnt_device *device) {
  batch all = {.jobs = jobs, .count = count, .device = device};
  pthread_t threads[MAX_WORKERS];
  const size_t workers = count > 1 ? (size_t)lnt_compile_workers() : 1;
  size_t helpers = 0;
  while (helpers + 1 < count && helpers + 1 < workers &&
         lnt_thread_start(&threads[helpers], work, &all))
    helpers++;
  work(&all);
  for (size_t i = 0; i < helpers; i++)
    pthread_join(threads[i], NULL);
}
