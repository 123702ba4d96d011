#include "support/cache_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool lnt_cache_path(char out[PATH_MAX], const char *name) {
  static const char *const places[][2] = {
      {"LUNATILE_CACHE", ""}, {"XDG_CACHE_HOME", "/lunatile"}, {"HOME", "/.cache/lunatile"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *root = getenv(places[i][0]);
    if (root && *root)
      return snprintf(out, PATH_MAX, "%s%s/%s", root, places[i][1], name) < PATH_MAX;
  }
  return false;
}

void lnt_make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
  mkdir(path, 0700);
}
