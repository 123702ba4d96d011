/* The peer of the gemm and types suites, as a Lua module: out = a * b by cuBLASLt.
 *
 *   local matmul = cublaslt.matmul{type, m, n, k, batch, a_major, b_major, align, candidates,
 *                                  workspace, workspace_bytes,        -- each by name
 *                                  scale_a, scale_b}                  -- e4m3: addresses of an f32
 *   matmul:launch(candidate, a, b, out, stream)   -- from 1 to matmul:candidates(); addresses
 *
 * Operands are compact, and out is row-major. cuBLASLt is column-major, so it is asked for the
 * transpose: its N by M result is op(b) op(a), with our b as its first operand. */
#include <cublasLt.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MOST_CANDIDATES = 32 };

static const char class_name[] = "cublaslt.Matmul";

typedef struct arithmetic {
  const char *name;
  cudaDataType input, output, scalar;
  cublasComputeType_t compute;
} arithmetic;

static const arithmetic arithmetics[] = {
    {"bf16", CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"f16", CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"e4m3", CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"i8", CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
    {"tf32", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    {"f32", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"f64", CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
};

typedef struct matmul {
  const arithmetic *types;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, out;
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t candidates[MOST_CANDIDATES];
  int count;
  void *workspace;
  uint64_t workspace_bytes;
} matmul;

static void check(lua_State *L, cublasStatus_t status, const char *call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    luaL_error(L, "%s failed: %s", call, cublasLtGetStatusName(status));
}

#define CALL(L, function, ...) check(L, function(__VA_ARGS__), #function)

static void *to_address(lua_Integer integer) {
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): addresses cross Lua as integers. */
  return (void *)(uintptr_t)integer;
}

static lua_Integer integer_field(lua_State *L, const char *name) {
  lua_getfield(L, 1, name);
  if (!lua_isinteger(L, -1))
    luaL_error(L, "%s must be an integer", name);
  const lua_Integer value = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

/* Whether a field is `yes`. It must be that or `no`. */
static bool field_is(lua_State *L, const char *name, const char *yes, const char *no) {
  const char *value = lua_getfield(L, 1, name) == LUA_TSTRING ? lua_tostring(L, -1) : "";
  const bool is_yes = strcmp(value, yes) == 0;
  if (!is_yes && strcmp(value, no) != 0)
    luaL_error(L, "%s must be %s or %s", name, yes, no);
  lua_pop(L, 1);
  return is_yes;
}

static const arithmetic *find_arithmetic(lua_State *L) {
  const char *name = lua_getfield(L, 1, "type") == LUA_TSTRING ? lua_tostring(L, -1) : "";
  const arithmetic *found = arithmetics;
  while (strcmp(found->name, name) != 0)
    if (++found == arithmetics + sizeof arithmetics / sizeof *arithmetics) {
      luaL_error(L, "type must be bf16, f16, e4m3, i8, tf32, f32 or f64");
      return arithmetics;
    }
  lua_pop(L, 1);
  return found;
}

/* A batch of compact matrices whose contiguous extent is `rows`. */
static void describe(lua_State *L, cublasLtMatrixLayout_t *layout, cudaDataType type, int64_t rows,
                     int64_t columns) {
  const int32_t batch = (int32_t)integer_field(L, "batch");
  const int64_t stride = rows * columns;
  CALL(L, cublasLtMatrixLayoutCreate, layout, type, rows, columns, rows);
  if (batch == 1)
    return;
  CALL(L, cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
       sizeof batch);
  CALL(L, cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
       &stride, sizeof stride);
}

/* Fast accumulation never promotes the tensor cores' short sums to f32, so it stays off. */
static void describe_fp8(lua_State *L, cublasLtMatmulDesc_t operation) {
  const void *first = to_address(integer_field(L, "scale_b"));
  const void *second = to_address(integer_field(L, "scale_a"));
  const int8_t fast = 0;
  CALL(L, cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
       (const void *)&first, sizeof first);
  CALL(L, cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
       (const void *)&second, sizeof second);
  CALL(L, cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast,
       sizeof fast);
}

static void describe_problem(lua_State *L, matmul *self) {
  const int64_t m = integer_field(L, "m"), n = integer_field(L, "n"), k = integer_field(L, "k");
  const bool a_k_major = field_is(L, "a_major", "k", "m");
  const bool b_k_major = field_is(L, "b_major", "k", "n");
  const arithmetic *types = self->types = find_arithmetic(L);
  describe(L, &self->a, types->input, a_k_major ? k : m, a_k_major ? m : k);
  describe(L, &self->b, types->input, b_k_major ? k : n, b_k_major ? n : k);
  describe(L, &self->out, types->output, n, m);

  /* op(b) must be N by K, and op(a) K by M. */
  const int32_t op_b = b_k_major ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int32_t op_a = a_k_major ? CUBLAS_OP_N : CUBLAS_OP_T;
  CALL(L, cublasLtMatmulDescCreate, &self->operation, types->compute, types->scalar);
  CALL(L, cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_TRANSA, &op_b,
       sizeof op_b);
  CALL(L, cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_TRANSB, &op_a,
       sizeof op_a);
  if (types->input == CUDA_R_8F_E4M3)
    describe_fp8(L, self->operation);
}

static void find_candidates(lua_State *L, matmul *self) {
  static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  const uint32_t align = (uint32_t)integer_field(L, "align");
  const lua_Integer wanted = integer_field(L, "candidates");
  if (wanted < 1 || wanted > MOST_CANDIDATES)
    luaL_error(L, "candidates must be from 1 to %d", MOST_CANDIDATES);

  CALL(L, cublasLtMatmulPreferenceCreate, &self->preference);
  CALL(L, cublasLtMatmulPreferenceSetAttribute, self->preference,
       CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &self->workspace_bytes,
       sizeof self->workspace_bytes);
  for (size_t i = 0; i < sizeof alignments / sizeof alignments[0]; i++)
    CALL(L, cublasLtMatmulPreferenceSetAttribute, self->preference, alignments[i], &align,
         sizeof align);
  CALL(L, cublasLtMatmulAlgoGetHeuristic, self->handle, self->operation, self->b, self->a,
       self->out, self->out, self->preference, (int)wanted, self->candidates, &self->count);
  if (self->count == 0)
    luaL_error(L, "cuBLASLt has no candidate for this problem");
}

static int matmul_new(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  matmul *self = lua_newuserdatauv(L, sizeof *self, 0);
  memset(self, 0, sizeof *self); /* Safe to finalize from here on. */
  luaL_setmetatable(L, class_name);

  self->workspace = to_address(integer_field(L, "workspace"));
  self->workspace_bytes = (uint64_t)integer_field(L, "workspace_bytes");
  describe_problem(L, self);
  CALL(L, cublasLtCreate, &self->handle);
  find_candidates(L, self);
  return 1;
}

static int matmul_candidates(lua_State *L) {
  const matmul *self = luaL_checkudata(L, 1, class_name);
  lua_pushinteger(L, self->count);
  return 1;
}

static int matmul_launch(lua_State *L) {
  const matmul *self = luaL_checkudata(L, 1, class_name);
  const lua_Integer candidate = luaL_checkinteger(L, 2);
  luaL_argcheck(L, candidate >= 1 && candidate <= self->count, 2, "no such candidate");
  const void *a = to_address(luaL_checkinteger(L, 3)), *b = to_address(luaL_checkinteger(L, 4));
  void *out = to_address(luaL_checkinteger(L, 5));
  cudaStream_t stream = to_address(luaL_checkinteger(L, 6));

  union {
    double f64;
    float f32;
    int32_t i32;
  } alpha = {.f64 = 1}, beta = {.f64 = 0}; /* Zero has the same bits in each type. */
  if (self->types->scalar == CUDA_R_32F)
    alpha.f32 = 1;
  else if (self->types->scalar == CUDA_R_32I)
    alpha.i32 = 1;
  CALL(L, cublasLtMatmul, self->handle, self->operation, &alpha, b, self->b, a, self->a, &beta, out,
       self->out, out, self->out, &self->candidates[candidate - 1].algo, self->workspace,
       self->workspace_bytes, stream);
  return 0;
}

/* Destroying the handle synchronises the device, so close this before any later graph capture. */
static int matmul_release(lua_State *L) {
  matmul *self = luaL_checkudata(L, 1, class_name);
  const cublasLtMatrixLayout_t layouts[] = {self->a, self->b, self->out};
  for (int i = 0; i < 3; i++)
    if (layouts[i])
      cublasLtMatrixLayoutDestroy(layouts[i]);
  if (self->preference)
    cublasLtMatmulPreferenceDestroy(self->preference);
  if (self->operation)
    cublasLtMatmulDescDestroy(self->operation);
  if (self->handle)
    cublasLtDestroy(self->handle);
  memset(self, 0, sizeof *self);
  return 0;
}

int luaopen_cublaslt(lua_State *L) {
  static const luaL_Reg methods[] = {{"candidates", matmul_candidates},
                                     {"launch", matmul_launch},
                                     {"__close", matmul_release},
                                     {"__gc", matmul_release},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {{"matmul", matmul_new}, {NULL, NULL}};
  luaL_newmetatable(L, class_name);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");

  luaL_newlib(L, functions);
  const int version = (int)cublasLtGetVersion();
  lua_pushfstring(L, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
  lua_setfield(L, -2, "version");
  return 1;
}
