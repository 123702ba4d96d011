#include "ptx/matrix/swizzle.h"

#include <string.h>

enum { LINE = 128 };

/* Bytes that stay together. The chunk at offset i among them moves to offset i ^ flip. */
typedef struct run {
  uint32_t address, bytes, flip;
} run;

static inline run first_run(lnt_ptx_swizzle swizzle, uint32_t address, uint32_t bytes) {
  const uint32_t flip = (address / LINE - swizzle.first_line) * LNT_PTX_CHUNK & (swizzle.span - 1);
  uint32_t size = LINE;
  while (size > bytes || address & (size - 1))
    size /= 2;
  return (run){address ^ (flip & -size), size, flip & (size - 1)};
}

static inline void exchange(char *to, const char *from, run chunks) {
  for (uint32_t i = 0; i < chunks.bytes; i += LNT_PTX_CHUNK)
    memcpy(to + i, from + (i ^ chunks.flip), LNT_PTX_CHUNK);
}

void lnt_ptx_move_swizzled(const lnt_ptx_access *access, lnt_ptx_kind kind, lnt_ptx_swizzle swizzle,
                           uint32_t address, void *data, uint32_t bytes) {
  for (uint32_t done = 0; done < bytes;) {
    const run next = first_run(swizzle, address + done, bytes - done);
    char line[LINE];
    if (kind == LNT_PTX_WRITE)
      exchange(line, (char *)data + done, next);
    lnt_ptx_move(access, kind, LNT_PTX_SHARED, next.address, line, next.bytes);
    if (kind == LNT_PTX_READ)
      exchange((char *)data + done, line, next);
    done += next.bytes;
  }
}
