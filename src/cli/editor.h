/* The prompt's line editor, on libedit. lua/types/editor.lua describes the module. */
#ifndef LNT_CLI_EDITOR_H
#define LNT_CLI_EDITOR_H

#include <lua.h>

int lnt_cli_open_editor(lua_State *L);

#endif
