/* Finding NVRTC and the toolkit around it. */
#include "runtime/compiler/nvrtc.h"
#include "runtime/device/architecture.h"
#include "support/error.h"
#include "support/threads.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* sm_90a arrived in 12.0. With no driver to suit, the newest major version known is tried first. */
enum {
  OLDEST_MAJOR = 12,
  NEWEST_MAJOR = LNT_CUDA_VERSION / 1000 > 13 ? LNT_CUDA_VERSION / 1000 : 13
};
enum { HAS_FAMILY_TARGETS = 12090 }; /* Such as sm_100f. */
enum { MAX_ARCHS = 256, MAX_LOADED = 16 };

#define WHEEL_FOLDER ".local/share/lunatile" /* Under $HOME. */
#define IN_PYTHON_PREFIX "/lib/python3*/*-packages/nvidia/*/lib"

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
                 {"nvrtcGetNumSupportedArchs", &out->arch_count},
                 {"nvrtcGetSupportedArchs", &out->archs},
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

/* The first version that compiles for the device; 0 if its architecture has no name here. */
static int first_version(const lnt_device_info *device) {
  const lnt_architecture *known = lnt_architecture_of(device->major, device->minor);
  const int first = known ? known->first_nvrtc : 0;
  return strchr(device->arch, 'f') && first < HAS_FAMILY_TARGETS ? HAS_FAMILY_TARGETS : first;
}

static lnt_status check_suits(const lnt_nvrtc *nvrtc, const lnt_device_info *device,
                              lnt_error *err) {
  const int major = nvrtc->version / 1000, minor = nvrtc->version % 1000 / 10;
  const int first = first_version(device), driver = device->driver_version / 1000;
  if (nvrtc->version < first)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, and %s needs NVRTC %d.%d or later",
                    major, minor, device->arch, first / 1000, first % 1000 / 10);
  if (driver && major > driver)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, and the driver supports only %d.x",
                    major, minor, driver);
  int count = 0, capabilities[MAX_ARCHS];
  if (nvrtc->call.arch_count(&count) == 0 && count <= MAX_ARCHS &&
      nvrtc->call.archs(capabilities) == 0)
    for (int i = 0; i < count; i++)
      if (capabilities[i] == 10 * device->major + device->minor)
        return LNT_OK;
  return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, which does not know %s", major,
                  minor, device->arch);
}

static lnt_status describe(lnt_nvrtc *out, void *library, lnt_error *err) {
  LNT_TRY(find_calls(&out->call, library, err));
  int major = 0, minor = 0;
  if (out->call.version(&major, &minor) != 0 || major < OLDEST_MAJOR)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "it is version %d.%d, and %d.0 or later is needed",
                    major, minor, OLDEST_MAJOR);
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

/* A search for the first library that suits a device. */
typedef struct search {
  lnt_nvrtc *out;
  const lnt_device_info *device;
  int newest_major;
  int newest_refused; /* The version of the newest NVRTC that did not suit, or 0. */
  lnt_error refusal;  /* Where that is, and why. */
} search;

static lnt_status open_library(search *s, const char *path, lnt_error *err) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "%s", dlerror());
  lnt_status status = describe(s->out, library, err);
  if (status == LNT_OK) {
    status = check_suits(s->out, s->device, err);
    if (status != LNT_OK && s->out->version > s->newest_refused) {
      s->newest_refused = s->out->version;
      lnt_error_set(&s->refusal, status, "the newest is in %s, but %s", s->out->folder,
                    err->message);
    }
  }
  if (status != LNT_OK)
    dlclose(library);
  return status;
}

/* Tries the libraries whose paths start with `length` bytes of `folder`, and then `rest`. */
static bool found_in(search *s, const char *folder, size_t length, const char *rest) {
  for (int major = s->newest_major; major >= OLDEST_MAJOR && length < PATH_MAX; major--) {
    char path[PATH_MAX];
    lnt_error why;
    if (snprintf(path, sizeof path, "%.*s%slibnvrtc.so.%d", (int)length, folder, rest, major) <
            PATH_MAX &&
        open_library(s, path, &why) == LNT_OK)
      return true;
  }
  return false;
}

/* The loader stops at the first library of a name, so the folders behind that are tried by hand. */
static bool found_by_loader(search *s) {
  if (found_in(s, "", 0, ""))
    return true;
  for (const char *list = secure_getenv("LD_LIBRARY_PATH"); list && *list;) {
    const size_t length = strcspn(list, ":");
    if (length > 0 && found_in(s, list, length, "/"))
      return true;
    list += length + (list[length] == ':');
  }
  return false;
}

/* Tries the folders under `root` that match the pattern, the last in order first. */
static bool found_matching(search *s, const char *root, const char *pattern) {
  char whole[PATH_MAX];
  glob_t folders = {0};
  bool found = false;
  if (join(whole, root, pattern) && glob(whole, 0, NULL, &folders) == 0)
    for (size_t i = folders.gl_pathc; i > 0 && !found; i--)
      found = found_in(s, folders.gl_pathv[i - 1], strlen(folders.gl_pathv[i - 1]), "/");
  globfree(&folders);
  return found;
}

/* Toolkits, and then pip's wheels, which keep the library in nvidia/cu13/lib, or for CUDA 12 in
 * nvidia/cuda_nvrtc/lib. */
static bool found_installed(search *s) {
  const char *toolkit = environment("CUDA_HOME"), *conda = environment("CONDA_PREFIX"),
             *home = environment("HOME");
  const char *const places[][2] = {{toolkit, "/lib64/"},
                                   {toolkit, "/lib/"},
                                   {LNT_CUDA_LIBRARY_DIR, "/"},
                                   {"/usr/local/cuda", "/lib64/"},
                                   {conda, "/lib/"},
                                   {"", "/usr/local/cuda-*/lib64"},
                                   {home, "/" WHEEL_FOLDER "/nvidia/*/lib"},
                                   {environment("VIRTUAL_ENV"), IN_PYTHON_PREFIX},
                                   {conda, IN_PYTHON_PREFIX},
                                   {home, "/.local" IN_PYTHON_PREFIX},
                                   {"/usr/local", IN_PYTHON_PREFIX}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *root = places[i][0], *rest = places[i][1];
    if (root &&
        (strchr(rest, '*') ? found_matching(s, root, rest) : found_in(s, root, strlen(root), rest)))
      return true;
  }
  return false;
}

static lnt_status find(lnt_nvrtc *out, const lnt_device_info *device, lnt_error *err) {
  const int driver = device->driver_version / 1000;
  search s = {.out = out, .device = device, .newest_major = driver ? driver : NEWEST_MAJOR};
  const char *chosen = environment("LUNATILE_NVRTC");
  if (chosen) {
    lnt_error why;
    if (open_library(&s, chosen, &why) == LNT_OK)
      return LNT_OK;
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "cannot use LUNATILE_NVRTC=%s as NVRTC: %s", chosen,
                    why.message);
  }
  if (found_by_loader(&s) || found_installed(&s))
    return LNT_OK;

  static const char advice[] = "CUDA Toolkit, or set LUNATILE_NVRTC to the library's path";
  if (s.newest_refused)
    return LNT_FAIL(err, LNT_EUNAVAILABLE, "no NVRTC%s suits %s: %s. Install a newer %s",
                    driver ? " that the driver supports" : "", device->arch, s.refusal.message,
                    advice);
  const int first = first_version(device) ? first_version(device) : OLDEST_MAJOR * 1000;
  return LNT_FAIL(
      err, LNT_EUNAVAILABLE,
      "NVRTC was not found: %s needs %d.%d or later, and no libnvrtc.so.N with N from "
      "%d to %d%s is on the loader's path, under $CUDA_HOME or $CONDA_PREFIX, in %s, "
      "in /usr/local/cuda*/lib64 or among pip's packages. Install the %s. For NVRTC alone, run: "
      "pip install --target ~/" WHEEL_FOLDER " nvidia-cuda-nvrtc%s",
      device->arch, first / 1000, first % 1000 / 10, OLDEST_MAJOR, s.newest_major,
      driver ? " (the driver's version)" : "", LNT_CUDA_LIBRARY_DIR, advice,
      driver == OLDEST_MAJOR ? "-cu12" : "");
}

lnt_status lnt_nvrtc_load(const lnt_nvrtc **out, const lnt_device_info *device, lnt_error *err) {
  /* One that is loaded serves every device that it suits, so each of these has its own version. */
  static lnt_nvrtc loaded[MAX_LOADED];
  static int count;
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

  if (device->kind == LNT_DEVICE_CPU)
    return LNT_FAIL(err, LNT_EINVALID,
                    "CUDA source needs a CUDA, emulated or offline device, not the CPU");
  LNT_LOCK(&lock);
  int i = 0;
  while (i < count && check_suits(&loaded[i], device, NULL) != LNT_OK)
    i++;
  if (i == MAX_LOADED)
    return LNT_FAIL(err, LNT_ELIMIT, "a process may load at most %d NVRTCs", MAX_LOADED);
  if (i == count) {
    LNT_TRY(find(&loaded[i], device, err));
    count++;
  }
  *out = &loaded[i];
  return LNT_OK;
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
