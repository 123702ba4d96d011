/* Declarations of params and variables, and the memory that they get. */
#include "ptx/reader/reader.h"

#include <stdlib.h>
#include <string.h>

/* The first four are the hardware's. */
enum {
  MAX_PARAMETER_BYTES = 32764,
  MAX_STATIC_SHARED_BYTES = 48 << 10,
  MAX_SPECIFIC_SHARED_BYTES = 227 << 10, /* For a target that ends in a. */
  MAX_FRAME_BYTES = 512 << 10,
  MAX_GLOBAL_BYTES = 1 << 30,
  MAX_MANGLED = 4096,
  MAX_ALIGN = 1 << 14,
  FRAME_ALIGN = 16
};

typedef struct declaration {
  lnt_ptx_token name;
  lnt_ptx_type type;
  bool is_constant;
  uint32_t align;
  uint64_t bytes; /* 0 for an array of no stated size. */
} declaration;

static uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

/* Reads from after the state space up to any initial value. */
static declaration read_declaration(lnt_ptx_reader *r) {
  declaration found = {.bytes = 1};
  bool is_pointer = false; /* An alignment after .ptr is that of what it points to. */
  while (r->token.kind == LNT_PTX_WORD && r->token.text[0] == '.') {
    const lnt_ptx_token word = lnt_ptx_take(r);
    const lnt_ptx_type type = lnt_ptx_type_named(word.text + 1, word.length - 1);
    if (lnt_ptx_spells(word, ".align")) {
      const uint32_t align = lnt_ptx_read_count(r, MAX_ALIGN, "an alignment");
      if (align & (align - 1))
        lnt_ptx_refuse(r, LNT_EPARSE, "an alignment of %u is no power of two", align);
      found.align = is_pointer ? found.align : align;
    } else if (lnt_ptx_bits(type) >= 8) {
      found.type = type;
    } else if (lnt_ptx_spells(word, ".ptr")) {
      is_pointer = true;
    } else if (!is_pointer) {
      lnt_ptx_not_emulated(r, word, "is a kind of variable that the emulator lacks");
    }
  }
  if (found.type == LNT_PTX_NO_TYPE)
    lnt_ptx_expected(r, "a type");
  found.name = lnt_ptx_take_name(r);
  found.bytes = (uint64_t)lnt_ptx_bits(found.type) / 8;
  found.align = found.align ? found.align : (uint32_t)found.bytes;
  while (lnt_ptx_accept(r, "[")) {
    const uint32_t most = MAX_GLOBAL_BYTES / (found.bytes ? found.bytes : 1);
    found.bytes *= lnt_ptx_spells(r->token, "]") ? 0 : lnt_ptx_read_count(r, most, "an extent");
    lnt_ptx_expect(r, "]");
  }
  return found;
}

/* Takes the declaration's bytes from *top on, and gives their offset. */
static uint32_t reserve(lnt_ptx_reader *r, uint32_t *top, declaration declared, uint32_t most,
                        const char *what) {
  const uint64_t offset = round_up(*top, declared.align);
  if (offset + declared.bytes > most)
    lnt_ptx_refuse(r, LNT_ELIMIT, "with %.*s, %s", LNT_PTX_SHOW(declared.name), what);
  *top = (uint32_t)(offset + declared.bytes);
  return (uint32_t)offset;
}

/* The identifier that ends a mangled name, such as the tile of _ZZ6kernelE4tile. An E may follow
 * it, or a number that tells twins apart. */
static const char *plain_name(lnt_ptx_reader *r, lnt_ptx_token token) {
  char *whole = lnt_ptx_keep_text(r, token.text, token.length);
  const size_t length =
      strncmp(whole, "_Z", 2) == 0 && token.length < MAX_MANGLED ? token.length : 0;
  for (size_t i = length; i-- > 0;) {
    char *name = whole + i;
    const size_t stated = *name >= '1' && *name <= '9' ? strtoul(name, &name, 10) : 0;
    if (stated == 0 || stated > strlen(name))
      continue;
    const char *rest = name + stated;
    if (!rest[*rest == '_' ? strspn(rest, "_0123456789") : *rest == 'E']) {
      name[stated] = '\0';
      return name;
    }
  }
  return whole;
}

/* Adds an area, and gives the register that holds its address. Only one that is `traced` has an
 * origin. */
static uint32_t add_area(lnt_ptx_reader *r, lnt_ptx_areas *areas, declaration declared,
                         uint64_t address, bool traced) {
  const uint64_t origin = !traced           ? 0
                          : r->origins < 63 ? UINT64_C(1) << r->origins++
                                            : LNT_PTX_ANY_ORIGIN;
  const lnt_ptx_region region = {.name = plain_name(r, declared.name),
                                 .begin = address,
                                 .end = address + declared.bytes,
                                 .element_bytes = 1,
                                 .writable = !declared.is_constant};
  *LNT_PTX_APPEND(r, *areas) = (lnt_ptx_area){.region = region, .index = -1, .origins = origin};
  areas->origins |= origin;
  const uint32_t number = lnt_ptx_new_constant(r, address, origin);
  r->kernel->constants.at[r->kernel->constants.count - 1].is_shared = areas == &r->kernel->shared;
  return number;
}

void lnt_ptx_declare_parameter(lnt_ptx_reader *r) {
  const declaration declared = read_declaration(r);
  const uint32_t offset = reserve(r, &r->kernel->parameter_bytes, declared, MAX_PARAMETER_BYTES,
                                  "the kernel's parameters pass 32764 bytes");
  const bool may_point =
      declared.bytes == sizeof(uint64_t) || declared.bytes == sizeof(lnt_ptx_tensor_map);
  const uint32_t address = add_area(r, &r->kernel->parameters, declared, offset, may_point);
  lnt_ptx_declare(r, declared.name, LNT_PTX_ADDRESS_NAME)->value = address;
}

struct lnt_ptx_part lnt_ptx_declare_in_frame(lnt_ptx_reader *r) {
  const declaration declared = read_declaration(r);
  const uint32_t offset =
      reserve(r, &r->frame_top, declared, MAX_FRAME_BYTES, "local memory passes 512 KiB");
  if (r->frame_top > r->frame_bytes)
    r->frame_bytes = (uint32_t)round_up(r->frame_top, FRAME_ALIGN);
  lnt_ptx_name *name = lnt_ptx_declare(r, declared.name, LNT_PTX_FRAME_NAME);
  name->value = offset;
  name->size = (uint32_t)declared.bytes;
  return (struct lnt_ptx_part){name->value, name->size};
}

void lnt_ptx_declare_variable(lnt_ptx_reader *r) {
  const lnt_ptx_token space = lnt_ptx_take(r);
  while (r->token.kind == LNT_PTX_NUMBER || (r->token.length > 0 && strchr(".()", *r->token.text)))
    lnt_ptx_take(r);
  lnt_ptx_declare(r, lnt_ptx_take_name(r), LNT_PTX_VARIABLE_NAME)->declaration = space;
  lnt_ptx_skip_past(r, ";");
}

/* Arrays of no stated size all start where the others end, which is known only at the last. */
static uint32_t place_shared(lnt_ptx_reader *r, declaration declared) {
  const uint32_t most = r->specific ? MAX_SPECIFIC_SHARED_BYTES : MAX_STATIC_SHARED_BYTES;
  if (declared.bytes > 0) {
    const uint32_t address = reserve(r, &r->shared_top, declared, LNT_PTX_FIRST_SHARED + most,
                                     "static shared memory passes the target's limit");
    return add_area(r, &r->kernel->shared, declared, address, true);
  }
  r->dynamic_align = declared.align > r->dynamic_align ? declared.align : r->dynamic_align;
  declared.bytes = LNT_PTX_OPEN_END;
  if (!r->dynamic_register)
    r->dynamic_register = add_area(r, &r->kernel->shared, declared, 0, true);
  return r->dynamic_register;
}

uint32_t lnt_ptx_reserved_shared(lnt_ptx_reader *r, lnt_ptx_token name) {
  const uint32_t half = LNT_PTX_FIRST_SHARED / 2;
  if (!r->reserved_register)
    r->reserved_register =
        add_area(r, &r->kernel->shared, (declaration){.name = name, .bytes = half}, half, true);
  return r->reserved_register;
}

void lnt_ptx_place_dynamic_shared(lnt_ptx_reader *r) {
  lnt_ptx_kernel *kernel = r->kernel;
  const uint32_t address = (uint32_t)round_up(r->shared_top, r->dynamic_align);
  kernel->dynamic_shared_address = address;
  kernel->facts.static_shared_bytes = (int)address - LNT_PTX_FIRST_SHARED;
  for (uint32_t i = 0; i < kernel->shared.count; i++)
    if (kernel->shared.at[i].region.end == LNT_PTX_OPEN_END)
      kernel->shared.at[i].region.begin = address;
  for (uint32_t i = 0; i < kernel->constants.count; i++)
    if (kernel->constants.at[i].number == r->dynamic_register)
      kernel->constants.at[i].value = address;
}

static uint32_t place_global(lnt_ptx_reader *r, declaration declared) {
  r->global_bytes += declared.bytes + declared.align;
  if (r->global_bytes > MAX_GLOBAL_BYTES)
    lnt_ptx_refuse(r, LNT_ELIMIT, "with %.*s, global variables pass 1 GiB",
                   LNT_PTX_SHOW(declared.name));
  const void *memory = lnt_ptx_keep(r, &r->kernel->arena, NULL, declared.bytes + declared.align);
  *LNT_PTX_APPEND(r, r->initial_values) = (lnt_ptx_initial_value){r->token, declared.type};
  return add_area(r, &r->kernel->globals, declared, round_up((uintptr_t)memory, declared.align),
                  true);
}

uint32_t lnt_ptx_function_of(lnt_ptx_reader *r, lnt_ptx_name *name) {
  if (!name->value) {
    *LNT_PTX_APPEND(r, r->wanted) = (uint32_t)(name - r->names.at);
    LNT_PTX_APPEND(r, r->kernel->functions);
    name->value = r->wanted.count;
  }
  return name->value - 1;
}

uint32_t lnt_ptx_address_of(lnt_ptx_reader *r, lnt_ptx_name *name) {
  if (name->sort == LNT_PTX_FUNCTION_NAME)
    return lnt_ptx_literal_register(r, LNT_PTX_FIRST_FUNCTION + lnt_ptx_function_of(r, name));
  if (name->sort == LNT_PTX_VARIABLE_NAME) {
    const lnt_ptx_token resume = r->token;
    r->token = name->declaration;
    const lnt_ptx_token space = lnt_ptx_take(r);
    declaration declared = read_declaration(r);
    declared.is_constant = lnt_ptx_spells(space, ".const");
    name->value = (lnt_ptx_spells(space, ".shared") ? place_shared : place_global)(r, declared);
    name->size = r->kernel->constants.count - 1;
    name->sort = LNT_PTX_ADDRESS_NAME;
    r->token = resume;
  }
  if (name->sort != LNT_PTX_ADDRESS_NAME)
    lnt_ptx_refuse(r, LNT_EPARSE, "%.*s has no address", LNT_PTX_SHOW(name->token));
  return name->value;
}

/* A number, or the address of a function or of a variable, or one byte of that as 0xFF00(name). */
static uint64_t read_initial_value(lnt_ptx_reader *r, lnt_ptx_type type) {
  if (r->token.kind != LNT_PTX_WORD) {
    const uint64_t value = lnt_ptx_read_literal(r, type);
    if (!value || !lnt_ptx_accept(r, "("))
      return value;
    lnt_ptx_nest(r);
    const uint64_t address = read_initial_value(r, LNT_PTX_U64);
    lnt_ptx_unnest(r);
    lnt_ptx_expect(r, ")");
    return (address & value) >> __builtin_ctzll(value);
  }
  const bool is_generic = lnt_ptx_accept(r, "generic") && lnt_ptx_accept(r, "(");
  lnt_ptx_name *name = lnt_ptx_find(r, r->token);
  if (!name)
    lnt_ptx_expected(r, "a variable or a function");
  lnt_ptx_take(r);
  if (is_generic)
    lnt_ptx_expect(r, ")");
  const uint64_t offset = lnt_ptx_accept(r, "+") ? lnt_ptx_read_literal(r, LNT_PTX_U64) : 0;
  if (name->sort == LNT_PTX_FUNCTION_NAME)
    return LNT_PTX_FIRST_FUNCTION + lnt_ptx_function_of(r, name);
  lnt_ptx_address_of(r, name);
  return r->kernel->constants.at[name->size].value + offset;
}

void lnt_ptx_fill_global(lnt_ptx_reader *r, uint32_t index) {
  const lnt_ptx_region variable = r->kernel->globals.at[index].region;
  const lnt_ptx_type type = r->initial_values.at[index].type;
  const size_t width = (size_t)lnt_ptx_bits(type) / 8;
  r->token = r->initial_values.at[index].token;
  if (!lnt_ptx_accept(r, "="))
    return;
  for (uintptr_t at = variable.begin; !lnt_ptx_spells(r->token, ";");) {
    if (lnt_ptx_accept(r, "{") || lnt_ptx_accept(r, "}") || lnt_ptx_accept(r, ","))
      continue;
    const uint64_t value = read_initial_value(r, type);
    if (at >= variable.end)
      lnt_ptx_refuse(r, LNT_EPARSE, "%s has too many initial values", variable.name);
    memcpy(lnt_ptx_host_address(at), &value, width);
    at += width;
  }
}
