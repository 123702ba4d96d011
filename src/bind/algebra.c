#include "bind/bind.h"

void lnt_lua_open_algebra(lua_State *L) { (void)L; }
