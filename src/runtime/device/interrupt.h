/* Stopping long work in C, which neither a signal nor a Lua hook reaches. Whoever may want a thread
 * stopped pushes a watcher, and each long loop on that thread asks the watchers now and then. */
#ifndef LNT_RUNTIME_INTERRUPT_H
#define LNT_RUNTIME_INTERRUPT_H

typedef struct lnt_watcher {
  /* NULL to go on, or why to stop, such as "interrupted". The text outlasts the watcher. */
  const char *(*reason)(void *context);
  void *context;
  struct lnt_watcher *outer;
} lnt_watcher;

/* Watchers belong to the calling thread, and nest. Pop one before its memory goes, so let no Lua
 * error unwind past the pair. */
void lnt_watcher_push(lnt_watcher *watcher);
void lnt_watcher_pop(void);

/* Replaces all the thread's watchers and returns the old ones, for work that must not be stopped.
 */
lnt_watcher *lnt_watchers_swap(lnt_watcher *watchers);

/* NULL, or why this thread should stop. It may read a clock, so ask about once a millisecond. */
const char *lnt_interrupted(void);

/* The last reason that lnt_interrupted gave on this thread, which is then forgotten; or NULL. It
 * tells the caller of a function without a status whether that function gave up. */
const char *lnt_take_interruption(void);

#endif
