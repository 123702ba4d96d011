/* The libraries of a state that Lunatile makes. */
#ifndef LNT_HOST_LIBRARIES_H
#define LNT_HOST_LIBRARIES_H

#include <lua.h>

/* Opens the standard ones, and lets `require` find Lunatile. May raise. */
int lnt_host_open_libraries(lua_State *L);

#endif
