/* An entry is a file named by the key's hash: a header, the key, the image and the log. It holds
 * the whole key, so two keys with one hash only evict each other. Its modification time is that of
 * its last use. */
#include "runtime/compiler/cache.h"

#include "support/arena.h"
#include "support/cache_folder.h"
#include "support/error.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Each store lists the folder, and MOST_ENTRIES keeps that quicker than a compilation. */
enum { DEFAULT_MIB = 1024, MOST_ENTRIES = 8192 };

/* A draft has its entry's name, a dot and six more characters. */
enum { NAME_LENGTH = 16, DRAFT_LENGTH = NAME_LENGTH + 7 };

typedef struct entry_header {
  char format[8];
  uint64_t key_bytes, image_bytes, log_bytes;
  uint64_t checksum; /* Of the image and the log. */
} entry_header;

/* As lnt_hash, but a word at a time: a kernel's key and image are over 100 KB. */
static uint64_t digest(const char *bytes, size_t count) {
  uint64_t state = lnt_hash(bytes, count % sizeof state), word;
  for (size_t at = count % sizeof word; at < count; at += sizeof word) {
    memcpy(&word, bytes + at, sizeof word);
    state = (state ^ state >> 32 ^ word) * 0x9e3779b97f4a7c15;
  }
  return state;
}

static entry_header header_of(size_t key_bytes, const lnt_cubin *cubin) {
  return (entry_header){"lntcub1", key_bytes, cubin->image_bytes, cubin->log_bytes,
                        digest(cubin->data, cubin->image_bytes + cubin->log_bytes)};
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
         snprintf(out, PATH_MAX, "%s/%016" PRIx64, folder, digest(key, key_bytes)) < PATH_MAX;
}

/* Whether the header describes a file of this size. No sum may overflow: the sizes may be junk. */
static bool sizes_agree(const entry_header *header, size_t key_bytes, uint64_t file_bytes) {
  return header->key_bytes == key_bytes && header->image_bytes < file_bytes &&
         header->log_bytes < file_bytes &&
         header->image_bytes + header->log_bytes + key_bytes + sizeof *header == file_bytes;
}

static lnt_status read_entry(lnt_cubin **out, int file, const char *key, size_t key_bytes,
                             lnt_error *err) {
  struct stat status;
  entry_header header;
  if (fstat(file, &status) != 0 || !is_private(&status) ||
      read(file, &header, sizeof header) != sizeof header ||
      !sizes_agree(&header, key_bytes, (uint64_t)status.st_size))
    return LNT_OK;

  /* The stored key is read into room after the log's NUL. */
  lnt_cubin *cubin = lnt_cubin_allocate(header.image_bytes, header.log_bytes + key_bytes);
  if (!cubin)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a cached cubin");
  cubin->log_bytes = header.log_bytes;
  const size_t data_bytes = header.image_bytes + header.log_bytes;
  const struct iovec parts[] = {{cubin->data + data_bytes + 1, key_bytes},
                                {cubin->data, data_bytes}};
  const bool is_whole = readv(file, parts, 2) == status.st_size - (off_t)sizeof header;
  const entry_header expected = header_of(key_bytes, cubin);
  if (is_whole && memcmp(parts[0].iov_base, key, key_bytes) == 0 &&
      memcmp(&header, &expected, sizeof header) == 0) {
    futimens(file, NULL);
    cubin->was_cached = true;
    *out = cubin;
  } else {
    lnt_cubin_free(cubin);
  }
  return LNT_OK;
}

lnt_status lnt_cache_load(lnt_cubin **out, const char *key, size_t key_bytes, lnt_error *err) {
  char path[PATH_MAX];
  const int file =
      name_entry(path, key, key_bytes, false) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0)
    return LNT_OK;
  const lnt_status status = read_entry(out, file, key, key_bytes, err);
  close(file);
  return status;
}

lnt_status lnt_cache_capacity(uint64_t *out, lnt_error *err) {
  const char *text = getenv("LUNATILE_CACHE_MIB");
  const size_t length = text ? strlen(text) : 0;
  if (length > 9 || (length > 0 && strspn(text, "0123456789") != length))
    return LNT_FAIL(err, LNT_EINVALID,
                    "LUNATILE_CACHE_MIB must be a whole number of at most 9 digits, not \"%.40s\"",
                    text);
  *out = (length > 0 ? strtoull(text, NULL, 10) : DEFAULT_MIB) << 20;
  return LNT_OK;
}

typedef struct listed_entry {
  char name[DRAFT_LENGTH + 1];
  struct timespec used;
  uint64_t bytes;
} listed_entry;

/* Drafts count, since a process that is killed leaves one behind. Other files are not ours. */
static int is_entry_or_draft(const struct dirent *file) {
  const char *name = file->d_name;
  return strspn(name, "0123456789abcdef") == NAME_LENGTH &&
         (!name[NAME_LENGTH] || (name[NAME_LENGTH] == '.' && strlen(name) == DRAFT_LENGTH));
}

static int latest_first(const void *a, const void *b) {
  const struct timespec x = ((const listed_entry *)a)->used, y = ((const listed_entry *)b)->used;
  return x.tv_sec != y.tv_sec ? (x.tv_sec < y.tv_sec) - (x.tv_sec > y.tv_sec)
                              : (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

/* If memory runs out, the list is short, and a later store removes what this one could not. */
static size_t list_entries(listed_entry **out, DIR *folder) {
  size_t count = 0;
  for (const struct dirent *file; (file = readdir(folder));) {
    struct stat status;
    if (!is_entry_or_draft(file) || fstatat(dirfd(folder), file->d_name, &status, 0) != 0)
      continue;
    listed_entry *entries = lnt_list_grow(*out, count, sizeof *entries);
    if (!entries)
      break;
    *out = entries;
    listed_entry *entry = &entries[count++];
    *entry = (listed_entry){.used = status.st_mtim, .bytes = (uint64_t)status.st_size};
    memcpy(entry->name, file->d_name, strlen(file->d_name));
  }
  return count;
}

/* Needs no lock: a reader keeps a file that it has open, and a missing entry is made again. */
static void evict(const char *path, uint64_t capacity) {
  DIR *folder = opendir(path);
  if (!folder)
    return;
  listed_entry *entries = NULL;
  const size_t count = list_entries(&entries, folder);
  if (count > 0)
    qsort(entries, count, sizeof *entries, latest_first);
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    bytes += entries[i].bytes;
    if (bytes > capacity || i >= MOST_ENTRIES)
      unlinkat(dirfd(folder), entries[i].name, 0);
  }
  free(entries);
  closedir(folder);
}

static void write_entry(const char *path, const char *key, size_t key_bytes,
                        const lnt_cubin *cubin) {
  char draft[PATH_MAX + 8];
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

void lnt_cache_store(const char *key, size_t key_bytes, const lnt_cubin *cubin, uint64_t capacity) {
  char path[PATH_MAX];
  if (!name_entry(path, key, key_bytes, true))
    return;
  /* Writing past the limit on a file's size could raise SIGXFSZ in the host. */
  const uint64_t bytes = sizeof(entry_header) + key_bytes + cubin->image_bytes + cubin->log_bytes;
  struct rlimit file_size;
  if (bytes <= capacity && getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes <= file_size.rlim_cur)
    write_entry(path, key, key_bytes, cubin);
  *strrchr(path, '/') = '\0';
  evict(path, capacity);
}
