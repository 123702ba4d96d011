/* One run of NVRTC. */
#include "runtime/compiler/file_names.h"
#include "runtime/compiler/nvrtc.h"
#include "support/error.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NVRTC opens its builtins by bare name when it first compiles, and so misses them in its own
 * folder unless they are already loaded. If they are elsewhere, it finds them or says so itself. */
static void load_builtins(const lnt_nvrtc *nvrtc) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", nvrtc->folder, nvrtc->version / 1000,
           nvrtc->version % 1000 / 10);
  void *builtins = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
  if (builtins)
    dlclose(builtins);
}

static lnt_status check(const lnt_nvrtc *nvrtc, int result, lnt_error *err) {
  if (result == 0)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EDEVICE, "NVRTC failed with %s", nvrtc->call.error_string(result));
}

static lnt_status create(lnt_nvrtc_program **out, const lnt_nvrtc *nvrtc, const lnt_source *source,
                         lnt_error *err) {
  const int count = source->header_count;
  const char **texts = calloc(2 * (size_t)count + 1, sizeof *texts);
  if (!texts)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for %d headers", count);
  const char **names = texts + count;
  for (int i = 0; i < count; i++) {
    texts[i] = source->headers[i].text;
    names[i] = source->headers[i].name;
  }
  const int result = nvrtc->call.create(out, source->text, "generated", count, texts, names);
  free(texts);
  return check(nvrtc, result, err);
}

/* Copies out the log and, if the program compiled, its image. */
static lnt_status collect(lnt_cubin **out, const lnt_nvrtc *nvrtc, lnt_nvrtc_program *program,
                          bool compiled, bool ptx, lnt_error *err) {
  size_t image_bytes = 0, log_bytes = 0;
  LNT_TRY(check(nvrtc, nvrtc->call.log_size(program, &log_bytes), err));
  if (compiled)
    LNT_TRY(check(
        nvrtc, (ptx ? nvrtc->call.ptx_size : nvrtc->call.cubin_size)(program, &image_bytes), err));
  lnt_cubin *cubin = lnt_cubin_allocate(image_bytes, log_bytes);
  if (!cubin)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a cubin of %zu bytes", image_bytes);

  int result = nvrtc->call.log(program, cubin->data + image_bytes);
  if (result == 0 && image_bytes > 0)
    result = (ptx ? nvrtc->call.ptx : nvrtc->call.cubin)(program, cubin->data);
  if (result == 0) {
    cubin->log_bytes = strlen(lnt_cubin_log(cubin));
    *out = cubin;
    return LNT_OK;
  }
  lnt_cubin_free(cubin);
  return LNT_FAIL(err, LNT_EDEVICE, "NVRTC failed with %s", nvrtc->call.error_string(result));
}

static lnt_status reject(const char *log, const char *reason, char **failure_log, lnt_error *err) {
  const char *text = *log ? log : reason;
  if (failure_log) {
    char *copy = strdup(text);
    LNT_TRY(lnt_check_allocated(copy, "the compiler's log", err));
    *failure_log = copy;
  }
  return LNT_FAIL(err, LNT_ECOMPILE, "CUDA source does not compile:\n%s", text);
}

lnt_status lnt_nvrtc_compile(lnt_cubin **out, const lnt_nvrtc *nvrtc, const lnt_source *source,
                             char **failure_log, lnt_error *err) {
  load_builtins(nvrtc);
  lnt_nvrtc_program *program = NULL;
  LNT_TRY(create(&program, nvrtc, source, err));
  const int result = nvrtc->call.compile(program, source->option_count, source->options);
  lnt_cubin *cubin = NULL;
  lnt_status status = collect(&cubin, nvrtc, program, result == 0, source->ptx, err);
  nvrtc->call.destroy(&program);
  if (status != LNT_OK)
    return status;

  if (cubin->image_bytes > 0) {
    if (source->ptx)
      lnt_restore_file_names(cubin, nvrtc, source);
    *out = cubin;
    return LNT_OK;
  }
  if (result == 0)
    status = LNT_FAIL(err, LNT_EINVALID, "with these options NVRTC makes no cubin");
  else
    status = reject(lnt_cubin_log(cubin), nvrtc->call.error_string(result), failure_log, err);
  lnt_cubin_free(cubin);
  return status;
}
