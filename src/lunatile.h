/* Lunatile's public C API. Each part is a header under lunatile/; include this one. */
#ifndef LUNATILE_H
#define LUNATILE_H

#include "lunatile/algebra.h"
#include "lunatile/compiler.h"
#include "lunatile/context.h"
#include "lunatile/contraction.h"
#include "lunatile/dlpack.h"
#include "lunatile/lua.h"
#include "lunatile/plan.h"
#include "lunatile/runtime.h"
#include "lunatile/status.h"
#include "lunatile/tensile.h"
#include "lunatile/tma.h"
#include "lunatile/types.h"
#include "lunatile/value.h"

#endif
