local kernels = require "spec.tiling.kernels"
local support = require "spec.support"

local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)

local function mma(name, tile)
  return { atom = name, atoms = { 2, 2 }, tile = tile }
end
local BF16, F16 = "SM80_16x8x16_F32BF16BF16F32_TN", "SM80_16x8x16_F32F16F16F32_TN"

-- Between them these use every instruction of the headers. `ptx` is what each must compile to.
local cases = {
  { mma = mma(F16, { 32, 32, 16 }), fetch = "SM80_CP_ASYNC_CACHEGLOBAL_16B", output = "f16",
    load = "SM75_U32x4_LDSM_N", store = "SM90_U32x4_STSM_N",
    ptx = { "cp.async.cg", "ldmatrix.sync.aligned.m8n8.x4.shared", "f32.f16.f16.f32" } },
  { mma = mma(BF16, { 32, 32, 16 }), fetch = "SM80_CP_ASYNC_CACHEALWAYS_16B", m_major = true,
    load = "SM75_U16x8_LDSM_T", store = "SM90_U16x8_STSM_T", output = "f16",
    ptx = { "cp.async.ca", "stmatrix.sync.aligned.m8n8.x4.trans", "f32.bf16.bf16.f32" } },
  { mma = mma "SM80_16x8x16_F16F16F16F16_TN", fetch = "SM80_CP_ASYNC_CACHEALWAYS_8B",
    load = "SM75_U32x2_LDSM_N", store = "SM90_U32x2_STSM_N", ptx = { "f16.f16.f16.f16" } },
  { mma = mma(F16), fetch = "UniversalCopy_16B", m_major = true, output = "f16",
    load = "SM75_U16x4_LDSM_T", store = "SM90_U16x4_STSM_T", ptx = { "x2.trans" } },
  { mma = mma(F16), m_major = true, load = "SM75_U16x2_LDSM_T", store = "SM90_U16x2_STSM_T",
    output = "f16", ptx = { "x1.trans" } },
  { mma = mma(BF16, { "(16,2,2):(1,32,16)", "(8,2,2):(1,16,8)", 32 }), load = "SM75_U32x1_LDSM_N",
    store = "SM90_U32x1_STSM_N", output = "f16", ptx = { "x1.shared" } },
  { mma = mma("SM80_16x8x8_F32TF32TF32F32_TN", { 32, 32, 8 }), load = "SM75_U32x4_LDSM_N",
    fetch = "SM80_CP_ASYNC_CACHEALWAYS_4B", ptx = { "tf32" } },
  { mma = mma "SM80_16x8x32_S32S8S8S32_TN", load = "SM75_U32x2_LDSM_N", ptx = { "s32.s8.s8.s32" } },
  { mma = { atom = "SM80_8x8x4_F64F64F64F64_TN", atoms = "(4,2):(2,1)" }, ptx = { "m8n8k4" } },
  { mma = { atom = "SM70_8x8x4_F32F16F16F32_NT", atoms = "(4,4):(4,1)" }, ptx = { "col.row" } },
  { mma = { atom = "UniversalFMA", type = "f32", atoms = { 16, 16 }, tile = { "(16,4):(4,1)" } },
    ptx = { "fma.rn.f32" } },
}

describe("a product that overhangs its tiles", function()
  for _, case in ipairs(cases) do
    local name = ("%s and %s"):format(case.mma.atom, case.load or "plain loads")
    with_compiler("compiles to the instructions of " .. name, function(dev)
      local ptx = kernels.product(dev, case):ptx()
      for _, instruction in ipairs(case.ptx) do
        assert.matches(instruction, ptx, 1, true)
      end
      assert.not_matches("%.local", ptx)
    end)
    on_gpu("is exact with " .. name, function(dev) kernels.product(dev, case) end)
  end
end)
