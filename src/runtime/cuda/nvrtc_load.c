/* Finding NVRTC and the toolkit around it. */
#include "algebra/error.h"
#include "runtime/cuda/nvrtc.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* sm_90a arrived in 12.0. With no driver to suit, the newest major version known is tried first. */
enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = CUDA_VERSION / 1000 > 13 ? CUDA_VERSION / 1000 : 13 };

static const char *environment(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static bool join(char out[PATH_MAX], const char *folder, const char *rest) {
  return snprintf(out, PATH_MAX, "%s%s", folder, rest) < PATH_MAX;
}

static lnt_status find_calls(lnt_nvrtc_calls *out, void *library, lnt_error *err) {
  const struct {
    const char *name;
    void *call;
  } symbols[] = {{"nvrtcVersion", &out->version},
                 {"nvrtcGetErrorString", &out->error_string},
                 {"nvrtcCreateProgram", &out->create},
                 {"nvrtcDestroyProgram", &out->destroy},
                 {"nvrtcCompileProgram", &out->compile},
                 {"nvrtcGetProgramLogSize", &out->log_size},
                 {"nvrtcGetProgramLog", &out->log},
                 {"nvrtcGetCUBINSize", &out->cubin_size},
                 {"nvrtcGetCUBIN", &out->cubin},
                 {"nvrtcGetPTXSize", &out->ptx_size},
                 {"nvrtcGetPTX", &out->ptx}};
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    const void *address = dlsym(library, symbols[i].name);
    if (!address)
      return LNT_FAIL(err, LNT_EUNAVAILABLE, "the library has no %s", symbols[i].name);
    memcpy(symbols[i].call, &address, sizeof address);
  }
  return LNT_OK;
}

static lnt_status describe(lnt_nvrtc *out, void *library, int driver_version, lnt_error *err) {
  LNT_TRY(find_calls(&out->call, library, err));
  int major = 0, minor = 0;
  if (out->call.version(&major, &minor) != 0 || major < OLDEST_MAJOR)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, and %d.0 or later is needed",
                    major, minor, OLDEST_MAJOR);
  if (driver_version && major > driver_version / 1000)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, and the driver supports only %d.x",
                    major, minor, driver_version / 1000);
  out->version = major * 1000 + minor * 10;

  Dl_info loaded;
  struct stat file;
  if (!dladdr(dlsym(library, "nvrtcVersion"), &loaded) ||
      !realpath(loaded.dli_fname, out->folder) || stat(out->folder, &file) != 0)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "its file cannot be examined");
  snprintf(out->identity, sizeof out->identity, "NVRTC %d.%d %s %lld %lld", major, minor,
           out->folder, (long long)file.st_size, (long long)file.st_mtime);
  *strrchr(out->folder, '/') = '\0';
  return LNT_OK;
}

static lnt_status open_library(lnt_nvrtc *out, const char *path, int driver_version,
                               lnt_error *err) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "%s", dlerror());
  const lnt_status status = describe(out, library, driver_version, err);
  if (status != LNT_OK)
    dlclose(library);
  return status;
}

static lnt_status search(lnt_nvrtc *out, int driver_version, lnt_error *err) {
  lnt_error why;
  const char *chosen = environment("LUNATILE_NVRTC");
  if (chosen) {
    if (open_library(out, chosen, driver_version, &why) == LNT_OK)
      return LNT_OK;
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "cannot use LUNATILE_NVRTC=%s as NVRTC: %s", chosen,
                    why.message);
  }

  const char *home = environment("CUDA_HOME");
  const char *const places[][2] = {{"", ""},
                                   {home, "/lib64/"},
                                   {home, "/lib/"},
                                   {LNT_CUDA_LIBRARY_DIR, "/"},
                                   {"/usr/local/cuda", "/lib64/"}};
  const int newest = driver_version ? driver_version / 1000 : NEWEST_MAJOR;
  for (size_t i = 0; i < sizeof places / sizeof *places; i++)
    for (int major = newest; places[i][0] && major >= OLDEST_MAJOR; major--) {
      char path[PATH_MAX];
      if (snprintf(path, sizeof path, "%s%slibnvrtc.so.%d", places[i][0], places[i][1], major) <
              PATH_MAX &&
          open_library(out, path, driver_version, NULL) == LNT_OK)
        return LNT_OK;
    }
  return LNT_FAIL(err, LNT_EUNAVAILABLE,
                  "NVRTC was not found: no libnvrtc.so.N with N from %d to %d%s is on the loader's "
                  "path, under $CUDA_HOME, in %s or in /usr/local/cuda/lib64. Install the CUDA "
                  "Toolkit, or set LUNATILE_NVRTC to the library's path",
                  OLDEST_MAJOR, newest, driver_version ? " (the driver's version)" : "",
                  LNT_CUDA_LIBRARY_DIR);
}

lnt_status lnt_nvrtc_load(const lnt_nvrtc **out, int driver_version, lnt_error *err) {
  /* A process has one driver, so at most two answers: for it, and for offline devices. */
  static struct {
    bool found;
    lnt_nvrtc nvrtc;
  } answers[2];
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const int which = driver_version != 0;

  pthread_mutex_lock(&lock);
  const lnt_status status =
      answers[which].found ? LNT_OK : search(&answers[which].nvrtc, driver_version, err);
  answers[which].found = status == LNT_OK;
  pthread_mutex_unlock(&lock);
  if (status == LNT_OK)
    *out = &answers[which].nvrtc;
  return status;
}

bool lnt_nvrtc_include_folder(char out[PATH_MAX], const lnt_nvrtc *nvrtc) {
  /* Beside lib64/, beside Debian's lib/TRIPLET/, or wherever the user keeps the toolkit. */
  const char *const places[][2] = {{nvrtc->folder, "/../include"},
                                   {nvrtc->folder, "/../../include"},
                                   {environment("CUDA_HOME"), "/include"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    char header[PATH_MAX];
    if (places[i][0] && join(out, places[i][0], places[i][1]) &&
        join(header, out, "/cuda_fp16.h") && access(header, R_OK) == 0)
      return true;
  }
  return false;
}
