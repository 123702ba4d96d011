/* The files of lua/lunatile/ and kernels/, compiled in by cmake/embed.c. */
#ifndef LNT_BIND_EMBEDDED_H
#define LNT_BIND_EMBEDDED_H

#include <stddef.h>

/* Embedded Lua is loaded under chunk names that start with this. */
#define LNT_CHUNK_PREFIX "=[lunatile] "

typedef struct lnt_embedded_file {
  const char *path; /* From the root of the source tree. */
  const char *text; /* Bytecode, for a Lua file. */
  size_t size;
} lnt_embedded_file;

/* Ends with a NULL path. */
extern const lnt_embedded_file lnt_embedded_files[];

#endif
