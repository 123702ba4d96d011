/* What the parts of the reader share. A refusal jumps back to lnt_ptx_load, which frees all. */
#ifndef LNT_PTX_READER_READER_H
#define LNT_PTX_READER_READER_H

#include "ptx/kernel.h"
#include "ptx/map.h"

#include <setjmp.h>

typedef struct lnt_ptx_token {
  enum { LNT_PTX_END, LNT_PTX_WORD, LNT_PTX_NUMBER, LNT_PTX_STRING, LNT_PTX_MARK } kind;
  int line;
  const char *text;
  size_t length;
} lnt_ptx_token;

/* For a token in a message's "%.*s". */
#define LNT_PTX_SHOW(token) (int)((token).length < 120 ? (token).length : 120), (token).text

typedef enum lnt_ptx_sort {
  LNT_PTX_REGISTER_NAME, /* `value` is its number. */
  LNT_PTX_RANGE_NAME,    /* The first of `size` registers. */
  LNT_PTX_FRAME_NAME,    /* The offset of `size` bytes. */
  LNT_PTX_ADDRESS_NAME,  /* The register that holds it; for a variable, constant `size`. */
  LNT_PTX_LABEL_NAME,    /* The instruction. */
  LNT_PTX_TARGETS_NAME,
  LNT_PTX_VARIABLE_NAME, /* One that nothing has used yet. */
  LNT_PTX_FUNCTION_NAME, /* Its index among the kernel's functions, from 1, or 0 if unused. */
  LNT_PTX_KERNEL_NAME
} lnt_ptx_sort;

typedef struct lnt_ptx_name {
  lnt_ptx_sort sort;
  uint32_t value, size;
  bool is_predicate;
  lnt_ptx_token token;
  lnt_ptx_token declaration;  /* Where to read on when it is needed. */
  uint32_t *latest, shadowed; /* Where its map says which name is so spelled, and the one before. */
} lnt_ptx_name;

typedef struct lnt_ptx_jump {
  lnt_ptx_token label;
  uint32_t instruction;
} lnt_ptx_jump;

typedef struct lnt_ptx_initial_value {
  lnt_ptx_token token; /* The = or the ; after the declaration. */
  lnt_ptx_type type;
} lnt_ptx_initial_value;

/* An opcode with its modifiers, and what the table says of it. */
typedef struct lnt_ptx_spelling {
  const lnt_ptx_row *row;
  lnt_ptx_instruction start;
} lnt_ptx_spelling;

enum { LNT_PTX_MAX_NESTING = 64 };

typedef struct lnt_ptx_reader {
  lnt_ptx_kernel *kernel;
  lnt_ptx_is_library *is_library;
  const char *end;
  lnt_ptx_token token; /* The next. */
  int capability;
  bool specific;

  LNT_PTX_LIST(lnt_ptx_name) names;
  lnt_ptx_map plain_names, ranges; /* To a name, from 1. Those of one hide none of the other. */
  LNT_PTX_LIST(uint32_t) wanted;   /* The name of each of the kernel's functions. */
  LNT_PTX_LIST(lnt_ptx_initial_value) initial_values; /* Of each of its globals. */
  LNT_PTX_LIST(lnt_ptx_jump) jumps;
  lnt_ptx_map literals, specials, spellings, files, places, latest_places;

  uint32_t frame_top, frame_bytes; /* Of the function being read. */
  int place;                       /* Of its latest .loc, or -1. */
  uint32_t shared_top, dynamic_align, dynamic_register, reserved_register;
  uint64_t global_bytes;
  int origins, nesting;

  lnt_arena arena; /* For what the kernel does not keep. */
  lnt_error error;
  jmp_buf refusal;
} lnt_ptx_reader;

/* ---- tokens.c ---- */

_Noreturn void lnt_ptx_refuse(lnt_ptx_reader *r, lnt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void lnt_ptx_expected(lnt_ptx_reader *r, const char *what);

bool lnt_ptx_spells(lnt_ptx_token token, const char *text);
lnt_ptx_token lnt_ptx_take(lnt_ptx_reader *r);
bool lnt_ptx_accept(lnt_ptx_reader *r, const char *text);
void lnt_ptx_expect(lnt_ptx_reader *r, const char *text);
lnt_ptx_token lnt_ptx_take_name(lnt_ptx_reader *r);

/* Passes the next `last` that is outside any braces. */
void lnt_ptx_skip_past(lnt_ptx_reader *r, const char *last);

/* A constant expression. A floating-point literal gives the bits that it has in `type`. */
uint64_t lnt_ptx_read_literal(lnt_ptx_reader *r, lnt_ptx_type type);
uint32_t lnt_ptx_read_count(lnt_ptx_reader *r, uint32_t most, const char *what);

/* Brackets what may recurse. */
void lnt_ptx_nest(lnt_ptx_reader *r);
static inline void lnt_ptx_unnest(lnt_ptx_reader *r) { r->nesting--; }

/* ---- names.c ---- */

/* Zeros, or a copy of `source`. */
void *lnt_ptx_keep(lnt_ptx_reader *r, lnt_arena *arena, const void *source, size_t bytes);
char *lnt_ptx_keep_text(lnt_ptx_reader *r, const char *text, size_t length);

/* Appends zeros to a list, and gives their address. */
void *lnt_ptx_grow(lnt_ptx_reader *r, void *at, uint32_t *count, uint32_t *capacity, size_t size);
#define LNT_PTX_APPEND(r, list)                                                                    \
  ((__typeof__((list).at))lnt_ptx_grow(r, &(list).at, &(list).count, &(list).capacity,             \
                                       sizeof *(list).at))

/* What a key maps to: zeros if it is new. */
void *lnt_ptx_value_of(lnt_ptx_reader *r, lnt_ptx_map *map, const void *key, size_t length,
                       size_t bytes);

/* The result lasts until the next declaration. Finding gives the innermost, or NULL. */
lnt_ptx_name *lnt_ptx_declare(lnt_ptx_reader *r, lnt_ptx_token token, lnt_ptx_sort sort);
lnt_ptx_name *lnt_ptx_find(lnt_ptx_reader *r, lnt_ptx_token token);
void lnt_ptx_forget(lnt_ptx_reader *r, uint32_t names_to_keep);

/* The register of that name, declared alone or in a range; LNT_PTX_SINK if there is none. */
uint32_t lnt_ptx_find_register(lnt_ptx_reader *r, lnt_ptx_token token, bool *is_predicate);

uint32_t lnt_ptx_new_registers(lnt_ptx_reader *r, uint32_t count);
uint32_t lnt_ptx_new_constant(lnt_ptx_reader *r, uint64_t value, uint64_t origin);
uint32_t lnt_ptx_literal_register(lnt_ptx_reader *r, uint64_t value);

/* ---- spelling.c ---- */

/* Which of "a|b|c" the token is, from 1; or 0. */
int lnt_ptx_position(lnt_ptx_token token, const char *group);

/* LNT_PTX_NO_TYPE if the text names none. */
lnt_ptx_type lnt_ptx_type_named(const char *text, size_t length);

/* Refuses one that no row has. */
const lnt_ptx_spelling *lnt_ptx_spelling_of(lnt_ptx_reader *r, lnt_ptx_token opcode);
_Noreturn void lnt_ptx_not_emulated(lnt_ptx_reader *r, lnt_ptx_token what, const char *why);

/* ---- variables.c ---- */

/* Each reads a declaration, and declares its name. */
void lnt_ptx_declare_parameter(lnt_ptx_reader *r);
struct lnt_ptx_part lnt_ptx_declare_in_frame(lnt_ptx_reader *r);

/* Notes a variable in shared, global or constant memory, whose state space is the next token. It
 * takes up memory only once lnt_ptx_address_of has been asked for it. */
void lnt_ptx_declare_variable(lnt_ptx_reader *r);

/* The register that holds the address of a param, a variable or a function. */
uint32_t lnt_ptx_address_of(lnt_ptx_reader *r, lnt_ptx_name *name);
uint32_t lnt_ptx_function_of(lnt_ptx_reader *r, lnt_ptx_name *name);

/* The same for the part of the system's shared memory in which cooperative groups work. */
uint32_t lnt_ptx_reserved_shared(lnt_ptx_reader *r, lnt_ptx_token name);

void lnt_ptx_fill_global(lnt_ptx_reader *r, uint32_t index);
void lnt_ptx_place_dynamic_shared(lnt_ptx_reader *r);

/* ---- statements.c ---- */

void lnt_ptx_read_statement(lnt_ptx_reader *r);

/* Appends the ret that the end of a function stands for. */
void lnt_ptx_end_function(lnt_ptx_reader *r);

/* ---- places.c ---- */

void lnt_ptx_read_file(lnt_ptx_reader *r);
void lnt_ptx_read_location(lnt_ptx_reader *r);
int lnt_ptx_current_place(lnt_ptx_reader *r);

/* ---- ranks.c and registers.c ---- */

/* Orders instructions so that lanes which parted meet again, if the lowest always runs first. */
void lnt_ptx_rank(lnt_ptx_reader *r);

/* After that: sets each instruction's origins, `watched` and `aliased`, and renumbers the
 * registers. */
void lnt_ptx_settle_registers(lnt_ptx_reader *r);

#endif
