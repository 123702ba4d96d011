local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local rows = lt.row_major

local function assert_clean(request, dev, what)
  request.device = dev
  local kernels = lt.plan(request):info().kernels
  assert.equal(1, #kernels, what)
  assert.same({ 0, 0 }, { kernels[1].spill_bytes, kernels[1].stack_bytes }, what)
  assert.is_nil(kernels[1].log:lower():find "warning", kernels[1].log)
end

local function gemm(a, b, out, layout)
  return { "mk,nk->mn", lt.spec(a, layout), lt.spec(b, layout), type = out,
    family = "generic_contraction" }
end

describe("the generic kernels", function()
  local awkward = lt.composition(lt.swizzle(3, 3, 3),
    lt.layout "((2,3,4),(8,8)):((64,512,128),(8,1))")

  with_compiler("contract in every scalar type with no spill or stack frame", function(dev)
    for _, case in ipairs {
      "bf16 f16 bf16", "e4m3 e5m2 e4m3", "f64 i32 f64", "c64 f32 c64", "c128 c128 c128",
      "i8 u8 i32", "i64 i64 i64",
    } do
      local a, b, out = case:match "(%S+) (%S+) (%S+)"
      assert_clean(gemm(a, b, out, rows { 100, 50 }), dev, case)
    end
    assert_clean(gemm("c128", "c128", "c128", awkward), dev, "hierarchical and swizzled")
  end)

  with_compiler("multiply element by element with no spill or stack frame", function(dev)
    for _, type in ipairs { "bf16", "f64", "c128", "i8", "i64" } do
      local matrix, row = lt.spec(type, rows { 7, 5000 }), lt.spec(type, rows { 5000 })
      assert_clean({ "ij,j->ij", matrix, row, bias = row, family = "generic_contraction" }, dev,
        type)
    end
  end)

  with_compiler("copy and fill with no spill or stack frame", function(dev)
    for from, to in pairs { bf16 = "bf16", f64 = "e4m3", i64 = "f16", c64 = "c128" } do
      local out = lt.spec(to, awkward)
      assert_clean({ "copy", lt.spec(from, rows { 24, 64 }), out = out }, dev, "copy to " .. to)
      assert_clean({ "fill", out = out }, dev, "fill " .. to)
      assert_clean({ "randn", out = out }, dev, "randn " .. to)
    end
  end)

  with_compiler("have one source for every size short of a long sum", function(dev)
    local function sources(m, n)
      local matrix = lt.spec("bf16", rows { m, n })
      local list = {
        gemm("bf16", "f16", "bf16", matrix:layout()), { "randn", out = matrix },
        { "fill", out = matrix },
        { "copy", lt.spec("f32", lt.layout { m, n }), out = matrix, family = "generic_copy" },
      }
      for i, request in ipairs(list) do
        request.device = dev
        list[i] = lt.plan(request):source()
      end
      return list
    end
    assert.same(sources(100, 50), sources(70001, 16384))
  end)
end)
