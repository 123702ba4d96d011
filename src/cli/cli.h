/* What the command's files share. */
#ifndef LNT_CLI_CLI_H
#define LNT_CLI_CLI_H

#include <lua.h>
#include <stdbool.h>

/* The modules that lua/types/editor.lua and lua/types/cli.lua describe. */
int lnt_cli_open_editor(lua_State *L);
int lnt_cli_open_process(lua_State *L);

/* As lua_pcall on the main thread, open to Ctrl-C. A script may catch the error and go on, unless
 * `insist` is set: then it has a moment to clean up, after which the error recurs until the call
 * has ended. */
int lnt_cli_pcall(lua_State *L, int arguments, int results, int handler, bool insist);

/* Whether Ctrl-C was pressed during the current or latest such call. */
bool lnt_cli_interrupted(void);

/* Replaces coroutine.resume and coroutine.wrap by versions that let Ctrl-C reach the coroutine. */
void lnt_cli_follow_coroutines(lua_State *L);

#endif
