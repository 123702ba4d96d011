#include "runtime/emulator/earlier.h"

#include "support/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_USES = 2 * LNT_MAX_ARGUMENTS };

/* In a list, the latest first. */
typedef struct lnt_earlier_use {
  struct lnt_earlier_use *next;
  char kernel[LNT_KERNEL_NAME_BYTES];
  lnt_operand operand;
} lnt_earlier_use;

static void keep_latest(lnt_emulated_stream *stream, int count) {
  lnt_earlier_use **link = &stream->earlier;
  for (int i = 0; i < count && *link; i++)
    link = &(*link)->next;
  while (*link) {
    lnt_earlier_use *old = *link;
    *link = old->next;
    free(old);
  }
}

void lnt_earlier_find(lnt_earlier_names *out, lnt_emulated_stream *stream,
                      const lnt_operand *operand) {
  *out->writer = *out->reader = '\0';
  pthread_mutex_lock(&stream->device->mutex);
  for (const lnt_earlier_use *use = stream->earlier; use; use = use->next) {
    char *name = use->operand.region.writable ? out->writer : out->reader;
    if (!*name && lnt_operands_overlap(&use->operand, operand))
      memcpy(name, use->kernel, sizeof use->kernel);
  }
  pthread_mutex_unlock(&stream->device->mutex);
}

lnt_status lnt_earlier_add(lnt_emulated_stream *stream, const char *kernel,
                           const lnt_operand *operand, lnt_error *err) {
  lnt_earlier_use *use = malloc(sizeof *use);
  LNT_TRY(lnt_check_allocated(use, "a launch", err));
  snprintf(use->kernel, sizeof use->kernel, "%s", kernel);
  use->operand = *operand;
  use->operand.region.name = NULL; /* The plan that has it may go first. */
  pthread_mutex_lock(&stream->device->mutex);
  use->next = stream->earlier;
  stream->earlier = use;
  keep_latest(stream, MOST_USES);
  pthread_mutex_unlock(&stream->device->mutex);
  return LNT_OK;
}

void lnt_earlier_forget(lnt_emulated_stream *stream) {
  pthread_mutex_lock(&stream->device->mutex);
  keep_latest(stream, 0);
  pthread_mutex_unlock(&stream->device->mutex);
}
