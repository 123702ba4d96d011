/* An entry is a file named by the key's hash: a header, the key, the image and the log. It holds
 * the whole key, so two keys with one hash only evict each other. */
#include "runtime/cuda/cache.h"

#include "runtime/cache_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

typedef struct entry_header {
  char format[8];
  uint64_t key_bytes, image_bytes, log_bytes;
  uint64_t checksum; /* Of the image and the log. */
} entry_header;

static entry_header header_of(size_t key_bytes, const lnt_cubin *cubin) {
  return (entry_header){"lntcub1", key_bytes, cubin->image_bytes, cubin->log_bytes,
                        lnt_hash(cubin->data, cubin->image_bytes + cubin->log_bytes)};
}

/* Entries are code that will be run, so nobody else may be able to write them. */
static bool is_private(const struct stat *file) {
  return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

static bool name_entry(char out[PATH_MAX], const char *key, size_t key_bytes, bool make_folder) {
  char folder[PATH_MAX];
  struct stat status;
  if (!lnt_cache_path(folder, "cubins"))
    return false;
  if (make_folder)
    lnt_make_folders(folder);
  return stat(folder, &status) == 0 && is_private(&status) &&
         snprintf(out, PATH_MAX, "%s/%016" PRIx64, folder, lnt_hash(key, key_bytes)) < PATH_MAX;
}

/* Whether the header describes a file of this size. No sum may overflow: the sizes may be junk. */
static bool sizes_agree(const entry_header *header, size_t key_bytes, uint64_t file_bytes) {
  return header->key_bytes == key_bytes && header->image_bytes < file_bytes &&
         header->log_bytes < file_bytes &&
         header->image_bytes + header->log_bytes + key_bytes + sizeof *header == file_bytes;
}

static lnt_cubin *read_entry(int file, const char *key, size_t key_bytes) {
  struct stat status;
  entry_header header;
  if (fstat(file, &status) != 0 || !is_private(&status) ||
      read(file, &header, sizeof header) != sizeof header ||
      !sizes_agree(&header, key_bytes, (uint64_t)status.st_size))
    return NULL;

  char *stored_key = malloc(key_bytes);
  lnt_cubin *cubin = lnt_cubin_allocate(header.image_bytes, header.log_bytes);
  bool intact = false;
  if (stored_key && cubin) {
    const struct iovec parts[] = {{stored_key, key_bytes},
                                  {cubin->data, header.image_bytes + header.log_bytes}};
    if (readv(file, parts, 2) == status.st_size - (off_t)sizeof header) {
      const entry_header expected = header_of(key_bytes, cubin);
      intact =
          memcmp(stored_key, key, key_bytes) == 0 && memcmp(&header, &expected, sizeof header) == 0;
    }
  }
  free(stored_key);
  if (intact)
    return cubin;
  lnt_cubin_free(cubin);
  return NULL;
}

lnt_cubin *lnt_cache_load(const char *key, size_t key_bytes) {
  char path[PATH_MAX];
  const int file =
      name_entry(path, key, key_bytes, false) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0)
    return NULL;
  lnt_cubin *cubin = read_entry(file, key, key_bytes);
  close(file);
  return cubin;
}

void lnt_cache_store(const char *key, size_t key_bytes, const lnt_cubin *cubin) {
  char path[PATH_MAX], draft[PATH_MAX + 8];
  if (!name_entry(path, key, key_bytes, true))
    return;
  snprintf(draft, sizeof draft, "%s.XXXXXX", path);
  const int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0)
    return;

  /* There is no fsync: an entry torn by a power cut fails its checksum and is made again. */
  entry_header header = header_of(key_bytes, cubin);
  const size_t data_bytes = cubin->image_bytes + cubin->log_bytes;
  const struct iovec parts[] = {
      {&header, sizeof header}, {(void *)key, key_bytes}, {(void *)cubin->data, data_bytes}};
  const bool written = writev(file, parts, 3) == (ssize_t)(sizeof header + key_bytes + data_bytes);
  if (close(file) != 0 || !written || rename(draft, path) != 0)
    unlink(draft);
}
