/* The symbols of a cubin, which is an ELF file, read without the driver. */
#include "runtime/kernel/function.h"
#include "support/error.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

typedef struct image {
  const char *bytes;
  size_t size;
  Elf64_Ehdr header;
} image;

static bool holds(const image *file, uint64_t offset, uint64_t size) {
  return offset <= file->size && size <= file->size - offset;
}

static Elf64_Shdr section_at(const image *file, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, file->bytes + file->header.e_shoff + index * sizeof section, sizeof section);
  return section;
}

static bool read_header(image *file) {
  Elf64_Ehdr *header = &file->header;
  if (!holds(file, 0, sizeof *header))
    return false;
  memcpy(header, file->bytes, sizeof *header);
  return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
         header->e_machine == EM_CUDA && header->e_shentsize == sizeof(Elf64_Shdr) &&
         holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) &&
         holds(file, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize);
}

static bool defines(const image *file, const Elf64_Shdr *symbols, const char *name) {
  if (symbols->sh_link >= file->header.e_shnum)
    return false;
  const Elf64_Shdr names = section_at(file, symbols->sh_link);
  if (!holds(file, symbols->sh_offset, symbols->sh_size) ||
      !holds(file, names.sh_offset, names.sh_size))
    return false;

  const size_t name_bytes = strlen(name) + 1;
  for (size_t i = 0; i < symbols->sh_size / sizeof(Elf64_Sym); i++) {
    Elf64_Sym symbol;
    memcpy(&symbol, file->bytes + symbols->sh_offset + i * sizeof symbol, sizeof symbol);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
        symbol.st_name + name_bytes <= names.sh_size &&
        memcmp(file->bytes + names.sh_offset + symbol.st_name, name, name_bytes) == 0)
      return true;
  }
  return false;
}

lnt_status lnt_symbols_require(const void *cubin, size_t size, const char *name, lnt_error *err) {
  image file = {.bytes = cubin, .size = size};
  if (!read_header(&file))
    return LNT_FAIL(err, LNT_EINVALID, "kernel %s: the %zu bytes given are not a whole cubin", name,
                    size);
  for (size_t i = 0; i < file.header.e_shnum; i++) {
    const Elf64_Shdr section = section_at(&file, i);
    if (section.sh_type == SHT_SYMTAB && defines(&file, &section, name))
      return LNT_OK;
  }
  return LNT_FAIL(err, LNT_EINVALID,
                  "there is no kernel named %s: check the name, and declare it "
                  "extern \"C\" __global__",
                  name);
}
