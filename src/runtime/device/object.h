/* The header that every reference-counted object starts with. */
#ifndef LNT_RUNTIME_OBJECT_H
#define LNT_RUNTIME_OBJECT_H

#include <stdatomic.h>
#include <stddef.h>

typedef struct lnt_device lnt_device;
typedef struct lnt_object lnt_object;

/* Frees a dead object that lnt_device_defer queued. */
typedef void lnt_deferred_release(lnt_device *device, lnt_object *object);

struct lnt_object {
  atomic_long references;
  void (*destroy)(lnt_object *object); /* Called by the last release. */

  /* Its place in a device's release queue, here so that queueing cannot fail. */
  lnt_object *next;
  lnt_deferred_release *deferred;
  void *event; /* Of a loan, or NULL: it comes after all the work that may use the object. */
};

static inline void lnt_object_init(lnt_object *object, void (*destroy)(lnt_object *object)) {
  atomic_init(&object->references, 1);
  object->destroy = destroy;
}

/* A zeroed object with one reference, or NULL if memory runs out. */
void *lnt_object_new(size_t bytes, void (*destroy)(lnt_object *object));

/* The count is no part of an object's value, so even a constant one can be retained. */
static inline void *lnt_object_retain(const lnt_object *object) {
  lnt_object *counted = (lnt_object *)object;
  atomic_fetch_add_explicit(&counted->references, 1, memory_order_relaxed);
  return counted;
}

/* Accepts NULL. */
void lnt_object_release(lnt_object *object);

#endif
