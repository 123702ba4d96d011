/* A kernel as the reader leaves it and the machine runs it. */
#ifndef LNT_PTX_KERNEL_H
#define LNT_PTX_KERNEL_H

#include "ptx/instruction.h"
#include "support/arena.h"

/* The registers that every kernel has. Nothing reads the sink, so as a guard it means none. */
enum {
  LNT_PTX_SINK,
  LNT_PTX_CARRY,
  LNT_PTX_FRAME, /* The local address of the running function's variables. */
  LNT_PTX_FIXED_REGISTERS
};

/* The special registers that do not change while a thread runs, as "a|b|c". */
extern const char lnt_ptx_specials[];

/* As on the hardware, a block's first KiB of shared memory is the system's. */
enum { LNT_PTX_FIRST_SHARED = 1024 };

/* An origin is a bit for a param or variable. An address that has this one may point anywhere. */
#define LNT_PTX_ANY_ORIGIN (UINT64_C(1) << 63)

/* Functions have addresses from here on. */
#define LNT_PTX_FIRST_FUNCTION UINT64_C(0x7f000000)

/* A region, a variable or a param. Outside global memory, its addresses are offsets. Dynamic shared
 * memory ends at LNT_PTX_OPEN_END, and so wherever the launch's does. */
typedef struct lnt_ptx_area {
  lnt_ptx_region region;
  int index; /* Among the launch's regions, or -1. */
  uint64_t origins;
  struct lnt_ptx_page *pages; /* Of its shadow in global memory; NULL if nothing can write it. */
  uint64_t first_page;
} lnt_ptx_area;
#define LNT_PTX_OPEN_END UINT32_MAX

/* A list, with the origins of them all. */
typedef struct lnt_ptx_areas {
  lnt_ptx_area *at;
  uint32_t count, capacity;
  uint64_t origins;
} lnt_ptx_areas;

/* The params of a function, or the arguments of a call, as parts of a frame. Results come first. */
typedef struct lnt_ptx_signature {
  int results, count;
  struct lnt_ptx_part {
    uint32_t offset, bytes;
  } * parts;
} lnt_ptx_signature;

typedef struct lnt_ptx_function {
  uint32_t first, end;                   /* Instructions. */
  uint32_t first_register, end_register; /* Those that no other function has. */
  uint32_t frame_bytes;
  lnt_ptx_signature signature;
  lnt_ptx_handler *built_in; /* In place of all that, for one that the system supplies. */
} lnt_ptx_function;

typedef struct lnt_ptx_constant {
  uint64_t value, origin;
  uint32_t number;
  bool is_shared;  /* An address, to which each block adds its rank. */
  uint8_t special; /* Which of those it is, from 1. Its value is then its axis. */
} lnt_ptx_constant;

typedef struct lnt_ptx_source_line {
  const char *file;
  bool is_library;
  int line;
  int caller; /* The place that it was inlined at, which is an earlier one, or -1. */
} lnt_ptx_source_line;

/* A growing array. */
#define LNT_PTX_LIST(type)                                                                         \
  struct {                                                                                         \
    type *at;                                                                                      \
    uint32_t count, capacity;                                                                      \
  }

struct lnt_ptx_kernel {
  lnt_ptx_facts facts;
  lnt_arena arena;
  LNT_PTX_LIST(lnt_ptx_instruction) code;
  LNT_PTX_LIST(lnt_ptx_function) functions; /* The kernel's own is first. */
  LNT_PTX_LIST(lnt_ptx_constant) constants;
  lnt_ptx_areas parameters, shared, globals;
  LNT_PTX_LIST(lnt_ptx_source_line) places;
  uint32_t register_count, most_operands;
  uint32_t parameter_bytes, dynamic_shared_address;
  uint32_t stack_bytes; /* For each thread. */
  unsigned uses;
};

static inline unsigned char *lnt_ptx_host_address(uint64_t address) {
  return (unsigned char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
