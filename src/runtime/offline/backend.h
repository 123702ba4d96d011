#ifndef LNT_RUNTIME_OFFLINE_BACKEND_H
#define LNT_RUNTIME_OFFLINE_BACKEND_H

#include "runtime/device/backend.h"

lnt_status lnt_offline_open(lnt_device *device, const char *arch, lnt_error *err);

#endif
