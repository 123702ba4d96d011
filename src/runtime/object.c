#include "runtime/object.h"

void lnt_object_release(lnt_object *object) {
  if (object && atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1)
    object->destroy(object);
}
