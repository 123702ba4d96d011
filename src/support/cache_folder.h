/* The folder that keeps cubins and tuning records between processes. */
#ifndef LNT_SUPPORT_CACHE_FOLDER_H
#define LNT_SUPPORT_CACHE_FOLDER_H

#include "support/hash.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The path of `name` in that folder. False if the environment names none, or one too long. */
bool lnt_cache_path(char out[PATH_MAX], const char *name);

/* Makes a folder and those above it, for this user alone. Whether that worked shows on use. */
void lnt_make_folders(char *path);

#endif
