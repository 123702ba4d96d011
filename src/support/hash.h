/* A hash of bytes. What is kept on disk is named by it, so it must never change. */
#ifndef LNT_SUPPORT_HASH_H
#define LNT_SUPPORT_HASH_H

#include <stddef.h>
#include <stdint.h>

/* 64-bit FNV-1a. */
static inline uint64_t lnt_hash(const void *bytes, size_t count) {
  uint64_t state = 0xcbf29ce484222325;
  for (size_t i = 0; i < count; i++)
    state = (state ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
  return state;
}

#endif
