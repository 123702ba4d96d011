/* The peer of host transfers, as a Lua module: the driver's own copy.
 *
 *   bare_copy.copy(stream:handle(), destination:pointer(), source:pointer(), bytes)
 *
 * It returns when the copy is done, and leaves the thread's current context as it was.
 */
#include <cuda.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdint.h>

static int copy(lua_State *L) {
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): handles cross Lua as integers. */
  CUstream stream = (CUstream)(uintptr_t)luaL_checkinteger(L, 1);
  const CUdeviceptr destination = (CUdeviceptr)luaL_checkinteger(L, 2);
  const CUdeviceptr source = (CUdeviceptr)luaL_checkinteger(L, 3);
  const size_t bytes = (size_t)luaL_checkinteger(L, 4);

  CUcontext context;
  CUresult result = cuStreamGetCtx(stream, &context);
  if (result == CUDA_SUCCESS)
    result = cuCtxPushCurrent(context);
  if (result == CUDA_SUCCESS) {
    result = cuMemcpyAsync(destination, source, bytes, stream);
    if (result == CUDA_SUCCESS)
      result = cuStreamSynchronize(stream);
    (void)cuCtxPopCurrent(&context);
  }
  return result == CUDA_SUCCESS ? 0
                                : luaL_error(L, "a copy failed with CUDA error %d", (int)result);
}

int luaopen_bare_copy(lua_State *L) {
  static const luaL_Reg functions[] = {{"copy", copy}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
