---The requests of the records in this folder, and the script's families that they name.
local lt = require "lunatile"

local function matrix(type, rows, columns) return lt.spec(type, lt.row_major { rows, columns }) end

local function family(name, operation, fields)
  fields.name, fields.operation, fields.options = name, operation, { "threads" }
  fields.configs = function() return { { threads = 32 }, { threads = 64 } } end
  fields.cost = function(_, config) return config.threads * 1e-15 end
  lt.register(fields)
end

family("released_fill", "fill", {
  version = 3,
  accepts = function(problem)
    return problem.device:info().kind ~= "cpu" and problem.pattern == "constant"
      and problem.operands.out:layout() == lt.layout(192), "it fills only 192 elements"
  end,
  build = function(problem, config)
    return problem.device:kernel {
      name = "set",
      source = [[extern "C" __global__ void set(float *out, float value) {
        out[blockIdx.x * blockDim.x + threadIdx.x] = value;
      }]],
      params = {
        { name = "out", type = "f32", layout = lt.layout(192), access = "write" },
        { name = "value", type = "f32" },
      },
    }:plan { grid = 192 // config.threads, block = config.threads }
  end,
})

local a, b = matrix("f32", 8, 16), matrix("f32", 4, 16)
local h100 = lt.device { arch = "sm_90a" }
local large = matrix("bf16", 256, 256)

return {
  cpu = {
    { "mk,nk->mn", a, b },
    { "mk,nk->mn", a, b, bias = lt.spec("f32", lt.layout(4)), activation = "relu", compute = "tf32",
      scale_a = lt.spec("f32", lt.layout(8)), workspace_limit = 0 },
    { "mk->m", a },
    { "mk->km", a },
    { "conv", lt.spec("f16", lt.row_major { 1, 6, 6, 2 }),
      lt.spec("f16", lt.row_major { 4, 3, 3, 2 }), padding = 1, stride = 2 },
    { lt.problem({ OperationType = "GEMM", DataType = "c", TransposeA = true,
      ComplexConjugateA = true }, { 8, 8, 8 }) },
    { "copy", a, out = matrix("bf16", 8, 16) },
    { "fill", out = a },
    { "randn", out = a },
  },
  unchanged = { "fill", out = lt.spec("f32", lt.layout(192)), device = h100 },
  edited = { "mk,nk->mn", large, large, device = h100 },
}
