local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local h100 = lt.device { arch = "sm_90a" }

local function product(type, batch, m, n, k, family)
  return { "lmk,lnk->lmn", lt.spec(type, lt.row_major { batch, m, k }),
    lt.spec(type, lt.row_major { batch, n, k }), family = family, device = h100 }
end

describe("a named GEMM family", function()
  with_compiler("plans an empty result, and K = 0", function()
    for _, family in ipairs { "hopper_gemm", "mma_gemm", "simt_gemm" } do
      for _, case in ipairs {
        { 0, 64, 64, 64, kernels = 0 }, { 2, 0, 64, 64, kernels = 0 },
        { 2, 64, 0, 64, kernels = 0 }, { 0, 0, 0, 0, kernels = 0 }, { 2, 64, 64, 0, kernels = 1 },
      } do
        local info = lt.plan(product("bf16", case[1], case[2], case[3], case[4], family)):info()
        assert.same({ family, case.kernels }, { info.family, #info.kernels })
      end
    end
  end)

  it("still declines their types and devices", function()
    assert.matches("cannot multiply f64",
      lt.candidates(product("f64", 2, 64, 64, 0, "hopper_gemm"))[1].refusal)
    local request = product("bf16", 2, 0, 64, 64, "hopper_gemm")
    request.device = "cpu"
    assert.matches("needs sm_90a", lt.candidates(request)[1].refusal)
  end)
end)

describe("a scaled sum of integers", function()
  it("goes to no family that would round it", function()
    local request = product("i8", 1, 512, 512, 200000)
    request.scale_a = lt.spec("f32", lt.layout(1))
    local candidates = lt.candidates(request)
    assert.equal("generic_contraction", candidates[1].family)
    assert.is_nil(candidates[2].estimate_s)
  end)
end)

describe("the workspace", function()
  with_compiler("does not hold a broadcast at its full size", function()
    local repeated = lt.spec("bf16", lt.layout "(4096,512,1001):(0,1001,1)")
    local plan = lt.plan { "lmk,lnk->mn", repeated, repeated, device = h100 }
    assert.is_true(plan:workspace_bytes() <= 2 * (2 * 512 * 1001 + 512 * 512))
  end)
end)
