local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, sized = support.on_gpu(it, pending), support.sized
local at_full_size = support.on_hardware(it, pending, "its size")
local row = lt.row_major

local function assert_right(request)
  local verdict = lt.verify(request)
  assert(verdict.ok, verdict.message)
end

describe("the portable kernel", function()
  for _, element in ipairs { "e4m3", "e5m2" } do
    on_gpu("widens every " .. element, function(dev)
      local codes = {}
      for code = 0, 255 do
        codes[code + 1] = string.char(code):rep(16)
      end
      local a = dev:tensor(element, row { 256, 16 })
      a:set_bytes(table.concat(codes))
      local ones = dev:tensor(element, row { 8, 16 }):fill(1)
      local out = lt.einsum("mk,nk->mn", a, ones, { family = "mma_gemm" })
      assert_right { "mk,nk->mn", a, ones, out = out }
    end)
  end

  on_gpu("sums bytes exactly at the longest K that it takes", function(dev)
    local a = dev:tensor("i8", row { 16, 131071 }):fill(-128)
    local out = lt.einsum("mk,nk->mn", a, a, { family = "mma_gemm", config = { split = 1 } })
    assert.equal(131071 * 128 * 128, out:get(15, 15))
  end)

  for family, element in pairs { mma_gemm = "bf16", simt_gemm = "f32" } do
    on_gpu(family .. " equals the generic kernel bit for bit over many waves", function(dev)
      -- Small integers sum exactly in any order, so every element can be compared.
      local function integers(rows, seed)
        local rounded <close> = dev:tensor("i8", row { rows, sized(456, 136) }):randn(seed)
        return lt.copy(dev:tensor(element, rounded:layout()), rounded)
      end
      local a, b = integers(sized(4999, 199), 1), integers(sized(3336, 136), 2)
      local expected = lt.einsum("mk,nk->mn", a, b, { family = "generic_contraction" }):bytes()
      for _ = 1, sized(3, 1) do
        local out <close> = lt.einsum("mk,nk->mn", a, b, { family = family })
        assert(out:bytes() == expected, "the results differ")
      end
    end)
  end

  at_full_size("takes a batch of 70,000", function(dev)
    local a = dev:tensor("f16", row { 70000, 4, 8 }):randn(1)
    local out = lt.einsum("lmk,lnk->lmn", a, a, { family = "mma_gemm" })
    assert_right { "lmk,lnk->lmn", a, a, out = out }
  end)

  on_gpu("follows strides beyond 32 bits", function(dev)
    local pool <close> = dev:tensor("e4m3", lt.layout((1 << 32) + 4096), { zero = false })
    local far = pool:view(lt.layout({ 32, 3 }, { 1, 1 << 31 })):randn(1)
    local near = lt.copy(dev:tensor("e4m3", row { 32, 3 }), far)
    for _, text in ipairs { "mk,nk->mn", "km,kn->mn" } do
      assert_right { text, near, near, out = lt.einsum(text, far, far, { family = "mma_gemm" }) }
    end
  end)
end)
