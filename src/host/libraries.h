/* The libraries of a state that Lunatile makes. */
#ifndef LNT_HOST_LIBRARIES_H
#define LNT_HOST_LIBRARIES_H

#include <lua.h>

/* Opens the standard ones, and lets `require` find Lunatile. May raise. */
int lnt_host_open_libraries(lua_State *L);

/* Takes from a state with the standard libraries all that reaches files. Call it before Lunatile is
 * first required. May raise. */
void lnt_host_remove_files(lua_State *L);

#endif
