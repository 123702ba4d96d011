/* The libraries of a state whose scripts reach no files. */
#ifndef LNT_HOST_NO_FILES_H
#define LNT_HOST_NO_FILES_H

#include <lua.h>

/* Takes from a state with the standard libraries all that reaches files. Call it before Lunatile is
 * first required. May raise. */
void lnt_host_remove_files(lua_State *L);

#endif
