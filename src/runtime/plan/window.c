#include "runtime/plan/window.h"

#include "algebra/error.h"
#include "runtime/device/interrupt.h"
#include "runtime/plan/step.h"

#include <string.h>

/* Only 64-bit words, as the state of an elastic step must be. */
typedef struct window {
  int64_t element_bytes, leaves;
  struct {
    int64_t extent, stride;
  } source[LNT_MAX_LEAVES], target[LNT_MAX_LEAVES];
} window;

enum { ELEMENTS_BETWEEN_CHECKS = 1 << 16 };

static void copy_window(const void *state, void *const *arguments) {
  const window *w = state;
  int64_t size = 1;
  for (int leaf = 0; leaf < w->leaves; leaf++)
    size *= w->target[leaf].extent;
  for (int64_t index = 0; index < size; index++) {
    if ((index + 1) % ELEMENTS_BETWEEN_CHECKS == 0 && lnt_interrupted())
      return;
    int64_t rest = index, from = 0, to = 0;
    bool inside = true;
    for (int leaf = 0; leaf < w->leaves; leaf++) {
      const int64_t coordinate = rest % w->target[leaf].extent;
      rest /= w->target[leaf].extent;
      inside = inside && coordinate < w->source[leaf].extent;
      from += inside ? coordinate * w->source[leaf].stride : 0;
      to += coordinate * w->target[leaf].stride;
    }
    char *element = (char *)arguments[1] + to * w->element_bytes;
    if (inside)
      memcpy(element, (char *)arguments[0] + from * w->element_bytes, (size_t)w->element_bytes);
    else
      memset(element, 0, (size_t)w->element_bytes);
  }
}

lnt_status lnt_plan_window(lnt_plan **out, lnt_device *device, const lnt_slot slots[2],
                           const lnt_layout *source, const lnt_layout *target, lnt_error *err) {
  if (source->leaves != target->leaves || slots[0].type != slots[1].type)
    return LNT_FAIL(err, LNT_EMISMATCH, "a window's two sides must agree in type and in leaves");
  window w = {.element_bytes = lnt_type_bytes(slots[0].type), .leaves = source->leaves};
  for (int leaf = 0; leaf < source->leaves; leaf++) {
    w.source[leaf].extent = source->extent[leaf];
    w.source[leaf].stride = source->stride[leaf];
    w.target[leaf].extent = target->extent[leaf];
    w.target[leaf].stride = target->stride[leaf];
  }
  LNT_TRY(lnt_plan_host(out, device, slots, 2, copy_window, &w, sizeof w, err));
  ((lnt_host_action *)(*out)->steps[0].action)->elastic = true;
  return LNT_OK;
}
