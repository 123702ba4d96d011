/* The launch suite's peer, as a Lua module: a C loop that launches an empty kernel.
 *
 *   local launch = bare_launch.load("three_pointers" or "many_bytes", stream:handle())
 *   launch(count)
 *
 * It leaves the thread's current context as it was, so plans run as they would without it.
 */
#include <cuda.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdint.h>

enum { MANY_BYTES = 600 };

static const char kernels[] =
    ".version 7.0\n"
    ".target sm_75\n"
    ".address_size 64\n"
    ".visible .entry three_pointers(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }\n"
    ".visible .entry many_bytes(.param .align 8 .b8 bytes[600]) { ret; }\n";

typedef struct empty_kernel {
  CUcontext context;
  CUfunction function;
  CUstream stream;
} empty_kernel;

static void check(lua_State *L, CUresult result, const char *call) {
  if (result != CUDA_SUCCESS)
    luaL_error(L, "%s failed with CUDA error %d", call, (int)result);
}

static void pop_context(lua_State *L) {
  CUcontext popped;
  check(L, cuCtxPopCurrent(&popped), "cuCtxPopCurrent");
}

static int launch(lua_State *L) {
  const empty_kernel *kernel = lua_touserdata(L, lua_upvalueindex(1));
  const lua_Integer count = luaL_checkinteger(L, 1);
  const CUlaunchConfig config = {.gridDimX = 1,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = 32,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .hStream = kernel->stream};
  /* The driver reads as many of these as the kernel has parameters. */
  uint64_t values[MANY_BYTES / sizeof(uint64_t)] = {0};
  void *arguments[] = {&values[0], &values[1], &values[2]};
  check(L, cuCtxPushCurrent(kernel->context), "cuCtxPushCurrent");
  for (lua_Integer i = 0; i < count; i++)
    check(L, cuLaunchKernelEx(&config, kernel->function, arguments, NULL), "cuLaunchKernelEx");
  pop_context(L);
  return 0;
}

/* The kernel stays loaded until the process ends. */
static int load(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): handles cross Lua as integers. */
  CUstream stream = (CUstream)(uintptr_t)luaL_checkinteger(L, 2);
  empty_kernel *kernel = lua_newuserdatauv(L, sizeof *kernel, 0);
  kernel->stream = stream;

  CUmodule module;
  check(L, cuStreamGetCtx(stream, &kernel->context), "cuStreamGetCtx");
  check(L, cuCtxPushCurrent(kernel->context), "cuCtxPushCurrent");
  check(L, cuModuleLoadData(&module, kernels), "cuModuleLoadData");
  check(L, cuModuleGetFunction(&kernel->function, module, name), "cuModuleGetFunction");
  pop_context(L);
  lua_pushcclosure(L, launch, 1);
  return 1;
}

int luaopen_bare_launch(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
