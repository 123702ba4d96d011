/* What the command's Lua needs from the process. lua/types/cli.lua describes the module. */
#ifndef LNT_CLI_PROCESS_H
#define LNT_CLI_PROCESS_H

#include <lua.h>

int lnt_cli_open_process(lua_State *L);

/* A message handler: turns any error into text, and adds the traceback. */
int lnt_cli_traceback(lua_State *L);

#endif
