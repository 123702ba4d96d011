#include "runtime/compiler/nvrtc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How much of the path is the folder and the slash after it; 0 if it lies elsewhere. */
static size_t length_under(const char *path, const char *folder) {
  size_t length = strlen(folder);
  while (length > 0 && folder[length - 1] == '/')
    length--;
  return *folder == '/' && strncmp(path, folder, length) == 0 && path[length] == '/' ? length + 1
                                                                                     : 0;
}

static bool was_given_whole(const char *path, const lnt_source *source) {
  for (int i = 0; i < source->option_count; i++)
    if (strncmp(source->options[i], "-I", 2) == 0 && length_under(path, source->options[i] + 2))
      return true;
  return strstr(source->text, path);
}

/* As NVRTC finds it: the shell's name for it, which may go through links, if that is still right.
 */
static const char *working_directory(char buffer[PATH_MAX]) {
  const char *named = getenv("PWD");
  struct stat it, here;
  if (named && *named == '/' && stat(named, &it) == 0 && stat(".", &here) == 0 &&
      it.st_dev == here.st_dev && it.st_ino == here.st_ino)
    return named;
  return getcwd(buffer, PATH_MAX) ? buffer : "";
}

static char *put(char *out, const char *text, size_t length) {
  return (char *)memmove(out, text, length) + length;
}

/* No name grows, so the text is rewritten in place. */
void lnt_restore_file_names(lnt_cubin *ptx, const lnt_nvrtc *nvrtc, const lnt_source *source) {
  char buffer[PATH_MAX], toolkit[PATH_MAX];
  const char *directory = working_directory(buffer);
  if (!lnt_nvrtc_include_folder(toolkit, nvrtc))
    *toolkit = '\0';

  char *out = ptx->data, *rest = ptx->data;
  for (char *line; (line = strstr(rest, "\n\t.file\t"));) {
    char *name = strchr(line, '"'), *end = name ? strchr(++name, '"') : NULL;
    if (!end)
      break;
    *end = '\0';
    const size_t in_toolkit = length_under(name, toolkit);
    const char *kept = name + (in_toolkit                      ? in_toolkit
                               : was_given_whole(name, source) ? 0
                                                               : length_under(name, directory));
    *end = '"';
    out = put(out, rest, (size_t)(name - rest));
    out = put(out, "<", in_toolkit > 0);
    out = put(out, kept, (size_t)(end - kept));
    out = put(out, ">", in_toolkit > 0);
    rest = end;
  }
  put(out, rest, (size_t)(lnt_cubin_log(ptx) - rest) + ptx->log_bytes + 1);
  ptx->image_bytes -= (size_t)(rest - out);
}
