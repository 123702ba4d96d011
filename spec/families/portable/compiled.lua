---Checks that the portable kernel stays in registers, in the largest config that a problem gets.
local assert = require "luassert"
local core = require "lunatile.core"
local lt = require "lunatile"
local rates = require "lunatile.families.common.rates"
local support = require "spec.support"

local row = lt.row_major

local function product(family, element, text, size, compute)
  local operand = lt.spec(element, row { size, size })
  return { text, operand, operand, family = family, compute = compute }
end

local function requests(device)
  local doubles = rates.of(device).mma.f64 and "mma_gemm" or "simt_gemm"
  return {
    ["bf16"] = product("mma_gemm", "bf16", "mk,nk->mn", 8192),
    ["f16 at odd pitches"] = product("mma_gemm", "f16", "mk,kn->mn", 8191),
    ["e4m3"] = product("mma_gemm", "e4m3", "mk,nk->mn", 8192),
    ["i8"] = product("mma_gemm", "i8", "km,kn->mn", 8192),
    ["tf32"] = product("mma_gemm", "f32", "mk,kn->mn", 8192, "tf32"),
    ["f64"] = product(doubles, "f64", "mk,nk->mn", 8192),
    ["f32"] = product("simt_gemm", "f32", "mk,nk->mn", 8192),
    ["c128"] = product("simt_gemm", "c128", "mk,kn->nm", 8192),
    ["a convolution with a bias and gelu"] = {
      "conv", lt.spec("bf16", row { 128, 28, 28, 256 }), lt.spec("bf16", row { 256, 3, 3, 256 }),
      padding = 1, bias = lt.spec("f32", lt.layout(256)), activation = "gelu", family = "mma_gemm",
    },
  }
end

---@param arch string
---@param it function
---@param pending function
return function(arch, it, pending)
  local device = lt.device { arch = arch }
  if core.find_compiler(lt.device { arch = "sm_80" }) and not core.find_compiler(device) then
    return pending(("compiles for %s (needs a later NVRTC)"):format(arch))
  end
  for name, request in pairs(requests(device)) do
    support.with_compiler(it, pending)(("compiles %s for %s"):format(name, arch), function()
      request.device = device
      local kernel = lt.plan(request):info().kernels[1]
      assert.same({ "portable_gemm", 0, 0 },
        { kernel.name, kernel.spill_bytes, kernel.stack_bytes })
      assert.not_matches("[Ww]arning", kernel.log)
    end)
  end
end
