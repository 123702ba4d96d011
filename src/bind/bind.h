/* What all bindings share: errors that blame the script, argument checks and classes. */
#ifndef LNT_BIND_BIND_H
#define LNT_BIND_BIND_H

#include "bind/guard.h"
#include "lunatile/status.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* The registry's key for why this state may write no files, if so. Scripts cannot change it. */
#define LNT_LUA_NO_FILES "lunatile.no_files"

/* Whether a chunk's name is that of one of Lunatile's own. */
bool lnt_lua_is_library_source(const char *source);

/* Fills in a frame's source and line, and gives whether it is of Lunatile's own Lua. */
bool lnt_lua_in_library(lua_State *L, lua_Debug *frame);

/* Finds the innermost frame that belongs to a script, if there is one. */
bool lnt_lua_find_script(lua_State *L, lua_Debug *frame);

/* Raises a string error placed at the nearest line outside Lunatile's own Lua. Use this rather
 * than luaL_error, which would blame the DSL when the DSL is the caller. */
_Noreturn void lnt_lua_raise(lua_State *L, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Scripts see errors as plain strings. So that Lunatile's Lua can tell an interruption or a lack of
 * memory from a refusal, this keeps the error on top of the stack as the latest with its status. */
void lnt_lua_note_error(lua_State *L, lnt_status status);

/* A message handler that notes an error from a debug hook as an interruption. */
int lnt_lua_note_hook(lua_State *L);

/* Raises the message, and notes it. */
_Noreturn void lnt_lua_fail(lua_State *L, lnt_status status, const char *message);

/* Raises err's message unless status is LNT_OK. */
static inline void lnt_lua_check(lua_State *L, lnt_status status, const lnt_error *err) {
  if (status != LNT_OK)
    lnt_lua_fail(L, status, err->message);
}

/* Runs a C call that takes `&err` last, and raises its error. */
#define LNT_LUA_CALL(L, function, ...)                                                             \
  do {                                                                                             \
    lnt_error lnt_failure;                                                                         \
    lnt_lua_check(L, function(__VA_ARGS__, &lnt_failure), &lnt_failure);                           \
  } while (0)

/* A short description of any value, left on the stack. */
const char *lnt_lua_describe(lua_State *L, int index);

/* Raises "WHAT must be EXPECTED, got ...", describing the value at index. */
_Noreturn void lnt_lua_expected(lua_State *L, int index, const char *what, const char *expected);

/* The integer at index. 2.0 is one; 2.5 and "2" are not. */
int64_t lnt_lua_integer(lua_State *L, int index, const char *what);

/* The same for an entry of the list at index, counting from 1. */
int64_t lnt_lua_integer_at(lua_State *L, int index, int position, const char *what);

/* The same for a field of the table at index, and for a boolean field, which is false if absent. */
int64_t lnt_lua_integer_field(lua_State *L, int index, const char *key, const char *what);
bool lnt_lua_flag_field(lua_State *L, int index, const char *key, const char *what);

/* The string at index, which holds no NUL. Numbers are not strings. */
const char *lnt_lua_string(lua_State *L, int index, const char *what);

/* Raises unless the value at index is a table whose keys are all in the NULL-ended list. */
void lnt_lua_keys(lua_State *L, int index, const char *what, const char *const *keys);

/* Each sets a field of the table on top of the stack. */
void lnt_lua_set_integer(lua_State *L, const char *key, int64_t value);
void lnt_lua_set_number(lua_State *L, const char *key, double value);
void lnt_lua_set_boolean(lua_State *L, const char *key, int value);
void lnt_lua_set_string(lua_State *L, const char *key, const char *value);
void lnt_lua_set_function(lua_State *L, const char *key, lua_CFunction value);

/* These push their values and give how many: a list, or nil and why. */
int lnt_lua_push_integers(lua_State *L, const int64_t *values, int count);
int lnt_lua_push_failure(lua_State *L, const char *why);

/* Pushes zeroed memory, which is given to `release` once, when it is closed or collected. */
void *lnt_lua_new_resource(lua_State *L, size_t bytes, void (*release)(void *memory));

/* Makes the metatable "lunatile.NAME" if need be, and adds the functions of either list that is not
 * NULL. Its __index is the table of methods, also stored as core.classes[NAME] so that the DSL can
 * add more. The core table is on top of the stack. */
void lnt_lua_class(lua_State *L, const char *name, const lnt_lua_function *methods,
                   const luaL_Reg *metamethods);

/* Each adds its functions and classes to the core table, which is on top of the stack. */
void lnt_lua_open_support(lua_State *L);
void lnt_lua_open_guard(lua_State *L);
void lnt_lua_open_captures(lua_State *L);
void lnt_lua_open_trace(lua_State *L);
void lnt_lua_open_algebra(lua_State *L);
void lnt_lua_open_scalar(lua_State *L);
void lnt_lua_open_operations(lua_State *L);
void lnt_lua_open_tma(lua_State *L);
void lnt_lua_open_device(lua_State *L);
void lnt_lua_open_stream(lua_State *L);
void lnt_lua_open_emulator(lua_State *L);
void lnt_lua_open_tensor(lua_State *L);
void lnt_lua_open_exchange(lua_State *L);
void lnt_lua_open_compiler(lua_State *L);
void lnt_lua_open_listing(lua_State *L);
void lnt_lua_open_store(lua_State *L);
void lnt_lua_open_draft(lua_State *L);
void lnt_lua_open_tensile(lua_State *L);
void lnt_lua_open_contraction(lua_State *L);
void lnt_lua_open_recall(lua_State *L);
void lnt_lua_open_reference(lua_State *L);
void lnt_lua_open_program(lua_State *L);
void lnt_lua_open_plan(lua_State *L);
void lnt_lua_open_kernel(lua_State *L);
void lnt_lua_open_lua_kernel(lua_State *L);
void lnt_lua_open_lua_function(lua_State *L);
void lnt_lua_open_sequence(lua_State *L);

#endif
