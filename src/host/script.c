/* Running scripts in a context, and calling their functions. */
#include "lunatile/context.h"

#include "bind/plan.h"
#include "bind/value.h"
#include "support/error.h"

#include <string.h>

/* The registry's key for the table that a script last returned. */
#define EXPORTS "lunatile.exports"

enum { MAX_VALUES = 250 };

typedef struct script {
  const char *text; /* NULL for a file. */
  const char *name;
  bool unreadable;
} script;

static int run_script(lua_State *L) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  script *given = lua_touserdata(L, 1);
  const char *text = given->text;
  if (text && strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
    text += strlen(byte_order_mark);
  const int outcome =
      text ? luaL_loadbufferx(L, text, strlen(text), lua_pushfstring(L, "=%s", given->name), "t")
           : luaL_loadfilex(L, given->name, "t");
  given->unreadable = outcome == LUA_ERRFILE;
  if (outcome != LUA_OK)
    return lua_error(L);
  lua_call(L, 0, 1);
  if (lua_istable(L, -1))
    lua_setfield(L, LUA_REGISTRYINDEX, EXPORTS);
  return 0;
}

lnt_status lnt_context_run(lnt_context *context, const char *text, const char *name,
                           lnt_error *err) {
  if (!text)
    return LNT_FAIL(err, LNT_EINVALID, "the script's text is a null pointer");
  script given = {.text = text, .name = name ? name : "script"};
  return lnt_context_enter(context, run_script, &given, err);
}

lnt_status lnt_context_run_file(lnt_context *context, const char *path, lnt_error *err) {
  if (!path)
    return LNT_FAIL(err, LNT_EINVALID, "the script's path is a null pointer");
  script given = {.name = path};
  const lnt_status status = lnt_context_enter(context, run_script, &given, err);
  return given.unreadable ? LNT_FAIL(err, LNT_EFILE, "%s", err ? err->message : "") : status;
}

typedef struct call {
  const char *function;
  const lnt_value *arguments;
  int argument_count, result_count;
  bool wants_plan;
  lnt_value results[MAX_VALUES];
} call;

static void push_function(lua_State *L, const char *name) {
  const bool exported = lua_getfield(L, LUA_REGISTRYINDEX, EXPORTS) == LUA_TTABLE &&
                        lua_getfield(L, -1, name) != LUA_TNIL;
  if (!exported && lua_getglobal(L, name) == LUA_TNIL)
    lnt_lua_raise(L, "no script has defined the function %s", name);
  if (!lua_isfunction(L, -1))
    lnt_lua_expected(L, -1, name, "a function");
}

static int call_function(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  push_function(L, c->function);
  for (int i = 0; i < c->argument_count; i++)
    lnt_lua_push_host_value(L, &c->arguments[i]);
  luaL_checkstack(L, c->result_count + 1, "the results");
  lua_call(L, c->argument_count, c->result_count);

  const int first = lua_gettop(L) - c->result_count + 1;
  const char *what = lua_pushfstring(L, "what %s returns", c->function);
  if (c->wants_plan)
    lnt_lua_plan(L, first, what);
  for (int i = 0; i < c->result_count; i++)
    lnt_lua_read_host_value(L, first + i, what, &c->results[i]);
  return 0;
}

static lnt_status check_list(const void *list, int count, const char *what, lnt_error *err) {
  if (count < 0 || count > MAX_VALUES)
    return LNT_FAIL(err, LNT_ELIMIT, "a call has from 0 to %d %s, not %d", MAX_VALUES, what, count);
  if (count > 0 && !list)
    return LNT_FAIL(err, LNT_EINVALID, "the call counts %d %s, but lists none", count, what);
  return LNT_OK;
}

static lnt_status make_call(lnt_value *results, lnt_context *context, call *c, lnt_error *err) {
  if (!c->function)
    return LNT_FAIL(err, LNT_EINVALID, "the function's name is a null pointer");
  LNT_TRY(check_list(c->arguments, c->argument_count, "arguments", err));
  LNT_TRY(check_list(results, c->result_count, "results", err));
  const lnt_status status = lnt_context_enter(context, call_function, c, err);
  for (int i = 0; i < c->result_count; i++)
    if (status == LNT_OK)
      results[i] = c->results[i];
    else
      lnt_value_release(&c->results[i]);
  return status;
}

lnt_status lnt_context_call(lnt_value *results, int result_count, lnt_context *context,
                            const char *function, const lnt_value *arguments, int argument_count,
                            lnt_error *err) {
  call c = {function, arguments, argument_count, result_count, .wants_plan = false};
  return make_call(results, context, &c, err);
}

lnt_status lnt_context_plan(lnt_plan **out, lnt_context *context, const char *function,
                            const lnt_value *arguments, int argument_count, lnt_error *err) {
  call c = {function, arguments, argument_count, 1, .wants_plan = true};
  lnt_value result = {.kind = LNT_VALUE_NIL};
  LNT_TRY(make_call(&result, context, &c, err));
  *out = result.plan;
  return LNT_OK;
}
