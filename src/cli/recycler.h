/* An allocator for the command's Lua state, which keeps small freed blocks for reuse.
 *
 * The collector frees thousands of blocks at a time, far more than malloc's per-thread cache holds.
 * So without this, each table that a launch is given would take malloc's locked path three times.
 */
#ifndef LNT_CLI_RECYCLER_H
#define LNT_CLI_RECYCLER_H

#include <lua.h>

/* For one state in the process, whose allocator so far was realloc and free. */
void lnt_cli_recycle_blocks(lua_State *L);

#endif
