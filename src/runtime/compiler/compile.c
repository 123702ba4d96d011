/* Settles a compilation's headers and options, and answers it from the cache or from NVRTC. */
#include "runtime/compiler/cache.h"
#include "runtime/compiler/includes.h"
#include "runtime/compiler/nvrtc.h"
#include "support/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under the toolkit's include folder. CUDA 13 keeps <cuda/...> in cccl, and the others hold headers
 * that include their neighbours by bare name, which --no-source-include would hide. */
static const char *const toolkit_folders[] = {"", "/cccl", "/crt", "/cooperative_groups",
                                              "/cooperative_groups/details"};

enum { TOOLKIT_FOLDERS = sizeof toolkit_folders / sizeof *toolkit_folders };
enum { MAX_OPTIONS = 256, ADDED_OPTIONS = 9 + TOOLKIT_FOLDERS };

/* The first versions that accept these options. */
enum { HAS_MINIMAL = 12040, HAS_NO_CACHE = 12090 };

/* Everything that NVRTC is given. `source` points into the rest. */
typedef struct compilation {
  lnt_source source;
  bool self_contained;
  char *key; /* For the cache, or NULL. */
  size_t key_bytes;
  lnt_header headers[LNT_MAX_HEADERS];
  const char *options[MAX_OPTIONS + ADDED_OPTIONS];
  char arch[64], folder[PATH_MAX + 8], toolkit[TOOLKIT_FOLDERS][PATH_MAX + 32];
} compilation;

/* The source's option that starts with either spelling, or NULL. */
static const char *find_option(const lnt_source *source, const char *brief, const char *full) {
  for (int i = 0; i < source->option_count; i++)
    if (strncmp(source->options[i], brief, strlen(brief)) == 0 ||
        strncmp(source->options[i], full, strlen(full)) == 0)
      return source->options[i];
  return NULL;
}

static lnt_status check_source(const lnt_source *source, lnt_error *err) {
  if (source->size != sizeof *source)
    return LNT_FAIL(err, LNT_EINVALID, "lnt_source.size is %zu, not %zu", source->size,
                    sizeof *source);
  if (!source->text)
    return LNT_FAIL(err, LNT_EINVALID, "the source has no text");
  if (source->option_count < 0 || source->option_count > MAX_OPTIONS)
    return LNT_FAIL(err, LNT_ELIMIT, "%d compiler options: the limit is %d", source->option_count,
                    MAX_OPTIONS);
  if (source->header_count < 0 || source->header_count > LNT_MAX_HEADERS)
    return LNT_FAIL(err, LNT_ELIMIT, "%d headers: the limit is %d", source->header_count,
                    LNT_MAX_HEADERS);
  if (source->folder && strlen(source->folder) >= PATH_MAX)
    return LNT_FAIL(err, LNT_ELIMIT, "the source's folder passes the limit of %d bytes", PATH_MAX);
  const char *arch = find_option(source, "-arch", "--gpu-architecture");
  if (arch)
    return LNT_FAIL(err, LNT_EINVALID, "option %s: the architecture is the device's", arch);
  return LNT_OK;
}

static void add_option(compilation *job, const char *option) {
  job->options[job->source.option_count++] = option;
}

static void add_include_folders(compilation *job, const lnt_nvrtc *nvrtc, const char *folder) {
  if (folder) {
    snprintf(job->folder, sizeof job->folder, "-I%s", folder);
    add_option(job, job->folder);
  }
  char toolkit[PATH_MAX];
  if (!lnt_nvrtc_include_folder(toolkit, nvrtc))
    return;
  for (int i = 0; i < TOOLKIT_FOLDERS; i++) {
    snprintf(job->toolkit[i], sizeof job->toolkit[i], "-I%s%s", toolkit, toolkit_folders[i]);
    add_option(job, job->toolkit[i]);
  }
}

static lnt_status prepare(compilation *job, const lnt_nvrtc *nvrtc, const lnt_device_info *device,
                          const lnt_source *source, lnt_error *err) {
  const bool emulated = device->kind == LNT_DEVICE_EMULATOR;
  job->source = (lnt_source){.size = sizeof job->source,
                             .text = source->text,
                             .headers = job->headers,
                             .options = job->options,
                             .ptx = source->ptx || emulated};
  LNT_TRY(lnt_reach_headers(job->headers, &job->source.header_count, &job->self_contained, source,
                            err));
  for (int i = 0; i < source->option_count; i++)
    add_option(job, source->options[i]);

  /* Given a virtual architecture, NVRTC stops at the PTX. */
  snprintf(job->arch, sizeof job->arch, "-arch=%s%s", emulated ? "compute" : "sm",
           strchr(device->arch, '_'));
  add_option(job, job->arch);
  if (!find_option(source, "-std", "--std"))
    add_option(job, "-std=c++17");
  add_option(job, "-default-device");
  add_option(job, "-DLNT_NVRTC_VERSION=(__CUDACC_VER_MAJOR__*1000+__CUDACC_VER_MINOR__*10)");
  if (emulated) {
    add_option(job, "-lineinfo");
    add_option(job, "-DLNT_EMULATOR");
  } else {
    add_option(job, "--ptxas-options=-v"); /* Puts registers and spills in the log. */
  }
  add_option(job, "--no-source-include"); /* Or the working directory would supply headers. */
  if (nvrtc->version >= HAS_NO_CACHE)     /* A hit in NVRTC's own cache has no log. */
    add_option(job, "--no-cache");

  /* --minimal saves time by leaving out declarations that only the toolkit's headers need. */
  if (!job->self_contained)
    add_include_folders(job, nvrtc, source->folder);
  else if (nvrtc->version >= HAS_MINIMAL)
    add_option(job, "--minimal");
  return LNT_OK;
}

/* Spells out all that the cubin depends on. Each part ends with a NUL, which none can hold.
 * A memory stream that cannot grow says so only in the result of that write, and not in ferror. */
static lnt_status make_key(compilation *job, const lnt_nvrtc *nvrtc, lnt_error *err) {
  const lnt_source *source = &job->source;
  FILE *stream = open_memstream(&job->key, &job->key_bytes);
  LNT_TRY(lnt_check_allocated(stream, "a cache key", err));
  bool complete = fprintf(stream, "%s%c%s %d%c", nvrtc->identity, 0, source->ptx ? "ptx" : "cubin",
                          source->option_count, 0) > 0;
  for (int i = 0; i < source->option_count; i++)
    complete &= fprintf(stream, "%s%c", source->options[i], 0) > 0;
  for (int i = 0; i < source->header_count; i++)
    complete &=
        fprintf(stream, "%s%c%s%c", source->headers[i].name, 0, source->headers[i].text, 0) > 0;
  complete &= fputs(source->text, stream) != EOF;
  complete &= fclose(stream) == 0;
  return lnt_check_allocated(complete ? job->key : NULL, "a cache key", err);
}

/* Only a source that is self-contained is cached. The caller frees *out even if this fails. */
static lnt_status find_cubin(lnt_cubin **out, compilation *job, const lnt_nvrtc *nvrtc,
                             char **failure_log, lnt_error *err) {
  if (!job->self_contained)
    return lnt_nvrtc_compile(out, nvrtc, &job->source, failure_log, err);
  uint64_t capacity;
  LNT_TRY(lnt_cache_capacity(&capacity, err));
  LNT_TRY(make_key(job, nvrtc, err));
  LNT_TRY(lnt_cache_load(out, job->key, job->key_bytes, err));
  if (!*out) {
    LNT_TRY(lnt_nvrtc_compile(out, nvrtc, &job->source, failure_log, err));
    lnt_cache_store(job->key, job->key_bytes, *out, capacity);
  }
  (*out)->is_self_contained = true;
  return LNT_OK;
}

lnt_status lnt_compiler_find(int *version, const char **folder, const lnt_device *device,
                             lnt_error *err) {
  const lnt_nvrtc *nvrtc = NULL;
  LNT_TRY(lnt_nvrtc_load(&nvrtc, lnt_device_describe(device), err));
  *version = nvrtc->version;
  *folder = nvrtc->folder;
  return LNT_OK;
}

lnt_status lnt_compile(lnt_cubin **out, const lnt_device *device, const lnt_source *source,
                       char **failure_log, lnt_error *err) {
  const lnt_device_info *info = lnt_device_describe(device);
  LNT_TRY(check_source(source, err));
  const lnt_nvrtc *nvrtc = NULL;
  LNT_TRY(lnt_nvrtc_load(&nvrtc, info, err));

  compilation *job = calloc(1, sizeof *job);
  LNT_TRY(lnt_check_allocated(job, "a compilation", err));
  lnt_cubin *cubin = NULL;
  lnt_status status = prepare(job, nvrtc, info, source, err);
  if (status == LNT_OK)
    status = find_cubin(&cubin, job, nvrtc, failure_log, err);
  if (status == LNT_OK)
    *out = cubin;
  else
    lnt_cubin_free(cubin);
  free(job->key);
  free(job);
  return status;
}
