---Every built-in kernel, as planning chooses it. .ci/steps/oldest-nvrtc runs this too.
local compare = require "lunatile.operations.compare"
local link = require "lunatile.kernel.link"
local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)

local function matrix(element, rows, columns)
  return lt.spec(element, lt.row_major { rows, columns or rows })
end

local function product(a, b, size, more)
  local request = more or {}
  request[1], request[2], request[3] = "mk,nk->mn", matrix(a, size), matrix(b, size)
  return request
end

local function transposed(element, size) return lt.spec(element, lt.col_major { size, size }) end

local REQUESTS = {
  ["bf16"] = product("bf16", "bf16", 4096),
  ["f16 of odd sizes"] = product("f16", "f16", 4097),
  ["f16 to transposed f32"] = product("f16", "f16", 1024, { out = transposed("f32", 1024) }),
  ["e4m3"] = product("e4m3", "e4m3", 4096, { type = "bf16" }),
  ["i8"] = product("i8", "i8", 4096),
  ["u8 by i8"] = product("u8", "i8", 4096),
  ["tf32"] = product("f32", "f32", 4096, { compute = "tf32" }),
  ["f32"] = product("f32", "f32", 512),
  ["f64"] = product("f64", "f64", 512),
  ["i64"] = product("i64", "i64", 512),
  ["a split K"] = { "mk,nk->mn", matrix("bf16", 64, 1 << 16), matrix("bf16", 64, 1 << 16) },
  ["a convolution with gelu"] = {
    "conv", lt.spec("bf16", lt.row_major { 32, 28, 28, 128 }),
    lt.spec("bf16", lt.row_major { 128, 3, 3, 128 }), padding = 1, activation = "gelu",
  },
  ["gelu and a residual"] = product("bf16", "bf16", 4096, {
    bias = lt.spec("bf16", lt.layout(4096)), activation = "gelu",
    epilogue = { body = function(x, side) return x + side end, tensors = { matrix("bf16", 4096) } },
  }),
  ["a transpose"] = { "copy", matrix("f32", 4096), out = transposed("e4m3", 4096) },
  ["a plain copy"] = { "copy", matrix("f64", 9), out = matrix("bf16", 9), family = "generic_copy" },
  ["a fill"] = { "fill", out = matrix("f16", 100) },
  ["random numbers"] = { "randn", out = matrix("e5m2", 100) },
}

local function assert_clean(kernel, what)
  assert.same({ 0, 0 }, { kernel.spill_bytes, kernel.stack_bytes }, what)
  assert.not_matches("[Ww]arning", kernel.log)
  assert.not_matches("Performance Loss", kernel.log)
end

describe("with no spill, stack frame or warning, NVRTC compiles", function()
  with_compiler("every family #long", function()
    local unused = {}
    for _, family in ipairs(require "lunatile.families") do
      unused[family.name] = not family.name:find "^reference_" or nil
    end
    for _, arch in ipairs { "sm_80", "sm_89", "sm_90a" } do
      for name, request in pairs(REQUESTS) do
        request.device = lt.device { arch = arch }
        local info = lt.plan(request):info()
        unused[info.family] = nil
        for _, kernel in ipairs(info.kernels) do
          assert_clean(kernel, ("%s for %s"):format(name, arch))
        end
      end
    end
    assert.same({}, unused)
  end)

  with_compiler("what dynamic plans and tuning add", function(dev)
    local plan = lt.plan { "mk,nk->mn", matrix("bf16", 64), matrix("bf16", 64), device = dev,
      dynamic = { k = { 1, 64 } } }
    for _, kernel in ipairs(plan:info().kernels) do
      assert_clean(kernel)
    end
    assert_clean(link.plan(compare.describe(dev, "bf16")):info().kernels[1])
  end)
end)
