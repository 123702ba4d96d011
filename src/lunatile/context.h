/* Ready-made contexts: run scripts and call their functions without touching Lua's own API.
 * Only lunatile::host has these.
 *
 * No Lua error leaves these calls. A script's error is LNT_ESCRIPT, running out of Lua memory is
 * LNT_ENOMEM, and running out of time is LNT_EINTERRUPTED. The context stays usable after each.
 *
 * Contexts share nothing but what the host lends to several. One context serves one call at a time,
 * on any thread, and refuses a second with LNT_EINVALID.
 *
 * Scripts launch GPU code, so they are trusted. The caps guard against mistakes, and are no
 * security boundary. */
#ifndef LUNATILE_CONTEXT_H
#define LUNATILE_CONTEXT_H

#include "value.h"

typedef struct lnt_context lnt_context;
struct lua_State;

enum {
  /* Leaves out io, os, debug, dofile, loadfile and modules on disk, and has Lunatile's own
   * functions refuse the files that a script names. */
  LNT_CONTEXT_NO_FILES = 1
};

/* Later versions add fields only at the end, with zero meaning what it means to leave them out, so
 * write `lnt_context_options options = {.size = sizeof options, ...}`. A cap of 0 is no cap. */
typedef struct lnt_context_options {
  size_t size;
  unsigned flags;
  lnt_device *device;  /* What lt.device() gives, with the host's stream and allocator. Retained. */
  size_t lua_bytes;    /* Lua's heap, Lunatile's own modules included. */
  size_t tensor_bytes; /* Live tensors and workspaces that scripts allocated, on all devices. */
  double seconds;      /* Of each call, on the monotonic clock. */
  const char *store;   /* The path of a tuning store. Without one, no records are read. */
} lnt_context_options;

/* `options` may be NULL. Touches no GPU. */
LNT_API lnt_status lnt_context_create(lnt_context **out, const lnt_context_options *options,
                                      lnt_error *err);

/* Accepts NULL. Plans, tensors and devices that the host holds live on. */
LNT_API void lnt_context_destroy(lnt_context *context);

/* Runs a script, which messages call `name`. If it returns a table, that table's functions replace
 * those of the last script that did; a script that fails replaces nothing. */
LNT_API lnt_status lnt_context_run(lnt_context *context, const char *text, const char *name,
                                   lnt_error *err);

/* The same for a file, even under LNT_CONTEXT_NO_FILES. Fails with LNT_EFILE if it is unreadable.
 */
LNT_API lnt_status lnt_context_run_file(lnt_context *context, const char *path, lnt_error *err);

/* Calls a function of the returned table, or else a global one. Results that it does not give are
 * LNT_VALUE_NIL. Pass each to lnt_value_release. */
LNT_API lnt_status lnt_context_call(lnt_value *results, int result_count, lnt_context *context,
                                    const char *function, const lnt_value *arguments,
                                    int argument_count, lnt_error *err);

/* The same for a function that must return a plan, which the caller releases. */
LNT_API lnt_status lnt_context_plan(lnt_plan **out, lnt_context *context, const char *function,
                                    const lnt_value *arguments, int argument_count, lnt_error *err);

/* Calls a lua_CFunction in the context's state, protected and under its caps, with `user` as its
 * one argument, a light userdata. This is how a host adds its own functions and modules. */
LNT_API lnt_status lnt_context_enter(lnt_context *context, int (*function)(struct lua_State *L),
                                     void *user, lnt_error *err);

#endif
