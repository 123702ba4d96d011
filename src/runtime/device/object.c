#include "runtime/device/object.h"

#include <stdbool.h>
#include <stdlib.h>

void *lnt_object_new(size_t bytes, void (*destroy)(lnt_object *object)) {
  lnt_object *object = calloc(1, bytes);
  if (object)
    lnt_object_init(object, destroy);
  return object;
}

/* Nobody else can reach an object through its only reference, so that one needs no locked
 * instruction. */
static bool drop_reference(lnt_object *object) {
  return atomic_load_explicit(&object->references, memory_order_acquire) == 1 ||
         atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1;
}

void lnt_object_release(lnt_object *object) {
  if (object && drop_reference(object))
    object->destroy(object);
}
